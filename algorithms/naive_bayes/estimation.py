"""From a tally to probabilities: maximum likelihood, or its smoothed (MAP) form."""

from dataclasses import dataclass

import numpy as np

from algorithms.core.arrays import Array
from algorithms.naive_bayes.joint import IMPOSSIBLE, Joint
from algorithms.naive_bayes.kernels import smoothed_shares
from algorithms.naive_bayes.layout import Layout
from algorithms.naive_bayes.tally import Spread, Tally


def variance_floors(spread: Spread, fraction: float) -> Array:
    """The least variance of each class and column, in that column's own unit; 0 if it is constant.

    It is `fraction` of the variance within the classes. A class whose values are all equal gets
    the variance that one more row at the usual distance would give it, where maximum likelihood
    would rule the class out on any other value.
    """
    overall = spread.overall()
    within = spread.squares.sum(axis=0) / np.where(overall.seen > 0, overall.seen, 1)
    least = fraction * np.where(within > 0, within, overall.variances)
    return np.where(spread.squares > 0, least, np.maximum(least, within / (spread.seen + 1)))


@dataclass(frozen=True)
class Smoothing:
    layout: Layout
    #: λ, added to every count of a value, and to the count of each class.
    alpha: float
    prior_alpha: float
    floors: Array

    def estimate(self, tally: Tally) -> Joint:
        """The most probable parameters. A class with no value in a column takes that of all."""
        smoothed = tally.totals + self.prior_alpha
        log_prior = np.log(np.maximum(smoothed / smoothed.sum(), IMPOSSIBLE))
        spread = tally.spread
        means, variances = spread.means, spread.variances
        if not spread.seen.all():
            overall = spread.overall()
            means = np.where(spread.seen > 0, means, overall.means)
            variances = np.where(spread.seen > 0, variances, overall.variances)
        variances = np.where(self.floors > 0, np.maximum(variances, self.floors), 0.0)
        return Joint(self.layout, log_prior, self._log_p(tally.counts), means, variances)

    def _log_p(self, counts: Array) -> Array:
        """log (N + λ) / Σ(N + λ), over each discrete column's levels and over all counted words."""
        p = np.empty_like(counts)
        # With no smoothing, the trace that is added makes a class with no counts uniform.
        smoothed_shares(self.layout.plan, counts, float(self.alpha or IMPOSSIBLE), IMPOSSIBLE, p)
        logs: Array = np.log(p, out=p)
        return logs

    def objective(self, joint: Joint, tally: Tally) -> float:
        """The log-likelihood of the tallied rows with their classes, plus the log prior."""
        spread = tally.spread
        squares = spread.squares + spread.seen * (spread.means - joint.means) ** 2
        return float(
            (tally.totals + self.prior_alpha) @ joint.log_prior
            + np.einsum("ks,ks->", tally.counts, joint.log_p)
            + self.alpha * joint.log_p.sum()
            + (spread.seen * joint.peaks - squares * joint.sharpness * joint.sharpness).sum()
        )

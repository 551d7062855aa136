"""What naive Bayes needs to know of a table: counts and moments, for each class."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Self

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Matrix
from algorithms.core.rows import LANES, as_rows
from algorithms.core.threads import run_blocks
from algorithms.naive_bayes import kernels
from algorithms.naive_bayes.kernels import MISSING, ORIGIN, SEEN, SQUARES, SUM
from algorithms.naive_bayes.layout import Layout

_THREAD_CELLS = 100_000
# A share of a row, or of a class, that is this small is rounding.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Spread:
    """The weight of some values, their mean, and their summed squared distance from it."""

    seen: Array
    means: Array
    squares: Array

    @classmethod
    def of(cls, moments: Array) -> Self:
        """From the kernels' sums, which lie along the last axis."""
        seen, sums = moments[..., SEEN], moments[..., SUM]
        shifts = sums / np.where(seen > 0, seen, 1)
        squares = np.maximum(moments[..., SQUARES] - sums * shifts, 0)
        return cls(seen, moments[..., ORIGIN] + shifts, squares)

    def __add__(self, other: "Spread") -> "Spread":
        """Both sets of values together. Equal values keep a spread of exactly 0."""
        seen = self.seen + other.seen
        share = other.seen / np.where(seen > 0, seen, 1)
        gaps = other.means - self.means
        means = np.where(share > 0.5, other.means - (1 - share) * gaps, self.means + share * gaps)
        return Spread(seen, means, self.squares + other.squares + self.seen * share * gaps * gaps)

    def overall(self) -> "Spread":
        """The values of all the classes (the first axis) together."""
        seen = self.seen.sum(axis=0)
        origin = self.means[self.seen.argmax(axis=0), np.arange(seen.size)]
        shift = (self.seen * (self.means - origin)).sum(axis=0) / np.where(seen > 0, seen, 1)
        gaps = self.means - origin - shift
        return Spread(seen, origin + shift, (self.squares + self.seen * gaps * gaps).sum(axis=0))

    @property
    def variances(self) -> Array:
        variances: Array = self.squares / np.where(self.seen > 0, self.seen, 1)
        return variances


@dataclass(frozen=True)
class Tally:
    #: (classes,): the weight of each class's rows.
    totals: Array
    #: (classes, slots).
    counts: Array
    #: (classes, Gaussian columns).
    spread: Spread

    def __add__(self, other: "Tally") -> "Tally":
        totals, counts = self.totals + other.totals, self.counts + other.counts
        return Tally(totals, counts, self.spread + other.spread)


def tally_labelled(
    X: Matrix, layout: Layout, labels: Array, weights: Array | None, n_classes: int
) -> Tally:
    """Count rows whose classes are known."""
    totals = np.bincount(labels, weights, n_classes).astype(np.float64)
    shares = np.ones((labels.size, 1)) if weights is None else weights.reshape(-1, 1)
    return _tally(X, layout, labels, shares, totals)


def tally_expected(X: Matrix, layout: Layout, probabilities: Array, weights: Array) -> Tally:
    """Count each row under every class in proportion to `probabilities`, which is used up."""
    probabilities *= probabilities > _NEGLIGIBLE
    probabilities *= weights[:, None]
    totals = np.einsum("ik->k", probabilities)
    return _tally(X, layout, np.zeros(X.shape[0], np.int32), probabilities, totals)


def _tally(X: Matrix, layout: Layout, labels: Array, shares: Array, totals: Array) -> Tally:
    n_classes, n_gaussians, n_slots = totals.size, layout.gaussians.size, layout.levels.size
    is_sparse = sparse.issparse(X)

    def work(start: int, stop: int) -> tuple[Array, Array]:
        counts = np.zeros((n_classes, n_slots))
        if not n_slots and not is_sparse:
            moments = np.zeros((n_classes, 5, -(-n_gaussians // LANES) * LANES))
            kernels.tally_gaussians(start, stop, X, labels, shares, moments)
            return counts, moments.mT[:, :n_gaussians]
        moments = np.zeros((n_classes, n_gaussians, 5))
        model = layout.plan, layout.levels
        if kernels.tally_cells(start, stop, as_rows(X), labels, shares, *model, moments, counts):
            raise ValueError("Negative values in data: a multinomial feature must be a count.")
        return counts, moments

    # A thread is worth having when it reads more cells than its own tables hold.
    cells = _THREAD_CELLS + n_classes * (n_slots + 5 * n_gaussians)
    parts = run_blocks(work, X.shape[0], grain=cells * X.shape[0] // max(X.size, 1))
    counts = parts[0][0]
    for more, _ in parts[1:]:
        counts += more
    with np.errstate(over="ignore", invalid="ignore"):
        spread = reduce(add, (Spread.of(moments) for _, moments in parts))
        if is_sparse:
            missing = sum(moments[..., MISSING] for _, moments in parts)
            zeros = _absent(totals, spread.seen + missing)
            spread += Spread(zeros, np.zeros_like(zeros), np.zeros_like(zeros))
    if is_sparse:
        kernels.tally_zeros(layout.plan, layout.levels, totals, _NEGLIGIBLE, counts)
    sizes = (counts, 1e280), (spread.squares, 1e280), (np.abs(spread.means), 1e140)
    if not all(values.max(initial=0) < limit for values, limit in sizes):
        raise ValueError("The values are too large to be summed; divide them by a constant.")
    return Tally(totals, counts, spread)


def _absent(totals: Array, stored: Array) -> Array:
    """The weight of the rows in each class that leave a column out of a sparse matrix."""
    rest = totals[:, None] - stored
    return np.where(rest > _NEGLIGIBLE * totals[:, None], rest, 0.0)

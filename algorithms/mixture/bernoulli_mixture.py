"""The Bernoulli mixture: the textbook's three coins, for any number of columns.

Model: P(x) = Σₖ πₖ Πⱼ pₖⱼ^xⱼ (1 − pₖⱼ)^(1 − xⱼ), which is naive Bayes with the class hidden.
Strategy: maximum likelihood, or maximum posterior probability under Beta priors.
Algorithm: EM. The M step sets pₖⱼ to the share of ones among the rows that component k holds.
"""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix, plain
from algorithms.core.catalogue import Encoding
from algorithms.core.names import Names
from algorithms.core.params import param
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import Answer
from algorithms.mixture.base import Mixture, Steps, given_array, log_of, mixture_facts
from algorithms.mixture.starts import clusters, sample
from algorithms.naive_bayes.joint import Joint
from algorithms.naive_bayes.kernels import BERNOULLI
from algorithms.naive_bayes.layout import Layout
from algorithms.naive_bayes.tally import Tally, tally_expected, tally_labelled

Chance = Annotated[float, Field(ge=0, le=1)]

# No value is less probable than this, so that a new row always has a finite density.
_RAREST = 1e-10
# Wider rows are projected at random to this many dimensions for k-means.
_START_WIDTH = 128
_FEATURES_SHOWN = 200


def _layout(thresholds: Array) -> Layout:
    return Layout.of(np.full(thresholds.size, BERNOULLI, np.int8), thresholds, [])


def _joint(layout: Layout, weights: Array, chances: Array) -> Joint:
    """The mixture whose components have these `chances` (components, columns) of a 1."""
    log_p = np.zeros((*chances.shape, 3))
    log_p[..., 0], log_p[..., 1] = np.log1p(-chances), np.log(chances)
    none = np.empty((weights.size, 0))
    return Joint(layout, log_of(weights), log_p.reshape(weights.size, -1), none, none)


def _chances(tally: Tally, pseudocount: float) -> Array:
    zeros, ones = (tally.counts[:, value::3] + (pseudocount or 1e-300) for value in (0, 1))
    chances: Array = (ones / (zeros + ones)).clip(_RAREST, 1 - _RAREST)
    return chances


def _thresholds(X: Matrix, weights: Array) -> tuple[Array, Array]:
    """½ for a column that stays between 0 and 1, else its mean; and which get their mean."""
    X, weights = (X, weights) if weights.all() else (X[weights > 0], weights[weights > 0])
    values = X.data if sparse.issparse(X) else X
    beyond, missing = (values < 0) | (values > 1), np.isnan(values)
    if sparse.issparse(X):
        cut = np.bincount(X.indices[beyond], minlength=X.shape[1]) > 0
        values, missing = (
            sparse.csr_array((data, X.indices, X.indptr), X.shape)[:, cut]
            for data in (np.where(missing, 0, values), missing)
        )
    else:
        cut = beyond.any(axis=0)
        values, missing = values[:, cut], missing[:, cut]
        values[missing] = 0
    thresholds = np.full(X.shape[1], 0.5)
    shares = weights / weights.sum()
    thresholds[cut] = shares @ values
    if missing.sum():
        thresholds[cut] /= np.maximum(1 - shares @ missing, 1e-15)
    return thresholds, cut


class _BernoulliSteps(Steps[Array, Tally]):
    def __init__(self, spec: "BernoulliMixture", X: Matrix, weights: Array) -> None:
        self.spec, self.X, self.weights = spec, X, weights
        if spec.binarize is None:
            self.thresholds, self.cut = _thresholds(X, weights)
        else:
            self.thresholds, self.cut = np.full(X.shape[1], float(spec.binarize)), np.empty(0, bool)
        self.layout = _layout(self.thresholds)

    def start(self, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
        if self.spec.means_init is not None:
            chances = given_array("means_init", self.spec.means_init, (k, self.X.shape[1]))
            return np.full(k, 1 / k), chances.clip(_RAREST, 1 - _RAREST)
        row_size = max(self.X.size // self.X.shape[0], _START_WIDTH)
        chosen = sample(self.weights, k, row_size, rng)
        rows, weights = self.X[chosen], self.weights[chosen]
        labels, _ = clusters(self._points(rows, rng), weights, k, rng)
        tally = tally_labelled(rows, self.layout, labels, weights, k)
        # Smoothed, because EM could never move a chance that started at 0 or 1.
        return tally.totals / weights.sum(), _chances(tally, 0.01 * weights.sum() / k)

    def _points(self, rows: Matrix, rng: np.random.Generator) -> Array:
        """Where each row differs from a row of zeros, as a point for k-means."""
        at_zero = self.thresholds < 0
        if sparse.issparse(rows):
            marks = rows.copy()
            marks.data = (rows.data > self.thresholds[rows.indices]) != at_zero[rows.indices]
        else:
            marks = (rows > self.thresholds) != at_zero
        d = rows.shape[1]
        axes = (
            np.eye(d) if d <= _START_WIDTH else rng.standard_normal((d, _START_WIDTH), np.float32)
        )
        return plain(marks @ axes)

    def expect(self, weights: Array, components: Array) -> tuple[float, Array, Tally]:
        answer: Any = _joint(self.layout, weights, components).answer(self.X)
        tally = tally_expected(self.X, self.layout, answer.probabilities, self.weights)
        return float(self.weights @ answer.log_density), tally.totals, tally

    def maximise(self, components: Array, statistics: Tally) -> Array:
        return _chances(statistics, self.spec.alpha)

    def log_prior(self, components: Array) -> float:
        alpha = self.spec.alpha
        return alpha and alpha * float(np.log(components * (1 - components)).sum())

    def distance(self, before: Array, after: Array) -> float:
        return float(np.abs(after - before).max())


class BernoulliMixture(Mixture):
    """Clusters and a probability for rows of yes-or-no values."""

    facts = mixture_facts(
        type="bernoulli_mixture",
        title="Bernoulli mixture",
        summary="Finds hidden classes in rows of yes-or-no values, such as answers, baskets, "
        "categories or the words of a text, with no target.",
        example={"n_components": 2},
        encoding=Encoding(scale=False, text="presence", max_words=10_000),
        search_space={"alpha": (0.0, 0.1, 1.0)},
        variants=({"n_components": 3, "alpha": 1.0, "binarize": 0.5, "n_init": 2},),
    )
    accepts_nan: ClassVar[bool] = True

    means_init: list[list[Chance]] | list[Chance] | None = param(
        None, "Each component's starting chance of a 1 in each column, in place of k-means++."
    )
    alpha: float = param(
        0.0,
        "A prior: imaginary rows with a 0, and as many with a 1, in each component.",
        ge=0,
        le=1e12,
    )
    binarize: float | None = param(
        None,
        "A value above this is a 1. By default it is ½ for a column that stays between 0 and 1, "
        "and the mean of any other.",
    )

    def _steps(self, X: Matrix, weights: Array) -> _BernoulliSteps:
        steps = _BernoulliSteps(self, X, weights)
        self.thresholds_ = steps.thresholds
        return steps

    def _given_means(self) -> Any:
        return self.means_init

    def _component_parameters(self, k: int) -> int:
        return k * self.n_features_in_

    def _adopt(self, components: Array) -> None:
        self.means_ = plain(components)
        self._joint = _joint(_layout(self.thresholds_), self.weights_, components)

    def _findings(self, steps: Any) -> list[str]:
        cut = (
            f"{steps.cut.sum()} of the features hold values other than 0 and 1, so each was taken "
            "as 1 where it is above its mean; set binarize to choose the threshold."
        )
        return [cut] if steps.cut.any() else []

    def answer(self, X: Matrix) -> Answer:
        labels, probabilities, _, log_density = self._joint.answer(X)
        return Answer(labels, probabilities, log_density=log_density)

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        """Each column's part in log πₖ P(x | k), for the row's own component k."""
        return names.contributions(*self._joint.contributions(X, self.answer(X).predictions))

    def importances(self) -> Array:
        """Each feature's mutual information with the component."""
        return self._joint.information()

    def describe(self, names: Names) -> Json:
        shown = self._most_important(_FEATURES_SHOWN)
        features = [names.features[position].name for position in shown]
        components = [{"probabilities": chances[shown].tolist()} for chances in self.means_]
        thresholds = self.thresholds_[shown].tolist()
        return self._described(features, components) | {"thresholds": thresholds}

    def _save(self) -> Json:
        return super()._save() | {"means": self.means_, "thresholds": self.thresholds_}

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        self.thresholds_ = saved.array("thresholds", (self.n_features_in_,))
        chances = saved.array("means", (self.n_components_, self.n_features_in_))
        require(((chances > 0) & (chances < 1)).all(), "'means' are not all between 0 and 1")
        self._adopt(chances)

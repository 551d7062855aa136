"""The perceptron (chapter 2).

Model: f(x) = sign(w·x + b); with more classes, the one whose w_k·x + b_k is greatest.
Strategy: minimise -Σ yᵢ(w·xᵢ + b) over the misclassified rows.
Algorithm: stochastic gradient descent, w ← w + η·yᵢxᵢ and b ← b + η·yᵢ at each mistake (with more
classes, towards the true one and away from its strongest rival). The dual form writes
w = Σ αᵢyᵢxᵢ, and sees the rows only through their Gram matrix.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Matrix, plain
from algorithms.core.catalogue import Method
from algorithms.core.linear import NOTHING, Hyperplanes, LinearClassifier, column_moments, row_grain
from algorithms.core.params import param
from algorithms.core.progress import StopReason, report
from algorithms.core.rows import LANES, as_rows, empty_table
from algorithms.perceptron.kernels import Options, shuffle, sweep

_MAX_DUAL_ROWS = 12_000
#: Epochs over few rows go to the kernel in groups of about this many visits.
_GROUP = 2000


class _Learner:
    """The weights while they are learned, with η = 1: from a start of zero, η only scales them."""

    def __init__(
        self, X: Matrix, y: Array, weights: Array | None, outputs: int, options: Options
    ) -> None:
        self.X, self.y, self.outputs, self.options = X, y, outputs, options
        self.weights = NOTHING if weights is None else weights
        self.tables = empty_table(X.shape[1], outputs), empty_table(X.shape[1], outputs)
        self.clock = 0

    def visit(self, order: Array, done: float) -> Array:
        """Run some epochs, a long one in slices; return the mistakes and the loss of each."""
        data, results = (as_rows(self.X), self.y, self.weights), np.zeros((len(order), 2))
        scores = np.empty(self.outputs + LANES)
        length = max(200 * row_grain(self.X, self.outputs), 200)
        for first in range(0, order.shape[1], length):
            part = plain(order[:, first : first + length], np.int32)
            sweep(*data, part, self.tables, self.outputs, self.clock, self.options, scores, results)
            self.clock += part.size
            report(done)
        return results

    def mean(self, separated: bool) -> Hyperplanes:
        """The mean of the weights over all visits (the last weights, if no times were summed).

        Weights that separate the rows never change again, and the mean tends to them: so it is
        carried on until it separates the rows too.
        """
        table, mean = self.tables
        counted = self.weights > 0 if self.weights.size else slice(None)
        # The mean takes the place of the timed sums, since a table may be large.
        mean /= -self.clock
        mean += table
        planes = Hyperplanes(mean, self.outputs, NOTHING)
        for _ in range(64):
            if not separated or (planes.labels(self.X) == self.y)[counted].all():
                break
            mean += table
            mean /= 2
        return planes


def _gram(X: Matrix) -> Array:
    if X.shape[0] > _MAX_DUAL_ROWS:
        raise ValueError(
            f"The dual form keeps a Gram matrix, and takes at most {_MAX_DUAL_ROWS:,} rows; these "
            f"are {X.shape[0]:,}. form='primal' learns the same model."
        )
    gram = X @ X.T
    return plain(gram.toarray() if sparse.issparse(gram) else gram)


class Perceptron(LinearClassifier):
    """The perceptron, averaged by default, for two classes or more."""

    facts: ClassVar[Method] = Method(
        type="perceptron",
        title="Perceptron",
        summary="The simplest linear classifier: it corrects its weights at each mistake. Very "
        "quick on large or sparse data, but it gives scores, not probabilities.",
        chapter=2,
        problem="binary classification",
        kind="discriminative",
        probabilistic="no",
        form="linear",
        model="separating hyperplane",
        strategy="minimise the distance of misclassified points to it",
        loss="that distance",
        algorithm="stochastic gradient descent",
        example={"average": True},
        search_space={"tol": [0.001, 0.01, 0.05], "n_iter_no_change": [2, 5, 20]},
    )

    form: Literal["primal", "dual"] = param(
        "primal", "`dual` learns the same model from the Gram matrix, which suits few, wide rows."
    )
    learning_rate: float = param(
        1.0, "The step η. It scales the weights, and changes no label.", ge=1e-12, le=1e6
    )
    average: bool = param(True, "Keep the mean of the weights over all steps, not the last ones.")
    shuffle: bool = param(True, "Visit the rows in a new random order in each epoch.")
    fit_intercept: bool = param(True, "Learn the intercept b.")
    max_iter: int = param(1000, "The most epochs.", ge=1, le=1_000_000)
    tol: float | None = param(
        1e-3,
        "The least fall in an epoch's error rate that counts as progress. With null, only an epoch "
        "without a mistake, or `max_iter`, ends the fit.",
        ge=0,
        le=1,
    )
    n_iter_no_change: int | None = param(
        None,
        "Stop after this many epochs without progress. By default 5, and up to 100 on small data.",
        ge=1,
        le=1_000_000,
    )
    random_state: int | None = param(0, "The seed of the shuffle.", ge=0)

    @property
    def gives_probabilities(self) -> bool:
        return False

    def _fit(self, X: Matrix, y: Array, weights: Array | None) -> None:
        deviations = column_moments(X, weights).deviations
        outputs, dual = 1 if self.classes_.size == 2 else self.classes_.size, self.form == "dual"
        options = dual, bool(self.fit_intercept), bool(self.average)
        learner = _Learner(_gram(X) if dual else X, y, weights, outputs, options)
        training = self._begin("perceptron loss")
        rows = np.arange(y.size, dtype=np.int32)
        training.stop(self._learn(learner, rows if weights is None else rows[weights > 0]))

        learned = learner.mean(separated=training.stop_reason == "perfect_fit")
        learned.table[:] *= self.learning_rate
        if dual:
            self.alpha_ = np.abs(learned.coef).max(axis=0)
            learned = Hyperplanes.of(learned.coef @ X, learned.intercept, deviations)
        self.planes_ = replace(learned, deviations=deviations)

    def _learn(self, learner: _Learner, rows: Array) -> StopReason:
        training, mass = self.training_, learner.weights.sum() or rows.size
        patience = self.n_iter_no_change or min(max(10_000 // rows.size, 5), 100)
        least, best_epoch = np.inf, 0
        for order in self._orders(rows):
            results = learner.visit(order, training.iterations / self.max_iter) / mass
            if not np.isfinite(results).all():
                raise ValueError("The scores overflow: scale the features or the weights down.")
            for errors, loss in results.tolist():
                training.step(loss, (training.iterations + 1) / self.max_iter)
                if errors == 0:
                    return "perfect_fit"
                if self.tol is None or errors < least - self.tol:
                    least, best_epoch = errors, training.iterations
            if training.iterations - best_epoch >= patience:
                return "no_progress"
        return "max_iter"

    def _orders(self, rows: Array) -> Iterator[Array]:
        """The (epochs, rows) order of the visits, a group of epochs at a time."""
        rng = np.random.default_rng(self.random_state)
        group = min(max(_GROUP // rows.size, 1), self.n_iter_no_change or 20)
        order = np.tile(rows, (group, 1))
        for done in range(0, self.max_iter, group):
            if self.shuffle:
                shuffle(order, int(rng.integers(1 << 62)))
            yield order[: self.max_iter - done]

"""What linear classifiers share: scores w·x + b, their explanation, description and saving."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.names import Names
from algorithms.core.rows import LANES, as_rows, empty_table, shifted_sums
from algorithms.core.saved import Saved, require
from algorithms.core.softmax import classify
from algorithms.core.tabular import Answer, Classifier
from algorithms.core.threads import run_blocks

#: Kernels take this for "no row weights", and for a result that is not wanted.
NOTHING = np.empty(0)
#: About the most weights that a description lists.
_LISTED_WEIGHTS = 5000


def row_grain(X: Matrix, outputs: int = 1) -> int:
    """The fewest rows whose scores repay a thread."""
    values = X.size * (1 if isinstance(X, np.ndarray) else 6) // max(X.shape[0], 1)
    return int(1 + 600_000 // ((values + 20) * (1 + outputs // 5)))


class Moments(NamedTuple):
    """Of each column."""

    means: Array
    deviations: Array


def column_moments(X: Matrix, weights: Array | None) -> Moments:
    """Sums are taken about one of the rows, so a large offset costs no accuracy."""
    n, width = X.shape
    rows, first = as_rows(X), 0 if weights is None else int(weights.argmax())
    shares = NOTHING if weights is None else weights / weights[first]
    mass = n if weights is None else shares.sum()
    if sparse.issparse(X):
        shift, own = np.zeros(width), slice(*X.indptr[first : first + 2])
        shift[X.indices[own]] = X.data[own]
    else:
        shift = X[first]
    sums, *others = run_blocks(shifted_sums, n, rows, shares, shift, grain=row_grain(X))
    with np.errstate(over="ignore", invalid="ignore"):
        for other in others:
            sums += other
        sums /= mass
        stored, offsets, squares = sums[:, :width]
        if sparse.issparse(X):
            moved = X.indices[own]
            absent = np.where(stored[moved] < 1 - 1e-12, 1 - stored[moved], 0.0) * shift[moved]
            offsets[moved] -= absent
            squares[moved] += absent * shift[moved]
    if not np.isfinite(squares).all():
        raise ValueError("Some features are so large that their squares overflow; scale them down.")
    squares -= np.square(offsets, out=stored)
    return Moments(shift + offsets, np.sqrt(np.maximum(squares, 0.0, out=squares)))


@dataclass(frozen=True)
class Hyperplanes:
    """A score for each class or, for two classes, a single score that favours the second."""

    #: As `core.rows` lays it out.
    table: Array
    outputs: int
    #: Each feature's standard deviation in training, which makes the weights comparable.
    deviations: Array

    @classmethod
    def of(cls, coef: Array, intercept: Array, deviations: Array) -> "Hyperplanes":
        """From weights (outputs, features) and intercepts (outputs,)."""
        planes = cls(empty_table(coef.shape[1], len(coef)), len(coef), deviations)
        planes.coef[:], planes.intercept[:] = coef, intercept
        return planes

    @property
    def coef(self) -> Array:
        return self.table[: -LANES - self.outputs].reshape(-1, self.outputs).T

    @property
    def intercept(self) -> Array:
        return self.table[-LANES - self.outputs : -LANES]

    def answer(self, X: Matrix, *, probabilities: bool) -> Answer:
        """Labels and scores, and if asked for, the softmax of the scores."""
        n, outputs = X.shape[0], self.outputs
        scores = np.empty(n if outputs == 1 else (n, outputs))
        if not probabilities:
            return Answer(self.labels(X, scores.ravel()), None, scores)
        shares = np.empty((n, max(outputs, 2)))
        return Answer(self.labels(X, scores.ravel(), shares.ravel()), shares, scores)

    def labels(self, X: Matrix, scores: Array = NOTHING, probabilities: Array = NOTHING) -> Array:
        n = X.shape[0]
        labels = np.empty(n, np.intp)
        arguments = as_rows(X), self.table, self.outputs, labels, scores, probabilities
        if n <= 16:
            classify(0, n, *arguments)
        else:
            run_blocks(classify, n, *arguments, grain=row_grain(X, self.outputs))
        return labels

    def terms(self, X: Matrix, chosen: Array | None = None) -> tuple[Array, Matrix]:
        """The intercept and the (rows, features) products wⱼxⱼ of one score for each row: that of
        the `chosen` output, or else the greatest."""
        if chosen is None:
            chosen = self.labels(X) if self.outputs > 1 else np.zeros(X.shape[0], np.intp)
        if not sparse.issparse(X):
            return self.intercept[chosen], X * self.coef[chosen]
        products = X.data * self.coef[np.repeat(chosen, np.diff(X.indptr)), X.indices]
        return self.intercept[chosen], sparse.csr_array((products, X.indices, X.indptr), X.shape)

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        return names.contributions(*self.terms(X))

    def importances(self) -> Array:
        """How far one standard deviation of each feature moves the classes' scores apart."""
        coef = self.coef - self.coef.mean(axis=0) if self.outputs > 1 else self.coef
        moves: Array = np.abs(coef).mean(axis=0) * self.deviations
        return moves

    def describe(self, names: Names) -> Json:
        """Each score in the user's units; a large model lists only its most important features."""
        limit = max(_LISTED_WEIGHTS // self.outputs, 20)
        kept = np.sort(np.argsort(-self.importances(), kind="stable")[:limit])
        listed = Names([names.features[j] for j in kept])
        planes = zip(names.labels[-self.outputs :], self.coef, self.intercept, strict=True)
        return {
            "hyperplanes": [
                {"label": label, **listed.hyperplane(weights[kept], 0.0)}
                | {"intercept": float(intercept - (weights / names.scales) @ names.offsets)}
                for label, weights, intercept in planes
            ],
            "features_left_out": self.deviations.size - kept.size,
        }

    def save(self) -> Json:
        weights = self.table[:-LANES].reshape(-1, self.outputs)
        return {"weights": weights, "deviations": self.deviations}

    @classmethod
    def restore(cls, saved: Saved, n_features: int, n_classes: int) -> "Hyperplanes":
        weights = saved.array("weights", (n_features + 1, 1 if n_classes == 2 else n_classes))
        deviations = saved.array("deviations", (n_features,))
        require((deviations >= 0).all(), "'deviations' holds a negative number")
        return cls.of(weights[:-1].T, weights[-1], deviations)


class LinearClassifier(Classifier):
    """A classifier whose `_fit` leaves `Hyperplanes` in `planes_`."""

    answers_in_blocks: ClassVar[bool] = True

    @property
    def gives_scores(self) -> bool:
        return True

    @property
    def coef_(self) -> Array:
        return self.planes_.coef

    @property
    def intercept_(self) -> Array:
        return self.planes_.intercept

    def _positions(self, X: Matrix) -> Array:
        return self.planes_.labels(X)

    def answer(self, X: Matrix) -> Answer:
        return self.planes_.answer(X, probabilities=self.gives_probabilities)

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        return self.planes_.explain(X, names)

    def describe(self, names: Names) -> Json:
        return self.planes_.describe(names)

    def importances(self) -> Array:
        return self.planes_.importances()

    def _save(self) -> Json:
        return self.planes_.save()

    def _restore(self, saved: Saved) -> None:
        self.planes_ = Hyperplanes.restore(saved, self.n_features_in_, self.classes_.size)

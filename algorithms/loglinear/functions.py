"""The maximum-entropy model on feature functions f(x, y) that the caller gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.names import Feature, Names
from algorithms.core.progress import report
from algorithms.core.tabular import Answer
from algorithms.optimize import ScalingForm, round_totals

#: Takes a row and a label.
FeatureFunction = Callable[[Array, Any], float]


def evaluate(functions: Sequence[FeatureFunction], X: Matrix, labels: Array) -> Array:
    """(rows, classes, functions): every fᵢ(x, y)."""
    values, classes = np.empty((X.shape[0], labels.size, len(functions))), labels.tolist()
    for i in range(X.shape[0]):
        row = X[i : i + 1].toarray()[0] if sparse.issparse(X) else X[i]
        values[i] = [[function(row, label) for function in functions] for label in classes]
        report(0)
    if not np.isfinite(values).all():
        raise ValueError("A feature function returned NaN or infinity.")
    return values


class FunctionLikelihood:
    """The mean log loss. Each feature is mapped to [0, 1], as iterative scaling needs: it is
    shifted by its least value for the row, which changes no probability, and then scaled."""

    def __init__(self, values: Array, y: Array, weights: Array | None) -> None:
        self.values = values - values.min(axis=1, keepdims=True)
        greatest = self.values.max(axis=(0, 1))
        self.scales = 1 / np.where(greatest > 0, greatest, 1.0)
        self.values *= self.scales
        self.mass = y.size if weights is None else float(weights.sum())
        self.weights = (np.ones(y.size) if weights is None else weights) / self.mass
        self.observed = self.weights @ self.values[np.arange(y.size), y]

    def _joint(self, point: Array) -> tuple[float, Array]:
        """The loss, and P̃(x)·P(y|x) for each row and class."""
        scores = self.values @ point
        normalisers = special.logsumexp(scores, axis=1)
        joint = self.weights[:, None] * np.exp(scores - normalisers[:, None])
        return float(self.weights @ normalisers - self.observed @ point), joint

    def __call__(self, point: Array, gradient: Array) -> float:
        loss, joint = self._joint(point)
        gradient[:] = np.tensordot(joint, self.values) - self.observed
        return loss

    def hessian(self, point: Array) -> Array:
        """The covariance of the features under the model."""
        shares = special.softmax(self.values @ point, axis=1)[:, :, None]
        centred = self.values - (shares * self.values).sum(axis=1, keepdims=True)
        weighted = centred * shares * self.weights[:, None, None]
        return np.tensordot(weighted, centred, ([0, 1], [0, 1]))

    def scaling_form(self, n_totals: int) -> ScalingForm:
        totals, levels = round_totals(self.values.sum(axis=2), n_totals)

        def expect(point: Array, expected: Array) -> float:
            loss, joint = self._joint(point)
            for level in range(totals.size):
                expected[level] = np.tensordot(joint * (levels == level), self.values)
            return loss

        return ScalingForm(expect, self.observed, totals)


@dataclass(frozen=True)
class FunctionModel:
    functions: Sequence[FeatureFunction]
    labels: Array
    weights: Array

    def answer(self, X: Matrix) -> Answer:
        scores = (evaluate(self.functions, X, self.labels) * self.weights).sum(axis=2)
        shown = scores[:, 1] - scores[:, 0] if self.labels.size == 2 else scores
        return Answer(scores.argmax(axis=1), special.softmax(scores, axis=1), shown)

    def _names(self) -> list[str]:
        return [f"f{i}: {getattr(f, '__name__', '')}" for i, f in enumerate(self.functions)]

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        """A function may read any column, so the contributions are the functions' own."""
        terms = evaluate(self.functions, X, self.labels) * self.weights
        if self.labels.size == 2:
            chosen = terms[:, 1] - terms[:, 0]
        else:
            chosen = terms[np.arange(len(terms)), terms.sum(axis=2).argmax(axis=1)]
        own = Names([Feature(name, name) for name in self._names()])
        return own.contributions(np.zeros(len(terms)), chosen)

    def describe(self, names: Names) -> Json:
        return {"weights": dict(zip(self._names(), self.weights.tolist(), strict=True))}

    def importances(self) -> None:
        return None

    def save(self) -> Json:
        raise ValueError("A model on feature_functions holds code, and cannot be saved as data.")

"""Metrics for classification, regression and clustering, each beside its trivial model's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from algorithms.core.arrays import Array, Json
from service.pipelines.base import Outcome

_CURVE_POINTS = 100
_SCATTER_POINTS = 400
_CALIBRATION_BINS = 10
#: A wrong answer given with certainty costs -ln of this, not infinity.
_LEAST_PROBABILITY = 1e-15


def _ratio(top: Array, bottom: Array) -> Array:
    ratio: Array = np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)
    return ratio


def _count(weight: float) -> float:
    return int(weight) if weight.is_integer() else weight


def evenly(n: int, most: int = _SCATTER_POINTS) -> Array:
    """At most `most` positions spread over `range(n)`, with both ends."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.intp)


def _roc(positive: Array, scores: Array, weights: Array) -> tuple[Array, Array]:
    """False and true positive rates at each distinct score, from the highest down."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.append(0.0, np.cumsum((weights * positive)[order])[ends])
    misses = np.append(0.0, np.cumsum((weights * ~positive)[order])[ends])
    return misses / misses[-1], hits / hits[-1]


@dataclass(frozen=True)
class Classified(Outcome):
    #: The model's classes, then any that only these rows have. Other fields index it.
    labels: list[Any]
    truth: Array
    predicted: Array
    weights: Array
    #: (rows, labels): probabilities, or else scores.
    ranking: Array
    probabilistic: bool
    #: The trivial model's: its class for each row, and its probability for the row's true class.
    commonest: Array
    prior_of_truth: Array
    warnings: Sequence[str] = field(default=(), kw_only=True)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return replace(parts[0], warnings=())
        labels = list(dict.fromkeys(label for part in parts for label in part.labels))
        position = {label: index for index, label in enumerate(labels)}
        moves = [np.array([position[label] for label in part.labels]) for part in parts]
        rankings = []
        for part, move in zip(parts, moves, strict=True):
            floor = 0.0 if part.probabilistic else part.ranking.min()
            rankings.append(np.full((len(part.truth), len(labels)), floor))
            rankings[-1][:, move] = part.ranking

        def moved(name: str) -> Array:
            return np.concatenate([m[getattr(p, name)] for p, m in zip(parts, moves, strict=True)])

        return cls(
            labels,
            moved("truth"),
            moved("predicted"),
            np.concatenate([part.weights for part in parts]),
            np.concatenate(rankings),
            parts[0].probabilistic,
            moved("commonest"),
            np.concatenate([part.prior_of_truth for part in parts]),
        )

    def _confusion(self, predicted: Array) -> Array:
        k = len(self.labels)
        cells = self.truth.astype(np.intp) * k + predicted
        return np.bincount(cells, self.weights, k * k).reshape(k, k)

    def _log_loss(self, of_truth: Array) -> float:
        losses = -np.log(np.maximum(of_truth, _LEAST_PROBABILITY))
        return float(np.average(losses, weights=self.weights))

    @cached_property
    def _rocs(self) -> list[tuple[Array, Array]]:
        """A curve for each class against the rest; with two classes, for the second alone."""
        present = np.flatnonzero(np.bincount(self.truth)).tolist()
        if len(present) < 2:
            return []
        chosen = present[1:] if len(self.labels) == 2 else present
        return [_roc(self.truth == k, self.ranking[:, k], self.weights) for k in chosen]

    @staticmethod
    def _headline(confusion: Array) -> Json:
        met = confusion.sum(0) + confusion.sum(1)
        return {
            "accuracy": float(confusion.trace() / confusion.sum()),
            "f1_macro": float(_ratio(2 * confusion.diagonal(), met)[met > 0].mean()),
        }

    def metrics(self) -> Json:
        confusion = self._confusion(self.predicted)
        found = self._headline(confusion)
        if self.probabilistic:
            found["log_loss"] = self._log_loss(self.ranking[np.arange(len(self.truth)), self.truth])
        if self._rocs:
            found["roc_auc"] = float(np.mean([np.trapezoid(y, x) for x, y in self._rocs]))
        right, support, claimed = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
        figures = (
            _ratio(right, claimed),
            _ratio(right, support),
            _ratio(2 * right, claimed + support),
        )
        found["per_class"] = [
            {"label": label, "precision": p, "recall": r, "f1": f1, "support": _count(n)}
            for label, (p, r, f1, n) in zip(
                self.labels, np.column_stack([*figures, support]).tolist(), strict=True
            )
        ]
        whole = (confusion == confusion.round()).all() and confusion.max() < 2**53
        matrix = confusion.astype(np.int64) if whole else confusion
        found["confusion_matrix"] = {"labels": self.labels, "matrix": matrix.tolist()}
        return found | {"n_rows": len(self.truth)}

    def baseline(self) -> Json:
        found = self._headline(self._confusion(self.commonest))
        found["log_loss"] = self._log_loss(self.prior_of_truth)
        return found | ({"roc_auc": 0.5} if self._rocs else {})

    def curves(self) -> Json:
        curves: Json = {}
        binary = len(self.labels) == 2
        if binary and self._rocs:
            x, y = self._rocs[0]
            # Even steps along the curve's length keep its steep start.
            kept = np.unique(np.searchsorted(x + y, np.linspace(0, 2, _CURVE_POINTS)))
            curves["roc"] = np.column_stack([x, y])[kept].tolist()
        if self.probabilistic:
            # Two classes: the second's probability. More: the confidence in the predicted class.
            about = np.ones_like(self.predicted) if binary else self.predicted
            stated = self.ranking[np.arange(len(about)), about]
            bins = np.minimum(stated * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.intp)
            total, said, seen = (
                np.bincount(bins, self.weights * value)
                for value in (1, stated, self.truth == about)
            )
            points = np.column_stack([_ratio(said, total), _ratio(seen, total)])
            curves["calibration"] = points[total > 0].tolist()
        return curves


@dataclass(frozen=True)
class _RowWise(Outcome):
    """An outcome whose arrays each hold one entry a row."""

    weights: Array
    warnings: Sequence[str] = field(default=(), kw_only=True)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        names = vars(parts[0]).keys() - {"warnings"}
        joined: Json = {name: np.concatenate([vars(p)[name] for p in parts]) for name in names}
        return cls(**joined)


@dataclass(frozen=True)
class Regressed(_RowWise):
    truth: Array
    predicted: Array
    #: The trivial model's prediction: the mean of its training rows.
    mean: Array

    def _errors(self, predicted: Array) -> Json:
        # Measured in units of the largest value, so that no square overflows.
        unit = float(max(np.abs(self.truth).max(), np.abs(predicted).max())) or 1.0
        truth, residuals = self.truth / unit, self.truth / unit - predicted / unit

        def average(values: Array) -> float:
            return float(np.average(values, weights=self.weights))

        squared = average(residuals**2)
        found = {"rmse": math.sqrt(squared) * unit, "mae": average(np.abs(residuals)) * unit}
        if truth.min() < truth.max():
            found["r2"] = 1 - squared / average((truth - average(truth)) ** 2)
        return found

    def metrics(self) -> Json:
        return self._errors(self.predicted) | {"n_rows": len(self.truth)}

    def baseline(self) -> Json:
        return self._errors(self.mean)

    def curves(self) -> Json:
        points = np.column_stack([self.predicted, self.truth - self.predicted])
        return {"residuals": points[evenly(len(points))].tolist()}


@dataclass(frozen=True)
class Clustered(_RowWise):
    #: (rows, 2): the model's, then that of a single component.
    log_density: Array
    n_parameters: Array
    #: (rows, 3): the first two features (or the first twice), and the component.
    points: Array

    def _criteria(self, model: int) -> Json:
        total = float(self.weights.sum())
        log_likelihood = float(self.log_density[:, model] @ self.weights)
        n_parameters = float(self.n_parameters[:, model].mean())
        return {
            "log_likelihood": log_likelihood,
            "mean_log_likelihood": log_likelihood / total,
            "bic": n_parameters * math.log(total) - 2 * log_likelihood,
            "aic": 2 * n_parameters - 2 * log_likelihood,
        }

    def metrics(self) -> Json:
        return self._criteria(0) | {"n_rows": len(self.weights)}

    def baseline(self) -> Json:
        return self._criteria(1)

    def curves(self) -> Json:
        return {"points": self.points[evenly(len(self.points))].tolist()}

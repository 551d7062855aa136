"""The target column: its labels as the user wrote them, and what a trivial model knows of it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from algorithms.core.arrays import Array, Json
from algorithms.core.catalogue import Task
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import Answer
from service.datasets.cells import CellRule, conform
from service.datasets.dataset import Dataset
from service.datasets.names import match_names
from service.errors import Invalid, suggestion
from service.pipelines.table.inputs import NUMBER, Input
from service.pipelines.table.metrics import Classified, Regressed
from service.pipelines.table.spelling import respelled


def _column(data: Dataset, name: str) -> pl.Series | None:
    found = match_names([name], data.frame.columns)
    return data.frame.get_column(found[name]) if found else None


def row_weights(data: Dataset, name: str | None) -> Array | None:
    """The dataset's row weights, if it has a column of that name."""
    if name is None or (series := _column(data, name)) is None:
        return None
    weights: Array = conform(series, NUMBER).cast(pl.Float64).to_numpy(writable=True)
    if not (weights >= 0).all():
        row = np.argmin(weights >= 0) + 1
        raise Invalid(f"The weight in '{name}' is missing or negative in row {row}.")
    return weights


@dataclass(frozen=True)
class Target:
    name: str
    rule: CellRule
    #: In order; none for regression.
    labels: list[Any]
    #: Each label's share of the training rows, or the target's mean.
    trivial: Array

    @classmethod
    def fit(cls, data: Dataset, name: str, task: Task, weights: Array | None) -> tuple[Self, Array]:
        """The target, and its column as an estimator takes it."""
        series, rule = data.frame.get_column(name), data.column(name).rule
        if task == "regression":
            y = series.cast(pl.Float64).to_numpy()
            shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
            return cls(name, rule, [], np.array([(y * shares).sum()])), y
        labels = distinct(series)
        if len(labels) < 2:
            raise ValueError(
                f"The rows to learn from have only one class in '{name}', {labels[0]!r}; it needs "
                "two. A row with a weight of 0 does not count."
            )
        y = _positions(series, labels)
        totals = np.bincount(y, weights)
        return cls(name, rule, labels, totals / totals.sum()), y

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        labels, rule = (
            saved.value("labels", list),
            CellRule.model_validate(saved.value("rule", dict)),
        )
        kinds = {type(label) for label in labels}
        sound = len(kinds) <= 1 and kinds <= {str, int, float, bool}
        require(sound and len(set(labels)) == len(labels), "the labels are not distinct values")
        trivial = saved.array("trivial", (len(labels) or 1,))
        return cls(saved.value("name", str), rule, labels, trivial)

    def save(self) -> Json:
        return vars(self) | {"rule": self.rule.model_dump(mode="json")}

    def as_input(self) -> Input:
        texts = tuple(label for label in self.labels if isinstance(label, str))
        return Input(name=self.name, rule=self.rule, categories=texts)

    def read(self, data: Dataset) -> pl.Series:
        """The target column of a dataset that was typed on its own, spelled as in training."""
        series = _column(data, self.name)
        if series is None:
            advice = suggestion(self.name, data.frame.columns)
            raise Invalid(f"The dataset has no column '{self.name}', the model's target.{advice}")
        known = self.as_input().categories
        series = respelled(series, data.column(series.name), self.rule, known)
        return conform(series, self.rule, known)

    def outcome(self, truth: pl.Series, answer: Answer, weights: Array) -> Classified | Regressed:
        n = len(truth)
        if not self.labels:
            values = truth.cast(pl.Float64).to_numpy()
            return Regressed(weights, values, answer.predictions, np.repeat(self.trivial, n))
        known = set(self.labels)
        labels = self.labels + [label for label in distinct(truth) if label not in known]
        positions, extra = _positions(truth, labels), len(labels) - len(self.labels)
        probabilistic = answer.probabilities is not None
        ranking = answer.probabilities if probabilistic else answer.scores
        assert ranking is not None
        if ranking.ndim == 1:
            ranking = np.column_stack([-ranking, ranking])
        floor = 0.0 if probabilistic else ranking.min()
        return Classified(
            labels,
            positions,
            answer.predictions,
            weights,
            np.pad(ranking, ((0, 0), (0, extra)), constant_values=floor) if extra else ranking,
            probabilistic,
            np.full(n, self.trivial.argmax()),
            np.pad(self.trivial, (0, extra))[positions],
        )


def distinct(series: pl.Series) -> list[Any]:
    return series.drop_nulls().unique().sort().to_list()


def _positions(series: pl.Series, labels: list[Any]) -> Array:
    """Where each cell stands among `labels`."""
    present, position = series.unique(), {label: index for index, label in enumerate(labels)}
    codes = [position[label] for label in present]
    return series.replace_strict(present, codes, return_dtype=pl.Int32).to_numpy()

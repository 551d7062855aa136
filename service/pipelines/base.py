"""What training, the registry and serving need of a pipeline, for tables and sequences alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import polars as pl

from algorithms.core.arrays import Json
from algorithms.core.catalogue import Task
from algorithms.core.estimator import ESTIMATORS, Estimator
from algorithms.core.params import checked_params
from algorithms.core.saved import Saved
from service.datasets.dataset import Column, Dataset


@dataclass(frozen=True)
class Recipe:
    """All that decides a fit, apart from the data."""

    task: Task
    #: The method's type, and the parameters that differ from its defaults.
    method: str
    features: list[str]
    target: str | None = None
    weights: str | None = None
    params: Json = field(default_factory=dict)
    seed: int = 0
    #: False keeps numbers in their own units, also for methods that would standardise them.
    scale: bool = True

    def estimator(self) -> Estimator:
        estimator = ESTIMATORS[self.method][self.task](**self.params)
        if hasattr(estimator, "random_state") and "random_state" not in self.params:
            estimator.random_state = self.seed
        return estimator


class Outcome(ABC):
    """A model's answers on some rows, beside the truth."""

    #: What was noticed in the rows, such as unseen categories. Pooling leaves them behind.
    warnings: Sequence[str] = ()

    @classmethod
    @abstractmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """The outcomes of several folds as one."""

    @abstractmethod
    def metrics(self) -> Json:
        """Strict JSON; a figure that these rows leave undefined is absent."""

    @abstractmethod
    def baseline(self) -> Json:
        """The headline metrics of the trivial model on the same rows."""

    def curves(self) -> Json:
        """Points for plots, few enough to keep with the model."""
        return {}


class Pipeline(ABC):
    """It never changes once fitted, so that many requests can share it."""

    estimator: Estimator

    @classmethod
    @abstractmethod
    def check(cls, recipe: Recipe, columns: Mapping[str, Column]) -> None:
        """Raise `Invalid` if the profile of the dataset shows that the recipe cannot work."""

    @classmethod
    @abstractmethod
    def fit(cls, recipe: Recipe, data: Dataset) -> Self:
        """Fit the encoder and the estimator, on these rows alone."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: Saved) -> Self:
        """Take back what `save` gave; raises `DamagedState` if it does not hold together."""

    @abstractmethod
    def save(self) -> Json:
        """A tree of dicts and lists, whose leaves are arrays and finite JSON values."""

    @abstractmethod
    def features(self) -> list[Json]:
        """The `name` and `type` of each input column, in order."""

    @abstractmethod
    def labels(self) -> list[object] | None:
        """The classes, components or tags that it can answer with; None for regression."""

    @abstractmethod
    def evaluate(self, data: Dataset) -> Outcome:
        """Answer for a dataset that was typed on its own, and compare with its target column."""

    @abstractmethod
    def annotate(self, batches: Iterator[Dataset], warnings: list[str]) -> Iterator[pl.DataFrame]:
        """For each batch, a frame of answers: a row for each of its rows or tokens, in order.

        When the batches have ended, `warnings` has gained what was noticed in all of them.
        """

    @abstractmethod
    def describe(self) -> Json:
        """What was learned, in the user's own names and units."""

    @abstractmethod
    def importances(self, data: Dataset) -> dict[str, float] | None:
        """Each input column's share of the model, largest first. `data` is the training set."""

    @abstractmethod
    def reply(self, *args: Any, **request: Any) -> Json:
        """Answer a request, given as its keys. NumPy arrays may stand for lists of numbers."""

    @abstractmethod
    def example(self) -> Json:
        """A request that `reply` can answer, also with `explain=True`."""

    def algorithm(self) -> Json:
        """The method's type and every parameter, as used."""
        return {"type": self.estimator.facts.type, **checked_params(self.estimator)}

    def warnings(self) -> list[str]:
        """What the user should know of the fit."""
        return list(self.estimator.training_.warnings)

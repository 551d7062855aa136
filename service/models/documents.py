"""What the API says of a model."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from algorithms.core.catalogue import Task
from algorithms.core.progress import StopReason
from service.datasets.cells import ColumnType

ID_PREFIX = "mdl"


def _not_an_id(name: str) -> str:
    if name.startswith(f"{ID_PREFIX}_"):
        raise ValueError(f"a name cannot begin with '{ID_PREFIX}_', as ids do")
    return name


def _word(text: str) -> str:
    if not (text[0].isalnum() and all(c.isalnum() or c in "._-" for c in text)):
        raise ValueError("use letters, digits, '.', '_' and '-', and begin with a letter or digit")
    return text


def _not_a_version(alias: str) -> str:
    if alias.isdigit():
        raise ValueError("an alias cannot be a number, as versions are")
    return alias


_Word = Annotated[str, StringConstraints(min_length=1, max_length=100), AfterValidator(_word)]
ModelName = Annotated[_Word, AfterValidator(_not_an_id)]
AliasName = Annotated[_Word, AfterValidator(_not_a_version)]


class _Document(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Identity(_Document):
    id: str
    name: str
    version: int


class Metrics(_Document):
    method: Literal["holdout", "folds", "dataset"] | None = None
    """Where the validation rows came from."""
    validation: dict[str, Any] | None = None
    """On rows that took no part in the fit, nor in the choice of method and parameters."""
    baseline: dict[str, Any] | None = None
    """The trivial model's, on the same rows."""
    training: dict[str, Any] | None = None
    """On the training rows; only for models without a target."""


class Course(_Document):
    """How the saved model's fit went."""

    seconds: float
    n_rows: int
    iterations: int
    stop_reason: StopReason
    objective: str
    """What `history` measures."""
    history: list[float]


class Entry(_Document):
    """A candidate in a search."""

    algorithm: dict[str, Any]
    metric: str
    score: float | None
    spread: float | None
    """The standard deviation of the score over the folds."""
    fit_seconds: float | None
    predict_seconds: float | None
    """For a thousand rows or tokens."""
    n_rows: int
    """How many rows it was tried on."""
    error: str | None = None
    winner: bool = False


class Report(_Document):
    """What training found. It travels in the model's file."""

    dataset: str | None
    target: str | None
    metrics: Metrics
    curves: dict[str, list[list[float]]] = {}
    """Points from the validation rows: `roc`, `calibration`, `residuals` or `points`."""
    importances: dict[str, float] | None = None
    """Each column's share in the model, largest first."""
    training: Course
    leaderboard: list[Entry] | None = None
    """The candidates of `auto` or `search`, the winner first."""
    warnings: list[str]


class InputFeature(_Document):
    name: str
    type: ColumnType


class ModelSummary(Identity):
    aliases: list[str]
    created_at: datetime
    task: Task
    dataset: str | None
    target: str | None
    algorithm: dict[str, Any]
    """The type and every parameter, as used."""
    metrics: Metrics


class Model(Report, ModelSummary):
    features: list[InputFeature]
    classes: list[bool | int | float | str] | None = Field(description="Labels, or tags.")
    example: dict[str, Any]
    """A body that `predict` or `tag-sequence` can answer."""

"""The body of a training request. Each method's part is made from the method's own declaration."""

import operator
from copy import copy
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, create_model, model_validator

from algorithms.core.arrays import Json
from algorithms.core.catalogue import Method, Task
from algorithms.core.estimator import ESTIMATORS
from algorithms.core.params import schema_of
from service.models.documents import ModelName
from service.web.bodies import RequestModel

#: In the textbook's order.
METHODS: dict[str, Method] = {
    facts.type: facts
    for facts in sorted(
        (next(iter(classes.values())).facts for classes in ESTIMATORS.values()),
        key=lambda facts: facts.chapter,
    )
}
SEARCH_SECONDS = 60.0

Metric = Literal[
    "accuracy_and_auc",
    "accuracy",
    "f1_macro",
    "roc_auc",
    "log_loss",
    "rmse",
    "mae",
    "r2",
    "span_f1",
    "mean_log_likelihood",
]
#: Of those that an outcome has, the first is the default.
METRICS: dict[Task, list[Metric]] = {
    "classification": ["accuracy_and_auc", "accuracy", "f1_macro", "roc_auc", "log_loss"],
    "regression": ["rmse", "mae", "r2"],
    "tagging": ["span_f1", "accuracy"],
    "clustering": ["mean_log_likelihood"],
}
_METRIC = (
    "What the candidates are ranked by. By default: the mean of accuracy and ROC AUC for two "
    "classes, accuracy for more, RMSE for regression, and span F1 or else accuracy for tagging."
)


class AlgorithmSpec(RequestModel):
    # A generated class has no source, and the search for its docstrings would slow each start.
    model_config = ConfigDict(use_attribute_docstrings=False)

    type: str

    @property
    def params(self) -> Json:
        """Those that the request set."""
        return self.model_dump(mode="json", exclude_unset=True, exclude={"type"})


class Auto(AlgorithmSpec):
    """Tries the methods that suit the dataset, tunes the promising ones, and saves the best."""

    type: Literal["auto"]
    metric: Metric | None = Field(None, description=_METRIC)
    methods: list[str] | None = Field(
        None, min_length=1, description="The types to try. By default, all that suit the task."
    )


def _spec_of(method: Method) -> type[AlgorithmSpec]:
    """Where a classifier and its regressor differ, a parameter takes what either of them does."""
    fields: dict[str, Any] = {"type": (Literal[method.type], ...)}
    for estimator in ESTIMATORS[method.type].values():
        for name, field in schema_of(estimator).model_fields.items():
            annotation, first = fields.get(name, (field.annotation, copy(field)))
            if field.description != first.description:
                first.description = f"{first.description} {field.description}"
            fields[name] = (annotation | field.annotation, first)
    title = "".join(word.title() for word in method.type.split("_")) + "Spec"
    return create_model(title, __base__=AlgorithmSpec, __doc__=method.summary, **fields)


SPECS: dict[str, type[AlgorithmSpec]] = {"auto": Auto} | {
    name: _spec_of(method) for name, method in METHODS.items()
}
if TYPE_CHECKING:
    Algorithm = AlgorithmSpec
else:
    Algorithm = Annotated[reduce(operator.or_, SPECS.values()), Field(discriminator="type")]


class Validation(RequestModel):
    """Give exactly one key."""

    holdout: float | None = Field(None, gt=0, lt=1)
    """The share of the rows to hold out; the saved model is then refitted on all."""
    folds: int | None = Field(None, ge=2, le=100)
    """The number of folds of cross-validation; the saved model is then refitted on all rows."""
    dataset: str | None = None
    """A second dataset, with the same columns."""

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of 'holdout', 'folds' and 'dataset'.")
        return self

    @property
    def method(self) -> Literal["holdout", "folds", "dataset"]:
        return "holdout" if self.holdout else "folds" if self.folds else "dataset"


class Range(RequestModel):
    """Numbers to draw from; whole ones, if both ends are whole."""

    low: int | float
    high: int | float
    log: bool = False
    """Draw evenly on a logarithmic scale."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if not -1e15 < self.low < self.high < 1e15 or (self.log and self.low <= 0):
            raise ValueError("'low' must be less than 'high', and above 0 with 'log'.")
        return self


class Search(RequestModel):
    params: dict[str, Annotated[list[Any], Field(min_length=1)] | Range] | None = None
    """For each parameter, its values or a range. By default, the method's `search_space`."""
    strategy: Literal["grid", "random"] | None = None
    """By default a grid if `params` holds only lists, and otherwise random."""
    trials: int = Field(20, ge=1, le=1000)
    """How many candidates a random search tries."""
    metric: Metric | None = Field(None, description=_METRIC)


class TrainSpec(RequestModel):
    dataset: str
    """The dataset's id, or a name for the newest dataset that has it."""
    target: str | None = None
    """The column to predict. For sequences it is `tag` by default, and null means untagged."""
    algorithm: Algorithm = Auto(type="auto")
    name: ModelName | None = None
    """The model becomes this name's next version. By default, the dataset's name and the type."""
    task: Task | None = None
    features: list[str] | None = Field(None, min_length=1)
    """By default a table's other columns, less identifiers and constants; a sequence's tokens."""
    exclude: list[str] = Field(default_factory=list)
    """Columns to leave out of the default features."""
    weights: str | None = None
    """A column of row weights."""
    scale: bool = True
    """Standardise numbers for the methods that need it. False keeps the data's own units."""
    validation: Validation | None = Validation(holdout=0.2)
    seed: int = Field(0, ge=0, lt=2**31)
    time_limit: float | None = Field(None, gt=0, le=1e7)
    """Seconds after which the job fails. `auto` and `search` plan within it (default 60)."""
    search: Search | None = None
    """Tune the method's parameters."""

    @property
    def searches(self) -> bool:
        return self.search is not None or self.algorithm.type == "auto"

    @property
    def metric(self) -> Metric | None:
        """What a search was asked to rank by."""
        chooser = self.algorithm if isinstance(self.algorithm, Auto) else self.search
        return chooser.metric if chooser else None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.features and self.exclude:
            raise ValueError("Give 'features' or 'exclude', not both.")
        if self.search and self.algorithm.type == "auto":
            raise ValueError("'search' tunes one method: name it in 'algorithm', in place of auto.")
        return self

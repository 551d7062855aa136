"""The routes that list the methods."""

from functools import cache
from typing import Annotated, Any, Literal

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict

from algorithms.core.catalogue import Task
from algorithms.core.estimator import ESTIMATORS
from service.datasets.store import DatasetDocument, get_dataset
from service.errors import Invalid, NotFound
from service.settings import Settings
from service.training.plan import make_plan
from service.training.spec import METHODS, SPECS, TrainSpec
from service.web.problems import problems
from service.web.replies import Page
from service.web.routing import api_router
from service.web.state import Config, Db
from service.web.validation import unknown

router = api_router("Algorithms", prefix="/v1/algorithms")


class MethodDocument(BaseModel):
    """From `problem` to `algorithm`, these are the facts of the textbook's closing table."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    type: str
    title: str
    summary: str
    chapter: int
    tasks: list[Task]
    """What this implementation can do."""
    problem: str
    kind: Literal["discriminative", "generative"] | None
    probabilistic: Literal["yes", "no", "both"]
    form: str | None
    model: str
    strategy: str
    loss: str | None
    algorithm: str
    parameters: dict[str, Any]
    """The JSON schema of the spec's `algorithm`."""
    example: dict[str, Any]
    search_space: dict[str, list[Any]]
    """The values that `auto` and `search` try."""


@cache
def describe(method: str) -> MethodDocument:
    facts = METHODS[method]
    derived = {
        "tasks": list(ESTIMATORS[method]),
        "parameters": SPECS[method].model_json_schema(),
        "example": {"type": method, **facts.example},
    }
    return MethodDocument.model_validate(vars(facts) | derived)


def suitable(
    methods: list[str], dataset: DatasetDocument, settings: Settings, **spec: Any
) -> list[str]:
    """Those whose defaults could train on the dataset, given these keys of a spec."""
    found, refusals = [], []
    for method in methods:
        request = {"dataset": dataset.id, "algorithm": {"type": method}, **spec}
        try:
            make_plan(TrainSpec.model_validate(request), dataset, settings)
            found.append(method)
        except Invalid as refusal:
            refusals.append(
                (("tagging" in ESTIMATORS[method]) != bool(dataset.n_sequences), refusal)
            )
    if not found and "target" in spec:
        raise min(refusals, key=lambda pair: pair[0])[1]
    return found


@router.get("", summary="List the methods", responses=problems(NotFound))
def list_algorithms(
    db: Db,
    settings: Config,
    task: Annotated[Task | None, Query(description="Only those that can do this.")] = None,
    dataset: Annotated[str | None, Query(description="Only those that suit this dataset.")] = None,
    target: Annotated[str | None, Query(description="The dataset's column to predict.")] = None,
) -> Page[MethodDocument]:
    """The type `auto` is no method itself: it chooses among these."""
    methods = [method for method in METHODS if task is None or task in ESTIMATORS[method]]
    if dataset is not None:
        given = {key: value for key, value in {"task": task, "target": target}.items() if value}
        methods = suitable(methods, get_dataset(db, dataset), settings, **given)
    elif target is not None:
        raise Invalid("The option 'target' names a column, so it needs the option 'dataset'.")
    return Page(items=list(map(describe, methods)), next=None)


@router.get("/{type}", summary="Get one method", responses=problems(NotFound))
def get_algorithm(
    type: Annotated[str, Path(openapi_examples={"gbdt": {"value": "gbdt"}})],
) -> MethodDocument:
    if type not in METHODS:
        raise NotFound(unknown("method", type, list(METHODS)))
    return describe(type)

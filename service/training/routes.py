"""The routes that queue a training or an evaluation."""

import asyncio
from typing import Annotated, Any

from fastapi import Body

from algorithms.core.arrays import Json
from service.database import Database
from service.datasets.store import get_dataset
from service.errors import Busy, NotFound
from service.jobs.routes import StartJob
from service.jobs.store import Job
from service.models import registry
from service.models.routes import Ref
from service.settings import Settings
from service.training.candidates import searched
from service.training.plan import make_plan
from service.training.second_dataset import check_for_model, check_for_recipe
from service.training.spec import TrainSpec
from service.web.bodies import RequestModel
from service.web.problems import problems
from service.web.routing import api_router
from service.web.state import Config, Db

router = api_router("Training", prefix="/v1")

_FRUIT = {"dataset": "dataset", "target": "fruit", "name": "fruit"}
_EXAMPLES: dict[str, Any] = {
    "classifier": {
        "summary": "A classifier, for the text/csv example of the upload",
        "value": _FRUIT | {"algorithm": {"type": "logistic_regression"}},
    },
    "auto": {
        "summary": "The best method for it",
        "value": _FRUIT | {"algorithm": {"type": "auto"}},
    },
    "tagger": {
        "summary": "A tagger, for the upload's example of tagged sentences",
        "value": {"dataset": "dataset", "name": "tagger", "algorithm": {"type": "crf"}},
    },
}


class DatasetRequest(RequestModel):
    dataset: str
    """The dataset's id, or a name for the newest dataset that has it."""


def _accepted(spec: TrainSpec, db: Database, settings: Settings) -> tuple[Json, list[str]]:
    """The spec, with ids for its datasets, and those ids."""
    dataset = get_dataset(db, spec.dataset)
    plan = make_plan(spec, dataset, settings)
    recipe, ids = plan.recipe, [dataset.id]
    if spec.search:
        searched(recipe, spec.search, dataset.columns_by_name())
    stored = spec.model_dump(mode="json", exclude_unset=True) | {"dataset": dataset.id}
    if spec.validation and spec.validation.dataset is not None:
        other = get_dataset(db, spec.validation.dataset)
        check_for_recipe(db, other, recipe, dataset)
        stored["validation"] = {"dataset": other.id}
        ids.append(other.id)
    return stored, ids


@router.post("/train", summary="Train a model", status_code=202, responses=problems(NotFound, Busy))
async def train(
    spec: Annotated[TrainSpec, Body(openapi_examples=_EXAMPLES)],
    start: StartJob,
    db: Db,
    settings: Config,
) -> Job:
    """Checks the spec against the dataset, and queues a job. When the job has succeeded, its
    `model` is the id of the model. Set `wait` to get that in this one call.
    """
    stored, datasets = await asyncio.to_thread(_accepted, spec, db, settings)
    return await start("train", stored, datasets, None if spec.searches else spec.time_limit)


def _evaluation(db: Database, ref: str, dataset_ref: str) -> Json:
    model, dataset = registry.get(db, ref), get_dataset(db, dataset_ref)
    check_for_model(db, dataset, model, judged=True)
    return {"model": model.id, "dataset": dataset.id}


@router.post(
    "/models/{ref}/evaluate",
    summary="Score a model on another dataset",
    status_code=202,
    responses=problems(NotFound, Busy),
)
async def evaluate(
    ref: Ref,
    request: Annotated[DatasetRequest, Body(examples=[{"dataset": "dataset"}])],
    start: StartJob,
    db: Db,
) -> Job:
    """The job's `result` has the `metrics`, and the trivial model's as `baseline`."""
    spec = await asyncio.to_thread(_evaluation, db, ref, request.dataset)
    return await start("evaluate", spec, [spec["dataset"]])

"""The route that queues the scoring of a whole dataset."""

import asyncio
from typing import Annotated, Literal

from fastapi import Body

from algorithms.core.arrays import Json
from service.database import Database
from service.datasets.store import get_dataset
from service.errors import Busy, NotFound
from service.jobs.routes import StartJob
from service.jobs.store import Job
from service.models import registry
from service.models.routes import Ref
from service.training.plan import named_columns
from service.training.routes import DatasetRequest
from service.training.second_dataset import check_for_model
from service.web.problems import problems
from service.web.routing import api_router
from service.web.state import Db

router = api_router("Predict")


class BatchRequest(DatasetRequest):
    format: Literal["csv", "jsonl", "parquet"] = "csv"
    keep: list[str] | None = None
    """The dataset's columns to repeat beside the answers. By default, all."""


def _accepted(db: Database, ref: str, request: BatchRequest) -> Json:
    model, dataset = registry.get(db, ref), get_dataset(db, request.dataset)
    check_for_model(db, dataset, model, judged=False)
    columns = dataset.columns_by_name()
    keep = request.keep and [column.name for column in named_columns(request.keep, columns, "keep")]
    return {"model": model.id, "dataset": dataset.id, "format": request.format, "keep": keep}


@router.post(
    "/v1/models/{ref}/batch-predict",
    summary="Score or tag a whole dataset",
    status_code=202,
    responses=problems(NotFound, Busy),
)
async def batch_predict(
    ref: Ref,
    request: Annotated[BatchRequest, Body(examples=[{"dataset": "dataset", "format": "csv"}])],
    start: StartJob,
    db: Db,
) -> Job:
    """When the job has succeeded, `GET /v1/jobs/{id}/result` gives the file."""
    spec = await asyncio.to_thread(_accepted, db, ref, request)
    return await start("batch-predict", spec, [spec["dataset"]])

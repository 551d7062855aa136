"""The job table, as the API sees it. `attempts.py` has the workers' side."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, func, select

from service.database import Database, new_id
from service.database.columns import now
from service.database.ids import newest_first
from service.database.tables import datasets, job_datasets, jobs
from service.errors import Busy, Conflict, NotFound, listing

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")


class Job(BaseModel):
    id: str
    kind: str = Field(description="`train`, `evaluate` or `batch-predict`.")
    status: Status
    progress: float = Field(description="From 0 to 1.")
    stage: str | None = Field(description="What the job is doing.")
    objective: float | None = Field(description="The latest value of what the fit optimises.")
    model: str | None = Field(description="The id of the model that the job saved.")
    error: str | None = Field(description="Why the job failed.")
    result: dict[str, Any] | None = Field(description="What the job found, such as metrics.")
    attempts: int = Field(description="How many times the job has been started.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    spec: dict[str, Any] = Field(description="What was asked for.")

    @property
    def ended(self) -> bool:
        return self.status not in UNFINISHED


_SHOWN = select(*(c for c in jobs.c if c.name in Job.model_fields), jobs.c.model_id.label("model"))


def add(
    db: Database,
    kind: str,
    spec: dict[str, Any],
    dataset_ids: Iterable[str],
    time_limit: float | None,
    max_queued: int,
) -> str:
    job_id = new_id("job")
    with db.write() as connection:
        row = {"id": job_id, "kind": kind, "spec": spec, "time_limit": time_limit}
        connection.execute(jobs.insert(), {**row, "status": "queued"})
        if count_queued(connection) > max_queued:
            raise Busy(
                f"{max_queued} jobs are waiting already, the most that TENFOLD_MAX_QUEUED_JOBS "
                "allows. Try again later, or cancel some."
            )
        for dataset_id in set(dataset_ids):
            wanted = select(datasets.c.id).where(datasets.c.id == dataset_id)
            if not connection.scalar(wanted.with_for_update(read=True)):
                raise NotFound(f"There is no dataset {dataset_id!r}.")
            connection.execute(job_datasets.insert(), {"job_id": job_id, "dataset_id": dataset_id})
    return job_id


def refuse_if_in_use(connection: Connection, dataset_id: str) -> None:
    """Call this in the transaction that deletes a dataset. No job can take it up afterwards."""
    connection.execute(select(datasets.c.id).where(datasets.c.id == dataset_id).with_for_update())
    users = select(job_datasets.c.job_id).where(job_datasets.c.dataset_id == dataset_id)
    if job_ids := connection.scalars(users).all():
        raise Conflict(
            f"The dataset is in use by the unfinished job {listing(job_ids, 3)}. "
            "Wait for that to end, or cancel it."
        )


def get(db: Database, job_id: str) -> Job:
    with db.read() as connection:
        row = connection.execute(_SHOWN.where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFound(f"There is no job {job_id[:80]!r}; GET /v1/jobs lists them.")
    return Job(**row._asdict())


def page(
    db: Database, limit: int, cursor: str | None, status: Status | None = None
) -> tuple[list[Job], str | None]:
    query = _SHOWN.where(jobs.c.status == status) if status else _SHOWN
    with db.read() as connection:
        rows, following = newest_first(connection, query, limit, cursor)
    return [Job(**row._asdict()) for row in rows], following


def result_file(db: Database, job_id: str) -> tuple[str, str, str] | None:
    """The blob id, media type and name of the file that the job made, if it made one."""
    query = select(jobs.c.blob_id, jobs.c.media_type, jobs.c.file_name).where(jobs.c.id == job_id)
    with db.read() as connection:
        blob_id, media_type, name = connection.execute(query).one()
    return (blob_id, media_type, name) if blob_id else None


def cancel(db: Database, job_id: str) -> None:
    """End the job now, if it has not ended. Its runner notices, and kills the process."""
    with db.write() as connection:
        end(connection, job_id, jobs.c.status.in_(UNFINISHED), status="cancelled")


def end(connection: Connection, job_id: str, condition: ColumnElement[bool], **values: Any) -> bool:
    """Give the job its final state if `condition` holds, and free its datasets."""
    update = jobs.update().where(jobs.c.id == job_id, condition)
    if not connection.execute(
        update.values(finished_at=now(), lease_until=None, **values)
    ).rowcount:
        return False
    connection.execute(job_datasets.delete().where(job_datasets.c.job_id == job_id))
    return True


def count_queued(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(jobs.c.status == "queued")).scalar_one()


def oldest_queued(connection: Connection, count: int) -> list[str]:
    query = select(jobs.c.id).where(jobs.c.status == "queued").order_by(jobs.c.id).limit(count)
    return list(connection.scalars(query))


def census(db: Database) -> dict[str, int]:
    """How many jobs there are of each status."""
    with db.read() as connection:
        rows = connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status))
        return dict.fromkeys(get_args(Status), 0) | dict(rows.all())

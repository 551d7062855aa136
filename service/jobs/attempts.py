"""The job table, as workers see it.

A worker claims a job by compare-and-set, and holds it under a lease. Each later write is
conditional on the attempt's number, so a worker that was given up for dead changes nothing.
"""

import math
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from service.database import Database
from service.database.columns import Clock, now
from service.database.tables import jobs
from service.jobs.handlers import Outcome, Progress
from service.jobs.store import end
from service.logs import log

MAX_DEATHS = 3

_CLAIMED = (jobs.c.id, jobs.c.attempts, jobs.c.deaths, jobs.c.kind, jobs.c.spec, jobs.c.time_limit)


@dataclass(frozen=True)
class Attempt:
    job_id: str
    number: int
    deaths: int
    kind: str
    spec: dict[str, Any]
    time_limit: float | None

    @property
    def _current(self) -> ColumnElement[bool]:
        mine = (jobs.c.id == self.job_id) & (jobs.c.attempts == self.number)
        return mine & (jobs.c.status == "running")

    def is_current(self, connection: Connection) -> bool:
        return connection.scalar(select(jobs.c.id).where(self._current)) is not None

    def renew(self, connection: Connection, lease_seconds: float, progress: Progress) -> bool:
        objective = progress.objective
        return self._update(
            connection,
            lease_until=Clock() + lease_seconds,
            progress=progress.fraction,
            stage=progress.stage and _printable(progress.stage),
            objective=objective if objective is not None and math.isfinite(objective) else None,
        )

    def succeed(self, connection: Connection, outcome: Outcome) -> None:
        done = {"status": "succeeded", "progress": 1.0, "stage": None, "result": outcome.result}
        if not end(connection, self.job_id, self._current, **done):
            return
        made = {"model_id": outcome.publish(connection) if outcome.publish else None}
        if file := outcome.file:
            blob_id = file.blob.publish(connection)
            made |= {"blob_id": blob_id, "media_type": file.media_type, "file_name": file.name}
        connection.execute(jobs.update().where(jobs.c.id == self.job_id).values(made))

    def fail(self, connection: Connection, reason: str) -> None:
        end(connection, self.job_id, self._current, status="failed", error=_printable(reason))

    def requeue(self, connection: Connection, deaths: int = 0) -> None:
        fresh = {"progress": 0.0, "stage": None, "objective": None, "lease_until": None}
        self._update(connection, status="queued", deaths=self.deaths + deaths, **fresh)

    def die(self, connection: Connection, cause: str) -> None:
        """The attempt ended by no known fault of the job's, so it gets another, up to three."""
        log.warning("job interrupted", extra={"job": self.job_id, "cause": cause})
        if self.deaths + 1 < MAX_DEATHS:
            self.requeue(connection, deaths=1)
        else:
            self.fail(connection, f"The job was interrupted {MAX_DEATHS} times. Last time: {cause}")

    def _update(self, connection: Connection, **values: Any) -> bool:
        return connection.execute(jobs.update().where(self._current).values(values)).rowcount > 0


def claim(db: Database, job_id: str) -> Attempt | None:
    """Start the job's next attempt, unless it is running, has ended or does not exist."""
    update = jobs.update().where(jobs.c.id == job_id, jobs.c.status == "queued")
    update = update.values(
        status="running",
        attempts=jobs.c.attempts + 1,
        lease_until=Clock() + db.lease_seconds,
        started_at=now(),
    )
    with db.write() as connection:
        row = connection.execute(update.returning(*_CLAIMED)).first()
    return Attempt(*row) if row else None


def expire_leases(db: Database) -> None:
    """Take their jobs away from workers that have gone silent."""
    expired = select(*_CLAIMED).where(jobs.c.status == "running", jobs.c.lease_until < Clock())
    with db.read() as connection:
        if not connection.execute(expired).first():
            return
    with db.write() as connection:
        for row in connection.execute(expired.with_for_update(skip_locked=True)).all():
            Attempt(*row).die(connection, "Its worker stopped answering.")


def _printable(text: str) -> str:
    """Messages may quote data, with characters that a database refuses."""
    return text.replace("\0", "\\0").encode(errors="replace").decode()

"""The API process's handle on jobs: submit them, follow them, and count them."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from anyio import to_thread
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from service.database import Database
from service.errors import Invalid, Unavailable
from service.jobs import store
from service.jobs.engines import Engine, LocalEngine, Sweeper
from service.jobs.store import UNFINISHED, Job, Status
from service.settings import Settings


class JobQueue(Collector):
    """The methods that are not `async` block on the database."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self._engine = _engine(db, settings)
        self._sweeper = Sweeper(db, self._engine)
        #: Each is called, in a thread, before any reply tells of a job that has succeeded.
        self.on_success: list[Callable[[], None]] = []
        self._draining = False

    def start(self) -> None:
        self._engine.start()
        self._sweeper.start()

    def drain(self) -> None:
        """A shutdown has begun: keep nobody waiting for a job."""
        self._draining = True

    def close(self) -> None:
        self._sweeper.stop()
        self._engine.close()

    def check(self) -> None:
        """Raise `Unavailable` unless a job submitted now would be stored and sent."""
        if self._draining:
            raise Unavailable("The service is shutting down.")
        with self._db.read() as connection:
            store.count_queued(connection)
        self._engine.backlog()

    def submit(
        self,
        kind: str,
        spec: dict[str, Any],
        datasets: Iterable[str] = (),
        time_limit: float | None = None,
    ) -> str:
        """Queue a job and return its id. The `datasets` cannot be deleted until it ends."""
        settings = self._settings
        if time_limit and time_limit > settings.max_job_seconds:
            raise Invalid(
                f"'time_limit' is over the cap of {settings.max_job_seconds:g} s, "
                "which TENFOLD_MAX_JOB_SECONDS sets."
            )
        job_id = store.add(self._db, kind, spec, datasets, time_limit, settings.max_queued_jobs)
        # The job is accepted now; if the broker is down, the sweeper sends it later.
        with suppress(Unavailable):
            self._engine.send(job_id)
        return job_id

    def get(self, job_id: str) -> Job:
        job = store.get(self._db, job_id)
        self._announce([job])
        return job

    def page(
        self, limit: int, cursor: str | None = None, status: Status | None = None
    ) -> tuple[list[Job], str | None]:
        jobs, following = store.page(self._db, limit, cursor, status)
        self._announce(jobs)
        return jobs, following

    def cancel(self, job_id: str) -> Job:
        store.cancel(self._db, job_id)
        return self.get(job_id)

    async def follow(self, job_id: str, seconds: float = math.inf) -> AsyncIterator[Job]:
        """The job now, and after each change, until it ends or `seconds` have passed."""
        started = time.monotonic()
        yield (job := await to_thread.run_sync(self.get, job_id))
        while (waited := time.monotonic() - started) < seconds:
            if job.ended or self._draining:
                return
            # The job may be on any machine, so poll: often at first, as most jobs are short.
            await asyncio.sleep(min(0.004 + waited / 50, 0.1, seconds - waited))
            with suppress(Unavailable):
                if (latest := await to_thread.run_sync(self.get, job_id)) != job:
                    yield (job := latest)

    async def wait(self, job_id: str, seconds: float) -> Job:
        """The job as soon as it ends, or as it stands after `seconds`."""
        async for job in self.follow(job_id, seconds):
            latest = job
        return latest

    def collect(self) -> Iterator[Metric]:
        """These come from the job table, so they cover every worker."""
        try:
            counts = store.census(self._db)
        except Unavailable:
            counts = {}
        yield GaugeMetricFamily("tenfold_database_up", "Whether it answers.", bool(counts))
        ended = CounterMetricFamily("tenfold_jobs_ended", "Jobs ended.", labels=["status"])
        for status, count in counts.items():
            if status in UNFINISHED:
                yield GaugeMetricFamily(f"tenfold_jobs_{status}", f"Jobs {status} now.", count)
            else:
                ended.add_metric([status], count)
        yield ended

    def _announce(self, jobs: list[Job]) -> None:
        if any(job.status == "succeeded" for job in jobs):
            for hook in self.on_success:
                hook()


def _engine(db: Database, settings: Settings) -> Engine:
    if not settings.broker_url:
        return LocalEngine(db, settings)
    from service.jobs.broker import CeleryEngine  # Celery is an optional dependency.

    return CeleryEngine(settings.broker_url.get_secret_value())

"""Engines carry job ids to runners. They may lose or repeat an id; the sweeper makes up for it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from service.database import Database, blobs
from service.errors import Unavailable
from service.jobs import attempts, store
from service.jobs.runner import Runner
from service.logs import log
from service.settings import Settings


class Engine(Protocol):
    """`send` and `backlog` raise `Unavailable` when the engine is out of reach."""

    def start(self) -> None: ...

    def send(self, job_id: str) -> None: ...

    def backlog(self) -> int:
        """How many ids are waiting for a runner."""

    def close(self) -> None: ...


class LocalEngine:
    """Runs the jobs from a pool of threads in this process."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._runner = Runner(db, settings)
        self._pool = ThreadPoolExecutor(settings.job_slots, thread_name_prefix="job")
        self._waiting: list[str] = []

    def start(self) -> None:
        self._runner.start()

    def send(self, job_id: str) -> None:
        self._waiting.append(job_id)
        self._pool.submit(self._run, job_id)

    def backlog(self) -> int:
        return len(self._waiting)

    def close(self) -> None:
        self._runner.stop()
        self._pool.shutdown(cancel_futures=True)

    def _run(self, job_id: str) -> None:
        self._waiting.remove(job_id)
        try:
            self._runner.run_job(job_id)
        except Exception:
            log.exception("runner failed", extra={"job": job_id})


class Sweeper:
    """Repairs what crashes leave: expired leases, lost ids and stray chunks. Any number may run."""

    def __init__(self, db: Database, engine: Engine) -> None:
        self._db, self._engine = db, engine
        self._pause = min(0.5, db.lease_seconds / 2)
        self._last_swept = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sweeper", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        # A database that hangs must not hold up the shutdown.
        self._thread.join(timeout=2)

    def _run(self) -> None:
        trouble = None
        while not self._stopping.is_set():
            try:
                self._sweep()
                trouble = None
            except Unavailable as error:
                if str(error) != trouble:
                    log.warning("sweep failed", extra={"cause": (trouble := str(error))})
            except Exception:
                log.exception("sweep failed")
            self._stopping.wait(self._pause)

    def _sweep(self) -> None:
        with self._db.read() as connection:
            queued = store.count_queued(connection)
        try:
            # After an outage, or the machine's sleep, living workers get a moment to renew.
            if time.time() - self._last_swept < self._pause + self._db.lease_seconds / 2:
                blobs.sweep(self._db)
                attempts.expire_leases(self._db)
            if queued:
                self._resend()
        finally:
            self._last_swept = time.time()

    def _resend(self) -> None:
        """Send as many ids as the engine lacks, so that a long queue piles up no repeats.

        Which ids were lost is not known. The oldest are sent, and each job is the oldest in turn.
        """
        backlog = self._engine.backlog()
        with self._db.read() as connection:
            lacking = max(store.count_queued(connection) - backlog, 0)
            job_ids = store.oldest_queued(connection, lacking)
        for job_id in job_ids:
            self._engine.send(job_id)

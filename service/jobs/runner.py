"""Run jobs, each in a child process that is watched for cancellation, time and memory."""

import signal
import threading
import time
from contextlib import closing, suppress
from functools import partial

from service.database import Database
from service.errors import Unavailable
from service.jobs import attempts
from service.jobs.attempts import Attempt
from service.jobs.child import Ending, rehearse, run_attempt, warm_up
from service.jobs.handlers import HANDLERS, REHEARSALS, Progress
from service.jobs.processes import Child
from service.jobs.standby import Standby
from service.logs import log
from service.settings import MB, Settings

_WATCH_SECONDS = 0.05
_LEASE_CHECK_SECONDS = 0.15
_LOWEST_PRIORITY = 19


class Runner:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self._stopping = threading.Event()
        self._standby = Standby(settings.job_niceness, partial(rehearse, settings, REHEARSALS))

    def start(self) -> None:
        if self._settings.warm_up:
            threading.Thread(target=self._warm_up, name="warm-up").start()
            keep = self._standby.keep_until
            threading.Thread(target=keep, args=(self._stopping,), name="standby").start()

    def stop(self) -> None:
        """Make each `run_job` kill its child, put its job back in the queue, and return."""
        self._stopping.set()

    def run_job(self, job_id: str) -> None:
        """Run one attempt, if the job is waiting for one. An id may arrive any number of times."""
        # Without the database nothing can be claimed, and the sweeper will send the id again.
        with suppress(Unavailable):
            if not self._stopping.is_set() and (attempt := attempts.claim(self._db, job_id)):
                fields = {"job": job_id, "kind": attempt.kind, "attempt": attempt.number}
                started = time.monotonic()
                with _Lease(self._db, attempt) as lease:
                    if ending := self._supervise(attempt, lease, fields):
                        self._record(attempt, ending)
                seconds = round(time.monotonic() - started, 3)
                log.info("job stopped", extra={**fields, "seconds": seconds})

    def _supervise(
        self, attempt: Attempt, lease: "_Lease", fields: dict[str, object]
    ) -> Ending | None:
        settings = self._settings
        if attempt.kind not in HANDLERS:
            return Ending(f"This worker does not know jobs of the kind '{attempt.kind}'.")
        seconds = attempt.time_limit or settings.max_job_seconds
        try:
            child = self._standby.take()
        except (OSError, EOFError) as error:
            return Ending(f"Its process could not start: {error}", retry=True)
        log.info("job started", extra={**fields, "pid": child.pid})
        try:
            child.run(run_attempt, attempt, HANDLERS[attempt.kind], settings, seconds)
            return self._watch(child, lease, seconds)
        except (EOFError, OSError):
            pass
        finally:
            code = child.close()
        return Ending(_cause_of_death(code), retry=True)

    def _watch(self, child: Child, lease: "_Lease", seconds: float) -> Ending | None:
        deadline = time.monotonic() + seconds
        memory = self._settings.max_job_memory_bytes
        while not lease.lost.is_set():
            if child.messages.poll(_WATCH_SECONDS):
                message: Progress | Ending | None = child.messages.recv()
                if not isinstance(message, Progress):
                    return message
                lease.progress = message
            if self._stopping.is_set():
                return Ending("The worker is shutting down.", retry=True)
            if time.monotonic() > deadline:
                limit = "time_limit" if lease.attempt.time_limit else "TENFOLD_MAX_JOB_SECONDS"
                return Ending(
                    f"The job reached its time limit of {seconds:g} s. "
                    f"Raise {limit}, or ask for less work."
                )
            if child.resident_bytes() > memory:
                return Ending(
                    f"The job went over its memory limit of {memory / MB:,.0f} MB. "
                    "Raise TENFOLD_MAX_JOB_MEMORY_BYTES, or use fewer rows or features."
                )
        return None

    def _record(self, attempt: Attempt, ending: Ending) -> None:
        """Write the ending, however long the database is away."""
        while True:
            with suppress(Unavailable), self._db.write() as connection:
                if ending.retry and self._stopping.is_set():
                    return attempt.requeue(connection)
                write = attempt.die if ending.retry else attempt.fail
                return write(connection, ending.reason)
            if self._stopping.wait(0.25):
                return None

    def _warm_up(self) -> None:
        with suppress(OSError, EOFError), closing(Child(_LOWEST_PRIORITY)) as child:
            child.run(warm_up)
            while not (self._stopping.is_set() or child.messages.poll(0.2)):
                pass


class _Lease:
    """Renews an attempt's lease and stores its progress, until the job is no longer its own.

    It has its own thread, so that a slow database never delays the checks of time and memory.
    """

    def __init__(self, db: Database, attempt: Attempt) -> None:
        self.attempt = attempt
        self.progress = Progress()
        self.lost = threading.Event()
        self._db = db

    def __enter__(self) -> "_Lease":
        threading.Thread(target=self._keep, name="lease", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.lost.set()

    def _keep(self) -> None:
        db, stored, renewed = self._db, self.progress, time.monotonic()
        while not self.lost.wait(_LEASE_CHECK_SECONDS):
            progress, checked = self.progress, time.monotonic()
            with suppress(Unavailable):
                if progress is stored and checked < renewed + db.lease_seconds / 4:
                    with db.read() as connection:
                        held = self.attempt.is_current(connection)
                else:
                    with db.write() as connection:
                        held = self.attempt.renew(connection, db.lease_seconds, progress)
                    stored, renewed = progress, checked
                if not held:
                    self.lost.set()


def _cause_of_death(code: int | None) -> str:
    if code == -signal.SIGKILL:
        return "Its process was killed, perhaps by the system for want of memory."
    if code and code < 0:
        return f"Its process ended on a signal: {signal.strsignal(-code)}."
    return f"Its process exited with code {code}."

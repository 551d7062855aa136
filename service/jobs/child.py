"""What runs in a job's own process: the handler, then the transaction that stores its outcome."""

import os
import pkgutil
import runpy
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from service.database import Database
from service.errors import Problem, Unavailable
from service.jobs import store
from service.jobs.attempts import Attempt
from service.jobs.handlers import JobContext, Outcome
from service.logs import configure_logs, log
from service.settings import Settings

_REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Ending:
    """How an attempt ended, where that still has to be written to the job table."""

    reason: str
    #: Whether another attempt could end differently.
    retry: bool = False


def run_attempt(
    pipe: Connection, attempt: Attempt, handler: str, settings: Settings, seconds: float
) -> None:
    """Sends `Progress` while it works, and at last an `Ending`, or None if all is stored."""
    configure_logs(settings)
    deadline = time.monotonic() + seconds
    job = JobContext(attempt.job_id, attempt.spec, settings, Database(settings), deadline)
    turn = threading.Lock()
    threading.Thread(target=_report, args=(job, pipe, turn), daemon=True).start()
    ending = _run(job, attempt, handler)
    with turn:
        job.db.close()
        pipe.send(ending)
        os._exit(0)


def _run(job: JobContext, attempt: Attempt, handler: str) -> Ending | None:
    try:
        with job.resources:
            _store(job, attempt, pkgutil.resolve_name(handler)(job))
    except (Unavailable, OSError) as error:
        return Ending(str(error), retry=True)
    except (Problem, ValueError) as error:
        log.debug("job refused", exc_info=error, extra={"job": job.id})
        return Ending(str(error))
    except MemoryError:
        return Ending("The job ran out of memory. Use fewer rows or features, or a larger machine.")
    except Exception as error:
        log.error("job crashed", exc_info=error, extra={"job": job.id})
        return Ending(f"The job failed unexpectedly, with {type(error).__name__}: {error}")
    return None


def _store(job: JobContext, attempt: Attempt, outcome: Outcome) -> None:
    """The work is done, so wait out a restart of the database rather than do it again."""
    give_up = time.monotonic() + job.settings.lease_seconds
    while True:
        try:
            with job.db.write() as connection:
                return attempt.succeed(connection, outcome)
        except Unavailable:
            if time.monotonic() > give_up:
                raise
            time.sleep(0.25)


def _report(job: JobContext, pipe: Connection, turn: threading.Lock) -> None:
    sent = job.latest
    while True:
        time.sleep(_REPORT_SECONDS)
        if job.latest is not sent:
            with turn:
                pipe.send(sent := job.latest)


def rehearse(settings: Settings, rehearsals: list[str]) -> None:
    """Do ahead of a job what is slow the first time. The job does not depend on it."""
    configure_logs(settings)
    try:
        with suppress(Unavailable), closing(Database(settings)) as db:
            store.page(db, 1, None)
        for name in rehearsals:
            pkgutil.resolve_name(name)()
    except Exception:
        log.exception("rehearsal failed")


def warm_up(_pipe: Connection) -> None:
    runpy.run_module("service.training.warm_up", run_name="__main__")

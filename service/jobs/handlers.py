"""What a kind of job must provide, and what it is given.

A handler is `run(job: JobContext) -> Outcome`. It runs in a process of its own, perhaps more than
once, so all that it leaves behind goes through its outcome. A `Problem` or `ValueError` fails the
job with that message.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from service.database import Database, blobs
from service.settings import Settings

#: Handlers go by name, so that this package imports none of the features built on it.
HANDLERS = {
    "train": "service.training.job:run",
    "evaluate": "service.training.evaluate:run",
    "batch-predict": "service.inference.batch:run",
}
#: What a process does while it waits for its job, to make that job start sooner.
REHEARSALS = ["service.training.warm_up:rehearse"]


@dataclass(frozen=True)
class Progress:
    fraction: float = 0.0
    stage: str | None = None
    objective: float | None = None


@dataclass(frozen=True)
class ResultFile:
    blob: blobs.Staged
    media_type: str
    name: str


@dataclass(frozen=True)
class Outcome:
    #: Stores a model and returns its id, inside the transaction that marks the job as succeeded.
    #: It is called again if that transaction fails.
    publish: Callable[[Connection], str] | None = None
    result: dict[str, Any] | None = None
    file: ResultFile | None = None


@dataclass
class JobContext:
    id: str
    spec: dict[str, Any]
    settings: Settings
    db: Database
    #: When the job will be killed, by `time.monotonic`.
    deadline: float
    #: Closes after the outcome is stored.
    resources: ExitStack = field(default_factory=ExitStack)
    latest: Progress = field(default_factory=Progress)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def progress(
        self, fraction: float, stage: str | None = None, objective: float | None = None
    ) -> None:
        """Note how far the job is. It is nearly free. With no `stage`, the last one holds."""
        fraction = min(max(self.latest.fraction, fraction), 1.0)
        self.latest = Progress(fraction, stage or self.latest.stage, objective)

    def stage(self, source: blobs.Source) -> blobs.Staged:
        """Write a blob for the outcome to publish. Otherwise it is thrown away."""
        return self.resources.enter_context(blobs.stage(self.db, source))

"""How a training job's time divides, from running its handler here with a clock on each stage."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest import mock

from service.database import Database
from service.jobs.handlers import JobContext
from service.models import artifact
from service.pipelines.base import Pipeline
from service.settings import Settings
from service.training import job
from service.training.trainer import Trainer


class _Clock:
    """Gives each moment to the innermost stage that is running."""

    def __init__(self, stages: list[str]) -> None:
        self.seconds = dict.fromkeys(stages, 0.0)
        self._running: list[str] = []
        self._since = 0.0

    def timing(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **options: Any) -> Any:
            self._settle()
            self._running.append(stage)
            try:
                return function(*arguments, **options)
            finally:
                self._settle()
                self._running.pop()

        return timed

    def _settle(self) -> None:
        now = time.perf_counter()
        if self._running:
            self.seconds[self._running[-1]] += now - self._since
        self._since = now


def stages(db: Database, spec: dict[str, Any], like: Pipeline) -> dict[str, float]:
    """The seconds of each stage of the job that made `like`. Nothing is published."""
    places = {
        "fit": [(type(like.estimator), "fit")],
        "read": [(job, "load_dataset"), (job, "get_dataset")],
        "encode": [(type(like), "fit")],
        "validate": [(Trainer, "run")],
        "metrics": [(Trainer, "_report")],
        "save": [(artifact, "write"), (JobContext, "stage")],
    }
    clock, context = _Clock(list(places)), JobContext("", spec, Settings(), db, math.inf)
    with context.resources, ExitStack() as patches:
        for stage, functions in places.items():
            for owner, name in functions:
                timed = clock.timing(stage, getattr(owner, name))
                patches.enter_context(mock.patch.object(owner, name, timed))
        job.run(context)
    return clock.seconds

"""The job that trains a model."""

import time
from functools import partial

from algorithms.core.progress import watch
from service.datasets.store import get_dataset, load_dataset
from service.jobs.handlers import JobContext, Outcome
from service.models import artifact, registry
from service.training.plan import make_plan
from service.training.spec import SEARCH_SECONDS, TrainSpec
from service.training.trainer import Trainer

#: Of a search's time, this share and these seconds are kept for scoring and saving.
_KEPT_SHARE, _KEPT_SECONDS = 0.05, 0.4


def run(job: JobContext) -> Outcome:
    spec = TrainSpec.model_validate(job.spec)
    seconds = min(spec.time_limit or SEARCH_SECONDS, job.seconds_left)
    deadline = time.monotonic() + seconds * (1 - _KEPT_SHARE) - _KEPT_SECONDS

    job.progress(0.0, "reading")
    plan = make_plan(spec, get_dataset(job.db, spec.dataset), job.settings)
    data, other = load_dataset(job.db, spec.dataset, plan.columns), None
    if spec.validation and spec.validation.dataset:
        other = load_dataset(job.db, spec.validation.dataset)
    with watch(lambda fraction, objective: job.progress(fraction, None, objective)):
        model = Trainer(spec, plan, data, other, deadline, partial(job.progress, 0.0)).run()

    job.progress(0.98, "saving")
    blob = job.stage(artifact.write(model))
    return Outcome(lambda connection: registry.add(connection, plan.name, model, blob, job.id))

"""The job that scores a stored model on another dataset."""

from service.datasets.store import load_dataset
from service.jobs.handlers import JobContext, Outcome
from service.models.cache import load_pipeline


def run(job: JobContext) -> Outcome:
    job.progress(0.0, "reading")
    identity, pipeline, _ = load_pipeline(job.db, job.spec["model"])
    data = load_dataset(job.db, job.spec["dataset"])
    job.progress(0.3, "scoring")
    outcome = pipeline.evaluate(data)
    return Outcome(
        result={
            "model": identity,
            "dataset": job.spec["dataset"],
            "metrics": outcome.metrics(),
            "baseline": outcome.baseline(),
            "warnings": list(outcome.warnings),
        }
    )

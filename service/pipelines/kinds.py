"""Which pipeline serves which task."""

from algorithms.core.catalogue import Task
from service.pipelines.base import Pipeline
from service.pipelines.table.pipeline import TablePipeline

PIPELINES: dict[Task, type[Pipeline]] = {
    "classification": TablePipeline,
    "regression": TablePipeline,
    "clustering": TablePipeline,
}

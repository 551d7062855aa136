"""Which pipeline serves which task."""

from algorithms.core.catalogue import Task
from service.pipelines.base import Pipeline
from service.pipelines.table.pipeline import TablePipeline
from service.pipelines.tagging.pipeline import TaggingPipeline

PIPELINES: dict[Task, type[Pipeline]] = {
    "classification": TablePipeline,
    "regression": TablePipeline,
    "clustering": TablePipeline,
    "tagging": TaggingPipeline,
}

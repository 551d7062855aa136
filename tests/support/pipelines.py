"""Train in this process, with no service."""

import math
import tempfile
from pathlib import Path

import polars as pl

from service.datasets.options import ReadOptions
from service.datasets.reading import read_file
from service.datasets.store import DatasetDocument
from service.settings import Settings
from service.training.plan import make_plan
from service.training.spec import TrainSpec
from service.training.trainer import Trainer
from tests.support.api import parquet


def dataset_of(content, **options):
    """A dataset from a frame, a dict of columns, or the text of a file."""
    if not isinstance(content, str):
        content, options = parquet(pl.DataFrame(content)), {"format": "parquet", **options}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, ReadOptions(**options))


def trained(data, algorithm, *, deadline=math.inf, **spec):
    """The artifact that a job would save."""
    data = data if hasattr(data, "frame") else dataset_of(data)
    algorithm = {"type": algorithm} if isinstance(algorithm, str) else algorithm
    spec = TrainSpec.model_validate({"dataset": "data", "algorithm": algorithm, **spec})
    profile = vars(data) | {"name": "data", "kind": data.kind, "n_rows": data.n_rows}
    profile["sparse"] = data.sparse is not None
    plan = make_plan(spec, DatasetDocument.model_construct(**profile), Settings())
    return Trainer(spec, plan, data, deadline=deadline).run()

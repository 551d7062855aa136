"""Use a downloaded model in Python, with no server.

>>> model = load("titanic-1.safetensors")
>>> model.predict([{"Age": 22, "Sex": "male"}])["predictions"]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from algorithms.core.arrays import Array, Json
from service.errors import Invalid
from service.models import artifact
from service.models.documents import Report
from service.pipelines.base import Pipeline


@dataclass(frozen=True)
class OfflineModel:
    """Its replies are those of the routes, less the key `model`."""

    pipeline: Pipeline
    #: The metrics, warnings and course of its training.
    report: Report

    def predict(self, rows: Sequence[Any] | Array | pl.DataFrame, explain: bool = False) -> Json:
        if self._tags:
            raise Invalid("This model tags sequences. Call tag().")
        return _as_json(self.pipeline.reply(rows, explain=explain))

    def tag(self, sequences: Sequence[Any] | None = None, **options: Any) -> Json:
        """`options` are the other keys of `tag-sequence`, such as `texts` and `n_best`."""
        if not self._tags:
            raise Invalid("This model predicts for rows. Call predict().")
        return _as_json(self.pipeline.reply(sequences=sequences, **options))

    def parameters(self) -> Json:
        return _as_json(self.pipeline.describe())

    @property
    def _tags(self) -> bool:
        return self.pipeline.estimator.task == "tagging"


def _as_json(reply: Json) -> Json:
    plain: Json = orjson.loads(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY))
    return plain


def load(path: str | Path) -> OfflineModel:
    """Open a file from `GET /v1/models/{ref}/artifact`."""
    found = artifact.read(Path(path).read_bytes())
    return OfflineModel(found.pipeline, found.report)

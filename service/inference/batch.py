"""The job that scores or tags a whole dataset, a batch at a time."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from service.datasets.dataset import Dataset
from service.datasets.store import dataset_batches, get_dataset
from service.errors import Invalid
from service.jobs.handlers import JobContext, Outcome, ResultFile
from service.models.cache import load_pipeline
from service.spreadsheets import FORMULA, GUARD, SIGNED_NUMBER

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}
_BATCH_ROWS = 32_768


def _as_text(cells: pl.Series) -> pl.Series:
    risky = cells.str.contains(FORMULA) & ~cells.str.contains(SIGNED_NUMBER)
    return (GUARD + cells).zip_with(risky.fill_null(False), cells) if risky.any() else cells


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    return _side_by_side(
        (_as_text(cells) if cells.dtype == pl.String else cells).alias(name)
        for cells, name in zip(frame, _as_text(pl.Series(frame.columns)), strict=True)
    )


def _side_by_side(columns: Iterator[pl.Series], reserved: tuple[str, ...] = ()) -> pl.DataFrame:
    """A column whose name is taken gets `input_` in front of it."""
    named: dict[str, pl.Series] = {}
    for cells in columns:
        name = cells.name
        while name in named or name in reserved:
            name = f"input_{name}"
        named[name] = cells
    return pl.DataFrame(named)


class _Walk:
    """Goes through the batches, and knows where in the dataset the latest one lies."""

    def __init__(self, batches: Iterator[Dataset], keep: list[str] | None) -> None:
        self._batches, self._keep = batches, keep
        self.rows_before = self._sequences_before = 0

    def __iter__(self) -> Iterator[Dataset]:
        for batch in self._batches:
            self._batch = batch
            yield batch
            self.rows_before += batch.n_rows
            self._sequences_before += len(batch)

    def beside(self, answers: pl.DataFrame) -> pl.DataFrame:
        """The latest batch's row numbers and cells, followed by its answers."""
        batch = self._batch
        own = [pl.Series("row", np.arange(batch.n_rows) + self.rows_before)]
        if batch.lengths is not None:
            numbers = np.arange(len(batch)) + self._sequences_before
            own.append(pl.Series("sequence", np.repeat(numbers, batch.lengths)))
        own += [c for c in batch.frame if self._keep is None or c.name in self._keep]
        return _side_by_side(iter(own), tuple(answers.columns)).hstack(answers)


def run(job: JobContext) -> Outcome:
    job.progress(0.0, "predicting")
    identity, pipeline, _ = load_pipeline(job.db, job.spec["model"])
    dataset, file_format = get_dataset(job.db, job.spec["dataset"]), job.spec["format"]
    walk = _Walk(dataset_batches(job.db, dataset.id, _BATCH_ROWS), job.spec["keep"])
    warnings: list[str] = []
    with tempfile.TemporaryDirectory(prefix="tenfold-") as folder:
        parts: list[Path] = []
        try:
            for answers in pipeline.annotate(iter(walk), warnings):
                frame = walk.beside(answers)
                parts.append(Path(folder, str(len(parts))))
                (_for_spreadsheets(frame) if file_format == "csv" else frame).write_ipc(parts[-1])
                job.progress(0.8 * (walk.rows_before + frame.height) / dataset.n_rows)
        except Invalid as error:
            after = f"After the first {walk.rows_before:,} rows: " if walk.rows_before else ""
            raise Invalid(f"{after}{error}") from None
        job.progress(0.8, "writing")
        rows, path = pl.scan_ipc(parts), Path(folder, "result")
        if file_format == "csv":
            rows.sink_csv(path, include_bom=True)  # without the mark, Excel misreads UTF-8
        elif file_format == "jsonl":
            rows.sink_ndjson(path)
        else:
            rows.sink_parquet(path)
        blob = job.stage(path)
    return Outcome(
        result={"model": identity, "n_rows": dataset.n_rows, "warnings": warnings},
        file=ResultFile(blob, MEDIA_TYPES[file_format], f"predictions.{file_format}"),
    )

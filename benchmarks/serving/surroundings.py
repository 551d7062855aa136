"""The work around models: readers, the command line, lists and start-up. It has no peer."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from sklearn.datasets import dump_svmlight_file
from sqlalchemy import insert, select

from benchmarks import data
from benchmarks.harness import timed
from benchmarks.serving.load import best_seconds, command
from benchmarks.serving.rows import Row, default_service
from service.database import new_id, tables
from tests.support import api
from tests.support.services import Service


def _files(folder: Path, frame: pl.DataFrame) -> Iterator[Path]:
    writers = {
        "csv": frame.write_csv,
        "json": frame.write_json,
        "jsonl": frame.write_ndjson,
        "parquet": frame.write_parquet,
        "xlsx": frame.write_excel,
        "libsvm": lambda path: dump_svmlight_file(
            frame.drop("y").to_numpy(), frame["y"], str(path)
        ),
        "arff": lambda path: path.write_text(
            "@relation r\n"
            + "".join(f"@attribute {name} numeric\n" for name in frame.columns)
            + f"@data\n{frame.write_csv(include_header=False)}"
        ),
    }
    for suffix, write in writers.items():
        write(path := folder / f"table.{suffix}")
        yield path


def _many_models(service: Service, count: int) -> None:
    """Copies of one model's row, which share its file."""
    with service.db.write() as connection:
        row = connection.execute(select(tables.models)).mappings().first()
        copies = [
            {**row, "id": new_id("mdl"), "name": f"m{k}", "job_id": None} for k in range(count)
        ]
        connection.execute(insert(tables.models), copies)


def measure() -> Iterator[Row]:
    with default_service() as service, tempfile.TemporaryDirectory() as name:
        client, folder = service.client, Path(name)

        def best_of(work: str, action: Any) -> Row:
            return {"work": work, "seconds": best_seconds(action, 3)}

        table = data.nonlinear(100_000, 20)
        frame = pl.DataFrame(table.X.round(5)).with_columns(y=table.y)
        for path in _files(folder, frame):
            work = f"Upload 100,000 × 21 as {path.suffix[1:]} ({path.stat().st_size / 1e6:.0f} MB)"
            yield best_of(work, lambda path=path: api.upload(client, path))
        for corpus in ("conll2000-train.txt.gz", "en_ewt-ud-dev.conllu.gz"):
            path = data.public_file(f"sequences/{corpus}")
            yield best_of(f"Upload {corpus}", lambda path=path: api.upload(client, path))

        frame[:100].write_csv(folder / "small.csv")
        yield best_of("`tenfold --help`", command(service, "--help"))
        for size, path in (("100", folder / "small.csv"), ("100,000", folder / "table.csv")):
            options = ("--target", "y", "--algorithm", "logistic_regression", "--name", "m")
            yield best_of(
                f"`tenfold train`, logistic regression, {size} rows",
                command(service, "train", path, *options),
            )
            yield best_of(f"`tenfold predict`, {size} rows", command(service, "predict", "m", path))
        _many_models(service, 10_000)
        yield best_of(
            "A page of 100 out of 10,000 models", lambda: api.ok(client.get("/v1/models"))
        )
        yield best_of(
            "`tenfold models --json`, all 10,000",
            command(service, "models", "--json", "--limit", 10**5),
        )
        service.stop()
        yield {"work": "`tenfold serve`, until it answers", "seconds": timed(service.start)[0]}
        first, _ = timed(lambda: api.train(client, "small", "logistic_regression", target="y"))
        yield {"work": "A job that is sent at that moment", "seconds": first}

"""Each method through each interface, and the work around the fits. These have no peer."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import dump_svmlight_file
from sqlalchemy import insert, select

from algorithms.core.estimator import ESTIMATORS
from benchmarks import data
from benchmarks.harness import timed
from benchmarks.serving.load import best_seconds, post
from benchmarks.serving.rows import default_service
from service.database import new_id, tables
from service.models import artifact
from service.training.spec import METHODS
from tests.support import api
from tests.support.services import ROOT, Service

Row = dict[str, Any]
SIZES = (100, 100_000, 1_000_000)
_COLUMNS, _ASKED, _EXPLAINED = 20, 10_000, 100
#: The cost of these grows with the square of the rows, in the fit or in a batch job.
_MOST_ROWS = {"svm": 100_000, "knn": 100_000}
_PARAMS = {"gmm": {"n_components": 4}, "bernoulli_mixture": {"n_components": 4}}


def _tensor(X: np.ndarray) -> tuple[bytes, dict[str, str]]:
    described = {"name": "x", "shape": X.shape, "datatype": "FP64"}
    inputs = [described | {"parameters": {"binary_data_size": X.nbytes}}]
    text = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    return text + X.tobytes(), {"inference-header-content-length": str(len(text))}


def _method(service: Service, method: str, dataset: str, table: data.Table) -> Row:
    client, params = service.client, _PARAMS.get(method, {})
    [task, *_] = ESTIMATORS[method]
    estimator = ESTIMATORS[method][task](**params)
    spec = {"exclude": ["y"]} if task == "clustering" else {"target": "y"}
    estimator.fit(table.X[:100], table.y[:100])  # loads the kernels
    fit, _ = timed(lambda: estimator.fit(table.X, table.y))
    job, model = timed(
        lambda: api.train(client, dataset, {"type": method, **params}, validation=None, **spec)
    )
    content = client.get(f"/v1/models/{model['id']}/artifact").content
    asked, path = table.X_test[:_ASKED].round(4), f"/models/{model['id']}"

    def over_http(rows: np.ndarray, **options: bool) -> float:
        body = json.dumps({"rows": rows.tolist(), **options}).encode()
        return best_seconds(lambda: post(service.port, f"/v1{path}/predict", body), patience=0.5)

    api.predict(client, model, asked[:1].tolist())
    return {
        "method": method,
        "rows": len(table.y),
        "library fit": fit,
        "training job": job,
        "load": best_seconds(lambda: artifact.read(content), patience=0.2),
        "HTTP, 1 row": over_http(asked[:1]),
        "library, 10k rows": best_seconds(lambda: estimator.predict(asked), patience=0.5),
        "HTTP, 10k rows": over_http(asked),
        "V2, 10k rows": best_seconds(
            lambda: post(service.port, f"/v2{path}/infer", *_tensor(asked)), patience=0.5
        ),
        "explain, 100 rows": over_http(asked[:_EXPLAINED], explain=True),
        "batch job": timed(
            lambda: api.succeeded(
                api.job_on(client, model, "batch-predict", dataset=dataset, keep=[])
            )
        )[0],
    }


def methods() -> Iterator[Row]:
    """Default settings, on a table of numbers; the batch job scores the whole table."""
    with default_service() as service:
        for n_rows in SIZES:
            table = data.nonlinear(n_rows, _COLUMNS)
            for method in (m for m in METHODS if "tagging" not in ESTIMATORS[m]):
                if n_rows <= _MOST_ROWS.get(method, n_rows):
                    binary = method == "bernoulli_mixture"
                    own = (
                        table._replace(X=1.0 * (table.X > 0), X_test=1.0 * (table.X_test > 0))
                        if binary
                        else table
                    )
                    dataset = api.upload(service.client, pl.DataFrame(own.X).with_columns(y=own.y))
                    yield _method(service, method, dataset, own)
                    service.client.delete(f"/v1/datasets/{dataset}")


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


def surroundings() -> Iterator[Row]:
    with default_service() as service, tempfile.TemporaryDirectory() as name:
        client, folder = service.client, Path(name)

        def best_of(work: str, action: Any) -> Row:
            return {"work": work, "seconds": best_seconds(action, 3)}

        def command(*arguments: object) -> Any:
            variables = os.environ | {"TENFOLD_URL": service.url, "PYTHONPATH": str(ROOT)}
            line = [sys.executable, "-m", "service", *map(str, arguments)]
            return lambda: subprocess.run(line, env=variables, check=True, capture_output=True)

        table = data.nonlinear(100_000, _COLUMNS)
        frame = pl.DataFrame(table.X.round(5)).with_columns(y=table.y)
        for path in _files(folder, frame):
            work = f"Upload 100,000 × 21 as {path.suffix[1:]} ({path.stat().st_size / 1e6:.0f} MB)"
            yield best_of(work, lambda path=path: api.upload(client, path))
        for corpus in ("conll2000-train.txt.gz", "en_ewt-ud-dev.conllu.gz"):
            path = data.public_file(f"sequences/{corpus}")
            yield best_of(f"Upload {corpus}", lambda path=path: api.upload(client, path))

        frame[:100].write_csv(folder / "small.csv")
        yield best_of("`tenfold --help`", command("--help"))
        for size, path in (("100", folder / "small.csv"), ("100,000", folder / "table.csv")):
            options = ("--target", "y", "--algorithm", "logistic_regression", "--name", "m")
            yield best_of(
                f"`tenfold train`, logistic regression, {size} rows",
                command("train", path, *options),
            )
            yield best_of(f"`tenfold predict`, {size} rows", command("predict", "m", path))
        _many_models(service, 10_000)
        yield best_of(
            "A page of 100 out of 10,000 models", lambda: api.ok(client.get("/v1/models"))
        )
        yield best_of(
            "`tenfold models --json`, all 10,000", command("models", "--json", "--limit", 10**5)
        )
        service.stop()
        yield {"work": "`tenfold serve`, until it answers", "seconds": timed(service.start)[0]}

"""Each method through each interface, on data of each shape. These have no peer."""

import gc
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from algorithms.core.estimator import ESTIMATORS
from algorithms.core.preloading import load_cached_kernels
from benchmarks.harness import timed
from benchmarks.serving.load import best_seconds, command, post
from benchmarks.serving.rows import Row, default_service
from benchmarks.serving.stages import stages
from benchmarks.serving.workloads import SEQUENCE, Workload, workloads
from service.inference import tensors
from service.models import artifact
from service.pipelines.base import Pipeline
from service.pipelines.table.inputs import Surprises
from tests.support import api
from tests.support.services import Service

_EXPLAINED = 100
_best = partial(best_seconds, patience=0.2)


class _Calls(NamedTuple):
    """What differs between asking a model of tables and asking a tagger."""

    route: str
    #: The request for the first so many rows.
    request: Callable[[int], dict[str, Any]]
    #: The rows in the shortest typical request.
    few: int
    encode: Callable[[], Any]
    command: Callable[[], object]


def _table_calls(
    service: Service, ref: str, pipeline: Any, asked: pl.DataFrame, file: str
) -> _Calls:
    rows, encoder = list(map(list, asked.rows())), pipeline.encoder
    asked.write_csv(file)
    return _Calls(
        "predict",
        lambda n: {"rows": rows[:n]},
        1,
        lambda: encoder.encode(encoder.reader.read_rows(rows, Surprises())),
        command(service, "predict", ref, file),
    )


def _tagger_calls(service: Service, ref: str, pipeline: Any, asked: pl.DataFrame) -> _Calls:
    def first(n: int) -> list[list[str]]:
        return asked[:n].group_by(SEQUENCE, maintain_order=True).agg("token")["token"].to_list()

    sequences = first(asked.height)
    lines = "\n".join(map(" ".join, sequences)).encode()
    return _Calls(
        "tag-sequence",
        lambda n: {"sequences": first(n)},
        24,
        lambda: pipeline.reader.read_sequences(sequences, [])[0],
        command(service, "tag", ref, "--tokens", stdin=lines),
    )


def _binary_request(asked: pl.DataFrame) -> tuple[bytes, dict[str, str]]:
    """Numbers as one tensor, and text as one for each column."""
    textual = pl.String in asked.dtypes
    arrays = {c.name: c.to_numpy() for c in asked} if textual else {"x": asked.to_numpy()}
    inputs, contents = zip(
        *(tensors.output(name, np.asarray(array), binary=True) for name, array in arrays.items()),
        strict=True,
    )
    text = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    return b"".join([text, *contents]), {"inference-header-content-length": str(len(text))}


def _answering(service: Service, ref: str, pipeline: Pipeline, asked: pl.DataFrame) -> Row:
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        calls = (
            _tagger_calls(service, ref, pipeline, asked)
            if SEQUENCE in asked
            else _table_calls(service, ref, pipeline, asked, file.name)
        )

        def over_http(n_rows: int, **options: bool) -> float:
            body = json.dumps(calls.request(n_rows) | options).encode()
            return _best(lambda: post(service.port, f"/v1/models/{ref}/{calls.route}", body))

        encoded, binary = calls.encode(), _binary_request(asked.drop(SEQUENCE, strict=False))
        over_http(calls.few)  # loads the model
        return {
            "one": over_http(calls.few),
            "library": _best(lambda: pipeline.estimator.predict(encoded)),
            "encoder": _best(calls.encode),
            "HTTP": over_http(asked.height),
            "V2": _best(lambda: post(service.port, f"/v2/models/{ref}/infer", *binary)),
            "command": _best(calls.command),
            "explain": over_http(_EXPLAINED, explain=True),
        }


def _measure(service: Service, work: Workload) -> Row:
    client, options = service.client, {"sequence_by": SEQUENCE} if SEQUENCE in work.asked else {}
    dataset = api.upload(client, work.training, **options)
    spec: dict[str, Any] = {"dataset": dataset, "algorithm": {"type": work.method}}
    if "clustering" in ESTIMATORS[work.method]:
        spec["algorithm"]["n_components"] = 4
        spec["exclude"] = ["y"]
    else:
        spec |= {"target": "y", "task": next(iter(ESTIMATORS[work.method]))}
    training, job = timed(lambda: api.succeeded(api.submit(client, **spec)))
    model = {"id": job["model"]}
    content = client.get(f"/v1/models/{model['id']}/artifact").content
    pipeline = artifact.read(content).pipeline
    batch = partial(api.job_on, client, model, "batch-predict", dataset=dataset, keep=[])
    row = {
        "data": work.shape,
        "method": work.method,
        "rows": work.training.height,
        "training": {"job": training, **stages(service.db, spec, pipeline)},
        "answering": {
            "load": _best(lambda: artifact.read(content)),
            **_answering(service, model["id"], pipeline, work.asked),
            "batch job": timed(lambda: api.succeeded(batch()))[0],
        },
    }
    client.delete(f"/v1/datasets/{dataset}")
    return row


def measure(pattern: str = "") -> Iterator[Row]:
    """The workloads whose label, such as "20 numbers/100/svm", matches the pattern."""
    with default_service() as service:
        load_cached_kernels()
        gc.freeze()  # as in a job's process
        _measure(service, next(workloads(lambda _: True)))  # waits out the service's start
        for work in workloads(lambda label: bool(re.search(pattern, label))):
            yield _measure(service, work)


if __name__ == "__main__":
    for found in measure(*sys.argv[1:]):
        print(found["data"], found["rows"], found["method"], sep="/")
        for part in ("training", "answering"):
            times = (f"{name} {seconds * 1000:,.1f}" for name, seconds in found[part].items())
            print(f"  {part}, ms:", ", ".join(times), flush=True)

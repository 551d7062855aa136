"""The service beside the servers and scripts that it replaces."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pycrfsuite

from benchmarks import data, upload
from benchmarks.corpora import TEMPLATE, attributes, conll2000
from benchmarks.serving.load import best_seconds, hammer, post
from benchmarks.serving.peers import launch
from tests.support import api
from tests.support.servers import until
from tests.support.services import Service

BY_HAND = "FastAPI by hand"
_PREDICT = "/v1/models/numbers/predict"
_LOGISTIC = "logistic_regression"
Row = dict[str, Any]


@contextmanager
def default_service() -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as folder:
        service = Service(Path(folder), log_level=None, job_niceness=None, warm_up=None)
        with closing(service):
            yield service.start()


def _row(work: str, unit: str, ours: float, peer: str, theirs: float, **aims: float) -> Row:
    """`ratio`, `must` and `goal` all say how many times as fast as the peer we are."""
    ratio = ours / theirs if unit == "requests/s" else theirs / ours
    return {
        "work": work,
        "unit": unit,
        "ours": ours,
        "peer": peer,
        "theirs": theirs,
        "ratio": ratio,
    } | aims


def _train_taggers(service: Service, folder: Path) -> dict[str, Any]:
    """The same features on both sides. Returns a request for one sentence of typical length."""
    corpus = conll2000(22, 2000)
    trainer = pycrfsuite.Trainer(params={"max_iterations": 30}, verbose=False)
    sequences = []
    for sentence, tags in zip(corpus.X, corpus.y, strict=True):
        trainer.append(attributes(sentence), tags)
        tokens, parts = zip(*sentence, strict=True)
        sequences.append({"token": tokens, "pos": parts, "tag": tags})
    trainer.train(str(folder / "model.crfsuite"))
    dataset = api.upload(service.client, json.dumps({"sequences": sequences}), format="json")
    crf = {"type": "crf", "template": TEMPLATE, "max_iter": 30}
    api.train(
        service.client, dataset, crf, features=["token", "pos"], name="chunks", validation=None
    )
    tokens, parts = zip(*next(one for one in corpus.X_test if len(one) == 24), strict=True)
    return {"sequences": [{"token": tokens, "pos": parts}]}


def _answering(service: Service, folder: Path) -> Iterator[Row]:
    numbers, table = data.linear(2000, 30), folder / "numbers.csv"
    pl.DataFrame(numbers.X).with_columns(y=numbers.y).write_csv(table)
    api.train(
        service.client, api.upload(service.client, table), _LOGISTIC, target="y", name="numbers"
    )
    sentence = _train_taggers(service, folder)
    one = {"rows": numbers.X_test[:1].round(4).tolist()}
    many = json.dumps({"rows": numbers.X_test.round(4).tolist()}).encode()

    rate = hammer(service.port, _PREDICT, one).requests_a_second
    one_row = partial(_row, "`predict`, one row of 30 numbers", "requests/s", rate)
    with launch.by_hand(table, folder) as port:
        yield one_row(BY_HAND, hammer(port, "/predict", one).requests_a_second, must=2.5)
        yield one_row(
            "an empty FastAPI route", hammer(port, "/empty", one).requests_a_second, goal=0.8
        )
        ours = hammer(service.port, "/v1/models/chunks/tag-sequence", sentence).requests_a_second
        theirs = hammer(port, "/tag", sentence).requests_a_second
        yield _row("`tag-sequence`, 24 tokens", "requests/s", ours, BY_HAND, theirs, must=2, goal=5)
        ours = best_seconds(lambda: post(service.port, _PREDICT, many), 15)
        theirs = best_seconds(lambda: post(port, "/predict", many), 15)
        yield _row("`predict`, 10,000 rows of JSON", "s", ours, BY_HAND, theirs, must=2, goal=4)
    with launch.mlserver(table, folder) as port:
        tensor = {
            "inputs": [{"name": "x", "shape": [1, 30], "datatype": "FP64", "data": one["rows"][0]}]
        }
        theirs = hammer(port, "/v2/models/numbers/infer", tensor).requests_a_second
        yield one_row("MLServer 1.7", theirs, must=4)
        ours = hammer(service.port, "/v2/models/numbers/infer", tensor).requests_a_second
        yield _row("V2 `infer`, one row", "requests/s", ours, "MLServer 1.7", theirs)
    with launch.bentoml(table, folder) as port:
        yield one_row("BentoML 1.4", hammer(port, "/predict", one).requests_a_second)
    yield _while_training(service, one)


def _while_training(service: Service, request: dict[str, Any]) -> Row:
    client, large = service.client, data.nonlinear(200_000, 28)
    dataset = api.upload(client, pl.DataFrame(large.X).with_columns(y=large.y))
    idle = hammer(service.port, _PREDICT, request, 5).p99_seconds
    endless = {"type": "gbdt", "n_estimators": 10_000, "early_stopping": False}
    job = api.ok(
        client.post("/v1/train", json={"dataset": dataset, "target": "y", "algorithm": endless})
    )
    path = f"/v1/jobs/{job['id']}"
    until(lambda: api.ok(client.get(path))["objective"] is not None)
    busy = hammer(service.port, _PREDICT, request, 5).p99_seconds
    api.ok(client.post(f"{path}/cancel"))  # refused if the fit did not last through the load
    work = "p99 of `predict` while training fills every core"
    return _row(work, "s", busy, "itself, idle", idle, must=1 / 5, goal=1 / 2)


def _first_prediction(service: Service) -> Row:
    titanic, client = data.public_file("tables/titanic.csv"), service.client

    def through_the_service() -> None:
        model = api.train(client, api.upload(client, titanic), _LOGISTIC, target="Survived")
        api.predict(client, model, model["example"]["rows"])

    script = [sys.executable, launch.GLUE, "titanic", titanic]
    theirs = best_seconds(lambda: subprocess.run(script, check=True, capture_output=True), 3, 10)
    work = "Upload, train and first prediction, Titanic"
    return _row(
        work, "s", best_seconds(through_the_service), "a fresh script", theirs, must=2, goal=10
    )


def measure() -> Iterator[Row]:
    with default_service() as service, tempfile.TemporaryDirectory() as folder:
        yield from _answering(service, Path(folder))
        yield _first_prediction(service)
    for kind in upload.KINDS:
        found = upload.measure(kind, 100, 3)
        times = found["seconds"], "`polars.read_csv`", found["polars_seconds"]
        work = f"Upload of a 100 MB CSV ({kind}), profiled and stored"
        yield _row(work, "s", *times, must=1 / upload.MUST, goal=1 / upload.GOAL)

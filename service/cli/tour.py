"""The demo: start a service, and use it over HTTP as any client would."""

import csv
import io
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from service.cli import display
from service.cli.client import Client, Json, fail, model_path

_HOST = "127.0.0.1"
#: Travel requests, written for this demo and model-labelled.
_TRIPS = Path(__file__).with_name("samples") / "trips.conll"
_SENTENCES = [
    "I need a train from Ghent to San Sebastian on Friday at 9 am.",
    "Is there a flight to Tallinn from Cape Town next week?",
]
_STARTUP_SECONDS = 120


def _free_port(wanted: int) -> int:
    try:
        probe = socket.create_server((_HOST, wanted))
    except OSError:
        probe = socket.create_server((_HOST, 0))
    with probe:
        return int(probe.getsockname()[1])


@contextmanager
def _serving(port: int) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", "service", "serve", "--port", str(port)]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with subprocess.Popen(command, env={"TENFOLD_LOG_LEVEL": "warning", **os.environ}) as server:
        try:
            yield server
        finally:
            server.terminate()


def _await(server: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + _STARTUP_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((_HOST, port)):
            return
        time.sleep(0.05)
    raise fail("The service did not start.")


def _wines() -> tuple[str, list[Json]]:
    """The wine data that scikit-learn bundles, as CSV, less three rows to ask about."""
    from sklearn.datasets import load_wine

    wine = load_wine()
    rows = [
        dict(zip(wine.feature_names, cells, strict=True)) | {"cultivar": "ABC"[label]}
        for cells, label in zip(wine.data.tolist(), wine.target, strict=True)
    ]
    asked = [rows.pop(number) for number in (170, 100, 10)][::-1]
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue(), asked


def _train(client: Client, file_name: str, content: str, **spec: object) -> Json:
    dataset = client.call("POST", "/v1/datasets", files={"file": (file_name, content)})
    return client.call("POST", "/v1/train", json={"dataset": dataset["id"], **spec})


def _show(client: Client, title: str, job: Json) -> str:
    display.out.print(f"\n{title}", style="bold cyan")
    model = client.call("GET", model_path(client.finish(job)["model"]))
    display.print_model(model)
    return model_path(model["id"])


def _tour(client: Client, wines: str, asked: list[Json]) -> None:
    trips, logistic = _TRIPS.read_text("utf-8"), {"type": "logistic_regression"}
    tagging = _train(client, _TRIPS.name, trips, name="demo-trips", algorithm={"type": "crf"})
    classifying = _train(
        client, "wine.csv", wines, name="demo-wine", target="cultivar", algorithm=logistic
    )

    path = _show(client, "A classifier: which cultivar is a wine made from?", classifying)
    reply = client.call("POST", f"{path}/predict", json={"rows": asked})
    answers = zip(asked, reply["predictions"], reply["probabilities"], strict=True)
    display.print_table(
        ["alcohol", "proline", "true cultivar", "prediction", "probability"],
        ([w["alcohol"], w["proline"], w["cultivar"], label, max(p)] for w, label, p in answers),
    )

    path = _show(client, "A tagger: where and when does the traveller want to go?", tagging)
    reply = client.call("POST", f"{path}/tag-sequence", json={"texts": _SENTENCES})
    for sequence in reply["sequences"]:
        display.out.print(display.highlighted(sequence))


def run(port: int, then_exit: bool) -> None:
    port = _free_port(port)
    client = Client(f"http://{_HOST}:{port}")
    display.out.print("Starting Tenfold. A first run compiles its kernels; later runs are quick.")
    with _serving(port) as server:
        wines, asked = _wines()
        _await(server, port)
        _tour(client, wines, asked)
        if then_exit:
            return
        body = json.dumps({"texts": ["A bus to Porto tomorrow"]})
        display.out.print(
            f"\nThe console is at {client.url}, and the explorer at {client.url}/docs. Or try:\n"
            f"  curl {client.url}/v1/models/demo-trips/tag-sequence -d '{body}'\n"
            "Ctrl-C stops the service.",
            soft_wrap=True,
        )
        with suppress(KeyboardInterrupt):
            server.wait()

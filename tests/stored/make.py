"""Store what today's formats look like: `python -m tests.stored.make NAME`.

Run it once for each release that changes the schema or the model file. Never change a folder that a
release has made: every later one must open it.
"""

import gzip
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl

from algorithms.core.estimator import ESTIMATORS
from tests.support.api import job_on, ok, orchard, succeeded, train, upload
from tests.support.services import ROOT, Service

_FEATURES = ["width", "height", "wood", "ripe"]
#: These keep the files small.
_PARAMS = {
    "adaboost": {"n_estimators": 5},
    "gbdt": {"n_estimators": 5},
    "gmm": {"n_components": 2},
    "bernoulli_mixture": {"n_components": 2},
}
_SPECS = {
    "classification": {"target": "grade", "features": _FEATURES},
    "regression": {"target": "price", "features": [*_FEATURES, "picked", "note"]},
    "clustering": {"features": _FEATURES},
    "tagging": {},
}
_TEXTS = {"texts": ["A train from Bari to Lyon on Monday."], "marginals": True}


def ask(client, name, request):
    route = "tag-sequence" if "texts" in request else "predict"
    reply = ok(client.post(f"/v1/models/{name}/{route}", json=request))
    return {key: value for key, value in reply.items() if key not in ("model", "warnings")}


def fill(client, folder):
    table = upload(client, orchard(40), name="orchard")
    trips = (ROOT / "service/cli/samples/trips.conll").read_text().split("\n\n")
    sentences = upload(client, "\n\n".join(trips[:8]), name="trips", format="conll")
    rows = {"rows": orchard(4, seed=1).with_columns(pl.col("picked").cast(str)).to_dicts()}
    answers = {}
    for method, tasks in ESTIMATORS.items():
        for task in tasks:
            name, tagging = f"{method}-{task}", task == "tagging"
            algorithm = {"type": method, **_PARAMS.get(method, {})}
            model = train(
                client, sentences if tagging else table, algorithm, name=name, **_SPECS[task]
            )
            (folder / f"{name}.safetensors").write_bytes(
                client.get(f"/v1/models/{name}/artifact").content
            )
            answers[name] = ask(client, name, _TEXTS if tagging else rows)
    ok(client.put(f"/v1/models/{name}/aliases/live", json={"version": 1}))
    job = succeeded(job_on(client, model, "batch-predict", dataset=sentences if tagging else table))
    # Only a large file is stored with its words as codes, and its decimals as scaled integers.
    upload(
        client, "amount,word\n" + "1.25,northernmost\n-3.5,southernmost\n" * 250_000, name="large"
    )
    paths = [
        "datasets/large/rows?offset=499990",
        "datasets",
        "models",
        "jobs",
        f"models/{name}@live",
        "datasets/orchard/rows?limit=40",
    ]
    return {
        "requests": {"table": rows, "tagging": _TEXTS},
        "answers": answers,
        "documents": {path: ok(client.get(f"/v1/{path}")) for path in paths},
        "files": {f"jobs/{job['id']}/result": client.get(f"/v1/jobs/{job['id']}/result").text},
    }


def main(name):
    (folder := Path(__file__).parent / name).mkdir()
    with tempfile.TemporaryDirectory() as scratch, closing(Service(Path(scratch))) as service:
        expected = fill(service.start().client, folder)
        service.stop()
        with closing(sqlite3.connect(service.settings["home"] / "tenfold.db")) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy.db"])
        (folder / "tenfold.db.gz").write_bytes(gzip.compress(Path(scratch, "copy.db").read_bytes()))
    (folder / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))


if __name__ == "__main__":
    main(*sys.argv[1:])

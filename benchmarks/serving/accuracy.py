"""On public data's test splits: each method with its defaults, and `auto`, through HTTP."""

import time
from collections.abc import Iterator
from typing import Any

from benchmarks.serving.rows import default_service
from tests.support import api
from tests.support.public_splits import SPLITS

_TITLES = {
    "titanic": "Titanic",
    "adult": "Adult",
    "letter": "Letter",
    "housing": "California housing",
    "sms": "SMS spam",
    "ewt": "English EWT",
}


def _on(client: Any, name: str) -> dict[str, Any]:
    *files, target = SPLITS[name]()
    training, test = (api.upload(client, file) for file in files)
    suitable = api.ok(client.get("/v1/algorithms", params={"dataset": training, "target": target}))
    started = time.perf_counter()
    chosen = api.train(client, training, "auto", target=target)
    seconds = time.perf_counter() - started
    figures = {
        method["type"]: api.train(
            client, training, method["type"], target=target, validation={"dataset": test}
        )["metrics"]["validation"]
        for method in suitable["items"]
        if chosen["task"] in method["tasks"]
    }
    evaluation = api.succeeded(api.job_on(client, chosen, "evaluate", dataset=test))
    figures["auto"] = evaluation["result"]["metrics"]
    metric = "rmse" if chosen["task"] == "regression" else "accuracy"
    return {
        "data": _TITLES[name],
        "metric": metric,
        "scores": {method: found[metric] for method, found in figures.items()},
        "winner": chosen["algorithm"]["type"],
        "seconds": seconds,
        "roc_auc": figures["auto"].get("roc_auc"),
    }


def measure() -> Iterator[dict[str, Any]]:
    with default_service() as service:
        for name in SPLITS:
            yield _on(service.client, name)

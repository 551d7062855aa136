"""Prometheus metrics. With several API processes, a scrape of any one covers them all."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import psutil
from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead
from prometheus_client.registry import Collector

_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}

_REQUESTS = Counter("tenfold_requests", "Requests answered.", ["method", "route", "status"])
_LATENCY = Histogram(
    "tenfold_request_seconds",
    "Time from a request's head to the end of its reply.",
    ["method", "route"],
    buckets=(0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60),
)


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _LATENCY.labels(method, route)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, latency = _series(method if method in _METHODS else "other", route, status)
    requests.inc()
    latency.observe(seconds)


def exposition(collectors: Iterable[Collector]) -> bytes:
    """The text of a scrape: what the processes counted, and what `collectors` look up now."""
    registry = CollectorRegistry()
    if folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        _forget_gauges_of_the_dead(Path(folder))
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REGISTRY)
    for collector in collectors:
        registry.register(collector)
    return generate_latest(registry)


def _forget_gauges_of_the_dead(folder: Path) -> None:
    for pid in {int(file.stem.rpartition("_")[2]) for file in folder.glob("gauge_live*.db")}:
        if not psutil.pid_exists(pid):
            mark_process_dead(pid)  # type: ignore[no-untyped-call]

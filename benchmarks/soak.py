"""Train many models under predict load while killing processes at random, and audit the result.

    python -m benchmarks.soak [--jobs 200] [--database sqlite] [--database postgresql]

It starts its own service, PostgreSQL and Redis on loopback, and kills only those. It also times
how soon an idle service starts a job, and how soon a cancelled job of each method frees its core.
The exit code is 1 if any check fails.
"""

import argparse
import random
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil
from sqlalchemy import Text

from service.database import tables
from tests.support.jobs import count, is_gone, stray_blobs
from tests.support.servers import Postgres, Redis, until
from tests.support.services import Service

SETTINGS = {"lease_seconds": 2, "log_level": "info", "job_niceness": None}
SOAKED_METHODS = ("logistic_regression", "gbdt", "decision_tree", "naive_bayes")
N_FEATURES = 16
KILL_CHANCE = 0.25
MOST_START_MS, MOST_CANCEL_MS, MOST_GROWTH = 100, 2000, 0.05


@contextmanager
def deployment(database):
    """One process on SQLite; on PostgreSQL, an API and two workers. Each runs two jobs."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tenfold-soak-")))
        cluster = {}
        if database == "postgresql":
            postgres, redis = (stack.enter_context(closing(kind())) for kind in (Postgres, Redis))
            cluster = {"database_url": postgres.url(), "broker_url": redis.url, "job_slots": 1}
        service = stack.enter_context(closing(Service(folder, **SETTINGS, **cluster)))
        service.start()
        for _ in range(2 if cluster else 0):
            service.add_worker()
        until(lambda: all(worker.events("worker ready") for worker in service.workers))
        yield service


def runners(service):
    return service.workers or [service]


def post(service, path, **request):
    return service.client.post(path, **request).raise_for_status().json()


def upload(service, frame, options=""):
    path = f"/v1/datasets?format=csv{options}"
    return post(service, path, content=frame.write_csv(float_precision=3))["id"]


def table(n_rows):
    """Features of 0 and 1 suit every table method, and the noisy label keeps each one busy."""
    rng = np.random.default_rng(0)
    features = rng.integers(0, 2, (n_rows, N_FEATURES))
    label = features[:, :4].sum(axis=1) + rng.normal(size=n_rows) > 2
    return pl.DataFrame(features).with_columns(label=np.where(label, "yes", "no"))


def sentences(n_tokens):
    rng = np.random.default_rng(0)
    words, tags = rng.integers(0, 5000, n_tokens), rng.integers(0, 20, n_tokens)
    return pl.DataFrame(
        {"sentence": np.arange(n_tokens) // 25, "token": words, "tag": tags}
    ).select("sentence", token=pl.format("w{}", "token"), tag=pl.format("t{}", "tag"))


def small_spec(dataset, name, method="naive_bayes"):
    return {"dataset": dataset, "target": "label", "name": name, "algorithm": {"type": method}}


def start_of(service, job):
    """The log line written once the job's process exists."""
    lines = (line for runner in runners(service) for line in runner.events("job started"))
    return next((line for line in lines if line["job"] == job["id"]), None)


def time_starts(service, dataset):
    """Milliseconds from sending a request to the existence of its job's process."""
    times = []
    for _ in range(20):
        time.sleep(0.05)
        sent = time.time()
        job = post(service, "/v1/train?wait=60", json=small_spec(dataset, "start"))
        started = datetime.fromisoformat(start_of(service, job)["time"])
        times.append((started.timestamp() - sent) * 1000)
    return times


def time_cancels(service):
    """For each method, milliseconds from sending a cancel to the end of its busy process."""
    rows = upload(service, table(500_000))
    tokens = upload(service, sentences(1_000_000), "&sequence_by=sentence")
    times = {}
    for method in service.client.get("/v1/algorithms").json()["items"]:
        spec = {"algorithm": {"type": method["type"]}, "validation": {"folds": 20}}
        if "classification" in method["tasks"]:
            spec |= {"dataset": rows, "target": "label"}
        elif "tagging" in method["tasks"]:
            spec |= {"dataset": tokens, "target": "tag"}
        else:
            spec |= {"dataset": rows, "exclude": ["label"]}
        times[method["type"]] = time_cancel(service, post(service, "/v1/train", json=spec))
    return times


def time_cancel(service, job):
    process = psutil.Process(until(lambda: start_of(service, job))["pid"])
    until(lambda: process.cpu_times().user > 0.6)
    sent = time.perf_counter()
    post(service, f"/v1/jobs/{job['id']}/cancel")
    while not is_gone(process):
        time.sleep(0.005)
    return (time.perf_counter() - sent) * 1000


class Storm:
    """Clients that train and predict, and a killer of the processes that serve them."""

    def __init__(self, service, dataset, n_jobs):
        self.service, self.dataset, self.n_jobs = service, dataset, n_jobs
        self.ended, self.victims, self.memory = [], [], []
        self.kills, self.predictions, self.server_errors = Counter(), Counter(), 0
        self._over = threading.Event()
        self._random = random.Random(0)

    def run(self):
        with ThreadPoolExecutor(2) as background, ThreadPoolExecutor(4) as clients:
            tasks = [background.submit(self._predict), background.submit(self._kill)]
            try:
                list(clients.map(self._train, range(self.n_jobs)))
            finally:
                self._over.set()
            for task in tasks:
                task.result()

    def _train(self, number):
        """Repeat one request under one key until its job has ended, as a careful client would."""
        method = SOAKED_METHODS[number % len(SOAKED_METHODS)]
        spec = small_spec(self.dataset, f"soak-{number}", method)
        key = {"idempotency-key": spec["name"]}

        def ended_job():
            assert not self._over.is_set()
            with suppress(httpx.TransportError):
                reply = self.service.client.post("/v1/train?wait=20", json=spec, headers=key)
                self.server_errors += reply.is_server_error
                return reply.is_success and reply.json()["finished_at"] and reply.json()

        with suppress(AssertionError):  # It never ended, and the audit will count it as lost.
            self.ended.append(until(ended_job))

    def _predict(self):
        request = {"url": "/v1/models/served/predict", "json": {"rows": [[1] * N_FEATURES]}}
        expected = self.service.client.post(**request).raise_for_status().content
        while not self._over.wait(0.002):
            try:
                same = self.service.client.post(**request).content == expected
                self.predictions["right" if same else "wrong"] += 1
            except httpx.TransportError:
                self.predictions["unanswered"] += 1
                time.sleep(0.1)

    def _kill(self):
        """Whole runners die only in the first third, so that memory has time to show a trend."""
        due = sorted(self._random.uniform(0, self.n_jobs / 3) for _ in range(3))
        seen = set()
        while not self._over.wait(self._random.uniform(0, 0.2)):
            runner = self._random.choice(runners(self.service))
            family = runner.family()
            if due and len(self.ended) > due[0]:
                due.pop(0)
                self.victims += family
                runner.kill()
                runner.start() if runner is self.service else runner.launch()
                self.kills["service" if runner is self.service else "worker"] += 1
                continue
            # Each job's process, a grandchild of its runner, takes its chance once.
            for process in set(family[1:]) - seen:
                seen.add(process)
                with suppress(psutil.NoSuchProcess):
                    if process.ppid() != family[0].pid and self._random.random() < KILL_CHANCE:
                        process.kill()
                        self.kills["job"] += 1
            if not due and len(self.ended) > self.n_jobs / 2:
                self.memory.append(self._resident_megabytes())

    def _resident_megabytes(self):
        commands = (self.service, *self.service.workers)
        return sum(psutil.Process(each.process.pid).memory_info().rss for each in commands) / 2**20


def audit(storm):
    """Rows of (what, figure, whether it passes)."""
    service, db, models, jobs = storm.service, storm.service.db, tables.models, tables.jobs
    succeeded = [job for job in storm.ended if job["status"] == "succeeded"]
    failed = [job for job in storm.ended if "interrupted 3 times" in (job["error"] or "")]
    saved = sum(count(db, models, models.c.id == job["model"]) for job in succeeded)
    repeats = count(db, jobs, jobs.c.spec.cast(Text).contains('"soak-')) - storm.n_jobs
    time.sleep(SETTINGS["lease_seconds"] + 1)
    logs = "".join(command.log() for command in (service, *service.workers))
    faults = {
        "Lost jobs": storm.n_jobs - saved - len(failed),
        "Duplicated jobs or models": repeats
        + (count(db, models, models.c.name.startswith("soak-")) - saved),
        '"database is locked"': (logs + str(storm.ended)).count("database is locked"),
        "Replies of 5xx": storm.server_errors,
        "Wrong or refused predictions": storm.predictions["wrong"],
        "Orphan processes": sum(not is_gone(process) for process in storm.victims),
        "Stray blobs": stray_blobs(db),
    }
    first, last = storm.memory[0], storm.memory[-1]
    return [
        ("Jobs succeeded / failed after three kills", f"{len(succeeded)} / {len(failed)}", True),
        ("Jobs run more than once", sum(job["attempts"] > 1 for job in storm.ended), True),
        ("Kills", ", ".join(f"{n} {what}" for what, n in storm.kills.items()), True),
        ("Predictions answered", storm.predictions["right"], storm.predictions["right"] > 0),
        ("Predictions unanswered, API killed", storm.predictions["unanswered"], True),
        *((what, number, number == 0) for what, number in faults.items()),
        (
            "Memory, halfway → end, MB",
            f"{first:.0f} → {last:.0f}",
            last < first * (1 + MOST_GROWTH),
        ),
    ]


def announce(step):
    print(f"{datetime.now():%X} {step}", file=sys.stderr)


def soak(database, n_jobs):
    with deployment(database) as service:
        dataset = upload(service, table(5000))
        # These compile the kernels, if need be, and bring each runner's forkserver up.
        specs = [small_spec(dataset, "served", method) for method in SOAKED_METHODS]
        for job in [post(service, "/v1/train", json=spec) for spec in specs]:
            service.client.get(f"/v1/jobs/{job['id']}?wait=300")
        announce(f"{database}: timing starts and cancels")
        starts, cancels = time_starts(service, dataset), time_cancels(service)
        announce(f"{database}: training {n_jobs} models under fire")
        storm = Storm(service, dataset, n_jobs)
        storm.run()
        start = f"{statistics.median(starts):.0f} / {max(starts):.0f}"
        return [
            *audit(storm),
            ("Start of a job, median / worst, ms", start, max(starts) < MOST_START_MS),
            *((f"Cancel `{m}`, ms", f"{ms:.0f}", ms < MOST_CANCEL_MS) for m, ms in cancels.items()),
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--database", action="append", choices=("sqlite", "postgresql"))
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    databases = options.database or ["sqlite", "postgresql"]
    columns = [soak(database, options.jobs) for database in databases]
    print(f"| {options.jobs} jobs | {' | '.join(databases)} |\n|{' --- |' * (len(databases) + 1)}")
    for cells in zip(*columns, strict=True):
        figures = (f"{figure}{'' if passes else ' FAILED'}" for _, figure, passes in cells)
        print(f"| {cells[0][0]} | {' | '.join(figures)} |")
    sys.exit(not all(passes for column in columns for *_, passes in column))


if __name__ == "__main__":
    main()

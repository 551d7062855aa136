"""What docs/deployment.md promises, with real training and predictions."""

import json
import os
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from tests.shared_data import unavailable
from tests.support.jobs import ends_with_one_model, is_gone, refresh
from tests.support.servers import NotInstalled, Redis, program, until
from tests.support.services import ROOT, Service

SECRETS = {"POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two", "TENFOLD_API_KEY": "three"}
ROWS = [{"w": n % 7, "h": n % 5, "wide": n % 7 > n % 5} for n in range(70)]


def train(client, rows=ROWS, wait=300, **spec):
    dataset = client.post("/v1/datasets", json=rows).json()["id"]
    spec = {"target": "wide", "name": "shape", "algorithm": {"type": "naive_bayes"}, **spec}
    reply = client.post(f"/v1/train?wait={wait}", json={"dataset": dataset, **spec})
    assert reply.status_code == 202, reply.text
    return reply.json()


def predict(client, **headers):
    reply = client.post("/v1/models/shape/predict", json={"rows": ROWS}, headers=headers)
    assert reply.status_code == 200, reply.text
    return reply.json()


def compose_config(variables):
    try:
        command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format=json"]
    except NotInstalled as error:
        unavailable(f"docker-compose.yml is not tested: {error}")
    variables = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def containers():
    return json.loads(compose_config(SECRETS).stdout)["services"]


@pytest.mark.parametrize("left_out", SECRETS)
def test_compose_has_no_default_secret(left_out):
    result = compose_config({name: value for name, value in SECRETS.items() if name != left_out})
    assert result.returncode != 0
    assert left_out in result.stderr


def test_compose_publishes_only_the_api(containers):
    assert [name for name, container in containers.items() if "ports" in container] == ["api"]


@pytest.fixture
def composed(containers, own_postgres, tmp_path, request):
    """The file's commands and settings as plain processes. Only addresses and paths are changed."""
    api, worker, owner = containers["api"], containers["worker"], containers["postgres"]
    own_postgres.execute(f"CREATE DATABASE {owner['environment']['POSTGRES_DB']}")
    with ExitStack() as stack:
        redis = stack.enter_context(closing(Redis(*containers["redis"]["command"][1:])))
        service = stack.enter_context(closing(Service(tmp_path, api_key="three")))
        request.node.services.append(service)
        local = {
            "postgres:5432": f"127.0.0.1:{own_postgres.port}",
            "redis:6379": f"127.0.0.1:{redis.port}",
            "0.0.0.0": "127.0.0.1",
            "8000": str(service.port),
            "/tmp/heartbeat": str(tmp_path / "heartbeat"),
        }

        def settings(container):
            pairs = container["environment"].items()
            hosts = {name: urlsplit(value).netloc.rpartition("@")[2] for name, value in pairs}
            return {"warm_up": False, "job_niceness": 0} | {
                name.removeprefix("TENFOLD_"): value.replace(
                    hosts[name], local.get(hosts[name], "")
                )
                for name, value in pairs
            }

        service.arguments = [local.get(word, word) for word in api["command"]]
        service.settings = settings(api)
        service.add_worker([local.get(word, word) for word in worker["command"]], settings(worker))
        yield service.start()


def test_the_composed_cluster_trains_and_predicts_through_an_outage(composed, own_postgres):
    client = composed.client
    assert train(client)["status"] == "succeeded"
    until(composed.log_file.with_name("heartbeat").exists)

    # New connections reach both API processes, and one scrape counts them all.
    replies = [predict(client, connection="close") for _ in range(20)]
    assert replies == replies[:1] * 20
    counted = 'route="/v1/models/{ref}/predict",status="200"} 20.0'
    until(lambda: counted in client.get("/metrics").text)

    predict(client)
    own_postgres.stop()
    try:
        for _ in range(3):
            assert client.get("/readyz").status_code == 503
            assert predict(client) == replies[0]
    finally:
        own_postgres.start()
    assert client.get("/readyz").status_code == 200

    family = composed.family()
    composed.kill()
    until(lambda: all(map(is_gone, family)))


def test_a_backup_taken_while_serving_restores_the_same_predictions(
    service, database, start_service, new_database_url, tmp_path
):
    job = train(service.client)
    expected = predict(service.client)
    if database == "sqlite":
        with closing(sqlite3.connect(service.db.file)) as live:
            live.execute("VACUUM INTO ?", [str(tmp_path / "tenfold.db")])
        restored = start_service(home=tmp_path)
    else:
        dump, url = tmp_path / "tenfold.dump", new_database_url(database)
        source = service.settings["database_url"]
        subprocess.run([program("pg_dump"), "-Fc", "-f", dump, source], check=True)
        subprocess.run([program("pg_restore"), "--no-owner", "-d", url, dump], check=True)
        restored = start_service(database_url=url)
    assert predict(restored.client) == expected
    assert refresh(restored, job) == job
    for path in (f"/v1/models/{job['model']}", f"/v1/datasets/{job['spec']['dataset']}/rows"):
        assert (
            restored.client.get(path).json() == service.client.get(path).raise_for_status().json()
        )


@pytest.mark.sqlite_only
def test_a_solver_that_may_never_return_ends_on_time_and_frees_its_worker(service):
    rows = [{"x": x, "y": y} for x, y in zip([900, 900, 901, 901], "abab", strict=True)]
    algorithm = {"type": "svm", "kernel": "poly", "degree": 9, "C": 1e9}
    spec = {"target": "y", "name": "endless", "algorithm": algorithm, "time_limit": 2}
    job = train(service.client, rows, **spec)
    assert job["status"] == "succeeded" or "time limit of 2 s" in job["error"]
    ends_with_one_model(service, train(service.client, name="after-endless"))

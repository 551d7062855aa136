"""Kill, freeze and starve the service's parts. Every accepted job must still end properly."""

import json
import os
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from service.database.tables import jobs
from tests.support.jobs import (
    count,
    ends_with_one_model,
    is_gone,
    models_of,
    process_of,
    refresh,
    stray_blobs,
    submit,
)
from tests.support.servers import until
from tests.support.services import PUPPET, Service

SHORT_LEASES = {"module": PUPPET, "lease_seconds": 2}


def worker_of(service, process):
    (worker,) = (worker for worker in service.workers if process in worker.family())
    return worker


def scratch_of(service, job):
    """The service's temporary folder, found from a file that its running job has made."""
    file = Path(refresh(service, job)["stage"].rpartition(" ")[0])
    assert file.exists()
    return file.parents[1]


def test_jobs_survive_kill_9_of_the_service_and_nothing_is_orphaned(new_service, gate):
    service = new_service(**SHORT_LEASES)
    running = submit(service, gate=str(gate), chunks=1)
    stubborn = submit(service, hold_gil=600)
    queued = submit(service)
    for job in (running, stubborn):
        process_of(service, job)
    family, scratch = service.family(), scratch_of(service, running)
    service.kill()
    until(lambda: all(map(is_gone, family)))
    gate.touch()
    service.start()
    assert not scratch.exists()
    assert ends_with_one_model(service, running)["attempts"] == 2
    assert ends_with_one_model(service, queued)["attempts"] == 1
    until(lambda: stray_blobs(service.db) == 0)


def test_sigterm_answers_waiting_clients_requeues_jobs_and_ends_the_warm_up(start_service, gate):
    service = start_service(module=PUPPET, warm_up=True)
    until(lambda: any(process.nice() == 19 for process in service.family()))
    job = submit(service, gate=str(gate))
    process_of(service, job)
    family, scratch = service.family(), scratch_of(service, job)
    with service.client.stream("GET", f"/v1/jobs/{job['id']}/events") as reply:
        # An init system signals every process of the service.
        for process in family[:0:-1]:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        service.stop()
        last = reply.read().decode().strip().rpartition("data:")[2]
    assert json.loads(last)["status"] == "running"
    assert service.process.returncode == 0
    assert not scratch.exists()
    until(lambda: all(map(is_gone, family)))
    with service.db.read() as connection:
        rows = connection.exec_driver_sql("SELECT status, deaths FROM jobs").all()
    assert rows == [("queued", 0)]


def test_a_job_gets_the_process_that_stands_by_unless_that_has_died(start_service, gate):
    service = start_service(module=PUPPET, warm_up=True, job_niceness=3)

    def standing_by():
        with suppress(psutil.NoSuchProcess):
            ready = (p for p in service.family() if p.nice() == os.nice(0) + 3)
            return next((p for p in ready if p not in used), None)

    used = []
    used.append(until(standing_by))
    assert process_of(service, submit(service, gate=str(gate))) == used[0]
    (killed := until(standing_by)).kill()
    until(lambda: not killed.is_running())
    assert ends_with_one_model(service, submit(service))["attempts"] == 1


@pytest.mark.sqlite_only
def test_a_killed_forkserver_is_replaced_and_its_child_still_obeys(puppets):
    job = submit(puppets, hold_gil=600)
    process = process_of(puppets, job)
    process.parent().kill()
    puppets.client.post(f"/v1/jobs/{job['id']}/cancel")
    until(lambda: is_gone(process))
    ends_with_one_model(puppets, submit(puppets))


def test_a_job_that_cannot_write_fails_with_the_reason(puppets, database):
    if database == "postgresql":
        with puppets.db.write() as connection:
            connection.exec_driver_sql(
                "CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS "
                "$$BEGIN RAISE disk_full USING MESSAGE = 'No space left on disk'; END$$;"
                "CREATE TRIGGER full_disk BEFORE INSERT ON chunks FOR EACH ROW "
                "WHEN (NEW.position = 1) EXECUTE FUNCTION full_disk()"
            )
    job = submit(puppets, wait=120, full_disk=True, chunks=2)
    if database == "postgresql":
        with puppets.db.write() as connection:
            connection.exec_driver_sql("DROP FUNCTION full_disk CASCADE")
    assert (job["status"], models_of(puppets.db, job)) == ("failed", 0)
    assert "disk" in job["error"]
    until(lambda: stray_blobs(puppets.db) == 0)
    ends_with_one_model(puppets, submit(puppets, chunks=2))


@pytest.mark.sqlite_only
@pytest.mark.skipif(not psutil.LINUX, reason="only Linux can limit another process's files")
def test_a_submit_that_cannot_be_written_is_refused(puppets):
    before = puppets.client.get("/v1/jobs").json()["items"]
    api = puppets.family()[0]
    limits = api.rlimit(psutil.RLIMIT_FSIZE)
    api.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
    reply = puppets.client.post("/puppets", json={})
    api.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert reply.status_code == 503
    assert len(puppets.client.get("/v1/jobs").json()["items"]) == len(before)


class TestCluster:
    """One API, PostgreSQL, Redis and two workers. Each test leaves them as it found them."""

    @pytest.fixture(scope="class")
    @staticmethod
    def running(tmp_path_factory, own_postgres, redis):
        urls = {"database_url": own_postgres.new_database(), "broker_url": redis.url}
        service = Service(tmp_path_factory.mktemp("cluster"), job_slots=1, **urls, **SHORT_LEASES)
        with closing(service):
            service.add_worker()
            service.add_worker()
            yield service.start()

    @pytest.fixture
    def cluster(self, running, request):
        request.node.services.append(running)
        for worker in running.workers:
            if worker.process.poll() is not None:
                worker.launch()
        yield running
        until(lambda: stray_blobs(running.db) == 0)

    def test_wiping_redis_loses_no_job(self, cluster, redis, gate):
        accepted = [submit(cluster, gate=str(gate)) for _ in range(4)]
        until(lambda: "tenfold_jobs_running 2.0" in cluster.client.get("/metrics").text)
        redis.close()
        assert "broker" in cluster.client.get("/readyz").json()["detail"]
        accepted.append(submit(cluster))
        redis.start()
        gate.touch()
        for job in accepted:
            ends_with_one_model(cluster, job)
        assert cluster.client.get("/readyz").status_code == 200

    def test_a_job_outlasts_a_restart_of_postgresql(self, cluster, own_postgres, gate):
        job = submit(cluster, gate=str(gate), chunks=1)
        process_of(cluster, job)
        own_postgres.stop()
        gate.touch()
        assert cluster.client.get("/healthz").status_code == 200
        assert "database" in cluster.client.get("/readyz").json()["detail"]
        assert cluster.client.post("/puppets", json={}).status_code == 503
        assert "tenfold_database_up 0.0" in cluster.client.get("/metrics").text
        own_postgres.start()
        ends_with_one_model(cluster, job)
        assert cluster.client.get("/readyz").status_code == 200

    def test_readiness_fails_when_the_database_hangs(self, cluster, own_postgres):
        with own_postgres.frozen():
            reply = cluster.client.get("/readyz", timeout=60)
        assert reply.status_code == 503

    def test_a_worker_frozen_past_its_lease_publishes_nothing(self, cluster, gate):
        job = submit(cluster, gate=str(gate), chunks=1)
        stale = process_of(cluster, job)
        frozen = worker_of(cluster, stale).family()
        for process in frozen:
            process.suspend()
        process_of(cluster, job, attempt=2)
        gate.touch()
        done = ends_with_one_model(cluster, job)
        # The job's process wakes first, so that it tries to publish before its runner can kill it.
        stale.resume()
        until(lambda: stale.status() == psutil.STATUS_ZOMBIE)
        for process in set(frozen) - {stale}:
            process.resume()
        until(lambda: not stale.is_running())
        assert ends_with_one_model(cluster, job) == done

    @pytest.mark.parametrize(("end", "deaths"), [("stop", 0), ("kill", 1)])
    def test_the_job_of_a_lost_worker_moves_to_the_other(self, cluster, gate, end, deaths):
        job = submit(cluster, gate=str(gate), chunks=1)
        worker = worker_of(cluster, process_of(cluster, job))
        family = worker.family()
        getattr(worker, end)()
        until(lambda: all(map(is_gone, family)))
        process_of(cluster, job, attempt=2)
        gate.touch()
        ends_with_one_model(cluster, job)
        assert count(cluster.db, jobs, jobs.c.id == job["id"], jobs.c.deaths == deaths) == 1

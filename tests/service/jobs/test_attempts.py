import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from service.database import blobs, new_id, tables
from service.errors import Busy, Conflict, NotFound
from service.jobs import attempts, store
from service.jobs.handlers import Outcome, Progress
from tests.support.jobs import count


def add_job(db, datasets=(), max_queued=100):
    return store.add(db, "train", {"z": 1, "a": 2}, datasets, None, max_queued)


def add_dataset(db):
    row = {"id": new_id("ds"), "name": "rows", "document": {}}
    with blobs.stage(db, b"rows") as blob, db.write() as connection:
        connection.execute(tables.datasets.insert().values(blob_id=blob.publish(connection), **row))
    return row["id"]


def delete_dataset(db, dataset_id):
    with db.write() as connection:
        store.refuse_if_in_use(connection, dataset_id)
        connection.execute(tables.datasets.delete().where(tables.datasets.c.id == dataset_id))


def outlive_lease(db, attempt):
    with db.write() as connection:
        attempt.renew(connection, -1, Progress())
    attempts.expire_leases(db)


def test_only_one_of_many_claims_wins(db):
    job_id = add_job(db)
    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, pool.map(lambda _: attempts.claim(db, job_id), range(8)))
    assert list(winner.spec) == ["z", "a"]


def test_an_attempt_that_lost_its_lease_changes_nothing(db):
    job_id = add_job(db)
    stale = attempts.claim(db, job_id)
    attempts.expire_leases(db)
    assert store.get(db, job_id).status == "running"
    outlive_lease(db, stale)
    attempts.claim(db, job_id)
    before = store.get(db, job_id)
    with db.write() as connection:
        assert not stale.renew(connection, 30, Progress(0.9))
        stale.succeed(connection, Outcome(publish=lambda _: pytest.fail("published")))
        stale.fail(connection, "too late")
        stale.requeue(connection)
    assert store.get(db, job_id) == before


def test_silent_workers_count_as_deaths_and_shutdowns_do_not(db):
    job_id = add_job(db)
    for _ in range(attempts.MAX_DEATHS):
        attempt = attempts.claim(db, job_id)
        with db.write() as connection:
            attempt.requeue(connection)
        outlive_lease(db, attempts.claim(db, job_id))
    job = store.get(db, job_id)
    assert (job.status, job.attempts) == ("failed", 6)
    assert "worker stopped answering" in job.error


def test_a_full_queue_refuses_and_stores_nothing(db):
    add_job(db, max_queued=1)
    with pytest.raises(Busy, match="TENFOLD_MAX_QUEUED_JOBS"):
        add_job(db, max_queued=1)
    assert count(db, tables.jobs) == 1


def test_a_dataset_is_held_until_its_job_ends(db):
    dataset_id = add_dataset(db)
    job_id = add_job(db, [dataset_id, dataset_id])
    with pytest.raises(Conflict, match=job_id):
        delete_dataset(db, dataset_id)
    store.cancel(db, job_id)
    delete_dataset(db, dataset_id)
    with pytest.raises(NotFound):
        add_job(db, [dataset_id])


def test_of_a_racing_delete_and_submit_exactly_one_wins(db):
    start = threading.Barrier(2)

    def wins(action, argument):
        start.wait()
        with suppress(Conflict, NotFound):
            action(db, argument)
            return True
        return False

    with ThreadPoolExecutor(2) as pool:
        for _ in range(10):
            dataset_id = add_dataset(db)
            assert sum(pool.map(wins, [delete_dataset, add_job], [dataset_id, [dataset_id]])) == 1

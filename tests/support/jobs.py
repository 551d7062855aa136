"""Submit scripted jobs, and check what they leave behind."""

import psutil
from sqlalchemy import func, select

from service.database import tables
from tests.support.servers import until


def submit(service, wait=0, **spec):
    reply = service.client.post("/puppets", params={"wait": wait}, json=spec)
    assert reply.status_code == 202, reply.text
    return reply.json()


def refresh(service, job, wait=0):
    return service.client.get(f"/v1/jobs/{job['id']}", params={"wait": wait}).json()


def process_of(service, job, attempt=1):
    """The process of this attempt, once it has staged its blob and waits at its gate."""

    def stage():
        now = refresh(service, job)
        assert now["status"] in ("queued", "running"), now
        return now["attempts"] >= attempt and now["stage"]

    return psutil.Process(int(until(stage).split()[-1]))


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def count(db, table, *conditions):
    with db.read() as connection:
        return connection.scalar(select(func.count()).select_from(table).where(*conditions))


def models_of(db, job):
    return count(db, tables.models, tables.models.c.job_id == job["id"])


def stray_blobs(db):
    """Blobs that no dataset, model or job owns. A foreign key ties each chunk to its blob."""
    owners = (tables.datasets, tables.models, tables.jobs)
    unowned = (~select(t).where(t.c.blob_id == tables.blobs.c.id).exists() for t in owners)
    return count(db, tables.blobs, *unowned)


def ends_with_one_model(service, job):
    job = refresh(service, job, wait=120)
    assert job["status"] == "succeeded", job
    assert models_of(service.db, job) == 1
    return job

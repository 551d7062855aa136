"""A kind of job that does as its spec says."""

import ctypes
import os
import resource
import tempfile
import time
from pathlib import Path

from sqlalchemy import insert

from service.database import blobs, new_id
from service.database.tables import models
from service.jobs.handlers import Outcome, ResultFile


def run(job):
    spec = job.spec
    if "full_disk" in spec:
        resource.setrlimit(resource.RLIMIT_FSIZE, (blobs.CHUNK_BYTES, blobs.CHUNK_BYTES))
    blob = job.stage(os.urandom(spec.get("chunks", 0) * blobs.CHUNK_BYTES) + b"the end")
    job.progress(0.5, f"{tempfile.mkstemp()[1]} {os.getpid()}", 1.25)
    while "gate" in spec and not Path(spec["gate"]).exists():
        time.sleep(0.02)
    if "hold_gil" in spec:
        time.sleep(0.3)
        ctypes.PyDLL(None).sleep(spec["hold_gil"])
    if "megabytes" in spec:
        ballast = b"x" * (spec["megabytes"] << 20)
        time.sleep(len(ballast))
    if "refuse" in spec:
        raise ValueError(spec["refuse"])
    if "crash" in spec:
        raise KeyError(spec["crash"])
    if "exit" in spec:
        os._exit(spec["exit"])
    if "file" in spec:
        return Outcome(file=ResultFile(blob, "text/csv", spec["file"]))

    def publish(connection):
        model_id = new_id("mdl")
        row = {"id": model_id, "name": model_id, "version": 1, "task": "", "algorithm": ""}
        row |= {"job_id": job.id, "summary": {}, "document": {}}
        connection.execute(insert(models).values(blob_id=blob.publish(connection), **row))
        return model_id

    return Outcome(publish, result={"niceness": os.nice(0), "seconds_left": job.seconds_left})

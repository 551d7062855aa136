import json
import os
from pathlib import Path

import pytest

from tests.support.jobs import (
    ends_with_one_model,
    is_gone,
    models_of,
    process_of,
    refresh,
    stray_blobs,
    submit,
)
from tests.support.servers import until


def test_waiting_returns_the_ended_job_with_its_model(puppets):
    reply = puppets.client.post("/puppets?wait=120", json={"chunks": 1, "time_limit": 500})
    job = reply.json()
    assert reply.headers["location"] == f"/v1/jobs/{job['id']}"
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert job["model"].startswith("mdl_")
    assert 380 < job["result"]["seconds_left"] < 500
    assert job["result"]["niceness"] == min(os.nice(0) + 1, 19)
    assert puppets.client.get(f"/v1/jobs/{job['id']}/result").json() == job["result"]


def test_a_wait_that_runs_out_returns_the_unfinished_job(puppets, gate):
    job = submit(puppets, wait=0.05, gate=str(gate))
    assert job["status"] in ("queued", "running")
    reply = puppets.client.get(f"/v1/jobs/{job['id']}/result")
    assert reply.status_code == 409
    assert "?wait=" in reply.json()["detail"]


def test_a_result_file_is_downloaded_under_its_name(puppets):
    job = submit(puppets, chunks=1, file="größe.csv")
    reply = puppets.client.get(f"/v1/jobs/{job['id']}/result?wait=120")
    assert reply.content.endswith(b"the end")
    assert len(reply.content) == int(reply.headers["content-length"]) == 4 * 2**20 + 7
    assert reply.headers["content-type"].startswith("text/csv")
    assert reply.headers["content-disposition"].endswith("gr%C3%B6%C3%9Fe.csv")


def test_events_show_progress_and_close_when_the_job_ends(puppets, gate):
    job, seen = submit(puppets, gate=str(gate)), []
    with puppets.client.stream("GET", f"/v1/jobs/{job['id']}/events") as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        for line in reply.iter_lines():
            if line.startswith("data:"):
                seen.append(json.loads(line.removeprefix("data:")))
                if seen[-1]["stage"]:
                    gate.touch()
    assert (seen[-2]["progress"], seen[-2]["objective"]) == (0.5, 1.25)
    assert seen[-1]["status"] == "succeeded"


@pytest.mark.parametrize("route", ["", "/events", "/result"])
def test_an_unknown_job_is_not_found(puppets, route):
    assert puppets.client.get(f"/v1/jobs/job_0{route}").status_code == 404


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"refuse": "Only one class.\0"}, "Only one class."),
        ({"crash": "a bug"}, "KeyError: 'a bug'"),
        ({"hold_gil": 600, "time_limit": 0.5}, "time limit of 0.5 s"),
        ({"megabytes": 400}, "memory limit of 400 MB"),
    ],
)
def test_a_job_that_cannot_work_fails_once_with_the_reason(puppets, spec, reason):
    job = submit(puppets, wait=120, **spec)
    assert (job["status"], job["attempts"], job["model"]) == ("failed", 1, None)
    assert reason in job["error"]


def test_three_deaths_fail_the_job(puppets):
    job = submit(puppets, wait=120, exit=7)
    assert (job["status"], job["attempts"]) == ("failed", 3)
    assert "exited with code 7" in job["error"]


def test_cancel_kills_the_process_and_saves_nothing(puppets):
    job = submit(puppets, hold_gil=600, chunks=1)
    process = process_of(puppets, job)
    temporary_file = Path(refresh(puppets, job)["stage"].rpartition(" ")[0])
    assert temporary_file.exists()
    for _ in range(2):
        assert puppets.client.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    until(lambda: is_gone(process) and not temporary_file.exists())
    until(lambda: stray_blobs(puppets.db) == 0)
    assert refresh(puppets, job)["status"] == "cancelled"
    assert models_of(puppets.db, job) == 0


def test_a_job_cancelled_in_the_queue_never_starts(puppets, gate):
    running = [submit(puppets, gate=str(gate)) for _ in range(2)]
    for job in running:
        process_of(puppets, job)
    waiting = submit(puppets)
    assert "tenfold_jobs_queued 1.0" in puppets.client.get("/metrics").text
    puppets.client.post(f"/v1/jobs/{waiting['id']}/cancel")
    gate.touch()
    ends_with_one_model(puppets, submit(puppets))
    assert refresh(puppets, waiting)["attempts"] == 0


def test_a_job_that_has_succeeded_cannot_be_cancelled(puppets):
    job = submit(puppets, wait=120)
    assert puppets.client.post(f"/v1/jobs/{job['id']}/cancel").status_code == 409
    assert refresh(puppets, job) == job


def test_a_time_limit_over_the_cap_is_refused(puppets):
    reply = puppets.client.post("/puppets", json={"time_limit": 1e9})
    assert reply.status_code == 422
    assert "TENFOLD_MAX_JOB_SECONDS" in reply.json()["detail"]


def test_pages_list_each_job_once_while_more_arrive(puppets):
    made = [submit(puppets, refuse="no")["id"] for _ in range(3)]
    first = puppets.client.get("/v1/jobs?limit=2").json()
    submit(puppets, wait=120, refuse="no")
    rest = puppets.client.get("/v1/jobs", params={"cursor": first["next"], "limit": 1000}).json()
    assert [job["id"] for job in first["items"] + rest["items"]][:3] == made[::-1]
    assert rest["next"] is None
    failed = puppets.client.get("/v1/jobs?status=failed").json()["items"]
    assert {job["status"] for job in failed} == {"failed"}


def test_a_killed_job_runs_again_and_leaves_one_model(puppets, gate):
    job = submit(puppets, gate=str(gate), chunks=1)
    process_of(puppets, job).kill()
    process_of(puppets, job, attempt=2)
    gate.touch()
    assert ends_with_one_model(puppets, job)["attempts"] == 2
    until(lambda: stray_blobs(puppets.db) == 0)

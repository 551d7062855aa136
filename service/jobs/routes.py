"""The routes under /v1/jobs, and the dependencies with which other routes start a job."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, cast

from fastapi import Depends, Path, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from starlette.concurrency import run_in_threadpool

from service.errors import Conflict, NotFound
from service.jobs import store
from service.jobs.queue import JobQueue
from service.jobs.store import Job, Status
from service.web.problems import problems
from service.web.replies import JsonReply, Page, Paging, download
from service.web.routing import api_router
from service.web.state import Db

router = api_router("Jobs", prefix="/v1/jobs")


async def _queue(request: Request) -> JobQueue:
    return cast(JobQueue, request.app.state.jobs)


Jobs = Annotated[JobQueue, Depends(_queue)]
JobId = Annotated[str, Path(description="The job's id.")]
Wait = Annotated[
    float, Query(ge=0, le=300, description="Reply when the job ends, or after this many seconds.")
]


@dataclass(frozen=True)
class _Starter:
    jobs: JobQueue
    response: Response
    wait: float

    async def __call__(
        self,
        kind: str,
        spec: dict[str, Any],
        datasets: Iterable[str] = (),
        time_limit: float | None = None,
    ) -> Job:
        job_id = await run_in_threadpool(self.jobs.submit, kind, spec, datasets, time_limit)
        self.response.headers["location"] = f"{router.prefix}/{job_id}"
        return await self.jobs.wait(job_id, self.wait)


async def _starter(jobs: Jobs, response: Response, wait: Wait = 0) -> _Starter:
    return _Starter(jobs, response, wait)


#: Gives a route the option `?wait`. The route returns `await start(kind, spec, …)`.
StartJob = Annotated[_Starter, Depends(_starter)]


@router.get("", summary="List jobs")
def list_jobs(
    jobs: Jobs,
    paging: Paging,
    status: Annotated[Status | None, Query(description="Only jobs in this state.")] = None,
) -> Page[Job]:
    items, following = jobs.page(paging.limit, paging.cursor, status)
    return Page(items=items, next=following)


@router.get("/{id}", summary="Get a job", responses=problems(NotFound))
async def get_job(id: JobId, jobs: Jobs, wait: Wait = 0) -> Job:
    return await jobs.wait(id, wait)


def _existing(id: JobId, jobs: Jobs) -> str:
    """A stream cannot turn into a 404 once it has begun."""
    return jobs.get(id).id


@router.get(
    "/{id}/events",
    summary="Follow a job's progress",
    response_class=EventSourceResponse,
    responses=problems(NotFound),
)
async def follow_job(
    job_id: Annotated[str, Depends(_existing)], jobs: Jobs
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events, each with the whole job as its data: one now, and one for each change.

    The stream closes after the event in which the job has ended.
    """
    async for job in jobs.follow(job_id):
        yield ServerSentEvent(data=job)


@router.get(
    "/{id}/result",
    summary="Get a job's output",
    responses={
        200: {"description": "A file or JSON.", "content": {"*/*": {}}},
        **problems(NotFound, Conflict),
    },
)
async def get_result(id: JobId, jobs: Jobs, db: Db, wait: Wait = 0) -> Response:
    """The file of a `batch-predict`, the metrics of an `evaluate`, or the id of a trained model."""
    job = await jobs.wait(id, wait)
    if job.status != "succeeded":
        advice = (job.error or "") if job.ended else "Add ?wait=SECONDS to wait for it."
        raise Conflict(f"The job has no result: its status is '{job.status}'. {advice}".strip())
    if file := await run_in_threadpool(store.result_file, db, id):
        return await run_in_threadpool(download, db, *file)
    return JsonReply({"model": job.model} if job.result is None else job.result)


@router.post("/{id}/cancel", summary="Cancel a job", responses=problems(NotFound, Conflict))
def cancel_job(id: JobId, jobs: Jobs, wait: Wait = 0) -> Job:
    """The job ends at once and saves nothing, so there is never anything to `wait` for."""
    job = jobs.cancel(id)
    if job.status != "cancelled":
        raise Conflict(f"The job cannot be cancelled, because it has already {job.status}.")
    return job

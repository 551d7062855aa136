"""Liveness, readiness and metrics."""

import asyncio
from typing import Literal

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from service.errors import Unavailable
from service.web.metrics import exposition
from service.web.problems import problems
from service.web.routing import api_router

_PATIENCE_SECONDS = 3

router = api_router("Operations")


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/healthz", summary="Is the process alive?")
async def live() -> Health:
    return Health(status="ok")


@router.get("/readyz", summary="Can it take work?", responses=problems(Unavailable))
async def ready(request: Request) -> Health:
    """Ready means that the database and the broker, if there is one, answer now."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await run_in_threadpool(request.app.state.jobs.check)
    except TimeoutError:
        raise Unavailable(
            f"The database or the broker did not answer within {_PATIENCE_SECONDS} s."
        ) from None
    return Health(status="ok")


@router.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    return Response(exposition(request.app.state.collectors), media_type=CONTENT_TYPE_PLAIN_0_0_4)

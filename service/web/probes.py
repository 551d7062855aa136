"""Liveness, readiness and metrics."""

from typing import Literal

import anyio
from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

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
        with anyio.fail_after(_PATIENCE_SECONDS):
            await anyio.to_thread.run_sync(request.app.state.jobs.check, abandon_on_cancel=True)
    except TimeoutError:
        raise Unavailable(
            f"The database or the broker did not answer within {_PATIENCE_SECONDS} s."
        ) from None
    return Health(status="ok")


@router.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    return Response(exposition(request.app.state.collectors), media_type=CONTENT_TYPE_PLAIN_0_0_4)

"""Put the service together."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from types import FrameType

from fastapi import APIRouter, FastAPI
from starlette.types import ASGIApp

from service.database import Database
from service.datasets import routes as datasets
from service.jobs import routes as jobs
from service.jobs.queue import JobQueue
from service.logs import configure_logs
from service.settings import Settings
from service.web import probes
from service.web.explorer import Api, add_explorer
from service.web.gateway import Gateway, internal_error_reply
from service.web.idempotency import Idempotency
from service.web.problems import handle_problems

#: In the order of the explorer's sections.
ROUTERS: list[APIRouter] = [
    datasets.router,
    jobs.router,
    probes.router,
]
SHORTCUTS: dict[str, ASGIApp] = {}

_DESCRIPTION = """Train classical machine-learning models and call them over HTTP.

1. Upload a file with `POST /v1/datasets`.
2. Give its id to `POST /v1/train`; with `wait`, the reply names the model.
3. Call `POST /v1/models/{ref}/predict` or `/tag-sequence`.
"""


def create_app(settings: Settings | None = None) -> Gateway:
    """The ASGI application. Its database must be migrated already."""
    settings = settings or Settings()
    configure_logs(settings)
    api = Api(
        title="Tenfold",
        version="1",
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={Exception: lambda request, _: internal_error_reply(request.scope)},
    )
    api.state.settings = settings
    api.state.db = db = Database(settings)
    api.state.jobs = queue = JobQueue(db, settings)
    api.state.collectors = [queue]
    api.add_middleware(Idempotency, db, settings)
    handle_problems(api)
    add_explorer(api)
    for router in ROUTERS:
        api.include_router(router)
    return Gateway(api, SHORTCUTS)


@asynccontextmanager
async def _lifespan(api: FastAPI) -> AsyncIterator[None]:
    queue: JobQueue = api.state.jobs
    _before_shutdown(lambda: setattr(queue, "draining", True))
    queue.start()
    try:
        yield
    finally:
        await asyncio.to_thread(queue.close)
        api.state.db.close()


def _before_shutdown(action: Callable[[], None]) -> None:
    """ASGI tells of a shutdown only after the requests have drained; the signal comes before."""
    if threading.current_thread() is not threading.main_thread():
        return
    servers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def handle(number: int, frame: FrameType | None) -> None:
        action()
        if callable(handler := servers[signal.Signals(number)]):
            handler(number, frame)

    for number in servers:
        signal.signal(number, handle)

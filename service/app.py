"""Put the service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI
from starlette.types import ASGIApp

from service import __version__
from service.console import routes as console
from service.database import Database
from service.datasets import routes as datasets
from service.inference import batch_routes, open_inference, predict, tagging
from service.jobs import routes as jobs
from service.jobs.queue import JobQueue
from service.logs import configure_logs
from service.models import routes as models
from service.settings import Settings
from service.training import catalogue
from service.training import routes as training
from service.web import probes
from service.web.explorer import Api, add_explorer
from service.web.gateway import Gateway
from service.web.idempotency import Idempotency
from service.web.lifecycle import before_shutdown, calm_garbage_collector, stop_with_supervisor
from service.web.problems import handle_problems

#: In the order of the explorer's sections.
ROUTERS: list[APIRouter] = [
    datasets.router,
    training.router,
    predict.router,
    tagging.router,
    batch_routes.router,
    jobs.router,
    models.router,
    catalogue.router,
    open_inference.router,
    probes.router,
    console.router,
]
SHORTCUTS: dict[str, ASGIApp] = {
    predict.PATH: predict.shortcut,
    tagging.PATH: tagging.shortcut,
    **{f"{path}/infer": open_inference.shortcut for path in open_inference.MODEL_PATHS},
}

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
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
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
    before_shutdown(queue.drain)
    stop_with_supervisor()
    calm_garbage_collector()
    queue.start()
    try:
        yield
    finally:
        queue.close()
        api.state.db.close()

"""The console's pages. None of them changes anything: their scripts call /v1 for that."""

import asyncio
import hmac
from contextlib import suppress
from typing import Annotated
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from service.console.rendering import PageRoute, render
from service.database import Database
from service.database.ids import ID_PATTERN
from service.datasets import store
from service.datasets.options import ReadOptions
from service.datasets.store import DatasetDocument
from service.errors import Invalid, NotFound, Unauthorized
from service.jobs.routes import Jobs
from service.models import registry
from service.models.documents import ModelName
from service.models.routes import Cache
from service.settings import Settings
from service.training import catalogue
from service.training.plan import make_plan
from service.training.spec import METHODS, Auto, TrainSpec
from service.web.access import KEY_COOKIE, LOGIN_PAGE
from service.web.bodies import read_body
from service.web.state import Config, Db

router = APIRouter(include_in_schema=False, route_class=PageRoute)

Cursor = Annotated[str | None, Query(pattern=ID_PATTERN)]
_static = StaticFiles(packages=[("service.console", "static")])

_RECENT = 5
_ITEMS_A_PAGE = 25
_COLUMNS_A_PAGE = 40
_PREVIEW_ROWS = 8


@router.get("/")
def home(request: Request, db: Db, jobs: Jobs) -> Response:
    return render(
        request,
        "home.html",
        options=ReadOptions,
        models=registry.page(db, _RECENT)[0],
        datasets=store.list_datasets(db, _RECENT, None)[0],
        running=jobs.page(_RECENT, None, "running")[0],
    )


@router.get("/console/datasets")
def datasets_page(request: Request, db: Db, cursor: Cursor = None) -> Response:
    datasets, following = store.list_datasets(db, _ITEMS_A_PAGE, cursor)
    pages = {"cursor": cursor, "following": following}
    return render(request, "datasets.html", datasets=datasets, options=ReadOptions, pages=pages)


@router.get("/console/datasets/{id}")
def dataset_page(
    request: Request, id: str, db: Db, settings: Config, start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    dataset = store.get_dataset(db, id)
    methods = [
        method
        for method in map(catalogue.describe, METHODS)
        if ("tagging" in method.tasks) == (dataset.kind == "sequences")
    ]
    return render(
        request,
        "dataset.html",
        dataset=dataset,
        start=min(start, len(dataset.columns) - 1),
        size=_COLUMNS_A_PAGE,
        rows=store.preview(db, dataset.id, 0, _PREVIEW_ROWS),
        target=_default_target(dataset, settings),
        methods=methods,
        auto=Auto,
        spec=TrainSpec,
    )


def _default_target(dataset: DatasetDocument, settings: Settings) -> str | None:
    with suppress(Invalid):
        return make_plan(TrainSpec(dataset=dataset.id), dataset, settings).recipe.target
    return None


@router.get("/console/models")
def models_page(
    request: Request, db: Db, cursor: Cursor = None, name: ModelName | None = None
) -> Response:
    models, following = registry.page(db, _ITEMS_A_PAGE, cursor, name=name)
    pages = {"cursor": cursor, "following": following}
    return render(request, "models.html", models=models, name=name, pages=pages)


@router.get("/console/models/{ref}")
async def model_page(request: Request, ref: str, db: Db, cache: Cache) -> Response:
    model = await asyncio.to_thread(registry.get, db, ref)
    loaded = await cache.get(model.id)

    def page() -> Response:
        versions, older = registry.page(db, _ITEMS_A_PAGE, name=model.name)
        dataset = _surviving(db, model.dataset)
        return render(
            request,
            "model.html",
            model=model,
            learned=loaded.pipeline.describe(),
            dataset=dataset,
            rows=store.preview(db, dataset.id, 0, _PREVIEW_ROWS) if dataset else [],
            datasets=store.list_datasets(db, _ITEMS_A_PAGE, None)[0],
            versions=versions,
            older=older,
        )

    return await asyncio.to_thread(page)


def _surviving(db: Database, dataset_id: str | None) -> DatasetDocument | None:
    """A model outlives its dataset, and an imported one never had it."""
    with suppress(NotFound):
        return store.get_dataset(db, dataset_id or "")
    return None


@router.get("/console/jobs")
def jobs_page(request: Request, jobs: Jobs, cursor: Cursor = None) -> Response:
    found, following = jobs.page(_ITEMS_A_PAGE, cursor, None)
    return render(
        request, "jobs.html", jobs=found, pages={"cursor": cursor, "following": following}
    )


@router.get("/console/jobs/{id}")
def job_page(request: Request, id: str, db: Db, jobs: Jobs) -> Response:
    job = jobs.get(id)
    return render(request, "job.html", job=job, dataset=_surviving(db, job.spec.get("dataset")))


@router.get("/console/methods")
def methods_page(request: Request) -> Response:
    return render(request, "methods.html", methods=list(map(catalogue.describe, METHODS)))


@router.get(LOGIN_PAGE)
def login_page(request: Request, settings: Config) -> Response:
    if settings.api_key is None:
        return RedirectResponse("/", 303)
    return render(request, "login.html", refused=False)


@router.post(LOGIN_PAGE)
async def log_in(request: Request, settings: Config) -> Response:
    reply = RedirectResponse("/", 303)
    if settings.api_key is None:
        return reply
    body = await read_body(request.scope, request.receive, settings.max_request_bytes)
    key = dict(parse_qsl(body.decode("latin-1"))).get("key", "").strip()
    if not hmac.compare_digest(key.encode(), settings.api_key.get_secret_value().encode()):
        return render(request, "login.html", Unauthorized.status, refused=True)
    secure = request.url.scheme == "https"
    reply.set_cookie(
        KEY_COOKIE, quote(key, safe=""), httponly=True, samesite="strict", secure=secure
    )
    return reply


@router.post("/console/logout")
def log_out() -> Response:
    reply = RedirectResponse(LOGIN_PAGE, 303)
    reply.delete_cookie(KEY_COOKIE)
    return reply


@router.get("/console/static/{name}")
async def static_file(request: Request, name: str) -> Response:
    reply = await _static.get_response(name, request.scope)
    reply.headers["cache-control"] = "no-cache"  # ask again, so that an upgrade shows at once
    return reply


@router.get("/console")
@router.get("/console/{rest:path}")
def no_page(request: Request) -> Response:
    if request.url.path.rstrip("/") == "/console":
        return RedirectResponse("/")
    raise NotFound(f"There is no page at {request.url.path}.")

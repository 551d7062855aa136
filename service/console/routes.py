"""The console's pages. None of them changes anything: their scripts call /v1 for that."""

import asyncio
import hmac
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles

from service.console.rendering import render
from service.database import Database
from service.database.ids import ID_PATTERN
from service.datasets import store
from service.datasets.options import ReadOptions
from service.datasets.store import DatasetDocument
from service.errors import Invalid, NotFound, Problem, TooLarge, Unauthorized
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
from service.web.validation import invalid

Cursor = Annotated[str | None, Query(pattern=ID_PATTERN)]
_static = StaticFiles(packages=[("service.console", "static")])

_RECENT = 5
_ITEMS_A_PAGE = 25
_COLUMNS_A_PAGE = 40
_PREVIEW_ROWS = 8
#: Anyone may post the login form, so it gets no more room than a key could need.
_LOGIN_BYTES = 16_384
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def _page(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    keyed = request.app.state.settings.api_key is not None
    html = render(template, path=request.url.path, keyed=keyed, **context)
    return HTMLResponse(html, status, _HEADERS)


class _PageRoute(APIRoute):
    """A route whose refusals are pages."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def in_words(request: Request) -> Response:
            problem: Problem
            try:
                return await handle(request)
            except RequestValidationError as error:
                problem = invalid([{**e, "loc": e["loc"][1:]} for e in error.errors()], None)
            except Problem as error:
                problem = error
            return _page(request, "problem.html", problem.status, problem=problem)

        return in_words


router = APIRouter(include_in_schema=False, route_class=_PageRoute)


@router.get("/")
def home(request: Request, db: Db, jobs: Jobs) -> Response:
    return _page(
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
    return _page(request, "datasets.html", datasets=datasets, options=ReadOptions, pages=pages)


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
    return _page(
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
    return _page(request, "models.html", models=models, name=name, pages=pages)


@router.get("/console/models/{ref}")
async def model_page(request: Request, ref: str, db: Db, cache: Cache) -> Response:
    model = await asyncio.to_thread(registry.get, db, ref)
    loaded = await cache.get(model.id)

    def draw() -> Response:
        versions, older = registry.page(db, _ITEMS_A_PAGE, name=model.name)
        dataset = _surviving(db, model.dataset)
        return _page(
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

    return await asyncio.to_thread(draw)


def _surviving(db: Database, dataset_id: str | None) -> DatasetDocument | None:
    """A model outlives its dataset, and an imported one never had it."""
    with suppress(NotFound):
        return store.get_dataset(db, dataset_id or "")
    return None


@router.get("/console/jobs")
def jobs_page(request: Request, jobs: Jobs, cursor: Cursor = None) -> Response:
    found, following = jobs.page(_ITEMS_A_PAGE, cursor)
    return _page(request, "jobs.html", jobs=found, pages={"cursor": cursor, "following": following})


@router.get("/console/jobs/{id}")
def job_page(request: Request, id: str, db: Db, jobs: Jobs) -> Response:
    job = jobs.get(id)
    return _page(request, "job.html", job=job, dataset=_surviving(db, job.spec.get("dataset")))


@router.get("/console/methods")
def methods_page(request: Request) -> Response:
    return _page(request, "methods.html", methods=list(map(catalogue.describe, METHODS)))


@router.get(LOGIN_PAGE)
def login_page(request: Request, settings: Config) -> Response:
    if settings.api_key is None:
        return RedirectResponse("/", 303)
    return _page(request, "login.html", refused=False)


@router.post(LOGIN_PAGE)
async def log_in(request: Request, settings: Config) -> Response:
    reply = RedirectResponse("/", 303)
    if settings.api_key is None:
        return reply
    try:
        body = await read_body(request.scope, request.receive, _LOGIN_BYTES)
    except TooLarge:
        body = b""
    key = dict(parse_qsl(body.decode("latin-1"))).get("key", "").strip()
    if not hmac.compare_digest(key.encode(), settings.api_key.get_secret_value().encode()):
        return _page(request, "login.html", Unauthorized.status, refused=True)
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

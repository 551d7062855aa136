"""The routes that list, show, move and delete models."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, cast

from fastapi import Depends, FastAPI, Path, Query, Request, Response
from pydantic import Field

from algorithms.core.catalogue import Task
from service.database import Database, blobs
from service.errors import Conflict, NotFound
from service.models import artifact, registry
from service.models.cache import ModelCache
from service.models.documents import AliasName, Identity, Model, ModelName, ModelSummary
from service.web.bodies import RequestModel, stream_body
from service.web.problems import problems
from service.web.replies import JsonReply, Page, Paging, download
from service.web.routing import api_router
from service.web.state import Config, Db


@asynccontextmanager
async def _lifespan(api: FastAPI) -> AsyncIterator[None]:
    api.state.models = cache = ModelCache(api.state.db, api.state.settings.model_cache_bytes)
    api.state.jobs.on_success.append(cache.refresh)
    cache.start()
    try:
        yield
    finally:
        cache.close()


router = api_router("Models", prefix="/v1/models", lifespan=_lifespan)


async def _cache(request: Request) -> ModelCache:
    return cast(ModelCache, request.app.state.models)


Cache = Annotated[ModelCache, Depends(_cache)]
Ref = Annotated[
    str,
    Path(
        description="A model's id, `name` (its newest version), `name@3` or `name@alias`.",
        openapi_examples={"fruit": {"value": "fruit"}, "tagger": {"value": "tagger"}},
    ),
]
Name = Annotated[
    ModelName, Path(description="The model's name.", openapi_examples={"fruit": {"value": "fruit"}})
]
AliasInPath = Annotated[AliasName, Path(openapi_examples={"production": {"value": "production"}})]
_FILE = {artifact.MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}


class AliasTarget(RequestModel):
    version: int = Field(ge=1, lt=10**9, examples=[1])


class Alias(Identity):
    """An alias, and the model that it points to."""

    alias: str


@router.get("", summary="List models")
def list_models(
    db: Db,
    paging: Paging,
    name: Annotated[ModelName | None, Query(description="Only this name's versions.")] = None,
    task: Annotated[Task | None, Query(description="Only models for this task.")] = None,
) -> Page[ModelSummary]:
    items, following = registry.page(db, paging.limit, paging.cursor, name=name, task=task)
    return Page(items=items, next=following)


@router.post(
    "",
    summary="Import a model's file",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def import_model(
    name: Annotated[ModelName, Query(description="It becomes this name's next version.")],
    request: Request,
    response: Response,
    db: Db,
    settings: Config,
    cache: Cache,
) -> Model:
    """The body is a file from `GET /v1/models/{ref}/artifact`, of this Tenfold or another."""
    pieces = stream_body(request.scope, request.receive, settings.max_upload_bytes)
    content = b"".join([piece async for piece in pieces])
    model = await asyncio.to_thread(_import, db, name, content)
    await asyncio.to_thread(cache.refresh)
    response.headers["location"] = f"{router.prefix}/{model.id}"
    return model


def _import(db: Database, name: str, content: bytes) -> Model:
    found = artifact.read_foreign(content)
    with blobs.stage(db, content) as blob, db.write() as connection:
        model_id = registry.add(connection, name, found, blob)
    return registry.get(db, model_id)


@router.get("/{ref}", summary="Get a model's details and metrics", responses=problems(NotFound))
def get_model(ref: Ref, db: Db, cache: Cache) -> Model:
    model = registry.get(db, ref)
    cache.refresh()  # whoever has seen a version must be answered by it
    return model


@router.get(
    "/{ref}/parameters",
    summary="See what a model learned",
    response_model=dict[str, object],
    responses=problems(NotFound),
)
async def get_parameters(ref: Ref, cache: Cache) -> Response:
    """Weights, rules, support vectors, components or transitions, in your own names and units."""
    model = await cache.get(ref)
    learned = await asyncio.to_thread(model.pipeline.describe)
    return JsonReply({"model": model.identity, **learned})


@router.get(
    "/{ref}/artifact",
    summary="Download a model as one file",
    response_class=Response,
    responses={200: {"description": "A safetensors file.", "content": _FILE}, **problems(NotFound)},
)
def download_model(ref: Ref, db: Db) -> Response:
    identity, blob_id = registry.file_of(db, ref)
    name = f"{identity.name}-{identity.version}.safetensors"
    return download(db, blob_id, artifact.MEDIA_TYPE, name)


@router.delete(
    "/{ref}", summary="Delete one version", status_code=204, responses=problems(NotFound, Conflict)
)
def delete_model(ref: Ref, db: Db, cache: Cache) -> None:
    registry.remove(db, ref)
    cache.refresh()


@router.put("/{name}/aliases/{alias}", summary="Promote or roll back", responses=problems(NotFound))
def set_alias(name: Name, alias: AliasInPath, target: AliasTarget, db: Db, cache: Cache) -> Alias:
    """Point `name@alias` at a version. No request fails meanwhile."""
    identity = registry.set_alias(db, name, alias, target.version)
    cache.refresh()
    return Alias(alias=alias, **identity.model_dump())


@router.delete(
    "/{name}/aliases/{alias}",
    summary="Delete an alias",
    status_code=204,
    responses=problems(NotFound),
)
def delete_alias(name: Name, alias: AliasInPath, db: Db, cache: Cache) -> None:
    registry.remove_alias(db, name, alias)
    cache.refresh()

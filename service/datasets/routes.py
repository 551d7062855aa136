"""The routes under /v1/datasets."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel

from service.datasets import formats, store
from service.datasets.options import ReadOptions
from service.datasets.reading import read_draft
from service.datasets.store import DatasetDocument
from service.datasets.upload import Upload, temporary_file
from service.errors import Conflict, NotFound, UnsupportedFormat
from service.web.bodies import stream_body
from service.web.problems import problems
from service.web.replies import Page, Paging
from service.web.routing import api_router
from service.web.state import Config, Db

router = api_router("Datasets", prefix="/v1/datasets")

# Reading takes several times a file's size in memory, so large files take turns.
_LARGE_BYTES = 64 * 2**20
_large_reads = ThreadPoolExecutor(1, thread_name_prefix="upload")

_FILE = {"type": "string", "format": "binary"}
_CSV = "width,height,fruit\n" + "".join(
    f"{7 + n % 4 / 4},{7 + n % 3 / 5},apple\n{5.5 + n % 3 / 4},{8.5 + n % 5 / 4},pear\n"
    for n in range(10)
)
_SENTENCES = [
    {"token": ["Dogs", "bark", "."], "tag": ["N", "V", "."]},
    {"token": ["The", "cat", "sleeps", "."], "tag": ["D", "N", "V", "."]},
    {"token": ["Cats", "chase", "the", "dog", "."], "tag": ["N", "V", "D", "N", "."]},
]
_BODY = {
    "required": True,
    "description": "The file, plain or gzipped: as the field `file` of a form, or as the body.",
    "content": {
        "text/csv": {"schema": {"type": "string"}, "example": _CSV},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        },
        "application/json": {
            "schema": {"anyOf": [{"type": "object"}, {"type": "array", "items": {}}]},
            "examples": {
                "sequences": {"summary": "Tagged sentences", "value": {"sequences": _SENTENCES}},
                "rows": {
                    "summary": "A table",
                    "value": [{"width": 7.5, "fruit": "apple"}, {"width": 5.5, "fruit": "pear"}],
                },
            },
        },
        "application/octet-stream": {"schema": _FILE},
    },
}


class Rows(BaseModel):
    rows: list[dict[str, bool | int | float | str | None]]


@router.post(
    "",
    status_code=201,
    summary="Upload a dataset",
    responses=problems(UnsupportedFormat),
    openapi_extra={"requestBody": _BODY},
)
async def upload_dataset(
    request: Request,
    response: Response,
    options: Annotated[ReadOptions, Query()],
    db: Db,
    settings: Config,
) -> DatasetDocument:
    """Reads CSV, JSON, JSON Lines, Parquet, xlsx, ARFF, LIBSVM, CoNLL, CoNLL-U or `iob2`, and
    replies with a profile of each column. Most files need no option; one that can be read in two
    ways is refused with the line and the option that settles it.
    """
    with temporary_file() as file:
        upload = Upload(file, request.headers.get("content-type", ""))
        await upload.receive(stream_body(request.scope, request.receive, settings.max_upload_bytes))

        def keep() -> DatasetDocument:
            file_name = upload.name or options.name
            draft = read_draft(Path(file.name), options, settings, file_name, upload.content_type)
            name = options.name or formats.stem(upload.name or "") or "dataset"
            return store.save_dataset(
                db, draft.rows, name, [column.profile for column in draft.typed]
            )

        pool = _large_reads if file.tell() > _LARGE_BYTES else None
        document = await asyncio.get_running_loop().run_in_executor(pool, copy_context().run, keep)
    response.headers["location"] = f"{router.prefix}/{document.id}"
    return document


@router.get("", summary="List the datasets")
def list_datasets(db: Db, paging: Paging) -> Page[DatasetDocument]:
    items, following = store.list_datasets(db, paging.limit, paging.cursor)
    return Page(items=items, next=following)


@router.get("/{id}", summary="Get a dataset's profile", responses=problems(NotFound))
def get_dataset(id: str, db: Db) -> DatasetDocument:
    """A name in place of the id stands for the newest dataset that has it."""
    return store.get_dataset(db, id)


@router.get("/{id}/rows", summary="Preview a dataset's rows", responses=problems(NotFound))
def get_rows(
    id: str,
    db: Db,
    limit: Annotated[int, Query(ge=1, le=10_000, description="The most rows to give.")] = 100,
    offset: Annotated[int, Query(ge=0, description="The number of rows to pass over.")] = 0,
) -> Rows:
    """The cells as they were read. In sequences, a row is a token."""
    return Rows.model_construct(rows=store.preview(db, id, offset, limit))


@router.delete(
    "/{id}", status_code=204, summary="Delete a dataset", responses=problems(NotFound, Conflict)
)
def delete_dataset(id: str, db: Db) -> None:
    """Its models keep working. A dataset that a queued or running job needs cannot be deleted."""
    store.delete_dataset(db, id)

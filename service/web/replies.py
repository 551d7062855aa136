"""Replies: strict JSON, pages of lists, and stored files."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import quote

import orjson
from fastapi import Depends, Query
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from service.database import Database, blobs
from service.database.ids import ID_PATTERN

Item = TypeVar("Item")


def dump_json(content: Any) -> bytes:
    """Strict JSON: NaN and the infinities become null. NumPy arrays and scalars are welcome."""
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


class JsonReply(JSONResponse):
    def render(self, content: Any) -> bytes:
        return dump_json(content)


class Page(BaseModel, Generic[Item]):
    items: list[Item] = Field(description="The newest first.")
    next: str | None = Field(description="The `cursor` of the next page; null on the last.")


@dataclass(frozen=True)
class PageRequest:
    limit: int
    cursor: str | None


async def _page_request(
    limit: Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")] = 100,
    cursor: Annotated[
        str | None, Query(pattern=ID_PATTERN, description="The `next` of the page before.")
    ] = None,
) -> PageRequest:
    return PageRequest(limit, cursor)


Paging = Annotated[PageRequest, Depends(_page_request)]


def download(db: Database, blob_id: str, media_type: str, file_name: str) -> StreamingResponse:
    """Stream a stored file. This queries the database, so call it in a thread."""
    quoted = quote(file_name, safe="")
    name = f'filename="{quoted}"' if quoted == file_name else f"filename*=utf-8''{quoted}"
    headers = {
        "content-length": str(blobs.size(db, blob_id)),
        "content-disposition": f"attachment; {name}",
    }
    return StreamingResponse(blobs.stream(db, blob_id), media_type=media_type, headers=headers)

"""Read request bodies within their limits."""

import re
from collections.abc import AsyncIterator
from itertools import accumulate
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from service.errors import Invalid, Problem, TooLarge

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_STRING = re.compile(rb'"[^"]*"')


class RequestModel(BaseModel):
    """The base of JSON requests: no unknown keys, no NaN, and docstrings as descriptions."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def header(scope: Scope, name: bytes) -> str:
    """The value of the header with this lower-case name, or an empty string."""
    for key, value in scope["headers"]:
        if key == name:
            return str(value, "latin-1")
    return ""


async def stream_body(
    scope: Scope, receive: Receive, limit: int, setting: str = "TENFOLD_MAX_UPLOAD_BYTES"
) -> AsyncIterator[bytes]:
    """The body's pieces. A declared length past `limit` is refused before anything is read."""
    declared, size, more = int(header(scope, b"content-length") or 0), 0, True
    while more and max(declared, size) <= limit:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        piece, more = message.get("body", b""), message.get("more_body", False)
        size += len(piece)
        if size <= limit:
            yield piece
    if max(declared, size) > limit:
        raise TooLarge(f"The body is over the limit of {limit:,} bytes, which {setting} sets.")


async def read_body(scope: Scope, receive: Receive, limit: int) -> bytes:
    """The whole body, which `limit` (the setting `max_request_bytes`) bounds."""
    pieces = stream_body(scope, receive, limit, "TENFOLD_MAX_REQUEST_BYTES")
    return b"".join([piece async for piece in pieces])


def parse_json(body: bytes, max_depth: int) -> Any:
    check_depth(body, max_depth)
    try:
        return orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Problem(f"The body is not valid JSON: {error.msg}, at {place}.") from None


def check_depth(text: bytes, max_depth: int) -> None:
    """Refuse JSON that nests too deeply, without parsing it."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = text.translate(_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    if len(marks) <= max_depth:
        return
    # Dropping "][" joins neighbours, which keeps the depth and leaves little of a table to walk.
    brackets = _STRING.sub(b"", marks).replace(b"][", b"")
    depths = accumulate(1 if mark == ord("[") else -1 for mark in brackets)
    if any(depth > max_depth for depth in depths):
        raise Invalid(
            f"The JSON nests deeper than {max_depth} levels, which TENFOLD_MAX_JSON_DEPTH sets."
        )

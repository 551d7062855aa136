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
_SHORT_BYTES = 8192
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


class _Body:
    """A body that arrives in pieces. A declared length past `limit` is refused at once."""

    __slots__ = ("_limit", "_receive", "_setting", "_size", "more")

    def __init__(self, scope: Scope, receive: Receive, limit: int, setting: str) -> None:
        self._receive, self._limit, self._setting = receive, limit, setting
        self._size, self.more = 0, True
        if int(header(scope, b"content-length") or 0) > limit:
            raise self._too_large()

    async def piece(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        piece: bytes = message.get("body", b"")
        self._size, self.more = self._size + len(piece), message.get("more_body", False)
        if self._size > self._limit:
            raise self._too_large()
        return piece

    def _too_large(self) -> TooLarge:
        return TooLarge(
            f"The body is over the limit of {self._limit:,} bytes, which {self._setting} sets."
        )


async def stream_body(scope: Scope, receive: Receive, limit: int) -> AsyncIterator[bytes]:
    """The pieces of an upload, which `limit` (the setting `max_upload_bytes`) bounds."""
    body = _Body(scope, receive, limit, "TENFOLD_MAX_UPLOAD_BYTES")
    while body.more:
        yield await body.piece()


async def read_body(scope: Scope, receive: Receive, limit: int) -> bytes:
    """The whole body, which `limit` (the setting `max_request_bytes`) bounds."""
    # No generator here: the event loop registers each one, which every prediction would pay for.
    body, pieces = _Body(scope, receive, limit, "TENFOLD_MAX_REQUEST_BYTES"), []
    while body.more:
        pieces.append(await body.piece())
    return b"".join(pieces)


def parse_json(body: bytes, max_depth: int) -> Any:
    check_depth(body, max_depth)
    try:
        return orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Problem(f"The body is not valid JSON: {error.msg}, at {place}.") from None


def check_depth(text: bytes, max_depth: int) -> None:
    """Refuse JSON that nests too deeply, without parsing it."""
    if len(text) < _SHORT_BYTES and text.count(b"[") + text.count(b"{") <= max_depth:
        return
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = text.translate(_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    # Dropping "][" joins neighbours, which keeps the depth and leaves little of a table to walk.
    brackets = _STRING.sub(b"", marks).replace(b"][", b"")
    depths = accumulate(1 if mark == ord("[") else -1 for mark in brackets)
    if any(depth > max_depth for depth in depths):
        raise Invalid(
            f"The JSON nests deeper than {max_depth} levels, which TENFOLD_MAX_JSON_DEPTH sets."
        )

"""`Idempotency-Key`: a repeated POST returns what the first one created.

The key is stored by the very transaction that inserts the dataset, job or model, so no crash or
race can leave one without the other. A request that creates nothing leaves no key, and can be
sent again. A repeat is answered as a GET of the first one's creation, so a job shows its present
state, and `?wait` works.
"""

import hashlib
import re
from contextvars import ContextVar
from typing import Any
from urllib.parse import parse_qsl, urlencode

from sqlalchemy import Connection, CursorResult, Insert, event, select
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.database import Database
from service.database.columns import Clock
from service.database.engine import upsert
from service.database.tables import datasets, idempotency_keys, jobs, models
from service.errors import Invalid, Problem
from service.settings import Settings
from service.web.bodies import header, stream_body
from service.web.problems import problem_reply

_MAX_KEY_LENGTH = 255


class _KeyTaken(Exception):
    """A concurrent request with the same key committed first."""


class _Keyed:
    """A request with a key. It hashes its body as the route reads it."""

    def __init__(self, key: str, scope: Scope, receive: Receive) -> None:
        self.key = key
        options = sorted(parse_qsl(scope["query_string"].decode("latin-1")))
        self.wait = [option for option in options if option[0] == "wait"]
        others = [option for option in options if option[0] != "wait"]
        self._hash = hashlib.sha256(repr((scope["path"], others)).encode())
        # A client draws a new multipart boundary each time it sends the same file.
        boundary = re.search(r'boundary="?([^";]+)', header(scope, b"content-type"))
        self._boundary = boundary[1].encode("latin-1") if boundary else b""
        self._unhashed = b""
        self._receive = receive

    async def receive(self) -> Message:
        message = await self._receive()
        data = (self._unhashed + message.get("body", b"")).replace(self._boundary, b"")
        # Hold back the end, where a boundary may have begun.
        cut = max(len(data) - len(self._boundary), 0)
        self._hash.update(data[:cut])
        self._unhashed = data[cut:]
        return message

    def fingerprint(self) -> bytes:
        return self._hash.digest()


_current: ContextVar[_Keyed | None] = ContextVar("keyed_request", default=None)


class Idempotency:
    def __init__(self, app: ASGIApp, db: Database, settings: Settings) -> None:
        self._app, self._db, self._settings = app, db, settings
        event.listen(db.engine, "after_execute", self._store_key, named=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        key = header(scope, b"idempotency-key") if scope.get("method") == "POST" else ""
        if not key:
            await self._app(scope, receive, send)
            return
        try:
            await self._run_once(_Keyed(key, scope, receive), scope, send)
        except Problem as problem:
            await problem_reply(scope, problem)(scope, receive, send)

    async def _run_once(self, request: _Keyed, scope: Scope, send: Send) -> None:
        if len(request.key) > _MAX_KEY_LENGTH:
            raise Invalid(f"An Idempotency-Key has at most {_MAX_KEY_LENGTH} characters.")
        if first := await run_in_threadpool(self._first_use, request.key):
            async for _ in stream_body(scope, request.receive, self._settings.max_upload_bytes):
                pass
        else:
            token = _current.set(request)
            try:
                await self._app(scope, request.receive, send)
                return
            except _KeyTaken:
                first = await run_in_threadpool(self._first_use, request.key)
            finally:
                _current.reset(token)
        if first.fingerprint != request.fingerprint():
            raise Invalid(
                "This Idempotency-Key was used for a different request; give each its own key."
            )
        await self._replay(request, first.location, scope, send)

    async def _replay(self, request: _Keyed, location: str, scope: Scope, send: Send) -> None:
        async def send_as_created(message: Message) -> None:
            if message.get("status") == 200:
                message["status"] = 202 if location.startswith("/v1/jobs/") else 201
                extra = [(b"location", location.encode()), (b"idempotent-replayed", b"true")]
                message["headers"] = [*message["headers"], *extra]
            await send(message)

        lookup = {"method": "GET", "path": location, "raw_path": location.encode()}
        lookup["query_string"] = urlencode(request.wait).encode()
        await self._app({**scope, **lookup}, request.receive, send_as_created)

    def _first_use(self, key: str) -> Any:
        keys = idempotency_keys
        with self._db.read() as connection:
            query = select(keys).where(keys.c.key == key, keys.c.expires > Clock())
            return connection.execute(query).first()

    def _store_key(
        self, conn: Connection, clauseelement: object, result: CursorResult[Any], **_: object
    ) -> None:
        """After each statement: if a keyed request has just created something, note what."""
        request = _current.get()
        if not (request and isinstance(clauseelement, Insert)):
            return
        table, keys = clauseelement.table, idempotency_keys
        if table not in (datasets, jobs, models):
            return
        created: Any = result.inserted_primary_key
        conn.execute(keys.delete().where(keys.c.expires <= Clock()))
        row = upsert(conn, keys).values(
            key=request.key,
            fingerprint=request.fingerprint(),
            location=f"/v1/{table.name}/{created.id}",
            expires=Clock() + self._settings.idempotency_seconds,
        )
        if not conn.scalar(row.on_conflict_do_nothing().returning(keys.c.key)):
            raise _KeyTaken

"""The outermost layer: request ids, access, last-resort errors, metrics and the request log.

Every prediction passes through here, so it is plain ASGI, and does everything in one pass.
"""

import itertools
import logging
import re
import secrets
from collections.abc import Awaitable, Mapping
from time import perf_counter

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from starlette.requests import ClientDisconnect
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.errors import Problem, Unauthorized
from service.logs import log, request_id
from service.web.access import LOGIN_PAGE, Access
from service.web.metrics import count_request
from service.web.problems import error_reply

_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
_PROBES = ("/healthz", "/readyz", "/metrics")
_CLIENT_LEFT = 499


class Gateway:
    """Wraps the API. A POST to a path template among `shortcuts` skips FastAPI altogether.

    A shortcut is an ASGI function. It finds `app` and `path_params` in its scope, and may raise a
    `Problem`.
    """

    def __init__(self, api: FastAPI, shortcuts: Mapping[str, ASGIApp]) -> None:
        self.api = api
        self._access = Access(api.state.settings)
        self._shortcuts = [(compile_path(path)[0], path, app) for path, app in shortcuts.items()]
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count(1))
        self._logs_everything = log.isEnabledFor(logging.DEBUG)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.api(scope, receive, send)
            return
        started = perf_counter()
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        given = headers.get(b"x-request-id")
        identity = given.decode() if given and _REQUEST_ID.fullmatch(given) else next(self._ids)
        request_id.set(identity)
        status = 0

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity.encode())]
            return send(message)

        shortcut, app = self._route(scope)
        try:
            self._access.check(method, path, headers)
            await app(scope, receive, send_with_id)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except Exception as error:
            reply = _refusal(scope, headers, error)
            if not status:
                await reply(scope, receive, send_with_id)

        seconds = perf_counter() - started
        route = shortcut or getattr(scope.get("route"), "path", "other")
        count_request(method, route, status, seconds)
        if status >= 400 or not (shortcut or path in _PROBES) or self._logs_everything:
            fields = {"method": method, "path": path, "status": status}
            log.info("request", extra={**fields, "ms": round(seconds * 1000, 2)})

    def _route(self, scope: Scope) -> tuple[str | None, ASGIApp]:
        if scope["method"] == "POST":
            for pattern, template, app in self._shortcuts:
                if match := pattern.match(scope["path"]):
                    scope["app"], scope["path_params"] = self.api, match.groupdict()
                    return template, app
        return None, self.api


def _refusal(scope: Scope, headers: dict[bytes, bytes], error: Exception) -> Response:
    wants_page = scope["method"] == "GET" and b"text/html" in headers.get(b"accept", b"")
    if isinstance(error, Unauthorized) and wants_page:
        return RedirectResponse(LOGIN_PAGE, 303)
    if not isinstance(error, Problem):
        log.error("request failed", exc_info=error)
    return error_reply(scope, error)

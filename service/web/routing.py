"""Routers whose routes refuse unknown options, and bound and explain their JSON bodies."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from service.errors import Invalid
from service.web.bodies import parse_json, read_body
from service.web.validation import invalid, unknown


def api_router(tag: str, **options: Any) -> APIRouter:
    """A router for one section of the explorer. `options` are those of `APIRouter`."""
    return APIRouter(tags=[tag], route_class=_StrictRoute, **options)


class _JsonRequest(Request):
    """A request whose body is JSON whatever its label, since `curl -d` calls everything a form."""

    def __init__(self, request: Request, body: bytes, max_depth: int) -> None:
        headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._body = body
        self._json = parse_json(body, max_depth) if body else None


class _StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        options = [
            field.alias
            for field in get_flat_params(self.dependant)
            if not isinstance(field.field_info, params.Path | params.Header | params.Cookie)
        ]
        body = self.body_field.field_info if self.body_field else None

        async def strictly(request: Request) -> Response:
            for name in request.query_params:
                if name not in options:
                    raise Invalid(unknown("query option", name, options))
            if body and not isinstance(body, params.Form):
                settings = request.app.state.settings
                text = await read_body(request.scope, request.receive, settings.max_request_bytes)
                request = _JsonRequest(request, text, settings.max_json_depth)
            try:
                return await handle(request)
            except RequestValidationError as error:
                # A location starts with "body", "query" or "path", which the name makes plain.
                errors = [{**each, "loc": each["loc"][1:]} for each in error.errors()]
                raise invalid(errors, body.annotation if body else None) from None

        return strictly

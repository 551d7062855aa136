"""Errors as RFC 9457 problem documents, on the wire and in the OpenAPI schema."""

import errno
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.types import Scope

from service.errors import Problem, Unavailable, suggestion
from service.logs import request_id
from service.web.replies import JsonReply

MEDIA_TYPE = "application/problem+json"

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    429: {"retry-after": "5"},
    503: {"retry-after": "1"},
}


class ProblemDocument(BaseModel):
    """What went wrong, in the form of RFC 9457."""

    type: str = Field(examples=["about:blank"])
    title: str
    status: int
    detail: str = Field(description="The cause, the place and the fix.")
    instance: str = Field(description="The path of the request.")


def speaks_v2(path: str) -> bool:
    """Whether the path belongs to the Open Inference Protocol, which has its own form of error."""
    return path == "/v2" or path.startswith("/v2/")


def problems(*kinds: type[Problem]) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that may raise these."""
    schema = {"$ref": f"#/components/schemas/{ProblemDocument.__name__}"}
    return {
        kind.status: {"description": kind.title, "content": {MEDIA_TYPE: {"schema": schema}}}
        for kind in kinds
    }


def problem_reply(scope: Scope, problem: Problem) -> Response:
    return _reply(scope, problem.status, problem.title, str(problem), _HEADERS.get(problem.status))


def error_reply(scope: Scope, error: Exception) -> Response:
    """The reply to any exception. An unexpected one may quote data, so its message stays here."""
    if isinstance(error, OSError) and error.errno in _DISK_FULL:
        error = Unavailable(f"The service could not write to its disk: {error.strerror}.")
    if isinstance(error, Problem):
        return problem_reply(scope, error)
    detail = f"Tenfold failed unexpectedly. Its log has the cause, under {request_id.get()}."
    return _reply(scope, 500, "Internal error", detail, None)


def _reply(
    scope: Scope, status: int, title: str, detail: str, headers: Mapping[str, str] | None
) -> Response:
    path = scope["path"]
    detail = detail.encode(errors="replace").decode()
    if speaks_v2(path):
        return JsonReply({"error": detail}, status, headers)
    document = ProblemDocument(
        type="about:blank", title=title, status=status, detail=detail, instance=path
    )
    return JsonReply(document.model_dump(), status, headers, MEDIA_TYPE)


def handle_problems(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    @app.exception_handler(Exception)
    async def ours(request: Request, error: Exception) -> Response:
        return error_reply(request.scope, error)

    @app.exception_handler(HTTPException)
    async def the_routers(request: Request, error: HTTPException) -> Response:
        path, detail = request.scope["path"], error.detail
        if error.status_code == HTTPStatus.NOT_FOUND:
            detail = f"There is nothing at {path}.{suggestion(path, app.openapi()['paths'])}"
        elif error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            detail = f"{path} does not take {request.method}; /docs lists what it takes."
        title = HTTPStatus(error.status_code).phrase.capitalize()
        return _reply(request.scope, error.status_code, title, detail, error.headers)

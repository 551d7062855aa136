"""Turn a template into a page, and a refusal into one too."""

from collections.abc import Callable, Coroutine
from functools import cache
from typing import TYPE_CHECKING, Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from service.console import charts, forms, wording
from service.errors import Problem
from service.web.validation import invalid

if TYPE_CHECKING:
    from jinja2 import Environment

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


@cache
def _templates() -> "Environment":
    """Made for the first page, so that a service whose console nobody opens never loads Jinja."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(wording.FILTERS)
    templates.globals.update(charts=charts, forms=forms, wording=wording, zip=zip)
    return templates


def render(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    keyed = request.app.state.settings.api_key is not None
    page = _templates().get_template(template).render(context, path=request.url.path, keyed=keyed)
    return HTMLResponse(page, status, _HEADERS)


class PageRoute(APIRoute):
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
            return render(request, "problem.html", problem.status, problem=problem)

        return in_words

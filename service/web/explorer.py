"""The OpenAPI schema and Swagger UI, served with nothing from other hosts."""

from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

from service.errors import Forbidden, Invalid, Problem, TooLarge, Unauthorized, Unavailable
from service.web.access import needs_no_key
from service.web.problems import MEDIA_TYPE, ProblemDocument, problems, speaks_v2

_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Repeating a request under the same key returns what the first one created.",
    "schema": {"type": "string", "maxLength": 255},
}
_V2_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}


class Api(FastAPI):
    """Adds to the schema what the layers around the routes do."""

    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        components = schema.setdefault("components", {})
        if "securitySchemes" not in components:
            components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            models = components.setdefault("schemas", {})
            models[ProblemDocument.__name__] = ProblemDocument.model_json_schema()
            models.pop("HTTPValidationError", None)
            models.pop("ValidationError", None)
            for path, operations in schema["paths"].items():
                for method, operation in operations.items():
                    _complete(path, method, operation)
        return schema


def _complete(path: str, method: str, operation: dict[str, Any]) -> None:
    replies = operation["responses"]
    kinds: list[type[Problem]] = [Forbidden, Invalid]
    if not needs_no_key(path):
        kinds += [Unauthorized, Unavailable]
        operation["security"] = [{"key": []}, {}]
    if "requestBody" in operation:
        kinds += [Problem, TooLarge]
    replies.update({str(status): reply for status, reply in problems(*kinds).items()})
    operation["responses"] = dict(sorted(replies.items()))
    if method == "post" and replies.keys() & {"201", "202"}:
        operation.setdefault("parameters", []).append(_IDEMPOTENCY_KEY)
    for reply in replies.values():
        if speaks_v2(path) and MEDIA_TYPE in reply.get("content", ()):
            reply["content"] = {"application/json": {"schema": _V2_ERROR}}


def add_explorer(app: FastAPI) -> None:
    app.mount("/docs/static", StaticFiles(packages=[("fastapi_swagger", "resources")]))

    @app.get("/docs", include_in_schema=False)
    async def explorer() -> Response:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title=f"{app.title} API",
            swagger_js_url="docs/static/swagger-ui-bundle.js",
            swagger_css_url="docs/static/swagger-ui.css",
            swagger_favicon_url="docs/static/favicon-32x32.png",
            swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        )

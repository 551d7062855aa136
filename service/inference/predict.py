"""The route that predicts for rows."""

from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Body, Query
from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema
from starlette.types import Scope

from service.datasets.options import TableOptions
from service.datasets.reading import read_rows
from service.errors import Invalid, NotFound, TooLarge, UnsupportedFormat
from service.inference.transport import JSON_HEADERS, Headers, answering
from service.models.cache import Loaded
from service.models.documents import Identity
from service.models.routes import Ref
from service.pipelines.table.pipeline import TablePipeline
from service.settings import Settings
from service.web.bodies import RequestModel, header, parse_json
from service.web.problems import problems
from service.web.replies import dump_json
from service.web.routing import api_router
from service.web.validation import invalid, unknown

PATH = "/v1/models/{ref}/predict"
router = api_router("Predict")

_CELL = {"type": ["number", "string", "boolean", "null"]}
_ROW = {
    "anyOf": [{"type": "object", "additionalProperties": _CELL}, {"type": "array", "items": _CELL}]
}
_FILES = {
    "text/csv": {"schema": {"type": "string"}, "example": "width,height\n7.5,7.2\n5.8,9.1\n"},
    "application/vnd.apache.parquet": {"schema": {"type": "string", "format": "binary"}},
}
#: What clients call a body when they are not told what it is.
_UNLABELLED = ("", "application/x-www-form-urlencoded", "text/plain", "application/octet-stream")


class PredictRequest(RequestModel):
    rows: list[Annotated[Any, WithJsonSchema(_ROW)]]
    """Each is an object of features, or an array in the order of the model's `features`."""
    explain: bool = False
    """Add the reasons for each prediction."""


class PredictOptions(TableOptions):
    explain: bool = Field(False, description="Add the reasons, when the body is a file.")


class Predictions(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    model: Identity
    predictions: list[bool | int | float | str]
    classes: list[bool | int | float | str] = []
    """The order of each row of `probabilities` or `scores`. Absent in regression."""
    probabilities: list[list[float]] = []
    scores: list[float] | list[list[float]] = []
    """From models without probabilities. With two classes, one a row: that of the second."""
    log_density: list[float] = []
    """From mixtures."""
    explanations: list[dict[str, Any]] = []
    warnings: list[str]


def table_pipeline(model: Loaded) -> TablePipeline:
    if not isinstance(model.pipeline, TablePipeline):
        name = model.identity["name"]
        raise Invalid(f"'{name}' tags sequences. Call POST /v1/models/{name}/tag-sequence.")
    return model.pipeline


def check_row_count(n_rows: int, settings: Settings) -> None:
    if n_rows > settings.max_request_rows:
        raise TooLarge(
            f"The request has {n_rows:,} rows, over the limit of {settings.max_request_rows:,} "
            "that TENFOLD_MAX_REQUEST_ROWS sets. Upload them, and call batch-predict."
        )


def _options(query: bytes) -> PredictOptions:
    given = dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True))
    for name in given.keys() - PredictOptions.model_fields.keys():
        raise Invalid(unknown("query option", name, list(PredictOptions.model_fields)))
    try:
        return PredictOptions.model_validate(given)
    except ValidationError as error:
        raise invalid(error.errors(), PredictOptions) from None


def _json_request(body: bytes, settings: Settings) -> PredictRequest:
    content = parse_json(body, settings.max_json_depth)
    try:
        request = PredictRequest.model_validate(
            {"rows": content} if type(content) is list else content
        )
    except ValidationError as error:
        if isinstance(content, dict) and "rows" not in content and "row" not in content:
            advice = str(invalid(error.errors(), PredictRequest))
            raise Invalid(f'The body must look like {{"rows": [{{…}}]}}. {advice}') from None
        raise invalid(error.errors(), PredictRequest) from None
    check_row_count(len(request.rows), settings)
    return request


def _is_json(body: bytes, media_type: str) -> bool:
    if media_type in _UNLABELLED:
        return body[:64].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in b"{["
    return media_type == "application/json"


def _predict(model: Loaded, body: bytes, scope: Scope, settings: Settings) -> tuple[bytes, Headers]:
    pipeline = table_pipeline(model)
    media_type = header(scope, b"content-type").partition(";")[0].strip().lower()
    options = _options(scope["query_string"]) if scope["query_string"] else None
    explain = options is not None and options.explain
    if _is_json(body, media_type) and not (options and options.model_fields_set - {"explain"}):
        request = _json_request(body, settings)
        reply = pipeline.reply(request.rows, request.explain or explain)
    elif media_type.startswith("multipart/"):
        raise UnsupportedFormat("Send the file as the body itself: curl --data-binary @FILE.")
    else:
        rules, noticed = pipeline.encoder.rules, list[str]()
        frame = read_rows(body, media_type, rules, options, settings, noticed)
        reply = pipeline.reply(frame, explain)
        reply["warnings"][:0] = noticed
    return dump_json({"model": model.identity, **reply}), JSON_HEADERS


shortcut = answering(_predict)


@router.post(
    PATH,
    summary="Predict for rows",
    response_model=Predictions,
    responses=problems(NotFound, UnsupportedFormat),
    openapi_extra={"requestBody": {"content": _FILES}},
)
def predict(
    ref: Ref,
    request: Annotated[PredictRequest, Body(examples=[{"rows": [{"width": 7.5, "height": 7.2}]}])],
    options: Annotated[PredictOptions, Query()],
) -> None:
    """Keys match the features by name, and extra keys are ignored. `null` is a missing value.

    The body may also be a CSV, Parquet, JSON Lines or xlsx file, which the query options describe.
    \f
    This declares the route for the schema. The gateway hands its requests to `shortcut`.
    """

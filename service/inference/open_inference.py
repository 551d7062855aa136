"""The Open Inference Protocol (KServe V2) over REST: tensors to rows, and answers to tensors."""

from typing import Annotated, Any

from fastapi import Body, Depends, Path
from pydantic import BaseModel, Field, ValidationError
from starlette.types import Scope

from algorithms.core.arrays import Array, Json
from service import __version__
from service.datasets.names import match_names
from service.errors import Invalid, NotFound, listing
from service.inference import tensors
from service.inference.predict import check_row_count
from service.inference.tensors import Datatype, Tensor, Values, listed
from service.inference.transport import JSON_HEADERS, Headers, answering
from service.models import registry
from service.models.cache import Loaded
from service.models.routes import Cache, Ref
from service.pipelines.base import Pipeline
from service.settings import Settings
from service.web import probes
from service.web.bodies import check_depth, header
from service.web.problems import problems
from service.web.replies import dump_json
from service.web.routing import api_router
from service.web.state import Db
from service.web.validation import invalid

MODEL_PATHS = ("/v2/models/{ref}", "/v2/models/{ref}/versions/{version}")
router = api_router("Open Inference Protocol", responses=problems(NotFound))

_JSON_LENGTH = b"inference-header-content-length"
_OUTPUTS = ("predictions", "probabilities", "scores", "log_density")
_INPUT_TYPES: dict[str, Datatype] = {"numeric": "FP64", "boolean": "BOOL"}


class WantedOutput(BaseModel):
    name: str
    parameters: Json | None = None


class InferRequest(BaseModel):
    id: str | None = None
    parameters: Json | None = None
    inputs: list[Tensor] = Field(min_length=1)
    outputs: list[WantedOutput] | None = None


class InferReply(BaseModel):
    model_name: str
    model_version: str
    id: str = ""
    parameters: Json | None = None
    outputs: list[Tensor]


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "tenfold"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(BaseModel):
    name: str = "tenfold"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


def _parsed(body: bytes, scope: Scope, settings: Settings) -> tuple[InferRequest, memoryview]:
    length = header(scope, _JSON_LENGTH) or str(len(body))
    if not (length.isdecimal() and len(length) < 20 and int(length) <= len(body)):
        raise Invalid(f"Inference-Header-Content-Length must be within the {len(body)} bytes sent.")
    text = body[: int(length)]
    check_depth(text, settings.max_json_depth)
    try:
        # Unlike the other routes' parser, this takes the bare NaN that tritonclient sends.
        return InferRequest.model_validate_json(text), memoryview(body)[len(text) :]
    except ValidationError as error:
        raise invalid(error.errors(), InferRequest) from None


def _rows(pipeline: Pipeline, inputs: list[Tensor], binary: memoryview) -> Values:
    """One tensor for each feature, or a single one with a column for each."""
    columns: dict[str, Values] = {}
    for tensor in inputs:
        if tensor.name in columns:
            raise tensor.fault("is given twice")
        columns[tensor.name], binary = tensors.take_values(tensor, binary)
    if binary:
        raise Invalid(f"The body has {len(binary)} bytes of binary data that no input claims.")
    first, values = inputs[0], columns[inputs[0].name]
    if first.shape[1:] == [0]:
        raise first.fault("has no columns")
    if len(inputs) == 1 and first.shape:
        features = [feature["name"] for feature in pipeline.features()]
        width = first.shape[-1] if len(first.shape) == 2 or len(features) > 1 else 1
        if width != 1 or not match_names(columns, features):
            if not isinstance(values, list):
                return values.reshape(-1, width or 1)
            return [values[start : start + width] for start in range(0, len(values), width or 1)]
    for tensor in inputs:
        if tensor.shape[1:] not in ([], [1]) or len(columns[tensor.name]) != len(values):
            raise tensor.fault(f"must have the shape [{len(values)}] or [{len(values)}, 1]")
    rows = zip(*map(listed, columns.values()), strict=True)
    return [dict(zip(columns, cells, strict=True)) for cells in rows]


def _answers(pipeline: Pipeline, request: Json) -> tuple[dict[str, Array], Json]:
    """The outputs for a request in the pipeline's own form, and the whole reply."""
    reply = pipeline.reply(**request)
    found = {"predictions": reply["sequences"][0]["tags"]} if "sequences" in reply else reply
    return {name: tensors.as_array(found[name]) for name in _OUTPUTS if name in found}, reply


def _as_sequence(pipeline: Pipeline, rows: list[Any]) -> Json:
    """To a tagger, the rows are the tokens of one sequence."""
    if rows and isinstance(rows[0], dict):
        return {name: [row[name] for row in rows] for name in rows[0]}
    names = [feature["name"] for feature in pipeline.features()]
    if rows and len(rows[0]) != len(names):
        raise Invalid(f"Send a row for each token, and a column for each of {listing(names)}.")
    return {name: [row[position] for row in rows] for position, name in enumerate(names)}


def _infer(model: Loaded, body: bytes, scope: Scope, settings: Settings) -> tuple[bytes, Headers]:
    request, binary = _parsed(body, scope, settings)
    pipeline, options = model.pipeline, request.parameters or {}
    check_row_count(max(request.inputs[0].shape[:1], default=1), settings)
    rows = _rows(pipeline, request.inputs, binary)
    tagging = pipeline.estimator.task == "tagging"
    answers, reply = _answers(
        pipeline,
        {"sequences": [_as_sequence(pipeline, listed(rows))]} if tagging else {"rows": rows},
    )

    # MLServer's pandas codec can decode only outputs that have one value a row.
    framed = options.get("content_type") == "pd"
    wanted = request.outputs or [
        WantedOutput(name=n) for n in (_OUTPUTS[:1] if framed else answers)
    ]
    outputs, contents = [], []
    for each in wanted:
        if each.name not in answers:
            raise Invalid(f"There is no output {each.name[:200]!r}, only {listing(answers)}.")
        in_binary = (each.parameters or {}).get("binary_data", options.get("binary_data_output"))
        tensor, content = tensors.output(each.name, answers[each.name], bool(in_binary))
        outputs.append(tensor)
        contents.append(content)

    # The protocol's parameters are scalars, so a list goes as its JSON text.
    notes = {
        key: dump_json(reply[key]).decode() for key in ("classes", "warnings") if reply.get(key)
    }
    text = dump_json(
        {
            "model_name": model.identity["name"],
            "model_version": str(model.identity["version"]),
            **({} if request.id is None else {"id": request.id}),
            "parameters": notes | ({"content_type": "pd"} if framed else {}),
            "outputs": outputs,
        }
    )
    if all("data" in tensor for tensor in outputs):
        return text, JSON_HEADERS
    headers = [(b"content-type", b"application/octet-stream"), (_JSON_LENGTH, b"%d" % len(text))]
    return b"".join([text, *contents]), headers


shortcut = answering(_infer)


@router.get("/v2", summary="Describe the server")
def server_metadata() -> ServerMetadata:
    return ServerMetadata(version=__version__)


@router.get("/v2/health/live", summary="Whether the server is up")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get(
    "/v2/health/ready", summary="Whether the server is ready", dependencies=[Depends(probes.ready)]
)
async def server_ready() -> dict[str, bool]:
    return {"ready": True}


async def _newest(ref: Ref, cache: Cache) -> Loaded:
    return await cache.get(ref)


async def _versioned(
    ref: Ref, version: Annotated[str, Path(description="A number or an alias.")], cache: Cache
) -> Loaded:
    return await cache.get(f"{ref}@{version}")


def _metadata(model: Loaded, db: Db) -> ModelMetadata:
    name, pipeline = model.identity["name"], model.pipeline
    answers, _ = _answers(pipeline, pipeline.example())
    with db.read() as connection:
        versions = registry.versions(connection, name)
    return ModelMetadata(
        name=name,
        versions=list(map(str, versions)),
        inputs=[
            TensorMetadata(
                name=f["name"], datatype=_INPUT_TYPES.get(f["type"], "BYTES"), shape=[-1, 1]
            )
            for f in pipeline.features()
        ],
        outputs=[
            TensorMetadata(name=name, datatype=tensors.datatype_of(a), shape=[-1, *a.shape[1:]])
            for name, a in answers.items()
        ],
    )


_EXAMPLE = {"inputs": [{"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [7.5, 7.2]}]}


def _declare(path: str, find: Any, suffix: str) -> None:
    """The routes of a model, or of one of its versions."""

    @router.get(path, summary=f"Describe a {suffix}", name=f"{suffix}_metadata")
    def metadata(model: Annotated[Loaded, Depends(find)], db: Db) -> ModelMetadata:
        return _metadata(model, db)

    @router.get(f"{path}/ready", summary=f"Whether a {suffix} is ready", name=f"{suffix}_ready")
    async def ready(model: Annotated[Loaded, Depends(find)]) -> dict[str, str | bool]:
        return {"name": model.identity["name"], "ready": True}

    @router.post(
        f"{path}/infer",
        summary=f"Predict with a {suffix}",
        name=f"{suffix}_infer",
        response_model=InferReply,
        dependencies=[Depends(find)],
    )
    def infer(request: Annotated[InferRequest, Body(examples=[_EXAMPLE])]) -> None:
        """Send one `[N, D]` tensor in the order of the features, or one tensor for each feature.
        \f
        This declares the route for the schema. The gateway hands its requests to `shortcut`.
        """


_declare(MODEL_PATHS[0], _newest, "model")
_declare(MODEL_PATHS[1], _versioned, "version")

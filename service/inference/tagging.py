"""The route that tags sequences."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import Body
from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema
from starlette.types import Scope

from algorithms.core.arrays import Json
from algorithms.sequence.corpus import Corpus
from algorithms.sequence.tagger import Tagger
from service.errors import Invalid, NotFound, TooLarge
from service.inference.transport import JSON_HEADERS, Headers, answering
from service.models.cache import Loaded
from service.models.documents import Identity
from service.models.routes import Ref
from service.pipelines.tagging.pipeline import TaggingPipeline
from service.settings import Settings
from service.web.bodies import RequestModel, parse_json
from service.web.problems import problems
from service.web.replies import dump_json
from service.web.routing import api_router
from service.web.validation import invalid

PATH = "/v1/models/{ref}/tag-sequence"
router = api_router("Predict")

Tag = str | int | float | bool
_CELLS = {
    "type": "array",
    "items": {"type": ["string", "number", "boolean", "object", "array", "null"]},
}
_SEQUENCE = {"anyOf": [_CELLS, {"type": "object", "additionalProperties": _CELLS}]}
#: A reply may hold this many tags and probabilities for each row that a request may have.
_VALUES_A_ROW = 10
#: A sequence is tagged whole, so a model with more scores than this a token takes shorter ones.
_PLAIN_CELLS = 48
#: An explanation is about as much work as this many values.
_EXPLANATION_VALUES = 100


class TagRequest(RequestModel):
    sequences: list[Annotated[Any, WithJsonSchema(_SEQUENCE)]] | None = None
    """Each is an array of tokens, or an object of columns as in a dataset."""
    texts: list[str] | None = None
    """In place of `sequences`: raw text, which is split as the training data was."""
    known_tags: list[list[Tag | None] | None] | None = None
    """For each sequence, a tag or null for each token. All probabilities are then given these."""
    marginals: bool = False
    """Add each tag's probability at each token."""
    filtered: bool = False
    """Add each tag's probability given only the tokens so far."""
    n_best: int | None = Field(None, ge=1)
    """Add this many of the most probable taggings."""
    explain: bool = False
    """Add the strongest features behind each token's tag."""
    constrain: bool = True
    """Keep to the sequences that the tag scheme (IOB1, IOB2, BIOES or BMES) allows."""


class _Described(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Span(_Described):
    label: str
    start: int
    end: int
    """The token after its last."""
    text: str
    confidence: float
    """The probability of the whole span: its label and both of its ends."""
    start_char: int | None = None
    """With `texts`: where it starts, in Unicode code points."""
    end_char: int | None = None


class Alternative(_Described):
    tags: list[Tag]
    log_probability: float


class TaggedSequence(_Described):
    tokens: list[Any]
    tags: list[Tag]
    log_probability: float
    """log P(tags | tokens), among the taggings that the scheme and `known_tags` allow."""
    log_likelihood: float | None = None
    """From a hidden Markov model: log P(tokens)."""
    spans: list[Span]
    offsets: list[tuple[int, int]] = []
    """With `texts`: where each token starts and ends."""
    marginals: list[dict[str, float]] = []
    filtered: list[dict[str, float]] = []
    alternatives: list[Alternative] = []
    """The best first."""
    explanations: list[dict[str, Any]] = []
    """For each token, its `score` as a `base` (the transition) plus `contributions`."""


class Taggings(BaseModel):
    model: Identity
    sequences: list[TaggedSequence]
    warnings: list[str]


def _request(body: bytes, settings: Settings) -> Json:
    """The keys of a valid request."""
    content = parse_json(body, settings.max_json_depth)
    # The usual request has nothing for the schema to check.
    usual = type(content) is dict and len(content) == 1 and type(content.get("sequences")) is list
    request: Json = content if usual else _validated(content, settings)
    count = len(request.get("sequences") or request.get("texts") or ())
    if count > settings.max_request_rows:
        raise _too_large(f"The request has {count:,} sequences", settings.max_request_rows)
    return request


def _validated(content: Any, settings: Settings) -> Json:
    try:
        request = TagRequest.model_validate(content)
    except ValidationError as error:
        raise invalid(error.errors(), TagRequest) from None
    if (request.sequences is None) == (request.texts is None):
        raise Invalid('Send either {"sequences": [["Dogs", "bark"]]} or {"texts": ["Dogs bark."]}.')
    if (request.n_best or 0) > settings.max_n_best:
        raise Invalid(
            f"'n_best' is over the limit of {settings.max_n_best}, which TENFOLD_MAX_N_BEST sets."
        )
    if (size := sum(map(len, request.texts or ()))) > settings.max_request_rows * _VALUES_A_ROW:
        raise _too_large(
            f"The texts have {size:,} characters", settings.max_request_rows * _VALUES_A_ROW
        )
    return vars(request)


def _too_large(what: str, limit: int) -> TooLarge:
    return TooLarge(
        f"{what}, over the limit of {limit:,} that follows from TENFOLD_MAX_REQUEST_ROWS. "
        "Send fewer at a time, or upload them and call batch-predict."
    )


def _check_size(request: Json, tagger: Tagger, settings: Settings, corpus: Corpus) -> None:
    n_tokens, n_tags = corpus.n_tokens, len(tagger.tags_)
    longest = settings.max_sequence_length * _PLAIN_CELLS // max(tagger.token_cells, _PLAIN_CELLS)
    if n_tokens > longest and (lengths := np.diff(corpus.edges)).max() > longest:
        raise TooLarge(
            f"Sequence {lengths.argmax()} has {lengths.max():,} tokens, over the limit of "
            f"{longest:,} that TENFOLD_MAX_SEQUENCE_LENGTH sets for this model. Split it."
        )
    values = n_tokens + corpus.edges.size
    if len(request) > 1:
        each = 1 + n_tags * (request["marginals"] + request["filtered"]) + (request["n_best"] or 0)
        values *= each + _EXPLANATION_VALUES * request["explain"]
    if values > (limit := settings.max_request_rows * _VALUES_A_ROW):
        raise _too_large(f"The reply would hold {values:,} values", limit)


def _tag(model: Loaded, body: bytes, scope: Scope, settings: Settings) -> tuple[bytes, Headers]:
    pipeline = model.pipeline
    if not isinstance(pipeline, TaggingPipeline):
        name = model.identity["name"]
        raise Invalid(f"'{name}' is a model of tables. Call POST /v1/models/{name}/predict.")
    if scope["query_string"]:
        raise Invalid("This route takes no query options. Put them in the JSON body.")
    request = _request(body, settings)
    check = partial(_check_size, request, pipeline.estimator, settings)
    reply = pipeline.reply(check=check, **request)
    return dump_json({"model": model.identity, **reply}), JSON_HEADERS


shortcut = answering(_tag)


@router.post(PATH, summary="Tag sequences", response_model=Taggings, responses=problems(NotFound))
def tag_sequence(
    ref: Ref,
    request: Annotated[
        TagRequest, Body(examples=[{"texts": ["The ferry sails to Lisbon on Monday."]}])
    ],
) -> None:
    """The most probable tags of each sequence, and the spans that they spell.
    \f
    This declares the route for the schema. The gateway hands its requests to `shortcut`.
    """

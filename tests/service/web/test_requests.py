import json
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, ValidationError

from service.errors import Invalid
from service.web.bodies import RequestModel, check_depth
from service.web.validation import invalid


class Tree(RequestModel):
    type: Literal["tree"]
    max_depth: int = Field(default=3, ge=1)


class Line(RequestModel):
    type: Literal["line"]


class Spec(RequestModel):
    target: str
    algorithm: Annotated[Tree | Line, Field(discriminator="type")] | None = None
    features: list[str] = Field(default=[])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"tagret": "y"}, "Unknown key 'tagret'. Did you mean 'target'? 'target' is required."),
        ({"target": "y", "zzz": 1}, "Choose from 'target', 'algorithm', 'features'."),
        ({"target": "y", "features": ["a", 1]}, "'features[1]': Input should be a valid string"),
        ({"algorithm": {"type": "tre"}}, "Unknown type 'tre'. Did you mean 'tree'?"),
        ({"algorithm": {}}, "'algorithm' needs the key 'type'."),
        (
            {"algorithm": {"type": "tree", "maxdepth": 2}},
            "Unknown key 'algorithm.maxdepth'. Did you mean 'max_depth'?",
        ),
        (
            {"algorithm": {"type": "tree", "max_depth": 0}},
            "'algorithm.max_depth': Input should be greater than or equal to 1, not 0.",
        ),
    ],
)
def test_validation_names_the_field_and_the_nearest_key(spec, message):
    with pytest.raises(ValidationError) as refusal:
        Spec.model_validate(spec)
    assert message in str(invalid(refusal.value.errors(), Spec))


def depth_of(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


tricky = st.text('[]{}"\\a', max_size=5)
documents = st.recursive(tricky, lambda inner: st.lists(inner) | st.dictionaries(tricky, inner))


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(documents)
def test_depth_is_measured_exactly_whatever_the_strings_hold(document):
    text, depth = json.dumps([document]).encode(), 1 + depth_of(document)
    check_depth(text, depth)
    with pytest.raises(Invalid):
        check_depth(text, depth - 1)


@pytest.mark.parametrize(
    ("request_line", "body", "status", "detail"),
    [
        ("GET /v1/job", None, 404, "Did you mean '/v1/jobs'?"),
        ("DELETE /v1/jobs", None, 405, "does not take DELETE"),
        ("GET /v1/jobs?limt=1", None, 422, "Unknown query option 'limt'. Did you mean 'limit'?"),
        ("GET /v1/jobs?cursor=next", None, 422, "'cursor'"),
        ("GET /v1/jobs/job_1?wait=301", None, 422, "'wait'"),
        ("GET /v1/jobs/job_1?wait=nan", None, 422, "'wait'"),
        ("GET /v1/jobs/a%00b", None, 422, "NUL"),
        ("POST /puppets", b'{\n"a": NaN}', 400, "line 2, column 6"),
        ("POST /puppets", b'{"a": "\xff"}', 400, "UTF-8"),
        ("POST /puppets", b"[" * 5000, 422, "TENFOLD_MAX_JSON_DEPTH"),
        ("POST /puppets", b"", 422, "The body is required."),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_a_problem_document(puppets, request_line, body, status, detail):
    reply = puppets.client.request(*request_line.split(), content=body)
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.status_code == reply.json()["status"] == status
    assert detail in reply.json()["detail"]


@pytest.mark.sqlite_only
def test_a_body_past_the_limit_is_refused_with_or_without_a_length(puppets):
    body = b" " * (puppets.settings["max_request_bytes"] - 1) + b"[]"
    for content in (body, iter([body[:10], body[10:]])):
        reply = puppets.client.post("/puppets", content=content)
        assert reply.status_code == 413
        assert "TENFOLD_MAX_REQUEST_BYTES" in reply.json()["detail"]


@pytest.mark.sqlite_only
def test_json_is_taken_under_the_label_that_curl_gives_it(puppets):
    headers = {"content-type": "application/x-www-form-urlencoded"}
    reply = puppets.client.post("/puppets", content=b'{"refuse": "no"}', headers=headers)
    assert reply.json()["spec"] == {"refuse": "no"}


@pytest.mark.sqlite_only
def test_errors_under_v2_have_that_protocols_form(client):
    assert list(client.get("/v2/nothing").json()) == ["error"]


@pytest.mark.sqlite_only
def test_the_explorer_needs_no_other_host(client):
    page = client.get("/docs").text
    assert "://" not in page
    assert '"validatorUrl": null' in page
    for name in ("swagger-ui-bundle.js", "swagger-ui.css"):
        assert client.get(f"/docs/static/{name}").status_code == 200


@pytest.mark.sqlite_only
def test_the_schema_documents_keys_problems_and_idempotency(client):
    text = client.get("/openapi.json").text
    upload = json.loads(text)["paths"]["/v1/datasets"]["post"]
    assert {"key": []} in upload["security"]
    assert list(upload["responses"]["422"]["content"]) == ["application/problem+json"]
    assert [p["name"] for p in upload["parameters"]].count("Idempotency-Key") == 1
    assert "ValidationError" not in text

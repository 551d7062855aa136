"""Requests drawn from the OpenAPI schema get no 5xx, and replies that the schema allows."""

import subprocess
import sys

import pytest

from tests.support.api import ok, orchard, train, upload

pytestmark = pytest.mark.sqlite_only
_CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)
# Some requests reach real things, so that replies other than 404 are checked too.
_CONFIG = """
[parameters]
"query.wait" = 0

[[operations]]
include-path-regex = "tag-sequence$"
parameters = { ref = "tagger" }

[[operations]]
include-path-regex = "^/v[12]/models/.ref.(/(predict|parameters|infer|ready|evaluate|artifact))?$"
exclude-method = "DELETE"
parameters = { ref = "fruit" }
"""


def test_every_route_has_a_summary_and_typed_errors(client):
    for path, operations in ok(client.get("/openapi.json"))["paths"].items():
        for operation in operations.values():
            assert operation["summary"], path
            assert "content" in operation["responses"]["422"], path


def test_schemathesis_finds_no_fault(new_service, tmp_path):
    service = new_service()
    client, table = service.client, orchard().select("width", "height", "fruit")
    train(
        client,
        upload(client, table, name="dataset"),
        "logistic_regression",
        target="fruit",
        name="fruit",
    )
    train(client, upload(client, "Dogs B-NP\nbark B-VP\n", format="conll"), "hmm", name="tagger")
    (tmp_path / "schemathesis.toml").write_text(_CONFIG)
    options = [
        "--checks",
        _CHECKS,
        "--phases",
        "examples,fuzzing",
        "--max-examples",
        "15",
        "--seed",
        "0",
    ]
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{service.url}/openapi.json",
        *options,
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr

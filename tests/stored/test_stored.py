"""What each release stored opens, whole, and gives the answers that it gave then."""

import gzip
import json
from pathlib import Path

import pytest

from algorithms.core.estimator import ESTIMATORS
from service import offline
from tests.stored.make import ask
from tests.support.api import ok

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/tenfold.db.gz"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def expected_of(release):
    return json.loads(gzip.decompress((release / "expected.json.gz").read_bytes()))


def request_for(name, expected):
    return expected["requests"]["tagging" if name.endswith("tagging") else "table"]


def assert_holds(found, stored, place=""):
    """Later releases may add keys, and another processor may round the last digits otherwise."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(stored, list):
        for number, pair in enumerate(zip(found, stored, strict=True)):
            assert_holds(*pair, f"{place}[{number}]")
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=1e-6, abs=1e-9), place
    else:
        assert (type(found), found) == (type(stored), stored), place


def test_every_method_has_a_stored_model():
    stored = {path.stem for release in RELEASES for path in release.glob("*.safetensors")}
    assert stored == {f"{method}-{task}" for method in ESTIMATORS for task in ESTIMATORS[method]}


@each_release
def test_model_files_give_the_same_answers(release):
    expected = expected_of(release)
    for name, answer in expected["answers"].items():
        model = offline.load(release / f"{name}.safetensors")
        call = model.tag if name.endswith("tagging") else model.predict
        assert_holds(call(**request_for(name, expected)), answer, name)


@each_release
def test_the_database_opens_whole(release, start_service, tmp_path):
    (tmp_path / "tenfold.db").write_bytes(gzip.decompress((release / "tenfold.db.gz").read_bytes()))
    client, expected = start_service(home=tmp_path).client, expected_of(release)
    for path, document in expected["documents"].items():
        assert_holds(ok(client.get(f"/v1/{path}")), document, path)
    for path, text in expected["files"].items():
        assert client.get(f"/v1/{path}").text == text
    for name, answer in expected["answers"].items():
        assert_holds(ask(client, name, request_for(name, expected)), answer, name)

import copy
import random

import numpy as np
import pytest

from service import offline
from service.errors import Invalid
from service.models import artifact
from tests.support.api import (
    ORCHARD_FEATURES,
    fresh_name,
    ok,
    orchard,
    predict,
    refusal,
    train,
    upload,
)
from tests.support.pipelines import trained


@pytest.fixture(scope="module")
def content():
    return artifact.write(trained(orchard(), "gbdt", target="grade", features=ORCHARD_FEATURES))


def test_a_downloaded_model_answers_alike_when_imported_and_in_python(client, tmp_path):
    model = train(
        client, upload(client, orchard()), "gbdt", target="grade", features=ORCHARD_FEATURES
    )
    path = tmp_path / "model.safetensors"
    path.write_bytes(client.get(f"/v1/models/{model['name']}/artifact").content)
    reply = client.post("/v1/models", params={"name": fresh_name()}, content=path.read_bytes())
    imported, rows = ok(reply), model["example"]["rows"]
    assert reply.status_code == 201
    assert {key for key in model if model[key] != imported[key]} == {"id", "name", "created_at"}
    expected = predict(client, model, rows, explain=True)
    del expected["model"]
    assert offline.load(path).predict(rows, explain=True) == expected
    assert predict(client, imported, rows)["probabilities"] == expected["probabilities"]


@pytest.mark.sqlite_only
def test_a_damaged_file_is_refused_and_leaves_nothing(client, content):
    name, flipped = fresh_name(), bytearray(content)
    flipped[-20] ^= 1
    for damaged, cause in [
        (b"", "safetensors"),
        (content[:-9], "safetensors"),
        (bytes(flipped), "checksum"),
    ]:
        assert cause in refusal(client.post("/v1/models", params={"name": name}, content=damaged))
    assert ok(client.get("/v1/models", params={"name": name}))["items"] == []


def test_a_newer_format_is_refused_with_the_advice_to_upgrade(content):
    manifest, tensors = artifact.unpack(content)
    with pytest.raises(Invalid, match="Upgrade Tenfold"):
        artifact.read(artifact.pack(manifest | {"format_version": 999}, tensors))


def places(tree):
    """Every (container, key) of a JSON tree, but only the ends of a long list."""
    keys = tree if isinstance(tree, dict) else {0, len(tree) - 1} if tree else ()
    for key in keys:
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def test_a_file_that_contradicts_itself_is_refused_or_else_still_answers(content):
    original, tensors = artifact.unpack(content)
    rng, refused = random.Random(0), 0
    for _ in range(400):
        manifest, changed = copy.deepcopy(original), dict(tensors)
        if rng.random() < 0.7:
            holder, key = rng.choice(list(places(manifest["pipeline"])))
            holder[key] = rng.choice([None, -1, 10**9, 0.5, "x", [], {}, True, ["x", "x"]])
        else:
            name = rng.choice(sorted(tensors))
            array = tensors[name]
            changed[name] = rng.choice(
                [array[:-1], array.astype(np.int16), array[::-1].copy(), array[None]]
            )
        try:
            found = artifact.read_foreign(artifact.pack(manifest, changed))
        except Invalid:
            refused += 1
        else:
            assert len(found.pipeline.reply(**found.pipeline.example())["predictions"]) == 1
    assert refused > 200

"""Made-up tagged sentences, and the call that tags."""

import json
import random

from tests.support.api import ok, upload

_SHIPS = ["Sea Swift", "Aurora", "North Star", "St. Kilda"]
_PLACES = ["Lisbon", "New York", "Oslo", "Cape Town"]
_FRAMES = [
    "SHIP sailed to LOC .",
    "SHIP did n't like LOC",
    "in LOC we met SHIP .",
    "well-known SHIP left",
]


def sentences(n=60, seed=0):
    """Sequences with the columns token, pos and tag (IOB2)."""
    rng, made = random.Random(seed), []
    for _ in range(n):
        rows = []
        for slot in rng.choice(_FRAMES).split():
            if names := {"SHIP": _SHIPS, "LOC": _PLACES}.get(slot):
                words = rng.choice(names).split()
                rows += [(word, "NNP", f"{'BI'[k > 0]}-{slot}") for k, word in enumerate(words)]
            else:
                rows.append((slot, "X", "O"))
        made.append(
            dict(zip(("token", "pos", "tag"), map(list, zip(*rows, strict=True)), strict=True))
        )
    return made


def upload_sequences(client, sequences):
    return upload(client, json.dumps({"sequences": sequences}), format="json")


def tag_reply(client, model, **body):
    return client.post(f"/v1/models/{model['id']}/tag-sequence", json=body, timeout=120)


def tag(client, model, sequence=None, text=None, **options):
    """The answer for one sequence, or for one text."""
    body = {"sequences": [sequence]} if text is None else {"texts": [text]}
    return ok(tag_reply(client, model, **body, **options))["sequences"][0]

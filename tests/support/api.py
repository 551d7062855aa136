"""The calls that most tests of the service begin with."""

import io
import secrets

import numpy as np
import polars as pl


def ok(reply):
    assert reply.is_success, reply.text
    return reply.json()


def refusal(reply, status=422):
    """The `detail` of a problem with this status."""
    assert reply.status_code == status, reply.text
    return reply.json()["detail"]


def fresh_name():
    return f"m{secrets.token_hex(4)}"


def upload(client, content, **options):
    """Upload a path, a frame, a dict of columns or the text of a file. Returns the dataset's id."""
    if isinstance(content, dict):
        content = pl.DataFrame(content)
    if isinstance(content, pl.DataFrame):
        content, options = parquet(content), {"format": "parquet", **options}
    if isinstance(content, str | bytes):
        return ok(client.post("/v1/datasets", params=options, content=content))["id"]
    file = {"file": (content.name, content.read_bytes())}
    return ok(client.post("/v1/datasets", params=options, files=file))["id"]


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def submit(client, dataset, algorithm, **spec):
    """The reply to a training request that waits for its job. `algorithm` may be just a type."""
    algorithm = {"type": algorithm} if isinstance(algorithm, str) else algorithm
    spec = {"dataset": dataset, "algorithm": algorithm, "name": fresh_name(), **spec}
    return client.post("/v1/train?wait=300", json=spec, timeout=310)


def succeeded(reply):
    job = ok(reply)
    assert job["status"] == "succeeded", job
    return job


def train(client, dataset, algorithm, **spec):
    """Train, and return the model."""
    job = succeeded(submit(client, dataset, algorithm, **spec))
    return ok(client.get(f"/v1/models/{job['model']}"))


def predict(client, model, rows, **options):
    ref = model if isinstance(model, str) else model["id"]
    return ok(client.post(f"/v1/models/{ref}/predict", json={"rows": rows, **options}, timeout=120))


def job_on(client, model, route, **body):
    """The reply to `evaluate` or `batch-predict`, once the job has ended."""
    return client.post(f"/v1/models/{model['id']}/{route}?wait=300", json=body, timeout=310)


def orchard(n=120, seed=0):
    """A made-up table with a column of each type, gaps, and three possible targets."""
    rng = np.random.default_rng(seed)
    width, wood = rng.normal(7, 1, n).round(2), rng.choice(["oak", "elm", "ash"], n)
    level = width + (wood == "oak") + rng.normal(0, 0.6, n)
    days = np.datetime64("2024-01-01") + rng.integers(0, 700, n)
    words = np.where(level > 7.3, "large and heavy", "small and light")
    return pl.DataFrame(
        {
            "width": width,
            "height": [
                None if k % 9 == 0 else h for k, h in enumerate(rng.normal(8, 2, n).round(2))
            ],
            "wood": wood,
            "ripe": rng.random(n) > 0.5,
            "picked": days,
            "note": [
                f"a {w} fruit from the tree in row {k}"
                for k, w in enumerate(rng.permutation(words))
            ],
            "fruit": np.where(level > 7.3, "apple", "pear"),
            "grade": np.array(["low", "mid", "top"])[np.digitize(level, [6.8, 7.8])],
            "price": (level * 10).round(1),
        }
    )


ORCHARD_FEATURES = ["width", "height", "wood", "ripe", "picked", "note"]

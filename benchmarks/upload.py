"""Time the upload of a large CSV, profiled and stored, beside `polars.read_csv` on the same file.

    python -m benchmarks.upload [--megabytes 100] [--kinds numeric mixed …] [--json]

It also reports the service's peak memory, and the slowest prediction that it gave meanwhile.
"""

import argparse
import http.client
import json
import tempfile
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import timed
from tests.support.services import Service

MUST, GOAL = 6, 3
_BLOCK_ROWS = 50_000


def numeric(random: np.random.Generator, _first: int) -> pl.DataFrame:
    values = random.normal(size=(_BLOCK_ROWS, 28)).round(6)
    return pl.DataFrame(values).with_columns(label=random.integers(2, size=_BLOCK_ROWS))


def mixed(random: np.random.Generator, first: int) -> pl.DataFrame:
    """A business export: an id, times, categories, integers, amounts with gaps, and a comment."""
    n = _BLOCK_ROWS

    def choice(values: list[str]) -> pl.Series:
        return pl.Series(values).gather(random.integers(len(values), size=n))

    words = [f"word{number}" for number in range(300)]
    seconds = pl.Series(random.integers(1_600_000_000, 1_700_000_000, size=n))
    return pl.DataFrame(
        {
            "order_id": np.arange(first, first + n),
            "placed": pl.from_epoch(seconds).dt.strftime("%Y-%m-%d %H:%M:%S"),
            "region": choice(["North", "South", "East", "West", "NA"]),
            "city": choice([f"Town {number}" for number in range(2000)]),
            "product": choice([f"SKU-{number:05}" for number in range(20_000)]),
            "quantity": random.integers(1, 50, size=n),
            "price": random.lognormal(3, 1, size=n).round(2),
            "discount": pl.Series(random.random(n).round(2)).scatter(np.arange(0, n, 7), None),
            "weight": random.normal(10, 2, size=n).round(4),
            "paid": random.random(n) < 0.9,
            "comment": choice(words) + ", " + choice(words) + " and " + choice(words),
        }
    )


def categories(random: np.random.Generator, first: int) -> pl.DataFrame:
    """The same export with only its numbers, categories and truth values."""
    return mixed(random, first).drop("placed", "comment")


def gaps(random: np.random.Generator, first: int) -> pl.DataFrame:
    """Numbers as R writes them, with NA in a fifth of the cells."""
    return pl.DataFrame(
        cells.cast(str).set(pl.Series(random.random(_BLOCK_ROWS) < 0.2), "NA")
        for cells in numeric(random, first).drop("label")
    )


def prose(random: np.random.Generator, _first: int) -> pl.DataFrame:
    """Reviews of thirty words, with accents, quotes and line breaks."""
    words = pl.Series("".join(random.choice(list("abcdefghé"), 2 + n % 7)) for n in range(5000))
    text = pl.repeat("", _BLOCK_ROWS, eager=True)
    for joint in ["", ", ", ' "so" ', "\n"] + [" "] * 26:
        text += joint + words.gather(random.integers(len(words), size=_BLOCK_ROWS))
    return pl.DataFrame({"text": text, "stars": random.integers(1, 6, size=_BLOCK_ROWS)})


def codes(random: np.random.Generator, _first: int) -> pl.DataFrame:
    """Columns in which little repeats: ids, addresses and postal codes."""
    return pl.DataFrame(
        {
            "uuid": [random.bytes(16).hex() for _ in range(_BLOCK_ROWS)],
            "email": [f"user{n}@example.com" for n in random.integers(10**6, size=_BLOCK_ROWS)],
            "zip": [f"{n:05}" for n in random.integers(10**5, size=_BLOCK_ROWS)],
            "amount": random.normal(size=_BLOCK_ROWS),
        }
    )


KINDS = {make.__name__: make for make in (numeric, categories, mixed, gaps, prose, codes)}


def write(path: Path, kind: str, megabytes: int) -> None:
    random, rows = np.random.default_rng(0), 0
    with path.open("wb", buffering=0) as file:
        while file.tell() < megabytes * 1e6:
            KINDS[kind](random, rows).write_csv(file, include_header=not rows)
            rows += _BLOCK_ROWS


def upload(service: Service, path: Path) -> None:
    """By `sendfile`, so that the client takes no CPU from the service."""
    with closing(http.client.HTTPConnection("127.0.0.1", service.port)) as connection:
        connection.putrequest("POST", "/v1/datasets?format=csv")
        connection.putheader("content-length", str(path.stat().st_size))
        connection.endheaders()
        with path.open("rb") as file:
            connection.sock.sendfile(file)
        reply = connection.getresponse()
        if reply.status != 201:
            raise RuntimeError(reply.read().decode())


def watched_upload(service: Service, path: Path) -> dict[str, float]:
    """One more upload, while a small model is asked for a prediction every 20 ms."""
    client, process = service.client, psutil.Process(service.process.pid)
    table = client.post("/v1/datasets", content="x,y\n" + "1,a\n2,b\n" * 10).json()
    spec = {"dataset": table["id"], "target": "y", "name": "probe"}
    client.post("/v1/train?wait=300", json=spec | {"algorithm": {"type": "naive_bayes"}})

    def predict() -> None:
        client.post("/v1/models/probe/predict", json={"rows": [[1]]}).raise_for_status()

    predict()
    slowest, peak = 0.0, 0
    sender = threading.Thread(target=upload, args=(service, path))
    sender.start()
    while sender.is_alive():
        slowest, peak = max(slowest, timed(predict)[0]), max(peak, process.memory_info().rss)
        sender.join(0.02)
    return {"slowest_predict_seconds": slowest, "peak_bytes": peak}


def measure(kind: str, megabytes: int, repeats: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        write(path, kind, megabytes)
        peer = min(timed(lambda: pl.read_csv(path))[0] for _ in range(repeats))
        with closing(Service(Path(folder), log_level="error")) as service:
            service.start()
            watched = watched_upload(service, path)
            ours = min(timed(lambda: upload(service, path))[0] for _ in range(repeats))
        size = path.stat().st_size
    times = {"seconds": ours, "polars_seconds": peer, "ratio": ours / peer}
    return {"kind": kind, "bytes": size, **times, "must": MUST, "goal": GOAL, **watched}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true", help="print a JSON object for each file")
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        row = measure(kind, arguments.megabytes, arguments.repeats)
        text = (
            f"{kind}, {row['bytes'] / 1e6:.0f} MB: {row['seconds']:.2f} s, {row['ratio']:.1f}× "
            f"polars.read_csv ({row['polars_seconds']:.2f} s); peak {row['peak_bytes'] / 1e6:.0f} "
            f"MB; slowest prediction {row['slowest_predict_seconds'] * 1000:.0f} ms"
        )
        print(json.dumps(row) if arguments.json else text, flush=True)


if __name__ == "__main__":
    main()

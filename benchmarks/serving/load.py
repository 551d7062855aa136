"""Put one request to a server on loopback: over and over with wrk, or a few times for its best."""

import http.client
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import timed
from tests.support.services import Service, environment

_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = io.open("{body}", "rb"):read("*a")
function done(summary, latency)
  local failed = summary.errors.status + summary.errors.read + summary.errors.timeout
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e6, failed)
end
"""


class Load(NamedTuple):
    requests_a_second: float
    p99_seconds: float


def hammer(port: int, path: str, body: Any, seconds: int = 3, connections: int = 16) -> Load:
    """`wrk -t1`, after a second's warm-up. Any failed request is an error."""
    with tempfile.TemporaryDirectory() as folder:
        script, content = Path(folder, "post.lua"), Path(folder, "body.json")
        content.write_text(json.dumps(body))
        script.write_text(_SCRIPT.replace("{body}", str(content)))
        for duration in (1, seconds):
            options = ["-t1", f"-c{connections}", f"-d{duration}s", "-s", script]
            command = ["wrk", *options, f"http://127.0.0.1:{port}{path}"]
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rate, p99, failed = map(float, printed.splitlines()[-1].split())
    if failed:
        raise RuntimeError(f"{failed:.0f} requests to {path} failed")
    return Load(rate, p99)


def post(port: int, path: str, content: bytes, headers: dict[str, str] | None = None) -> bytes:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", path, content, headers or {"content-type": "application/json"})
        reply = connection.getresponse()
        answer = reply.read()
    if reply.status >= 300:
        raise RuntimeError(f"{path}: {answer[:300]!r}")
    return answer


def command(service: Service, *arguments: object, stdin: bytes = b"") -> Callable[[], object]:
    """A function that runs this `tenfold` command against the service."""
    line = [sys.executable, "-m", "service", *map(str, arguments)]
    variables = environment({"url": service.url})
    return lambda: subprocess.run(line, env=variables, input=stdin, check=True, capture_output=True)


def best_seconds(work: Callable[[], object], repeats: int = 5, patience: float = 2.0) -> float:
    """The least time of up to `repeats` runs; no more are begun after `patience` seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        times.append(timed(work)[0])
    return min(times)

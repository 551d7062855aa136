"""The command line's calls to a running service."""

import io
import mimetypes
import os
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import httpx
import orjson

from service.cli.display import complain, progress_bars

Json = dict[str, Any]

#: Exit codes. Typer's for a wrong command line is 2.
REFUSED, UNREACHABLE, INTERRUPTED = 1, 3, 130
_CONNECT_SECONDS = 5


def fail(message: str, code: int = REFUSED) -> SystemExit:
    complain(message)
    return SystemExit(code)


def model_path(ref: str) -> str:
    return f"/v1/models/{quote(ref, safe='@')}"


def media_type(path: Path) -> str:
    mimetypes.add_type("application/x-ndjson", ".jsonl")
    return mimetypes.guess_type(path.name)[0] or "application/octet-stream"


class Client:
    def __init__(self, url: str | None = None) -> None:
        self.url = (url or os.environ.get("TENFOLD_URL") or "http://127.0.0.1:8000").rstrip("/")
        key = os.environ.get("TENFOLD_API_KEY") or os.environ.get("TENFOLD_PREDICT_KEY")
        self._http = httpx.Client(
            headers={b"authorization": f"Bearer {key}".encode()} if key else None,
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            # Loading the trusted certificates would take longer than most commands do.
            verify=self.url.startswith("https:"),
        )
        weakref.finalize(self, self._http.close)

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """A successful reply; otherwise the command ends with one line that says why."""
        try:
            with self._http.stream(method, self.url + path, **options) as reply:
                if not reply.is_success:
                    reply.read()
                    ours = "problem+json" in reply.headers.get("content-type", "")
                    other = f"{self.url} answered {reply.status_code}. Is it a Tenfold service?"
                    raise fail(reply.json()["detail"] if ours else other)
                yield reply
        except (
            httpx.ConnectError,
            httpx.ConnectTimeout,
            httpx.UnsupportedProtocol,
            httpx.InvalidURL,
        ):
            advice = "Start one with `tenfold serve`, or set TENFOLD_URL."
            raise fail(f"No service answers at {self.url}. {advice}", UNREACHABLE) from None
        except httpx.TransportError as error:
            raise fail(f"The connection to {self.url} broke: {error}", UNREACHABLE) from None

    def call(self, method: str, path: str, **options: Any) -> Json:
        with self.stream(method, path, **options) as reply:
            document: Json = orjson.loads(reply.read() or "{}")
        return document

    def items(self, path: str, most: int, **filters: str | None) -> list[Json]:
        """Up to `most` items of a list, from as many pages as that takes."""
        found: list[Json] = []
        query: Json = {name: value for name, value in filters.items() if value is not None}
        while len(found) < most:
            page = self.call("GET", path, params=query | {"limit": min(most - len(found), 1000)})
            found += page["items"]
            if page["next"] is None:
                break
            query["cursor"] = page["next"]
        return found

    def upload(self, path: Path, options: Json) -> Json:
        """Make a dataset of a file, or of standard input if the path is `-`."""
        with progress_bars() as bars:
            if str(path) == "-":
                source: IO[bytes] = io.BytesIO(sys.stdin.buffer.read())
            else:
                source = bars.open(path, "rb", description="uploading")
            with source:
                file = {"file": ("stdin" if str(path) == "-" else path.name, source)}
                return self.call("POST", "/v1/datasets", params=options, files=file)

    def finish(self, job: Json) -> Json:
        """Follow a job until it has succeeded. Ctrl-C cancels it."""
        path = f"/v1/jobs/{job['id']}"
        try:
            with progress_bars() as bars, self.stream("GET", f"{path}/events") as events:
                bar = bars.add_task(job["status"], total=1)
                for line in events.iter_lines():
                    if line.startswith("data:"):
                        job = orjson.loads(line.removeprefix("data:"))
                        stage = job["stage"] or job["status"]
                        bars.update(bar, completed=job["progress"], description=stage)
        except KeyboardInterrupt:
            self.call("POST", f"{path}/cancel")
            raise fail("The job was cancelled.", INTERRUPTED) from None
        if job["status"] != "succeeded":
            raise fail(job["error"] or f"The job {job['id']} is {job['status']}.")
        return job

    def discard(self, dataset: Json) -> None:
        """Delete a dataset that a command uploaded for itself, if the service still answers."""
        with suppress(httpx.TransportError):
            self._http.delete(f"{self.url}/v1/datasets/{dataset['id']}")

    def score_into(self, model: str, dataset: Json, output: Path) -> list[str]:
        """Write a batch job's result to `output`, and discard the dataset. Returns the warnings."""
        request = {"dataset": dataset["id"], "format": output.suffix.lower().removeprefix(".")}
        try:
            job = self.finish(self.call("POST", f"{model_path(model)}/batch-predict", json=request))
            with (
                self.stream("GET", f"/v1/jobs/{job['id']}/result") as reply,
                output.open("wb") as file,
            ):
                file.writelines(reply.iter_bytes())
        except OSError as error:
            raise fail(f"Cannot write {output}: {error.strerror}.") from None
        finally:
            self.discard(dataset)
        return [*dataset["warnings"], *job["result"]["warnings"]]

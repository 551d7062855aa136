"""Real `tenfold serve` and `tenfold worker` processes, which can be killed and started again."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from service.database import Database
from service.settings import Settings
from tests.support.servers import free_port, until

ROOT = Path(__file__).parents[2]
#: Tests share their cores, so jobs keep their priority, and compile only the kernels they use.
DEFAULTS = {"warm_up": False, "job_niceness": 0, "log_level": "debug"}
PUPPET = "tests.support.puppet"
_INHERITED = ("TENFOLD_CACHE", "TENFOLD_THREADS")


def environment(settings):
    """This process's environment, with its own TENFOLD_ settings replaced by `settings`."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("TENFOLD_") or k in _INHERITED}
    given = {f"TENFOLD_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
    return kept | given | {"PYTHONPATH": str(ROOT)}


class Command:
    """A running `tenfold` command, with its output in a file."""

    def __init__(self, arguments, settings, log_file, module="service"):
        self.settings = settings
        self.log_file = log_file
        self.arguments = arguments
        self._module = module
        self.process = None

    def launch(self):
        command = [sys.executable, "-m", self._module, *map(str, self.arguments)]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                command, env=environment(self.settings), stdout=log, stderr=log
            )

    def family(self):
        """The process and all its descendants."""
        with suppress(psutil.NoSuchProcess):
            if self.process and self.process.poll() is None:
                parent = psutil.Process(self.process.pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def kill(self):
        """`kill -9` of the main process alone."""
        self.process.kill()
        self.process.wait()

    def stop(self):
        """SIGTERM, and wait for the exit."""
        self.process.terminate()
        self.process.wait(120)

    def close(self):
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        if self.process:
            self.process.wait()

    def log(self):
        return self.log_file.read_text()

    def events(self, name):
        """The complete log lines with this event, parsed."""
        lines = self.log().split("\n")[:-1]
        return [json.loads(line) for line in lines if f'"event":"{name}"' in line]


class Service(Command):
    """`tenfold serve` with its `url`, an httpx `client` that has the key, and its `db`."""

    def __init__(self, folder, *, processes=1, module="service", **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        settings = {"home": folder / "home", **DEFAULTS, **settings}
        arguments = ["serve", "--port", self.port, "--processes", processes]
        super().__init__(arguments, settings, folder / "serve.log", module)
        self.db = Database(
            Settings(home=settings["home"], database_url=settings.get("database_url"))
        )
        key = settings.get("api_key")
        self.client = httpx.Client(
            base_url=self.url,
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=330,
            trust_env=False,
            # The server closes idle connections; a client that reuses one just then would fail.
            limits=httpx.Limits(keepalive_expiry=1),
            verify=False,
        )
        self.workers = []

    def start(self):
        """Start, or start again on the same port and database, and wait until it answers."""
        self.launch()
        until(self._answers)
        return self

    def restart(self):
        self.stop()
        self.start()

    def add_worker(self, arguments=("worker",), settings=None):
        log_file = self.log_file.with_name(f"worker-{len(self.workers)}.log")
        worker = Command(arguments, settings or self.settings, log_file, self._module)
        self.workers.append(worker)
        worker.launch()
        return worker

    def close(self):
        for worker in self.workers:
            worker.close()
        super().close()
        self.client.close()
        self.db.close()

    def _answers(self):
        assert self.process.poll() is None, f"The service did not start:\n{self.log()}"
        with suppress(httpx.TransportError):
            return self.client.get("/healthz").is_success
        return False

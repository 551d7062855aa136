"""Start the peers on loopback, with telemetry off. The two model servers get their own Pythons."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.servers import free_port, until
from tests.support.services import ROOT

GLUE = Path(__file__).with_name("glue.py")
REQUIREMENTS = {
    # OpenTelemetry's instrumentation has only pre-releases, among which pip may find no match.
    "mlserver": [
        "mlserver==1.7.1",
        "mlserver-sklearn==1.7.1",
        *(f"opentelemetry-instrumentation-{part}==0.67b1" for part in ("fastapi", "grpc")),
    ],
    "bentoml": ["bentoml==1.4.40", "scikit-learn", "pandas"],
}
_HOST = "127.0.0.1"


def _programs(peer: str) -> Path:
    programs = ROOT / ".peers" / peer / "bin"
    if not (programs / peer).exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
    return programs


@contextmanager
def _running(command: list, folder: Path, port: int, probe: str, **variables: str) -> Iterator[int]:
    def is_ready() -> bool:
        if server.poll() is not None:
            raise RuntimeError((folder / "log").read_text())
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{_HOST}:{port}{probe}", trust_env=False).is_success
        return False

    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(
            command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log, process_group=0
        )
    try:
        until(is_ready)
        yield port
    finally:
        # BentoML's worker leaves its parent's process group, so go by descent.
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(server.pid)
            for process in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


def _fit(python: Path | str, table: Path, folder: Path) -> None:
    subprocess.run([python, GLUE, "numbers", table, folder / "model.joblib"], check=True)


def by_hand(table: Path, folder: Path) -> AbstractContextManager[int]:
    _fit(sys.executable, table, folder)
    port, app = free_port(), "benchmarks.serving.peers.by_hand:app"
    options = ["--host", _HOST, "--port", str(port), "--no-access-log", "--no-proxy-headers"]
    command = [sys.executable, "-m", "uvicorn", app, *options]
    return _running(command, folder, port, "/openapi.json", PYTHONPATH=str(ROOT))


def mlserver(table: Path, folder: Path) -> AbstractContextManager[int]:
    programs, port = _programs("mlserver"), free_port()
    _fit(programs / "python", table, folder)
    server = {"host": _HOST, "http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
    (folder / "settings.json").write_text(
        json.dumps(server | {"parallel_workers": 0, "debug": False})
    )
    model = {"name": "numbers", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "model-settings.json").write_text(
        json.dumps(model | {"parameters": {"uri": "model.joblib"}})
    )
    command = [programs / "mlserver", "start", "."]
    return _running(command, folder, port, "/v2/models/numbers/ready", PYTHONPATH="")


def bentoml(table: Path, folder: Path) -> AbstractContextManager[int]:
    programs, port = _programs("bentoml"), free_port()
    _fit(programs / "python", table, folder)
    shutil.copy(GLUE.with_name("bento.py"), folder)
    command = [
        programs / "bentoml",
        "serve",
        "bento:Classifier",
        "--host",
        _HOST,
        "--port",
        str(port),
    ]
    private = {
        "BENTOML_DO_NOT_TRACK": "True",
        "BENTOML_HOME": str(folder / "home"),
        "PYTHONPATH": "",
    }
    return _running(command, folder, port, "/readyz", **private)

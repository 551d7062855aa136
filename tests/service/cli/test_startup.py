import subprocess
import sys

import pytest

from service.cli.serve import serve
from service.cli.worker import worker
from tests.support.servers import free_port


@pytest.fixture(autouse=True)
def nothing_listens(monkeypatch, tmp_path):
    monkeypatch.setenv("TENFOLD_HOME", str(tmp_path))
    for name in ("API_KEY", "BROKER_URL"):
        monkeypatch.delenv(f"TENFOLD_{name}", raising=False)
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("it began to serve"))
    monkeypatch.setattr("service.cli.startup.configure_logs", lambda _: None)
    monkeypatch.setattr("os.umask", lambda _: 0)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "site.example"])
def test_listening_beyond_loopback_needs_a_key(host):
    with pytest.raises(SystemExit, match="TENFOLD_API_KEY"):
        serve(host=host)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("JOB_SLOTS", "0", "TENFOLD_JOB_SLOTS: Input should be greater"),
        ("PREDICT_KEY", "hunter2", "needs a TENFOLD_API_KEY"),
        ("BROKER_URL", "amqp://:hunter2@127.0.0.1", "TENFOLD_BROKER_URL: It must start with redis"),
        ("DATABASE_URL", "postgresql://me:hunter2@127.0.0.1:{port}/x", "database is unavailable"),
    ],
)
def test_a_bad_setting_is_named_and_its_secret_is_not(monkeypatch, name, value, message):
    monkeypatch.setenv(f"TENFOLD_{name}", value.format(port=free_port()))
    with pytest.raises(SystemExit, match=message) as refusal:
        serve()
    assert "hunter2" not in str(refusal.value)


def test_a_worker_needs_a_broker():
    with pytest.raises(SystemExit, match="TENFOLD_BROKER_URL"):
        worker()


def test_the_command_line_starts_without_the_heavy_libraries():
    heavy = {"fastapi", "numpy", "polars", "pydantic", "sqlalchemy"}
    code = "import sys, service.cli; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

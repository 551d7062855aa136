"""Private PostgreSQL and Redis servers on free loopback ports."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil


class NotInstalled(Exception):
    pass


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=120):
    """The first true value of `condition()`. The limit only keeps a failure from hanging."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"{condition} did not come true in {seconds} s"
        time.sleep(0.03)
    return value


def program(name):
    """Debian keeps PostgreSQL's programs off the path."""
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    if found := shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]])):
        return found
    raise NotInstalled(f"{name} is not installed")


class Postgres:
    def __init__(self):
        initdb = program("initdb")
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="tenfold-postgres-"))
        # PostgreSQL refuses to run as root.
        user = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else None
        self._as_owner = {"user": user, "cwd": self._folder, "stdout": subprocess.DEVNULL}
        if user:
            os.chown(self._folder, user, -1)
        options = ["--no-sync", "--auth=trust", "--username=tenfold", "-E", "UTF8", "--no-locale"]
        subprocess.run([initdb, "-D", ".", *options], check=True, **self._as_owner)
        self.start()

    def start(self):
        command = [
            program("postgres"),
            "-D",
            ".",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as_owner)
        until(self._answers)

    def stop(self):
        """Break every connection and go down."""
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    @contextmanager
    def frozen(self):
        """Keep every connection open, but answer on none."""
        main = psutil.Process(self._process.pid)
        with ExitStack() as stack:
            for process in (main, *main.children()):
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
                    stack.callback(process.resume)
            yield

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def url(self, database="postgres"):
        return f"postgresql://tenfold@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _answers(self):
        assert self._process.poll() is None, "PostgreSQL did not start"
        probe = [program("pg_isready"), "-q", "-d", self.url()]
        return subprocess.run(probe).returncode == 0


class Redis:
    """It keeps nothing on disk, so a restart wipes it."""

    def __init__(self, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._command = [program("redis-server"), *options, "--save", ""]
        self._command += ["--bind", "127.0.0.1", "--port", str(self.port)]
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        until(self._answers)

    def close(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, "Redis did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

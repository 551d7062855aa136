"""Child processes that start in milliseconds, and die with their parent.

They are forked from a server that has imported the handlers and loaded the kernels. A child starts
that server if need be, and waits for it.
"""

import fcntl
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from service.jobs.handlers import HANDLERS

_CONTEXT = multiprocessing.get_context("forkserver")
#: Besides the handlers, what each child would import for itself. A missing module is skipped.
PRELOADED = ["service.jobs.preload", "service.cli", "service.jobs.child", "psycopg"]


@cache
def _configure_forkserver() -> None:
    if str(Path.cwd()) not in sys.path:
        # The server is `python -c`, which would prefer a `service` in the current folder to ours.
        os.environ["PYTHONSAFEPATH"] = "1"
    # Idle BLAS threads spin for 2^n cycles. At the default, that is most of a small job's CPU time.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    modules = [name.partition(":")[0] for name in HANDLERS.values()]
    _CONTEXT.set_forkserver_preload([*PRELOADED, *modules])


def start_forkserver() -> None:
    """Return at once, so that the server does its imports while this process does its own."""
    _configure_forkserver()
    forkserver.ensure_running()


class Child:
    """A process that calls `prepare`, if given, and then waits for its one piece of work."""

    def __init__(self, niceness: int, prepare: Callable[[], None] | None = None) -> None:
        _configure_forkserver()
        self.messages, pipe = _CONTEXT.Pipe()
        lifeline, self._lifeline = _CONTEXT.Pipe(duplex=False)
        # A killed process cannot remove its temporary files, so it keeps them where we can.
        self._scratch = tempfile.TemporaryDirectory(prefix="tenfold-job-")
        with pipe, lifeline:
            arguments = (pipe, lifeline, self._scratch.name, niceness, prepare)
            self._process = _CONTEXT.Process(target=_main, args=arguments)
            self._process.start()
        self.pid = self._process.pid
        self._handle: psutil.Process | None = None
        with suppress(psutil.NoSuchProcess):
            self._handle = psutil.Process(self.pid)

    def run(self, function: Callable[..., None], *arguments: Any) -> None:
        """Have it call `function(pipe, *arguments)`, and send to `messages` through that pipe."""
        self.messages.send((function, arguments))

    def resident_bytes(self) -> int:
        with suppress(psutil.NoSuchProcess):
            return self._handle.memory_info().rss if self._handle else 0
        return 0

    def close(self) -> int | None:
        """Kill the process if it still runs. Returns its exit code, or minus its signal."""
        # Not `Process.kill`, which does nothing once the forkserver has died.
        with suppress(psutil.NoSuchProcess):
            if self._handle:
                self._handle.kill()
        self._process.join()
        code = self._process.exitcode
        self._process.close()
        self.messages.close()
        self._lifeline.close()
        self._scratch.cleanup()
        return code


def _main(
    pipe: Connection,
    lifeline: Connection,
    scratch: str,
    niceness: int,
    prepare: Callable[[], None] | None,
) -> None:
    # Ctrl-C and init systems signal the whole group, but the parent decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _yield_to_serving(niceness)
    tempfile.tempdir = scratch
    # A collection would touch, and so copy, every page of the server's objects.
    gc.freeze()
    _die_with_parent(lifeline)
    if prepare:
        prepare()
    function, arguments = pipe.recv()
    function(pipe, *arguments)


def _yield_to_serving(niceness: int) -> None:
    os.nice(niceness)
    if niceness and sys.platform == "linux":
        # However nice it is, a thread that wakes may otherwise interrupt a request.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _die_with_parent(lifeline: Connection) -> None:
    """Nothing is written to the lifeline, so it turns readable only when the parent is gone."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        # The thread needs the GIL; here the kernel can do the killing without it.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

"""Child processes that start in milliseconds, and die with their parent.

They are forked from a server that has imported the handlers and loaded the kernels. The first child
starts that server, and waits for it.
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
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from service.jobs.handlers import HANDLERS

_CONTEXT = multiprocessing.get_context("forkserver")
#: Besides the handlers, what each child would import for itself. A missing module is skipped.
PRELOADED = ["service.cli", "service.jobs.child", "psycopg", "service.jobs.preload"]


@cache
def _configure_forkserver() -> None:
    if str(Path.cwd()) not in sys.path:
        # The server is `python -c`, which would prefer a `service` in the current folder to ours.
        os.environ["PYTHONSAFEPATH"] = "1"
    # Idle BLAS threads spin for 2^n cycles. At the default, that is most of a small job's CPU time.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    modules = [name.partition(":")[0] for name in HANDLERS.values()]
    _CONTEXT.set_forkserver_preload([*modules, *PRELOADED])


class Child:
    """Runs `function(pipe, *arguments)`. What it sends to its pipe arrives at `messages`."""

    def __init__(self, niceness: int, function: Callable[..., None], *arguments: Any) -> None:
        _configure_forkserver()
        self.messages, pipe = _CONTEXT.Pipe(duplex=False)
        lifeline, self._lifeline = _CONTEXT.Pipe(duplex=False)
        # A killed process cannot remove its temporary files, so it keeps them where we can.
        self._scratch = tempfile.TemporaryDirectory(prefix="tenfold-job-")
        with pipe, lifeline:
            setup = (lifeline, self._scratch.name, niceness)
            self._process = _CONTEXT.Process(
                target=_main, args=(*setup, function, pipe, *arguments)
            )
            self._process.start()
        self.pid = self._process.pid
        self._handle: psutil.Process | None = None
        with suppress(psutil.NoSuchProcess):
            self._handle = psutil.Process(self.pid)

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
    lifeline: Connection, scratch: str, niceness: int, function: Callable[..., None], *rest: Any
) -> None:
    # Ctrl-C and init systems signal the whole group, but the parent decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.nice(niceness)
    tempfile.tempdir = scratch
    # A collection would touch, and so copy, every page of the server's objects.
    gc.freeze()
    _die_with_parent(lifeline)
    function(*rest)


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

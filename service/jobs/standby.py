"""Start the next job's process before there is a job for it.

A new process spends tens of milliseconds on its threads, and on its first touch of each page.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from service.jobs.processes import Child


class Standby:
    def __init__(self, niceness: int, prepare: Callable[[], None]) -> None:
        self._niceness, self._prepare = niceness, prepare
        self._waiting: SimpleQueue[Child] = SimpleQueue()
        self._taken = threading.Event()

    def take(self) -> Child:
        """A process that has run no job: the one that waits, or else a new one."""
        try:
            child = self._waiting.get_nowait()
        except Empty:
            return Child(self._niceness)
        finally:
            self._taken.set()
        # It sends nothing before it has work, so this is the pipe's end: it has died.
        if child.messages.poll():
            child.close()
            return Child(self._niceness)
        return child

    def keep_until(self, stopping: threading.Event) -> None:
        """Have one process waiting, and replace it whenever it is taken."""
        self._taken.set()
        while not stopping.is_set():
            if self._taken.wait(0.2):
                self._taken.clear()
                with suppress(OSError, EOFError):
                    if self._waiting.empty():
                        self._waiting.put(Child(self._niceness, self._prepare))
        with suppress(Empty):
            self._waiting.get_nowait().close()

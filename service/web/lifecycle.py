"""The parts of an API process's start and end that ASGI does not cover."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType


def calm_garbage_collector() -> None:
    """Parsing a large request would set off collections that walk every imported object."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def before_shutdown(action: Callable[[], None]) -> None:
    """Call `action` at the signal. ASGI announces a shutdown only after requests have drained."""
    if threading.current_thread() is not threading.main_thread():
        return
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def handle(number: int, frame: FrameType | None) -> None:
        action()
        if callable(handler := handlers[signal.Signals(number)]):
            handler(number, frame)

    for number in handlers:
        signal.signal(number, handle)


def stop_with_supervisor() -> None:
    """As one of several API processes, shut down if their parent dies, so as to free the port."""
    if supervisor := multiprocessing.parent_process():

        def watch() -> None:
            supervisor.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=watch, daemon=True).start()

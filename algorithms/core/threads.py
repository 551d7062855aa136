"""Run kernels on every core.

The pool is our own because Numba's `parallel=True` aborts the process on concurrent calls, and
OpenMP kills a forked child. No thread starts before the first parallel call.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_inside = threading.local()


@cache
def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(os.environ.get("TENFOLD_THREADS") or usable or 1))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), thread_name_prefix="tenfold")


os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count() -> int:
    """How many threads a parallel call uses: one a core, or one inside another parallel call."""
    return 1 if getattr(_inside, "parallel", False) else _cores()


def run_each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, with each free thread taking the next item."""
    queue = list(enumerate(items))[::-1]
    n_threads = min(thread_count(), len(queue))
    if n_threads <= 1:
        return [function(item) for _, item in reversed(queue)]
    results: list[Any] = [None] * len(queue)

    def work() -> None:
        _inside.parallel = True
        try:
            while True:
                try:
                    position, item = queue.pop()
                except IndexError:
                    return
                results[position] = function(item)
        finally:
            queue.clear()
            _inside.parallel = False

    # The caller works too, so a pool that is busy with another call delays nothing.
    helpers = [_pool().submit(work) for _ in range(n_threads - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def run_blocks(
    function: Callable[..., Result], n: int, *arguments: Any, grain: int = 4096
) -> list[Result]:
    """Call `function(start, stop, *arguments)` on one block of `range(n)` for each thread.

    A block has at least `grain` items, so small work stays on the calling thread. Results come in
    the order of the blocks.
    """
    if n < 2 * grain or (n_blocks := min(thread_count(), n // max(grain, 1))) <= 1:
        return [function(0, n, *arguments)]
    edges = [n * block // n_blocks for block in range(n_blocks + 1)]
    return run_each(lambda block: function(*block, *arguments), pairwise(edges))


@cache
def _blas() -> Any:
    return ThreadpoolController()


class _BlasLimit:
    """The limit is the whole process's, so the first holder sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _blas().limit(limits=1, user_api="blas")
            self._holders += 1

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_BLAS_LIMIT = _BlasLimit()


def serial_blas() -> AbstractContextManager[None]:
    """Hold BLAS to one thread, while our own threads call it or would fight its idle spinning."""
    return _BLAS_LIMIT

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_info

from algorithms.core import threads
from algorithms.core.threads import run_blocks, run_each, serial_blas, thread_count


@pytest.fixture(autouse=True)
def _four_cores(monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        monkeypatch.setattr(threads, "_cores", lambda: 4)
        monkeypatch.setattr(threads, "_pool", lambda: pool)
        yield


def test_results_come_in_the_order_of_the_items():
    assert run_each(lambda item: item * item, range(100)) == [item * item for item in range(100)]
    assert run_each(str, []) == []


def test_items_run_at_once_on_a_thread_for_each_core():
    together = threading.Barrier(4, timeout=60)
    assert sorted(run_each(lambda _: together.wait(), range(4))) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("n", "edges"),
    [(0, [0, 0]), (19, [0, 19]), (21, [0, 10, 21]), (1001, [0, 250, 500, 750, 1001])],
)
def test_blocks_cover_the_range_and_respect_the_grain(n, edges):
    blocks = run_blocks(lambda *arguments: arguments, n, "extra", grain=10)
    assert blocks == [(edges[i], edges[i + 1], "extra") for i in range(len(edges) - 1)]


def test_a_parallel_call_inside_another_stays_on_its_thread():
    def inner(_):
        return thread_count(), run_blocks(lambda *block: block, 100, grain=1)

    assert run_each(inner, range(8)) == [(1, [(0, 100)])] * 8
    assert thread_count() == 4


@pytest.mark.parametrize("failing", range(4))
def test_an_error_on_any_thread_reaches_the_caller(failing):
    together = threading.Barrier(4, timeout=60)

    def work(item):
        together.wait()
        return 1 / (item - failing)

    with pytest.raises(ZeroDivisionError):
        run_each(work, range(4))
    assert thread_count() == 4


def test_many_callers_share_the_pool():
    with ThreadPoolExecutor(8) as callers:
        sums = callers.map(lambda n: sum(run_each(abs, range(n))), range(50))
    assert list(sums) == [n * (n - 1) // 2 for n in range(50)]


def test_blas_is_serial_only_inside_the_block():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before = counts()
    with serial_blas():
        assert set(counts()) <= {1}
    assert counts() == before

    # Two fits on different threads end in the order in which they began.
    first, second = ExitStack(), ExitStack()
    first.enter_context(serial_blas())
    with second:
        second.enter_context(serial_blas())
        first.close()
        assert set(counts()) <= {1}
    assert counts() == before

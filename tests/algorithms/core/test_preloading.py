import subprocess
import sys
from pathlib import Path

from algorithms import NaiveBayes

FIT_AFTER_PRELOADING = """
from numba.core.caching import Cache

from algorithms import NaiveBayes
from algorithms.core.preloading import load_cached_kernels

Cache.save_overload = None
load_cached_kernels()
Cache.load_overload = None
print(NaiveBayes().fit([[0.0], [1.0], [5.0], [6.0]], [0, 0, 1, 1]).predict([[7.0]]))
"""


def test_after_preloading_a_fit_neither_loads_nor_compiles_a_kernel():
    NaiveBayes().fit([[0.0], [1.0], [5.0], [6.0]], [0, 0, 1, 1]).predict([[7.0]])
    command = [sys.executable, "-c", FIT_AFTER_PRELOADING]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[3]) == b"[1]\n"

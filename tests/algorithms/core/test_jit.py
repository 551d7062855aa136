"""The kernel cache, tried on a small package of its own that is also called `algorithms`."""

import os
import shutil
import subprocess
import sys

import pytest

from algorithms.core import jit

CALLER = """
from algorithms.callee import value
from algorithms.core.jit import kernel

@kernel
def answer():
    return value()
"""
CALLEE = """
from algorithms.core.jit import inline

@inline
def value() -> int:
    return {}
"""
PROGRAM = """
from algorithms.caller import answer
print(answer(), "loaded" if answer.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "algorithms"
    (folder / "core").mkdir(parents=True)
    (folder / "__init__.py").touch()
    shutil.copy(jit.__file__, folder / "core")
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(1))
    return folder


def run(package, cache):
    environment = os.environ | {"TENFOLD_CACHE": str(cache), "PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-B", "-c", PROGRAM]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).strip()


def test_a_kernel_is_compiled_once_until_a_callee_in_another_file_changes(package, tmp_path):
    cache = tmp_path / "cache"
    assert run(package, cache) == "1 compiled"
    (package / "unrelated.py").write_text("")
    assert run(package, cache) == "1 loaded"
    (package / "callee.py").write_text(CALLEE.format(2))
    assert run(package, cache) == "2 compiled"
    assert cache.stat().st_mode & 0o777 == 0o700


def test_kernels_run_where_no_cache_can_be_written(package, tmp_path):
    (tmp_path / "file").touch()
    assert run(package, tmp_path / "file" / "cache") == "1 compiled"
    assert not list(tmp_path.rglob("*.nbi"))


def test_checking_bounds_has_a_cache_of_its_own(monkeypatch):
    def key(checked):
        monkeypatch.setattr(jit.numba.config, "BOUNDSCHECK", checked)
        return jit.source_key.__wrapped__("algorithms.core.rows")

    assert key(0) == key(0) != key(1)

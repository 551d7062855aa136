"""Imported first by the forkserver, to do once what each job would do. No thread may start."""

import os

import service.jobs.child  # noqa: F401
from algorithms.core.jit import kernel

# Otherwise each job that touched a metric would leave a file of its own among the API's.
os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)


@kernel
def _successor(number: int) -> int:
    return number + 1


# Numba sets up its compiler at the first call of any kernel, even a cached one.
_successor(0)

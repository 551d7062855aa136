"""Imported last by the forkserver, to do once what each job would do. No thread may start."""

import gc

import service.jobs.child  # noqa: F401
from algorithms.core.jit import kernel


@kernel
def _successor(number: int) -> int:
    return number + 1


# Numba sets up its compiler at the first call of any kernel, even a cached one.
_successor(0)
# A collection in a child would touch, and so copy, every page of these objects.
gc.freeze()

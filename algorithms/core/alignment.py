"""Arrays that begin at a cache line, since a vector that lies across two takes twice as long.

Both Python and kernels can call these.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from numba.extending import register_jitable

from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.jit import Function

_LINE_BYTES = 64
_for_both = cast(Callable[[Function], Function], register_jitable)


@_for_both
def from_line(memory: Array) -> Array:
    """The part of a flat array from its first cache line on."""
    return memory[-int64(memory.ctypes.data) % _LINE_BYTES // memory.itemsize :]


@_for_both
def aligned(*shape: int) -> Array:
    """An empty array of float64."""
    size = 1
    for length in shape:
        size *= length
    return from_line(np.empty(size + _LINE_BYTES // 8))[:size].reshape(shape)

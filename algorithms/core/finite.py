"""Look for infinities and NaN, in one pass at the speed of memory."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import prefetch, wide_vectors
from algorithms.core.jit import exact_kernel
from algorithms.core.simd import bits, load_first, maximum, splat

#: One thread keeps more loads in flight when it reads several places at once.
_STREAMS = 4


@exact_kernel
def non_finite(start: int, stop: int, values: Array) -> tuple[bool, bool]:
    """Whether `values[start:stop]` holds an infinity, and whether it holds NaN."""
    wide_vectors()
    length = (stop - start + 8 * _STREAMS - 1) // (8 * _STREAMS) * 8
    sizes, nans = splat(0.0), 0
    for offset in range(start, start + length, 8):
        for stream in range(_STREAMS):
            at = offset + stream * length
            prefetch(values, at + 256)
            some = load_first(values, at, min(stop - at, 8))
            sizes = maximum(maximum(some, 0.0 - some), sizes)
            nans |= bits(some != some)
    return bits(sizes == np.inf) != 0, nans != 0

"""A random order, for kernels that visit rows one at a time."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.jit import inline


@inline
def permute(order: Array, count: int, seed: int) -> int:
    """Shuffle `order[:count]` (Fisher and Yates) on a linear congruential stream; give a seed."""
    state, half = np.uint64(seed), np.uint64(32)
    for i in range(np.uint64(1), np.uint64(count)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = ((state >> half) * (i + np.uint64(1))) >> half
        order[i], order[j] = order[j], order[i]
    return int64(state)

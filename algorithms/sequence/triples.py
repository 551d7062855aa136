"""Three vectors side by side, which hold a row of up to 24 tags, so that one pass serves it all.

They are kept as a tuple: LLVM takes a single vector of 24 apart, lane by lane, on each turn of a
loop. All of this is for kernels only.
"""

from algorithms.core.arrays import Array
from algorithms.core.jit import inline
from algorithms.core.simd import fma, load, store

#: The tags in a vector, and in a triple.
LANES, TRIPLE = 8, 24
Triple = tuple[float, float, float]


@inline
def load3(array: Array, at: int) -> Triple:
    return load(array, at), load(array, at + LANES), load(array, at + 2 * LANES)


@inline
def store3(array: Array, at: int, triple: Triple) -> None:
    store(array, at, triple[0])
    store(array, at + LANES, triple[1])
    store(array, at + 2 * LANES, triple[2])


@inline
def fma3(factor: float, triple: Triple, sums: Triple) -> Triple:
    """`factor * triple + sums`."""
    first, second, third = triple
    return fma(factor, first, sums[0]), fma(factor, second, sums[1]), fma(factor, third, sums[2])

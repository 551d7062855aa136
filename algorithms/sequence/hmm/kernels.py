"""Between the symbols of tokens and a table of symbols by (padded) states."""

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, exact_kernel
from algorithms.core.simd import load, store
from algorithms.sequence.lattice_kernels import LANES


@exact_kernel
@bare
def add_rows(source: Array, taken: Array, target: Array, given: Array) -> None:
    """`target[given[t]] += source[taken[t]]`, where an empty list of rows stands for t itself."""
    width = source.shape[1]
    for t in range(max(taken.size, given.size)):
        row = (taken[t] if taken.size else t) * width
        into = (given[t] if given.size else t) * width
        for j in range(0, width, LANES):
            store(target, into + j, load(target, into + j) + load(source, row + j))

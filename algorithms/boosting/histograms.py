"""Sums of gradients, Hessians and weights over the rows in each bin.

A row's three numbers are scaled to integers and packed in two words: the gradient, then the Hessian
above the weight. One 16-byte addition then counts a cell, a sibling's histogram is an exact
difference, and no sum depends on the order of the rows or on the number of threads.
"""

import numpy as np

from algorithms.boosting.bin_kernels import FULL, Bins
from algorithms.core.arrays import Array
from algorithms.core.intrinsics import prefetch
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.simd import item, load, store

#: The second word is `hessian << HALF | weight`; the pair is called a mass.
HALF = 32
WEIGHT_BITS = (1 << HALF) - 1

#: A cache line of a row's bins. The histograms of so many features stay in the cache too.
_FEATURES_AT_ONCE = 64
_ROWS_AHEAD = 48


@inline
def _count(histogram: Array, slot: int, pair: Array) -> None:
    store(histogram, 2 * slot, load(histogram, 2 * slot, 2) + pair)


@kernel
@bare
def _add_dense(
    by_row: Array, slots: Array, low: int, high: int, rows: Array, pairs: Array, histogram: Array
) -> None:
    # The first features have all 256 slots, so their place in the histogram needs no look-up.
    width, regular = by_row.shape[1], low
    while regular + 4 <= high and slots[regular + 4] == FULL * (regular + 4):
        regular += 4
    for index in range(rows.size):
        ahead = item(rows, min(index + _ROWS_AHEAD, rows.size - 1))
        prefetch(by_row, ahead * width + low)
        prefetch(by_row, ahead * width + high - 1)
        prefetch(pairs, 2 * ahead)
        row = item(rows, index)
        pair, cells = load(pairs, 2 * row, 2), row * width
        for four in range(low, regular, 4):
            for step in range(4):
                feature = four + step
                _count(histogram, FULL * feature + item(by_row, cells + feature), pair)
        for feature in range(regular, high):
            _count(histogram, item(slots, feature) + item(by_row, cells + feature), pair)


@kernel
@bare
def _add_sparse(
    edges: Array, slots: Array, low: int, high: int, rows: Array, pairs: Array, histogram: Array
) -> None:
    for index in range(rows.size):
        ahead = item(rows, min(index + _ROWS_AHEAD, rows.size - 1))
        prefetch(slots, item(edges, ahead))
        prefetch(pairs, 2 * ahead)
        row = item(rows, index)
        pair = load(pairs, 2 * row, 2)
        for entry in range(item(edges, row), item(edges, row + 1)):
            slot = np.int64(item(slots, entry))
            if slot >= high:
                break
            if slot >= low:
                _count(histogram, slot, pair)


@kernel
@bare
def build(bins: Bins, low: int, high: int, rows: Array, pairs: Array, histogram: Array) -> None:
    """Sum `pairs` (rows × 2,) into `histogram` (slots × 2,), for the features `low` to `high`."""
    slots, n_dense = bins.slots, bins.by_row.shape[1]
    for first in range(low, min(high, n_dense), _FEATURES_AT_ONCE):
        last = min(first + _FEATURES_AT_ONCE, high, n_dense)
        _clear(histogram[2 * slots[first] : 2 * slots[last]])
        _add_dense(bins.by_row, slots, first, last, rows, pairs, histogram)
    if high > n_dense:
        start, stop = np.int64(slots[max(low, n_dense)]), np.int64(slots[high])
        _clear(histogram[2 * start : 2 * stop])
        _add_sparse(bins.row_edges, bins.row_slots, start, stop, rows, pairs, histogram)


@inline
def _clear(words: Array) -> None:
    for index in range(words.size):
        words[index] = 0


@kernel
@bare
def combine(first: Array, second: Array, sign: int, start: int, stop: int, result: Array) -> None:
    """The sum or difference of two histograms, over the slots from `start` to `stop`."""
    whole = stop - (stop - start) % 4
    for slot in range(start, whole, 4):
        store(result, 2 * slot, load(first, 2 * slot) + load(second, 2 * slot) * sign)
    for slot in range(whole, stop):
        store(result, 2 * slot, load(first, 2 * slot, 2) + load(second, 2 * slot, 2) * sign)

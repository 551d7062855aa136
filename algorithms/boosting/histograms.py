"""Sums of gradients, Hessians and weights over the rows in each bin.

A row's three numbers are scaled to integers and packed in two words: the gradient, then the Hessian
above the weight. One 16-byte addition then counts a cell, a sibling's histogram is an exact
difference, and no sum depends on the order of the rows or on the number of threads.
"""

import numpy as np

from algorithms.boosting.bin_kernels import FULL, Bins
from algorithms.boosting.partition import run_length
from algorithms.core.arrays import Array
from algorithms.core.inlining import int64, keep_apart
from algorithms.core.intrinsics import prefetch, reinterpret, wide_vectors
from algorithms.core.jit import bare, exact_kernel, inline, kernel
from algorithms.core.simd import item, load, store

#: The second word is `hessian << HALF | weight`; the pair is called a mass.
HALF = 32
WEIGHT_BITS = (1 << HALF) - 1

#: A cache line of a row's bins. The histograms of so many features stay in the cache too.
_FEATURES_AT_ONCE = 64
_ROWS_AHEAD = 48


@inline
def chance(seed: int, index: int) -> float:
    """A number in [0, 1) that looks random, and is the same whichever thread asks (SplitMix64)."""
    u = np.uint64
    mixed = u(seed) + u(index) * u(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> u(30))) * u(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> u(27))) * u(0x94D049BB133111EB)
    return float(int64(mixed >> u(11))) * 2.0**-53


@exact_kernel
@bare
def quantise(
    part: int,
    n_parts: int,
    weights: Array,
    share: float,
    seed: int,
    scales: tuple[float, float, float],
    pairs: Array,
    idle: Array,
    totals: Array,
) -> None:
    """Draw a `share` of a part's rows, and turn their derivatives into weighted integers."""
    wide_vectors()
    gradients = masses = n_idle = 0
    run = run_length(weights.size, n_parts)
    for first in range(part * run, weights.size, n_parts * run):
        own, words, unused = weights[first : first + run], pairs[2 * first :], idle[first:]
        for row in range(own.size):
            weight = own[row] * (share == 1 or chance(seed, first + row) < share)
            # Rounding comes before weighting, so that a weight of 2 equals two copies of the row.
            gradient = np.rint(np.rint(reinterpret(words[2 * row]) * scales[0]) * weight)
            hessian = np.rint(np.rint(reinterpret(words[2 * row + 1]) * scales[1]) * weight)
            mass = int64(hessian) << HALF | int64(np.ceil(weight * scales[2]))
            words[2 * row], words[2 * row + 1], unused[row] = int64(gradient), mass, weight == 0
            gradients += int64(gradient)
            masses += mass
            n_idle += weight == 0
    totals[0], totals[1], totals[2] = gradients, masses, n_idle


@inline
def _count(histogram: Array, slot: int, pair: Array) -> None:
    store(histogram, 2 * slot, load(histogram, 2 * slot, 2) + pair)


@kernel
@bare
def _add_dense(
    by_row: Array, slots: Array, low: int, high: int, rows: Array, pairs: Array, histogram: Array
) -> None:
    keep_apart()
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
    keep_apart()
    for index in range(rows.size):
        ahead = item(rows, min(index + _ROWS_AHEAD, rows.size - 1))
        prefetch(slots, item(edges, ahead))
        prefetch(pairs, 2 * ahead)
        row = item(rows, index)
        pair = load(pairs, 2 * row, 2)
        for entry in range(item(edges, row), item(edges, row + 1)):
            slot = int64(item(slots, entry))
            if slot >= high:
                break
            if slot >= low:
                _count(histogram, slot, pair)


@inline
def build(bins: Bins, low: int, high: int, rows: Array, pairs: Array, histogram: Array) -> None:
    """Sum `pairs` (rows × 2,) into `histogram` (slots × 2,), for the features `low` to `high`."""
    slots, n_dense = bins.slots, bins.by_row.shape[1]
    for first in range(low, min(high, n_dense), _FEATURES_AT_ONCE):
        last = min(first + _FEATURES_AT_ONCE, high, n_dense)
        _clear(histogram[2 * slots[first] : 2 * slots[last]])
        _add_dense(bins.by_row, slots, first, last, rows, pairs, histogram)
    if high > n_dense:
        start, stop = int64(slots[max(low, n_dense)]), int64(slots[high])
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

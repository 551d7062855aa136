"""The loops that choose a feature's bins and put its cells in them."""

from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.jit import exact_kernel, inline
from algorithms.core.simd import bits, item, load, lowest_bit

#: A feature has up to 256 slots, which are searched as 16 groups of 16 by comparing vectors.
FULL, GROUP = 256, 16
_ROWS_AT_ONCE = 64


class Scales(NamedTuple):
    """What the bins of each feature stand for."""

    slots: Array
    is_category: Array
    #: (slots + GROUP,): each bin's highest value or category code; infinity in a missing bin.
    marks: Array
    #: (features, GROUP): the last mark of each group.
    guides: Array


class Bins(NamedTuple):
    """The training rows with each cell as a one-byte bin. The dense features come first."""

    #: (rows, dense features), for histograms, and its transpose, for dividing a node's rows.
    by_row: Array
    by_column: Array
    #: (features + 1,): where each feature's bins start in a histogram. Its last is for missing.
    slots: Array
    is_category: Array
    #: (features,): the bin of the value 0, which a sparse feature's absent cells have.
    zero_bin: Array
    #: The sparse features as CSR, whose entries are slots of a histogram.
    row_edges: Array
    row_slots: Array
    #: The sparse features as CSC, whose entries are bins.
    column_edges: Array
    column_rows: Array
    column_bins: Array


@exact_kernel
def merge_equal(values: Array, weights: Array, zeros: float, merged: Array) -> tuple[int, bool]:
    """Put the distinct ones of sorted values, and their weights, in `merged` (2, values + 1).

    A further weight of `zeros` joins them. Returns their number, and whether any value is NaN.
    """
    count = index = 0
    while index < values.size or zeros > 0:
        if zeros > 0 and not (index < values.size and values[index] < 0):
            value, weight, zeros = 0.0, zeros, 0.0
        else:
            value, weight, index = values[index], weights[index], index + 1
        if np.isnan(value):
            return count, True
        if count and value == merged[0, count - 1]:
            merged[1, count - 1] += weight
        else:
            merged[0, count], merged[1, count] = value, weight
            count += 1
    return count, False


@inline
def _bin_weight(weights: Array, max_bins: int) -> float:
    """The weight that fills a bin, when each value heavier than that has a bin to itself."""
    full, n_heavy = np.inf, -1
    while True:
        light, heavy = 0.0, 0
        for weight in weights:
            light += weight if weight <= full else 0.0
            heavy += weight > full
        if heavy <= n_heavy or heavy >= max_bins:
            return full
        full, n_heavy = light / (max_bins - heavy), heavy


@exact_kernel
def choose_thresholds(values: Array, weights: Array, thresholds: Array) -> int:
    """Cut distinct, sorted values into bins of even weight; return the number of thresholds."""
    max_bins = thresholds.size + 1
    full = _bin_weight(weights, max_bins) if values.size > max_bins else 0.0
    count, filled = 0, 0.0
    for index in range(values.size - 1):
        filled += min(weights[index], full)
        if filled + min(weights[index + 1], full) / 2 >= (count + 1) * full:
            low, high = values[index], values[index + 1]
            # Between neighbouring floats, the middle may round up to the higher one.
            middle = low / 2 + high / 2
            thresholds[count] = middle if low <= middle < high else low
            count += 1
            if count == thresholds.size:
                break
    return count


@inline
def _bin_of(cell: float, scales: Scales, feature: int) -> int:
    """Find the first mark that is not below the cell: its group, then its place in the group."""
    first = int64(item(scales.slots, feature))
    found = GROUP * lowest_bit(~bits(load(scales.guides, feature * GROUP, GROUP) < cell))
    found += lowest_bit(~bits(load(scales.marks, first + found, GROUP) < cell))
    exact = item(scales.marks, first + found) == cell
    known = exact if scales.is_category[feature] else not np.isnan(cell)
    return int(found if known else item(scales.slots, feature + 1) - first - 1)


@exact_kernel
def bin_dense(
    start: int, stop: int, X: Array, source: Array, scales: Scales, by_row: Array, by_column: Array
) -> None:
    """Fill the dense features' bins for these rows. Feature f is made from column `source[f]`."""
    for block in range(start, stop, _ROWS_AT_ONCE):
        for feature in range(source.size):
            column = np.uint64(source[feature])
            for row in range(np.uint64(block), np.uint64(min(block + _ROWS_AT_ONCE, stop))):
                found = _bin_of(X[row, column], scales, feature)
                by_row[row, feature] = by_column[feature, row] = found


@exact_kernel
def bin_runs(cells: Array, edges: Array, scales: Scales, found: Array) -> None:
    """Bin cells that come in a run for each feature, as CSC has them."""
    for feature in range(edges.size - 1):
        for entry in range(edges[feature], edges[feature + 1]):
            found[entry] = _bin_of(cells[entry], scales, feature)

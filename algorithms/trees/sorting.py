"""Turn a matrix into the sorted entries that `column_kernels` describes.

Sorting integers is several times as fast as an argsort, in half the memory. So a cell becomes one
*key*: the leading bits of its value, and then its row. The few cells that agree in those leading
bits are put in order afterwards.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import reinterpret
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.trees.column_kernels import MISSING, NEW, PAST_ZERO

#: The ordered bits of a missing value, which are those of infinity.
_MISSING_BITS = 0x7FF << 52


@inline
def ordered_bits(value: float) -> int:
    """An integer that has the sign and the order of the value, with NaN last."""
    size: int = reinterpret(abs(value)) if value == value else _MISSING_BITS
    return -size if value < 0 else size


@inline
def position_mask(n: int) -> int:
    """The trailing bits that a key needs for a position below n."""
    mask = 1
    while mask < n - 1:
        mask = 2 * mask + 1
    return mask


@inline
def shell_sort(keys: Array, start: int, stop: int) -> None:
    gap = stop - start
    while gap > 1:
        gap = max(1, gap * 5 // 11)
        for at in range(start + gap, stop):
            held, hole = keys[at], at
            while hole >= start + gap and keys[hole - gap] > held:
                keys[hole] = keys[hole - gap]
                hole -= gap
            keys[hole] = held


@inline
def _entry(row: int, bits: int, is_new: bool, omits_zeros: bool) -> int:
    kind = MISSING if bits == _MISSING_BITS else PAST_ZERO * (omits_zeros & (bits > 0))
    return row | kind | NEW * is_new


@exact_kernel
def pack_keys(X: Array, rows: Array, first: int, keys: Array) -> Array:
    """Fill `keys` (columns, rows) from column `first` on, and say which columns lost no bits."""
    mask, is_exact = position_mask(rows.size), np.empty(keys.shape[0], np.bool_)
    for column in range(keys.shape[0]):
        seen = 0
        for position in range(rows.size):
            bits = ordered_bits(X[np.uint32(rows[position]), np.uint64(first + column)])
            keys[column, position] = (bits & ~mask) | position
            seen |= bits
        is_exact[column] = seen & mask == 0
    return is_exact


@inline
def _sort_by_trailing_bits(
    X: Array, rows: Array, feature: int, keys: Array, start: int, stop: int, mask: int
) -> None:
    """Give keys that share their leading bits the trailing ones instead, and sort them again."""
    in_order = True
    for at in range(start, stop):
        position = keys[at] & mask
        keys[at] = (ordered_bits(X[rows[position], feature]) & mask) * (mask + 1) | position
        in_order &= at == start or keys[at - 1] < keys[at]
    if not in_order:
        shell_sort(keys, start, stop)


@inline
def _enter_column(
    X: Array, rows: Array, keys: Array, is_exact: bool, run: np.record, entries: Array
) -> int:
    """Returns the number of distinct values. Zeros get no entries if they are most of the cells."""
    mask, n_zeros = position_mask(keys.size), 0
    for key in keys:
        n_zeros += key & ~mask == 0
    omits_zeros = 2 * n_zeros > keys.size
    start, end, n_values = 0, run.start, 0
    while start < keys.size:
        leading, stop = keys[np.uint64(start)] & ~mask, start + 1
        while stop < keys.size and keys[np.uint64(stop)] & ~mask == leading:
            stop += 1
        needs_more = not is_exact and (stop > start + 1 or leading == 0)
        if needs_more:
            _sort_by_trailing_bits(X, rows, run.feature, keys, start, stop, mask)
        previous = -1
        for at in range(start, stop):
            key = keys[np.uint64(at)]
            trailing = key & ~mask if needs_more else 0
            bits = leading | (trailing != 0)
            if bits or not omits_zeros:
                entries[np.uint64(end)] = _entry(
                    key & mask, bits, trailing != previous, omits_zeros
                )
                end, n_values, previous = end + 1, n_values + (trailing != previous), trailing
        start = stop
    run.length = end - run.start
    return n_values + int(run.length < keys.size)


@exact_kernel
@bare
def enter_dense(
    X: Array,
    rows: Array,
    keys: Array,
    is_exact: Array,
    runs: Array,
    n_values: Array,
    entries: Array,
) -> None:
    """Fill the runs of some columns from their sorted `keys` (columns, rows)."""
    for column in range(runs.size):
        run = runs[column]
        n_values[column] = _enter_column(X, rows, keys[column], is_exact[column], run, entries)


@exact_kernel
def enter_sparse(
    cells: Array,
    rows: Array,
    features: Array,
    order: Array,
    runs: Array,
    n_values: Array,
    entries: Array,
) -> None:
    """Fill empty runs from the stored cells of a sparse matrix, taking them in `order` of value."""
    previous = np.zeros(runs.size, np.int64)
    for cell in order:
        bits, feature = ordered_bits(cells[cell]), features[cell]
        if bits:
            run, is_new = runs[feature], bits != previous[feature]
            entries[run.start + run.length] = _entry(rows[cell], bits, is_new, True)
            run.length += 1
            n_values[feature] += is_new
            previous[feature] = bits

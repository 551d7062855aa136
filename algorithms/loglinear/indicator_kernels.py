"""Find the indicators that rows switch on."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.rows import Rows, extent
from algorithms.core.simd import item


@inline
def _locate(value: float, first: int, stop: int, bounds: Array) -> int:
    """The indicator from `first` to `stop` that holds the value, or -1. NaN counts as inf."""
    key, count = (value if value == value else np.inf), stop - first
    if count == 0:
        return -1
    while count > 1:
        half = count >> 1
        first += half * (item(bounds, 2 * (first + half)) <= key)
        count -= half
    return first if item(bounds, 2 * first) <= key <= item(bounds, 2 * first + 1) else -1


@kernel
@bare
def fire(
    start: int,
    stop: int,
    rows: Rows,
    indicators: tuple[Array, Array, Array, Array],
    out: tuple[Array, Array, Array],
) -> None:
    """Fill the CSR arrays `out`, whose entries that switch nothing on have the value 0.

    Each stored value has an entry. A sparse row begins with one more for each of the `full`
    columns, in which zero has an indicator too; `slots` says which, and is -1 for other columns.
    """
    values, columns, edges, _ = rows
    (firsts, bounds, slots, full), (ones, found, found_edges) = indicators, out
    extra = full.size if edges.size else 0
    for i in range(start, stop):
        begin, end = extent(rows, i)
        base = begin + i * extra
        for slot in range(extra):
            found[base + slot] = _locate(0.0, firsts[full[slot]], firsts[full[slot] + 1], bounds)
        for at in range(begin, end):
            j = np.int64(item(columns, at)) if edges.size else at - begin
            value, slot, own = item(values, at), item(slots, j), np.uint64(at + (i + 1) * extra)
            found[own] = -1
            if value != 0 or slot >= 0:
                target = np.uint64(base + slot) if extra and slot >= 0 else own
                found[target] = _locate(value, item(firsts, j), item(firsts, j + 1), bounds)
        found_edges[i + 1] = end + (i + 1) * extra
        for at in range(np.uint64(base), np.uint64(found_edges[i + 1])):
            ones[at], found[at] = found[at] >= 0, max(found[at], 0)

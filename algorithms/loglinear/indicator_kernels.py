"""Find the indicators that rows switch on."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.rows import Rows, extent
from algorithms.core.simd import bits, item, load, lowest_bit

#: This many bounds are compared at once, which is far quicker than bisecting them.
WINDOW = 32


@inline
def _locate(value: float, j: int, firsts: Array, lows: Array, highs: Array) -> int:
    """The indicator of column `j` that holds the value, or -1. NaN counts as inf."""
    key, first = (value if value == value else np.inf), item(firsts, j)
    count = item(firsts, j + 1) - first
    while count > WINDOW:
        half = count >> 1
        first += half * (item(lows, first + half) <= key)
        count -= half
    passed = lowest_bit(bits(load(lows, first, WINDOW) > key) | 1 << count)
    found: int = first + max(passed - 1, 0)
    return found if (passed > 0) & (key <= item(highs, found)) else -1


@kernel
@bare
def fire(
    start: int,
    stop: int,
    rows: Rows,
    indicators: tuple[Array, Array, Array, Array, Array],
    out: tuple[Array, Array, Array],
) -> None:
    """Fill the CSR arrays `out`, whose entries that switch nothing on have the value 0.

    Each stored value has an entry. A sparse row begins with one more for each of the `full`
    columns, in which zero has an indicator too; `slots` says which, and is -1 for other columns.
    The bounds `lows` and `highs` end in a spare `WINDOW`.
    """
    values, columns, edges, _ = rows
    (firsts, lows, highs, slots, full), (ones, found, found_edges) = indicators, out
    extra = full.size if edges.size else 0
    for i in range(start, stop):
        begin, end = extent(rows, i)
        base = begin + i * extra
        for slot in range(extra):
            found[base + slot] = _locate(0.0, full[slot], firsts, lows, highs)
        for at in range(begin, end):
            j = item(columns, at) if edges.size else at - begin
            value, slot, own = item(values, at), item(slots, j), np.uint64(at + (i + 1) * extra)
            found[own] = -1
            if value != 0 or slot >= 0:
                target = np.uint64(base + slot) if extra and slot >= 0 else own
                found[target] = _locate(value, j, firsts, lows, highs)
        found_edges[i + 1] = end + (i + 1) * extra
        for at in range(np.uint64(base), np.uint64(found_edges[i + 1])):
            ones[at], found[at] = found[at] >= 0, max(found[at], 0)

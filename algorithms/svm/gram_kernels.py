"""Values of a kernel function, computed a block at a time, and the sums that are made of them.

A block pairs some *rows* of a matrix with some *columns*: points that were packed for the purpose.
Each value is summed in the same order wherever it falls in a block.
"""

from typing import TypeAlias

import numpy as np

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import bare, exact_kernel, inline, kernel
from algorithms.core.rows import LANES, Rows, add, extent
from algorithms.core.simd import (
    TILE_BYTES,
    fma,
    item,
    load,
    load_first,
    maximum,
    splat,
    store,
    total,
)
from algorithms.core.vector_math import exp

LINEAR, POLY, RBF, SIGMOID = range(4)
#: The function (one of the four above), γ, coef0 and the degree.
Kernel: TypeAlias = tuple[int, float, float, int]

#: The points in a panel, whose values of each feature lie side by side.
PANEL = TILE_BYTES // 8
#: Values, their points, where each feature begins, and each point's squared norm, padded to whole
#: panels. Dense values are (panels, features, PANEL), and leave the second and third empty.
Columns: TypeAlias = tuple[Array, Array, Array, Array]

_GROUP = 24
_LIMIT = 1e300
#: Beyond this γ‖x‖², the expansion ‖x‖² + ‖z‖² − 2x·z loses digits that the RBF kernel needs.
_FAR = 1e6


@inline
def squared_norm(rows: Rows, i: int) -> float:
    begin, end = extent(rows, i)
    sums = splat(0.0)
    for at in range(begin, end, LANES):
        values = load_first(rows[0], at, end - at)
        sums = fma(values, values, sums)
    return np.float64(total(sums))


@exact_kernel
def squared_norms(rows: Rows, members: Array, norms: Array) -> None:
    for place in range(members.size):
        norms[place] = squared_norm(rows, members[place])


@exact_kernel
def add_rows(rows: Rows, members: Array, factors: Array, plane: Array) -> None:
    for place in range(members.size):
        add(rows, members[place], factors[place], plane)


@exact_kernel
def pack(first: int, last: int, X: Array, members: Array, panels: Array) -> None:
    """Copy dense rows into some of the (panels, features × PANEL), with zeros after the last."""
    d = X.shape[1]
    for panel in range(first, last):
        count = min(PANEL, members.size - panel * PANEL)
        # A few features at a time, so that both their rows and their places stay in the cache.
        for low in range(0, d, 64):
            for lane in range(PANEL):
                row = item(members, panel * PANEL + min(lane, count - 1))
                for feature in range(low, min(low + 64, d)):
                    value = item(X, row * d + feature) if lane < count else 0.0
                    panels[panel, np.uint64(feature * PANEL + lane)] = value


@inline
def _dense_products(
    rows: Rows, chosen: Array, panels: Array, start: int, stop: int, out: Array
) -> None:
    """Six rows meet a panel at a time, with all their sums in registers."""
    x, d, width = rows[0], rows[3], stop - start
    sixes = chosen.size - chosen.size % 6
    for column in range(start, stop, PANEL):
        for r in range(0, sixes, 6):
            a0, a1, a2 = item(chosen, r) * d, item(chosen, r + 1) * d, item(chosen, r + 2) * d
            a3, a4, a5 = item(chosen, r + 3) * d, item(chosen, r + 4) * d, item(chosen, r + 5) * d
            s0 = s1 = s2 = s3 = s4 = s5 = splat(0.0, PANEL)
            for f in range(d):
                z = load(panels, column * d + f * PANEL, PANEL)
                s0, s1 = fma(item(x, a0 + f), z, s0), fma(item(x, a1 + f), z, s1)
                s2, s3 = fma(item(x, a2 + f), z, s2), fma(item(x, a3 + f), z, s3)
                s4, s5 = fma(item(x, a4 + f), z, s4), fma(item(x, a5 + f), z, s5)
            at = r * width + column - start
            store(out, at, s0)
            store(out, at + width, s1)
            store(out, at + 2 * width, s2)
            store(out, at + 3 * width, s3)
            store(out, at + 4 * width, s4)
            store(out, at + 5 * width, s5)
        for r in range(sixes, chosen.size):
            a0, s0 = item(chosen, r) * d, splat(0.0, PANEL)
            for f in range(d):
                s0 = fma(item(x, a0 + f), load(panels, column * d + f * PANEL, PANEL), s0)
            store(out, r * width + column - start, s0)


@inline
def _exact_exponents(
    gamma: float, rows: Rows, i: int, panels: Array, start: int, stop: int, out: Array, at: int
) -> None:
    """Write −γ‖x − z‖² for a dense row from the differences themselves, from `out[at]` on."""
    x, d = rows[0], rows[3]
    for column in range(start, stop, PANEL):
        sums = splat(0.0, PANEL)
        for f in range(d):
            gaps = load(panels, column * d + f * PANEL, PANEL) - item(x, i * d + f)
            sums = fma(gaps, gaps, sums)
        store(out, at + column - start, sums * -gamma)


@inline
def _first_from(points: Array, begin: int, end: int, point: int) -> int:
    """The first place in the sorted `points[begin:end]` that holds `point` or a later one."""
    while begin < end:
        middle = (begin + end) >> 1
        begin, end = (middle + 1, end) if item(points, middle) < point else (begin, middle)
    return begin


@inline
def _sparse_products(
    rows: Rows, chosen: Array, columns: Columns, start: int, stop: int, out: Array
) -> None:
    """Each value of a row goes only to the points that have its feature."""
    values, points, edges, norms = columns
    width = stop - start
    for at in range(0, chosen.size * width, LANES):
        store(out, at, splat(0.0))
    for r in range(chosen.size):
        first, last = extent(rows, chosen[r])
        for entry in range(first, last):
            x, feature = item(rows[0], entry), item(rows[1], entry)
            begin, end = item(edges, feature), item(edges, feature + 1)
            if width < norms.size:
                begin = _first_from(points, begin, end, start)
                end = _first_from(points, begin, end, stop)
            for at in range(begin, end):
                out[np.uint64(r * width + item(points, at) - start)] += x * item(values, at)


@inline
def _of_products(function: Kernel, out: Array, count: int) -> None:
    """Turn the first `count` products x·z into K(x, z), for a function of the product alone."""
    kind, gamma, coef0, degree = function
    if kind == POLY:
        for at in range(0, count, LANES):
            power = base = fma(load(out, at), gamma, coef0)
            for _ in range(degree - 1):
                power *= base
            store(out, at, power)
    elif kind == SIGMOID:
        for at in range(count):
            out[at] = 1 - 2 / (exp(2 * (gamma * out[at] + coef0)) + 1)


@exact_kernel
def diagonal_from_norms(function: Kernel, values: Array) -> None:
    """Turn squared norms, padded to whole panels, into K(x, x)."""
    _of_products(function, values, values.size)
    for at in range(values.size if function[0] == RBF else 0):
        values[at] = 1.0


@exact_kernel
@bare
def fill(
    function: Kernel, rows: Rows, chosen: Array, columns: Columns, start: int, stop: int, out: Array
) -> None:
    """Write the flat (chosen rows, stop − start) block; both ends are multiples of PANEL."""
    wide_vectors()
    width, gamma, norms = stop - start, function[1], columns[3]
    if rows[2].size:
        _sparse_products(rows, chosen, columns, start, stop, out)
    else:
        _dense_products(rows, chosen, columns[0], start, stop, out)
    _of_products(function, out, chosen.size * width)
    if function[0] == RBF:
        for r in range(chosen.size):
            own = squared_norm(rows, chosen[r])
            if gamma * own > _FAR and not rows[2].size:
                _exact_exponents(gamma, rows, chosen[r], columns[0], start, stop, out, r * width)
                continue
            for c in range(0, width, LANES):
                squares = fma(load(out, r * width + c), -2.0, own + load(norms, start + c))
                store(out, r * width + c, maximum(squares, 0.0) * -gamma)
        for at in range(chosen.size * width):
            out[at] = exp(out[at])


@inline
def _stretch(rows: Rows) -> int:
    """The columns of a block that stays in the cache; a sparse one must repay its searches."""
    return 4096 if rows[2].size else 128


@inline
def _add_scaled(factor: float, source: Array, at: int, target: Array, start: int, n: int) -> None:
    for c in range(0, n, LANES):
        store(target, start + c, fma(load(source, at + c), factor, load(target, start + c)))


@exact_kernel
def combine(
    first_panel: int,
    last_panel: int,
    function: Kernel,
    rows: Rows,
    columns: Columns,
    fresh: tuple[Array, Array, Array],
    cached: tuple[Array, Array],
    cache: Array,
    sums: Array,
) -> None:
    """Add Σᵢ factorᵢ · K(xᵢ, z) to `sums`, for the points z of some panels.

    `cached` is the slots in `cache` (slots, columns) of the rows that are there, and their factors.
    `fresh` is the other rows, their factors, and the slots to keep them in (or -1).
    """
    wide_vectors()
    begin, end, length = first_panel * PANEL, last_panel * PANEL, sums.size
    for r in range(cached[0].size):
        _add_scaled(cached[1][r], cache, cached[0][r] * length + begin, sums, begin, end - begin)
    chosen, factors, slots = fresh
    stretch = _stretch(rows)
    block = aligned(_GROUP * stretch)
    for start in range(begin, end, stretch):
        width = min(stretch, end - start)
        for top in range(0, chosen.size, _GROUP):
            group = chosen[top : top + _GROUP]
            fill(function, rows, group, columns, start, start + width, block)
            for r in range(group.size):
                _add_scaled(factors[top + r], block, r * width, sums, start, width)
                for c in range(0, width if slots[top + r] >= 0 else 0, LANES):
                    store(cache, slots[top + r] * length + start + c, load(block, r * width + c))


@kernel
def expand(
    start: int,
    stop: int,
    function: Kernel,
    rows: Rows,
    columns: Columns,
    coefficients: Rows,
    intercepts: Array,
    margins: Array,
) -> None:
    """Fill the zeros of the (rows, machines) `margins` with Σᵢ βᵢ K(x, zᵢ) + b.

    The columns are the support vectors, and `coefficients` is the sparse (machines, columns) β.
    """
    wide_vectors()
    betas, vectors, _, n_vectors = coefficients
    width = columns[3].size
    # Only coefficients that list every vector can be cut at any column.
    is_full = betas.size == n_vectors * intercepts.size
    stretch = min(_stretch(rows), width) if is_full and not rows[2].size else width
    # More rows at a time repay the fetching of columns that do not fit the cache.
    size = _GROUP if stretch < width or columns[0].size > 1 << 20 else 6
    block = aligned(min(size, stop - start) * stretch)
    chosen = np.empty(size, np.int64)
    for top in range(start, stop, size):
        count = min(size, stop - top)
        for r in range(count):
            chosen[r] = top + r
        for first in range(int64(0), width, max(stretch, 1)):
            length = min(stretch, width - first)
            fill(function, rows, chosen[:count], columns, first, first + length, block)
            for r in range(count):
                for machine in range(intercepts.size):
                    begin, end = extent(coefficients, machine)
                    margin = 0.0
                    if end - begin == n_vectors:
                        for c in range(min(length, n_vectors - first)):
                            margin += item(betas, begin + first + c) * item(block, r * length + c)
                    else:
                        for at in range(begin, end):
                            margin += item(betas, at) * item(block, r * length + item(vectors, at))
                    margins[top + r, machine] += margin
    for row in range(start, stop):
        for machine in range(intercepts.size):
            margin = margins[row, machine] + intercepts[machine]
            margins[row, machine] = min(max(margin, -_LIMIT), _LIMIT) if margin == margin else 0.0

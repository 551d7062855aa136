"""Arithmetic on the rows of a matrix, so that one kernel serves dense and sparse data.

Weights lie in a flat *table* of (features + 1, outputs) whose last row holds the intercepts. A
table ends in `LANES` spare zeros, so that a whole vector can be read or added at any position.
"""

from typing import TypeAlias

import numpy as np

from algorithms.core.arrays import Array, Matrix
from algorithms.core.inlining import int64
from algorithms.core.intrinsics import prefetch
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.simd import fma, item, load, load_first, splat, store, total

LANES = 8

#: Values, their columns, where each row begins, and the number of columns. A dense matrix leaves
#: the second and third empty.
Rows: TypeAlias = tuple[Array, Array, Array, int]

_DENSE = np.empty(0, np.int32)
#: The most values of a row that are asked for at once.
_FETCHED = 512


def as_rows(X: Matrix) -> Rows:
    if isinstance(X, np.ndarray):
        return X.ravel(), _DENSE, _DENSE, X.shape[1]
    return X.data, X.indices, X.indptr, X.shape[1]


def empty_table(n_features: int, outputs: int) -> Array:
    return np.zeros((n_features + 1) * outputs + LANES)


@inline
def padded(outputs: int) -> int:
    """The length of a row in a block of scores: 1, or whole vectors."""
    return 1 if outputs == 1 else (outputs + LANES - 1) & -LANES


@inline
def block_length(rows: Rows) -> int:
    """How many rows stay in the cache while they are scored and then added up."""
    return (
        64 if rows[2].size else min(max(2048 // rows[3] & -LANES, 16 if rows[3] < 2048 else 8), 128)
    )


@inline
def extent(rows: Rows, i: int) -> tuple[int, int]:
    """Where the values of row `i` begin and end."""
    _, _, edges, width = rows
    if edges.size:
        return int64(item(edges, i)), int64(item(edges, i + 1))
    return i * width, (i + 1) * width


@inline
def dot(rows: Rows, i: int, table: Array) -> float:
    """w·x + b for row `i`, from a table with one output."""
    values, columns, edges, width = rows
    begin, end = extent(rows, i)
    score: float = item(table, width)
    if edges.size:
        for at in range(begin, end):
            score += item(values, at) * item(table, item(columns, at))
        return score
    whole = width & -LANES
    sums = load_first(values, begin + whole, width - whole) * load_first(
        table, whole, width - whole
    )
    for j in range(0, whole, LANES):
        sums = fma(load(values, begin + j), load(table, j), sums)
    return score + np.float64(total(sums))


@inline
def add(rows: Rows, i: int, factor: float, table: Array, ahead: int = 0) -> None:
    """Add `factor` times row `i` to the weights (not the intercept) of a table with one output.

    Meanwhile the dense row that lies `ahead` rows further on is loaded into the cache.
    """
    values, columns, edges, width = rows
    begin, end = extent(rows, i)
    if edges.size:
        for at in range(begin, end):
            table[np.uint32(item(columns, at))] += factor * item(values, at)
        return
    whole = width & -LANES
    for j in range(0, whole, LANES):
        if ahead:
            prefetch(values, begin + ahead * width + j)
        store(table, j, fma(load(values, begin + j), factor, load(table, j)))
    rest = load_first(values, begin + whole, width - whole)
    store(table, whole, fma(rest, factor, load(table, whole)))


@inline
def fetch(rows: Rows, i: int) -> None:
    """Start loading the beginning of row `i` into the cache."""
    values, columns, edges, _ = rows
    begin, end = extent(rows, i)
    for at in range(begin, min(end + LANES - 1, begin + _FETCHED), LANES):
        prefetch(values, at)
        if edges.size:
            prefetch(columns, at)


@inline
def _accumulate(out: Array, at: int, vector: Array) -> None:
    store(out, at, load(out, at) + vector)


@kernel
@bare
def _multiply(
    a: Array,
    layout: tuple[int, int, int],
    shape: tuple[int, int, int],
    b: Array,
    b_stride: int,
    out: Array,
    out_stride: int,
) -> None:
    """out += A·B for `shape` (m, depth, n); A[i, p] is `a[origin + i·down + p·across]`.

    Eight rows of one vector each stay in registers. A last, short tile repeats its final row, so
    each row is summed in the same order wherever it falls.
    """
    (origin, down, across), (m, depth, n) = layout, shape
    for i in range(0, m, 8):
        last = min(m - i, 8) - 1
        r1, r2, r3, r4 = min(1, last), min(2, last), min(3, last), min(4, last)
        r5, r6 = min(5, last), min(6, last)
        for k in range(0, n, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
            for p in range(depth):
                v, at = load(b, p * b_stride + k), origin + i * down + p * across
                s0, s1 = fma(item(a, at), v, s0), fma(item(a, at + r1 * down), v, s1)
                s2, s3 = fma(item(a, at + r2 * down), v, s2), fma(item(a, at + r3 * down), v, s3)
                s4, s5 = fma(item(a, at + r4 * down), v, s4), fma(item(a, at + r5 * down), v, s5)
                s6, s7 = fma(item(a, at + r6 * down), v, s6), fma(item(a, at + last * down), v, s7)
            sums = (s0, s1, s2, s3, s4, s5, s6, s7)
            for r in range(last + 1):
                _accumulate(out, (i + r) * out_stride + k, sums[r])


@inline
def score_row(rows: Rows, i: int, table: Array, outputs: int, block: Array, at: int) -> None:
    """Write the scores of row `i` to `block` from `at` on, rounded up to whole vectors."""
    values, columns, edges, width = rows
    begin, end = extent(rows, i)
    for k in range(0, outputs, LANES):
        sums = load(table, width * outputs + k)
        for p in range(begin, end):
            j = int64(item(columns, p)) if edges.size else p - begin
            sums = fma(item(values, p), load(table, j * outputs + k), sums)
        store(block, at + k, sums)


@kernel
@bare
def score_block(
    rows: Rows, first: int, count: int, table: Array, outputs: int, block: Array
) -> None:
    """Fill `block` (count, padded outputs) with the scores of the rows from `first` on."""
    values, _, edges, width = rows
    stride = padded(outputs)
    for b in range(count):
        if outputs == 1:
            block[b] = dot(rows, first + b, table)
        elif edges.size:
            score_row(rows, first + b, table, outputs, block, b * stride)
        else:
            for k in range(0, stride, LANES):
                store(block, b * stride + k, load(table, width * outputs + k))
    if outputs > 1 and not edges.size:
        layout = (first * width, width, int64(1))
        _multiply(values, layout, (count, width, outputs), table, outputs, block, stride)


@kernel
@bare
def add_block(rows: Rows, first: int, count: int, block: Array, outputs: int, table: Array) -> None:
    """The transpose of `score_block`: add each row to the table, times its factors in `block`.

    The padding of `block` must be zero.
    """
    values, columns, edges, width = rows
    stride = padded(outputs)
    for b in range(count):
        if not edges.size and (outputs > 1 or width <= _FETCHED):
            fetch(rows, first + count + b)
        if outputs == 1:
            add(rows, first + b, block[b], table, count if width > _FETCHED else 0)
            continue
        begin, end = extent(rows, first + b)
        for k in range(0, stride if edges.size else 0, LANES):
            factors = load(block, b * stride + k)
            for at in range(begin, end):
                _accumulate(table, item(columns, at) * outputs + k, factors * item(values, at))
    if outputs > 1 and not edges.size:
        layout = (first * width, int64(1), width)
        _multiply(values, layout, (width, count, outputs), block, stride, table, outputs)
    for k in range(outputs):
        intercept = 0.0
        for b in range(count):
            intercept += item(block, b * stride + k)
        table[width * outputs + k] += intercept


@kernel
def shifted_sums(start: int, stop: int, rows: Rows, weights: Array, shift: Array) -> Array:
    """For each column, over its stored values: Σw (sparse only), Σw(x - shift), Σw(x - shift)².

    `weights` may be empty. The result is (3, columns + LANES).
    """
    sums = np.zeros((3, rows[3] + LANES))
    values, columns, edges, width = rows
    if edges.size:
        for i in range(start, stop):
            weight = item(weights, i) if weights.size else 1.0
            begin, end = extent(rows, i)
            for at in range(begin, end):
                column = np.uint32(item(columns, at))
                offset = item(values, at) - shift[column]
                sums[0, column] += weight
                sums[1, column] += weight * offset
                sums[2, column] += weight * offset * offset
        return sums
    for first in range(start, stop, 8):
        for j in range(0, width, LANES):
            origin, linear, squares = load_first(shift, j, width - j), splat(0.0), splat(0.0)
            for i in range(first, min(first + 8, stop)):
                prefetch(values, (i + 16) * width + j)
                offsets = load_first(values, i * width + j, width - j) - origin
                weighted = offsets * (item(weights, i) if weights.size else 1.0)
                linear, squares = linear + weighted, fma(weighted, offsets, squares)
            _accumulate(sums, sums.shape[1] + j, linear)
            _accumulate(sums, 2 * sums.shape[1] + j, squares)
    return sums

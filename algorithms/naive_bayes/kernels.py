"""Naive Bayes's two passes over a table: tallying it, and scoring it.

`plan` (columns, 3) gives each column's kind, its place and its size. A Gaussian column's place is
its number among the Gaussians. Any other column owns `size` *slots* from its place on: one for a
count, else one for each of its `levels` and a last one for a missing or unseen value.

`log_p` (slots, classes) and `curves` (Gaussians, 3, classes) are flat, with spare zeros at the end,
so that a whole vector of classes can be read anywhere. A curve is a mean, √(1 / 2σ²) and the log
density at the mean.
"""

from typing import Any

import numpy as np

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array
from algorithms.core.intrinsics import prefetch, wide_vectors
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.rows import LANES, Rows, extent, padded
from algorithms.core.simd import fma, item, lane, load, load_first, minimum, select, splat, store
from algorithms.core.softmax import position_of, softmax, top_score
from algorithms.core.vector_math import log

GAUSSIAN, MULTINOMIAL, BERNOULLI, CATEGORICAL = range(4)
#: What is tallied for a Gaussian column. The sums are about the first value seen, the origin, so
#: that a large offset costs no precision.
SEEN, ORIGIN, SUM, SQUARES, MISSING = range(5)

# Counts and squared distances are held below this, so that no input gives an infinite score.
_LARGEST = 1e290
_BLOCK = 64


class _Classes(float):
    """A vector of figures for consecutive classes. `inline` must know that it is no array."""


@inline
def _slot(plan: Array, levels: Array, column: int, x: float) -> int:
    """The slot of a value in a Bernoulli or categorical column."""
    first, n_levels = np.int64(item(plan, 3 * column + 1)), item(plan, 3 * column + 2) - 1
    if item(plan, 3 * column) == BERNOULLI:
        return int(first + (x > item(levels, first)) + 2 * (x != x))
    # Category codes are their own positions; any other value is looked for by bisection.
    if 0 <= x < n_levels and item(levels, first + np.int64(x)) == x:
        return int(first + np.int64(x))
    low, high = first, first + n_levels
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if item(levels, middle) < x else (low, middle)
    return int(low if item(levels, low) == x else first + n_levels)


@exact_kernel
@bare
def tally_zeros(
    plan: Array, levels: Array, totals: Array, negligible: float, counts: Array
) -> None:
    """In each Bernoulli or categorical column, count as zeros what a class's total still lacks."""
    for column in range(len(plan)):
        kind, place, size = plan[column, 0], plan[column, 1], plan[column, 2]
        for k in range(totals.size if kind >= BERNOULLI else 0):
            rest = totals[k]
            for slot in range(place, place + size):
                rest -= counts[k, slot]
            if rest > negligible * totals[k]:
                counts[k, _slot(plan, levels, column, 0.0)] += rest


@exact_kernel
@bare
def smoothed_shares(plan: Array, counts: Array, alpha: float, least: float, p: Array) -> None:
    """Fill `p` (classes, slots) with (N + λ) / Σ(N + λ), over each discrete column's levels and
    over all counted words, but no less than `least`. A missing value gets 1."""
    for k in range(len(counts)):
        words = 0.0
        for column in range(len(plan)):
            if plan[column, 0] == MULTINOMIAL:
                words += counts[k, np.uint64(plan[column, 1])] + alpha
        for column in range(len(plan)):
            kind, place = plan[column, 0], np.uint64(plan[column, 1])
            if kind == MULTINOMIAL:
                p[k, place] = max((counts[k, place] + alpha) / words, least)
            elif kind != GAUSSIAN:
                total, missing = 0.0, place + np.uint64(plan[column, 2] - 1)
                for slot in range(place, missing):
                    total += counts[k, slot] + alpha
                for slot in range(place, missing):
                    p[k, slot] = max((counts[k, slot] + alpha) / total, least)
                p[k, missing] = 1.0


@exact_kernel
@bare
def tally_cells(
    start: int,
    stop: int,
    rows: Rows,
    labels: Array,
    shares: Array,
    plan: Array,
    levels: Array,
    moments: Array,
    counts: Array,
) -> bool:
    """Add the stored cells to `moments` (classes, Gaussians, 5) and `counts` (classes, slots).

    Row i gives the weight `shares[i, m]` to the class `labels[i] + m`. Returns whether a count was
    negative.
    """
    values, columns, edges, _ = rows
    negative = False
    for i in range(start, stop):
        begin, end = extent(rows, i)
        for m in range(shares.shape[1]):
            k: Any = np.uint64(
                labels[i] + m
            )  # Unsigned, which spares the test for a negative index.
            weight = shares[i, m]
            for at in range(begin, end if weight > 0 else begin):
                column = item(columns, at) if edges.size else at - begin
                x, kind = item(values, at), item(plan, 3 * column)
                place = np.uint64(item(plan, 3 * column + 1))
                if kind == MULTINOMIAL:
                    counts[k, place] += weight * x if x == x else 0.0
                    negative |= x < 0
                elif kind != GAUSSIAN:
                    counts[k, np.uint64(_slot(plan, levels, column, x))] += weight
                elif x != x:
                    moments[k, place, MISSING] += weight
                else:
                    if moments[k, place, SEEN] == 0:
                        moments[k, place, ORIGIN] = x
                    offset = x - moments[k, place, ORIGIN]
                    moments[k, place, SEEN] += weight
                    moments[k, place, SUM] += weight * offset
                    moments[k, place, SQUARES] += weight * offset * offset
    return negative


@exact_kernel
@bare
def tally_gaussians(
    start: int, stop: int, X: Array, labels: Array, shares: Array, moments: Array
) -> None:
    """`tally_cells` for a dense table of Gaussians alone, a vector of columns at a time.

    Here `moments` is (classes, 5, columns padded to whole vectors).
    """
    n_columns, side = X.shape[1], moments.shape[2]
    for i in range(start, stop):
        for m in range(shares.shape[1]):
            weight, own = shares[i, m], (labels[i] + m) * 5 * side
            for j in range(0, n_columns if weight > 0 else 0, LANES):
                prefetch(X, i * n_columns + j + 512)
                x, at = load_first(X, i * n_columns + j, n_columns - j), own + j
                seen, origin = load(moments, at + SEEN * side), load(moments, at + ORIGIN * side)
                origin = select((seen == 0.0) & (x == x), x, origin)
                offset = select(x == x, x - origin, 0.0)
                weighted = offset * weight
                store(moments, at + SEEN * side, select(x == x, seen + weight, seen))
                store(moments, at + ORIGIN * side, origin)
                store(moments, at + SUM * side, load(moments, at + SUM * side) + weighted)
                squares = load(moments, at + SQUARES * side)
                store(moments, at + SQUARES * side, fma(weighted, offset, squares))


@inline
def _curve(curves: Array, place: Any, n: int, k: int) -> tuple[_Classes, _Classes, _Classes]:
    at = 3 * place * n + k
    return load(curves, at), load(curves, at + n), load(curves, at + 2 * n)


@inline
def _log_density(x: float, curve: Any) -> _Classes:
    mean, sharpness, peak = curve
    z = (x - mean) * sharpness
    density: _Classes = peak - minimum(z * z, _LARGEST)
    return density


@inline
def _term(
    plan: Array, levels: Array, curves: Array, log_p: Array, n: int, column: int, x: float, k: int
) -> _Classes:
    """log P(x | class) of one cell, for a vector of the `n` classes from `k` on."""
    kind, place = item(plan, 3 * column), np.int64(item(plan, 3 * column + 1))
    if x != x:
        term: _Classes = splat(0.0)
    elif kind == GAUSSIAN:
        term = _log_density(x, _curve(curves, place, n, k))
    elif kind == MULTINOMIAL:
        term = load(log_p, place * n + k) * min(max(x, -_LARGEST), _LARGEST)
    else:
        term = load(log_p, _slot(plan, levels, column, x) * n + k)
    return term


@exact_kernel
def cell_terms(
    plan: Array,
    levels: Array,
    curves: Array,
    log_p: Array,
    n_classes: int,
    columns: Array,
    values: Array,
    classes: Array,
) -> Array:
    """log P(value | class) for each of a list of cells."""
    terms = np.empty(values.size)
    for i in range(values.size):
        term = _term(plan, levels, curves, log_p, n_classes, columns[i], values[i], classes[i])
        terms[i] = lane(term, 0)
    return terms


@exact_kernel
@bare
def _score(
    rows: Rows,
    first: int,
    count: int,
    plan: Array,
    levels: Array,
    curves: Array,
    log_p: Array,
    base: Array,
    visited: Array,
    folded: Array,
    block: Array,
    stride: int,
) -> None:
    """Fill `block` (count, stride) with log P(x, class) for the rows from `first` on.

    Sums start from `base`. The absent cells of a sparse row are zeros: their terms are in `base`
    already for the columns that are `folded`, and are added one by one for those `visited`.
    """
    wide_vectors()
    values, columns, edges, width = rows
    n = base.size
    for b in range(count):
        begin, end = extent(rows, first + b)
        for k in range(0, n, LANES):
            total = load_first(base, k, n - k)
            for at in range(begin, end if edges.size else begin):
                column = item(columns, at)
                total += _term(plan, levels, curves, log_p, n, column, item(values, at), k)
                if item(folded, column):
                    total -= _term(plan, levels, curves, log_p, n, column, 0.0, k)
            at = begin
            for position in range(visited.size):
                column = item(visited, position)
                while at < end and item(columns, at) < column:
                    at += 1
                if at == end or item(columns, at) != column:
                    total += _term(plan, levels, curves, log_p, n, column, 0.0, k)
            store(block, b * stride + k, total)
    # Dense rows go a column at a time, so that no sum waits for the one before.
    for column in range(0 if edges.size else width):
        cell = first * width + column
        for k in range(0, n, LANES):
            if item(plan, 3 * column) == GAUSSIAN:
                curve = _curve(curves, item(plan, 3 * column + 1), n, k)
                for b in range(count):
                    x, at = item(values, cell + b * width), b * stride + k
                    if x == x:
                        store(block, at, load(block, at) + _log_density(x, curve))
                continue
            for b in range(count):
                x, at = item(values, cell + b * width), b * stride + k
                term = _term(plan, levels, curves, log_p, n, column, x, k)
                store(block, at, load(block, at) + term)


@exact_kernel
def classify(
    start: int,
    stop: int,
    rows: Rows,
    plan: Array,
    levels: Array,
    curves: Array,
    log_p: Array,
    base: Array,
    visited: Array,
    folded: Array,
    labels: Array,
    joint: Array,
    probabilities: Array,
    log_density: Array,
) -> None:
    """Fill in each row's best class and, unless they are empty, log P(x, class), P(class | x) and
    log P(x)."""
    wide_vectors()
    n = base.size
    # `softmax` needs two classes, so a lone component gets an impossible rival.
    outputs = max(n, 2)
    stride, length = padded(outputs), min(_BLOCK, stop - start)
    block, tops, sums = aligned(length * stride), np.empty(length), np.empty(length)
    for first in range(start, stop, _BLOCK):
        count = min(_BLOCK, stop - first)
        _score(
            rows, first, count, plan, levels, curves, log_p, base, visited, folded, block, stride
        )
        for b in range(count):
            if n == 1:
                block[b * stride + 1] = -np.inf
            for k in range(n if joint.size else 0):
                joint[first + b, k] = item(block, b * stride + k)
            top = top_score(block, b * stride, outputs)
            labels[first + b] = position_of(top, block, b * stride, outputs)
        if not joint.size:
            continue
        softmax(block, count, outputs, tops, sums)
        for b in range(count):
            for k in range(n):
                probabilities[first + b, k] = item(block, b * stride + k)
        for b in range(count):
            log_density[np.uint64(first + b)] = tops[b] + log(sums[b])

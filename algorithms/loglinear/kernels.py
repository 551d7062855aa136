"""The log loss of a linear model, with its gradient, in one pass over the rows."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import kernel
from algorithms.core.rows import LANES, Rows, add_block, block_length, padded, score_block
from algorithms.core.simd import item, load, load_first, splat, store
from algorithms.core.softmax import softmax
from algorithms.core.vector_math import exp, log


@kernel
def log_loss(
    start: int, stop: int, rows: Rows, y: Array, weights: Array, table: Array, outputs: int
) -> tuple[float, Array]:
    """Σ -weight·ln P(y|x) over the rows, and its gradient as a table. `weights` may be empty.

    Each block of rows is scored and then added to the gradient while it is still in the cache.
    """
    wide_vectors()
    length, stride = block_length(rows), padded(outputs)
    gradient, block = np.zeros(table.size), np.empty(length * stride)
    shares, losses, tops = np.empty(length), np.empty(length), np.empty(length)
    sums, loss = np.empty(length), 0.0
    for first in range(start, stop, length):
        count = min(length, stop - first)
        score_block(rows, first, count, table, outputs, block)
        for b in range(count):
            shares[b] = item(weights, first + b) if weights.size else 1.0
        if outputs == 1:
            # With margin m = ±score, the loss is ln(1 + e⁻ᵐ) and its slope is ∓1 / (1 + eᵐ).
            for b in range(count):
                sign = 2.0 * y[np.uint64(first + b)] - 1.0
                margin = sign * block[b]
                odds = exp(-abs(margin))
                block[b] = -sign * shares[b] * (odds if margin > 0 else 1.0) / (1 + odds)
                losses[b], sums[b] = max(-margin, 0.0), 1 + odds
        else:
            for b in range(count):
                losses[b] = item(block, b * stride + y[first + b])
            softmax(block, count, outputs, tops, sums)
            for b in range(count):
                losses[b] = tops[b] - losses[b]
                for at in range(b * stride, (b + 1) * stride, LANES):
                    store(block, at, load(block, at) * shares[b])
            for b in range(count):
                block[b * stride + y[first + b]] -= shares[b]
        for b in range(count):
            loss += shares[b] * (losses[b] + log(sums[b]))
        add_block(rows, first, count, block, outputs, gradient)
    return loss, gradient


@kernel
def to_table(weights: Array, centres: Array, scales: Array, outputs: int, table: Array) -> None:
    """Rewrite weights on (x - centre)·scale as weights on x, in a table of zeros.

    The last scale is the intercepts'.
    """
    wide_vectors()
    width = centres.size
    if outputs == 1:
        intercept = weights[width] * scales[width]
        for j in range(width):
            table[j] = weights[j] * scales[j]
            intercept -= weights[j] * scales[j] * centres[j]
        table[width] = intercept
        return
    # The last, partial vector of each feature goes first, since it spills into the next feature.
    for k in range(padded(outputs) - LANES, -1, -LANES):
        shifts = splat(0.0)
        for j in range(width):
            scaled = load_first(weights, j * outputs + k, outputs - k) * scales[j]
            store(table, j * outputs + k, scaled)
            shifts += scaled * centres[j]
        at = width * outputs + k
        store(table, at, load_first(weights, at, outputs - k) * scales[width] - shifts)


@kernel
def from_table(table: Array, centres: Array, scales: Array, outputs: int, gradient: Array) -> None:
    """The transpose of `to_table`, which carries a gradient back."""
    wide_vectors()
    width = centres.size
    intercepts = table[width * outputs :]
    if outputs == 1:
        for j in range(width):
            gradient[j] = (table[j] - centres[j] * intercepts[0]) * scales[j]
    else:
        for j in range(width):
            for k in range(outputs):
                at = np.uint64(j * outputs + k)
                gradient[at] = (table[at] - centres[j] * intercepts[k]) * scales[j]
    for k in range(outputs):
        gradient[width * outputs + k] = intercepts[k] * scales[width]

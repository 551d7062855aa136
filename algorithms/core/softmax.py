"""Kernels that turn linear scores into labels and probabilities.

A *block* holds the scores of a few rows, each row padded as `rows.padded` says. One output stands
for two classes: it is the score of the second, and that of the first is 0.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.rows import LANES, Rows, block_length, padded, score_block
from algorithms.core.simd import bits, item, largest, load, lowest_bit, maximum, splat, store, total
from algorithms.core.vector_math import exp

#: Scores are held within this, so that a row of huge values still gets an answer.
_LIMIT = 1e300


@inline
def top_score(block: Array, at: int, outputs: int) -> float:
    """The greatest score of the row that begins at `at`. Its padding becomes -inf."""
    tops = splat(-np.inf)
    for k in range(outputs, padded(outputs)):
        block[np.uint64(at + k)] = -np.inf
    for k in range(0, outputs, LANES):
        tops = maximum(load(block, at + k), tops)
    return np.float64(largest(tops))


@inline
def position_of(score: float, block: Array, at: int, outputs: int) -> int:
    """The first class with that score in the row that begins at `at`; 0 if there is none."""
    for k in range(0, outputs, LANES):
        found = bits(load(block, at + k) == score)
        if found:
            return min(k + int64(lowest_bit(found)), outputs - 1)
    return 0


@kernel
@bare
def softmax(block: Array, count: int, outputs: int, tops: Array, sums: Array) -> None:
    """Replace the scores of two outputs or more by probabilities, with zeros as padding.

    Each row's normaliser is left in two parts: ln Z = top + ln sum.
    """
    wide_vectors()
    stride = padded(outputs)
    for b in range(count):
        tops[b] = top = top_score(block, b * stride, outputs)
        for at in range(b * stride, (b + 1) * stride, LANES):
            store(block, at, load(block, at) - top)
    for i in range(count * stride):
        block[i] = exp(block[i])
    for b in range(count):
        partial = splat(0.0)
        for at in range(b * stride, (b + 1) * stride, LANES):
            partial += load(block, at)
        sums[b] = total(partial)
        share = 1 / sums[b]
        for at in range(b * stride, (b + 1) * stride, LANES):
            store(block, at, load(block, at) * share)


@inline
def logistic(score: float) -> tuple[float, float]:
    """The probabilities of the first class and the second, each accurate even when it is tiny."""
    odds = exp(-abs(score))
    greater = 1 / (1 + odds)
    return (odds * greater, greater) if score > 0 else (greater, odds * greater)


@inline
def _unpad(block: Array, count: int, outputs: int, out: Array, first: int) -> None:
    for b in range(count):
        for k in range(outputs):
            out[np.uint64((first + b) * outputs + k)] = item(block, b * padded(outputs) + k)


@kernel
def classify(
    start: int,
    stop: int,
    rows: Rows,
    table: Array,
    outputs: int,
    labels: Array,
    scores: Array,
    probabilities: Array,
) -> None:
    """Fill the flat (rows, outputs) `scores` and (rows, classes) `probabilities`, unless empty."""
    wide_vectors()
    length, stride = min(block_length(rows), stop - start), padded(outputs)
    block, tops, sums = np.empty(length * stride), np.empty(length), np.empty(length)
    for first in range(start, stop, max(length, 1)):
        count = min(length, stop - first)
        score_block(rows, first, count, table, outputs, block)
        for i in range(count * stride):
            block[i] = min(max(block[i], -_LIMIT), _LIMIT) if block[i] == block[i] else 0.0
        if scores.size:
            _unpad(block, count, outputs, scores, first)
        if outputs == 1:
            for b in range(count):
                labels[np.uint64(first + b)] = block[b] > 0
            for b in range(count if probabilities.size else 0):
                at = np.uint64(2 * (first + b))
                probabilities[at], probabilities[at + np.uint64(1)] = logistic(block[b])
            continue
        for b in range(count):
            top = top_score(block, b * stride, outputs)
            labels[first + b] = position_of(top, block, b * stride, outputs)
        if probabilities.size:
            softmax(block, count, outputs, tops, sums)
            _unpad(block, count, outputs, probabilities, first)

"""The loops over rows that the losses need. `scores` are the model's raw outputs."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import exact_kernel, inline, kernel
from algorithms.core.softmax import logistic
from algorithms.core.vector_math import exp, log

SQUARED, QUANTILE, HUBER, LOGISTIC, SOFTMAX = range(5)

_ROWS_AT_ONCE = 512


@kernel
def derivatives(
    start: int,
    stop: int,
    kind: int,
    setting: float,
    y: Array,
    weights: Array,
    scores: Array,
    normalisers: Array,
    output: int,
    pairs: Array,
) -> tuple[float, float]:
    """Fill `pairs` (rows × 2,) with gradients and Hessians; return their weighted total sizes.

    `setting` is the quantile, Huber's δ, or the factor on the softmax's Hessian.
    """
    wide_vectors()
    own, y, weights = scores[output, start:stop], y[start:stop], weights[start:stop]
    pairs = pairs[2 * start : 2 * stop]
    if kind == LOGISTIC:
        for row in range(y.size):
            p = logistic(own[row])[1]
            pairs[2 * row], pairs[2 * row + 1] = p - y[row], p * (1.0 - p)
    elif kind == SOFTMAX:
        normalisers = normalisers[start:stop]
        for row in range(y.size):
            p = min(exp(own[row] - normalisers[row]), 1.0)
            pairs[2 * row], pairs[2 * row + 1] = p - (y[row] == output), p * (1.0 - p) * setting
    elif kind == QUANTILE:
        for row in range(y.size):
            gradient = (own[row] > y[row]) * (1.0 - setting) - (own[row] < y[row]) * setting
            pairs[2 * row], pairs[2 * row + 1] = gradient, 1.0
    else:
        bound = setting if kind == HUBER else np.inf
        for row in range(y.size):
            pairs[2 * row], pairs[2 * row + 1] = min(max(own[row] - y[row], -bound), bound), 1.0
    gradients = hessians = 0.0
    for row in range(y.size):
        gradients += abs(pairs[2 * row]) * weights[row]
        hessians += pairs[2 * row + 1] * weights[row]
    return gradients, hessians


@inline
def _normalise(scores: Array, start: int, tops: Array, sums: Array) -> None:
    """Put ln Σₖ exp(scores[k]) in `tops`, for as many rows from `start`."""
    for row in range(tops.size):
        tops[row], sums[row] = -np.inf, 0.0
    for output in range(scores.shape[0]):
        own = scores[output, start:]
        for row in range(tops.size):
            tops[row] = max(tops[row], own[row])
    for output in range(scores.shape[0]):
        own = scores[output, start:]
        for row in range(tops.size):
            sums[row] += exp(own[row] - tops[row])
    for row in range(tops.size):
        tops[row] += log(sums[row])


@inline
def _row_losses(kind: int, setting: float, y: Array, scores: Array, losses: Array) -> None:
    if kind == LOGISTIC:
        for row in range(y.size):
            margin = scores[row] * (1.0 - 2.0 * y[row])
            losses[row] = max(margin, 0.0) + log(1.0 + exp(-abs(margin)))
    elif kind == QUANTILE:
        for row in range(y.size):
            residual = y[row] - scores[row]
            losses[row] = max(setting * residual, (setting - 1.0) * residual)
    else:
        bound = setting if kind == HUBER else np.inf
        for row in range(y.size):
            size = abs(y[row] - scores[row])
            losses[row] = min(size, bound) * (size - min(size, bound) / 2)


@kernel
def total_losses(
    start: int,
    stop: int,
    kind: int,
    setting: float,
    y: Array,
    weights: Array,
    held_out: Array,
    scores: Array,
    normalisers: Array,
) -> tuple[float, float]:
    """The loss summed under `weights`, and under `held_out` unless that is empty.

    For the softmax it also fills `normalisers` (rows,).
    """
    wide_vectors()
    losses, trained, held = np.empty(_ROWS_AT_ONCE), 0.0, 0.0
    for first in range(start, stop, _ROWS_AT_ONCE):
        last = min(first + _ROWS_AT_ONCE, stop)
        if kind == SOFTMAX:
            _normalise(scores, first, normalisers[first:last], losses)
            for row in range(first, last):
                losses[row - first] = normalisers[row] - scores[int(y[row]), row]
        else:
            _row_losses(kind, setting, y[first:last], scores[0, first:last], losses)
        trained += _dot(weights[first:last], losses)
        held += _dot(held_out[first:last], losses)
    return trained, held


@kernel
def _dot(weights: Array, values: Array) -> float:
    total = 0.0
    for index in range(weights.size):
        total += weights[index] * values[index]
    return total


@exact_kernel
def add_leaves(start: int, stop: int, values: Array, leaf_of: Array, scores: Array) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        scores[row] += values[leaf_of[row]]


@kernel
def _quantile(values: Array, weights: Array, level: float) -> float:
    """The least value with `level` of the weight at or below it. Spoils both arrays."""
    count, wanted = values.size, 0.0
    for index in range(count):
        wanted += weights[index] * level
    while True:
        # A pivot from an irregular place, so that no common order of rows makes this quadratic.
        pivot = values[(count * 2654435761 >> 7) % count]
        below = equal = 0.0
        for index in range(count):
            below += weights[index] if values[index] < pivot else 0.0
            equal += weights[index] if values[index] == pivot else 0.0
        if below < wanted <= below + equal:
            return float(pivot)
        side = -1.0 if wanted <= below else 1.0
        wanted -= below + equal if side > 0 else 0.0
        kept = np.uint64(0)
        for index in range(count):
            value = values[index]
            values[kept], weights[kept] = value, weights[index]
            kept += np.uint64(value * side > pivot * side)
        if kept == 0:
            return float(pivot)
        count = int64(kept)


@exact_kernel
def group_quantiles(
    values: Array, weights: Array, groups: Array, level: float, quantiles: Array
) -> None:
    """Put in `quantiles` the weighted quantile of each group that has any weight."""
    ends = np.zeros(quantiles.size + 1, np.uint64)
    for row in range(values.size):
        ends[groups[row] + 1] += np.uint64(weights[row] > 0)
    for group in range(quantiles.size):
        ends[group + 1] += ends[group]
    grouped = np.empty((2, values.size))
    for row in range(values.size):
        if weights[row] > 0:
            place = ends[groups[row]]
            grouped[0, place], grouped[1, place] = values[row], weights[row]
            ends[groups[row]] = place + np.uint64(1)
    start = int64(0)
    for group in range(quantiles.size):
        stop = int64(ends[group])
        if stop > start:
            quantiles[group] = _quantile(grouped[0, start:stop], grouped[1, start:stop], level)
        start = stop


@exact_kernel
def clipped_sums(
    values: Array, weights: Array, groups: Array, centres: Array, bound: float, sums: Array
) -> None:
    """Add to `sums` (2, groups) the weighted offsets from `centres`, clipped, and the weights."""
    for row in range(values.size):
        group = groups[row]
        sums[0, group] += weights[row] * min(max(values[row] - centres[group], -bound), bound)
        sums[1, group] += weights[row]


@exact_kernel
def classify(start: int, stop: int, scores: Array, probabilities: Array, labels: Array) -> None:
    """Each row's probabilities and most probable class, from `scores` (rows, 1 or classes)."""
    for row in range(start, stop):
        own = probabilities[row]
        if scores.shape[1] == 1:
            own[0], own[1] = logistic(scores[row, 0])
        else:
            top, total = -np.inf, 0.0
            for k in range(own.size):
                top = max(top, scores[row, k])
            for k in range(own.size):
                own[k] = exp(scores[row, k] - top)
            for k in range(own.size):
                total += own[k]
            for k in range(own.size):
                own[k] /= total
        best = 0
        for k in range(1, own.size):
            best = k if own[k] > own[best] else best
        labels[row] = best

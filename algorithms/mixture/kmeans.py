"""The loops of k-means. `points` and `centres` are (count, columns)."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import inline, kernel
from algorithms.core.rows import LANES
from algorithms.core.simd import fma, load_first, splat, total


@inline
def _squared_distance(points: Array, row: int, centres: Array, k: int) -> float:
    width, sums = points.shape[1], splat(0.0)
    for j in range(0, width, LANES):
        point = load_first(points, row * width + j, width - j)
        gaps = point - load_first(centres, k * width + j, width - j)
        sums = fma(gaps, gaps, sums)
    return np.float64(total(sums))


@kernel
def nearer(points: Array, candidates: Array, distances: Array) -> Array:
    """(candidates, points): the squared `distances` to the centres, were a candidate added."""
    out = np.empty((candidates.shape[0], points.shape[0]))
    for row in range(points.shape[0]):
        for k in range(candidates.shape[0]):
            out[k, row] = min(distances[row], _squared_distance(points, row, candidates, k))
    return out


@kernel
def lloyd_step(points: Array, weights: Array, centres: Array, labels: Array) -> float:
    """Label each point by its nearest centre, and move the centres to their points' means.

    Returns the weight of the points whose label changed.
    """
    sums, counts, changed = np.zeros(centres.shape), np.zeros(centres.shape[0]), 0.0
    for row in range(points.shape[0]):
        best, least = 0, np.inf
        for k in range(centres.shape[0]):
            distance = _squared_distance(points, row, centres, k)
            best, least = (k if distance < least else best), min(distance, least)
        changed += weights[row] * (labels[row] != best)
        labels[row] = best
        counts[best] += weights[row]
        for column in range(points.shape[1]):
            sums[best, column] += weights[row] * points[row, column]
    for k in range(centres.shape[0]):
        if counts[k] > 0:
            for column in range(points.shape[1]):
                centres[k, column] = sums[k, column] / counts[k]
    return changed

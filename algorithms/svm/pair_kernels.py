"""SMO on each pair that one class is in, with the kernel values that the pairs share."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import exact_kernel
from algorithms.svm.smo_kernels import ROUNDING, extremes, intercept, optimise


@exact_kernel
def optimise_pairs(
    band: Array, own: Array, edges: Array, a: int, costs: Array, tol: float, max_steps: int
) -> tuple[Array, Array, Array, Array]:
    """`optimise` class a against each later one. Class c has the points from `edges[c]` on.

    `band` is K between a's points and all. `own[i]` is K between point i and its own class; the
    later classes have filled their rows, and a fills its own.
    Returns the support vectors, their β, where each pair's begin, and each pair's intercept and
    objective. A pair that has not converged has no support vectors.
    """
    first, m, later = edges[a], edges[a + 1] - edges[a], edges.size - a - 2
    for i in range(m):
        for j in range(m):
            own[first + i, j] = band[i, first + j]
    places = np.empty(later * m + edges[-1] - edges[a + 1], np.int64)
    values, cuts = np.empty(places.size), np.empty(later + 1, np.int64)
    figures, count = np.empty((later, 2)), 0
    for pair in range(later):
        second, cuts[pair] = edges[a + 1 + pair], count
        size = m + edges[a + 2 + pair] - second
        gram, points = np.zeros((size, size + -size % 8)), np.empty(size, np.int64)
        beta, low, high, errors = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
        variables, everyone = (beta, low, high, errors), np.empty(size, np.int64)
        for i in range(size):
            everyone[i], points[i] = i, first + i if i < m else second + i - m
            if i < m:
                high[i], errors[i] = costs[points[i]], 1.0
            else:
                low[i], errors[i] = -costs[points[i]], -1.0
        for i in range(size):
            for j in range(size):
                if min(i, j) < m:
                    gram[i, j] = band[i, points[j]] if i < m else band[j, points[i]]
                else:
                    gram[i, j] = own[points[i], j - m]
        _, objective = optimise(gram, variables, everyone, tol / 2, max_steps)
        magnitude = 0.0
        for i in range(size):
            magnitude += abs(beta[i] * gram[i, i])
            for j in range(size):
                errors[j] -= beta[i] * gram[i, j]
        top, bottom = extremes(variables, everyone)
        figures[pair, 0], figures[pair, 1] = intercept(variables, everyone), objective
        if top - bottom <= tol and ROUNDING * magnitude <= tol and abs(objective) < np.inf:
            for i in range(size):
                places[count], values[count] = points[i], beta[i]
                count += beta[i] != 0
    cuts[later] = count
    return places[:count], values[:count], cuts, figures

"""The machines of many small classes, a class at a time.

Each needs a few microseconds of SMO, far less than it takes to set up a solver for it. So one
kernel gives every pair its first round of steps, and only a pair that needs more gets a solver.
"""

from itertools import pairwise

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.progress import report
from algorithms.svm.gram import Space
from algorithms.svm.machines import Solution, rows_by_class
from algorithms.svm.pair_kernels import optimise_pairs
from algorithms.svm.smo import MAX_STEPS

_MOST_ROWS = 128


def small_pairs(
    space: Space, y: Array, costs: Array, n_classes: int, tol: float
) -> dict[tuple[int, int], Solution]:
    """The solutions that one round reaches, by their sides. The costs must be finite."""
    by_class = rows_by_class(y, costs, n_classes)
    small = [label for label, rows in enumerate(by_class) if 0 < rows.size <= _MOST_ROWS]
    if len(small) < 3:
        return {}
    members = np.concatenate([by_class[label] for label in small])
    edges = np.cumsum([0, *(by_class[label].size for label in small)])
    columns, own = space.columns(members), np.empty((members.size, np.diff(edges).max()))
    solved, costs = {}, costs[members]
    for a in reversed(range(len(small))):
        report(0.0)
        band = space.values(members[edges[a] : edges[a + 1]], columns)
        places, beta, cuts, figures = optimise_pairs(band, own, edges, a, costs, tol, MAX_STEPS)
        rows, ends = members[places], pairwise(cuts.tolist())
        for b, (i, j), (bias, value) in zip(small[a + 1 :], ends, figures.tolist(), strict=True):
            if i < j:
                solved[small[a], b] = Solution(rows[i:j], beta[i:j], bias, [value], "converged")
    return solved

"""The passes of dual coordinate descent.

`plane` holds w = Σ βᵢxᵢ and then b, as a table of `core.rows`. A variable's error is y − (w·x + b).
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import prefetch, wide_vectors
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.rows import Rows, add, dot, fetch
from algorithms.core.shuffling import permute
from algorithms.core.simd import item

#: The columns of `variables`, in which one cache line holds all that a step needs.
BETA, BOUND, NORM, ROW = range(4)
_AHEAD = 4


@inline
def _limits(variables: Array, i: int) -> tuple[float, float, float]:
    """y, and the range of β. BOUND is y·C."""
    bound = item(variables, 4 * i + BOUND)
    return 1.0 if bound > 0 else -1.0, min(bound, 0.0), max(bound, 0.0)


@inline
def _pull(beta: float, low: float, high: float, error: float) -> float:
    """How hard the error pulls β into its range; negative if it presses β against a bound."""
    return error if beta == low else -error if beta == high else abs(error)


@exact_kernel
@bare
def survey(
    start: int, stop: int, rows: Rows, variables: Array, plane: Array, errors: Array, pulls: Array
) -> None:
    """Find each variable's error and pull."""
    wide_vectors()
    for i in range(start, stop):
        fetch(rows, int(variables[min(i + _AHEAD, stop - 1), ROW]))
        y, low, high = _limits(variables, i)
        errors[i] = y - dot(rows, int(variables[i, ROW]), plane)
        pulls[i] = _pull(variables[i, BETA], low, high, errors[i])


@exact_kernel
@bare
def sweep(
    rows: Rows,
    variables: Array,
    plane: Array,
    order: Array,
    penalty: float,
    imbalance: float,
    band: float,
    tol: float,
    budget: int,
    seed: int,
) -> float:
    """Pass over `order` in random order, until no pull exceeds `tol` or `budget` visits are spent.

    A variable that is pressed against a bound by more than `band` drops out. `imbalance` is Σβ.
    Returns the next band: the greatest pull of the last pass.
    """
    wide_vectors()
    bias, count = rows[3], order.size
    while budget > 0:
        seed = permute(order, count, seed)
        kept, greatest = 0, 0.0
        for place in range(count):
            prefetch(variables, 4 * item(order, min(place + 3 * _AHEAD, count - 1)))
            ahead = item(order, min(place + _AHEAD, count - 1))
            fetch(rows, int(item(variables, 4 * ahead + ROW)))
            i = item(order, place)
            beta, row = item(variables, 4 * i + BETA), int(item(variables, 4 * i + ROW))
            y, low, high = _limits(variables, i)
            error = y - dot(rows, row, plane)
            pull = _pull(beta, low, high, error)
            order[np.uint64(kept)] = i
            kept += pull >= -band
            if pull > 0:
                greatest = max(greatest, pull)
                moved = beta + error / (item(variables, 4 * i + NORM) + penalty)
                variables[i, BETA] = moved = min(max(moved, low), high)
                add(rows, row, moved - beta, plane)
                plane[bias] += penalty * (moved - beta)
                imbalance += moved - beta
        plane[bias] += penalty * imbalance
        budget, count, band = budget - count - 1, kept, greatest
        if greatest <= tol:
            break
    return band

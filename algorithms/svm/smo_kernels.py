"""The steps of sequential minimal optimisation.

Each variable has its β between `low` and `high`, and its error e = y − Σ βⱼK(xⱼ, x), which is minus
the gradient. At the optimum no variable that can rise has a greater error than one that can fall.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import exact_kernel, inline
from algorithms.core.shortlist import VACANT, offer
from algorithms.core.simd import (
    bits,
    item,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    select,
    smallest,
    splat,
    store,
)

#: β, low, high and the errors.
Variables = tuple[Array, Array, Array, Array]
#: Stands in for the curvature along a pair that has none, such as two equal points.
_FLAT = 1e-12
#: Errors are sums of terms βK, so a violation under this share of those is rounding.
ROUNDING = 1e-16


@exact_kernel
def extremes(variables: Variables, active: Array) -> tuple[float, float]:
    """The greatest error among variables that can rise, and the least among those that can fall."""
    beta, low, high, errors = variables
    top, bottom = -np.inf, np.inf
    for i in active:
        error, value = item(errors, i), item(beta, i)
        top = max(top, error if value < item(high, i) else -np.inf)
        bottom = min(bottom, error if value > item(low, i) else np.inf)
    return top, bottom


@exact_kernel
def intercept(variables: Variables, everyone: Array) -> float:
    """The error that all points on the margin share, or the middle of its possible range."""
    beta, low, high, errors = variables
    shared, count = 0.0, 0
    for i in everyone:
        if low[i] < beta[i] < high[i]:
            shared, count = shared + errors[i], count + 1
    top, bottom = extremes(variables, everyone)
    return shared / count if count else (top + bottom) / 2


@exact_kernel
def worst_violators(
    variables: Variables, active: Array, held: Array, k: int, keys: Array, ids: Array
) -> Array:
    """The variables not in `held` that most want to rise, and those that most want to fall.

    `keys` and `ids` are two empty shortlists, for the k wanted of each kind.
    """
    beta, low, high, errors = variables
    second, taken = keys.shape[1], np.zeros(beta.size, np.bool_)
    for i in held:
        taken[i] = True
    for i in active:
        error, value = item(errors, i), item(beta, i)
        # Selects, not branches: whether a variable can move is a toss-up, and few enter a list.
        rise = -error if value < item(high, i) else np.nan
        fall = error if value > item(low, i) else np.nan
        if (rise < item(keys, k - 1) or fall < item(keys, second + k - 1)) and not taken[i]:
            offer(keys, ids, 0, k, rise, i)
            offer(keys, ids, second, k, fall, i)
    chosen, count = np.empty(2 * k, np.int64), 0
    for place in range(2 * k):
        i = ids[place & 1, place >> 1]
        if i != VACANT and not taken[i]:
            chosen[count], taken[i], count = i, True, count + 1
    return chosen[:count]


@inline
def _place_of(values: Array, value: float) -> int:
    for t in range(0, values.size, 8):
        found = bits(load(values, t) == value)
        if found:
            return t + int(lowest_bit(found))
    return 0


@inline
def _descend(
    gram: Array, local: Variables, i: int, j: int, step: float, ranks: Array
) -> tuple[float, float]:
    """Update the errors for βᵢ += step and βⱼ −= step, and find their extremes in the same pass.

    `ranks` gets the errors of the variables that can rise.
    """
    beta, low, high, errors = local
    width, tops, bottoms = errors.size, splat(-np.inf), splat(np.inf)
    for t in range(0, width, 8):
        error = load(errors, t) - (load(gram, i * width + t) - load(gram, j * width + t)) * step
        store(errors, t, error)
        rising = select(load(beta, t) < load(high, t), error, -np.inf)
        store(ranks, t, rising)
        tops = maximum(rising, tops)
        bottoms = minimum(select(load(beta, t) > load(low, t), error, np.inf), bottoms)
    return largest(tops), smallest(bottoms)


@inline
def _partner(gram: Array, diagonal: Array, local: Variables, i: int, gains: Array) -> int:
    """Second-order selection: the j whose exact step with i lowers the objective most."""
    beta, low, _, errors = local
    width, best = errors.size, splat(0.0)
    top, own = item(errors, i), item(diagonal, i)
    for t in range(0, width, 8):
        slope = top - load(errors, t)
        curvature = own + load(diagonal, t) - 2.0 * load(gram, i * width + t)
        gain = slope * slope / select(curvature > 0.0, curvature, _FLAT)
        gain = select((load(beta, t) > load(low, t)) & (slope > 0.0), gain, -1.0)
        store(gains, t, gain)
        best = maximum(gain, best)
    return _place_of(gains, largest(best))


@exact_kernel
def optimise(
    gram: Array, variables: Variables, working: Array, tol: float, max_steps: int
) -> tuple[Array, float]:
    """Run SMO on the working set, whose kernel values are `gram` (padded on the right).

    Updates β but not the errors. Returns the change of each βᵢ, and that of the objective.
    """
    wide_vectors()
    size, width = gram.shape
    # Padding has low = high = 0, so it never moves.
    beta, low, high, errors = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    local, diagonal, scratch = (beta, low, high, errors), np.zeros(width), np.empty(width)
    for t in range(size):
        for part in range(4):
            local[part][t] = variables[part][working[t]]
        diagonal[t] = gram[t, t]

    i, j, step, gained = 0, 0, 0.0, 0.0
    for _ in range(max_steps):
        top, bottom = _descend(gram, local, i, j, step, scratch)
        if not top - bottom > tol:
            break
        i = _place_of(scratch, top)
        j = _partner(gram, diagonal, local, i, scratch)
        if max(i, j) >= size:
            break
        slope, curvature = errors[i] - errors[j], diagonal[i] + diagonal[j] - 2 * gram[i, j]
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        step = min(slope / (curvature if curvature > 0 else _FLAT), room_i, room_j)
        beta[i] = high[i] if step == room_i else beta[i] + step
        beta[j] = low[j] if step == room_j else beta[j] - step
        gained += step * (slope - step * curvature / 2)

    changes = np.empty(size)
    for t in range(size):
        changes[t] = beta[t] - variables[0][working[t]]
        variables[0][working[t]] = beta[t]
    return changes, -gained

"""The optimisers' work on whole vectors. Each kernel does the weights from `start` to `stop`.

`penalty` is `Penalty.terms`. Indices are unsigned so that the loops need no test for a negative
one, and become vector code.
"""

import math

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import inline, kernel

Terms = tuple[float, float, Array]

#: Weights in a block: few enough that a block of each history row passes through the cache once.
_BLOCK = 1024


@inline
def _span(start: int, stop: int) -> range:
    return range(np.uint64(start), np.uint64(stop))


@inline
def _strengths(penalty: Terms, i: int) -> tuple[float, float]:
    l1, l2, factors = penalty
    factor = factors[i] if factors.size else 1.0
    return l1 * factor, l2 * factor * factor


@kernel
def penalise(
    start: int, stop: int, weights: Array, gradient: Array, slope: Array, penalty: Terms
) -> float:
    """Return the penalty, add the L2 term's gradient, and under L1 write the pseudo-gradient:
    the subgradient that is nearest to zero."""
    wide_vectors()
    value = 0.0
    for i in _span(start, stop):
        l1, l2 = _strengths(penalty, i)
        value += l1 * abs(weights[i]) + 0.5 * l2 * weights[i] * weights[i]
        gradient[i] += l2 * weights[i]
    if penalty[0] > 0:
        for i in _span(start, stop):
            l1, g, w = _strengths(penalty, i)[0], gradient[i], weights[i]
            slope[i] = g + (min(max(-g, -l1), l1) if w == 0 else math.copysign(l1, w))
    return value


@kernel
def move(
    start: int,
    stop: int,
    weights: Array,
    slope: Array,
    direction: Array,
    length: float,
    penalty: Terms,
    moved: Array,
) -> float:
    """Take a step, and return the fall that the slope predicts for it.

    A weight under L1 stays in its orthant: it stops at zero, and leaves zero only downhill.
    """
    wide_vectors()
    fall = 0.0
    for i in _span(start, stop):
        w = weights[i]
        new = w + length * direction[i]
        side = w if w != 0 else -slope[i]
        new = 0.0 if (_strengths(penalty, i)[0] > 0) & (new * side <= 0) else new
        moved[i] = new
        fall += slope[i] * (w - new)
    return fall


@kernel
def differences(
    start: int, stop: int, new: tuple[Array, Array], old: tuple[Array, Array], l1: bool, pair: Array
) -> None:
    """Write the changes s of the weights and y of the gradient to the two rows of `pair`.

    Under L1, weights that rest at zero are left out of y, so that the pairs describe the curvature
    among the weights that can move.
    """
    wide_vectors()
    (weights, gradient), (old_weights, old_gradient) = new, old
    steps, changes = pair[0], pair[1]
    for i in _span(start, stop):
        step, change = weights[i] - old_weights[i], gradient[i] - old_gradient[i]
        steps[i] = step
        changes[i] = 0.0 if l1 & (step == 0) else change


@kernel
def project(start: int, stop: int, rows: Array, change: Array, slope: Array) -> Array:
    """The (2, rows) products of `change` and of `slope` with each of `rows` (rows, weights)."""
    wide_vectors()
    products = np.zeros((2, len(rows)))
    for first in range(start, stop, _BLOCK):
        for r in range(len(rows)):
            row, with_change, with_slope = rows[r], 0.0, 0.0
            for i in _span(first, min(first + _BLOCK, stop)):
                with_change += np.float64(row[i]) * change[i]
                with_slope += row[i] * slope[i]
            products[0, r] += with_change
            products[1, r] += with_slope
    return products


@kernel
def combine(
    start: int,
    stop: int,
    rows: Array,
    shares: Array,
    base: Array,
    base_share: float,
    slope: Array,
    direction: Array,
) -> float:
    """Write `base_share·base + shares·rows` to `direction`; return its product with `slope`."""
    wide_vectors()
    product = 0.0
    for first in range(start, stop, _BLOCK):
        last = min(first + _BLOCK, stop)
        for i in _span(first, last):
            direction[i] = base_share * base[i]
        for r in range(0, len(rows), 2):
            steps, changes, a, b = rows[r], rows[r + 1], shares[r], shares[r + 1]
            for i in _span(first, last):
                direction[i] += a * steps[i] + b * changes[i]
        for i in _span(first, last):
            product += direction[i] * slope[i]
    return product


@kernel
def recurse(
    curvatures: Array, overlaps: Array, products: Array, order: Array, gain: float
) -> Array:
    """The two-loop recursion of L-BFGS, on inner products in place of vectors.

    With H₀ = gain·P and zⱼ = P·yⱼ: `curvatures[i, j]` is sᵢ·yⱼ, `overlaps[i, j]` is zᵢ·yⱼ, and
    `products` alternates sᵢ·g and zᵢ·g. `order` lists the pairs from the oldest. Returns the shares
    of sᵢ and zᵢ, alternating likewise, in the direction -H·g.
    """
    n = len(order)
    alphas, shares = np.zeros(n), np.zeros(2 * n)
    for a in range(n - 1, -1, -1):
        i = order[a]
        product = products[2 * i]
        for j in order[a + 1 :]:
            product -= alphas[j] * curvatures[i, j]
        alphas[i] = product / curvatures[i, i]
    for a in range(n):
        i = order[a]
        product = gain * products[2 * i + 1]
        for j in order:
            product -= gain * alphas[j] * overlaps[i, j]
        for j in order[:a]:
            product -= shares[2 * j] * curvatures[j, i]
        shares[2 * i] = product / curvatures[i, i] - alphas[i]
        shares[2 * i + 1] = gain * alphas[i]
    return shares


@inline
def _excess(expected: Array, totals: Array, i: int, step: float) -> tuple[float, float]:
    """Σₘ expected[m, i]·exp(totals[m]·step), and its derivative by `step`."""
    value, derivative = 0.0, 0.0
    for m in range(len(totals)):
        if expected[m, i] > 0:
            term = expected[m, i] * math.exp(totals[m] * step)
            value += term
            derivative += totals[m] * term
    return value, derivative


@kernel
def rescale(
    start: int,
    stop: int,
    weights: Array,
    observed: Array,
    expected: Array,
    totals: Array,
    penalty: Terms,
) -> None:
    """Add to each weight the δ that solves its own equation, by Newton's method:

    Σₘ expected[m]·exp(totals[m]·δ) + l2·(w + δ) + l1·sign(w + δ) = observed

    The root is at infinity for a feature that is never observed, so each step is bounded.
    """
    bound = 1 / totals[-1]
    for i in range(start, stop):
        l1, l2 = _strengths(penalty, i)
        new = weights[i]
        for _ in range(12):
            value, derivative = _excess(expected, totals, i, new - weights[i])
            if derivative + l2 <= 0:
                break
            free = new - (value + l2 * new - observed[i]) / (derivative + l2)
            shrunk = math.copysign(max(abs(free) - l1 / (derivative + l2), 0.0), free)
            last, new = new, min(max(shrunk, new - bound), new + bound)
            if abs(new - last) < 1e-5 * bound:
                break
        weights[i] = new

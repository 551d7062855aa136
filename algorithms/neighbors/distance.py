"""The Minkowski distance L_p(a, b) = (Σ |aₗ − bₗ|ᵖ)^(1/p), by which every search ranks points.

It is taken from the differences, so a large common offset costs no precision. The searches compare
*keys*: the distance itself, or its square when p = 2.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.simd import fma, item, largest, load, load_first, maximum, total
from algorithms.core.vector_math import exp, log


@inline
def _squared(a: Array, i: int, b: Array, j: int, d: int) -> float:
    whole = max(d - 1, 0) & -8
    gaps = load_first(a, i + whole, d - whole) - load_first(b, j + whole, d - whole)
    sums = gaps * gaps
    for axis in range(0, whole, 8):
        gaps = load(a, i + axis) - load(b, j + axis)
        sums = fma(gaps, gaps, sums)
    return np.float64(total(sums))


@inline
def _sum_and_largest(a: Array, i: int, b: Array, j: int, d: int) -> tuple[float, float]:
    """The Manhattan and the Chebyshev distance."""
    whole = max(d - 1, 0) & -8
    gaps = load_first(a, i + whole, d - whole) - load_first(b, j + whole, d - whole)
    sums = peaks = maximum(gaps, 0.0 - gaps)
    for axis in range(0, whole, 8):
        gaps = load(a, i + axis) - load(b, j + axis)
        gaps = maximum(gaps, 0.0 - gaps)
        sums, peaks = sums + gaps, maximum(peaks, gaps)
    return total(sums), largest(peaks)


@kernel
@bare
def _any_power(a: Array, i: int, b: Array, j: int, d: int, p: float, peak: float) -> float:
    """L_p with the gaps measured against the largest, so that no power overflows."""
    powers = 0.0
    for axis in range(d):
        ratio = abs(item(a, i + axis) - item(b, j + axis)) / peak
        powers += exp(p * log(max(ratio, 1e-300)))
    return peak * exp(log(powers) / p)


@inline
def distance_key(a: Array, i: int, b: Array, j: int, d: int, p: float, limit: float) -> float:
    """The key between the d numbers at `a.flat[i]` and at `b.flat[j]`.

    A key above `limit` may come back smaller, though still above `limit`.
    """
    if p == 2:
        return _squared(a, i, b, j, d)
    if p == 1:
        return _sum_and_largest(a, i, b, j, d)[0]
    manhattan, peak = _sum_and_largest(a, i, b, j, d)
    if p == np.inf or peak > limit or not 0 < peak < np.inf:
        return peak
    # Hölder's inequality, L_p ≥ L_q · d^(1/p − 1/q) for q ≤ p, spares most points their powers.
    lower, q = (np.sqrt(_squared(a, i, b, j, d)), 2.0) if p > 2 else (manhattan, 1.0)
    lower *= exp((1 / p - 1 / q) * log(np.float64(d))) * (1 - 1e-9)
    return lower if limit < lower < np.inf else _any_power(a, i, b, j, d, p, peak)

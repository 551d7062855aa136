"""Sums of outer products, a square at a time, so that the sums stay in registers."""

from algorithms.core.arrays import Array
from algorithms.core.jit import inline
from algorithms.core.simd import fma, item, load, splat


@inline
def outer_sums(
    left: Array, i: int, right: Array, j: int, count: int
) -> tuple[float, float, float, float, float, float, float, float]:
    """The 8 × 8 square of leftᵀ·right, as a vector for each of its rows.

    It runs over `count` rows of two float64 arrays of one width, from the flat indices i and j.
    """
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
    for row in range(count):
        v, at = load(right, j + row * right.shape[1]), i + row * right.shape[1]
        s0, s1 = fma(v, item(left, at), s0), fma(v, item(left, at + 1), s1)
        s2, s3 = fma(v, item(left, at + 2), s2), fma(v, item(left, at + 3), s3)
        s4, s5 = fma(v, item(left, at + 4), s4), fma(v, item(left, at + 5), s5)
        s6, s7 = fma(v, item(left, at + 6), s6), fma(v, item(left, at + 7), s7)
    return s0, s1, s2, s3, s4, s5, s6, s7

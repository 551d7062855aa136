"""The steps of the interior-point method; `interior` names the variables."""

from typing import TypeAlias

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.rows import LANES, Rows, add, dot, extent
from algorithms.core.simd import item, largest, load_first, maximum, splat

#: The data's rows, then the members' row numbers, their signs y and their costs C.
Problem: TypeAlias = tuple[Rows, Array, Array, Array]
#: The variables, or a step in them: w and b as a table of `core.rows`, and a (5, members) array.
Point: TypeAlias = tuple[Array, Array]
#: The rows of that array: α, s, z, ξ and y·f(x).
ALPHA, ROOM, SURPLUS, SLACK, MARGIN = range(5)


@inline
def _ease(v: Array, i: int) -> float:
    """1 / (z/α + ξ/s): how far α gives way when its row's margin falls short."""
    alpha, room = v[ALPHA, i], v[ROOM, i]
    return np.float64(alpha * room / (v[SURPLUS, i] * room + v[SLACK, i] * alpha))


@kernel
@bare
def eased_rows(problem: Problem, v: Array, first: int, out: Array) -> None:
    """Fill `out` (count, features + 1) with √ease·(x, 1), for the members from `first` on."""
    wide_vectors()
    rows, members, _, _ = problem
    values, columns, edges, width = rows
    for b in range(len(out)):
        root, row = np.sqrt(_ease(v, first + b)), out[b]
        begin, end = extent(rows, members[first + b])
        for j in range(width):
            row[j] = 0.0 if edges.size else root * item(values, begin + j)
        for at in range(begin, end if edges.size else begin):
            row[item(columns, at)] = root * item(values, at)
        row[width] = root


@inline
def _solve(factor: Array, x: Array) -> None:
    """Replace x by (UᵀU)⁻¹x, for the upper triangle U of `factor`."""
    order = np.uint64(len(factor))
    for j in range(order):
        x[j] = known = x[j] / factor[j, j]
        for k in range(j + np.uint64(1), order):
            x[k] -= factor[j, k] * known
    for j in range(len(factor) - 1, -1, -1):
        rest = x[j]
        for k in range(np.uint64(j + 1), order):
            rest -= factor[j, k] * x[k]
        x[j] = rest / factor[j, j]


@kernel
@bare
def _newton(problem: Problem, point: Point, factor: Array, mu: float, step: Point) -> float:
    """Write the step that meets the linear conditions, and takes αz and sξ to μ less what `step`
    holds in place of z and ξ. Returns the share of it, up to all, that leaves nothing negative."""
    wide_vectors()
    (rows, members, y, _), (plane, v), (turn, d) = problem, point, step
    width, balance = rows[3], 0.0
    for i in range(y.size):
        d[SURPLUS, i] = (mu - d[SURPLUS, i]) / v[ALPHA, i]
        d[SLACK, i] = (mu - d[SLACK, i]) / v[ROOM, i]
    for i in range(y.size):
        d[ALPHA, i] = _ease(v, i) * (1 - v[MARGIN, i] + d[SURPLUS, i] - d[SLACK, i])
    for j in range(width):
        turn[j] = -plane[j]
    for i in range(y.size):
        beta = y[i] * (v[ALPHA, i] + d[ALPHA, i])
        add(rows, members[i], beta, turn)
        balance += beta
    turn[width] = balance
    _solve(factor, turn)
    for i in range(y.size):
        d[MARGIN, i] = y[i] * dot(rows, members[i], turn)
    for i in range(y.size):
        rise = d[ALPHA, i] - _ease(v, i) * d[MARGIN, i]
        d[ALPHA, i], d[ROOM, i] = rise, -rise
        d[SURPLUS, i] -= v[SURPLUS, i] * (1 + rise / v[ALPHA, i])
        d[SLACK, i] -= v[SLACK, i] * (1 - rise / v[ROOM, i])
    steepest, count = splat(1.0), MARGIN * y.size
    for at in range(0, count, LANES):
        falls = 0.0 - load_first(d, at, count - at) / load_first(v, at, count - at)
        steepest = maximum(falls, steepest)
    return np.float64(1 / largest(steepest))


@kernel
@bare
def _products(v: Array, d: Array, length: float) -> float:
    """Σ αz + sξ, after that share of the step `d`."""
    half, total = 2 * v.shape[1], 0.0
    for at in range(half):
        dual = item(v, at) + length * item(d, at)
        total += dual * (item(v, half + at) + length * item(d, half + at))
    return total


@kernel
@bare
def advance(
    problem: Problem, point: Point, factor: Array, step: Point
) -> tuple[float, float, float, float]:
    """Take Mehrotra's step, given the Cholesky factor of Newton's system. `step` is scratch space.

    Returns the primal objective, the dual one, Σαy and Σ αz + sξ at the new point.
    """
    wide_vectors()
    (rows, members, y, costs), (plane, v), (turn, d) = problem, point, step
    for i in range(y.size):
        d[SURPLUS, i] = d[SLACK, i] = 0.0
    length = _newton(problem, point, factor, 0.0, step)
    now, reached = _products(v, v, 0.0), _products(v, d, length)
    for i in range(y.size):
        d[SURPLUS, i] *= length * d[ALPHA, i]
        d[SLACK, i] *= length * d[ROOM, i]
    mu = reached / (2 * y.size) * (reached / now) ** 2
    length = 0.995 * _newton(problem, point, factor, mu, step)
    for part in range(MARGIN):
        for i in range(y.size):
            v[part, i] += length * d[part, i]
    for j in range(rows[3] + 1):
        plane[j], turn[j] = plane[j] + length * turn[j], 0.0

    primal = dual = balance = 0.0
    for i in range(y.size):
        v[MARGIN, i] = margin = y[i] * dot(rows, members[i], plane)
        add(rows, members[i], y[i] * v[ALPHA, i], turn)
        primal += costs[i] * max(1 - margin, 0.0)
        dual, balance = dual - v[ALPHA, i], balance + y[i] * v[ALPHA, i]
    for j in range(rows[3]):
        primal, dual = primal + plane[j] * plane[j] / 2, dual + turn[j] * turn[j] / 2
    return primal, dual, balance, _products(v, v, 0.0)

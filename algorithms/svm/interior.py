"""A primal-dual interior-point method, for the linear kernel with few features.

Coordinate descent crawls when C is large or the features' scales differ; Newton's steps are blind
to both. With slacks ξ, surpluses z = y·f(x) + ξ − 1 and room s = C − α, the optimum has
w = Σ αᵢyᵢxᵢ, Σ αᵢyᵢ = 0 and αz = sξ = 0. Each step aims those two products at a value μ that falls
to 0 (Mehrotra's predictor and corrector), and solves one system of the order of the features.
"""

import math

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.progress import StopReason
from algorithms.core.rows import empty_table
from algorithms.core.threads import run_blocks
from algorithms.optimize import cholesky_factor
from algorithms.svm.dual import OVERFLOW, DualSolver
from algorithms.svm.gram import Space
from algorithms.svm.interior_kernels import ALPHA, MARGIN, SURPLUS, advance, eased_rows

#: The last steps gain digits quickly, and digits are what tells the support vectors from the rest.
_EXTRA_ACCURACY = 1e-4
_ROUNDING = 1e-16
#: Of the greatest. A step divides by the costs, and would overflow on one that is next to 0.
_LEAST_COST = 1e-100
_CHUNK_VALUES = 1 << 15


class InteriorPoint(DualSolver):
    def __init__(self, space: Space, members: Array, y: Array, costs: Array, tol: float) -> None:
        costs = np.maximum(costs, costs.max() * _LEAST_COST)
        super().__init__(space, members, y, costs, tol)
        width = space.X.shape[1]
        self._problem, self._costs = (space.rows, members, y, costs), costs
        self._plane, self._variables = empty_table(width, 1), np.zeros((MARGIN + 1, y.size))
        self._variables[:SURPLUS], self._variables[SURPLUS:MARGIN] = costs / 2, 2.0
        self._step = empty_table(width, 1), np.empty_like(self._variables)
        self._length = min(max(_CHUNK_VALUES // width, width), y.size)
        #: The curvature of ½‖w‖².
        self._bend = np.ones(width + 1)
        self._bend[width], self.normal = 0.0, self._plane[:width]

    def step(self) -> StopReason | None:
        """The shortfall is the duality gap, and what is left of Σβ, over the primal objective."""
        parts = run_blocks(self._curvature, self.y.size, grain=2 * self._length)
        factor = cholesky_factor(sum(parts[1:], parts[0]), self._bend)
        point = self._plane, self._variables
        primal, self.objective, balance, products = advance(
            self._problem, point, factor, self._step
        )
        self.shortfall = (primal + self.objective + abs(balance)) / primal
        if not math.isfinite(self.shortfall):
            raise ValueError(OVERFLOW)
        left = products / primal
        if self.shortfall <= self.tol and left <= max(self.tol * _EXTRA_ACCURACY, _ROUNDING):
            return "converged"
        return "no_progress" if left <= _ROUNDING else None

    def intercept(self) -> float:
        return float(self._plane[self._bend.size - 1])

    def coefficients(self) -> Array:
        """Of α and z, or s and ξ, the one that is on its way to 0 is the smaller for its scale."""
        duals, slacks = self._variables[:SURPLUS], self._variables[SURPLUS:MARGIN]
        at_zero, at_cost = duals < slacks * np.minimum(self._costs, duals[ALPHA].max())
        beta: Array = self.y * np.where(at_zero, 0.0, np.where(at_cost, self._costs, duals[ALPHA]))
        return beta

    def _curvature(self, start: int, stop: int) -> Array:
        """Σ easeᵢ·(xᵢ, 1)(xᵢ, 1)ᵀ over these members."""
        order = self._bend.size
        matrix, room = np.zeros((order, order)), np.empty((self._length, order))
        for first in range(start, stop, self._length):
            chunk = room[: stop - first]
            eased_rows(self._problem, self._variables, first, chunk)
            matrix += chunk.T @ chunk
        return matrix

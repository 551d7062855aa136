"""A primal-dual interior-point method, for the linear kernel with few features.

Coordinate descent crawls when C is large or the features' scales differ; Newton's steps are blind
to both. With slacks ξ, surpluses z = y·f(x) + ξ − 1 and room s = C − α, the optimum has
w = Σ αᵢyᵢxᵢ, Σ αᵢyᵢ = 0 and αz = sξ = 0. Each step aims those two products at a value μ that falls
to 0 (Mehrotra's predictor and corrector), and solves one system of the order of the features.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array
from algorithms.core.progress import StopReason
from algorithms.optimize import Inverse, cholesky_inverse
from algorithms.svm.dual import OVERFLOW, DualSolver
from algorithms.svm.gram import Space

#: The last steps gain digits quickly, and digits are what tells the support vectors from the rest.
_EXTRA_ACCURACY = 1e-4
_ROUNDING = 1e-16
_CHUNK_VALUES = 1 << 17


class _Point(NamedTuple):
    """The variables, or a step in them."""

    #: w, then b.
    plane: Array
    #: (2, rows): α and s, then their partners z and ξ.
    duals: Array
    slacks: Array


def _longest(point: _Point, step: _Point) -> float:
    """The share of a step, up to all of it, that leaves nothing negative."""
    return 1 / max(1.0, -(step.duals / point.duals).min(), -(step.slacks / point.slacks).min())


class InteriorPoint(DualSolver):
    def __init__(self, space: Space, members: Array, y: Array, costs: Array, tol: float) -> None:
        super().__init__(space, members, y, costs, tol)
        X = space.X
        self._X = X if np.array_equal(members, np.arange(X.shape[0])) else X[members]
        self._costs = costs
        self._point = _Point(
            np.zeros(X.shape[1] + 1), np.stack([costs, costs]) / 2, np.full((2, y.size), 2.0)
        )
        self._margins = np.zeros(y.size)

    def step(self) -> StopReason | None:
        point = self._point
        products = point.duals * point.slacks
        ease = 1 / (point.slacks / point.duals).sum(axis=0)
        solve = self._inverse(ease)
        trial = self._newton(-products, ease, solve)
        length = _longest(point, trial)
        reached = (point.duals + length * trial.duals) * (point.slacks + length * trial.slacks)
        mu = reached.mean() * (reached.mean() / products.mean()) ** 2
        step = self._newton(mu - products - length * trial.duals * trial.slacks, ease, solve)
        length = 0.995 * _longest(point, step)
        for variables, change in zip(point, step, strict=True):
            variables += length * change
        left = self._measure()
        if self.shortfall <= self.tol and left <= max(self.tol * _EXTRA_ACCURACY, _ROUNDING):
            return "converged"
        return "no_progress" if left <= _ROUNDING else None

    def intercept(self) -> float:
        return float(self._point.plane[-1])

    def _signed_scores(self, plane: Array) -> Array:
        scores: Array = self.y * (self._X @ plane[:-1] + plane[-1])
        return scores

    def _inverse(self, ease: Array) -> Inverse:
        """Solves by Σ easeᵢ·(xᵢ, 1)(xᵢ, 1)ᵀ plus the curvature of ½‖w‖²."""
        order = self._point.plane.size
        matrix, length = np.zeros((order, order)), max(_CHUNK_VALUES // order, order)
        for first in range(0, ease.size, length):
            X, roots = self._X[first : first + length], np.sqrt(ease[first : first + length, None])
            scaled = np.hstack([(X.toarray() if sparse.issparse(X) else X) * roots, roots])
            matrix += scaled.T @ scaled
        return cholesky_inverse(matrix, np.append(np.ones(order - 1), 0.0))

    def _newton(self, wanted: Array, ease: Array, solve: Inverse) -> _Point:
        """The step that meets the linear conditions and changes αz and sξ by `wanted`."""
        plane, duals, slacks = self._point
        aims = slacks + wanted / duals
        lack = 1 - self._margins + aims[0] - aims[1]
        beta = self.y * (duals[0] + ease * lack)
        turn = solve(np.append(beta @ self._X - plane[:-1], beta.sum()))
        rise = ease * (lack - self._signed_scores(turn))
        moves = np.stack([rise, -rise])
        return _Point(turn, moves, (wanted - slacks * moves) / duals)

    def _measure(self) -> float:
        """The shortfall is the duality gap, and what is left of Σβ, over the primal objective.

        Returns the part of it that the products αz and sξ make up.
        """
        plane, duals, slacks = self._point
        self.normal, self._margins = plane[:-1], self._signed_scores(plane)
        hinge = (self._costs * np.maximum(1 - self._margins, 0)).sum()
        primal, beta = np.square(self.normal).sum() / 2 + hinge, self.y * duals[0]
        self.objective = float(np.square(beta @ self._X).sum() / 2 - duals[0].sum())
        self.shortfall = float((primal + self.objective + abs(beta.sum())) / primal)
        if not np.isfinite(self.shortfall):
            raise ValueError(OVERFLOW)
        # Of each pair, the one that is on its way to 0 is the smaller for its scale.
        at_zero, at_cost = duals < slacks * np.minimum(self._costs, duals[0].max())
        self.beta = np.where(at_zero, 0.0, np.where(at_cost, self.y * self._costs, beta))
        return float((duals * slacks).sum() / primal)

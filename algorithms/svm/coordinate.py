"""Dual coordinate descent, for the linear kernel.

With w = Σ βᵢxᵢ at hand, a step on one variable costs one row's values. One variable alone cannot
keep Σβ = 0, so that constraint goes into an augmented Lagrangian, whose multiplier is b. The
intercept is thus not penalised, and the optimum is the same as SMO's.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.linear import row_grain
from algorithms.core.progress import StopReason
from algorithms.core.rows import empty_table
from algorithms.core.threads import run_blocks
from algorithms.svm.coordinate_kernels import BETA, survey, sweep
from algorithms.svm.dual import OVERFLOW, DualSolver
from algorithms.svm.gram import Space


def visits(n: int) -> int:
    """How many of n variables an iteration visits: two passes' worth, or enough to repay a call."""
    return max(2 * n, 20_000)


class CoordinateDescent(DualSolver):
    def __init__(
        self, space: Space, members: Array, y: Array, costs: Array, tol: float, *, seed: int
    ) -> None:
        super().__init__(space, members, y, costs, tol)
        self._width = space.X.shape[1]
        norms = space.diagonal(members)
        # The constraint weighs about as much as one of the stronger features.
        self._penalty = float(norms.mean() / min(self._width, 10)) or 1.0
        self._variables = np.column_stack([self.beta, y * costs, norms, members])
        self.beta, self._costs = self._variables[:, BETA], costs
        self._plane = empty_table(self._width, 1)
        self._errors, self._pulls = y.copy(), np.ones(y.size)
        self._band, self._seed = np.inf, seed

    def step(self) -> StopReason | None:
        n, state = self.y.size, (self.space.rows, self._variables, self._plane)
        self._seed += 1
        self._band = sweep(
            *state,
            np.flatnonzero(self._pulls >= -self._band),
            self._penalty,
            float(self.beta.sum()),
            self._band,
            self.tol / 10,
            visits(n),
            self._seed,
        )
        run_blocks(survey, n, *state, self._errors, self._pulls, grain=row_grain(self.space.X))
        self._band = max(self._band, float(self._pulls.max()))
        self._measure()
        return "converged" if self.shortfall <= self.tol else None

    def intercept(self) -> float:
        return float(self._plane[self._width])

    def _measure(self) -> None:
        """The shortfall is the duality gap, and what is left of Σβ, over the primal objective."""
        half_norm = np.square(self._plane[: self._width]).sum() / 2
        hinge = (self._costs * np.maximum(self.y * self._errors, 0)).sum()
        gap = hinge - (self.beta * self._errors).sum() + abs(self.beta.sum())
        self.objective = float(half_norm - np.abs(self.beta).sum())
        self.shortfall = float(gap / (half_norm + hinge))
        if not np.isfinite(self.shortfall):
            raise ValueError(OVERFLOW)

"""Sequential minimal optimisation, on one working set at a time.

SMO moves two variables a step, chosen by second-order information. Here the steps run within a few
hundred of the worst violators, whose kernel values fit the processor's cache; the other variables'
errors are then brought up to date in one matrix product, instead of two long rows a step. A small
problem is one working set, and so is a larger one whose kernel values are dear and fit the cache.
"""

import math

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.progress import StopReason, report
from algorithms.core.shortlist import shortlists
from algorithms.svm.cache import KernelRows
from algorithms.svm.dual import OVERFLOW, DualSolver
from algorithms.svm.gram import DEAR, Space
from algorithms.svm.smo_kernels import ROUNDING, extremes, intercept, optimise, worst_violators

MAX_STEPS = 20_000
_SHRINK_EVERY = 8
_SMALL = 1024
#: A hard margin narrower than this, beside the support vectors' norms, counts as none.
_NARROWEST = 1e-5


class SMO(DualSolver):
    def __init__(
        self,
        space: Space,
        members: Array,
        y: Array,
        costs: Array,
        tol: float,
        *,
        cache_bytes: int,
        shrinking: bool,
    ) -> None:
        super().__init__(space, members, y, costs, tol)
        self._cache_bytes, self._shrinking = cache_bytes, shrinking
        self._hard = math.isinf(costs[0])
        self._errors = y.copy()
        self._variables = self.beta, self.low, self.high, self._errors
        self._diagonal = np.abs(space.diagonal(members))
        if not math.isfinite(self._diagonal.max()):
            raise ValueError(OVERFLOW)
        #: Variables that shrinking set aside, each lot with the β for which its errors hold.
        self._dormant: list[tuple[Array, Array]] = []
        self._working = np.empty(0, np.int64)
        # A larger working set takes fewer rounds, but its own kernel values must stay a small cost.
        self._size = 512 if y.size > 4096 else 256
        self._rounds = 0
        fits = 8 * y.size**2 <= cache_bytes and (y.size <= _SMALL or space.cost > DEAR)
        whole = fits or y.size <= self._size
        self._gram = space.gram(members, lambda: report(0.0)) if whole else None
        self._activate_all()

    def step(self) -> StopReason | None:
        sums = self._optimise_working_set() if self._gram is None else self._optimise(self._gram)
        if not (math.isfinite(self.objective) and np.isfinite(sums).all()):
            raise ValueError(OVERFLOW)
        self._errors[self._active] -= sums
        self._measure()
        self._rounds += 1
        if self._hard:
            self._check_separable()
        goal = max(self.tol, ROUNDING * float((np.abs(self.beta) * self._diagonal).sum()))
        if self.shortfall <= goal and self._dormant:
            self._wake()
        if self.shortfall <= goal:
            return "converged" if goal <= self.tol else "no_progress"
        if self._shrinking and self._gram is None and self._rounds % _SHRINK_EVERY == 0:
            self._shrink()
        return None

    def intercept(self) -> float:
        return intercept(self._variables, np.arange(self.y.size))

    def _is_free(self, which: Array) -> Array:
        beta = self.beta[which]
        return (self.low[which] < beta) & (beta < self.high[which])

    def _measure(self) -> None:
        self._top, self._bottom = extremes(self._variables, self._active)
        self.shortfall = self._top - self._bottom

    def _activate_all(self) -> None:
        self._active = np.arange(self.y.size)
        if self._gram is None:
            self._rows = KernelRows(self.space, self.members, self._active, self._cache_bytes)
        self._measure()

    def _optimise(self, gram: Array) -> Array:
        """Step among all the variables; return the change in each one's score."""
        changes, change = optimise(gram, self._variables, self._active, self.tol / 2, MAX_STEPS)
        self.objective += change
        sums: Array = np.einsum("i,ij->j", changes, gram)
        return sums[: changes.size]

    def _optimise_working_set(self) -> Array:
        """Step among the worst violators; return the change in each active variable's score."""
        if self._active.size <= self._size:
            working, tol = self._active, self.tol / 2
        else:
            # Free variables stay a while: they are the ones that the newcomers must trade with.
            held = self._working[self._is_free(self._working)][: self._size // 2]
            k = (self._size - held.size) // 2
            newcomers = worst_violators(self._variables, self._active, held, k, *shortlists(2, k))
            working = np.concatenate([newcomers, held])
            tol = max(self.tol / 2, self.shortfall / 100)
        gram = self.space.gram(self.members[working])
        changes, change = optimise(gram, self._variables, working, tol, MAX_STEPS)
        self._working, self.objective = working, self.objective + change

        moved = working[changes != 0]
        return self._rows.weighted_sum(moved, changes[changes != 0], self._is_free(moved))

    def _check_separable(self) -> None:
        """‖w‖/Σα is at least the margin for any feasible α, so it exposes a margin of nothing."""
        alpha = np.abs(self.beta)
        total = alpha.sum()
        squared_radius = (alpha * self._diagonal).sum() / total or 1.0
        squared_norm = 2 * (self.objective + total)
        if squared_norm <= squared_radius * (_NARROWEST * total) ** 2:
            raise ValueError(
                "This kernel cannot separate the classes by more than a negligible margin. "
                "Use margin='soft', or scale the features."
            )

    def _shrink(self) -> None:
        """Set aside variables that are pressed against a bound harder than any other pulls."""
        active = self._active
        beta, errors = self.beta[active], self._errors[active]
        idle = (beta == self.low[active]) & (errors < self._bottom)
        idle |= (beta == self.high[active]) & (errors > self._top)
        if active.size > self._size and 4 * np.count_nonzero(idle) > active.size:
            self._dormant.append((active[idle], self.beta.copy()))
            self._rows.narrow(active, np.flatnonzero(~idle))
            self._active = active[~idle]

    def _wake(self) -> None:
        """Bring the dormant variables' errors up to date, so that the test covers them all."""
        del self._rows
        for dormant, before in self._dormant:
            rows = KernelRows(self.space, self.members, dormant, cache_bytes=0)
            moved = np.flatnonzero(self.beta != before)
            for part in np.array_split(moved, moved.size // 1024 + 1):
                changes = self.beta[part] - before[part]
                self._errors[dormant] -= rows.weighted_sum(part, changes, np.zeros(part.size, bool))
                report(self.progress)
        self._dormant.clear()
        self._activate_all()

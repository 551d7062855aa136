"""Many classes from binary machines.

`sides` is (machines, 2): the class that a positive margin stands for, and the class that a negative
one does, or REST. A class's score is its worst margin in the machines where it has a side. A class
that wins all its contests therefore has the only positive score, and that score is one machine's
margin, which can be explained exactly.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.progress import StopReason, Training, portion, report
from algorithms.core.threads import run_each, thread_count
from algorithms.svm.dual import DualSolver
from algorithms.svm.score_kernels import REST

#: With fewer rows to a class, machines on several threads would mostly wait for the interpreter.
_ROWS_FOR_A_THREAD = 60
#: The share of its iterations that a solver gets before it must show progress.
_GRACE = 0.1


class Attempt(NamedTuple):
    #: Makes a solver from the members' row numbers, their signs and their costs.
    make: Callable[[Array, Array, Array], DualSolver]
    max_iter: int


def sides_for(n_classes: int, pairwise: bool) -> Array:
    if n_classes == 2:
        return np.array([[1, 0]])
    if pairwise:
        return np.column_stack(np.triu_indices(n_classes, 1))
    return np.column_stack([np.arange(n_classes), np.full(n_classes, REST)])


class Solution(NamedTuple):
    #: The support vectors' row numbers, and their β.
    rows: Array
    beta: Array
    intercept: float
    history: list[float]
    stop_reason: StopReason
    normal: Array | None = None


def _solve(
    attempts: Sequence[Attempt], problem: tuple[Array, Array, Array], abandoned: threading.Event
) -> Solution:
    """Each solver starts afresh. All but the last give way once they fall behind the pace that
    would end within their iterations."""
    reason, progress = None, 0.0
    for attempt in attempts:
        solver, reached = attempt.make(*problem), 0.0
        history: list[float] = []
        while reason is None and len(history) < attempt.max_iter and not abandoned.is_set():
            reason = solver.step()
            history.append(solver.objective)
            reached = max(reached, solver.progress)
            progress = max(progress, reached)
            report(progress, solver.objective)
            is_behind = len(history) > max(reached, _GRACE) * attempt.max_iter
            if is_behind and attempt is not attempts[-1]:
                break
        if reason or abandoned.is_set():
            break
    beta = solver.coefficients()
    support = beta.nonzero()[0]
    rows, beta = solver.members[support], beta[support]
    return Solution(rows, beta, solver.intercept(), history, reason or "max_iter", solver.normal)


def rows_by_class(y: Array, costs: Array, n_classes: int) -> list[Array]:
    """The rows that take part: those whose cost is not 0."""
    everyone = np.flatnonzero(costs)
    return [everyone[y[everyone] == label] for label in range(n_classes)]


def solve_all(
    sides: Array,
    y: Array,
    costs: Array,
    attempts: Sequence[Attempt],
    solved: Mapping[tuple[int, int], Solution],
    *,
    threaded: bool,
) -> list[Solution]:
    """Train every machine that is not `solved` yet. `threaded` solvers use all cores."""
    everyone, by_class = np.flatnonzero(costs), rows_by_class(y, costs, sides.max() + 1)
    pairs = sides.tolist()
    abandoned = threading.Event()

    def train(machine: int) -> Solution:
        positive, negative = pairs[machine]
        if known := solved.get((positive, negative)):
            return known
        members = everyone
        if negative != REST and len(sides) > 1:
            members = np.concatenate([by_class[positive], by_class[negative]])
        signs = np.where(y[members] == positive, 1.0, -1.0)
        n_positive = by_class[positive].size
        if n_positive in (0, members.size):  # One side has no rows, so the other always wins.
            return Solution(members[:0], signs[:0], float(signs[:1].sum()), [0.0], "converged")
        try:
            with (
                portion(machine / len(sides), (machine + 1) / len(sides)),
                np.errstate(over="ignore", invalid="ignore"),
            ):
                return _solve(attempts, (members, signs, costs[members]), abandoned)
        except BaseException:
            abandoned.set()
            raise

    is_tiny = everyone.size < _ROWS_FOR_A_THREAD * len(by_class)
    if is_tiny or (threaded and len(sides) < 2 * thread_count()):
        return [train(machine) for machine in range(len(sides))]
    return run_each(train, range(len(sides)))


def record(training: Training, solutions: list[Solution]) -> None:
    """Sum the machines' objectives by iteration; the machine that fared worst gives the reason."""
    histories = [solution.history for solution in solutions]
    length = max(map(len, histories))
    sums = np.sum([own + own[-1:] * (length - len(own)) for own in histories], axis=0)
    training.history, training.iterations = sums.tolist(), sums.size
    reasons = {solution.stop_reason for solution in solutions}
    training.stop(max(reasons, key=["converged", "no_progress", "max_iter"].index))
    if "no_progress" in reasons:
        training.warnings.append(
            "Rounding errors outgrew tol before the solver converged, so the model may be poor. "
            "Scale the features, or lower C, gamma or degree."
        )

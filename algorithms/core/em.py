"""The EM algorithm, for any model with hidden variables.

The E step takes the expectation, under the current parameters, of the statistics that complete data
would give. The M step finds the parameters that are most likely (or, with a prior, most probable)
for those statistics. Neither can lower the objective.
"""

from collections.abc import Callable
from typing import TypeVar

from algorithms.core.progress import Training, portion

Model = TypeVar("Model")
Statistics = TypeVar("Statistics")


def run_em(
    start: Callable[[], Model],
    expect: Callable[[Model], tuple[float, Statistics]],
    maximise: Callable[[Model, Statistics], Model],
    *,
    objective: str,
    max_iter: int,
    tol: float,
    restarts: int = 1,
    distance: Callable[[Model, Model], float] | None = None,
) -> tuple[Model, Training]:
    """Climb from each of `restarts` calls of `start`; return the best model and its record.

    `expect` gives a model's objective and its expected statistics. A climb has converged when an
    iteration changes the objective by less than `tol` or, given `distance`, moves the model by
    less than that. The history holds the objective after each M step, so it ends with that of the
    model returned.
    """

    def climb(model: Model) -> tuple[Model, Training]:
        training = Training(objective)
        value, statistics = expect(model)
        for iteration in range(1, max_iter + 1):
            before, value_before = model, value
            model = maximise(model, statistics)
            value, statistics = expect(model)
            training.step(value, iteration / max_iter)
            if (distance(before, model) if distance else abs(value - value_before)) < tol:
                training.stop("converged")
                break
        else:
            training.stop("max_iter")
        return model, training

    def attempt(number: int) -> tuple[Model, Training]:
        with portion(number / restarts, (number + 1) / restarts):
            return climb(start())

    return max(map(attempt, range(restarts)), key=lambda result: result[1].history[-1])

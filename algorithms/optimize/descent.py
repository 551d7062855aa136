"""The loop of gradient descent, Newton's method and L-BFGS: choose a direction, search along it.

An L1 penalty is smooth inside each orthant, so the search keeps to one, and the pseudo-gradient
stands in for the gradient (as in OWL-QN).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.core.arrays import Array, plain
from algorithms.core.progress import Training
from algorithms.core.threads import run_blocks
from algorithms.optimize.kernels import move, penalise
from algorithms.optimize.problem import Monitor, Penalty, Stopping

#: `loss(weights, gradient)` returns the unpenalised loss, and overwrites `gradient` with its own.
Loss = Callable[[Array, Array], float]

_SUFFICIENT_FALL = 1e-4
_MAX_TRIALS = 40
#: A relative fall that is lost in the rounding of a sum over many rows.
_ROUNDING = 1e-14


def over_weights(function: Callable[..., Any], size: int, *arguments: Any) -> list[Any]:
    """Run a kernel over the weights, on threads where there are enough to repay them."""
    return run_blocks(function, size, *arguments, grain=1 << 16)


@dataclass
class Point:
    weights: Array
    #: Of the loss and the L2 penalty.
    gradient: Array
    #: The pseudo-gradient; without L1, the same array as `gradient`.
    slope: Array
    value: float = math.inf

    @classmethod
    def at(cls, weights: Array, slope: Array | None) -> "Point":
        gradient = np.empty_like(weights)
        return cls(weights, gradient, gradient if slope is None else slope)

    def evaluate(self, loss: Loss, penalty: Penalty) -> None:
        self.value = loss(self.weights, self.gradient)
        arrays = self.weights, self.gradient, self.slope
        self.value += sum(over_weights(penalise, self.weights.size, *arrays, penalty.terms))


#: `steer(here, before, direction)` writes the next step, and returns minus its product with the
#: slope. `before` is the last point, or None to start afresh.
Steer = Callable[[Point, Point | None, Array], float]


def descend(
    loss: Loss,
    start: Array,
    penalty: Penalty,
    stopping: Stopping,
    training: Training,
    steer: Steer,
    *,
    orthants: bool = True,
) -> Array:
    """Minimise from `start`, which is overwritten, and return the best weights.

    `orthants` is false for a `steer` whose steps already allow for the corners of an L1 penalty.
    """
    walls = penalty if orthants else Penalty()
    here, spare = (
        Point.at(weights, np.empty(start.size) if penalty.l1 else None)
        for weights in (plain(start), np.empty(start.size))
    )
    direction = np.empty(start.size)
    here.evaluate(loss, penalty)
    if not math.isfinite(here.value):
        raise ValueError("The loss overflows: scale the features or the weights down.")
    monitor, before = Monitor(stopping, training), None
    while not monitor.ends_at(here.value):
        promised = steer(here, before, direction) / 2
        if abs(promised) <= max(monitor.threshold(here.value) / 100, _ROUNDING * abs(here.value)):
            training.stop("converged")
            break
        if monitor.exhausted():
            break
        moved = promised > 0 and _search(loss, penalty, walls, here, direction, spare)
        if not moved and before is not None and steer(here, None, direction) > 0:
            moved = _search(loss, penalty, walls, here, direction, spare)
        if not moved:
            negligible = abs(promised) <= monitor.threshold(here.value)
            training.stop("converged" if negligible else "no_progress")
            break
        here, spare, before = spare, here, here
    if not training.history:
        training.history.append(here.value)
    return here.weights


def _search(
    loss: Loss, penalty: Penalty, walls: Penalty, here: Point, direction: Array, trial: Point
) -> bool:
    """Shorten the step until the objective falls enough (Armijo's rule); leave it in `trial`."""
    length = 1.0
    for _ in range(_MAX_TRIALS):
        step = here.weights, here.slope, direction, length, walls.terms, trial.weights
        predicted = sum(over_weights(move, direction.size, *step))
        if predicted <= 0:
            length /= 2
            continue
        trial.evaluate(loss, penalty)
        fall = here.value - trial.value
        if fall >= _SUFFICIENT_FALL * predicted:
            return True
        # Go to the lowest point of the parabola through what is known, within limits.
        lowest = predicted / (2 * (predicted - fall)) if math.isfinite(fall) else 0.0
        length *= min(max(lowest, 0.1), 0.5)
    return False

"""L-BFGS, and gradient descent as its case with no memory.

The last few changes of the weights (s) and of the gradient (y) stand in for the inverse Hessian.
They are kept in single precision, and the recursion runs on their inner products, so an iteration
reads the history twice, however long it is.
"""

import math
from collections.abc import Callable

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.progress import Training
from algorithms.optimize.descent import Loss, Point, descend, over_weights
from algorithms.optimize.kernels import combine, differences, project, recurse
from algorithms.optimize.problem import Penalty, Stopping

#: Multiplies a vector by P, an estimate of the inverse Hessian.
Inverse = Callable[[Array], Array]
#: Takes the weights and the steps since P was made; gives a new P, or None to keep the old one.
Preconditioner = Callable[[Array, int], Inverse | None]


class _History:
    """The `Steer` of L-BFGS."""

    def __init__(self, size: int, memory: int, precondition: Preconditioner | None) -> None:
        self.memory, self.precondition = memory, precondition
        self.inverse: Inverse | None = None
        slots = max(memory, 1)
        #: Row 2i is sᵢ and row 2i + 1 is zᵢ = P·yᵢ. The newest pair replaces the oldest.
        self.rows = np.empty((2 * slots, size), np.float32)
        self.curvatures, self.overlaps = np.zeros((2, slots, slots))
        self.order: list[int] = []
        self.age = 0

    def __call__(self, here: Point, before: Point | None, direction: Array) -> float:
        self.age = self.age + 1 if before else 0
        if self.precondition and (inverse := self.precondition(here.weights, self.age)):
            self.inverse, self.age, before = inverse, 0, None
        gain, shares = (before and self._remember(here, before)) or self._forget(here)
        base = self.inverse(here.slope) if self.inverse else here.slope
        terms = self.rows[: shares.size], shares, base, -gain, here.slope, direction
        return -float(sum(over_weights(combine, direction.size, *terms)))

    def _forget(self, here: Point) -> tuple[float, Array]:
        """With no pairs, trust P; with no P either, take a step of unit length."""
        self.order.clear()
        if self.inverse:
            return 1.0, np.empty(0)
        return 1 / (math.sqrt(np.einsum("i,i", here.slope, here.slope)) or 1.0), np.empty(0)

    def _remember(self, here: Point, before: Point) -> tuple[float, Array] | None:
        """Add the last step's pair; return the scale of P and each row's share in the next step."""
        order, size = self.order, here.weights.size
        slot = order.pop(0) if len(order) == len(self.curvatures) else len(order)
        order.append(slot)
        pair, count = self.rows[2 * slot : 2 * slot + 2], len(order)
        ends = (here.weights, here.gradient), (before.weights, before.gradient)
        over_weights(differences, size, *ends, here.slope is not here.gradient, pair)
        change = pair[1]
        if self.inverse:
            change = change.copy()
            pair[1] = self.inverse(change.astype(np.float64))
        parts = over_weights(project, size, self.rows[: 2 * count], change, here.slope)
        with_change, with_slope = sum(parts[1:], parts[0])
        self.curvatures[:count, slot] = with_change[::2]
        self.overlaps[:count, slot] = self.overlaps[slot, :count] = with_change[1::2]
        curvature, overlap = with_change[2 * slot : 2 * slot + 2].tolist()
        if not (0 < curvature < math.inf and 0 < overlap < math.inf):
            return None
        gain = curvature / overlap
        if not self.memory:
            return gain, np.empty(0)
        return gain, recurse(self.curvatures, self.overlaps, with_slope, np.array(order), gain)


def lbfgs(
    loss: Loss,
    start: Array,
    penalty: Penalty,
    stopping: Stopping,
    training: Training,
    *,
    memory: int = 10,
    precondition: Preconditioner | None = None,
) -> Array:
    """Minimise by L-BFGS, or by OWL-QN under an L1 penalty. `start` is overwritten."""
    history = _History(start.size, memory, precondition)
    return descend(loss, start, penalty, stopping, training, history)


def gradient_descent(
    loss: Loss, start: Array, penalty: Penalty, stopping: Stopping, training: Training
) -> Array:
    """Step against the gradient, trying Barzilai and Borwein's length s·y / y·y first."""
    return lbfgs(loss, start, penalty, stopping, training, memory=0)

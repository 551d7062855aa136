"""The losses. Each knows its best constant, its derivatives, and the best value for a leaf."""

from abc import ABC, abstractmethod

import numpy as np

from algorithms.boosting import loss_kernels as kernels
from algorithms.core.arrays import Array
from algorithms.core.linear import NOTHING
from algorithms.core.threads import run_blocks

ROWS_FOR_A_THREAD = 40_000
#: Where the Hessian all but vanishes, Newton's step in log-odds would overshoot without bound.
_LONGEST_STEP = 10.0


class Loss(ABC):
    """A loss on some rows, of which those with a weight are learned from."""

    name: str
    kind: int
    #: What the kernels' loss is multiplied by to give the usual measure.
    factor = 1.0

    def __init__(self, y: Array, weights: Array) -> None:
        self.y, self.weights = y, weights
        self._setting = 0.0
        self._normalisers = NOTHING

    @abstractmethod
    def constant(self) -> Array:
        """(outputs,): the scores that fit best when all rows get the same."""

    def totals(self, scores: Array, held_out: Array = NOTHING) -> tuple[float, float]:
        """The loss at `scores` (outputs, rows), summed under our weights and under `held_out`.

        Call it after the scores change and before asking for their derivatives.
        """
        rows = (self.y, self.weights, held_out, scores, self._normalisers)
        grain = ROWS_FOR_A_THREAD // len(scores)
        parts = run_blocks(
            kernels.total_losses, self.y.size, self.kind, self._setting, *rows, grain=grain
        )
        trained, held = map(sum, zip(*parts, strict=True))
        return trained * self.factor, held * self.factor

    def derivatives(self, scores: Array, output: int, pairs: Array) -> tuple[float, float]:
        """Put gradients and Hessians in `pairs`, and return their weighted total sizes."""
        rows = (self.y, self.weights, scores, self._normalisers, output, pairs)
        setting = self._setting_at(scores)
        parts = run_blocks(
            kernels.derivatives, self.y.size, self.kind, setting, *rows, grain=ROWS_FOR_A_THREAD
        )
        gradients, hessians = map(sum, zip(*parts, strict=True))
        return gradients, hessians

    def leaf_values(self, steps: Array, scores: Array, leaf_of: Array) -> Array:
        """What each node should add to the scores, given Newton's `steps`."""
        return steps

    def _setting_at(self, scores: Array) -> float:
        return self._setting

    def _quantile(self, values: Array, level: float) -> Array:
        return self._leaf_quantiles(values, level, np.zeros(values.size, np.uint16), 1)

    def _leaf_quantiles(self, values: Array, level: float, leaf_of: Array, n_nodes: int) -> Array:
        quantiles = np.zeros(n_nodes)
        kernels.group_quantiles(values, self.weights, leaf_of, level, quantiles)
        return quantiles


class SquaredError(Loss):
    name, kind, factor = "mean squared error", kernels.SQUARED, 2.0

    def constant(self) -> Array:
        # Measuring from one of the targets keeps a constant target exact.
        anchor = self.y[self.weights.argmax()]
        return np.array([anchor + np.average(self.y - anchor, weights=self.weights)])


class Quantile(Loss):
    """The pinball loss. It has no curvature, so a leaf takes the quantile of its residuals."""

    name, kind = "pinball loss", kernels.QUANTILE

    def __init__(self, y: Array, weights: Array, level: float) -> None:
        super().__init__(y, weights)
        self._setting = level

    def constant(self) -> Array:
        return self._quantile(self.y, self._setting)

    def leaf_values(self, steps: Array, scores: Array, leaf_of: Array) -> Array:
        return self._leaf_quantiles(self.y - scores[0], self._setting, leaf_of, steps.size)


class AbsoluteError(Quantile):
    name, factor = "mean absolute error", 2.0

    def __init__(self, y: Array, weights: Array) -> None:
        super().__init__(y, weights, 0.5)


class Huber(Loss):
    """Squared up to δ and linear beyond, where δ is a quantile of the residuals' sizes.

    Each round learns with its own δ. The loss is measured with the first, so that rounds compare.
    """

    name, kind = "Huber loss", kernels.HUBER

    def __init__(self, y: Array, weights: Array, level: float) -> None:
        super().__init__(y, weights)
        self._level = level
        self._setting = self._setting_at(self.constant()[:, None])

    def constant(self) -> Array:
        return self._quantile(self.y, 0.5)

    def leaf_values(self, steps: Array, scores: Array, leaf_of: Array) -> Array:
        """Friedman's one step from each leaf's median."""
        residuals = self.y - scores[0]
        medians = self._leaf_quantiles(residuals, 0.5, leaf_of, steps.size)
        pulls, covers = sums = np.zeros((2, steps.size))
        kernels.clipped_sums(residuals, self.weights, leaf_of, medians, self._delta, sums)
        values: Array = medians + pulls / np.where(covers, covers, 1.0)
        return values

    def _setting_at(self, scores: Array) -> float:
        sizes = np.abs(self.y - scores[0])
        # When nearly every residual is 0, so is the quantile, and nothing would be learned.
        delta = self._quantile(sizes, self._level)[0] or np.average(sizes, weights=self.weights)
        self._delta = float(delta)
        return self._delta


class LogLoss(Loss):
    """The logistic loss on one score for two classes, and the softmax on one each for more."""

    name = "log loss"

    def __init__(self, y: Array, weights: Array, n_classes: int) -> None:
        super().__init__(y, weights)
        self._n_classes = n_classes
        self.kind = kernels.LOGISTIC if n_classes == 2 else kernels.SOFTMAX
        if self.kind == kernels.SOFTMAX:
            # K scores have only K - 1 degrees of freedom, and all step at once.
            self._setting = n_classes / (n_classes - 1)
            self._normalisers = np.empty(y.size)

    def constant(self) -> Array:
        counts = np.bincount(self.y.astype(np.intp), self.weights, self._n_classes)
        logs: Array = np.log(np.maximum(counts / counts.sum(), 1e-12))
        return logs[1:] - logs[0] if self._n_classes == 2 else logs

    def leaf_values(self, steps: Array, scores: Array, leaf_of: Array) -> Array:
        values: Array = np.minimum(np.maximum(steps, -_LONGEST_STEP), _LONGEST_STEP)
        return values

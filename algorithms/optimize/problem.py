"""What every optimiser is told: the penalty on the weights, and when to stop."""

import math
from dataclasses import dataclass, field

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.progress import Training


@dataclass(frozen=True)
class Penalty:
    """l1·Σ|cᵢwᵢ| + ½·l2·Σ(cᵢwᵢ)²; `l2` is 1/σ² of a Gaussian prior."""

    l1: float = 0.0
    l2: float = 0.0
    #: The factors c, where 0 leaves a weight free. Empty stands for all ones.
    factors: Array = field(default_factory=lambda: np.empty(0))

    @property
    def terms(self) -> tuple[float, float, Array]:
        """The form that kernels take."""
        return float(self.l1), float(self.l2), self.factors

    def value(self, weights: Array) -> float:
        scaled = weights * self.factors if self.factors.size else weights
        return float(self.l1 * np.abs(scaled).sum() + self.l2 * np.square(scaled).sum() / 2)

    def curvature(self, size: int) -> Array:
        """The diagonal of the Hessian."""
        return self.l2 * (self.factors**2 if self.factors.size else np.ones(size))


@dataclass(frozen=True)
class Stopping:
    """A fit has converged once `period` iterations lower the objective by under `tol` of itself,
    or the next step promises under a hundredth of that."""

    max_iter: int
    tol: float
    period: int = 10
    #: An objective that tends to 0 counts as no less than this share of its value at the start.
    floor: float = 1e-6


class Monitor:
    """Records the iterations of one run, and applies its stopping rule."""

    def __init__(self, stopping: Stopping, training: Training) -> None:
        self.stopping, self.training = stopping, training
        self.values: list[float] = []
        self.done = 0.0

    def threshold(self, value: float) -> float:
        """The fall that counts as none."""
        return self.stopping.tol * max(abs(value), self.stopping.floor * abs(self.values[0]))

    def ends_at(self, value: float) -> bool:
        """Take the objective at the start, then after each iteration; say whether to stop."""
        values, period = self.values, self.stopping.period
        values.append(value)
        if len(values) > 1:
            self.training.step(value, self._fraction())
        if len(values) > period and values[-1 - period] - value <= self.threshold(value):
            self.training.stop("converged")
            return True
        return False

    def exhausted(self) -> bool:
        if len(self.values) > self.stopping.max_iter:
            self.training.stop("max_iter")
            return True
        return False

    def _fraction(self) -> float:
        """Falls shrink about geometrically, so their logarithm tells how far the run has come."""
        start, (before, value) = self.values[0], self.values[-2:]
        fall, goal = before - value, self.threshold(value) / self.stopping.period
        if 0 < goal < fall < start:
            self.done = max(self.done, (math.log(start / fall) / math.log(start / goal)) ** 3)
        self.done = max(self.done, (len(self.values) - 1) / self.stopping.max_iter)
        return self.done

"""The dual problem of a binary machine, which every solver works on.

With βᵢ = αᵢyᵢ:  minimise ½ ΣΣ βᵢβⱼK(xᵢ, xⱼ) − Σ yᵢβᵢ,  subject to Σβᵢ = 0 and 0 ≤ yᵢβᵢ ≤ Cᵢ.
The machine is f(x) = Σ βᵢK(xᵢ, x) + b.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.progress import StopReason
from algorithms.svm.gram import Space

OVERFLOW = "The kernel's values overflow. Scale the features, or lower gamma, degree or C."


class DualSolver(ABC):
    """`members` are the rows that take part, `y` their signs and `costs` their Cᵢ."""

    def __init__(self, space: Space, members: Array, y: Array, costs: Array, tol: float) -> None:
        self.space, self.members, self.y, self.tol = space, members, y, tol
        self.low, self.high = np.where(y < 0, -costs, 0.0), np.where(y > 0, costs, 0.0)
        self.beta = np.zeros(y.size)
        #: w, from a solver that knows it more exactly than Σ βᵢxᵢ would give it.
        self.normal: Array | None = None
        self.objective = 0.0
        #: What the stopping test holds against `tol`; 2 is its value for SMO at β = 0.
        self.shortfall = 2.0

    @property
    def progress(self) -> float:
        if self.shortfall <= self.tol:
            return 1.0
        return math.log(2 / min(self.shortfall, 2)) / math.log(2 / self.tol)

    def coefficients(self) -> Array:
        """β, which is exactly 0 for all but the support vectors."""
        return self.beta

    @abstractmethod
    def step(self) -> StopReason | None:
        """Do one iteration, and say why it is the last, if it is."""

    @abstractmethod
    def intercept(self) -> float:
        """b."""

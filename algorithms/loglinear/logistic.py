"""Logistic regression (chapter 6).

Model: P(y = k | x) ∝ exp(w_k·x + b_k); for two classes, P(y = 1 | x) = 1 / (1 + exp(-(w·x + b))).
Strategy: minimise C·Σ -ln P(yᵢ|xᵢ) + ρ·‖w‖₁ + ½(1 - ρ)·‖w‖², where ρ is the L1 ratio.
Algorithm: L-BFGS, Newton's method, gradient descent, or iterative scaling.
"""

from typing import ClassVar, Literal

from algorithms.core.arrays import Array, Matrix
from algorithms.core.catalogue import Method
from algorithms.core.linear import LinearClassifier
from algorithms.core.params import param
from algorithms.loglinear.solvers import TEXTBOOK_FACTS, LogLinear


class LogisticRegression(LogLinear, LinearClassifier):
    """Binary and multinomial logistic regression, on dense or sparse features."""

    facts: ClassVar[Method] = Method(
        type="logistic_regression",
        title="Logistic regression",
        summary="A fast linear classifier with well-calibrated probabilities and readable weights. "
        "A good first model for any table, and a strong one for text.",
        example={"C": 1.0},
        search_space={"C": [0.01, 0.1, 1.0, 10.0, 100.0]},
        variants=[{"solver": "iis"}],
        **TEXTBOOK_FACTS,
    )

    penalty: Literal["l2", "l1", "elasticnet", "none"] | None = param(
        "l2", "The penalty on the weights. `l1` and `elasticnet` set some of them to zero."
    )
    C: float = param(
        1.0, "The weight of the data beside the penalty; less is smoother.", ge=1e-12, le=1e15
    )
    l1_ratio: float | None = param(
        None, "The share of L1 in `elasticnet`; a half if it is not given.", ge=0, le=1
    )
    fit_intercept: bool = param(True, "Learn an intercept, which is never penalised.")

    def check_params(self) -> None:
        super().check_params()
        if self.l1_ratio not in (None, self._l1_share()):
            raise ValueError(f"l1_ratio={self.l1_ratio} needs penalty='elasticnet'.")

    def _l1_share(self) -> float:
        if self.penalty == "elasticnet":
            return 0.5 if self.l1_ratio is None else self.l1_ratio
        return float(self.penalty == "l1")

    def _fit(self, X: Matrix, y: Array, weights: Array | None) -> None:
        strength = 0.0 if self.penalty in (None, "none") else 1 / self.C
        l1 = strength * self._l1_share()
        self.planes_ = self._fit_planes(
            X, y, weights, l1, strength - l1, intercept=self.fit_intercept
        )

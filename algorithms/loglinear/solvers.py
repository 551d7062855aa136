"""What logistic regression and maximum entropy share: the choice of solver, and running it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from algorithms.core.arrays import Array, Matrix
from algorithms.core.linear import Hyperplanes
from algorithms.core.params import param
from algorithms.core.progress import Training, watch
from algorithms.core.tabular import Classifier
from algorithms.core.threads import serial_blas
from algorithms.loglinear.curvature import SampledInverse, hessian
from algorithms.loglinear.likelihood import LinearLikelihood
from algorithms.loglinear.nonnegative import rescaled, scaling_form
from algorithms.optimize import (
    Hessian,
    Loss,
    Penalty,
    ScalingForm,
    Stopping,
    gradient_descent,
    iterative_scaling,
    lbfgs,
    newton,
)

#: The textbook's closing table has one row for both methods.
TEXTBOOK_FACTS: dict[str, Any] = {
    "chapter": 6,
    "problem": "classification",
    "kind": "discriminative",
    "probabilistic": "both",
    "form": "log-linear",
    "model": "P(y given x)",
    "strategy": "maximum likelihood, plain or regularised",
    "loss": "logistic",
    "algorithm": "iterative scaling, gradient descent, quasi-Newton",
}
_SAMPLE_VALUES = 1 << 20
_OBJECTIVE = "penalised log loss"
#: How many values of f# each kind of iterative scaling tells apart.
_TOTALS = {"gis": 1, "iis": 16}


class LogLinear(Classifier):
    solver: Literal["auto", "lbfgs", "newton", "gd", "gis", "iis"] = param(
        "auto",
        "`auto` is the fastest for the data's shape. The others are L-BFGS, Newton's method, "
        "gradient descent, and generalised or improved iterative scaling.",
    )
    max_iter: int | None = param(
        None,
        "The most iterations; by default 1,000, or 10,000 for `gd`, `gis` and `iis`.",
        ge=1,
        le=1_000_000,
    )
    tol: float = param(
        1e-4,
        "Stop when ten iterations lower the objective by less than this share of it, or the next "
        "promises under a hundredth of that. The slow `gd`, `gis` and `iis` go on until a hundred "
        "iterations gain a tenth of it.",
        ge=0,
        le=1,
    )

    @property
    def gives_scores(self) -> bool:
        return True

    def _stopping(self) -> Stopping:
        patience = 10 if self.solver in ("gd", *_TOTALS) else 1
        return Stopping(
            self.max_iter or 1000 * patience, self.tol / patience, 10 * patience, floor=0.25
        )

    def _minimise(
        self,
        loss: Loss,
        start: Array,
        penalty: Penalty,
        stopping: Stopping,
        curvature: Hessian,
        form: Callable[[int], ScalingForm],
    ) -> Array:
        problem = start, penalty, stopping, self._begin(_OBJECTIVE)
        if self.solver in _TOTALS:
            expect, observed, totals = form(_TOTALS[self.solver])
            return iterative_scaling(expect, *problem, observed=observed, totals=totals)
        if self.solver == "newton":
            return newton(loss, *problem, hessian=curvature)
        return gradient_descent(loss, *problem) if self.solver == "gd" else lbfgs(loss, *problem)

    def _fit_planes(
        self, X: Matrix, y: Array, weights: Array | None, l1: float, l2: float, *, intercept: bool
    ) -> Hyperplanes:
        """Minimise a linear model's summed loss + l1·‖w‖₁ + ½·l2·‖w‖²."""
        n_classes = self.classes_.size
        loss = LinearLikelihood.of(X, y, weights, n_classes, intercept=intercept, strength=l1 + l2)
        if self.solver in _TOTALS:
            loss = rescaled(loss)
        stopping = self._stopping()
        if loss.outliers:
            # Until an outlier's loss has died away, it hides how much the other rows can gain.
            stopping = replace(stopping, tol=self.tol * 1e-6)
        problem = loss, loss.start(), loss.penalty(l1, l2), stopping
        with serial_blas():
            if self.solver == "auto":
                best = _fastest(*problem, self._begin(_OBJECTIVE))
            else:
                best = self._minimise(*problem, partial(hessian, loss), partial(scaling_form, loss))
        if loss.outputs > 1:
            # Adding the same to every class changes no probability, so take the weights that sum
            # to zero. L1 has its own preference, for all but the intercepts.
            by_feature = best.reshape(-1, loss.outputs)[-1 if l1 else 0 :]
            by_feature -= by_feature.mean(axis=1, keepdims=True)
        return loss.planes(best)


def _rough_fit(loss: LinearLikelihood, start: Array, penalty: Penalty) -> Array:
    """The fit to a sample of the rows, where a small one holds enough of each class."""
    count = min(loss.y.size // 16, _SAMPLE_VALUES * loss.y.size // max(loss.X.size, 1))
    if count < max(2000, 20 * loss.scales.size) or count * loss.class_shares.min() < 20:
        return start
    sample = loss.sample(count)
    ratio = loss.mass / sample.mass
    prior = replace(penalty, l1=penalty.l1 * ratio, l2=penalty.l2 * ratio)
    with watch(None):
        return _fastest(sample, start, prior, Stopping(30, 0.01), Training("sample"))


def _fastest(
    loss: LinearLikelihood, start: Array, penalty: Penalty, stopping: Stopping, training: Training
) -> Array:
    """L-BFGS, started from the fit to a sample and preconditioned by a sample's Hessian."""
    start = _rough_fit(loss, start, penalty)
    precondition = None if penalty.l1 else SampledInverse(loss, penalty)
    # Reading the memory should cost no more than reading the rows.
    memory = min(max(loss.X.size // (4 * loss.size), 4), 20) if loss.size > 5000 else 20
    return lbfgs(loss, start, penalty, stopping, training, memory=memory, precondition=precondition)

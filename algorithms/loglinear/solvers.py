"""Send a log-linear model's loss to the solver that the user asked for."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.linear import Hyperplanes
from algorithms.core.progress import Training, portion
from algorithms.core.threads import serial_blas
from algorithms.loglinear.curvature import SampledInverse, hessian
from algorithms.loglinear.likelihood import LinearLikelihood
from algorithms.loglinear.nonnegative import SplitFeatures, rescaled
from algorithms.optimize import (
    Penalty,
    Stopping,
    gradient_descent,
    iterative_scaling,
    lbfgs,
    newton,
)

Solver = Literal["auto", "lbfgs", "newton", "gd", "gis", "iis"]

#: How many values of f# each kind of iterative scaling tells apart.
TOTALS = {"gis": 1, "iis": 16}


def fit_planes(
    loss: LinearLikelihood,
    l1: float,
    l2: float,
    solver: Solver,
    stopping: Stopping,
    training: Training,
) -> Hyperplanes:
    """Minimise the summed loss + l1·‖w‖₁ + ½·l2·‖w‖²."""
    if solver in TOTALS:
        loss = rescaled(loss)
    problem = loss.start(), loss.penalty(l1, l2), stopping, training
    with serial_blas():
        if solver in TOTALS:
            split = SplitFeatures(loss, TOTALS[solver])
            best = iterative_scaling(
                split.expect, *problem, observed=split.observed, totals=split.totals
            )
        elif solver == "newton":
            best = newton(loss, *problem, hessian=partial(hessian, loss))
        elif solver == "gd":
            best = gradient_descent(loss, *problem)
        elif solver == "lbfgs":
            best = lbfgs(loss, *problem)
        else:
            best = _fastest(loss, *problem)
    return loss.planes(best)


def _fastest(
    loss: LinearLikelihood, start: Array, penalty: Penalty, stopping: Stopping, training: Training
) -> Array:
    """L-BFGS, started from the fit to a sample and preconditioned by a sample's Hessian."""
    count = min(loss.y.size // 16, (1 << 21) * loss.y.size // max(loss.X.size, 1))
    if count >= max(2000, 20 * loss.scales.size, 20 / max(loss.class_shares.min(), 1e-9)):
        sample = loss.sample(count)
        ratio = loss.mass / sample.mass
        prior = replace(penalty, l1=penalty.l1 * ratio, l2=penalty.l2 * ratio)
        with portion(0, 0):
            rough = _fastest(sample, start.copy(), prior, Stopping(50, 0.01), Training("sample"))
        start = rough
    precondition = None if penalty.l1 else SampledInverse(loss, penalty)
    return lbfgs(loss, start, penalty, stopping, training, precondition=precondition)

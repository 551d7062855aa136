"""The optimisers that logistic regression, maximum entropy and the CRF share.

Each minimises a convex loss plus a `Penalty`, sees nothing of the model but that loss, and records
its course in a `Training`.
"""

from algorithms.optimize.descent import Loss
from algorithms.optimize.newton import Hessian, cholesky_factor, cholesky_inverse, newton
from algorithms.optimize.problem import Penalty, Stopping
from algorithms.optimize.quasi_newton import Inverse, gradient_descent, lbfgs
from algorithms.optimize.scaling import ScalingForm, iterative_scaling, round_totals

__all__ = [
    "Hessian",
    "Inverse",
    "Loss",
    "Penalty",
    "ScalingForm",
    "Stopping",
    "cholesky_factor",
    "cholesky_inverse",
    "gradient_descent",
    "iterative_scaling",
    "lbfgs",
    "newton",
    "round_totals",
]

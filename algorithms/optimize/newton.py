"""Newton's method: step by -H⁻¹g, among the weights that an L1 penalty does not hold at zero."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from algorithms.core.arrays import Array
from algorithms.core.progress import Training
from algorithms.optimize.descent import Loss, Point, descend
from algorithms.optimize.problem import Penalty, Stopping
from algorithms.optimize.quasi_newton import Inverse

#: Gives the loss's Hessian at some weights: a matrix, or a function that multiplies by it.
Hessian = Callable[[Array], Array | Callable[[Array], Array]]


def cholesky_inverse(matrix: Array, diagonal: Array) -> Inverse:
    """Solve by `matrix + diag(diagonal)`, with the least ridge that makes it positive definite."""
    entries = matrix.diagonal() + diagonal
    sizes = entries + (1e-6 * np.median(entries) or 1.0)
    for ridge in (1e-10, 1e-7, 1e-5, 1e-3, 1.0):
        ridged = matrix.copy()
        np.fill_diagonal(ridged, entries + ridge * sizes)
        factor, failed = lapack.dpotrf(ridged.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            return lambda vector: lapack.dpotrs(factor, vector, lower=True)[0]
    return lambda vector: (vector.T / sizes).T


def _conjugate_gradients(product: Inverse, diagonal: Array, free: Array, slope: Array) -> Array:
    """An inexact solution, from products with the Hessian alone."""
    shape = (slope.size, slope.size)
    operator = LinearOperator(shape, lambda v: (product(v) + diagonal * v) * free, dtype=float)
    solution: Array = cg(operator, slope, rtol=0.05, maxiter=250)[0]
    return solution


def newton(
    loss: Loss,
    start: Array,
    penalty: Penalty,
    stopping: Stopping,
    training: Training,
    *,
    hessian: Hessian,
) -> Array:
    """Minimise by Newton's method with a line search. `start` is overwritten."""
    diagonal = penalty.curvature(start.size)

    def steer(here: Point, _before: Point | None, direction: Array) -> float:
        free = (here.weights != 0) | (here.slope != 0) | (penalty.l1 == 0)
        direction.fill(0.0)
        if not here.slope.any():
            return 0.0
        matrix = hessian(here.weights)
        if callable(matrix):
            direction -= _conjugate_gradients(matrix, diagonal, free, here.slope)
        else:
            block = matrix if free.all() else matrix[np.ix_(free, free)]
            direction[free] = -cholesky_inverse(block, diagonal[free])(here.slope[free])
        return -float(direction @ here.slope)

    return descend(loss, start, penalty, stopping, training, steer)

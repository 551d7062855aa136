"""Newton's method: step to the minimum of a quadratic model, which is -H⁻¹g without L1."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from algorithms.core.arrays import Array
from algorithms.core.progress import Training, watch
from algorithms.optimize.descent import Loss, Point, descend
from algorithms.optimize.problem import Penalty, Stopping
from algorithms.optimize.quasi_newton import Inverse, lbfgs

Product = Callable[[Array], Array]
#: Gives the loss's Hessian at some weights: a matrix, or a function that multiplies by it.
Hessian = Callable[[Array], Array | Product]


def cholesky_factor(matrix: Array, diagonal: Array) -> Array:
    """U in its upper triangle, such that UᵀU is `matrix + diag(diagonal)` with the least ridge that
    makes it positive definite. If none does, UᵀU is only the diagonal."""
    entries = matrix.diagonal() + diagonal
    sizes = entries + (1e-6 * np.sort(entries)[entries.size // 2] or 1.0)
    for ridge in (1e-10, 1e-7, 1e-5, 1e-3, 1.0):
        ridged = matrix.copy()
        ridged.ravel()[:: entries.size + 1] = entries + ridge * sizes
        if not lapack.dpotrf(ridged.T, lower=True, overwrite_a=True, clean=False)[1]:
            return ridged
    return np.diag(np.sqrt(np.abs(sizes)))


def cholesky_inverse(matrix: Array, diagonal: Array) -> Inverse:
    """Solve by `matrix + diag(diagonal)`, as `cholesky_factor` takes it."""
    lower = cholesky_factor(matrix, diagonal).T
    return lambda vector: lapack.dpotrs(lower, vector, lower=True)[0]


def _conjugate_gradients(product: Product, diagonal: Array, gradient: Array) -> Array:
    """An inexact solution of H·x = g, from products with the Hessian alone."""
    shape = (gradient.size, gradient.size)
    operator = LinearOperator(shape, lambda v: product(v) + diagonal * v, dtype=float)
    solution: Array = cg(operator, gradient, rtol=0.05, maxiter=250)[0]
    return solution


def _proximal_step(product: Product, diagonal: Array, here: Point, penalty: Penalty) -> Array:
    """The step that minimises the quadratic model plus the L1 penalty, found by OWL-QN."""
    sparsity = replace(penalty, l2=0.0)
    before = sparsity.value(here.weights)

    def model(weights: Array, gradient: Array) -> float:
        step = weights - here.weights
        bend = product(step) + diagonal * step
        np.add(here.gradient, bend, out=gradient)
        return float(step @ (here.gradient + bend / 2)) - before

    with watch(None):
        best = lbfgs(model, here.weights.copy(), sparsity, Stopping(200, 1e-3), Training("model"))
    step: Array = best - here.weights
    return step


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
        if not here.slope.any():
            return 0.0
        matrix = hessian(here.weights)
        if penalty.l1:
            product = matrix if callable(matrix) else matrix.dot
            direction[:] = _proximal_step(product, diagonal, here, penalty)
        elif callable(matrix):
            direction[:] = -_conjugate_gradients(matrix, diagonal, here.gradient)
        else:
            direction[:] = -cholesky_inverse(matrix, diagonal)(here.gradient)
        return -float(direction @ here.slope)

    return descend(loss, start, penalty, stopping, training, steer, orthants=False)

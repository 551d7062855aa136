"""The Hessian of the linear model's log loss, Σ (z zᵀ) ⊗ (diag p - p pᵀ), and estimates of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array
from algorithms.core.linear import Hyperplanes, column_moments
from algorithms.core.threads import run_blocks
from algorithms.loglinear.kernels import from_table
from algorithms.loglinear.likelihood import LinearLikelihood
from algorithms.optimize import Inverse, Penalty, cholesky_inverse

#: The most rows that a Hessian may have and still be written out.
MAX_ORDER = 1500
#: Values in one chunk of rows.
_CHUNK = 1 << 16


def _chunk_hessian(Z: Array, shares: Array, weights: Array, pooled: bool) -> Array:
    """`Z` (rows, features) is overwritten; `shares` (rows, outputs) are probabilities."""
    width, outputs = Z.shape[1], shares.shape[1]
    if pooled or outputs == 1:
        Z *= np.sqrt(weights * np.einsum("ik,ik->i", shares, 1 - shares) / outputs)[:, None]
        return Z.T @ Z
    Z *= np.sqrt(weights)[:, None]
    products = (Z[:, :, None] * shares[:, None, :]).reshape(len(Z), -1)
    matrix: Array = products.T @ products
    np.negative(matrix, out=matrix)
    own, k = (products.T @ Z).reshape(width, outputs, width), np.arange(outputs)
    matrix.reshape(width, outputs, width, outputs)[:, k, :, k] += own.transpose(1, 0, 2)
    return matrix


def _summed_hessian(
    start: int, stop: int, loss: LinearLikelihood, planes: Hyperplanes, pooled: bool, length: int
) -> Array:
    def chunk(first: int) -> Array:
        rows = slice(first, min(first + length, stop))
        X = loss.X[rows]
        shares = loss.probabilities(planes, X)
        return _chunk_hessian(loss.standardised(X), shares, loss.row_shares[rows], pooled)

    matrix = chunk(start)
    for first in range(start + length, stop, length):
        matrix += chunk(first)
    return matrix


def hessian_matrix(loss: LinearLikelihood, point: Array, *, pooled: bool = False) -> Array:
    """The whole Hessian or, if `pooled`, the mean of the classes' blocks on its diagonal."""
    order = loss.scales.size if pooled else loss.size
    length = max(_CHUNK // order, order)
    arguments = loss, loss.planes(point), pooled, length
    parts = run_blocks(_summed_hessian, loss.y.size, *arguments, grain=length)
    matrix: Array = sum(parts[1:], parts[0])
    if not pooled and loss.outputs > 1:
        # Raising every intercept alike changes nothing; curvature there keeps the steps from it.
        corner = matrix[-loss.outputs :, -loss.outputs :]
        corner += corner.trace() / loss.outputs**2
    return matrix


def hessian(loss: LinearLikelihood, point: Array) -> Array | Callable[[Array], Array]:
    """What Newton's method needs: the matrix if it is small, or else a way to multiply by it."""
    if loss.size <= MAX_ORDER:
        return hessian_matrix(loss, point)
    shares = loss.probabilities(loss.planes(point), loss.X)
    weighted = shares * loss.row_shares[:, None]

    def multiply(vector: Array) -> Array:
        planes, product = loss.planes(vector), np.empty(loss.size)
        moves = loss.X @ planes.coef.T + planes.intercept
        moves -= (moves * shares).sum(axis=1, keepdims=True)
        moves *= weighted
        table = np.append(loss.X.T @ moves, moves.sum(axis=0))
        from_table(table, loss.centres, loss.scales, loss.outputs, product)
        return product

    return multiply


def _missed(loss: LinearLikelihood, sample: LinearLikelihood) -> Array:
    """For each z, the curvature that a sample may have missed, beside the intercept's.

    That is a row's worth for any feature, and up to a half for a rare one whose variance the sample
    lacks. Where the variance of z is under a half, the penalty gives enough curvature.
    """
    scales, missed = loss.scales[:-1], np.full(loss.scales.size, 1 / sample.y.size)
    whole = np.minimum(loss.moments.deviations * scales, 1) ** 2
    seen = (column_moments(sample.X, sample.weights).deviations * scales) ** 2
    missed[:-1] += np.maximum(whole - 0.5 - 2 * seen, 0)
    return missed


@dataclass(frozen=True)
class _Estimate:
    pooled: bool
    rows: int
    #: In iterations of L-BFGS.
    cost: float


class SampledInverse:
    """A preconditioner for L-BFGS: the inverse Hessian of a sample of the rows.

    Easy problems end before a Hessian would repay its cost, and hard ones need it. So one is made
    only when the iterations since the last have cost more than it will. Many classes first get the
    cheap, pooled estimate, which undoes the features' correlations; that is never made again.
    """

    def __init__(self, loss: LinearLikelihood, penalty: Penalty) -> None:
        self.loss, self.penalty = loss, penalty
        self.estimates: Iterator[_Estimate] = iter(())
        if loss.size <= MAX_ORDER:
            self.estimates = repeat(self._plan(False, loss.size))
        if loss.outputs > 1 and loss.scales.size <= MAX_ORDER:
            self.estimates = chain([self._plan(True, loss.scales.size)], self.estimates)
        self.next, self.least_wait = next(self.estimates, None), 0

    def _plan(self, pooled: bool, order: int) -> _Estimate:
        """Costs are rough nanoseconds; only their ratio matters."""
        loss, n = self.loss, self.loss.y.size
        per_value = (0.6 if sparse.issparse(loss.X) else 0.15) * (1 + loss.outputs / 8)
        iteration = 50_000 + loss.X.size * per_value + n * (2 + loss.outputs / 2)
        per_row = 30 + order * (2 + order / 100)
        rows = min(n, max(20 * order, min(int(0.5 * iteration / per_row), 300 * order)))
        return _Estimate(pooled, rows, (30_000 + rows * per_row + order**3 / 100) / iteration)

    def __call__(self, point: Array, age: int) -> Inverse | None:
        estimate = self.next
        if estimate is None or age + 1 < max(1.5 * estimate.cost, self.least_wait):
            return None
        # A new estimate clears the memory of L-BFGS, so they come ever more rarely.
        self.next, self.least_wait = next(self.estimates, None), self.least_wait + 3
        return self._invert(point, estimate)

    def _invert(self, point: Array, estimate: _Estimate) -> Inverse:
        loss, sample = self.loss, self.loss.sample(estimate.rows)
        matrix = hessian_matrix(sample, point, pooled=estimate.pooled)
        stride = loss.size // len(matrix)
        diagonal = self.penalty.curvature(loss.size)[::stride]
        if sample is not loss:
            missed = _missed(loss, sample).repeat(len(matrix) // loss.scales.size)
            diagonal = diagonal + matrix[-1, -1] * missed
        solve = cholesky_inverse(matrix, diagonal)
        return lambda vector: solve(vector.reshape(-1, stride)).ravel()

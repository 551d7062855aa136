"""Weighted means and spreads of a table's rows: the sufficient statistics of Gaussians."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Matrix, plain
from algorithms.core.rows import LANES
from algorithms.core.threads import run_blocks
from algorithms.mixture import kernels
from algorithms.mixture.covariance import FORMS, Form

Result = TypeVar("Result")

# Multiply-adds that are worth a thread, and cells of a sparse matrix made dense at a time.
_THREAD_WORK, _DENSE_CELLS = 1 << 21, 1 << 20
#: No variance falls below this fraction of its column's squared breadth.
VARIANCE_FLOOR = 1e-6
_BREADTH_ROWS = 1024


def dense(X: Matrix) -> Array:
    rows: Array = X.toarray() if sparse.issparse(X) else X
    return rows


def dense_blocks(X: Matrix, start: int, stop: int) -> list[slice]:
    """Cut the rows into blocks that are small enough to be made dense."""
    if not sparse.issparse(X):
        return [slice(start, stop)]
    step = max(kernels.TILE, _DENSE_CELLS // X.shape[1])
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def on_threads(work: Callable[[int, int], Result], X: Matrix, model_size: int) -> list[Result]:
    """Share out the rows, each of which costs about a multiply-add for each number of a model."""
    return run_blocks(work, X.shape[0], grain=max(kernels.TILE, _THREAD_WORK // (model_size + 200)))


@dataclass(frozen=True)
class Moments:
    #: (components,): the weight of the rows that each component holds.
    counts: Array
    #: (components, columns).
    means: Array
    #: About the means, and divided by the counts; zero for a component with no rows.
    spreads: Array
    #: The sum of what the kernel returned.
    log_likelihood: float

    @classmethod
    def gather(
        cls, kernel: Callable[..., Any], X: Matrix, by_row: Array, centres: Array, form: Form
    ) -> Self:
        """Run `kernel(rows, by_row, centres, counts, sums, products)` over all of X.

        Sums about the old means need one pass, and lose nothing unless a mean moves very far.
        """
        moments, far = cls._about(kernel, X, by_row, centres, form)
        return cls._about(kernel, X, by_row, moments.means, form)[0] if far else moments

    @classmethod
    def pooled(cls, parts: Sequence[Self], form: Form) -> Self:
        """The moments of all the parts' rows: the spreads within the parts and between them."""
        if len(parts) == 1:
            return parts[0]
        counts, means = (
            np.array([one.counts for one in parts]),
            np.array([one.means for one in parts]),
        )
        totals, fullest = counts.sum(axis=0), means[counts.argmax(axis=0), range(counts.shape[1])]
        shares = counts / np.where(totals > 0, totals, 1.0)
        centres = fullest + np.einsum("pk,pkj->kj", shares, means - fullest)
        spreads = [one.spreads + form.outer(one.means - centres) for one in parts]
        value = sum(one.log_likelihood for one in parts)
        return cls(totals, centres, np.einsum("pk,pk...->k...", shares, spreads), value)

    @classmethod
    def _about(
        cls, kernel: Callable[..., Any], X: Matrix, by_row: Array, centres: Array, form: Form
    ) -> tuple[Self, bool]:
        k, d = centres.shape
        side = -(-d // LANES) * LANES
        padded = np.zeros((k, side))
        padded[:, :d] = centres
        shape = (k, side if form.correlated else 1, side)

        def work(start: int, stop: int) -> tuple[Any, ...]:
            totals = np.zeros(k), np.zeros((k, side)), np.zeros(shape)
            blocks = dense_blocks(X, start, stop)
            value = sum(kernel(dense(X[b]), by_row[b], padded, *totals) or 0.0 for b in blocks)
            return value, *totals

        totals, *others = on_threads(work, X, k * shape[1] * side)
        for more in others:
            totals = tuple(map(add, totals, more))
        value, counts, sums, products = totals
        means, spreads = centres.copy(), np.empty((k, d if form.correlated else 1, d))
        finite, far = kernels.centre_moments(counts, sums, products, means, spreads)
        if not finite:
            raise ValueError("The values are too large to be squared; divide them by a constant.")
        return cls(counts, means, spreads if form.correlated else spreads[:, 0], value), far


def _breadths(rows: Array) -> Array:
    """For each column, its distinct values' count times the median gap between them, or 0.

    This is a few standard deviations of a single cluster. Unlike the column's variance, it is not
    inflated by an outlier, or by the distance between clusters.
    """
    ordered = np.sort(rows, axis=0)
    gaps = np.sort(np.diff(ordered, axis=0, prepend=ordered[:1]), axis=0)
    n_gaps = np.count_nonzero(gaps, axis=0)
    breadths: Array = gaps[-1 - n_gaps // 2, np.arange(rows.shape[1])] * (n_gaps + 1)
    return breadths


@dataclass(frozen=True)
class Scatter:
    """Where each column lies and how widely it varies, which frees starts and floors of units."""

    mean: Array
    #: 1 for a constant column.
    variances: Array
    #: The least variance that a component may have.
    floors: Array

    @classmethod
    def of(cls, X: Matrix, weights: Array | None = None) -> Self:
        weights = np.ones(X.shape[0]) if weights is None else weights
        used = np.flatnonzero(weights > 0)
        stride = -(-used.size // min(_BREADTH_ROWS, 16 + _DENSE_CELLS // X.shape[1]))
        rows = dense(X[used[::stride]])
        by_row = plain(weights[:, None])
        whole = Moments.gather(kernels.given_moments, X, by_row, rows[:1], FORMS["diag"])
        variances = np.where(whole.spreads[0] > 0, whole.spreads[0], 1.0)
        floors = VARIANCE_FLOOR * _breadths(rows) ** 2
        return cls(
            whole.means[0], variances, np.where(floors > 0, floors, VARIANCE_FLOOR * variances)
        )

"""Points in the feature space of a kernel function K."""

import numpy as np
from scipy import linalg, sparse

from algorithms.core.arrays import Array, Matrix
from algorithms.core.rows import as_rows, empty_table
from algorithms.core.tabular import kernel_form
from algorithms.core.threads import run_blocks
from algorithms.svm.gram_kernels import (
    PANEL,
    Columns,
    Kernel,
    add_rows,
    diagonal_from_norms,
    fill,
    pack,
    squared_norms,
)

_DENSE = np.empty(0, np.int32)
#: About the multiplications that repay a thread.
WORK_FOR_A_THREAD = 4_000_000


def padded(count: int) -> int:
    return count + -count % PANEL


def value_cost(X: Matrix) -> int:
    """About the multiplications of vector code that one kernel value between rows is worth."""
    n, d = X.shape
    return int(30 + (2 * X.nnz // max(n, 1) if sparse.issparse(X) else d))


def centre_of(X: Matrix, means: Array, harmless: float) -> Array:
    """What to subtract from rows, so that an offset does not swamp their products.

    An offset no longer than `harmless` stays, which saves a copy of the rows. So does that of a
    column that is mostly empty, which thus stays sparse.
    """
    if linalg.norm(means) <= harmless:
        return np.zeros(means.size)
    if not sparse.issparse(X):
        return means
    return np.where(2 * np.bincount(X.indices, minlength=means.size) > X.shape[0], means, 0.0)


class Shift:
    """Subtracts a centre from rows."""

    def __init__(self, centre: Array) -> None:
        self.centre, self._moved = centre, np.flatnonzero(centre)

    def __call__(self, X: Matrix) -> Matrix:
        if not self._moved.size:
            return X
        if not sparse.issparse(X):
            return X - self.centre
        n, moved = X.shape[0], self._moved
        repeated = np.tile(self.centre[moved], n), np.tile(moved, n), np.arange(n + 1) * moved.size
        return kernel_form(X - sparse.csr_array(repeated, X.shape))


class Space:
    """The rows of X under a kernel function. `members` are always row numbers, as int64."""

    def __init__(self, X: Matrix, function: Kernel) -> None:
        self.X, self.rows, self.function = X, as_rows(X), function
        self.cost = value_cost(X)

    def norms(self, members: Array) -> Array:
        """‖x‖² of each member, padded to whole panels."""
        norms = np.zeros(padded(members.size))
        squared_norms(self.rows, members, norms)
        return norms

    def diagonal(self, members: Array) -> Array:
        """K(x, x) of each member."""
        values = self.norms(members)
        diagonal_from_norms(self.function, values)
        return values[: members.size]

    def columns(self, members: Array) -> Columns:
        norms = self.norms(members)
        if sparse.issparse(self.X):
            by_feature = self.X[members].tocsc()
            points, edges = (
                part.astype(np.int32, copy=False)
                for part in (by_feature.indices, by_feature.indptr)
            )
            return by_feature.data, points, edges, norms
        panels = np.zeros((norms.size // PANEL, self.X.shape[1], PANEL))
        pack(self.X, members, panels)
        return panels.ravel(), _DENSE, _DENSE, norms

    def weighted_sum(self, members: Array, factors: Array) -> Array:
        """Σ factorᵢ · xᵢ, which is w when the kernel is linear."""
        plane = empty_table(self.X.shape[1], 1)
        add_rows(self.rows, members, factors, plane)
        return plane[: self.X.shape[1]]

    def values(self, members: Array, columns: Columns) -> Array:
        """K as (members, columns), with the columns' padding."""
        width = columns[3].size
        block = np.empty((members.size, width))

        def fill_rows(start: int, stop: int) -> None:
            part = block[start:stop].ravel()
            fill(self.function, self.rows, members[start:stop], columns, 0, width, part)

        run_blocks(fill_rows, members.size, grain=WORK_FOR_A_THREAD // (width * self.cost + 1))
        return block

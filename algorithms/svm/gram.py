"""Points in the feature space of a kernel function K."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array, Matrix
from algorithms.core.rows import as_rows, empty_table
from algorithms.core.tabular import kernel_form
from algorithms.core.threads import run_blocks, run_each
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
_PACKED_FOR_A_THREAD = 8192
#: A kernel value of this cost takes far longer to compute than to keep or copy.
DEAR = 400
#: The rows of the Gram matrix that are computed together: whole panels, and whole tiles of six.
_BAND = 192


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
        d = self.X.shape[1]
        panels = aligned(norms.size // PANEL, d * PANEL)
        run_blocks(pack, len(panels), self.X, members, panels, grain=_PACKED_FOR_A_THREAD // d)
        return panels.ravel(), _DENSE, _DENSE, norms

    def weighted_sum(self, members: Array, factors: Array) -> Array:
        """Σ factorᵢ · xᵢ, which is w when the kernel is linear."""
        plane = empty_table(self.X.shape[1], 1)
        add_rows(self.rows, members, factors, plane)
        return plane[: self.X.shape[1]]

    def gram(self, members: Array, alive: Callable[[], None] = lambda: None) -> Array:
        """K among the members, padded on the right. `alive` is called now and then meanwhile."""
        n, columns = members.size, self.columns(members)
        if n <= 2 * _BAND or self.cost <= DEAR:
            return self.values(members, columns)
        gram = aligned(n, padded(n))
        gram[:, n:] = 0

        def mirror_band(start: int) -> None:
            alive()
            stop = min(start + _BAND, n)
            band = aligned(stop - start, padded(stop))
            chosen = members[start:stop]
            fill(self.function, self.rows, chosen, columns, 0, padded(stop), band.ravel())
            gram[start:stop, :stop] = band[:, :stop]
            gram[:start, start:stop] = band[:, :start].T

        run_each(mirror_band, reversed(range(0, n, _BAND)))
        return gram

    def values(self, members: Array, columns: Columns) -> Array:
        """K as (members, columns), with the columns' padding."""
        width = columns[3].size
        block = aligned(members.size, width)

        def fill_rows(start: int, stop: int) -> None:
            part = block[start:stop].ravel()
            fill(self.function, self.rows, members[start:stop], columns, 0, width, part)

        run_blocks(fill_rows, members.size, grain=WORK_FOR_A_THREAD // (width * self.cost + 1))
        return block

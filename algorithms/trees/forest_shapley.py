"""TreeSHAP: each feature's exact Shapley value for the sum of a forest's trees.

A tree that is not told a feature averages over that feature's branches, weighted by their covers.
"""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import roots_sh_legendre

from algorithms.core.arrays import Array, Matrix, plain
from algorithms.core.threads import run_blocks
from algorithms.trees.forest import Forest
from algorithms.trees.forest_shapley_kernels import POINTS, add_shapley_values, trace_branches

_NODES_FOR_A_THREAD = 1 << 16


@cache
def _quadrature(n_groups: int) -> Array:
    """(2, points): Gauss and Legendre's points in (0, 1), and their weights."""
    return np.array(roots_sh_legendre(n_groups * POINTS))


def shapley_values(forest: Forest, X: Matrix, outputs: Array) -> tuple[Array, Matrix]:
    """Split each row's sum at its entry of `outputs` into a base and a part for each feature.

    Returns (rows,) and (rows, features); the second is sparse if X is.
    """
    rows, nodes = forest.kernel_inputs(X)
    branches, depth = trace_branches(forest.feature, forest.parent, forest.cover, forest.tested)
    degree = min(depth, forest.tested.size)
    n_rows, n_tested = X.shape[0], forest.tested.size
    base, values = np.zeros(n_rows), np.zeros((n_rows, n_tested))
    trees = (nodes, branches, forest.value, forest.output)
    wanted = (_quadrature(degree // (2 * POINTS) + 1), plain(outputs, np.int32), base, values)
    grain = _NODES_FOR_A_THREAD // forest.feature.size
    run_blocks(add_shapley_values, n_rows, rows, *trees, *wanted, grain=grain)
    if sparse.issparse(X):
        found = sparse.csr_array(values)
        return base, sparse.csr_array(
            (found.data, forest.tested[found.indices], found.indptr), X.shape
        )
    everywhere = np.zeros(X.shape)
    everywhere[:, forest.tested] = values
    return base, everywhere

"""The kd-tree: exact nearest neighbours in about log n steps, when the points have few dimensions.

Each node keeps the median point along one axis, and hands the points on either side to its
children. A search goes down to the query's leaf, then backs up, and crosses a cut only where the
ball through its k-th best point reaches the other side.
"""

from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_array

from algorithms.core.arrays import Array, Json, plain
from algorithms.core.finite import non_finite
from algorithms.core.tabular import kernel_form
from algorithms.core.threads import run_each, thread_count
from algorithms.neighbors.kdtree_kernels import AXIS, START, STOP, Tree, grow, locate, search
from algorithms.neighbors.search import Search, check_count

LEAF_SIZE = 32
_THREADS_FROM = 20_000
# Many queries are answered cell by cell, so that each finds its part of the tree in the cache.
_SORTED_FROM = 128
_SORTED_LEVELS = 15  # As many as 16 bits can number.


def _checked(rows: Any, name: str) -> Array:
    """scikit-learn's checks take longer than a small search, so a sound array goes past them."""
    if type(rows) is np.ndarray and rows.ndim == 2 and rows.size and rows.dtype.kind in "iuf":
        rows = kernel_form(rows)
        if not any(non_finite(0, rows.size, rows.ravel())):
            return cast(Array, rows)
    return plain(check_array(rows, dtype=np.float64, order="C", input_name=name))


class KDTree(Search):
    """An index of `points` (rows by axes) under the Minkowski distance of order `p`.

    The points are not copied, and must not be changed. On average a leaf holds up to `leaf_size`.
    """

    def __init__(self, points: Any, leaf_size: int = LEAF_SIZE, p: float = 2.0) -> None:
        if not p >= 1:
            raise ValueError(f"p must be 1 or more, and is {p}.")
        if leaf_size < 1:
            raise ValueError(f"leaf_size must be 1 or more, and is {leaf_size}.")
        super().__init__(_checked(points, "points"), p)
        n, d = self.points.shape
        self._depth = int(n // (leaf_size + 1)).bit_length()
        n_inner = 2**self._depth - 1
        self._tree = Tree(
            self.points,
            order=np.arange(n, dtype=np.int32),
            nodes=np.zeros((2 * n_inner + 1, 4), np.int32),
            cuts=np.zeros((n_inner, 2)),
            boxes=np.empty((2 * n_inner + 1, 2, d)),
        )
        self._tree.nodes[0, STOP] = n
        self._build()

    def _build(self) -> None:
        """Split the top levels one by one, then give whole subtrees to the threads."""
        tree, n_inner = self._tree, len(self._tree.cuts)
        shared = 0 if len(self.points) < _THREADS_FROM else (2 * thread_count() - 1).bit_length()
        levels = [range(2**k - 1, 2 ** (k + 1) - 1) for k in range(min(shared, self._depth) + 1)]
        for level in levels[:-1]:
            run_each(lambda node: grow(tree, node, node + 1, True, False), level)
        run_each(lambda node: grow(tree, node, n_inner, True, True), levels[-1])
        grow(tree, 0, levels[-1].start, False, True)

    def query(self, queries: Any, k: int = 1) -> tuple[Array, Array]:
        """The distances and row numbers of each query's k nearest points, nearest first."""
        queries = _checked(queries, "queries")
        n, d = self.points.shape
        if queries.shape[1] != d:
            raise ValueError(f"The queries have {queries.shape[1]} axes, and the points {d}.")
        return self.nearest(queries, check_count(k, n))

    def structure(self, node: int = 0) -> Json | None:
        """The tree as nested `{"point", "axis", "left", "right"}`, with leaves `{"points"}`."""
        points, order, nodes, cuts, _ = self._tree
        if nodes[node, START] == nodes[node, STOP]:
            return None
        if node >= len(cuts):
            return {"points": points[order[nodes[node, START] : nodes[node, STOP]]].tolist()}
        return {
            "point": points[order[nodes[2 * node + 1, STOP]]].tolist(),
            "axis": int(nodes[node, AXIS]),
            "left": self.structure(2 * node + 1),
            "right": self.structure(2 * node + 2),
        }

    def effort(self, queries: Array, k: int) -> float:
        """The mean number of distances that the search computes for these queries."""
        n = len(queries)
        return self._fill(0, n, queries, np.empty((n, k)), np.empty((n, k), np.int32)) / n

    @property
    def _grain(self) -> int:
        return max(1024 >> self.points.shape[1], 16)

    def _fill(self, start: int, stop: int, queries: Array, keys: Array, ids: Array) -> int:
        queries = queries[start:stop]
        cells = np.zeros(stop - start, np.uint16)
        if stop - start < _SORTED_FROM:
            turns = np.arange(stop - start)
        else:
            locate(self._tree, queries, min(self._depth, _SORTED_LEVELS), cells)
            turns = np.argsort(cells, kind="stable")
        return search(self._tree, self.p, queries, cells, turns, keys[start:stop], ids[start:stop])

"""Send rows down the trees of a `Forest`.

A walk is a chain of dependent loads and unpredictable turns. So many (row, tree) pairs take one
step each in turn, without branches, and the processor overlaps their loads.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import exact_kernel, inline

_WALKS_AT_ONCE = 256
_SPARSE_CELLS_AT_ONCE = 1 << 14


class Nodes(NamedTuple):
    """A forest's splits, in the form that kernels read."""

    #: (nodes,): where a row keeps the cell that the node tests.
    place: Array
    #: (nodes,): NaN at a split on categories, so that one comparison finds both rare cases.
    threshold: Array
    #: (nodes,): 0 at a leaf, for no child is the first node.
    child: Array
    fallback: Array
    edges: Array
    codes: Array
    branches: Array
    roots: Array


class Rows(NamedTuple):
    """A dense or CSR matrix, as one type, so that each kernel is written and compiled once."""

    #: The dense matrix flattened, or CSR's `data`.
    cells: Array
    indices: Array
    #: Empty for a dense matrix.
    indptr: Array
    #: (features,): a sparse row is spread over just the features that some node tests, and this is
    #: each one's place there. All the others share place 0.
    places: Array
    #: The cells in a dense row, or in a spread one.
    width: int


@inline
def branch_taken(nodes: Nodes, node: int, cell: float) -> int:
    """Which of the node's children a row with this cell goes to."""
    threshold = nodes.threshold[node]
    if not (np.isnan(cell) | np.isnan(threshold)):
        return int(cell > threshold)
    low, count = np.uint32(nodes.edges[node]), nodes.edges[node + 1] - nodes.edges[node]
    if count == 0:
        return int(nodes.fallback[node])
    while count > 1:
        half = count >> 1
        low = np.uint32(low + half * (nodes.codes[np.uint32(low + half)] <= cell))
        count -= half
    listed, fallback = nodes.branches[low], nodes.fallback[node]
    return int(listed if nodes.codes[low] == cell else fallback)


@inline
def spread(rows: Rows, first: int, count: int, cells: Array, present: bool) -> None:
    """Write `count` sparse rows into the zeros of `cells`, or wipe them from it again."""
    for row in range(count):
        for entry in range(rows.indptr[first + row], rows.indptr[first + row + 1]):
            place = rows.places[rows.indices[entry]]
            cells[row * rows.width + place] = rows.cells[entry] if present else 0.0


@inline
def _descend(nodes: Nodes, cells: Array, starts: Array, at: Array, going: Array, n: int) -> None:
    """Take `n` walks to their leaves. Walk i is at node `at[i]`, in the row from `starts[i]`."""
    n_going = 0
    for walk in range(n):
        going[n_going] = walk
        n_going += nodes.child[at[walk]] != 0
    while n_going:
        still = np.uint64(0)
        for turn in range(n_going):
            walk = going[turn]
            node = at[walk]
            branch = branch_taken(nodes, node, cells[starts[walk] + nodes.place[node]])
            node = np.uint32(nodes.child[node] + branch)
            at[walk], going[still] = node, walk
            still += np.uint64(nodes.child[node] != 0)
        n_going = int(still)


@exact_kernel
def walk(
    start: int,
    stop: int,
    rows: Rows,
    nodes: Nodes,
    value: Array,
    output: Array,
    leaves: Array,
    totals: Array,
) -> None:
    """Fill `leaves` (rows, trees), or if that is empty, add to `totals` (rows, outputs)."""
    n_trees, is_sparse = nodes.roots.size, rows.indptr.size > 0
    block = min(_WALKS_AT_ONCE // max(n_trees, 1), stop - start)
    block = max(1, min(block, _SPARSE_CELLS_AT_ONCE // rows.width) if is_sparse else block)
    cells = np.zeros(block * rows.width) if is_sparse else rows.cells
    starts = np.empty(block * n_trees, np.uint64)
    at, going = np.empty(block * n_trees, np.uint32), np.empty(block * n_trees, np.uint32)
    for first in range(start, stop, block):
        count = min(block, stop - first)
        for row in range(count):
            for tree in range(n_trees):
                at[row * n_trees + tree] = nodes.roots[tree]
                starts[row * n_trees + tree] = (row if is_sparse else first + row) * rows.width
        if is_sparse:
            spread(rows, first, count, cells, True)
        _descend(nodes, cells, starts, at, going, count * n_trees)
        if is_sparse:
            spread(rows, first, count, cells, False)
        for row in range(count):
            for tree in range(n_trees):
                leaf = at[row * n_trees + tree]
                if leaves.size:
                    leaves[first + row, tree] = leaf
                else:
                    for k in range(value.shape[1]):
                        totals[first + row, output[tree] + k] += value[leaf, k]

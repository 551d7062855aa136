"""Send rows down the trees of a `Forest`.

A walk is a chain of dependent loads and unpredictable turns. So in `walk` many (row, tree) pairs
take one step each in turn, without branches, and the processor overlaps their loads. For small
trees it is cheaper still to `sweep`: to try every split on a vector of rows. A sparse row mostly
takes the branch for 0, so it can `skim` along chains of such nodes, which are known beforehand.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.alignment import from_line
from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import exact_kernel, inline
from algorithms.core.simd import item, load, select, splat, store

#: The rows of one sweep, and the nodes of the largest tree that a byte can number.
SWEEP_ROWS, SWEEP_NODES = 64, 256
_WALKS_AT_ONCE = 256

#: The forest's `value` and `output`, then `leaves` (rows, trees) to fill or, if that is empty,
#: `totals` (rows, outputs) to add to.
Ends = tuple[Array, Array, Array, Array]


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
    #: (trees + 1,): each tree's root, and the end of the last tree.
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


class Chains(NamedTuple):
    """The nodes in another order: each is followed by its child for a cell of 0."""

    #: (nodes,): the node at each link, and the link of each node.
    node: Array
    link: Array
    #: (nodes,): the place that each link tests; at a leaf, one past a spread row's last.
    place: Array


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
def spread(
    rows: Rows, first: int, count: int, cells: Array, strides: tuple[int, int], present: bool
) -> None:
    """Write `count` sparse rows into the zeros of `cells`, or wipe them from it again."""
    for row in range(count):
        for entry in range(item(rows.indptr, first + row), item(rows.indptr, first + row + 1)):
            at = row * strides[0] + item(rows.places, item(rows.indices, entry)) * strides[1]
            cells[np.uint64(at)] = item(rows.cells, entry) if present else 0.0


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
        n_going = int64(still)


@inline
def _arrive(row: int, tree: int, leaf: int, ends: Ends) -> None:
    value, output, leaves, totals = ends
    if leaves.size:
        leaves[row, tree] = leaf
    else:
        for k in range(value.shape[1]):
            totals[row, output[tree] + k] += value[leaf, k]


@exact_kernel
def walk(start: int, stop: int, rows: Rows, nodes: Nodes, ends: Ends) -> None:
    """Take dense rows to their leaves."""
    n_trees = nodes.roots.size - 1
    block = max(1, min(_WALKS_AT_ONCE // max(n_trees, 1), stop - start))
    starts = np.empty(block * n_trees, np.uint64)
    at, going = np.empty(block * n_trees, np.uint32), np.empty(block * n_trees, np.uint32)
    for first in range(start, stop, block):
        count = min(block, stop - first)
        for row in range(count):
            for tree in range(n_trees):
                at[row * n_trees + tree] = nodes.roots[tree]
                starts[row * n_trees + tree] = (first + row) * rows.width
        _descend(nodes, rows.cells, starts, at, going, count * n_trees)
        for row in range(count):
            for tree in range(n_trees):
                _arrive(first + row, tree, at[row * n_trees + tree], ends)


@exact_kernel
def link_chains(nodes: Nodes, width: int, chains: Chains) -> None:
    """Fill `chains`, whose `link` comes as all -1."""
    link = 0
    for head in range(nodes.child.size):
        node = head
        while chains.link[node] < 0:
            chains.node[link], chains.link[node], chains.place[link] = node, link, width
            if nodes.child[node]:
                chains.place[link] = nodes.place[node]
                node = int64(nodes.child[node] + branch_taken(nodes, node, 0.0))
            link += 1


@exact_kernel
def skim(start: int, stop: int, rows: Rows, nodes: Nodes, chains: Chains, ends: Ends) -> None:
    """Take sparse rows to their leaves. Along a chain, no load waits for the one before."""
    cells = np.zeros(rows.width + 1)
    cells[rows.width] = 1.0  # Every chain stops at its leaf.
    for row in range(start, stop):
        spread(rows, row, 1, cells, (0, 1), True)
        for tree in range(nodes.roots.size - 1):
            node = int64(nodes.roots[tree])
            while item(nodes.child, node):
                link = int64(item(chains.link, node))
                while item(cells, item(chains.place, link)) == 0:
                    link += 1
                node = int64(item(chains.node, link))
                if item(nodes.child, node):
                    branch = branch_taken(nodes, node, item(cells, item(nodes.place, node)))
                    node = int64(item(nodes.child, node)) + branch
            _arrive(row, tree, node, ends)
        spread(rows, row, 1, cells, (0, 1), False)


@inline
def _sweep_tree(nodes: Nodes, root: int, end: int, tile: Array, ends: Array) -> None:
    """From the last node back, find where each row would end from there: `ends` (nodes, rows)."""
    for node in range(end - 1, root - 1, -1):
        if item(nodes.child, node) == 0:
            store(ends, (node - root) * SWEEP_ROWS, splat(np.uint8(node - root)))
            continue
        cells = load(tile, item(nodes.place, node) * SWEEP_ROWS, SWEEP_ROWS)
        first = (item(nodes.child, node) - root) * SWEEP_ROWS
        threshold, fallback = item(nodes.threshold, node), item(nodes.fallback, node)
        chosen = load(ends, first + fallback * SWEEP_ROWS)
        if np.isnan(threshold):
            for entry in range(item(nodes.edges, node), item(nodes.edges, node + 1)):
                listed = load(ends, first + item(nodes.branches, entry) * SWEEP_ROWS)
                chosen = select(cells == item(nodes.codes, entry), listed, chosen)
        else:
            if fallback != 0:
                chosen = select(cells <= threshold, load(ends, first), chosen)
            if fallback != 1:
                chosen = select(cells > threshold, load(ends, first + SWEEP_ROWS), chosen)
        store(ends, (node - root) * SWEEP_ROWS, chosen)


@exact_kernel
def sweep(
    start: int,
    stop: int,
    rows: Rows,
    nodes: Nodes,
    tested: Array,
    value: Array,
    output: Array,
    totals: Array,
) -> None:
    """Add to `totals` as `walk` does, in the same order. `nodes` must use a spread row's places."""
    wide_vectors()
    is_sparse, width = rows.indptr.size > 0, value.shape[1]
    tile = from_line(np.zeros((tested.size + 2) * SWEEP_ROWS))  # (places, rows)
    ends = from_line(np.empty((SWEEP_NODES + 1) * SWEEP_ROWS, np.uint8))
    sums = np.zeros((totals.shape[1], SWEEP_ROWS))
    for first in range(start, stop, SWEEP_ROWS):
        count = min(SWEEP_ROWS, stop - first)
        if is_sparse:
            spread(rows, first, count, tile, (1, SWEEP_ROWS), True)
        for row in range(count):
            for index in range(0 if is_sparse else tested.size):
                cell = item(rows.cells, (first + row) * rows.width + tested[index])
                tile[np.uint64((index + 1) * SWEEP_ROWS + row)] = cell
            for k in range(totals.shape[1]):
                sums[k, row] = totals[first + row, k]
        for tree in range(output.size):
            root = int64(nodes.roots[tree])
            _sweep_tree(nodes, root, nodes.roots[tree + 1], tile, ends)
            for k in range(width):
                own = np.uint64(output[tree] + k)
                for row in range(SWEEP_ROWS):
                    sums[own, row] += item(value, (root + ends[row]) * width + k)
        for row in range(count):
            for k in range(totals.shape[1]):
                totals[first + row, k] = sums[k, row]
        if is_sparse:
            spread(rows, first, count, tile, (1, SWEEP_ROWS), False)

"""Build and search a kd-tree.

The tree is complete: node i has the children 2i + 1 and 2i + 2, and the second half of the nodes
are leaves. A node covers a run of `order`. An inner node keeps one point, its pivot, which lies
between its children's runs.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.intrinsics import prefetch, wide_vectors
from algorithms.core.jit import exact_kernel, inline
from algorithms.core.shortlist import VACANT, insert, offer, precedes
from algorithms.core.simd import (
    bits,
    item,
    load,
    load_first,
    lowest_bit,
    maximum,
    minimum,
    select,
    smallest,
    splat,
    store,
)
from algorithms.neighbors.distance import distance_key

START, STOP, AXIS, EARLIEST = range(4)
CUT, TURN = range(2)
_MAX_SAMPLE = 127
_MAX_DEPTH = 32
_STRETCH = 32

#: The queries, where this one begins among their values, their number of axes, and p.
Query = tuple[Array, int, int, float]
#: A shortlist's keys and ids, and k.
Best = tuple[Array, Array, int]
#: For each level, a node that is still to be tried, and a key that none of its points is below.
Trail = tuple[Array, Array]


class Tree(NamedTuple):
    #: (points, axes), in the caller's order.
    points: Array
    #: (points,): row numbers, arranged by node.
    order: Array
    #: (nodes, 4): the run's START and STOP, the AXIS of the cut, and the run's EARLIEST row.
    nodes: Array
    #: (inner nodes, 2): the pivot's coordinate on the axis, which is the CUT, and the coordinate
    #: above which a search tries the right child first, which is the TURN.
    cuts: Array
    #: (nodes, 2, axes): the lowest and the highest corner of the run's points.
    boxes: Array


@inline
def _widest_axis(points: Array, rows: Array, size: int) -> int:
    d = points.shape[1]
    widest, greatest = 0, 0.0
    for axis in range(d):
        low, high = np.inf, -np.inf
        for s in range(size):
            value = item(points, item(rows, s) * d + axis)
            low, high = min(low, value), max(high, value)
        if high - low > greatest:
            widest, greatest = axis, high - low
    return widest


@inline
def _median(values: Array, rows: Array, size: int) -> int:
    """The place of the upper median. Counting ranks is quadratic, but never mispredicts."""
    median = 0
    for s in range(size):
        value, row, rank = item(values, s), item(rows, s), 0
        for t in range(size):
            other = item(values, t)
            rank += (other < value) | ((other == value) & (item(rows, t) < row))
        median = s if rank == size // 2 else median
    return median


@inline
def _partition(points: Array, order: Array, start: int, stop: int, axis: int, at: int) -> int:
    """Move what precedes the pivot `order[at]` before it, without a branch; return its place."""
    d, last = points.shape[1], stop - 1
    pivot = order[at]
    order[at] = order[last]
    cut = points[pivot, axis]
    middle = np.uint64(start)
    for place in range(np.uint64(start), np.uint64(last)):
        row = order[place]
        value = item(points, row * d + axis)
        order[place] = order[middle]
        order[middle] = row
        middle += np.uint64((value < cut) | ((value == cut) & (row < pivot)))
    order[last] = order[middle]
    order[middle] = pivot
    return int64(middle)


@inline
def _split(tree: Tree, node: int, places: Array, rows: Array, values: Array) -> None:
    """Cut a node at the median of a sample, on the sample's widest axis.

    The last three arrays are scratch space for the sample. Equal coordinates are ordered by row, so
    repeated points are halved like any others.
    """
    points, order, nodes, cuts, _ = tree
    start, stop = nodes[node, START], nodes[node, STOP]
    count, middle = stop - start, stop
    if count:
        size = min(count, _MAX_SAMPLE, max(int(np.sqrt(count)) | 1, 7))
        stride = count // size
        for s in range(size):
            # One point from each stretch, at a scattered offset so that a grid cannot fool it.
            places[s] = start + s * stride + (((s + node) * 40503 & 0xFFFF) * stride >> 16)
            rows[s] = order[places[s]]
        axis = _widest_axis(points, rows, size)
        for s in range(size):
            values[s] = points[rows[s], axis]
        median = _median(values, rows, size)
        middle = _partition(points, order, start, stop, axis, places[median])
        nodes[node, AXIS], cuts[node, CUT] = axis, values[median]
    left, right = 2 * node + 1, 2 * node + 2
    nodes[left, START], nodes[left, STOP] = start, middle
    nodes[right, START], nodes[right, STOP] = min(middle + 1, stop), stop


@inline
def _enclose(tree: Tree, node: int) -> None:
    """Find a node's box and earliest row, from its own points and its children's boxes."""
    points, order, nodes, cuts, boxes = tree
    d, left, inner = points.shape[1], 2 * node + 1, node < len(cuts)
    start, stop, earliest = nodes[node, START], nodes[node, STOP], VACANT
    if inner:
        start, stop = nodes[left, STOP], nodes[left + 1, START]
        earliest = min(nodes[left, EARLIEST], nodes[left + 1, EARLIEST])
        # If the right side only repeats the cut, the left has the earlier rows, which win ties.
        repeats = boxes[left + 1, 1, nodes[node, AXIS]] <= cuts[node, CUT]
        cuts[node, TURN] = np.inf if repeats else cuts[node, CUT]
    for place in range(start, stop):
        earliest = min(earliest, item(order, place))
    nodes[node, EARLIEST] = earliest
    for axis in range(d):
        low, high = np.inf, -np.inf
        if inner:
            low = min(boxes[left, 0, axis], boxes[left + 1, 0, axis])
            high = max(boxes[left, 1, axis], boxes[left + 1, 1, axis])
        for place in range(start, stop):
            value = item(points, item(order, place) * d + axis)
            low, high = min(low, value), max(high, value)
        boxes[node, 0, axis], boxes[node, 1, axis] = low, high


@exact_kernel
def grow(tree: Tree, root: int, frontier: int, split: bool, enclose: bool) -> None:
    """Walk depth first from `root`, not below the nodes numbered `frontier` or more.

    Nodes are split on the way down, and enclosed on the way up.
    """
    places, rows = np.empty(_MAX_SAMPLE, np.int32), np.empty(_MAX_SAMPLE, np.int32)
    values = np.empty(_MAX_SAMPLE)
    node = root
    while True:
        while node < frontier:
            if split:
                _split(tree, node, places, rows, values)
            node = 2 * node + 1
        while True:
            if enclose:
                _enclose(tree, node)
            if node == root:
                return
            if node & 1:
                break
            node = (node - 1) >> 1
        node += 1


@inline
def _child(tree: Tree, node: int, queries: Array, at: int) -> int:
    """The child to try first."""
    value = item(queries, at + item(tree.nodes, 4 * node + AXIS))
    return 2 * node + 1 + bool(value > item(tree.cuts, 2 * node + TURN))


@exact_kernel
def locate(tree: Tree, queries: Array, levels: int, cells: Array) -> None:
    """Move `cells` (one node for each query) down some levels, a level at a time for overlap."""
    d = queries.shape[1]
    for first in range(0, cells.size, 64):
        for _ in range(levels):
            for query in range(first, min(first + 64, cells.size)):
                cells[query] = _child(tree, item(cells, query), queries, query * d)


@inline
def _scan_leaf(tree: Tree, leaf: int, query: Query, best: Best, found: Array) -> None:
    """Measure the points first, so that no branch waits on a distance. Then insert them from the
    nearest on, so that none is pushed out again."""
    (queries, at, d, p), (keys, ids, k) = query, best
    stop = item(tree.nodes, 4 * leaf + STOP)
    for start in range(item(tree.nodes, 4 * leaf + START), stop, _STRETCH):
        worst, near, count = item(keys, k - 1), 0, min(_STRETCH, stop - start)
        for t in range(count):
            row = item(tree.order, start + t)
            found[t] = key = distance_key(queries, at, tree.points, row * d, d, p, worst)
            near |= int(key <= worst) << t
        if not near:
            continue
        store(found, count, splat(np.inf, _STRETCH))
        left = load(found, 0, _STRETCH)
        left = select(left <= worst, left, np.inf)
        while near:
            least = smallest(left)
            if least > item(keys, k - 1):
                break
            lanes, left = bits(left == least) & near, select(left == least, np.inf, left)
            near ^= lanes
            while lanes:
                insert(keys, ids, 0, k, least, item(tree.order, start + lowest_bit(lanes)))
                lanes &= lanes - 1


@inline
def _cross(tree: Tree, side: int, query: Query, best: Best, corner: Array) -> bool:
    """Offer the pivot next to `side`, and say whether that node's box could hold a neighbour."""
    (points, order, nodes, _, boxes), (queries, at, d, p), (keys, ids, k) = tree, query, best
    left, worst = (side - 1) | 1, item(keys, k - 1)
    pivot = item(nodes, 4 * left + STOP)
    if pivot < item(nodes, 4 * (left + 1) + START):
        row = item(order, pivot)
        offer(keys, ids, 0, k, distance_key(queries, at, points, row * d, d, p, worst), row)
    for axis in range(0, d, 8):
        low = load_first(boxes, 2 * side * d + axis, d - axis)
        high = load_first(boxes, (2 * side + 1) * d + axis, d - axis)
        store(corner, axis, minimum(maximum(load_first(queries, at + axis, d - axis), low), high))
    # The same arithmetic as for a point, so rounding cannot prune a neighbour.
    key = distance_key(queries, at, corner, 0, d, p, worst)
    return precedes(key, item(nodes, 4 * side + EARLIEST), keys, ids, k - 1)


@inline
def _note(tree: Tree, side: int, query: Query, trail: Trail, depth: int) -> None:
    """Keep a side that the query is not on for later, with the key of the cut in between."""
    (queries, at, _, p), (pending, planes), parent = query, trail, (side - 1) >> 1
    value = item(queries, at + item(tree.nodes, 4 * parent + AXIS))
    gap = value - item(tree.cuts, 2 * parent + CUT)
    pending[np.uint64(depth)], planes[np.uint64(depth)] = side, gap * gap if p == 2 else abs(gap)


@inline
def _find(tree: Tree, cell: int, query: Query, best: Best, trail: Trail, spare: Array) -> int:
    """Fill the shortlist of a query that lies in the node `cell`; return the distances computed."""
    nodes, (queries, at, _, _), (keys, _, k), (pending, planes) = tree.nodes, query, best, trail
    node, depth, computed = cell, 0, 0
    while (cell + 1) >> (depth + 1):
        depth += 1
    for level in range(depth):
        _note(tree, (((cell + 1) >> (depth - 1 - level)) ^ 1) - 1, query, trail, level)
    while node >= 0:
        while node < len(tree.cuts):
            node = _child(tree, node, queries, at)
            _note(tree, ((node + 1) ^ 1) - 1, query, trail, depth)
            depth += 1
        _scan_leaf(tree, node, query, best, spare)
        computed += item(nodes, 4 * node + STOP) - item(nodes, 4 * node + START)
        # Back up to a side that the ball around the query still reaches.
        node = -1
        while depth and node < 0:
            depth -= 1
            if item(planes, depth) <= item(keys, k - 1):
                computed += 2
                if _cross(tree, item(pending, depth), query, best, spare):
                    node = item(pending, depth)
    return computed


@exact_kernel
def search(
    tree: Tree, p: float, queries: Array, cells: Array, turns: Array, keys: Array, ids: Array
) -> int:
    """Fill the rows `turns` of the (queries, k) `keys` and `ids`; return the distances computed."""
    wide_vectors()
    d, k, computed = queries.shape[1], keys.shape[1], 0
    trail = np.empty(_MAX_DEPTH, np.int64), np.empty(_MAX_DEPTH)
    best_keys, best_ids = np.empty(k + 7), np.empty(k + 7, np.int32)
    spare = np.empty(d + 2 * _STRETCH)
    for turn in range(turns.size):
        query, ahead = turns[turn], turns[min(turn + 2, turns.size - 1)]
        prefetch(queries, ahead * d)
        prefetch(keys, ahead * k)
        prefetch(ids, ahead * k)
        for at in range(0, k, 8):
            store(best_keys, at, splat(np.inf))
            store(best_ids, at, splat(np.int32(VACANT), 8))
        best, cell = (best_keys, best_ids, k), int64(cells[query])
        # The first branch is the second compiled for the commonest case: Euclidean, in one vector.
        if p == 2 and d <= 8:
            computed += _find(
                tree, cell, (queries, query * d, (d - 1 & 7) + 1, 2.0), best, trail, spare
            )
        else:
            computed += _find(tree, cell, (queries, query * d, d, p), best, trail, spare)
        for rank in range(k):
            keys[query, rank], ids[query, rank] = best_keys[rank], best_ids[rank]
    return computed

"""Build and search a kd-tree.

The tree is complete: node i has the children 2i + 1 and 2i + 2, and the second half of the nodes
are leaves. A node covers a run of `order`. An inner node keeps one point, its pivot, which lies
between its children's runs.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import prefetch
from algorithms.core.jit import exact_kernel, inline
from algorithms.core.shortlist import VACANT, offer, precedes
from algorithms.core.simd import item
from algorithms.neighbors.distance import distance_key

START, STOP, AXIS, EARLIEST = range(4)
CUT, TURN = range(2)
_MAX_SAMPLE = 127
_MAX_DEPTH = 32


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
    return int(np.int64(middle))


@inline
def _split(tree: Tree, node: int, places: Array, rows: Array, values: Array) -> None:
    """Cut a node at the median of a sample, on the sample's widest axis.

    The last three arrays are scratch space for the sample. Equal coordinates are ordered by row, so
    repeated points are halved like any others.
    """
    points, order, nodes, cuts, _ = tree
    start, stop = nodes[node, START], nodes[node, STOP]
    count, middle = stop - start, np.int64(stop)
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


@exact_kernel
def locate(tree: Tree, queries: Array, levels: int, cells: Array) -> None:
    """Move `cells` (one node for each query) down some levels, a level at a time for overlap."""
    d = queries.shape[1]
    for first in range(0, cells.size, 64):
        for _ in range(levels):
            for query in range(first, min(first + 64, cells.size)):
                node = np.int64(item(cells, query))
                value = item(queries, query * d + item(tree.nodes, 4 * node + AXIS))
                cells[query] = 2 * node + 1 + (value > item(tree.cuts, 2 * node + TURN))


@exact_kernel
def search(tree: Tree, p: float, queries: Array, turns: Array, keys: Array, ids: Array) -> int:
    """Fill the shortlists of the queries listed in `turns`; return the distances computed."""
    points, order, nodes, cuts, boxes = tree
    d, k = points.shape[1], keys.shape[1]
    pending, planes = np.empty(_MAX_DEPTH, np.int64), np.empty(_MAX_DEPTH)
    corner = np.empty(d)
    computed = 0
    for turn in range(turns.size):
        ahead = turns[min(turn + 2, turns.size - 1)]
        prefetch(queries, ahead * d)
        prefetch(keys, ahead * k)
        prefetch(keys, ahead * k + k - 1)
        prefetch(ids, ahead * k)
        at, first = turns[turn] * d, turns[turn] * k
        last = first + k - 1
        node, depth = 0, 0
        while node >= 0:
            # Go down to the query's side of each cut, and note the other side for later.
            while node < len(cuts):
                value = item(queries, at + item(nodes, 4 * node + AXIS))
                gap, right = value - item(cuts, 2 * node + CUT), value > item(cuts, 2 * node + TURN)
                pending[np.uint64(depth)] = 2 * node + 2 - right
                planes[np.uint64(depth)] = gap * gap if p == 2 else abs(gap)
                node, depth = 2 * node + 1 + right, depth + 1
            start, stop = item(nodes, 4 * node + START), item(nodes, 4 * node + STOP)
            computed += stop - start
            for place in range(start, stop):
                row = item(order, place)
                key = distance_key(queries, at, points, row * d, d, p, item(keys, last))
                offer(keys, ids, first, k, key, row)

            # Back up to a side that the ball around the query still reaches.
            node = -1
            while depth and node < 0:
                depth -= 1
                if item(planes, depth) > item(keys, last):
                    continue
                side = item(pending, depth)
                left = (side - 1) | 1
                pivot = item(nodes, 4 * left + STOP)
                if pivot < item(nodes, 4 * (left + 1) + START):
                    row = item(order, pivot)
                    key = distance_key(queries, at, points, row * d, d, p, item(keys, last))
                    offer(keys, ids, first, k, key, row)
                for axis in range(d):
                    low = item(boxes, 2 * side * d + axis)
                    high = item(boxes, (2 * side + 1) * d + axis)
                    corner[axis] = min(max(item(queries, at + axis), low), high)
                # The same arithmetic as for a point, so rounding cannot prune a neighbour.
                key = distance_key(queries, at, corner, 0, d, p, item(keys, last))
                computed += 2
                if precedes(key, item(nodes, 4 * side + EARLIEST), keys, ids, last):
                    node = side
    return computed

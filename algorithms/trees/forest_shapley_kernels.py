"""Shapley values in two passes over a tree.

On the path to a leaf of value v, let zⱼ be the share of the cover that passes all tests of feature
j, and oⱼ be 1 if the row does and 0 if not. With aⱼ(t) = zⱼ + (oⱼ - zⱼ)t, the leaf gives feature i

    v ∫₀¹ (oᵢ - zᵢ) / aᵢ(t) · Πⱼ aⱼ(t) dt,

because Shapley's weights are Beta integrals. The integrand is a polynomial, so quadrature is exact.
One pass down builds the products at a vector of points t, and one pass up sums them over leaves.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import exact_kernel, inline
from algorithms.core.simd import item, load, splat, store, total
from algorithms.trees.forest_kernels import Nodes, Rows, branch_taken, spread

POINTS = 8


class Branches(NamedTuple):
    """Facts about the branch into each node. Every array is (nodes,)."""

    parent: Array
    #: The place, among the tested features, of the one that the parent tests.
    tested: Array
    #: The nearest branch above that tests the same feature, or the root if none does.
    earlier: Array
    #: The branch's share of its parent's cover; that times the earlier ones, which is z; and the
    #: node's share of the root's.
    share: Array
    z: Array
    reach: Array


@exact_kernel
def trace_branches(
    feature: Array, parent: Array, cover: Array, tested: Array
) -> tuple[Branches, int]:
    """The branches of a forest, and the depth of its deepest tree."""
    n = parent.size
    below, n_children, depth = np.zeros(n), np.zeros(n), np.zeros(n, np.int32)
    places = np.zeros(tested[-1] + 1 if tested.size else 0, np.int32)
    for place in range(tested.size):
        places[tested[place]] = place
    for node in range(n):
        if parent[node] >= 0:
            below[parent[node]] += cover[node]
            n_children[parent[node]] += 1
    found = Branches(
        parent, np.zeros(n, np.int32), np.zeros(n, np.int32), np.ones(n), np.ones(n), np.ones(n)
    )
    deepest = 0
    for node in range(n):
        above = earlier = parent[node]
        if above >= 0:
            while parent[earlier] >= 0 and feature[parent[earlier]] != feature[above]:
                earlier = parent[earlier]
            share = cover[node] / below[above] if below[above] > 0 else 1 / n_children[above]
            found.tested[node], found.earlier[node] = places[feature[above]], earlier
            found.share[node], found.z[node] = share, share * found.z[earlier]
            found.reach[node], depth[node] = share * found.reach[above], depth[above] + 1
            deepest = max(deepest, depth[node])
    return found, deepest


class _Passes(NamedTuple):
    """What the passes keep for the nodes of one tree, counted from its root."""

    #: (nodes,): the child that the row would go to, and o for the branch into the node.
    taken: Array
    follows: Array
    #: (nodes, points): Π a(t) down to the node; the sum of v·Π a(t) over the leaves below it; and
    #: for the branch into it, 1 / a(t) where o is 1, and (o - z) / a(t).
    products: Array
    sums: Array
    inverses: Array
    slopes: Array


@inline
def _down(root: int, end: int, branches: Branches, t: Array, p: _Passes) -> None:
    lost = -1.0 / (1.0 - t)
    p.follows[0] = True
    store(p.products, 0, splat(1.0))
    store(p.inverses, 0, splat(1.0))
    store(p.slopes, 0, splat(0.0))
    store(p.sums, 0, splat(0.0))
    for node in range(root + 1, end):
        own, above = node - root, item(branches.parent, node) - root
        earlier, z = item(branches.earlier, node) - root, item(branches.z, node)
        follows = p.follows[own] = p.follows[earlier] & (item(p.taken, above) == node)
        a = z + (follows - z) * t
        # The feature's new factor takes the place of its earlier one.
        change = splat(item(branches.share, node))
        if p.follows[earlier]:
            change = a * load(p.inverses, earlier * POINTS)
        store(p.products, own * POINTS, load(p.products, above * POINTS) * change)
        inverse = 1.0 / (z + (1.0 - z) * t)
        store(p.inverses, own * POINTS, inverse)
        store(p.slopes, own * POINTS, (1.0 - z) * inverse if follows else lost)
        store(p.sums, own * POINTS, splat(0.0))


@inline
def _up(
    root: int,
    end: int,
    branches: Branches,
    leaf_values: Array,
    weights: Array,
    p: _Passes,
    values: Array,
) -> None:
    for node in range(end - 1, root, -1):
        own, above = (node - root) * POINTS, (item(branches.parent, node) - root) * POINTS
        below = load(p.sums, own) + load(p.products, own) * item(leaf_values, node - root)
        store(p.sums, above, load(p.sums, above) + below)
        # Each test of a feature takes back what the one before it credited to these leaves.
        earlier = (item(branches.earlier, node) - root) * POINTS
        slope = load(p.slopes, own) - load(p.slopes, earlier)
        values[item(branches.tested, node)] += total(below * slope * weights)


@exact_kernel
def add_shapley_values(
    start: int,
    stop: int,
    rows: Rows,
    nodes: Nodes,
    branches: Branches,
    value: Array,
    output: Array,
    quadrature: Array,
    wanted: Array,
    base: Array,
    values: Array,
) -> None:
    """Add to `base` (rows,) and `values` (rows, tested features), at the `wanted` outputs."""
    most = 0
    for tree in range(output.size):
        most = max(most, nodes.roots[tree + 1] - nodes.roots[tree])
    vectors, leaf_values = np.empty((4, most * POINTS)), np.empty(most)
    taken, follows = np.empty(most, np.int64), np.empty(most, np.bool_)
    passes = _Passes(taken, follows, vectors[0], vectors[1], vectors[2], vectors[3])
    is_sparse = rows.indptr.size > 0
    cells = np.zeros(rows.width) if is_sparse else rows.cells
    for row in range(start, stop):
        if is_sparse:
            spread(rows, row, 1, cells, (0, 1), True)
        first, own = 0 if is_sparse else row * rows.width, values[row]
        for tree in range(output.size):
            root, end, k = nodes.roots[tree], nodes.roots[tree + 1], wanted[row] - output[tree]
            if not 0 <= k < value.shape[1]:
                continue
            for node in range(root, end):
                leaf_values[node - root] = 0.0 if nodes.child[node] else value[node, k]
                base[row] += leaf_values[node - root] * branches.reach[node]
                if nodes.child[node]:
                    cell = cells[first + nodes.place[node]]
                    taken[node - root] = nodes.child[node] + branch_taken(nodes, node, cell)
            for point in range(0, quadrature.shape[1], POINTS):
                _down(root, end, branches, load(quadrature, point), passes)
                weights = load(quadrature, quadrature.shape[1] + point)
                _up(root, end, branches, leaf_values, weights, passes, own)
        if is_sparse:
            spread(rows, row, 1, cells, (0, 1), False)

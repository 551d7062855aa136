"""The loops of pruning. Nodes come after their parents, and `parent` is -1 at the root."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import exact_kernel, inline

#: Mistakes decide. The Brier score settles near ties, as when a rare class is never the likeliest.
_BRIER_WEIGHT = 0.1


@inline
def _merge(one: int, other: int, key: Array, left: Array, right: Array) -> int:
    """Merge two skew heaps with the largest key on top; -1 is the empty heap."""
    top = last = -1
    while max(one, other) >= 0:
        if one < 0 or (other >= 0 and key[other] > key[one]):
            one, other = other, one
        if last < 0:
            top = one
        else:
            left[last] = one
        if other < 0:
            break
        last, one = one, right[one]
        right[last] = left[last]
    return top


@exact_kernel
def weakest_links(parent: Array, loss: Array) -> Array:
    """(nodes,): the least α at which a node is not split in the tree of least loss + α·leaves.

    A link's strength is the loss that it saves for each leaf that it adds. Links below a node that
    are stronger than its own go when it goes, so it absorbs them, the strongest first. Each
    subtree's unabsorbed links wait in a heap, and the whole sequence takes O(nodes · log nodes).
    """
    n = parent.size
    saved, added, strength = np.zeros(n), np.zeros(n), np.zeros(n)
    below, left, right = np.full(n, -1), np.full(n, -1), np.full(n, -1)
    for node in range(n - 1, -1, -1):
        is_split, above = added[node] > 0, parent[node]
        if is_split:
            saved[node], added[node] = max(saved[node] + loss[node], 0.0), added[node] - 1
            top = below[node]
            while top >= 0 and strength[top] * added[node] >= saved[node]:
                saved[node], added[node] = saved[node] + saved[top], added[node] + added[top]
                top = _merge(left[top], right[top], strength, left, right)
            strength[node], left[node] = saved[node] / added[node], top
        if above >= 0:
            saved[above], added[above] = saved[above] - loss[node], added[above] + 1
            if is_split:
                below[above] = _merge(below[above], node, strength, left, right)
    for node in range(1, n):
        strength[node] = min(strength[node], strength[parent[node]])
    return strength


@exact_kernel
def held_out_losses(parent: Array, value: Array, leaves: Array, y: Array, weights: Array) -> Array:
    """(nodes,): the loss of each node's value on the held-out rows that pass through it.

    `value` is (nodes, classes) or (nodes, 1), and `y` holds classes or values, as floats.
    """
    n, width = value.shape
    losses, squares, best = np.zeros(n), np.zeros(n), np.zeros(n, np.int64)
    for node in range(n):
        for k in range(width):
            squares[node] += value[node, k] ** 2
            if value[node, k] > value[node, best[node]]:
                best[node] = k
    for row in range(leaves.size):
        node = leaves[row]
        while node >= 0:
            if width == 1:
                loss = (y[row] - value[node, 0]) ** 2
            else:
                brier = 1 - 2 * value[node, int(y[row])] + squares[node]
                loss = (best[node] != y[row]) + _BRIER_WEIGHT * brier
            losses[node] += weights[row] * loss
            node = parent[node]
    return losses

"""Grow one tree leaf by leaf, always splitting the leaf that gains most."""

import math
from typing import Any, NamedTuple

import numpy as np

from algorithms.boosting.bin_kernels import Bins
from algorithms.boosting.histograms import HALF, WEIGHT_BITS
from algorithms.boosting.splitting import Limits
from algorithms.boosting.steps import (
    COUNT,
    DIVIDE,
    GATHER,
    LABEL,
    MERGE,
    QUANTISE,
    SEEK,
    SUBTRACT,
    Space,
    Task,
    run,
    work,
)
from algorithms.core.arrays import Array
from algorithms.core.inlining import int64
from algorithms.core.jit import bare, inline, kernel

#: A node of a grown tree.
GROWN = np.dtype(
    [
        ("value", np.float64),  # Newton's step, -G / (H + λ)
        ("cover", np.float64),
        ("gain", np.float64),
        ("right", np.int64, 4),
        ("feature", np.int32),
        ("child", np.int16),  # 0 at a leaf
        ("cut", np.int16),
    ]
)

_ROOT = int64(0)


class Rules(NamedTuple):
    """How trees are grown. Weights and Hessians are in the units of the row weights."""

    max_leaves: int
    max_depth: int
    min_leaf: float
    min_hessian: float
    l2: float
    min_category: float
    category_l2: float
    row_share: float
    feature_share: float


def new_task(rules: Rules, weights: Array, sums: tuple[float, float, float], seed: int) -> Task:
    """A tree to grow, from the weighted totals of its gradients' sizes, Hessians and rows."""
    # Each scale leaves a bit to spare for rounding. Gradients stay within a float's whole numbers.
    scales = (_scale(sums[0], 52), _scale(sums[1], 30), _scale(sums[2], 31))
    _, per_hessian, per_weight = scales
    limits = Limits(
        min_weight=_whole(rules.min_leaf * per_weight),
        min_hessian=_whole(rules.min_hessian * per_hessian),
        l2=rules.l2 * per_hessian,
        min_category=_whole(rules.min_category * per_weight),
        category_l2=rules.category_l2 * per_hessian,
        feature_share=rules.feature_share,
    )
    return Task(weights, scales, rules.row_share, limits, seed)


def _scale(total: float, bits: int) -> float:
    """The power of two that brings `total` just under 2^bits. Whole numbers survive it exactly."""
    return math.ldexp(1.0, min(bits - math.frexp(total)[1], 16 * bits))


def _whole(limit: float) -> int:
    return max(1, int(min(limit, WEIGHT_BITS)))


@inline
def _open(state: Any, gradient: int, mass: int, depth: int) -> None:
    state.gradient, state.mass, state.depth = gradient, mass, depth
    state.gain, state.child, state.histogram = 0.0, 0, -1


@inline
def _can_split(state: Any, max_depth: int, limits: Limits) -> bool:
    return bool(state.mass & WEIGHT_BITS >= 2 * limits.min_weight and state.depth < max_depth)


@inline
def _evict(states: Array, n_nodes: int) -> int:
    """Take the histogram of the node least likely to be split."""
    loser, least = 0, np.inf
    for node in range(n_nodes):
        if states[node].histogram >= 0 and states[node].gain < least:
            loser, least = node, states[node].gain
    place, states[loser].histogram = states[loser].histogram, -1
    return int(place)


@inline
def _count(node: int, n_used: int, bins: Bins, space: Space, task: Task) -> int:
    """Give a new node a histogram of its rows; return how many of the pool's have been used."""
    if n_used < space.pool.shape[0]:
        space.states[node].histogram = n_used
    else:
        space.states[node].histogram = _evict(space.states, node - 1 + node % 2)
    run(COUNT, node, bins, space, task)
    if space.partial.size:
        run(MERGE, node, bins, space, task)
    return n_used + 1


@inline
def _seek(node: int, bins: Bins, space: Space, task: Task) -> None:
    run(SEEK, node, bins, space, task)
    state = space.states[node]
    for part in range(space.offers.shape[0]):
        if space.offers[part, node].gain > state.gain:
            state.gain, state.finder = space.offers[part, node].gain, part


@inline
def _plant(bins: Bins, space: Space, task: Task) -> None:
    """Make the root, with all the rows and its best split."""
    run(QUANTISE, _ROOT, bins, space, task)
    run(GATHER, _ROOT, bins, space, task)
    gradient = mass = 0
    for part in range(space.totals.shape[0]):
        gradient, mass = gradient + space.totals[part, 0], mass + space.totals[part, 1]
    _open(space.states[0], gradient, mass, 0)
    _count(_ROOT, int64(0), bins, space, task)
    _seek(_ROOT, bins, space, task)


@inline
def _write_tree(space: Space, task: Task, tree: Array) -> None:
    per_gradient, per_hessian, per_weight = task.scales
    for index in range(tree.size):
        state, node = space.states[index], tree[index]
        hessian = max((state.mass >> HALF) + task.limits.l2, 1.0) / per_hessian
        node.value = -state.gradient / per_gradient / hessian
        node.cover, node.child = (state.mass & WEIGHT_BITS) / per_weight, state.child
        if state.child:
            split = space.offers[state.finder, index]
            node.feature, node.cut = split.feature, split.cut
            node.gain = split.gain / per_gradient * per_hessian / per_gradient / 2
            for word in range(4):
                node.right[word] = split.right[word]


@kernel
@bare
def grow(member: int, bins: Bins, space: Space, task: Task, max_depth: int, tree: Array) -> int:
    """As member 0, fill `tree` and `space.leaf_of`, and count the nodes. Other members help."""
    if member:
        work(member, bins, space, task)
        return 0
    _plant(bins, space, task)
    states, limits = space.states, task.limits
    node, n_nodes, n_used = _ROOT, int64(1), int64(1)
    while n_nodes < tree.size:
        for other in range(n_nodes):
            node = other if states[other].gain > states[node].gain else node
        if states[node].gain == 0:
            break
        parent, left, right = states[node], states[n_nodes], states[n_nodes + 1]
        split, depth = space.offers[parent.finder, node], parent.depth + 1
        _open(left, split.left_gradient, split.left_mass, depth)
        _open(right, parent.gradient - left.gradient, parent.mass - left.mass, depth)
        parent.gain, parent.child = 0.0, n_nodes
        run(DIVIDE, node, bins, space, task)
        left_is_heavy = left.mass & WEIGHT_BITS > right.mass & WEIGHT_BITS
        light, heavy = n_nodes + left_is_heavy, n_nodes + 1 - left_is_heavy
        n_nodes += 2
        if n_nodes == tree.size or not _can_split(states[heavy], max_depth, limits):
            continue
        # Only the lighter child is counted: the other has what is left of the parent's histogram.
        states[heavy].histogram, parent.histogram = parent.histogram, -1
        n_used = _count(light, n_used, bins, space, task)
        if states[heavy].histogram >= 0:
            run(SUBTRACT, heavy, bins, space, task)
        else:
            n_used = _count(heavy, n_used, bins, space, task)
        for child in (light, heavy):
            if _can_split(states[child], max_depth, limits):
                _seek(child, bins, space, task)
    run(LABEL, n_nodes, bins, space, task)
    _write_tree(space, task, tree[:n_nodes])
    return n_nodes

"""Grow one tree leaf by leaf, always splitting the leaf that gains most.

A team of threads stays inside one kernel for the whole tree. Each member seeks splits on its own
features, and all then take the same decision, so only histograms and offers are shared. On tall
data each member also keeps rows of its own, and the members' histograms are added up.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from algorithms.boosting.bin_kernels import FULL, Bins
from algorithms.boosting.histograms import HALF, WEIGHT_BITS, build, combine
from algorithms.boosting.partition import Shard, divide, split_rows
from algorithms.boosting.splitting import Limits, chance, find_split, new_scratch
from algorithms.core.arrays import Array
from algorithms.core.barrier import meet
from algorithms.core.intrinsics import reinterpret, wide_vectors
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.simd import item

#: A node of a grown tree.
NODE = np.dtype(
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

#: What each member knows of a node while the tree grows.
_STATE = np.dtype(
    [
        ("gradient", np.int64),
        ("mass", np.int64),
        ("gain", np.float64),  # of its best split; 0 once that is made, or if there is none
        ("finder", np.int32),  # the member that offered that split
        ("child", np.int32),
        ("depth", np.int32),
        ("histogram", np.int32),  # its place in the pool, or -1
    ]
)

#: Each member takes so many separate runs of the rows, which shares sorted data out more evenly.
TURNS = 4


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


class Space(NamedTuple):
    """The memory that a team grows trees in."""

    #: (rows × 2,): each row's gradient and Hessian, which the team turns into integers in place.
    pairs: Array
    #: (rows,): on return, the leaf of each row.
    leaf_of: Array
    #: (rows,): 1 for the rows that the tree does not learn from.
    idle: Array
    #: (histograms, slots × 2).
    pool: Array
    #: (members, slots × 2) when each has rows of its own; else empty.
    partial: Array
    #: (members + 1,): the edges between the members' features.
    shares: Array
    #: (members, nodes) of `SPLIT`.
    offers: Array
    #: (members, 3): the sums of the pairs that each member scaled, and how many rows were idle.
    totals: Array
    #: (members, …): the arrays of each member's `Shard`.
    rows: Array
    spare: Array
    column: Array


class Team(NamedTuple):
    member: int
    size: int
    gate: Array


@inline
def _scale(total: float, bits: int) -> float:
    """The power of two that brings `total` just under 2^bits. Whole numbers survive it exactly."""
    return math.ldexp(1.0, min(bits - math.frexp(total)[1], 1000))


@exact_kernel
@bare
def _quantise(
    team: Team, space: Space, weights: Array, scales: Any, share: float, seed: int
) -> None:
    """Draw the tree's rows, and turn their derivatives into weighted integers."""
    wide_vectors()
    gradients = masses = n_idle = 0
    run = weights.size // (TURNS * team.size) + 1
    for first in range(team.member * run, weights.size, team.size * run):
        own, pairs, idle = (
            weights[first : first + run],
            space.pairs[2 * first :],
            space.idle[first:],
        )
        for row in range(own.size):
            weight = own[row] * (share == 1 or chance(seed, first + row) < share)
            # Rounding comes before weighting, so that a weight of 2 equals two copies of the row.
            gradient = np.rint(np.rint(reinterpret(pairs[2 * row]) * scales[0]) * weight)
            hessian = np.rint(np.rint(reinterpret(pairs[2 * row + 1]) * scales[1]) * weight)
            mass = np.int64(hessian) << HALF | np.int64(np.ceil(weight * scales[2]))
            pairs[2 * row], pairs[2 * row + 1], idle[row] = np.int64(gradient), mass, weight == 0
            gradients += np.int64(gradient)
            masses += mass
            n_idle += weight == 0
    totals = space.totals[team.member]
    totals[0], totals[1], totals[2] = gradients, masses, n_idle


@exact_kernel
def _new_shard(team: Team, space: Space, n_nodes: int, n_idle: int) -> Shard:
    """The member's rows, all at the root."""
    rows, spare, n_rows = space.rows[team.member], space.spare[team.member], space.idle.size
    turn, turns = (team.member, team.size) if space.partial.size else (0, 1)
    count, run = 0, n_rows // (TURNS * turns) + 1
    for first in range(turn * run, n_rows, turns * run):
        chunk = rows[count : count + min(run, n_rows - first)]
        for offset in range(chunk.size):
            chunk[offset] = first + offset
        count += chunk.size
    runs, sides = np.empty((n_nodes, 2, 2), np.int64), np.zeros(FULL, np.uint8)
    sides[1] = 1
    n_used = divide(rows[:count], space.idle, sides, spare) if n_idle else count
    runs[0, 0, 0], runs[0, 0, 1], runs[0, 1, 0], runs[0, 1, 1] = 0, n_used, n_used, count
    return Shard(rows, runs, spare, space.column[team.member], sides)


@exact_kernel
@bare
def _claim_histogram(states: Array, n_nodes: int, node: int, free: Array) -> None:
    """Give the node a free histogram, or else that of the leaf least likely to be split."""
    for place in range(free.size):
        if free[place]:
            states[node].histogram, free[place] = place, False
            return
    loser, least = 0, np.inf
    for other in range(n_nodes):
        if states[other].histogram >= 0 and states[other].gain < least:
            loser, least = other, states[other].gain
    states[node].histogram, states[loser].histogram = states[loser].histogram, -1


@exact_kernel
@bare
def _sum_rows(team: Team, bins: Bins, space: Space, rows: Array, histogram: Array) -> None:
    """Fill the member's part of a node's histogram."""
    low, high, partial = space.shares[team.member], space.shares[team.member + 1], space.partial
    if not partial.size:
        build(bins, low, high, rows, space.pairs, histogram)
        return
    build(bins, space.shares[0], space.shares[-1], rows, space.pairs, partial[team.member])
    meet(team.gate, team.size)
    start, stop = np.int64(bins.slots[low]), np.int64(bins.slots[high])
    for other in range(1, team.size):
        so_far = histogram if other > 1 else partial[0]
        combine(so_far, partial[other], np.int64(1), start, stop, histogram)


@inline
def _used_rows(shard: Shard, node: int) -> Array:
    return shard.rows[shard.runs[node, 0, 0] : shard.runs[node, 0, 1]]


@inline
def _open(state: Any, gradient: int, mass: int, depth: int) -> None:
    state.gradient, state.mass, state.depth = gradient, mass, depth
    state.gain, state.child, state.histogram = 0.0, 0, -1


@inline
def _can_split(state: Any, rules: Rules, limits: Limits) -> bool:
    heavy = state.mass & WEIGHT_BITS >= 2 * limits.min_weight
    return bool(heavy and state.depth < rules.max_depth)


@exact_kernel
@bare
def _child_histograms(
    team: Team, bins: Bins, space: Space, shard: Shard, states: Array, node: int, free: Array
) -> None:
    """Sum the rows of the lighter child. The other has what is left of the parent's histogram."""
    child, pool = np.int64(states[node].child), space.pool
    left_is_heavy = states[child].mass & WEIGHT_BITS > states[child + 1].mass & WEIGHT_BITS
    light, heavy = child + left_is_heavy, child + 1 - left_is_heavy
    states[heavy].histogram, states[node].histogram = states[node].histogram, -1
    inherited = states[heavy].histogram >= 0
    _claim_histogram(states, child, light, free)
    lighter = pool[states[light].histogram]
    _sum_rows(team, bins, space, _used_rows(shard, light), lighter)
    if inherited:
        start = np.int64(bins.slots[space.shares[team.member]])
        stop = np.int64(bins.slots[space.shares[team.member + 1]])
        heavier = pool[states[heavy].histogram]
        combine(heavier, lighter, np.int64(-1), start, stop, heavier)
    else:
        _claim_histogram(states, child, heavy, free)
        meet(team.gate, team.size)
        _sum_rows(team, bins, space, _used_rows(shard, heavy), pool[states[heavy].histogram])


@exact_kernel
def _seek_splits(
    team: Team,
    bins: Bins,
    space: Space,
    rules: Rules,
    limits: Limits,
    seed: int,
    states: Array,
    new: tuple[int, int],
) -> None:
    """Agree on the best split of each of the `new` nodes, whose histograms are ready."""
    low, high, scratch = space.shares[team.member], space.shares[team.member + 1], new_scratch()
    for node in range(new[0], new[1]):
        state, offer = states[node], space.offers[team.member, node]
        offer.gain = 0.0
        if _can_split(state, rules, limits):
            histogram, total = space.pool[state.histogram], (state.gradient, state.mass)
            find_split(bins, low, high, histogram, total, limits, seed + node + 1, scratch, offer)
    meet(team.gate, team.size)
    for node in range(new[0], new[1]):
        for member in range(team.size):
            if space.offers[member, node].gain > states[node].gain:
                states[node].gain, states[node].finder = space.offers[member, node].gain, member


@inline
def _label_rows(team: Team, space: Space, shard: Shard, states: Array) -> None:
    if space.partial.size or team.member == 0:
        leaf_of, rows = space.leaf_of, shard.rows
        for node in range(states.size):
            for group in range(0 if states[node].child else 2):
                for index in range(shard.runs[node, group, 0], shard.runs[node, group, 1]):
                    leaf_of[np.uint32(item(rows, index))] = node


@inline
def _write_tree(states: Array, offers: Array, scales: Any, l2: float, tree: Array) -> None:
    for index in range(states.size):
        state, node = states[index], tree[index]
        hessian = max((state.mass >> HALF) + l2, 1.0)
        node.value = -state.gradient / hessian * scales[1] / scales[0]
        node.cover, node.child = (state.mass & WEIGHT_BITS) / scales[2], state.child
        if state.child:
            split = offers[state.finder, index]
            node.feature, node.cut = split.feature, split.cut
            node.gain = split.gain / scales[0] * scales[1] / scales[0] / 2
            for word in range(4):
                node.right[word] = split.right[word]


@inline
def _limits(rules: Rules, per_hessian: float, per_weight: float) -> Limits:
    most = float(WEIGHT_BITS)
    return Limits(
        max(1, int(min(rules.min_leaf * per_weight, most))),
        max(1, int(min(rules.min_hessian * per_hessian, most))),
        min(rules.l2 * per_hessian, 1e100),
        max(1, int(min(rules.min_category * per_weight, most))),
        min(rules.category_l2 * per_hessian, 1e100),
        rules.feature_share,
    )


@exact_kernel
def grow(
    member: int,
    size: int,
    gate: Array,
    bins: Bins,
    space: Space,
    rules: Rules,
    weights: Array,
    sums: tuple[float, float, float],
    seed: int,
    tree: Array,
) -> int:
    """Fill `tree` and `space.leaf_of`, and count the nodes.

    `sums` are the weighted totals of the gradients' sizes and the Hessians, and the total weight.
    """
    team = Team(member, size, gate)
    # Each scale leaves a bit to spare for rounding. Gradients stay within a float's whole numbers.
    scales = (_scale(sums[0], 52), _scale(sums[1], 30), _scale(sums[2], 31))
    limits = _limits(rules, scales[1], scales[2])
    _quantise(team, space, weights, scales, rules.row_share, seed)
    meet(gate, size)
    states, free = np.empty(tree.size, _STATE), np.ones(space.pool.shape[0], np.bool_)
    gradient = mass = n_idle = np.int64(0)
    for totals in space.totals:
        gradient, mass, n_idle = gradient + totals[0], mass + totals[1], n_idle + totals[2]
    shard = _new_shard(team, space, tree.size, n_idle)
    _open(states[0], gradient, mass, 0)
    node, n_nodes = np.int64(0), np.int64(1)
    _claim_histogram(states, node, node, free)
    _sum_rows(team, bins, space, _used_rows(shard, node), space.pool[0])
    _seek_splits(team, bins, space, rules, limits, seed, states, (node, n_nodes))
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
        split_rows(bins, shard, split, node, n_nodes)
        n_nodes += 2
        splittable = _can_split(left, rules, limits) or _can_split(right, rules, limits)
        if splittable and n_nodes < tree.size:
            _child_histograms(team, bins, space, shard, states, node, free)
            _seek_splits(team, bins, space, rules, limits, seed, states, (n_nodes - 2, n_nodes))
    _label_rows(team, space, shard, states[:n_nodes])
    if member == 0:
        _write_tree(states[:n_nodes], space.offers, scales, limits.l2, tree)
    return int(n_nodes)

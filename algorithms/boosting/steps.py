"""The steps of growing a tree, each cut into parts that separate threads can take.

One thread leads. It offers a part of each step to every helper, and itself does any that is not
taken up. So a helper that the system is not running holds nobody up, as it would at a barrier.

Splits are always sought by parts of the features. Tall data is counted by parts of the rows, whose
histograms are then added up, and other data by parts of the features.
"""

from typing import NamedTuple

import numpy as np

from algorithms.boosting.bin_kernels import Bins
from algorithms.boosting.histograms import build, combine, quantise
from algorithms.boosting.partition import Shard, gather_rows, label_rows, split_rows
from algorithms.boosting.splitting import Limits, Scratch, find_split
from algorithms.core.arrays import Array
from algorithms.core.inlining import int64, keep_apart
from algorithms.core.intrinsics import atomic_add, atomic_load, yield_core
from algorithms.core.jit import bare, inline, kernel

# The steps before COUNT work on rows, and the rest on a node's histogram.
QUANTISE, GATHER, DIVIDE, LABEL, COUNT, MERGE, SUBTRACT, SEEK = map(int64, range(8))

#: What is known of a node while the tree grows.
STATE = np.dtype(
    [
        ("gradient", np.int64),
        ("mass", np.int64),
        ("gain", np.float64),  # of its best split; 0 once that is made, or if there is none
        ("finder", np.int32),  # the part that offered that split
        ("child", np.int32),
        ("depth", np.int32),
        ("histogram", np.int32),  # its place in the pool, or -1
    ]
)

#: The board is (1 + threads, LINE), so that no two threads wait on one cache line. Its first line
#: has these entries. The line of each part starts with a 1 while that part is on offer.
LINE = 16
STEP, NODE, UNDONE, FINISHED = 0, 1, 2, 8
_SPINS_BEFORE_YIELDING = 2000


class Space(NamedTuple):
    """The memory that trees are grown in. There is one shard of rows, or one for each thread."""

    board: Array
    #: (rows × 2,): each row's gradient and Hessian, which become integers in place.
    pairs: Array
    #: (rows,): 1 for the rows that the tree does not learn from, and in the end each row's leaf.
    idle: Array
    leaf_of: Array
    #: (nodes,) of `STATE`, and (threads, nodes) of `SPLIT`.
    states: Array
    offers: Array
    #: (histograms, slots × 2), and (shards, slots × 2) unless there is one shard.
    pool: Array
    partial: Array
    #: (threads + 1,): the edges between the parts of the features.
    shares: Array
    #: (threads, 3): the gradient, mass and idle rows in each part that was quantised.
    totals: Array
    #: (shards, …): the arrays of each `Shard`.
    rows: Array
    runs: Array
    spare: Array
    column: Array
    sides: Array
    #: (threads, …): the arrays of each `Scratch`.
    sums: Array
    keys: Array


class Task(NamedTuple):
    """What is particular to one tree."""

    weights: Array
    #: The integer units in one of gradient, of Hessian and of weight.
    scales: tuple[float, float, float]
    row_share: float
    limits: Limits
    seed: int


@inline
def _on_rows(step: int, node: int, part: int, bins: Bins, space: Space) -> None:
    s, n_shards = space, space.rows.shape[0]
    shard = Shard(s.rows[part], s.runs[part], s.spare[part], s.column[part], s.sides[part])
    if step == GATHER:
        n_idle = 0
        for other in range(s.totals.shape[0]):
            n_idle += s.totals[other, 2]
        gather_rows(shard, part, n_shards, s.idle, n_idle > 0)
    elif step == DIVIDE:
        state = s.states[node]
        split_rows(bins, shard, s.offers[state.finder, node], node, int64(state.child))
    else:
        for leaf in range(node):
            if not s.states[leaf].child:
                label_rows(shard, leaf, s.leaf_of)


@inline
def _on_histogram(step: int, node: int, part: int, bins: Bins, space: Space, task: Task) -> None:
    state, low, high = space.states[node], space.shares[part], space.shares[part + 1]
    histogram, partial = space.pool[state.histogram], space.partial
    start, stop = int64(bins.slots[low]), int64(bins.slots[high])
    if step == COUNT:
        shard = part if partial.size else 0
        rows = space.rows[shard, space.runs[shard, node, 0, 0] : space.runs[shard, node, 0, 1]]
        if partial.size:
            low, high, histogram = space.shares[0], space.shares[-1], partial[part]
        build(bins, low, high, rows, space.pairs, histogram)
    elif step == MERGE:
        for other in range(1, partial.shape[0]):
            so_far = histogram if other > 1 else partial[0]
            combine(so_far, partial[other], int64(1), start, stop, histogram)
    elif step == SUBTRACT:
        sibling = space.states[node + 1 if node % 2 else node - 1]
        combine(histogram, space.pool[sibling.histogram], int64(-1), start, stop, histogram)
    else:
        sums, total = space.sums[part], (state.gradient, state.mass)
        scratch = Scratch(sums[0], sums[1], sums[2], sums[3], space.keys[part])
        offer, seed = space.offers[part, node], task.seed + node + 1
        find_split(bins, low, high, histogram, total, task.limits, seed, scratch, offer)


@inline
def _take(board: Array, part: int) -> bool:
    """Claim a part if it is on offer."""
    token = (1 + part) * LINE
    if atomic_load(board, token) <= 0:
        return False
    if atomic_add(board, token, -1) > 0:
        return True
    atomic_add(board, token, 1)
    return False


@kernel
@bare
def work(member: int, bins: Bins, space: Space, task: Task) -> None:
    """Do parts: the leader until its step is done, and a helper until the tree is finished."""
    keep_apart()
    board, n_parts = space.board, space.totals.shape[0]
    part, spins = member, 0
    while not atomic_load(board, FINISHED) if member else atomic_load(board, UNDONE):
        if _take(board, part):
            step, node = board[0, STEP], board[0, NODE]
            if step == QUANTISE:
                drawn = (task.weights, task.row_share, task.seed, task.scales)
                quantise(part, n_parts, *drawn, space.pairs, space.idle, space.totals[part])
            elif step < COUNT:
                _on_rows(step, node, part, bins, space)
            else:
                _on_histogram(step, node, part, bins, space, task)
            atomic_add(board, UNDONE, -1)
            spins = 0
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            yield_core()
        part = member if member else (part + 1) % n_parts


@inline
def run(step: int, node: int, bins: Bins, space: Space, task: Task) -> None:
    """Have every part of a step done. For LABEL, `node` is the number of nodes."""
    board = space.board
    n_parts = space.rows.shape[0] if QUANTISE < step < COUNT else space.totals.shape[0]
    board[0, STEP], board[0, NODE], board[0, UNDONE] = step, node, n_parts
    for part in range(n_parts):
        atomic_add(board, (1 + part) * LINE, 1)
    work(int64(0), bins, space, task)

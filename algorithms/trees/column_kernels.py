"""Keep every column in order of value while a tree divides its rows among ever more nodes.

A cell is one uint32 *entry*: its row, and three flags in place of its value. A *run* is the entries
of one feature in one node, in ascending order with the missing ones last. The zeros of a sparse
column have no entries: they are the node's rows that the run lacks.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.simd import item

#: The value differs from that of the entry before.
NEW = 1 << 31
MISSING = 1 << 30
#: The value is positive, in a column whose zeros have no entries.
PAST_ZERO = 1 << 29
ROW = PAST_ZERO - 1

#: While rows are being dealt to children, a run holds those of `n_nodes` nodes from `node` on.
RUN = np.dtype(
    [("start", "i8"), ("length", "i4"), ("feature", "i4"), ("node", "i4"), ("n_nodes", "i4")]
)


@inline
def _sift(
    entries: Array, run: np.record, node_of: Array, middle: int, carried: int, spare: Array
) -> int:
    """Put the rows of nodes before `middle` first, in order, and return their number.

    Each entry is written to both sides and kept by one, so no branch depends on the data. A
    `carried` flag stays pending for a side until that side keeps an entry.
    """
    left, right, left_flags, right_flags = run.start, 0, 0, 0
    for at in range(run.start, run.start + run.length):
        entry = item(entries, at)
        goes_right = int(node_of[entry & ROW] >= middle)
        left_flags, right_flags = left_flags | entry, right_flags | entry
        entries[np.uint64(left)] = entry | (left_flags & carried)
        spare[np.uint64(right)] = entry | (right_flags & carried)
        left, right = left + 1 - goes_right, right + goes_right
        left_flags, right_flags = left_flags & -goes_right, right_flags & (goes_right - 1)
    for moved in range(right):
        entries[np.uint64(left + moved)] = spare[moved]
    return int(left - run.start)


@exact_kernel
@bare
def halve(
    first: int,
    last: int,
    runs: Array,
    spare: Array,
    entries: Array,
    has_ties: Array,
    node_of: Array,
    first_node: int,
    n_open: Array,
    n_left: Array,
) -> None:
    """Move the rows of the first half of each run's nodes to its front, keeping their order.

    `node_of` (rows,) counts from the root, and runs count nodes from `first_node`. `n_open[i]` is
    the number of nodes before the i-th that may be split. `n_left` gets each front's length.
    """
    for index in range(first, last):
        run = runs[index]
        n_left[index] = 0
        if run.n_nodes < 2 or n_open[run.node + run.n_nodes] == n_open[run.node]:
            continue
        middle = first_node + run.node + run.n_nodes // 2
        # Two calls with constants compile to two loops, of which the second is much the shorter.
        if has_ties[run.feature]:
            n_left[index] = _sift(entries, run, node_of, middle, NEW, spare)
        else:
            n_left[index] = _sift(entries, run, node_of, middle, 0, spare)


@inline
def end_of_node(runs: Array, first: int) -> int:
    """Where the runs end that belong to the same node as `runs[first]`."""
    last = first + 1
    while last < runs.size and runs[last].node == runs[first].node:
        last += 1
    return last


@inline
def _varies(entries: Array, start: int, length: int, n_rows: float) -> bool:
    at = start + 1
    while length == n_rows and at < start + length and not entries[at] & NEW:
        at += 1
    return length > 0 and (length < n_rows or at < start + length)


@exact_kernel
@bare
def regroup(
    runs: Array, n_left: Array, entries: Array, n_open: Array, n_rows: Array, halves: Array
) -> tuple[int, bool]:
    """List in `halves`, node by node, those halves of the runs that could still give a split.

    Returns their number, and whether any is still shared by several nodes.
    """
    count, shared, first = 0, False, 0
    while first < runs.size:
        last = end_of_node(runs, first)
        for side in range(2):
            half = runs[first].n_nodes // 2
            node = runs[first].node + side * half
            n_nodes = runs[first].n_nodes - half if side else half
            if n_open[node + n_nodes] == n_open[node]:
                continue
            shared |= n_nodes > 1
            for index in range(first, last):
                run, front = runs[index], n_left[index]
                start, length = run.start + side * front, run.length - front if side else front
                if _varies(entries, start, length, n_rows[node] if n_nodes == 1 else np.inf):
                    kept = halves[count]
                    kept.start, kept.length, kept.feature = start, length, run.feature
                    kept.node, kept.n_nodes = node, n_nodes
                    count += 1
        first = last
    return count, shared


@inline
def _scrambled(seed: int, feature: int, rank: int) -> int:
    bits = (seed + (feature << 32) + rank + 1) * 0x2545F4914F6CDD1D
    bits = (bits ^ (bits >> 29)) * 0x1B873593CC9E2D51
    return bits ^ (bits >> 32)


@exact_kernel
@bare
def hash_rows(runs: Array, entries: Array, seed: int, hashes: Array) -> None:
    """Add to `hashes` (rows,) a scrambled form of each cell's rank among its column's values."""
    shared = 0
    for run in runs:
        rank, zero_rank, has_zeros = 0, 1, run.length < hashes.size
        for at in range(run.start, run.start + run.length):
            zero_rank += entries[at] & ~ROW == NEW
        # Every row gets the term of a zero, and rows that have an entry give it back.
        zero = _scrambled(seed, run.feature, zero_rank)
        shared += zero
        for at in range(run.start, run.start + run.length):
            entry = entries[at]
            rank += entry & NEW != 0
            skipped = has_zeros and entry & (PAST_ZERO | MISSING) != 0
            hashes[entry & ROW] += _scrambled(seed, run.feature, rank + skipped) - zero
    for row in range(hashes.size):
        hashes[row] += shared

"""Choose each node's split among its features' candidates, and send its rows to the children.

These kernels never see a value. They name one by a row that holds it, or by `ZERO`.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.simd import item
from algorithms.trees.column_kernels import MISSING, NEW, PAST_ZERO, ROW, end_of_node
from algorithms.trees.criteria import NO_GAIN, Examples, Level, tie_margin

ZERO = -1
#: A threshold lies between the values of rows `below` and `above`. `n_children` is 0 at a leaf, and
#: `missing` is -1 where no row was missing.
SPLIT = np.dtype(
    [(name, "i4") for name in ("feature", "child", "n_children", "missing", "below", "above")]
)
#: One category of a split on categories.
MEMBER = np.dtype([("node", "i4"), ("row", "i4"), ("branch", "i4")])


@inline
def _mean_threshold_gain(
    runs: Array, candidates: Array, n_codes: Array, first: int, last: int
) -> float:
    total, count = 0.0, 0
    for index in range(first, last):
        if not n_codes[runs[index].feature] and candidates[index].gain > NO_GAIN:
            total, count = total + candidates[index].gain, count + 1
    return total / max(count, 1)


@exact_kernel
@bare
def choose(
    runs: Array,
    candidates: Array,
    n_codes: Array,
    examples: Examples,
    level: Level,
    by_ratio: bool,
    epsilon: float,
    winners: Array,
) -> None:
    """Set `winners` (nodes,) to the run whose candidate is best, where it scores `epsilon`.

    A cut that peels off a few rows has a high gain ratio for a tiny gain. So, as in Quinlan's C4.5,
    a threshold competes `by_ratio` only if it gains as much as the node's average threshold.
    """
    first = 0
    while first < runs.size:
        node, last = runs[first].node, end_of_node(runs, first)
        margin, weight = tie_margin(examples, level, node), level.weight[node]
        mean = _mean_threshold_gain(runs, candidates, n_codes, first, last) if by_ratio else NO_GAIN
        best, winner = NO_GAIN, -1
        for index in range(first, last):
            found = candidates[index]
            if found.gain > NO_GAIN and (
                n_codes[runs[index].feature] or found.gain >= mean - margin
            ):
                score = max(found.gain, 0.0) / (found.information if by_ratio else 1.0)
                if score > best + margin:
                    best, winner = score, index
        if best >= epsilon * weight:
            winners[node] = winner
        first = last


@inline
def _send_by_threshold(
    entries: Array,
    run: np.record,
    found: np.record,
    has_zeros: bool,
    split: np.record,
    node_of: Array,
) -> None:
    cut, end = run.start + found.cut, run.start + run.length
    for at in range(run.start, end):
        entry = item(entries, at)
        node_of[entry & ROW] = split.child + (found.missing if entry & MISSING else at >= cut)
    split.n_children = 2
    split.below = entries[cut - 1] & ROW if found.cut else ZERO
    split.above = entries[cut] & ROW if cut < end else ZERO
    # Zeros that have no entries may stand between those two.
    if has_zeros and found.zeros == 0 and found.cut and not entries[cut - 1] & PAST_ZERO:
        split.below = ZERO
    if has_zeros and found.zeros == 1 and cut < end and entries[cut] & (PAST_ZERO | MISSING):
        split.above = ZERO


@inline
def _list_member(members: Array, count: int, node: int, row: int, branch: int) -> int:
    member = members[count]
    member.node, member.row, member.branch = node, row, branch
    return count + 1


@inline
def _send_by_category(
    entries: Array,
    run: np.record,
    branches: Array,
    slot: int,
    child: int,
    node_of: Array,
    node: int,
    members: Array,
    n_members: int,
) -> int:
    branch = 0
    for at in range(run.start, run.start + run.length):
        entry = item(entries, at)
        if entry & NEW:
            branch, slot = branches[slot], slot + 1
            if not entry & MISSING:
                n_members = _list_member(members, n_members, node, entry & ROW, branch)
        node_of[entry & ROW] = child + branch
    return n_members


@exact_kernel
@bare
def split_nodes(
    runs: Array,
    entries: Array,
    n_codes: Array,
    level: Level,
    winners: Array,
    candidates: Array,
    slots: Array,
    branches: Array,
    rows: Array,
    node_of: Array,
    splits: Array,
    members: Array,
) -> tuple[int, int, int]:
    """Record the winners in `splits` (nodes,) and `members`, and hand on the rows and the runs.

    Rows that stay in a leaf drop out of `rows`. Returns the numbers of children, rows and members.
    """
    next_first = level.first + winners.size
    n_children = n_members = n_rows = 0
    for node in range(winners.size):
        split, winner = splits[node], winners[node]
        if winner < 0:
            continue
        split.child = next_first + n_children
        run, found, number = runs[winner], candidates[winner], level.first + node
        has_zeros = run.length < level.n_rows[node]
        split.feature, split.missing = run.feature, found.missing
        if n_codes[run.feature]:
            split.n_children, slot = found.cut, slots[winner]
            n_members = _send_by_category(
                entries, run, branches, slot, split.child, node_of, number, members, n_members
            )
            if has_zeros:
                n_members = _list_member(members, n_members, number, ZERO, found.zeros)
        else:
            _send_by_threshold(entries, run, found, has_zeros, split, node_of)
        n_children += split.n_children
    for row in rows:
        # A row that has not moved is in a leaf, or is a zero that has no entry.
        if node_of[row] < next_first:
            stayed = np.uint32(node_of[row] - level.first)
            if winners[stayed] < 0:
                continue
            node_of[row] = splits[stayed].child + candidates[winners[stayed]].zeros
        rows[np.uint64(n_rows)] = row
        n_rows += 1
    for run in runs:
        split = splits[run.node]
        # A leaf's runs pass to no node, at a place where no children begin.
        run.node = split.child - next_first if split.n_children else n_children
        run.n_nodes = split.n_children
    return n_children, n_rows, n_members


@exact_kernel
def fallback_branches(splits: Array, cover: Array) -> Array:
    """(nodes,): the branch that missing rows took or, where there were none, the heaviest."""
    fallback = np.zeros(splits.size, np.int32)
    for node in range(splits.size):
        split = splits[node]
        for branch in range(split.n_children):
            if cover[split.child + branch] > cover[split.child + fallback[node]]:
                fallback[node] = branch
        if split.n_children and split.missing >= 0:
            fallback[node] = split.missing
    return fallback

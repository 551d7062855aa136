"""Keep the rows of each leaf together, in ascending order, as leaves are split."""

from typing import Any, NamedTuple

import numpy as np

from algorithms.boosting.bin_kernels import Bins
from algorithms.core.arrays import Array
from algorithms.core.inlining import int64, keep_apart
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.simd import item

#: A thread takes so many separate runs of the rows, which shares sorted data out more evenly.
TURNS = 4


class Shard(NamedTuple):
    """The rows that one thread looks after."""

    rows: Array
    #: (nodes, 2, 2): where each node's run of `rows` starts and stops. Its first run has the rows
    #: that the tree learns from, and its second those that only need a prediction.
    runs: Array
    spare: Array
    #: (all rows,): zeros, over which a sparse feature's bins are spread for a moment.
    column: Array
    #: (256,): 1 for the bins that go right.
    sides: Array


@inline
def run_length(n_rows: int, n_parts: int) -> int:
    return n_rows // (TURNS * n_parts) + 1


@kernel
@bare
def _divide(rows: Array, column: Array, sides: Array, spare: Array) -> int:
    """Move the rows that go left to the front, and count them."""
    keep_apart()
    n_left = n_right = np.uint64(0)
    for index in range(rows.size):
        row = rows[index]
        right = np.uint64(item(sides, item(column, row)))
        # Writing to both sides and advancing one costs less than a mispredicted branch.
        rows[n_left] = spare[n_right] = row
        n_left += np.uint64(1) - right
        n_right += right
    for index in range(n_right):
        rows[n_left + index] = spare[index]
    return int64(n_left)


@inline
def gather_rows(shard: Shard, part: int, n_parts: int, idle: Array, any_idle: bool) -> None:
    """Put all of a part's rows at the root."""
    count, run = 0, run_length(idle.size, n_parts)
    for first in range(part * run, idle.size, n_parts * run):
        rows = shard.rows[count : count + min(run, idle.size - first)]
        for offset in range(rows.size):
            rows[offset] = first + offset
        count += rows.size
    shard.sides[0], shard.sides[1], root = 0, 1, shard.runs[0]
    n_used = _divide(shard.rows[:count], idle, shard.sides, shard.spare) if any_idle else count
    root[0, 0], root[0, 1], root[1, 0], root[1, 1] = 0, n_used, n_used, count


@inline
def label_rows(shard: Shard, leaf: int, leaf_of: Array) -> None:
    for group in range(2):
        for index in range(shard.runs[leaf, group, 0], shard.runs[leaf, group, 1]):
            leaf_of[np.uint32(item(shard.rows, index))] = leaf


@inline
def _spread(bins: Bins, feature: int, column: Array, present: bool) -> None:
    own = feature - bins.by_row.shape[1]
    zero = bins.zero_bin[feature]
    for entry in range(bins.column_edges[own], bins.column_edges[own + 1]):
        column[item(bins.column_rows, entry)] = (item(bins.column_bins, entry) ^ zero) * present


@inline
def split_rows(bins: Bins, shard: Shard, split: Any, node: int, child: int) -> None:
    """Deal a node's rows to its children, `child` and `child + 1`."""
    is_sparse = split.feature >= bins.by_row.shape[1]
    # A spread bin is stored XOR the zero bin, so that absent cells need no writing.
    zero = bins.zero_bin[split.feature] if is_sparse else 0
    for bin_ in range(bins.slots[split.feature + 1] - bins.slots[split.feature]):
        shard.sides[bin_ ^ zero] = split.right[bin_ >> 6] >> (bin_ & 63) & 1
    if is_sparse:
        _spread(bins, split.feature, shard.column, True)
    column = shard.column if is_sparse else bins.by_column[split.feature]
    runs = shard.runs
    for group in range(2):
        start, stop = runs[node, group, 0], runs[node, group, 1]
        middle = start + _divide(shard.rows[start:stop], column, shard.sides, shard.spare)
        runs[child, group, 0], runs[child, group, 1] = start, middle
        runs[child + 1, group, 0], runs[child + 1, group, 1] = middle, stop
    if is_sparse:
        _spread(bins, split.feature, shard.column, False)

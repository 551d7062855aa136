"""Find the best split of each categorical feature in each node.

ID3 and C4.5 give each category a branch. CART divides them into two subsets. For regression and two
classes the best division is a cut in the order of the categories' means (Breiman's theorem). For
more classes every division of up to ten categories is tried; beyond ten, the cuts in the order of
each of the node's heaviest classes' share. Missing cells form one more category.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.simd import item
from algorithms.trees.column_kernels import MISSING, NEW, PAST_ZERO, ROW
from algorithms.trees.criteria import (
    COUNT,
    NO_GAIN,
    SUMS,
    WEIGHT,
    Examples,
    Level,
    add_row,
    entropy_term,
    load_node,
    purity,
    tie_margin,
    two_way_gain,
)
from algorithms.trees.sorting import ordered_bits, position_mask, shell_sort

_EXHAUSTIVE_CATEGORIES = 10
_ORDERING_CLASSES = 10
# The tallies that a search keeps: these two, then one for each category.
_TOTAL, _LEFT, _GROUPS = range(3)


class Scratch(NamedTuple):
    """One thread's working space, with an entry for each category of a run."""

    tallies: Array
    keys: Array
    branch: Array


def subset_scratch(n_groups: int, width: int) -> Scratch:
    tallies = np.empty((_GROUPS + n_groups, SUMS + width))
    return Scratch(tallies, np.empty(n_groups, np.int64), np.empty(n_groups, np.uint32))


@inline
def _clear(tallies: Array, index: int) -> None:
    for k in range(tallies.shape[1]):
        tallies[index, k] = 0.0


@inline
def _add(tallies: Array, index: int, other: int, sign: float) -> None:
    for k in range(tallies.shape[1]):
        tallies[index, k] += sign * tallies[other, k]


@inline
def _tally_groups(
    examples: Examples, entries: Array, run: np.record, tallies: Array
) -> tuple[int, int]:
    """Tally each category. Returns their number, and which is the zeros without entries (or -1)."""
    n_groups, zeros, zeros_due = 0, -1, run.length < tallies[_TOTAL, COUNT]
    for at in range(run.start, run.start + run.length):
        entry = item(entries, at)
        if entry & NEW:
            if zeros_due and entry & (PAST_ZERO | MISSING):
                n_groups, zeros, zeros_due = n_groups + 1, n_groups, False
            _clear(tallies, _GROUPS + n_groups)
            n_groups += 1
        add_row(examples, entry & ROW, tallies, _GROUPS - 1 + n_groups)
    if zeros_due:
        n_groups, zeros = n_groups + 1, n_groups
    if zeros >= 0:
        _clear(tallies, _GROUPS + zeros)
        for group in range(n_groups):
            if group != zeros:
                _add(tallies, _GROUPS + zeros, _GROUPS + group, -1.0)
        _add(tallies, _GROUPS + zeros, _TOTAL, 1.0)
    return n_groups, zeros


@inline
def _branch_each(
    examples: Examples, tallies: Array, n_groups: int, branch: Array
) -> tuple[float, float]:
    """The gain and the split information of a branch for each category."""
    whole = tallies[_TOTAL, WEIGHT]
    gain, information = -purity(examples, tallies, _TOTAL, whole), entropy_term(examples, whole)
    n_large = 0
    for group in range(n_groups):
        gain += purity(examples, tallies, _GROUPS + group, whole)
        information -= entropy_term(examples, tallies[_GROUPS + group, WEIGHT])
        n_large += tallies[_GROUPS + group, COUNT] >= examples.min_leaf
        branch[group] = group
    return gain if n_large >= 2 else NO_GAIN, information / whole


@inline
def _try_every_subset(
    examples: Examples, tallies: Array, n_groups: int, margin: float, branch: Array
) -> float:
    """Visit the subsets in Gray code order, where each differs from the last by one category."""
    _clear(tallies, _LEFT)
    best, best_subset, subset = NO_GAIN, 0, 0
    for step in range(1, 1 << (n_groups - 1)):
        moved = 0
        while not step >> moved & 1:
            moved += 1
        subset ^= 1 << moved
        _add(tallies, _LEFT, _GROUPS + moved, 1.0 if subset >> moved & 1 else -1.0)
        gain = two_way_gain(examples, tallies, _LEFT, _TOTAL)
        if gain > best + margin:
            best, best_subset = gain, subset
    for group in range(n_groups):
        branch[group] = 1 - (best_subset >> group & 1)
    return best


@inline
def _leads(tallies: Array, k: int) -> bool:
    """Whether class k is among the heaviest in the node."""
    ahead = 0
    for other in range(SUMS, tallies.shape[1]):
        ahead += (tallies[_TOTAL, other], k) > (tallies[_TOTAL, k], other)
    return ahead < _ORDERING_CLASSES


@inline
def _try_ordered_subsets(
    examples: Examples,
    tallies: Array,
    n_groups: int,
    margin: float,
    keys: Array,
    branch: Array,
) -> float:
    best, mask = NO_GAIN, position_mask(n_groups)
    for k in range(SUMS, SUMS + examples.width):
        if examples.width > 1 and (tallies[_TOTAL, k] == 0 or not _leads(tallies, k)):
            continue
        for group in range(n_groups):
            mean = tallies[_GROUPS + group, k] / tallies[_GROUPS + group, WEIGHT]
            keys[group] = (ordered_bits(mean) & ~mask) | group
        shell_sort(keys, 0, n_groups)
        _clear(tallies, _LEFT)
        cut = 0
        for rank in range(n_groups - 1):
            _add(tallies, _LEFT, _GROUPS + (keys[rank] & mask), 1.0)
            gain = two_way_gain(examples, tallies, _LEFT, _TOTAL)
            if gain > best + margin:
                best, cut = gain, rank + 1
        for rank in range(n_groups if cut else 0):
            branch[keys[rank] & mask] = rank >= cut
    return best


@exact_kernel
@bare
def search_subsets(
    first: int,
    last: int,
    runs: Array,
    scratch: Scratch,
    entries: Array,
    n_codes: Array,
    examples: Examples,
    level: Level,
    multiway: bool,
    candidates: Array,
    slots: Array,
    branches: Array,
) -> None:
    """Fill in the candidates of the runs of features that have codes.

    The branch of each category that has entries goes into `branches`, from the run's slot on, and
    the candidate's `cut` is the number of branches.
    """
    tallies, keys, branch = scratch
    for index in range(first, last):
        run, found = runs[index], candidates[index]
        if not n_codes[run.feature]:
            continue
        load_node(examples, level, run.node, tallies, _TOTAL)
        margin = tie_margin(examples, level, run.node)
        n_groups, zeros = _tally_groups(examples, entries, run, tallies)
        has_missing = run.length > 0 and entries[run.start + run.length - 1] & MISSING != 0
        if multiway:
            found.gain, found.information = _branch_each(examples, tallies, n_groups, branch)
        elif examples.width > 1 and n_groups - has_missing <= _EXHAUSTIVE_CATEGORIES:
            found.gain = _try_every_subset(examples, tallies, n_groups, margin, branch)
        else:
            found.gain = _try_ordered_subsets(examples, tallies, n_groups, margin, keys, branch)
        found.cut = n_groups if multiway else 2
        found.zeros = branch[max(zeros, 0)]
        found.missing = branch[n_groups - 1] if has_missing else -1
        for group in range(n_groups):
            if group != zeros:
                branches[slots[index] + group - (0 <= zeros < group)] = branch[group]

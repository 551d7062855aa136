"""Find the best threshold of each numeric feature in each node, exactly, by a scan of its run.

A scan moves the rows to the left side one by one, and weighs a cut wherever the value changes. It
must beat the best cut so far among the node's features, so its one branch is seldom taken.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.borrowing import borrowing_kernel
from algorithms.core.jit import inline
from algorithms.core.simd import item
from algorithms.trees.column_kernels import MISSING, NEW, PAST_ZERO, ROW
from algorithms.trees.criteria import (
    COUNT,
    ENTROPY,
    ERROR,
    NO_GAIN,
    SUMS,
    WEIGHT,
    Examples,
    Level,
    add_row,
    entropy_term,
    load_node,
    purity,
    purity_from,
    tie_margin,
    two_way_gain,
    weight_of,
    with_sum,
)

#: The best split that a run offers. `information` is the entropy of the branches' weights, and
#: `zeros` and `missing` are the branches of those rows. At a threshold, `cut` entries go left.
CANDIDATE = np.dtype(
    [("gain", "f8"), ("information", "f8"), ("cut", "i4"), ("zeros", "i4"), ("missing", "i4")],
    align=True,
)

# The tallies that a search keeps.
_TOTAL, _LEFT, _MISSING, _POSITIVE = range(4)


def threshold_scratch(width: int) -> Array:
    """One thread's working space."""
    return np.empty((4, SUMS + width))


class Stretch(NamedTuple):
    """The entries to scan. A cut goes before an entry, from the `first_cut` to the `last_cut`."""

    start: int
    stop: int
    first_cut: int
    last_cut: int
    margin: float


class Cut(NamedTuple):
    gain: float
    at: int
    left_weight: float


@inline
def _better(best: Cut, stretch: Stretch, gain: float, at: int, left_weight: float) -> Cut:
    if gain > best.gain + stretch.margin and stretch.first_cut <= at <= stretch.last_cut:
        return Cut(gain, at, left_weight)
    return best


@inline
def _scan_residuals(
    examples: Examples, entries: Array, stretch: Stretch, tallies: Array, best: Cut
) -> Cut:
    """Residuals sum to 0, so the gain is s² (1/left + 1/right). It is compared without dividing."""
    s, left, whole = tallies[_LEFT, SUMS], tallies[_LEFT, WEIGHT], tallies[_TOTAL, WEIGHT]
    bar = (best.gain + stretch.margin) / whole
    for at in range(stretch.start, stretch.stop):
        entry = item(entries, at)
        if s * s > bar * left * (whole - left) and entry & NEW:
            gain = s * s * whole / max(left * (whole - left), 1e-14 * whole * whole)
            best = _better(best, stretch, gain, at, left)
            bar = (best.gain + stretch.margin) / whole
        s += examples.amounts[entry & ROW]
        left += weight_of(examples, entry & ROW)
    tallies[_LEFT, SUMS], tallies[_LEFT, WEIGHT] = s, left
    return best


@inline
def _scan_signs(
    examples: Examples, entries: Array, stretch: Stretch, tallies: Array, best: Cut
) -> Cut:
    """Two classes under ERROR: the gain is 2 |s - half| - 2 |half|, where that is positive."""
    half = tallies[_TOTAL, SUMS] / 2
    lead = tallies[_LEFT, SUMS] - half
    bar = max(best.gain, 0.0) / 2 + abs(half)
    for at in range(stretch.start, stretch.stop):
        entry = item(entries, at)
        if abs(lead) > bar and entry & NEW:
            best = _better(best, stretch, 2 * (abs(lead) - abs(half)), at, 0.0)
            bar = max(best.gain, 0.0) / 2 + abs(half)
        lead += examples.amounts[entry & ROW]
    tallies[_LEFT, SUMS] = lead + half
    return best


@inline
def _partial(examples: Examples, tallies: Array, on_left: bool) -> float:
    partial = 0.0
    for k in range(SUMS, SUMS + examples.width):
        s = tallies[_LEFT, k]
        partial = with_sum(examples, partial, s if on_left else tallies[_TOTAL, k] - s)
    return partial


@inline
def _scan_classes(
    examples: Examples, entries: Array, stretch: Stretch, tallies: Array, best: Cut
) -> Cut:
    """A row changes one class's term on each side, so a step costs the same for any classes."""
    left, whole = tallies[_LEFT, WEIGHT], tallies[_TOTAL, WEIGHT]
    near, far = _partial(examples, tallies, True), _partial(examples, tallies, False)
    unsplit = purity(examples, tallies, _TOTAL, whole)
    for at in range(stretch.start, stretch.stop):
        entry = item(entries, at)
        if entry & NEW:
            # Under ERROR, `far` is only a bound on a maximum that falls: refresh it if it matters.
            if examples.criterion == ERROR and near + far - unsplit > best.gain + stretch.margin:
                far = _partial(examples, tallies, False)
            parts = purity_from(examples, near, left, whole)
            parts += purity_from(examples, far, whole - left, whole)
            best = _better(best, stretch, parts - unsplit, at, left)
        k, weight = SUMS + np.uint32(examples.labels[entry & ROW]), weight_of(examples, entry & ROW)
        had = tallies[_LEFT, k]
        rest = tallies[_TOTAL, k] - had
        tallies[_LEFT, k] = had + weight
        left += weight
        if examples.criterion == ERROR:
            near = max(near, had + weight)
        elif examples.criterion == ENTROPY:
            near += entropy_term(examples, had + weight) - entropy_term(examples, had)
            far += entropy_term(examples, rest - weight) - entropy_term(examples, rest)
        else:
            near += weight * (weight + 2 * had)
            far += weight * (weight - 2 * rest)
    tallies[_LEFT, WEIGHT] = left
    return best


@inline
def _scan(
    examples: Examples, entries: Array, stretch: Stretch, tallies: Array, best: Cut, ends: bool
) -> Cut:
    """Weigh the cuts inside a stretch, and if it `ends` before other rows, the cut after it."""
    if examples.width > 1:
        best = _scan_classes(examples, entries, stretch, tallies, best)
    elif examples.criterion == ERROR:
        best = _scan_signs(examples, entries, stretch, tallies, best)
    else:
        best = _scan_residuals(examples, entries, stretch, tallies, best)
    if ends:
        tallies[_LEFT, COUNT] += stretch.stop - stretch.start
        gain = two_way_gain(examples, tallies, _LEFT, _TOTAL)
        best = _better(best, stretch, gain, stretch.stop, tallies[_LEFT, WEIGHT])
    return best


@inline
def _tally_tail(
    examples: Examples, entries: Array, start: int, stop: int, flag: int, tallies: Array, index: int
) -> int:
    """Tally the last entries that carry the flag, and return where they begin."""
    for k in range(tallies.shape[1]):
        tallies[index, k] = 0.0
    while stop > start and item(entries, stop - 1) & flag:
        stop -= 1
        add_row(examples, item(entries, stop) & ROW, tallies, index)
    return stop


@inline
def _start_left(tallies: Array, past_zero: bool, missing_left: bool) -> None:
    """Put on the left what comes before a stretch. The zeros are known only by subtraction."""
    for k in range(tallies.shape[1]):
        below = tallies[_TOTAL, k] - tallies[_POSITIVE, k] - tallies[_MISSING, k]
        tallies[_LEFT, k] = below * past_zero + tallies[_MISSING, k] * missing_left


@inline
def _search_run(
    examples: Examples,
    entries: Array,
    run: np.record,
    tallies: Array,
    best: Cut,
    margin: float,
    found: np.record,
) -> Cut:
    """Scan up to the zeros and on from them, with the missing rows on the right, then the left."""
    end = run.start + run.length
    missing = _tally_tail(examples, entries, run.start, end, MISSING, tallies, _MISSING)
    positive = _tally_tail(examples, entries, run.start, missing, PAST_ZERO, tallies, _POSITIVE)
    n_rows = int(tallies[_TOTAL, COUNT])
    has_zeros = run.length < n_rows
    for missing_left in range(1 + (missing < end)):
        for past_zero in range(positive == run.start, 1 + (has_zeros or positive < missing)):
            start, stop = (positive, missing) if past_zero else (run.start, positive)
            _start_left(tallies, past_zero == 1, missing_left == 1)
            before = int(tallies[_LEFT, COUNT])
            first_cut = start + max(examples.min_leaf - before, 1 - (past_zero and has_zeros))
            last_cut = start + n_rows - before - examples.min_leaf
            stretch = Stretch(start, stop, first_cut, last_cut, margin)
            cut = _scan(examples, entries, stretch, tallies, best, first_cut <= stop <= last_cut)
            if cut.gain > best.gain:
                best, found.gain, found.cut = cut, cut.gain, cut.at - run.start
                found.zeros, found.missing = (
                    1 - past_zero,
                    1 - missing_left if missing < end else -1,
                )
    return best


@borrowing_kernel
def search_thresholds(
    first: int,
    last: int,
    runs: Array,
    tallies: Array,
    entries: Array,
    n_codes: Array,
    examples: Examples,
    level: Level,
    by_ratio: bool,
    candidates: Array,
) -> None:
    """Fill in the candidates of the runs of features that have no codes.

    Unless splits are chosen `by_ratio`, a run that cannot beat an earlier one offers `NO_GAIN`.
    """
    node, margin, best = -1, 0.0, Cut(NO_GAIN, 0, 0.0)
    for index in range(first, last):
        run, found = runs[index], candidates[index]
        if n_codes[run.feature]:
            continue
        if run.node != node or by_ratio:
            node, best = run.node, Cut(NO_GAIN, 0, 0.0)
            load_node(examples, level, node, tallies, _TOTAL)
            margin = tie_margin(examples, level, node)
        found.gain = NO_GAIN
        best = _search_run(examples, entries, run, tallies, best, margin, found)
        if by_ratio:
            left, whole = best.left_weight, level.weight[node]
            parts = entropy_term(examples, left) + entropy_term(examples, whole - left)
            found.information = (entropy_term(examples, whole) - parts) / whole

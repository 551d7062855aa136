"""Find the best threshold of each numeric feature in each node, exactly, by a scan of its run.

A scan moves the rows to the left side one by one, and weighs a cut wherever the value changes. It
must beat the best cut so far among the node's features, so its one branch is seldom taken.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, exact_kernel, inline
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

# The tallies that a search keeps. Of the left side of the best cut, it keeps only the weight.
_TOTAL, _LEFT, _MISSING, _POSITIVE, _BEST = range(5)


def threshold_scratch(width: int) -> Array:
    """One thread's working space."""
    return np.zeros((_BEST + 1, SUMS + width))


class Scan(NamedTuple):
    """A stretch of a run, and what a cut there would mean. A cut goes before an entry."""

    entries: Array
    start: int
    stop: int
    #: The cuts that leave enough rows on each side.
    first_cut: int
    last_cut: int
    run_start: int
    #: The branches of the zeros without entries, and of the missing rows.
    zeros: int
    missing: int
    margin: float
    tallies: Array


@inline
def _offer(best: np.record, scan: Scan, gain: float, at: int, left_weight: float) -> None:
    if gain > best.gain + scan.margin and scan.first_cut <= at <= scan.last_cut:
        best.gain, best.cut = gain, at - scan.run_start
        best.zeros, best.missing = scan.zeros, scan.missing
        scan.tallies[_BEST, WEIGHT] = left_weight


@inline
def _scan_residuals(examples: Examples, scan: Scan, best: np.record) -> None:
    """Residuals sum to 0, so the gain is s² (1/left + 1/right). It is compared without dividing."""
    tallies = scan.tallies
    s, left, whole = tallies[_LEFT, SUMS], tallies[_LEFT, WEIGHT], tallies[_TOTAL, WEIGHT]
    bar = (best.gain + scan.margin) / whole
    for at in range(scan.start, scan.stop):
        entry = item(scan.entries, at)
        if s * s > bar * left * (whole - left) and entry & NEW:
            gain = s * s * whole / max(left * (whole - left), 1e-14 * whole * whole)
            _offer(best, scan, gain, at, left)
            bar = (best.gain + scan.margin) / whole
        s += examples.amounts[entry & ROW]
        left += weight_of(examples, entry & ROW)
    tallies[_LEFT, SUMS], tallies[_LEFT, WEIGHT] = s, left


@inline
def _scan_signs(examples: Examples, scan: Scan, best: np.record) -> None:
    """Two classes under ERROR: the gain is 2 |s - half| - 2 |half|, where that is positive."""
    half = scan.tallies[_TOTAL, SUMS] / 2
    lead = scan.tallies[_LEFT, SUMS] - half
    bar = max(best.gain, 0.0) / 2 + abs(half)
    for at in range(scan.start, scan.stop):
        entry = item(scan.entries, at)
        if abs(lead) > bar and entry & NEW:
            _offer(best, scan, 2 * (abs(lead) - abs(half)), at, 0.0)
            bar = max(best.gain, 0.0) / 2 + abs(half)
        lead += examples.amounts[entry & ROW]
    scan.tallies[_LEFT, SUMS] = lead + half


@inline
def _partial(examples: Examples, tallies: Array, on_left: bool) -> float:
    partial = 0.0
    for k in range(SUMS, SUMS + examples.width):
        s = tallies[_LEFT, k]
        partial = with_sum(examples, partial, s if on_left else tallies[_TOTAL, k] - s)
    return partial


@inline
def _scan_classes(examples: Examples, scan: Scan, unsplit: float, best: np.record) -> None:
    """A row changes one class's term on each side, so a step costs the same for any classes."""
    tallies = scan.tallies
    left, whole = tallies[_LEFT, WEIGHT], tallies[_TOTAL, WEIGHT]
    near, far = _partial(examples, tallies, True), _partial(examples, tallies, False)
    for at in range(scan.start, scan.stop):
        entry = item(scan.entries, at)
        if entry & NEW:
            # Under ERROR, `far` is only a bound on a maximum that falls: refresh it if it matters.
            if examples.criterion == ERROR and near + far - unsplit > best.gain + scan.margin:
                far = _partial(examples, tallies, False)
            parts = purity_from(examples, near, left, whole)
            parts += purity_from(examples, far, whole - left, whole)
            _offer(best, scan, parts - unsplit, at, left)
        k = np.uint32(SUMS + examples.labels[entry & ROW])
        had, weight = tallies[_LEFT, k], weight_of(examples, entry & ROW)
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


@inline
def _scan(examples: Examples, scan: Scan, unsplit: float, best: np.record) -> None:
    """Weigh the cuts inside a stretch, and if other rows follow it, the cut after it."""
    if examples.width > 1:
        _scan_classes(examples, scan, unsplit, best)
    elif examples.criterion == ERROR:
        _scan_signs(examples, scan, best)
    else:
        _scan_residuals(examples, scan, best)
    if scan.first_cut <= scan.stop <= scan.last_cut:
        scan.tallies[_LEFT, COUNT] += scan.stop - scan.start
        gain = two_way_gain(examples, scan.tallies, _LEFT, _TOTAL)
        _offer(best, scan, gain, scan.stop, scan.tallies[_LEFT, WEIGHT])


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
    unsplit: float,
    margin: float,
    best: np.record,
) -> None:
    """Scan up to the zeros and on from them, with the missing rows on the right, then the left."""
    end = run.start + run.length
    gaps = _tally_tail(examples, entries, run.start, end, MISSING, tallies, _MISSING)
    positive = _tally_tail(examples, entries, run.start, gaps, PAST_ZERO, tallies, _POSITIVE)
    n_rows = int(tallies[_TOTAL, COUNT])
    has_zeros = run.length < n_rows
    for missing_left in range(1 + (gaps < end)):
        for past_zero in range(positive == run.start, 1 + (has_zeros or positive < gaps)):
            start, stop = (positive, gaps) if past_zero else (run.start, positive)
            _start_left(tallies, past_zero == 1, missing_left == 1)
            before = int(tallies[_LEFT, COUNT])
            first_cut = start + max(examples.min_leaf - before, 1 - (past_zero and has_zeros))
            last_cut = start + n_rows - before - examples.min_leaf
            zeros, missing = 1 - past_zero, 1 - missing_left if gaps < end else -1
            scan = Scan(
                entries,
                start,
                stop,
                first_cut,
                last_cut,
                run.start,
                zeros,
                missing,
                margin,
                tallies,
            )
            _scan(examples, scan, unsplit, best)


@exact_kernel
@bare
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
    node, unsplit, margin, to_beat = -1, 0.0, 0.0, NO_GAIN
    for index in range(first, last):
        run, found = runs[index], candidates[index]
        if n_codes[run.feature]:
            continue
        whole = level.weight[run.node]
        if run.node != node:
            node, to_beat = run.node, NO_GAIN
            load_node(examples, level, node, tallies, _TOTAL)
            unsplit = purity(examples, tallies, _TOTAL, whole)
            margin = tie_margin(examples, level, node)
        found.gain = to_beat
        _search_run(examples, entries, run, tallies, unsplit, margin, found)
        if found.gain == to_beat:
            found.gain = NO_GAIN
        elif by_ratio:
            left = tallies[_BEST, WEIGHT]
            parts = entropy_term(examples, left) + entropy_term(examples, whole - left)
            found.information = (entropy_term(examples, whole) - parts) / whole
        else:
            to_beat = found.gain

"""Find a node's best split from its histogram.

A leaf whose gradients sum to G and Hessians to H lowers the loss by about G² / 2(H + λ), so the
best split has the highest sum of G² / (H + λ) over its two sides.
"""

from typing import Any, NamedTuple

import numpy as np

from algorithms.boosting.bin_kernels import FULL, Bins
from algorithms.boosting.histograms import HALF, WEIGHT_BITS, chance
from algorithms.core.arrays import Array
from algorithms.core.inlining import int64, keep_apart
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.simd import convert, item, largest, load, select, smallest, splat, store

SPLIT = np.dtype(
    [
        ("gain", np.float64),  # 0 when the node has no split
        ("feature", np.int64),
        ("cut", np.int64),  # for a number, the last bin on the left
        ("left_gradient", np.int64),
        ("left_mass", np.int64),
        ("right", np.int64, 4),  # a bit for each bin, set if it goes right
    ]
)

_LANES = 8
_POSITIONS = np.arange(_LANES)
#: Room for every bin of a feature and a vector more.
ROOM = FULL + _LANES
#: A gain below this share of the node's own score is rounding error.
_NOISE = 1e-13


class Limits(NamedTuple):
    """What a split must meet, in the integer units of the tree's histograms."""

    min_weight: int
    min_hessian: int
    l2: float
    #: Categories lighter than this at a node go wherever its missing cells go.
    min_category: int
    #: Added to λ for a split on categories, which has far more ways to fit noise.
    category_l2: float
    #: The chance that a node considers each feature.
    feature_share: float


class Scratch(NamedTuple):
    #: Running sums over a feature's bins, taken in `order` if they are categories.
    gradients: Array
    masses: Array
    order: Array
    #: The categories that are being ranked, and what they are ranked by.
    candidates: Array
    keys: Array


@inline
def _fill_zero_bin(
    histogram: Array, first: int, n_bins: int, zero: int, gradient: int, mass: int
) -> int:
    """Give a sparse feature's zero bin all that its other bins lack; return that bin's weight."""
    for slot in range(first, first + n_bins + 1):
        gradient -= item(histogram, 2 * slot)
        mass -= item(histogram, 2 * slot + 1)
    histogram[2 * (first + zero)] += gradient
    histogram[2 * (first + zero) + 1] += mass
    return int(histogram[2 * (first + zero) + 1] & WEIGHT_BITS)


@exact_kernel
@bare
def _rank_categories(histogram: Array, first: int, n_bins: int, limits: Limits, s: Scratch) -> int:
    """Order the common categories by G / H, along which lies the best subset; count them."""
    keys, candidates, count = s.keys, s.candidates, 0
    for category in range(n_bins):
        mass = item(histogram, 2 * (first + category) + 1)
        hessian = (mass >> HALF) + limits.l2 + limits.category_l2
        keys[count] = item(histogram, 2 * (first + category)) / hessian
        candidates[count] = category
        count += mass & WEIGHT_BITS >= limits.min_category
    # Counting the keys below each is vector code, and beats a sort at these sizes.
    for own in range(count):
        rank = 0
        for other in range(np.uint64(count)):
            rank += (keys[other] < keys[own]) | ((keys[other] == keys[own]) & (other < own))
        s.order[rank] = candidates[own]
    return count


@inline
def _running_sums(histogram: Array, first: int, count: int, is_category: bool, s: Scratch) -> None:
    gradient = mass = 0
    for position in range(np.uint64(count)):
        slot = first + (item(s.order, position) if is_category else int64(position))
        gradient += item(histogram, 2 * slot)
        mass += item(histogram, 2 * slot + 1)
        s.gradients[position], s.masses[position] = gradient, mass
    store(s.gradients, count, splat(gradient))
    store(s.masses, count, splat(mass))


@inline
def _best_cut(
    s: Scratch, count: int, extra: Any, total: Any, l2: float, limits: Limits
) -> tuple[float, int]:
    """The top score and its first cut, with `extra` (gradient, mass) on the left of every cut."""
    best, cuts, positions = splat(0.0), splat(0), load(_POSITIONS, 0)
    for first in range(0, count, _LANES):
        gradient, left = load(s.gradients, first) + extra[0], load(s.masses, first) + extra[1]
        right = total[1] - left
        allowed = (
            (left & WEIGHT_BITS >= limits.min_weight)
            & (right & WEIGHT_BITS >= limits.min_weight)
            & (left >> HALF >= limits.min_hessian)
            & (right >> HALF >= limits.min_hessian)
        )
        g_left, g_right = convert(gradient, np.float64), convert(total[0] - gradient, np.float64)
        h_left = convert(left >> HALF, np.float64) + l2
        h_right = convert(right >> HALF, np.float64) + l2
        score = (g_left * g_left * h_right + g_right * g_right * h_left) / (h_left * h_right)
        better = allowed & (score > best)
        best, cuts = select(better, score, best), select(better, positions + first, cuts)
    top = largest(best)
    return top, smallest(select(best == top, cuts, ROOM))


@exact_kernel
@bare
def _describe(
    split: Any, s: Scratch, n_bins: int, is_category: bool, count: int, rest_left: bool, mass: int
) -> None:
    """Say where each bin goes. The rest are the missing cells and the rare categories."""
    cut = last = split.cut
    while last + 1 < count and s.masses[last + 1] == s.masses[cut]:
        last += 1
    if not is_category:
        # The middle of a run of empty bins leaves the widest margin.
        split.cut = last if last == count - 1 else (cut + last) // 2
    if s.masses[count - 1] == mass:
        rest_left = 2 * (split.left_mass & WEIGHT_BITS) >= mass & WEIGHT_BITS
    for word in range(4):
        if is_category:
            split.right[word] = 0 if rest_left else -1
        else:
            n_left = split.cut + 1 - 64 * word
            split.right[word] = 0 if n_left >= 64 else -1 << max(n_left, 0)
    for position in range(count if is_category else 0):
        _send(split.right, s.order[position], position > cut)
    _send(split.right, n_bins, not rest_left)


@inline
def _send(right: Array, bin_: int, goes_right: bool) -> None:
    bit = 1 << (bin_ & 63)
    right[bin_ >> 6] = right[bin_ >> 6] | bit if goes_right else right[bin_ >> 6] & ~bit


@exact_kernel
@bare
def find_split(
    bins: Bins,
    low: int,
    high: int,
    histogram: Array,
    total: tuple[int, int],
    limits: Limits,
    seed: int,
    s: Scratch,
    split: Any,
) -> None:
    """Put in `split` the best one on the features `low` to `high`; the first wins a tie."""
    keep_apart()
    gradient, mass = total
    slots, n_features = bins.slots, bins.is_category.size
    unsplit = float(gradient) ** 2 / ((mass >> HALF) + limits.l2) * (1 + _NOISE)
    sampling, certain = limits.feature_share < 1, int(chance(seed, n_features) * n_features)
    split.gain = 0.0
    for feature in range(low, high):
        first = int64(item(slots, feature))
        count = n_bins = int64(item(slots, feature + 1)) - first - 1
        if feature >= bins.by_row.shape[1]:
            zero = item(bins.zero_bin, feature)
            zeros = _fill_zero_bin(histogram, first, n_bins, zero, gradient, mass)
            if (mass & WEIGHT_BITS) - zeros < limits.min_weight:
                continue
        if sampling and feature != certain and chance(seed, feature) >= limits.feature_share:
            continue
        is_category, l2 = bins.is_category[feature], limits.l2
        if is_category:
            count = _rank_categories(histogram, first, n_bins, limits, s)
            l2 += limits.category_l2 if count > 2 else 0.0
        _running_sums(histogram, first, count, is_category, s)
        rest = (gradient - item(s.gradients, count), mass - item(s.masses, count))
        for rest_left in range(2 if rest[1] else 1):
            extra = (rest[0] * rest_left, rest[1] * rest_left)
            score, cut = _best_cut(s, count, extra, total, l2, limits)
            if score - unsplit > split.gain:
                split.gain, split.feature, split.cut = score - unsplit, feature, cut
                split.left_gradient = s.gradients[cut] + extra[0]
                split.left_mass = s.masses[cut] + extra[1]
                _describe(split, s, n_bins, is_category, count, rest_left == 1, mass)

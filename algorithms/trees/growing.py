"""Grow a tree, one level at a time: search every run, split the nodes, and deal out the runs."""

from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple, cast

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.progress import report
from algorithms.trees.columns import Columns, deal, visit_runs
from algorithms.trees.criteria import ENTROPY, Examples, Level, summarise
from algorithms.trees.forest import LEAF, Forest
from algorithms.trees.splits import MEMBER, SPLIT, choose, fallback_branches, split_nodes
from algorithms.trees.subsets import search_subsets, subset_scratch
from algorithms.trees.thresholds import CANDIDATE, search_thresholds, threshold_scratch

_NO_REALS = np.empty(0)
_NO_LABELS = np.empty(0, np.int32)
_NO_SLOTS = np.zeros(1, np.int64)
#: Beyond this, the squares that a search forms could overflow.
_LARGEST_TOTAL = 1e100


@dataclass(frozen=True, kw_only=True)
class Rule:
    """How splits are chosen, and when growth stops."""

    criterion: int
    #: 0 for regression.
    n_classes: int
    #: (features,): which hold categories.
    is_categorical: Array
    #: A branch for each category, in place of two subsets.
    multiway: bool = False
    by_ratio: bool = False
    max_depth: int | None = None
    min_split: int = 2
    min_leaf: int = 1
    #: The least gain for each unit of weight, or the least gain ratio.
    epsilon: float = 0.0
    #: A node with no more loss than this is left whole.
    tolerated_loss: float = 0.0


class Grown(NamedTuple):
    #: Its values are class probabilities, or means.
    tree: Forest
    #: (nodes,): the loss that each node would have as a leaf.
    loss: Array
    #: (rows,): where each training row ended.
    leaves: Array
    #: The loss of the whole tree, for each unit of weight, after each level.
    history: list[float]


def grow(columns: Columns, y: Array, weights: Array | None, rule: Rule) -> Grown:
    """Grow a tree on positive weights. Unless `max_depth` is 1, this uses the columns up."""
    leaves = np.zeros(y.size, np.int32)
    levels, splits, members = _grow_levels(columns, _examples(y, weights, rule), rule, leaves)
    if rule.max_depth != 1:
        del columns.entries
    tree = _assemble(columns, rule, levels, _joined(splits), _joined(members))
    loss = np.concatenate([level.loss for level in levels])
    return Grown(tree, loss, leaves, _history(tree, loss, [level.first for level in levels]))


def _grow_levels(
    columns: Columns, examples: Examples, rule: Rule, node_of: Array
) -> tuple[list[Level], list[Array], list[Array]]:
    """Each level's nodes, their splits, and the categories that those list."""
    runs, entries = columns.search_order.copy(), columns.entries
    n_codes = columns.n_values * rule.is_categorical
    rows = np.arange(node_of.size, dtype=np.uint32)
    level = _summary(examples, rows, node_of, 0, 1)
    if not (level.loss[0] < _LARGEST_TOTAL and level.weight[0] < _LARGEST_TOTAL):
        raise ValueError("The targets or the weights are too large to square; scale them down.")
    levels, splits, members = [], [], [np.empty(0, MEMBER)]
    for depth in count():
        levels.append(level)
        splits.append(np.zeros(level.loss.size, SPLIT))
        is_open = (level.loss > rule.tolerated_loss) & (level.n_rows >= rule.min_split)
        if depth == rule.max_depth or not np.count_nonzero(is_open):
            break
        if depth:
            runs = deal(columns, runs, node_of, level.first, is_open, level.n_rows)
        if not runs.size:
            break
        found = _search(runs, entries, n_codes, examples, level, rule)
        listed = np.empty(found.slots[-1], MEMBER)
        n_children, n_rows, n_listed = split_nodes(
            runs, entries, n_codes, level, *found, rows, node_of, splits[-1], listed
        )
        del found
        if not n_children:
            break
        rows = rows[:n_rows]
        if n_listed:
            members.append(listed[:n_listed].copy())
        level = _summary(examples, rows, node_of, level.first + level.loss.size, n_children)
        report(1 - n_rows / node_of.size)
    return levels, splits, members


def _examples(y: Array, weights: Array | None, rule: Rule) -> Examples:
    is_entropy = rule.criterion == ENTROPY
    width = rule.n_classes if rule.n_classes > 2 or is_entropy else 1
    counts = np.arange(y.size + 1.0) if is_entropy and weights is None else _NO_REALS
    return Examples(
        criterion=rule.criterion,
        n_classes=rule.n_classes,
        width=width,
        min_leaf=rule.min_leaf,
        labels=y if rule.n_classes else _NO_LABELS,
        values=_NO_REALS if rule.n_classes else y,
        weights=_NO_REALS if weights is None else weights,
        amounts=np.empty(y.size) if width == 1 else _NO_REALS,
        entropy_terms=counts * np.log2(np.maximum(counts, 1)),
    )


def _summary(examples: Examples, rows: Array, node_of: Array, first: int, n: int) -> Level:
    value = np.zeros((n, max(examples.n_classes, 1)))
    level = Level(first, np.zeros(n, np.int32), np.zeros(n), np.zeros(n), value)
    summarise(examples, rows, node_of, level, np.zeros(n))
    return level


class _Found(NamedTuple):
    winners: Array
    candidates: Array
    #: (runs + 1,): where each run of categories keeps its part of `branches`.
    slots: Array
    branches: Array


def _search(
    runs: Array, entries: Array, n_codes: Array, examples: Examples, level: Level, rule: Rule
) -> _Found:
    candidates, slots, branches = np.empty(runs.size, CANDIDATE), _NO_SLOTS, _NO_LABELS
    shared = (entries, n_codes, examples, level)
    n_categorical = np.count_nonzero(n_codes)
    if n_categorical < n_codes.size:
        scratch = partial(threshold_scratch, examples.width)
        visit_runs(search_thresholds, runs, scratch, *shared, rule.by_ratio, candidates)
    if n_categorical:
        slots = np.zeros(runs.size + 1, np.int64)
        n_groups = np.minimum(runs["length"] + 1, n_codes[runs["feature"]])
        n_groups.cumsum(out=slots[1:])
        space = partial(subset_scratch, n_groups.max(), examples.width)
        branches = np.empty(slots[-1], np.int32)
        visit_runs(search_subsets, runs, space, *shared, rule.multiway, candidates, slots, branches)
    winners = np.empty(level.loss.size, np.int64)
    winners.fill(-1)
    choose(runs, candidates, n_codes, examples, level, rule.by_ratio, rule.epsilon, winners)
    return _Found(winners, candidates, slots, branches)


def _joined(records: list[Array]) -> Array:
    """Concatenate as plain bytes, which spares NumPy a slow comparison of the fields."""
    return np.frombuffer(bytearray().join(part.data for part in records), records[0].dtype)


def _history(tree: Forest, loss: Array, firsts: list[int]) -> list[float]:
    """`firsts` holds the first node of each level."""
    totals = np.add.reduceat(loss, firsts)
    totals[1:] += np.add.reduceat(loss * (tree.feature == LEAF), firsts).cumsum()[:-1]
    return cast(list[float], (totals / tree.cover[0]).tolist())


def _assemble(
    columns: Columns, rule: Rule, levels: list[Level], splits: Array, members: Array
) -> Forest:
    """Look up the values that the splits name by rows."""
    cover = np.concatenate([level.weight for level in levels])
    value = np.concatenate([level.value for level in levels])
    if rule.n_classes:
        value /= cover[:, None]
    feature = np.where(splits["n_children"] > 0, splits["feature"], LEAF)
    numeric = np.flatnonzero((feature != LEAF) & ~rule.is_categorical[feature])
    threshold = np.zeros(feature.size)
    threshold[numeric] = _between(
        columns.cells(splits["below"][numeric], feature[numeric]),
        columns.cells(splits["above"][numeric], feature[numeric]),
    )
    codes = columns.cells(members["row"], feature[members["node"]])
    order = np.lexsort((codes, members["node"]))
    return Forest(
        n_features=columns.X.shape[1],
        feature=feature,
        threshold=threshold,
        child=splits["child"],
        fallback=fallback_branches(splits, cover),
        value=value,
        cover=cover,
        edges=members["node"].searchsorted(np.arange(feature.size + 1, dtype=np.int32)),
        codes=codes[order],
        branches=members["branch"][order],
    )


def _between(below: Array, above: Array) -> Array:
    """Midpoints that are never rounded up to `above`; the largest float where it is missing."""
    middle = below / 2 + above / 2
    inside = np.where((below <= middle) & (middle < above), middle, below)
    return np.where(np.isnan(above), np.finfo(np.float64).max, inside)

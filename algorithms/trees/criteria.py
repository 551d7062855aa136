"""What a split gains, under each of the losses that a tree can minimise.

With class weights s_k that sum to w, a node's loss is

    SQUARES   w - Σ s_k² / w             (w times the Gini index)
    ENTROPY   w log₂ w - Σ s_k log₂ s_k  (w times the entropy)
    ERROR     w - max s_k                (the weight of its mistakes)

Each is a constant for the rows less a *purity*, and a split gains the purity of its parts less that
of the whole. Squared error is SQUARES with a single s, the sum of the weighted residuals. Two
classes also need only a single s under SQUARES and ERROR, which a scan can keep in a register.

A *tally* of some rows is a vector: their count, their weight, and from `SUMS` on their s_k.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.vector_math import log

SQUARES, ENTROPY, ERROR = 0, 1, 2
COUNT, WEIGHT, SUMS = 0, 1, 2
NO_GAIN = -np.inf

_LOG2_E = 1.4426950408889634
_SQRT_2 = 1.4142135623730951


class Examples(NamedTuple):
    """The targets of the training rows, and how splits of them are judged."""

    criterion: int
    #: 0 for regression.
    n_classes: int
    #: How many s_k a tally holds.
    width: int
    min_leaf: int
    #: (rows,): one of these two is empty.
    labels: Array
    values: Array
    #: (rows,), or empty when all are 1.
    weights: Array
    #: (rows,): what each row adds to a single s; empty if there are several.
    amounts: Array
    #: x log₂ x for every possible count, or empty when rows have weights.
    entropy_terms: Array


class Level(NamedTuple):
    """The nodes at one depth."""

    #: The number of the first of them, counting from the root.
    first: int
    #: (nodes,) each.
    n_rows: Array
    weight: Array
    loss: Array
    #: (nodes, classes): the weight of each class; or (nodes, 1): the mean.
    value: Array


@inline
def weight_of(examples: Examples, row: int) -> float:
    return float(examples.weights[row]) if examples.weights.size else 1.0


@inline
def add_row(examples: Examples, row: int, tallies: Array, index: int) -> None:
    """Count the row in `tallies[index]`."""
    weight = weight_of(examples, row)
    tallies[index, COUNT] += 1
    tallies[index, WEIGHT] += weight
    if examples.width == 1:
        tallies[index, SUMS] += examples.amounts[row]
    else:
        tallies[index, SUMS + np.uint32(examples.labels[row])] += weight


@inline
def load_node(examples: Examples, level: Level, node: int, tallies: Array, index: int) -> None:
    """Make `tallies[index]` that of all the node's rows."""
    tallies[index, COUNT], tallies[index, WEIGHT] = level.n_rows[node], level.weight[node]
    if examples.width > 1:
        for k in range(examples.width):
            tallies[index, SUMS + k] = level.value[node, k]
    elif examples.criterion == ERROR:
        tallies[index, SUMS] = (level.value[node, 1] - level.value[node, 0]) / 2
    else:
        tallies[index, SUMS] = 0.0


@inline
def tie_margin(examples: Examples, level: Level, node: int) -> float:
    """Gains this close are equal but for rounding, and the first split found wins."""
    return 1e-12 * float(level.weight[node] if examples.n_classes else level.loss[node])


@inline
def entropy_term(examples: Examples, x: float) -> float:
    """x log₂ x."""
    if examples.entropy_terms.size:
        return float(examples.entropy_terms[np.uint32(x)])
    return x * log(max(x, 1e-300)) * _LOG2_E


@inline
def with_sum(examples: Examples, partial: float, s: float) -> float:
    """Take one more s_k into the part of a purity that depends on them."""
    if examples.criterion == SQUARES:
        return partial + s * s
    if examples.criterion == ENTROPY:
        return partial + entropy_term(examples, s)
    return max(partial, abs(s))


@inline
def purity_from(examples: Examples, partial: float, weight: float, whole: float) -> float:
    """The purity of rows of this `weight`, in a node that weighs `whole`."""
    if examples.criterion == SQUARES:
        # Sums found by subtraction keep the rounding errors of the whole, and the bounds stop
        # those from passing for a gain where a part weighs next to nothing.
        purity = partial / max(weight, 1e-14 * whole)
        return purity if examples.width == 1 else min(purity, weight)
    if examples.criterion == ENTROPY:
        return partial - entropy_term(examples, weight)
    return partial


@inline
def purity(examples: Examples, tallies: Array, index: int, whole: float) -> float:
    partial = 0.0
    for k in range(SUMS, SUMS + examples.width):
        partial = with_sum(examples, partial, tallies[index, k])
    return purity_from(examples, partial, tallies[index, WEIGHT], whole)


@inline
def two_way_gain(examples: Examples, tallies: Array, left: int, total: int) -> float:
    """The gain from parting `tallies[left]` from the rest of `tallies[total]`."""
    n_left = tallies[left, COUNT]
    if min(n_left, tallies[total, COUNT] - n_left) < examples.min_leaf:
        return NO_GAIN
    near = far = both = 0.0
    for k in range(SUMS, SUMS + examples.width):
        near = with_sum(examples, near, tallies[left, k])
        far = with_sum(examples, far, tallies[total, k] - tallies[left, k])
        both = with_sum(examples, both, tallies[total, k])
    weight, whole = tallies[left, WEIGHT], tallies[total, WEIGHT]
    parts = purity_from(examples, near, weight, whole)
    parts += purity_from(examples, far, whole - weight, whole)
    return parts - purity_from(examples, both, whole, whole)


@inline
def _class_loss(criterion: int, class_weights: Array, node: int, weight: float) -> float:
    """The loss, in a form that is exactly 0 for a single class."""
    loss, heaviest = 0.0, 0.0
    for k in range(class_weights.shape[1]):
        s = class_weights[node, k]
        if s > 0:
            loss += s * (np.log2(weight / s) if criterion == ENTROPY else (weight - s) / weight)
            heaviest = max(heaviest, s)
    return weight - heaviest if criterion == ERROR else loss


@inline
def _summarise_classes(examples: Examples, rows: Array, node_of: Array, level: Level) -> None:
    for row in rows:
        node = np.uint32(node_of[row] - level.first)
        level.n_rows[node] += 1
        level.value[node, np.uint32(examples.labels[row])] += weight_of(examples, row)
    for index in range(level.loss.size):
        for k in range(examples.n_classes):
            level.weight[index] += level.value[index, k]
        level.loss[index] = _class_loss(examples.criterion, level.value, index, level.weight[index])


@inline
def _set_two_class_amounts(examples: Examples, rows: Array, node_of: Array, level: Level) -> None:
    for row in rows:
        if examples.criterion == ERROR:
            residual = examples.labels[row] - 0.5
        else:
            # The Gini index of two classes is twice the variance of the label.
            node = np.uint32(node_of[row] - level.first)
            residual = (examples.labels[row] - level.value[node, 1] / level.weight[node]) * _SQRT_2
        examples.amounts[row] = weight_of(examples, row) * residual


@inline
def _summarise_values(
    examples: Examples, rows: Array, node_of: Array, level: Level, shift: Array
) -> None:
    # Sums are taken about one of the node's own values, so that a large offset costs no
    # precision, and equal values have a loss of exactly 0.
    for row in rows:
        level.value[np.uint32(node_of[row] - level.first), 0] = examples.values[row]
    for row in rows:
        node, weight = np.uint32(node_of[row] - level.first), weight_of(examples, row)
        level.n_rows[node] += 1
        level.weight[node] += weight
        shift[node] += weight * (examples.values[row] - level.value[node, 0])
    for index in range(shift.size):
        shift[index] /= level.weight[index]
    for row in rows:
        node = np.uint32(node_of[row] - level.first)
        residual = (examples.values[row] - level.value[node, 0]) - shift[node]
        examples.amounts[row] = weight_of(examples, row) * residual
        level.loss[node] += examples.amounts[row] * residual
    for index in range(shift.size):
        level.value[index, 0] += shift[index]


@exact_kernel
@bare
def summarise(examples: Examples, rows: Array, node_of: Array, level: Level, spare: Array) -> None:
    """Fill in a level of zeros from the rows in it, and set their `amounts`. `spare` is zeros."""
    if examples.n_classes:
        _summarise_classes(examples, rows, node_of, level)
        if examples.width == 1:
            _set_two_class_amounts(examples, rows, node_of, level)
    else:
        _summarise_values(examples, rows, node_of, level, spare)

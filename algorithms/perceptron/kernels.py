"""The perceptron's passes over the rows."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import prefetch
from algorithms.core.jit import bare, inline, kernel
from algorithms.core.rows import Rows, add, dot, extent, fetch, score_row
from algorithms.core.shuffling import permute
from algorithms.core.simd import item
from algorithms.core.softmax import position_of, top_score

#: Shuffled rows are asked for this many visits early, since the processor cannot guess them.
_AHEAD = 8


#: Whether to use the dual form, to learn an intercept, and to average.
Options = tuple[bool, bool, bool]


@kernel
def shuffle(order: Array, seed: int) -> None:
    """Shuffle each row of `order`."""
    for visits in order:
        seed = permute(visits, len(visits), seed)


@inline
def _update(
    rows: Rows, i: int, step: float, table: Array, outputs: int, k: int, dual: bool, bias: bool
) -> None:
    """Add `step` times row `i` to output `k`; in the dual form, add `step` to its coefficient."""
    values, columns, edges, width = rows
    table[width * outputs + k] += step * bias
    if dual:
        table[i * outputs + k] += step
    elif outputs == 1:
        add(rows, i, step, table)
    else:
        begin, end = extent(rows, i)
        for at in range(begin, end):
            j = item(columns, at) if edges.size else at - begin
            table[np.uint64(j * outputs + k)] += step * item(values, at)


@kernel
@bare
def sweep(
    rows: Rows,
    y: Array,
    weights: Array,
    order: Array,
    tables: tuple[Array, Array],
    outputs: int,
    clock: int,
    options: Options,
    scores: Array,
    results: Array,
) -> None:
    """Visit the rows in `order` (epochs, visits), and correct the model at each mistake.

    `tables` are the weights, and the sum of each update times the visits before it (of which
    `clock` came before this call): the mean of the weights over all visits follows from the two.
    In the dual form `rows` is the Gram matrix, and the weights are the coefficients αᵢyᵢ.
    Adds to `results` (epochs, 2) the weight of the mistakes, and their negated margins. `scores`
    is room for the scores of one row.
    """
    (table, timed), (dual, bias, average) = tables, options
    for epoch in range(len(order)):
        for visit in range(epoch * order.shape[1], (epoch + 1) * order.shape[1]):
            i, soon = item(order, visit), item(order, min(visit + _AHEAD, order.size - 1))
            later = item(order, min(visit + 2 * _AHEAD, order.size - 1))
            fetch(rows, soon)
            prefetch(y, soon)
            prefetch(rows[2], later if rows[2].size else 0)
            label, rival, sign = item(y, i), 0, 1.0
            if outputs == 1:
                label, sign = 0, 2.0 * label - 1.0
                margin = sign * dot(rows, i, table)
            else:
                score_row(rows, i, table, outputs, scores, 0)
                own, scores[label] = scores[label], -np.inf
                top = top_score(scores, 0, outputs)
                margin = own - top
                if not margin > 0:
                    rival = position_of(top, scores, 0, outputs)
            if margin > 0:
                continue
            weight = item(weights, i) if weights.size else 1.0
            results[epoch, 0] += weight
            results[epoch, 1] -= weight * margin
            for side in range(min(outputs, 2)):
                k, step = (rival, -weight) if side else (label, sign * weight)
                _update(rows, i, step, table, outputs, k, dual, bias)
                if average:
                    _update(rows, i, step * (clock + visit), timed, outputs, k, dual, bias)

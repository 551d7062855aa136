"""The loops of Baum-Welch. A table has a row for each symbol, and its columns are padded states."""

import math

import numpy as np

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array
from algorithms.core.intrinsics import wide_vectors
from algorithms.core.jit import bare, exact_kernel, inline, kernel
from algorithms.core.simd import item, load, store
from algorithms.core.vector_math import log
from algorithms.sequence.count_kernels import count
from algorithms.sequence.lattice_kernels import add_up, level, restrict, smooth
from algorithms.sequence.triples import LANES

_TILE_SEQUENCES = 128
_TINY = 1e-300


@inline
def _imaginary(prior: Array, probability: float, cell: int) -> float:
    """A prior is one number for all, or one for each cell. A given 0 takes none, and so stays 0."""
    return item(prior, cell if prior.size > 1 else 0) if probability > 0 else 0.0


@kernel
@bare
def normalise(counts: Array, prior: Array, before: Array, length: int, rows: Array) -> None:
    """Rows of `length` that sum to 1, all flat. A row that has no counts stays as it was."""
    for first in range(0, rows.size, length):
        total = 0.0
        for cell in range(first, first + length):
            rows[cell] = counts[cell] + _imaginary(prior, before[cell], cell)
            total += rows[cell]
        for cell in range(first, first + length):
            rows[cell] = rows[cell] / total if total > 0 else before[cell]


@exact_kernel
@bare
def are_probabilities(rows: Array, length: int, slack: float) -> bool:
    proper = True
    for first in range(0, rows.size, length):
        total = 0.0
        for cell in range(first, first + length):
            proper &= 0 <= rows[cell] <= 1
            total += rows[cell]
        proper &= abs(total - 1) <= slack
    return proper


@kernel
@bare
def log_dirichlet(prior: Array, probabilities: Array) -> float:
    wide_vectors()
    total = 0.0
    for cell in range(probabilities.size):
        probability = probabilities[cell]
        total += _imaginary(prior, probability, cell) * log(max(probability, _TINY))
    return total


@exact_kernel
def chain_table(start: Array, transitions: Array) -> Array:
    """A row of logarithms for each state that is left, one for starting and one for ending."""
    k = start.size
    table = aligned(k + 2, -(-k // LANES) * LANES)
    for j in range(table.shape[1]):
        for i in range(k):
            table[i, j] = math.log(transitions[i, j]) if j < k else -np.inf
        table[k, j] = math.log(start[j]) if j < k else -np.inf
        table[k + 1, j] = 0.0 if j < k else -np.inf
    return table


@exact_kernel
def emission_table(probabilities: Array) -> Array:
    """The logarithms of B (states, symbols + 1), and a last row of zeros for a missing symbol."""
    k, n_codes = probabilities.shape
    table, smoothed = aligned(n_codes + 1, -(-k // LANES) * LANES), True
    for j in range(k):
        smoothed &= probabilities[j, -1] > 0
    # With no smoothing, an unseen symbol can only be left out, as a missing one is.
    n_scored = n_codes if smoothed else n_codes - 1
    for code in range(n_codes + 1):
        for j in range(table.shape[1]):
            table[code, j] = math.log(probabilities[j, code]) if code < n_scored and j < k else 0.0
    return table


@inline
def _add_row(source: Array, row: int, target: Array, into: int) -> None:
    width = source.shape[1]
    for j in range(0, width, LANES):
        cell = into * width + j
        store(target, cell, load(target, cell) + load(source, row * width + j))


@exact_kernel
@bare
def clear(scores: Array, ends: Array) -> None:
    """Give every token the scores of ending: 0, and -inf for padding."""
    width = scores.shape[1]
    for t in range(scores.shape[0]):
        for j in range(0, width, LANES):
            store(scores, t * width + j, load(ends, width + j))


@exact_kernel
@bare
def add_rows(table: Array, codes: Array, scores: Array) -> None:
    for t in range(codes.size):
        _add_row(table, item(codes, t), scores, t)


@exact_kernel
def expect(
    tokens: tuple[Array, Array, Array, Array, Array],
    model: tuple[Array, Array, Array, Array],
    densities: Array,
    room: tuple[Array, Array],
    counts: tuple[Array, Array, Array],
    logs: Array,
) -> None:
    """The E step on a run of sequences: add to `counts`, and add each one's ln P to `logs`.

    `tokens`: the run's edges and weights; then, for the whole corpus, the known tags (or none) and
    the codes (columns, tokens); and where each column's rows begin in the table.
    `model`: the transitions, their factors, the ends and the table.
    `densities` (the run's tokens, states): those of the numbers, if any. They become the marginals.
    `room`: four planes (tokens, width) and a row, which take as many sequences as fit at a time.
    `counts`: of first states, of pairs, and in the table's shape.
    """
    (edges, weights, known, codes, offsets), (starts, pairs, tallies) = tokens, counts
    transitions, factors, ends, table = model
    cells, terms = room
    scores, work, marginals = cells[0], cells[1:], cells[3]
    cuts, in_logs = np.zeros(_TILE_SEQUENCES + 1, np.int64), np.empty(_TILE_SEQUENCES, np.bool_)
    stop = 0
    while (first := stop) < weights.size:
        last = min(first + _TILE_SEQUENCES, weights.size)
        while stop < last and edges[stop + 1] - edges[first] <= terms.size:
            stop += 1
            cuts[stop - first] = edges[stop] - edges[first]
        tile, a, n = cuts[: stop - first + 1], edges[first], edges[stop] - edges[first]
        clear(scores[:n], ends)
        for t in range(n):
            terms[t] = 0.0
            for j in range(densities.shape[1]):
                scores[t, j] = densities[a - edges[0] + t, j]
        for column in range(offsets.size):
            add_rows(table[offsets[column] :], codes[column, a : a + n], scores)
        restrict(scores, known[a : a + n])

        level(scores, tile, ends, terms)
        add_up(tile, terms, logs[first:])
        smooth(tile, scores, transitions, factors, work, terms, in_logs)
        add_up(tile, terms, logs[first:])
        count(tile, weights[first:], transitions, factors, work, in_logs, pairs)

        for s in range(stop - first):
            if tile[s] < tile[s + 1]:
                _add_row(marginals, tile[s], starts, 0)
        for column in range(offsets.size):
            for t in range(n):
                _add_row(marginals, t, tallies, offsets[column] + codes[column, a + t])
        for t in range(n):
            for j in range(densities.shape[1]):
                densities[a - edges[0] + t, j] = marginals[t, j]

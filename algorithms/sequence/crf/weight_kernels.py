"""Between the attributes of tokens and the table of weights.

An outcome is a tag, or a pair of tags. An attribute with weights for many outcomes has a whole row
of the table, which is added as vectors; any other has single cells. A token's terms name its rows,
from `cuts[2t]` to `cuts[2t + 1]`, and then its cells, up to `cuts[2t + 2]`, so neither loop has to
branch. `values` is empty when all are 1.
"""

import math

import numpy as np

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array
from algorithms.core.intrinsics import prefetch
from algorithms.core.jit import bare, exact_kernel, inline
from algorithms.core.simd import fma, item, load, splat, store
from algorithms.sequence.triples import LANES, TRIPLE, fma3, load3, store3

#: cuts, cells and values.
Terms = tuple[Array, Array, Array]
_LOOK_AHEAD = 64
#: The tokens whose terms are listed at once, when they are used only once.
_TILE = 128
_STEPS = np.arange(LANES, dtype=np.uint32)


@inline
def _value(values: Array, term: int) -> float:
    return item(values, term) if values.size else 1.0


@inline
def _fetch(array: Array, cells: Array, term: int, start: int, length: int) -> None:
    """The table is larger than the cache, so ask early for what a later term will need."""
    later = item(cells, min(term + _LOOK_AHEAD, cells.size - 1))
    for offset in range(start, start + length, LANES):
        prefetch(array, later + offset)


@exact_kernel
@bare
def survey(starts: Array, numbers: Array, outcomes: Array, seen: Array, counts: Array) -> None:
    """Count each attribute, and set bit `outcomes[t]` (unless -1) of its row of `seen`."""
    for t in range(outcomes.size):
        for entry in range(starts[t], starts[t + 1]):
            attribute = numbers[entry]
            if attribute >= 0:
                counts[attribute] += 1
                if outcomes[t] >= 0:
                    seen[attribute, outcomes[t] >> 3] |= 1 << (outcomes[t] & 7)


@exact_kernel
def list_terms(starts: Array, numbers: Array, amounts: Array, places: Array, most: int) -> Terms:
    """`places[attribute]` is its first cell and how many it has: up to `most`, or -1 for a row.

    The cells and the values come back with room to spare.
    """
    room = (starts[-1] - starts[0]) * most + LANES
    cuts, cells = np.empty(2 * starts.size - 1, np.int64), np.empty(room, np.uint32)
    values, steps = np.empty(room if amounts.size else 0), load(_STEPS, 0, LANES)
    cuts[0] = term = 0
    for t in range(starts.size - 1):
        for entry in range(starts[t], starts[t + 1]):
            if entry + _LOOK_AHEAD < numbers.size:
                prefetch(places, 2 * item(numbers, entry + _LOOK_AHEAD))
            attribute = item(numbers, entry)
            if attribute >= 0:
                # Written whatever it is, and kept only if it is a row: no branch to mispredict.
                cells[term] = item(places, 2 * attribute)
                if values.size:
                    values[term] = amounts[entry]
                term += item(places, 2 * attribute + 1) < 0
        cuts[2 * t + 1] = term
        for entry in range(starts[t], starts[t + 1]):
            attribute = item(numbers, entry)
            if attribute >= 0:
                # A whole vector of cells is written, and as many are kept as there are.
                first, length = item(places, 2 * attribute), max(item(places, 2 * attribute + 1), 0)
                for cell in range(0, max(length, 1), LANES):
                    store(cells, term + cell, steps + (first + cell))
                    if values.size:
                        store(values, term + cell, splat(amounts[entry]))
                term += length
        cuts[2 * t + 2] = term
    return cuts, cells, values


@exact_kernel
@bare
def score(terms: Terms, table: Array, outcomes: Array, blank: Array, scores: Array) -> None:
    """`scores[t]` = `blank` + the token's weights; `outcomes[cell]` is where a single cell goes."""
    cuts, cells, values = terms
    n_tokens, width = scores.shape
    wide = width - width % TRIPLE
    for t in range(n_tokens):
        for j in range(0, wide, TRIPLE):
            rows = load3(blank, j)
            for term in range(cuts[2 * t], cuts[2 * t + 1]):
                _fetch(table, cells, term, j, TRIPLE)
                rows = fma3(_value(values, term), load3(table, item(cells, term) + j), rows)
            store3(scores, t * width + j, rows)
        for j in range(wide, width, LANES):
            row = load(blank, j)
            for term in range(cuts[2 * t], cuts[2 * t + 1]):
                _fetch(table, cells, term, j, LANES)
                row = fma(_value(values, term), load(table, item(cells, term) + j), row)
            store(scores, t * width + j, row)
        for term in range(cuts[2 * t + 1], cuts[2 * t + 2]):
            _fetch(table, cells, term, 0, 1)
            _fetch(outcomes, cells, term, 0, 1)
            cell = item(cells, term)
            scores[t, item(outcomes, cell)] += _value(values, term) * item(table, cell)


@exact_kernel
def score_attributes(
    starts: Array,
    numbers: Array,
    amounts: Array,
    places: Array,
    most: int,
    table: Array,
    outcomes: Array,
    blank: Array,
) -> Array:
    """`list_terms`, then `score`."""
    scores = aligned(starts.size - 1, blank.size)
    for t in range(0, starts.size - 1, _TILE):
        terms = list_terms(starts[t : t + _TILE + 1], numbers, amounts, places, most)
        score(terms, table, outcomes, blank, scores[t : t + _TILE])
    return scores


@exact_kernel
@bare
def spread(terms: Terms, counts: Array, outcomes: Array, sums: Array) -> None:
    """The transpose of `score`: add `counts[t]` to the token's rows and cells of `sums`."""
    cuts, cells, values = terms
    n_tokens, width = counts.shape
    wide = width - width % TRIPLE
    for t in range(n_tokens):
        for j in range(0, wide, TRIPLE):
            rows = load3(counts, t * width + j)
            for term in range(cuts[2 * t], cuts[2 * t + 1]):
                _fetch(sums, cells, term, j, TRIPLE)
                at = item(cells, term) + j
                store3(sums, at, fma3(_value(values, term), rows, load3(sums, at)))
        for j in range(wide, width, LANES):
            row = load(counts, t * width + j)
            for term in range(cuts[2 * t], cuts[2 * t + 1]):
                _fetch(sums, cells, term, j, LANES)
                at = item(cells, term) + j
                store(sums, at, fma(_value(values, term), row, load(sums, at)))
        for term in range(cuts[2 * t + 1], cuts[2 * t + 2]):
            _fetch(sums, cells, term, 0, 1)
            _fetch(outcomes, cells, term, 0, 1)
            cell = item(cells, term)
            sums[cell] += _value(values, term) * item(counts, t * width + item(outcomes, cell))


@inline
def _adapt(cell: int, slope: float, rate: float, table: Array, memory: Array) -> None:
    at = np.uint64(cell)  # An index that cannot be negative lets a row's loop become vector code.
    slope += memory[0, at] * table[at]
    memory[1, at] += slope * slope
    table[at] -= rate * slope / math.sqrt(memory[1, at])


@exact_kernel
@bare
def descend(
    terms: Terms, counts: Array, outcomes: Array, rate: float, table: Array, memory: Array
) -> None:
    """As `spread`, but each term steps its weights against its own slope, as in AdaGrad.

    `memory[0]` is the share of the L2 penalty that one term carries. `memory[1]` sums the squared
    slopes; it is infinite for a cell that is no feature, which so stays 0.
    """
    cuts, cells, values = terms
    n_tokens, width = counts.shape
    for t in range(n_tokens):
        for term in range(cuts[2 * t], cuts[2 * t + 1]):
            value, row = _value(values, term), cells[term]
            for j in range(width):
                _adapt(row + j, value * counts[t, j], rate, table, memory)
        for term in range(cuts[2 * t + 1], cuts[2 * t + 2]):
            slope = _value(values, term) * counts[t, outcomes[cells[term]]]
            _adapt(cells[term], slope, rate, table, memory)


@exact_kernel
@bare
def place(start: int, stop: int, weights: Array, scales: Array, cells: Array, table: Array) -> None:
    """Put the optimiser's variables into the table."""
    for feature in range(start, stop):
        table[cells[feature]] = weights[feature] * scales[feature]


@exact_kernel
@bare
def collect(start: int, stop: int, sums: Array, scales: Array, cells: Array, slopes: Array) -> None:
    """The transpose of `place`, over each thread's row of `sums`."""
    for feature in range(start, stop):
        slope = 0.0
        for thread in range(sums.shape[0]):
            slope += sums[thread, cells[feature]]
        slopes[feature] = slope * scales[feature]

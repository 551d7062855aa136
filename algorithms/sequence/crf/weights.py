"""The features of a CRF, and where the weight of each lies in a table."""

from typing import NamedTuple

import numpy as np

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array, Json
from algorithms.core.saved import Saved, require
from algorithms.sequence.crf import weight_kernels as kernels
from algorithms.sequence.crf.attributes import Attributes
from algorithms.sequence.crf.weight_kernels import Terms
from algorithms.sequence.lattice import scratch
from algorithms.sequence.triples import LANES

_MAX_CELLS = 2**28
_BLOCK = 4096


def _fits(n_cells: int) -> None:
    if n_cells > _MAX_CELLS:
        raise ValueError(
            f"The model would need {n_cells:,} weights, and the limit is {_MAX_CELLS:,}. Raise "
            "min_freq, use fewer features, or turn off the all_possible_… parameters."
        )


class Layout:
    """Features as a sparse matrix of attributes by outcomes (padded tags, or pairs of them)."""

    def __init__(self, starts: Array, outcomes: Array, blank: Array) -> None:
        #: Attribute a has the features from `starts[a]` to `starts[a + 1]`.
        self.starts, self.outcomes = starts, outcomes
        #: The scores of a token with no attributes: 0, and -inf for padding.
        self.blank = blank
        lengths = np.diff(starts)
        whole = lengths > blank.size // LANES
        singles = np.where(whole, 0, lengths)
        self._most_cells = int(singles.max(initial=1))
        rows = int(whole.sum()) * blank.size
        self.size = -(-(rows + int(singles.sum())) // LANES) * LANES
        _fits(self.size)
        firsts = np.where(
            whole, (whole.cumsum() - 1) * blank.size, rows + singles.cumsum() - singles
        )
        self._places = np.column_stack([firsts, np.where(whole, -1, lengths)]).astype(np.int32)
        #: Each feature's cell of the table.
        self.cells = np.where(
            whole.repeat(lengths),
            firsts.repeat(lengths) + outcomes,
            (firsts - starts[:-1]).repeat(lengths) + np.arange(outcomes.size),
        ).astype(np.uint32)
        self._cell_outcomes = np.zeros(self.size, np.uint32)
        self._cell_outcomes[self.cells] = outcomes

    @property
    def attributes(self) -> Array:
        """The attribute of each feature."""
        return np.arange(self.starts.size - 1).repeat(np.diff(self.starts))

    def new_table(self) -> Array:
        table = aligned(self.size)
        table.fill(0.0)
        return table

    def terms(self, attributes: Attributes) -> Terms:
        cuts, cells, values = kernels.list_terms(*attributes, self._places, self._most_cells)
        return cuts, cells[: cuts[-1]].copy(), values[: cuts[-1]].copy()

    def score_once(self, attributes: Attributes, table: Array) -> Array:
        """`scores`, for tokens whose terms are not worth keeping."""
        places = self._places, self._most_cells
        return kernels.score_attributes(
            *attributes, *places, table, self._cell_outcomes, self.blank
        )

    def scores(self, terms: Terms, table: Array) -> Array:
        """(tokens, outcomes): the sum of each token's weights."""
        scores = scratch(terms[0].size // 2, self.blank.size)
        kernels.score(terms, table, self._cell_outcomes, self.blank, scores)
        return scores

    def spread(self, terms: Terms, counts: Array, sums: Array) -> None:
        """Add each token's counts of outcomes to the cells of its features."""
        kernels.spread(terms, counts.reshape(-1, self.blank.size), self._cell_outcomes, sums)

    def descend(
        self, terms: Terms, counts: Array, rate: float, table: Array, memory: Array
    ) -> None:
        """Take a stochastic step, where `counts` is the loss's slope in each token's scores."""
        slopes = counts.reshape(-1, self.blank.size)
        kernels.descend(terms, slopes, self._cell_outcomes, rate, table, memory)


def choose_features(
    attributes: Attributes, size: int, outcomes: Array, blank: Array, min_freq: int, every: bool
) -> tuple[Layout, Array]:
    """Pair each of `size` attributes with the outcomes that it was seen with, or with `every` one.

    Also returns how often each attribute occurs.
    """
    seen, counts = np.zeros((size, blank.size // 8), np.uint8), np.zeros(size)
    kernels.survey(attributes.starts, attributes.numbers, outcomes, seen, counts)
    if every:
        _fits(int((counts >= min_freq).sum()) * blank.size)
        seen[:] = np.packbits(blank == 0, bitorder="little")
    seen[counts < min_freq] = 0
    filled = np.flatnonzero(seen)
    bits = np.flatnonzero(np.unpackbits(seen.reshape(-1)[filled], bitorder="little"))
    chosen = (filled[bits >> 3] * 8 + (bits & 7)) % blank.size
    starts = np.r_[0, np.bitwise_count(seen).sum(axis=1, dtype=np.int64).cumsum()]
    return Layout(starts, chosen.astype(np.int32), blank), counts


class Weights(NamedTuple):
    """Features with their learned weights."""

    layout: Layout
    table: Array
    #: How often training saw each attribute.
    counts: Array

    @classmethod
    def of(cls, layout: Layout, values: Array, counts: Array) -> "Weights":
        table = layout.new_table()
        table[layout.cells] = values
        return cls(layout, table, counts)

    @property
    def values(self) -> Array:
        values: Array = self.table[self.layout.cells]
        return values

    def scores(self, attributes: Attributes) -> Array:
        return self.layout.score_once(attributes, self.table)

    def without_zeros(self) -> tuple["Weights", Array | None]:
        """The same scores from fewer features, and the attributes that remain if some do not."""
        values, layout = self.values, self.layout
        if values.all() and np.diff(layout.starts).all():
            return self, None
        used = values != 0
        kept, lengths = np.unique(layout.attributes[used], return_counts=True)
        smaller = Layout(np.r_[0, lengths.cumsum()], layout.outcomes[used], layout.blank)
        return Weights.of(smaller, values[used], self.counts[kept]), kept

    def of_outcomes(self, attributes: Array, outcomes: Array) -> Array:
        """The weight of each attribute (or -1) for the outcome beside it."""
        alone = Attributes(np.arange(attributes.size + 1), attributes)
        blocks = [np.empty(0)]
        for first in range(0, attributes.size, _BLOCK):
            scores = self.scores(alone.rows(first, first + _BLOCK))
            blocks.append(scores[np.arange(len(scores)), outcomes[first : first + _BLOCK]])
        return np.concatenate(blocks)

    def save(self) -> Json:
        layout, counts = self.layout, self.counts.astype(np.float32)
        features = {"starts": layout.starts, "outcomes": layout.outcomes}
        return features | {"values": self.values, "counts": counts}

    @classmethod
    def restore(cls, saved: Saved, n_attributes: int, blank: Array) -> "Weights":
        values = saved.array("values", (None,))
        starts = saved.offsets("starts", n_attributes, values.size, np.int64)
        outcomes = saved.indices("outcomes", values.shape, blank.size)
        require((blank[outcomes] == 0).all(), "'outcomes' holds a tag that the model lacks")
        require((np.abs(values) < 1e50).all(), "'values' holds an absurd weight")
        counts = saved.array("counts", (n_attributes,), np.float32).astype(np.float64)
        require((counts >= 0).all(), "'counts' holds a negative count")
        return cls.of(Layout(starts, outcomes, blank), values, counts)

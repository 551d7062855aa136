"""The loss of a CRF, -Σ ln P(y | x), and its gradient: expected less observed feature counts.

Where some tags are unknown, P sums over them, and the observed counts become the expectation over
the paths that have the known tags.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array
from algorithms.core.threads import run_blocks, run_each, thread_count
from algorithms.sequence.crf.attributes import Attributes, everywhere
from algorithms.sequence.crf.weight_kernels import Terms, collect, place
from algorithms.sequence.crf.weights import Layout
from algorithms.sequence.lattice import Chain, Lattice, Posterior
from algorithms.sequence.path_kernels import count_paths

_GRAIN = 1 << 16


class Factor(NamedTuple):
    """The features of one kind, states or transitions, in the training data."""

    layout: Layout
    #: None for transitions that are the same at every token.
    attributes: Attributes | None
    #: How often each attribute occurs.
    counts: Array
    #: What each attribute's values were multiplied by.
    units: Array

    @classmethod
    def of(cls, layout: Layout, attributes: Attributes | None, counts: Array) -> "Factor":
        """Large values are scaled down in place: no step length suits them and indicators alike."""
        units = np.ones(counts.size)
        if attributes and attributes.values.size:
            _, numbers, values = attributes
            squares = np.bincount(numbers + 1, values**2, counts.size + 1)[1:]
            units = np.maximum(squares / np.maximum(counts, 1), 1.0) ** -0.5
            values *= units[numbers]
        return cls(layout, attributes, counts, units)


class Batch(NamedTuple):
    """A run of training sequences."""

    edges: Array
    #: The true tags, with -1 for unknown.
    path: Array
    complete: bool
    weights: Array
    #: Of the states, then of the transitions.
    terms: tuple[Terms, ...]


def _terms(factor: Factor, first: int, stop: int) -> Terms:
    rows = factor.attributes.rows(first, stop) if factor.attributes else everywhere(1)
    return factor.layout.terms(rows)


def make_batches(
    factors: Sequence[Factor],
    edges: Array,
    path: Array,
    weights: Array,
    runs: Sequence[tuple[int, int]],
) -> list[Batch]:
    def make(run: tuple[int, int]) -> Batch:
        first, stop = run
        a, b = edges[first], edges[stop]
        terms = tuple(_terms(factor, a, b) for factor in factors)
        complete = bool((path[a:b] >= 0).all())
        return Batch(edges[first : stop + 1] - a, path[a:b], complete, weights[first:stop], terms)

    return run_each(make, runs)


class Likelihood:
    """Of the weights of the states, then of the transitions.

    The table holds each weight over its `units`; an optimiser's variable is that over its `scales`.
    """

    def __init__(self, factors: Sequence[Factor], batches: list[Batch]) -> None:
        self.layouts, self.batches = [factor.layout for factor in factors], batches
        self._shared = factors[1].attributes is None
        self.counts = [factor.counts for factor in factors]
        states, transitions = self.layouts
        self.cells = np.concatenate([states.cells, transitions.cells + np.uint32(states.size)])
        self.scales = np.ones(self.cells.size)
        self.table = aligned(states.size + transitions.size)
        self.table.fill(0.0)
        self.units = self.by_feature([factor.units for factor in factors])
        # A thread must clear and add up a whole table of sums, so it needs as many terms to pay.
        n_terms = sum(cells.size for batch in batches for _, cells, _ in batch.terms)
        n_threads = min(thread_count(), len(batches), 2 + n_terms // max(self.table.size, 1))
        self._sums = aligned(n_threads, self.table.size)

    def by_feature(self, parts: Sequence[Array]) -> Array:
        """From a number for each attribute of each factor, that of each feature's attribute."""
        lengths = (np.diff(layout.starts) for layout in self.layouts)
        return np.concatenate(list(map(np.repeat, parts, lengths)))

    def halves(self, table: Array) -> tuple[Array, Array]:
        return table[: self.layouts[0].size], table[self.layouts[0].size :]

    def chain(self, batch: Batch) -> Chain:
        width = self.layouts[0].blank.size
        scores = self.layouts[1].scores(batch.terms[1], self.halves(self.table)[1])
        return Chain(scores.reshape(len(scores), scores.shape[1] // width, width))

    def slopes(self, batch: Batch, chain: Chain) -> tuple[float, tuple[Array, Array]]:
        """A batch's loss, and its derivatives in the lattice's scores and transitions."""
        lattice = Lattice(self.layouts[0].scores(batch.terms[0], self.table), chain, batch.edges)
        free, weights = Posterior(lattice), batch.weights
        if batch.complete:
            logs = free.log_probabilities(batch.path)
            tags, pairs = free.counts(weights)
            count_paths(batch.edges, batch.path, -weights, tags, pairs)
        else:
            logs = -free.log_partitions()
            lattice.restrict(batch.path)
            clamped = Posterior(lattice)
            logs += clamped.log_partitions()
            tags, pairs = map(np.subtract, free.counts(weights), clamped.counts(weights))
        return -float(logs @ weights), (tags, pairs)

    def spread(self, batch: Batch, counts: Sequence[Array], sums: Array) -> None:
        parts = zip(self.layouts, batch.terms, counts, self.halves(sums), strict=True)
        for layout, terms, own, half in parts:
            layout.spread(terms, own, half)

    def set_weights(self, variables: Array) -> None:
        arrays = variables, self.scales, self.cells, self.table
        run_blocks(place, variables.size, *arrays, grain=_GRAIN)

    def evaluate(self, batches: Sequence[Batch], gradient: Array) -> float:
        """The loss of some batches at the weights in the table; overwrites `gradient`."""
        shared = self.chain(batches[0]) if self._shared else None
        n_threads = len(self._sums)

        def work(thread: int) -> float:
            # Each thread has its own sums and a fixed share, so the result is always the same.
            sums, loss = self._sums[thread], 0.0
            sums.fill(0.0)
            for batch in batches[thread::n_threads]:
                part, counts = self.slopes(batch, shared or self.chain(batch))
                self.spread(batch, counts, sums)
                loss += part
            return loss

        loss = sum(run_each(work, range(n_threads)))
        arrays = self._sums, self.scales, self.cells, gradient
        run_blocks(collect, gradient.size, *arrays, grain=_GRAIN)
        return loss

    def __call__(self, variables: Array, gradient: Array) -> float:
        self.set_weights(variables)
        return self.evaluate(self.batches, gradient)

    def observed(self, batches: Sequence[Batch]) -> Array:
        """The sum of each feature along the known tags."""
        sums, width = np.zeros(self.table.size), self.layouts[0].blank.size
        for batch in batches:
            n_tags = self.layouts[1].blank.size // width
            tags = np.zeros((batch.path.size, width))
            pairs = np.zeros((batch.terms[1][0].size // 2, n_tags, width))
            count_paths(batch.edges, batch.path, batch.weights, tags, pairs)
            self.spread(batch, (tags, pairs), sums)
        counts: Array = sums[self.cells]
        return counts

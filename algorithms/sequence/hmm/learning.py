"""Estimate λ = (A, B, π): by counting where the states are known, and by Baum-Welch where not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from algorithms.core.arrays import Array, plain
from algorithms.core.threads import run_each, thread_count
from algorithms.mixture.gaussians import Moments
from algorithms.mixture.starts import starting_gaussians
from algorithms.sequence.corpus import batches, tag_pairs
from algorithms.sequence.hmm import kernels
from algorithms.sequence.hmm.distributions import NO_PRIOR, estimated, log_prior
from algorithms.sequence.hmm.emissions import Categorical, Emission, Normal, Spelling, complete_rows
from algorithms.sequence.hmm.vocabulary import Vocabulary
from algorithms.sequence.lattice import Chain, scratch, width_of

#: The cells (tokens times states) that are worth a thread, and the most in a run of sequences.
_THREAD_CELLS, _RUN_CELLS = 1 << 15, 1 << 17
#: The E step takes whole sequences until it has this many cells, which stay in the nearest cache.
_TILE_CELLS = 1 << 10
_NO_DENSITIES = np.empty((0, 0))

Runs = list[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Model:
    start: Array
    transitions: Array
    categoricals: Sequence[Categorical]
    normal: Normal | None
    #: Each state's share of the training tokens.
    shares: Array
    #: Of first states, and of pairs.
    priors: tuple[Array, Array] = (NO_PRIOR, NO_PRIOR)

    @classmethod
    def even(
        cls, k: int, vocabularies: Sequence[Vocabulary], normal: Normal | None, alpha: float
    ) -> Self:
        """A model in which all states are alike, and `alpha` is added to every count."""
        start, prior = np.full(k, 1 / k), np.full(1, float(alpha))
        columns = [
            Categorical(one, np.full((k, one.unseen + 1), 1 / (one.unseen + 1)), prior)
            for one in vocabularies
        ]
        return cls(start, np.full((k, k), 1 / k), columns, normal, start, (prior, prior))

    @property
    def emissions(self) -> list[Emission]:
        return [*self.categoricals, *([self.normal] if self.normal else [])]

    @cached_property
    def chain(self) -> Chain:
        table = kernels.chain_table(self.start, self.transitions)
        return Chain(table[None, :-2], table[-2:])

    def blank_scores(self, n_tokens: int) -> Array:
        scores = scratch(n_tokens, self.chain.width)
        kernels.clear(scores, self.chain.ends)
        return scores

    def log_prior(self) -> float:
        chain = log_prior(self.priors[0], self.start) + log_prior(self.priors[1], self.transitions)
        return chain + sum(log_prior(one.prior, one.probabilities) for one in self.categoricals)


class Counts(NamedTuple):
    """Real or expected counts, each in the shape of its probabilities."""

    start: Array
    pairs: Array
    symbols: Sequence[Array]
    moments: Moments | None


def _workspace(lengths: Array, runs: Runs, width: int) -> tuple[Array, Array]:
    """Four planes and a row, for a tile of short sequences or the longest one of some runs."""
    room = max(_TILE_CELLS // width, *(int(lengths[first:stop].max()) for first, stop in runs))
    return scratch(4, room, width), np.empty(room)


class Learner:
    """The E and M steps on one training set."""

    def __init__(
        self,
        edges: Array,
        path: Array,
        weights: Array,
        columns: Sequence[Array],
        readings: Array | None,
        model: Model,
    ) -> None:
        """`columns` holds the codes for each of the model's categorical emissions."""
        self.edges, self.path, self.weights, self.readings = edges, path, weights, readings
        self.codes = columns[0][None] if len(columns) == 1 else np.array(columns, np.int64, ndmin=2)
        #: The columns' tables are laid end to end, and these are their edges.
        self._rows = [0, *accumulate(one.vocabulary.unseen + 2 for one in model.categoricals)]
        self._offsets = np.array(self._rows[:-1], np.int64)
        lengths, width = edges[1:] - edges[:-1], width_of(model.start.size)
        self._size, cells = float(weights @ lengths), int(edges[-1]) * width
        n_threads = max(1, min(thread_count(), cells // _THREAD_CELLS))
        n_runs = n_threads * math.ceil(cells / (n_threads * _RUN_CELLS))
        runs = batches(edges, math.ceil(edges[-1] / n_runs))
        # Each thread has its own counts and a fixed share, so the result is always the same.
        shares = (runs[thread::n_threads] for thread in range(min(n_threads, len(runs))))
        self._shares = [(own, _workspace(lengths, own, width)) for own in shares]

    def count(self, model: Model) -> Counts:
        """The counts along the known tags."""
        k, edges, path = model.start.size, self.edges, self.path
        amounts, known = np.repeat(self.weights, np.diff(edges)) * (path >= 0), np.maximum(path, 0)
        firsts, steps = edges[:-1][edges[1:] > edges[:-1]], tag_pairs(path, edges, k)
        pairs = np.bincount(steps[steps >= 0], amounts[steps >= 0], k * k).astype(np.float64)
        symbols = [
            np.bincount(codes * k + known, amounts, (stop - first) * k).reshape(-1, k)[:-1].T
            for codes, (first, stop) in zip(self.codes, pairwise(self._rows), strict=False)
        ]
        moments = None
        if model.normal and self.readings is not None:
            states = np.zeros((path.size, k))
            states[np.arange(path.size), known] = amounts
            moments = model.normal.moments(self.readings, states)
        start = np.bincount(known[firsts], amounts[firsts], k)
        return Counts(start, pairs.reshape(k, k), symbols, moments)

    def expect(self, model: Model) -> tuple[float, Counts]:
        """The E step: the log-likelihood (with the prior) for each token, and expected counts."""
        chain, k, normal, readings = model.chain, model.start.size, model.normal, self.readings
        tables = [one.table for one in model.categoricals] or [chain.ends]
        table = tables[0] if len(tables) == 1 else np.concatenate(tables)
        parts, logs = (
            (chain.transitions, chain.factors, chain.ends, table),
            np.zeros(self.weights.size),
        )

        def work(share: tuple[Runs, tuple[Array, Array]]) -> tuple[Array, list[Moments]]:
            runs, room = share
            sums, moments = np.zeros((1 + k + self._rows[-1], chain.width)), []
            counts = sums[:1], sums[None, 1 : 1 + k], sums[1 + k :]
            for first, stop in runs:
                edges, densities = self.edges[first : stop + 1], _NO_DENSITIES
                if normal and readings is not None:
                    densities = normal.log_densities(readings[edges[0] : edges[-1]])
                tokens = edges, self.weights[first:stop], self.path, self.codes, self._offsets
                kernels.expect(tokens, parts, densities, room, counts, logs[first:stop])
                if normal and readings is not None:
                    moments.append(normal.moments(readings[edges[0] : edges[-1]], densities))
            return sums, moments

        (sums, moments), *others = run_each(work, self._shares)
        for more, further in others:
            sums += more
            moments += further
        if not math.isfinite(value := float(logs @ self.weights)):
            raise ValueError(
                f"Sequence {np.isfinite(logs).argmin()} has probability 0 under the starting "
                "parameters; remove their zeros, or raise alpha."
            )
        symbols = [sums[1 + k + a : k + b, :k].T for a, b in pairwise(self._rows)]
        pooled = Moments.pooled(moments, normal.gaussians.form) if normal else None
        counts = Counts(sums[0, :k], sums[1 : 1 + k, :k], symbols, pooled)
        return (value + model.log_prior()) / self._size, counts


def maximise(model: Model, counts: Counts) -> Model:
    """The M step. A state that is never left keeps its row, and a given 0 stays 0."""
    return Model(
        estimated(counts.start, model.start, model.priors[0]),
        estimated(counts.pairs, model.transitions, model.priors[1]),
        list(map(Categorical.refit, model.categoricals, counts.symbols)),
        model.normal.refit(counts.moments) if model.normal and counts.moments else None,
        estimated(counts.start + counts.pairs.sum(axis=0), model.shares),
        model.priors,
    )


def counted(blank: Model, learner: Learner, spelling: bool, tag_weight: float) -> Model:
    """The estimate from the known tags.

    Its priors hold those counts `tag_weight` - 1 times more, so that Baum-Welch, which goes on
    from it, cannot give a tag a new meaning to suit the untagged tokens.
    """
    counts, columns = learner.count(blank), list(blank.categoricals)
    if spelling and columns and (first := columns[0]).holds_words:
        guesses = Spelling.of(first.vocabulary, counts.symbols[0].T[:-1])
        columns[0] = replace(first, spelling=guesses, prior=guesses.prior(first.vocabulary))
    model = maximise(replace(blank, categoricals=columns), counts)
    if tag_weight == 1:
        return model

    def held(prior: Array, real: Array) -> Array:
        return plain(tag_weight * prior + (tag_weight - 1) * real)

    columns = [
        replace(one, prior=held(one.prior, real))
        for one, real in zip(model.categoricals, counts.symbols, strict=True)
    ]
    priors = held(model.priors[0], counts.start), held(model.priors[1], counts.pairs)
    return replace(model, categoricals=columns, priors=priors)


def drawn(blank: Model, learner: Learner, random: np.random.Generator) -> Model:
    """A random start: symbols near their overall frequencies, and Gaussians from k-means++."""
    k, columns, normal = blank.start.size, [], blank.normal
    for one, codes in zip(blank.categoricals, learner.codes, strict=False):
        counts = np.bincount(codes, minlength=one.vocabulary.unseen + 2)[:-1]
        columns.append(one.refit(counts * random.exponential(size=(k, counts.size))))
    if normal and normal.scatter and learner.readings is not None:
        form = normal.gaussians.covariance_type
        rows = learner.readings[complete_rows(learner.readings)]
        _, gaussians = starting_gaussians(rows, None, k, form, normal.scatter, random)
        normal = replace(normal, gaussians=gaussians)
    transitions = random.dirichlet(np.full(k, 2.0), k)
    return replace(blank, transitions=transitions, categoricals=columns, normal=normal)

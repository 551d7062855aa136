"""Estimate λ = (A, B, π): by counting where the states are known, and by Baum-Welch where not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.threads import run_each, thread_count
from algorithms.mixture.starts import starting_gaussians
from algorithms.sequence.corpus import Corpus, batches, tag_pairs
from algorithms.sequence.hmm.emissions import (
    Categorical,
    Emission,
    Spelling,
    complete_rows,
    log_prior,
    logarithm,
    normalised,
)
from algorithms.sequence.lattice import Chain, Lattice, Posterior, padded, scratch, width_of
from algorithms.sequence.tagger import BATCH_CELLS


@dataclass(frozen=True, eq=False)
class Model:
    start: Array
    transitions: Array
    emissions: Sequence[Emission]
    #: Each state's share of the training tokens.
    shares: Array
    #: Imaginary counts of first states and of pairs, which are added to the real ones.
    priors: tuple[Any, Any] = (0.0, 0.0)

    @cached_property
    def chain(self) -> Chain:
        ends = np.array([logarithm(self.start), np.zeros(self.start.size)])
        return Chain(padded(logarithm(self.transitions)[None]), padded(ends))

    def blank_scores(self, n_tokens: int) -> Array:
        scores = scratch(n_tokens, self.chain.width)
        scores.fill(0.0)
        scores[:, self.start.size :] = -np.inf
        return scores


class Counts(NamedTuple):
    """Real or expected counts: of first states, of pairs, and each emission's tallies."""

    start: Array
    pairs: Array
    tallies: Sequence[Sequence[Array]]


#: Takes a run of sequences and its tokens; gives a log-likelihood, and counts of states and pairs.
_Counter = Callable[[slice, slice], tuple[float, Array, Array]]


class Learner:
    """The E and M steps on one training set."""

    def __init__(self, corpus: Corpus, path: Array, weights: Array | None, model: Model) -> None:
        self.edges, self.path, self.weights = corpus.edges, path, weights
        self.observations = [emission.read(corpus) for emission in model.emissions]
        self.n_states = model.start.size
        self._runs = batches(corpus.edges, BATCH_CELLS // width_of(self.n_states))
        lengths = np.diff(corpus.edges)
        self._shares = np.ones(len(corpus)) if weights is None else weights
        self._size, self._clamped = float(self._shares @ lengths), bool((path >= 0).any())

    def _gather(self, model: Model, count: _Counter) -> tuple[float, Counts]:
        n_threads, k = min(thread_count(), len(self._runs)), self.n_states
        tallies = [emission.tallies(self.path.size, n_threads) for emission in model.emissions]

        def work(thread: int) -> tuple[float, Array, Array]:
            value, start, pairs = 0.0, np.zeros(k), np.zeros((k, k))
            for first, stop in self._runs[thread::n_threads]:
                edges = self.edges[first : stop + 1]
                tokens = slice(edges[0], edges[-1])
                part, states, steps = count(slice(first, stop), tokens)
                value += part
                start += states[edges[:-1][edges[1:] > edges[:-1]] - edges[0], :k].sum(axis=0)
                pairs += steps[0, :, :k]
                for emission, seen, own in zip(
                    model.emissions, self.observations, tallies, strict=True
                ):
                    emission.tally(seen, tokens, states, own[thread])
            return value, start, pairs

        values, starts, pairs = zip(*run_each(work, range(n_threads)), strict=True)
        return sum(values), Counts(reduce(add, starts), reduce(add, pairs), tallies)

    def _edges(self, sequences: slice) -> Array:
        edges: Array = (
            self.edges[sequences.start : sequences.stop + 1] - self.edges[sequences.start]
        )
        return edges

    def count(self, model: Model) -> Counts:
        """The counts along the known tags."""
        k, width = self.n_states, width_of(self.n_states)

        def known(sequences: slice, tokens: slice) -> tuple[float, Array, Array]:
            edges, path = self._edges(sequences), self.path[tokens]
            amounts = np.repeat(self._shares[sequences], np.diff(edges)) * (path >= 0)
            states = np.zeros((path.size, width))
            states[np.arange(path.size), path] = amounts
            steps = tag_pairs(path, edges, k)
            pairs = np.bincount(steps[steps >= 0], amounts[steps >= 0], k * k)
            return 0.0, states, pairs.reshape(1, k, k)

        return self._gather(model, known)[1]

    def expect(self, model: Model) -> tuple[float, Counts]:
        """The E step: the log-likelihood (with the prior) for each token, and expected counts."""

        def expected(sequences: slice, tokens: slice) -> tuple[float, Array, Array]:
            scores = model.blank_scores(tokens.stop - tokens.start)
            for emission, seen in zip(model.emissions, self.observations, strict=True):
                emission.score(seen[tokens], scores)
            lattice = Lattice(scores, model.chain, self._edges(sequences))
            if self._clamped:
                lattice.restrict(self.path[tokens])
            posterior = Posterior(lattice)
            logs = posterior.log_partitions()
            if not np.isfinite(logs).all():
                raise ValueError(
                    f"Sequence {sequences.start + np.isfinite(logs).argmin()} has probability 0 "
                    "under the starting parameters; remove their zeros, or raise alpha."
                )
            weights = None if self.weights is None else self.weights[sequences]
            return float(logs @ self._shares[sequences]), *posterior.counts(weights)

        value, counts = self._gather(model, expected)
        value += sum(map(log_prior, model.priors, (model.start, model.transitions)))
        return (value + sum(one.log_prior() for one in model.emissions)) / self._size, counts

    def maximise(self, model: Model, counts: Counts) -> Model:
        """The M step. A state that is never left keeps its row, and a given 0 stays 0."""
        parts = zip(model.emissions, self.observations, counts.tallies, strict=True)
        starts, pairs = model.priors
        return Model(
            normalised(counts.start + starts * (model.start > 0), model.start),
            normalised(counts.pairs + pairs * (model.transitions > 0), model.transitions),
            [emission.refit(seen, tallies) for emission, seen, tallies in parts],
            normalised(counts.start + counts.pairs.sum(axis=0), model.shares),
            model.priors,
        )


def counted(blank: Model, learner: Learner, spelling: bool, tag_weight: float) -> Model:
    """The estimate from the known tags.

    Its priors hold those counts `tag_weight` - 1 times more, so that Baum-Welch, which goes on
    from it, cannot give a tag a new meaning to suit the untagged tokens.
    """
    counts, (first, *others) = learner.count(blank), blank.emissions
    if spelling and isinstance(first, Categorical) and first.holds_words:
        guesses = Spelling.of(first.vocabulary, first.counts(counts.tallies[0]).T[:-1])
        first = replace(first, spelling=guesses, prior=guesses.prior(first.vocabulary))
    model = learner.maximise(replace(blank, emissions=[first, *others]), counts)

    def held(prior: Any, real: Array) -> Array:
        imaginary: Array = tag_weight * prior + (tag_weight - 1) * real
        return imaginary

    emissions = [
        replace(one, prior=held(one.prior, one.counts(tallies)))
        if isinstance(one, Categorical)
        else one
        for one, tallies in zip(model.emissions, counts.tallies, strict=True)
    ]
    priors = held(model.priors[0], counts.start), held(model.priors[1], counts.pairs)
    return replace(model, emissions=emissions, priors=priors)


def drawn(blank: Model, learner: Learner, random: np.random.Generator) -> Model:
    """A random start: symbols near their overall frequencies, and Gaussians from k-means++."""
    k = blank.start.size
    emissions: list[Emission] = []
    for emission, seen in zip(blank.emissions, learner.observations, strict=True):
        if isinstance(emission, Categorical):
            counts = np.bincount(seen, minlength=emission.vocabulary.unseen + 2)[:-1]
            rows = counts * random.exponential(size=(k, counts.size)) + emission.prior
            emissions.append(
                replace(emission, probabilities=normalised(rows, emission.probabilities))
            )
        else:
            assert emission.scatter is not None
            form, rows = emission.gaussians.covariance_type, seen[complete_rows(seen)]
            _, gaussians = starting_gaussians(rows, None, k, form, emission.scatter, random)
            emissions.append(replace(emission, gaussians=gaussians))
    return replace(blank, transitions=random.dirichlet(np.full(k, 2.0), k), emissions=emissions)

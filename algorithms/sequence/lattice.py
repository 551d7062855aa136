"""The lattice of tags that HMM and CRF share.

Both give a path y the probability exp(Σ scoreₜ(yₜ) + Σ transitionₜ(yₜ₋₁, yₜ)) / Z. The lattice sees
only those scores, and finds Z and the marginals (forward-backward), the best path (Viterbi) and the
n best.
"""

import heapq
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array
from algorithms.sequence import lattice_kernels as kernels
from algorithms.sequence.count_kernels import count
from algorithms.sequence.path_kernels import score_paths, trace, viterbi
from algorithms.sequence.triples import LANES

_MILD = 100.0
_NO_FACTORS = np.empty((0, 0, 0, 0))


def width_of(n_tags: int) -> int:
    """The length of a row of tags, padded to whole vectors."""
    return -(-n_tags // LANES) * LANES


def scratch(*shape: int) -> Array:
    """An empty array for one use; aligning a small one would cost more than it saves."""
    return np.empty(shape) if shape[-2] < 256 else aligned(*shape)


def padded(logs: Array, fill: float = -np.inf) -> Array:
    """A copy whose last axis, the tags, is as wide as the kernels want it."""
    wide = aligned(*logs.shape[:-1], width_of(logs.shape[-1]))
    wide[..., : logs.shape[-1]] = logs
    wide[..., logs.shape[-1] :] = fill
    return wide


class Chain:
    """The scores of a path that belong to no single token's tag. They never change."""

    def __init__(self, transitions: Array, ends: Array | None = None) -> None:
        #: (1 or tokens, previous tag, padded tag).
        self.transitions = transitions
        _, self.n_tags, self.width = transitions.shape
        #: (2, padded tag): for the first tag and for the last.
        self.ends = np.zeros((2, self.width)) if ends is None else ends
        self._sums: dict[Chain, Chain] = {}

    def plus(self, other: "Chain | None") -> "Chain":
        if other is None:
            return self
        if other not in self._sums:
            both = np.add(self.transitions, other.transitions, aligned(*self.transitions.shape))
            self._sums[other] = Chain(both, self.ends + other.ends)
        return self._sums[other]

    @cached_property
    def factors(self) -> Array:
        return kernels.factorise(self.transitions)

    @cached_property
    def mixes(self) -> bool:
        """Whether every step is mild. No path can then win after it has underflowed."""
        return bool((np.abs(self.transitions[..., : self.n_tags]) < _MILD).all())

    def into(self, tokens: slice | Array) -> Array:
        """The matrices that lead into some tokens, in a shape that broadcasts against them."""
        return self.transitions[tokens] if len(self.transitions) > 1 else self.transitions

    def along(self, path: Array, edges: Array) -> Array:
        """The score of the step into each token of a path; for a first token, that of starting."""
        matrices = np.arange(path.size) if len(self.transitions) > 1 else 0
        steps: Array = self.transitions[matrices, np.roll(path, 1), path]
        firsts = edges[:-1][edges[1:] > edges[:-1]]
        steps[firsts] = self.ends[0, path[firsts]]
        return steps


class Lattice:
    """The paths through some sequences. It takes over `scores` (tokens, padded tags)."""

    def __init__(self, scores: Array, chain: Chain, edges: Array) -> None:
        self.scores, self.chain, self.edges = scores, chain, edges
        #: Each token's best score, which is taken out of `scores` so that exp cannot overflow.
        self.peaks = np.zeros(len(scores))
        kernels.level(scores, edges, chain.ends, self.peaks)

    def restrict(self, known: Array) -> None:
        """Keep only the paths that have each known tag (-1 is unknown)."""
        kernels.restrict(self.scores, known)
        kernels.level(self.scores, self.edges, np.zeros_like(self.chain.ends), self.peaks)

    def viterbi(self, *, last: bool = False) -> tuple[Array, Array]:
        """The best path, and δ less the running sum of the peaks. -1 stands for no path.

        If this is the `last` use of the lattice, δ takes the place of the scores.
        """
        path = np.empty(len(self.scores), np.int32)
        delta = self.scores if last else scratch(*self.scores.shape)
        viterbi(self.edges, self.scores, self.chain.transitions, delta, path)
        return path, delta

    def log_partitions(self) -> Array:
        """ln Z of each sequence, by the forward algorithm. It uses up the scores."""
        if not self.chain.mixes:
            return Posterior(self).log_partitions()
        log_scales = np.empty(len(self.scores))
        kernels.forward_alone(self.edges, self.scores, self.chain.factors, log_scales)
        return _by_sequence(self.edges, self.peaks, log_scales)

    def ranked_paths(self, delta: Array, sequence: int, n: int) -> Iterator[tuple[Array, float]]:
        """The n best paths of a sequence, each with how far its score is below the best.

        Any path leaves a better one at one token, keeps that path's tags after the token, and takes
        Viterbi's best way before it. So each path found offers its detours to a heap.
        """
        first, stop = self.edges[sequence : sequence + 2].tolist()
        chain = Chain(self.chain.into(slice(first, stop)))
        delta = delta[first:stop]
        path, free, gap = np.empty(stop - first, np.int32), stop - first, 0.0
        heap: list[tuple[float, int, int, int, Array]] = []
        tag = -1
        for rank in range(n):
            trace(np.array([0, free]), delta, chain.transitions, tag, path)
            yield path, gap
            for cost, token, other in _detours(delta, chain, path, free, n - rank - 1):
                heapq.heappush(heap, (gap + cost, rank, token, other, path))
            if not heap:
                return
            gap, _, free, tag, parent = heapq.heappop(heap)
            path = parent.copy()
            path[free] = tag


def _by_sequence(edges: Array, *terms: Array) -> Array:
    sums = np.zeros(edges.size - 1)
    for part in terms:
        kernels.add_up(edges, part, sums)
    return sums


def _detours(
    delta: Array, chain: Chain, path: Array, free: int, most: int
) -> Iterator[tuple[float, int, int]]:
    """The cheapest ways to change one of the first `free` tags of a path: cost, token and tag."""
    through = delta[:free, : chain.n_tags].copy()
    later = np.arange(1, min(free + 1, path.size))
    matrices = later if len(chain.transitions) > 1 else 0
    through[: later.size] += chain.transitions[matrices, :, path[later]]
    own = np.arange(free), path[:free]
    costs = through[own][:, None] - through
    costs[own] = np.inf
    flat = costs.reshape(-1)
    for cell in np.argpartition(flat, most)[:most] if most < flat.size else range(flat.size):
        if flat[cell] < np.inf:
            yield float(flat[cell]), int(cell) // chain.n_tags, int(cell) % chain.n_tags


class Posterior:
    """The result of forward-backward on a lattice.

    The recursions are scaled products. A sequence whose range is too wide for them is done again
    in logarithms (as all are, given `in_logs`); then its rows of `ahead`, α and β are logarithms.
    """

    def __init__(self, lattice: Lattice, *, in_logs: bool = False, beta: bool = False) -> None:
        self.lattice = lattice
        scores, edges, chain = lattice.scores, lattice.edges, lattice.chain
        #: `ahead`, α, β if it is asked for, and the marginals; each (tokens, padded tags).
        self.work = scratch(3 + beta, *scores.shape)
        #: With the peaks, they add up to ln Z.
        self.log_scales = np.empty(len(scores))
        self.in_logs = np.empty(edges.size - 1, np.bool_)
        steps = chain.transitions, _NO_FACTORS if in_logs else chain.factors
        kernels.smooth(edges, scores, *steps, self.work, self.log_scales, self.in_logs)

    @property
    def alpha(self) -> Array:
        """P(tag | the tokens so far)."""
        rows: Array = self.work[1]
        return rows

    @property
    def marginals(self) -> Array:
        """P(tag | all the tokens); 0 in a sequence that has no path."""
        rows: Array = self.work[-1]
        return rows

    def log_partitions(self) -> Array:
        """ln Z of each sequence; -inf if it has no path."""
        return _by_sequence(self.lattice.edges, self.lattice.peaks, self.log_scales)

    def log_probabilities(self, path: Array) -> Array:
        """The log-probability of each sequence's part of `path`; not finite if it is impossible."""
        lattice, logs = self.lattice, np.empty(self.in_logs.size)
        transitions = lattice.chain.transitions
        score_paths(lattice.edges, lattice.scores, transitions, self.log_scales, path, logs)
        return logs

    def counts(self, weights: Array) -> tuple[Array, Array]:
        """The expected counts of tags, and of pairs in the transitions' shape. Call it last."""
        chain, pairs = self.lattice.chain, np.zeros(self.lattice.chain.transitions.shape)
        steps = chain.transitions, chain.factors
        count(self.lattice.edges, weights, *steps, self.work, self.in_logs, pairs)
        return self.marginals, pairs

"""The lattice of tags that HMM and CRF share.

Both give a path y the probability exp(Σ scoreₜ(yₜ) + Σ transitionₜ(yₜ₋₁, yₜ)) / Z. The lattice sees
only those scores, and finds Z and the marginals (forward-backward), the best path (Viterbi) and the
n best.
"""

import heapq
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from algorithms.core.alignment import aligned
from algorithms.core.arrays import Array
from algorithms.sequence import lattice_kernels as kernels
from algorithms.sequence.lattice_kernels import LANES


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


def _exponentiate(logs: Array, powers: Array) -> Array:
    kernels.exponentiate(logs.ravel(), powers.ravel())
    return powers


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
    def extreme(self) -> bool:
        """Whether a transition is too strong for the scaled recursions."""
        return not self.transitions.max(initial=0.0) < 100

    @cached_property
    def factors(self) -> tuple[Array, Array]:
        """The matrices M = exp(transitions), and their transposes."""
        factors = _exponentiate(self.transitions, aligned(*self.transitions.shape))
        return factors, padded(factors[..., : self.n_tags].transpose(0, 2, 1), 0.0)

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
        others = known[:, None] != np.arange(self.chain.width)
        self.scores[others & (known >= 0)[:, None]] = -np.inf
        kernels.level(self.scores, self.edges, np.zeros_like(self.chain.ends), self.peaks)

    def best_scores(self) -> Array:
        """Viterbi's δ, less the running sum of the peaks."""
        delta = scratch(*self.scores.shape)
        kernels.viterbi(self.edges, self.scores, self.chain.transitions, delta)
        return delta

    def best_path(self, delta: Array) -> Array:
        path = np.empty(len(delta), np.int32)
        kernels.trace(self.edges, delta, self.chain.transitions, -1, path)
        return path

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
            kernels.trace(np.array([0, free]), delta, chain.transitions, tag, path)
            yield path, gap
            for cost, token, other in _detours(delta, chain, path, free, n - rank - 1):
                heapq.heappush(heap, (gap + cost, rank, token, other, path))
            if not heap:
                return
            gap, _, free, tag, parent = heapq.heappop(heap)
            path = parent.copy()
            path[free] = tag


def _detours(
    delta: Array, chain: Chain, path: Array, free: int, count: int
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
    for cell in np.argpartition(flat, count)[:count] if count < flat.size else range(flat.size):
        if flat[cell] < np.inf:
            yield float(flat[cell]), int(cell) // chain.n_tags, int(cell) % chain.n_tags


class Posterior:
    """The result of forward-backward on a lattice.

    The recursions are scaled products. A sequence whose range is too wide for them is done again
    in logarithms (as all are, given `in_logs`); then its rows of `ahead`, α and β are logarithms.
    """

    def __init__(self, lattice: Lattice, *, in_logs: bool = False) -> None:
        self.lattice = lattice
        scores, edges = lattice.scores, lattice.edges
        self.work = work = scratch(4, *scores.shape)
        #: Each (tokens, padded tags). α sums to 1: it is P(tag | the tokens so far).
        self.ahead, self.alpha, self.beta, self.marginals = work[0], work[1], work[2], work[3]
        #: With the peaks, they add up to ln Z.
        self.log_scales = np.empty(len(scores))
        self.in_logs = np.empty(edges.size - 1, np.bool_)
        if in_logs := in_logs or lattice.chain.extreme:
            self.in_logs[:] = True
        else:
            factors, reverse = lattice.chain.factors
            _exponentiate(scores, self.ahead)
            kernels.forward(edges, self.ahead, factors, self.alpha, self.log_scales)
            in_logs = kernels.backward(edges, reverse, self.work, self.log_scales, self.in_logs) > 0
        self._redone = np.c_[edges[:-1], edges[1:]][self.in_logs].tolist() if in_logs else []
        for first, stop in self._redone:
            self._recurse_in_logs(first, stop)

    def _recurse_in_logs(self, first: int, stop: int) -> None:
        scores, transitions = self.lattice.scores, self.lattice.chain.transitions
        kernels.recurse_in_logs(first, stop, scores, transitions, self.work, self.log_scales)
        possible = np.isfinite(self.log_scales[first:stop]).all()
        joint = self.alpha[first:stop] + self.beta[first:stop]
        self.marginals[first:stop] = softmax(joint, axis=1) if possible else 0.0

    def log_partitions(self) -> Array:
        """ln Z of each sequence; -inf if it has no path."""
        edges, terms = self.lattice.edges, self.log_scales + self.lattice.peaks
        sums = np.add.reduceat(np.append(terms, 0.0), edges)[:-1]
        return np.where(edges[1:] > edges[:-1], sums, 0.0)

    def log_probabilities(self, path: Array) -> Array:
        """The log-probability of each sequence's part of `path`; not finite if it is impossible."""
        lattice, logs = self.lattice, np.empty(self.in_logs.size)
        transitions = lattice.chain.transitions
        kernels.score_paths(lattice.edges, lattice.scores, transitions, self.log_scales, path, logs)
        return logs

    def counts(self, weights: Array | None = None) -> tuple[Array, Array]:
        """The expected counts of tags, and of pairs in the transitions' shape. Call it last."""
        chain, n_tags = self.lattice.chain, self.lattice.chain.n_tags
        logged = self._counts_in_logs(weights) if self._redone else None
        if weights is not None:
            by_token = np.repeat(weights, np.diff(self.lattice.edges))[:, None]
            self.marginals *= by_token
            self.ahead *= by_token
        # P(i, j at t) = αₜ₋₁(i) M(i, j) aheadₜ(j). A shared M comes out of the sum over tokens.
        if len(chain.transitions) == 1:
            pairs: Array = (self.alpha[:-1].T @ self.ahead[1:])[None, :n_tags]
        else:
            pairs = np.roll(self.alpha, 1, axis=0)[:, :n_tags, None] * self.ahead[:, None]
        pairs *= chain.factors[0]
        return self.marginals, pairs if logged is None else pairs + logged

    def _counts_in_logs(self, weights: Array | None) -> Array:
        """The pair counts of the sequences that are in logarithms, whose rows are then cleared."""
        chain = self.lattice.chain
        pairs = np.zeros_like(chain.transitions)
        block = max(1, 2**18 // pairs[0].size)
        shares = np.ones(len(self._redone)) if weights is None else weights[self.in_logs]
        for (first, stop), weight in zip(self._redone, shares, strict=True):
            for a, b in pairwise([*range(first + 1, stop, block), stop]):
                logs = self.alpha[a - 1 : b - 1, : chain.n_tags, None] + self.ahead[a:b, None]
                shared = weight * np.exp(np.minimum(logs + chain.into(slice(a, b)), 0.0))
                if len(pairs) > 1:
                    pairs[a:b] = shared
                else:
                    pairs += shared.sum(axis=0)
            self.alpha[first:stop] = self.ahead[first:stop] = 0.0
        return pairs

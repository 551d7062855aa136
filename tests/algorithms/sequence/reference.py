"""Lattices by enumeration of all their paths, and a small corpus."""

import itertools
import random

import numpy as np
from scipy.special import logsumexp

from algorithms.sequence.corpus import edges_of
from algorithms.sequence.lattice import Chain, Lattice, padded


def lattice_of(scores, transitions, lengths=None, rules=None):
    """`transitions` is one matrix, or one for each token."""
    scores, transitions = np.array(scores, float), np.array(transitions, float)
    chain = Chain(padded(transitions.reshape(-1, *transitions.shape[-2:])))
    return Lattice(padded(scores), chain.plus(rules), edges_of(lengths or [len(scores)]))


def all_paths(scores, transitions, allowed=lambda path: True):
    """Every possible path with its log-probability, the best first; and ln Z."""
    n, k = np.shape(scores)
    matrices = np.broadcast_to(transitions, (n, k, k))
    totals = {
        path: sum(scores[t][tag] for t, tag in enumerate(path))
        + sum(matrices[t, path[t - 1], path[t]] for t in range(1, n))
        for path in filter(allowed, itertools.product(range(k), repeat=n))
    }
    log_z = logsumexp(list(totals.values()))
    ranked = sorted(totals, key=totals.get, reverse=True)
    return {path: totals[path] - log_z for path in ranked if totals[path] > -np.inf}, log_z


def expected_counts(paths, k):
    """The marginals (tokens, tags) and those of pairs (tokens, previous tag, tag)."""
    n = len(next(iter(paths)))
    tags, pairs = np.zeros((n, k)), np.zeros((n, k, k))
    for path, log in paths.items():
        tags[range(n), path] += np.exp(log)
        pairs[range(1, n), path[:-1], path[1:]] += np.exp(log)
    return tags, pairs


_WORDS = {
    "D": ["the", "a", "that"],
    "N": ["dog", "bark", "walk", "Oslo", "ferry"],
    "V": ["bark", "walk", "runs", "sees"],
    "P": ["to", "that", "by"],
}


def corpus(n=25, seed=0):
    """Short sentences of ambiguous words, and their parts of speech."""
    rng = random.Random(seed)
    y = [list(rng.choice(["DNV", "NV", "NVPN", "DNVDN", "V", "DNPNV", "NN"])) for _ in range(n)]
    return [[rng.choice(_WORDS[tag]) for tag in tags] for tags in y], y

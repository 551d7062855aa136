"""Read spans off a path, and find the probability of each as a whole."""

import math

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import exact_kernel
from algorithms.sequence.lattice_kernels import matrix_of


@exact_kernel
def find_spans(edges: Array, path: Array, labels: Array, joins: Array, spans: Array) -> int:
    """Write a row (sequence, start, stop, label) for each span, and return how many there are.

    `labels[tag]` is -1 outside spans, and `joins[i, j]` says that tag j continues the span of i.
    """
    count = 0
    for s in range(edges.size - 1):
        for t in range(edges[s], edges[s + 1]):
            if t > edges[s] and joins[path[t - 1], path[t]]:
                spans[count - 1, 2] += 1
            elif labels[path[t]] >= 0:
                start = t - edges[s]
                spans[count, 0], spans[count, 1], spans[count, 2] = s, start, start + 1
                spans[count, 3] = labels[path[t]]
                count += 1
    return count


@exact_kernel
def weigh_spans(
    spans: Array,
    edges: Array,
    members: Array,
    joins: Array,
    transitions: Array,
    work: Array,
    in_logs: Array,
    confidences: Array,
) -> None:
    """The total probability of the paths that have each span, with its label and both its ends.

    Given the tokens, the tags are a Markov chain that steps from i to j with the probability
    M(i, j) aheadₜ(j) / βₜ₋₁(i). Carry the mass of the label's tags (`members`, padded with -1)
    along the joining steps; what joins across either end of the span belongs to a longer one.
    """
    ahead, beta, marginals = work[0], work[2], work[3]
    n_members = members.shape[1]
    held, joined = np.empty(n_members), np.empty(n_members)
    for span in range(spans.shape[0]):
        s, tags = spans[span, 0], members[spans[span, 3]]
        start, stop = edges[s] + spans[span, 1], edges[s] + spans[span, 2]
        for m in range(n_members):
            held[m] = marginals[start - 1, tags[m]] if start > edges[s] and tags[m] >= 0 else 0.0
        mass = 0.0
        for t in range(start, stop + 1):
            for n in range(n_members):
                j, joined[n] = tags[n], 0.0
                for m in range(n_members):
                    i = tags[m]
                    if j >= 0 and t < edges[s + 1] and held[m] > 0 and joins[i, j]:
                        step = transitions[matrix_of(transitions, t), i, j]
                        if in_logs[s]:
                            joined[n] += held[m] * math.exp(step + ahead[t, j] - beta[t - 1, i])
                        else:
                            joined[n] += held[m] * math.exp(step) * ahead[t, j] / beta[t - 1, i]
            for m in range(n_members):
                if t == stop:
                    mass += held[m] - joined[m]
                elif t > start:
                    held[m] = joined[m]
                else:
                    held[m] = marginals[t, tags[m]] - joined[m] if tags[m] >= 0 else 0.0
        confidences[span] = min(mass, 1.0) if mass > 0 else 0.0

"""Turn neighbours into a prediction."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import exact_kernel


@exact_kernel
def votes_of(distances: Array, rows: Array, row_weights: Array, by_distance: bool) -> Array:
    """The (queries, k) weight of each neighbour's vote. Empty `row_weights` stand for ones."""
    votes = np.empty_like(distances)
    for query in range(len(votes)):
        nearest = distances[query, 0]
        for rank in range(votes.shape[1]):
            vote = row_weights[rows[query, rank]] if row_weights.size else 1.0
            # 1/distance, times the least distance: exact matches then share all the weight.
            if by_distance and distances[query, rank] > nearest:
                vote *= nearest / distances[query, rank]
            votes[query, rank] = vote
    return votes


@exact_kernel
def class_shares(votes: Array, rows: Array, labels: Array, n_classes: int) -> Array:
    """Each class's share of the votes, as (queries, classes)."""
    shares = np.zeros((len(votes), n_classes))
    for query in range(len(votes)):
        cast = 0.0
        for rank in range(votes.shape[1]):
            shares[query, labels[rows[query, rank]]] += votes[query, rank]
            cast += votes[query, rank]
        for label in range(n_classes):
            shares[query, label] /= cast
    return shares

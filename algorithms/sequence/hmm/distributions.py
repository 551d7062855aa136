"""Rows of probabilities that sum to 1, as π, A and B are, and their Dirichlet priors.

A prior is an array of imaginary counts: one for all the probabilities, or one for each.
"""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.saved import Saved, require
from algorithms.sequence.hmm import kernels

NO_PRIOR = np.zeros(1)


def estimated(counts: Array, before: Array, prior: Array = NO_PRIOR) -> Array:
    """The most probable rows. One with no counts stays as it was, and a 0 takes no prior."""
    rows: Array = np.empty(before.shape)
    kernels.normalise(counts.ravel(), prior.ravel(), before.ravel(), rows.shape[-1], rows.ravel())
    return rows


def log_prior(prior: Array, probabilities: Array) -> float:
    """The log density of the prior, less a constant. A given 0 has no part in it."""
    return kernels.log_dirichlet(prior.ravel(), probabilities.ravel())


def are_probabilities(rows: Array, slack: float) -> bool:
    """Whether each row sums to 1, give or take `slack`."""
    return kernels.are_probabilities(rows.ravel(), rows.shape[-1], slack) if rows.size else False


def saved_probabilities(saved: Saved, name: str, *shape: int) -> Array:
    rows = saved.array(name, shape)
    require(are_probabilities(rows, 1e-4), f"'{name}' does not hold probabilities that sum to 1")
    return rows

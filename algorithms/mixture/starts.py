"""Starting points for EM: greedy k-means++ and a few of Lloyd's steps, on a sample of the rows."""

import math

import numpy as np

from algorithms.core.arrays import Array, Matrix, plain
from algorithms.mixture.covariance import CovarianceType
from algorithms.mixture.gaussians import Gaussians
from algorithms.mixture.kmeans import lloyd_step, nearer
from algorithms.mixture.moments import Scatter, dense

_SAMPLE_ROWS, _SAMPLE_CELLS = 1 << 14, 1 << 21
# Lloyd's steps end after this many, or when under this share of the points changes cluster.
_LLOYD_STEPS, _SETTLED = 20, 2e-3


def sample(weights: Array, k: int, width: int, rng: np.random.Generator) -> Array:
    """The positions of enough weighted rows, of `width` numbers each, to place k clusters."""
    used = np.flatnonzero(weights > 0)
    size = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // width), 32 * k)
    return used if used.size <= size else np.sort(rng.choice(used, size, replace=False))


def _seeds(points: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """Draw points in proportion to their squared distance from the seeds; keep the best draw."""
    # Drawing along a direction, and not down the rows, makes the rows' order irrelevant.
    order = np.argsort(points @ rng.standard_normal(points.shape[1]))
    seeds, distances, odds = [], np.full(len(points), np.inf), weights
    for count in [1] + [2 + int(math.log(k))] * (k - 1):
        edges = np.cumsum(odds[order])
        candidates = points[order[np.searchsorted(edges, rng.random(count) * edges[-1])]]
        outcomes = nearer(points, candidates, distances)
        # Two candidates that serve only each other tie, and rounding must not choose between them.
        costs = outcomes @ weights
        best = np.argmax(costs <= costs.min() * (1 + 1e-9))
        seeds.append(candidates[best])
        distances = outcomes[best]
        odds = distances * weights
    return np.array(seeds)


def clusters(
    points: Array, weights: Array, k: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each point's cluster, and the centres. With under k distinct points, some stay empty."""
    centres, labels = _seeds(points, weights, k, rng), np.full(len(points), -1, np.int32)
    for _ in range(_LLOYD_STEPS):
        if lloyd_step(points, weights, centres, labels) <= _SETTLED * weights.sum():
            break
    return labels, centres


def starting_gaussians(
    X: Matrix,
    weights: Array | None,
    k: int,
    covariance_type: CovarianceType,
    scatter: Scatter,
    rng: np.random.Generator,
) -> tuple[Array, Gaussians]:
    """The shares and the Gaussians of k clusters, found with each column in standard deviations."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    chosen = sample(weights, k, X.shape[1], rng)
    rows, weights = plain(dense(X[chosen])), weights[chosen]
    # A spherical model itself takes all columns to be in one unit.
    units = np.sqrt(
        scatter.variances.max() if covariance_type == "spherical" else scatter.variances
    )
    points = rows - scatter.mean
    points /= units
    labels, centres = clusters(points, weights, k, rng)
    memberships = np.zeros((len(rows), k))
    memberships[np.arange(len(rows)), labels] = weights
    broad = Gaussians.broad(covariance_type, centres * units + scatter.mean, scatter)
    moments = broad.moments(rows, memberships)
    return memberships.sum(axis=0) / weights.sum(), broad.maximise(moments, scatter)

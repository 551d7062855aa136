"""Mixtures beside scikit-learn's. The Bernoulli mixture has no peer."""

import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks import data
from benchmarks.harness import Case, Run, Side, Target
from benchmarks.sides import explain, fit, model, predict

OURS, THEIRS = "algorithms:GaussianMixture", "sklearn.mixture:GaussianMixture"
QUALITY = "log-likelihood per row"


def twenty_iterations(path: str) -> Side:
    """Both sides climb from the same start, so they do the same work and end at the same model."""

    def side(table: data.Table) -> Run:
        warnings.simplefilter("ignore", ConvergenceWarning)
        start = {
            "weights_init": np.full(8, 1 / 8),
            "means_init": table.X[:8],
            "precisions_init": np.stack([np.eye(16)] * 8),
        }
        # Left to itself, scikit-learn would run k-means and then discard the result.
        unused = {"init_params": "random_from_data"} if path == THEIRS else {}
        return fit(model(path, n_components=8, max_iter=20, tol=0, **start, **unused))(table)

    return side


ROWS = [
    Case(
        work="GMM, full, 200k × 16, 8 components, 20 iterations",
        data=partial(data.blobs, 200_000, 16, 8),
        quality=QUALITY,
        ours=twenty_iterations(OURS),
        peers={"scikit-learn": twenty_iterations(THEIRS)},
        must=Target(8),
        goal=Target(20),
    )
]

#: Rows, columns, components and the form of the covariances.
_SHAPES = [
    (100, 4, 2, "full"),
    (100_000, 8, 4, "tied"),
    (100_000, 8, 4, "spherical"),
    (1_000_000, 2, 3, "full"),
    (5000, 200, 3, "full"),
    (5000, 1000, 5, "diag"),
    (20_000, 8, 50, "full"),
]


def _gaussian(action, rows, columns, k, form) -> Case:
    params = {"n_components": k, "covariance_type": form, "random_state": 0}
    return Case(
        work=f"GMM {action.__name__}, {form}, {rows:,} × {columns}, {k} components",
        data=partial(data.blobs, rows, columns, k, test=rows),
        quality=QUALITY,
        ours=action(model(OURS, **params)),
        peers={"scikit-learn": action(model(THEIRS, tol=1e-4, max_iter=500, **params))},
    )


SWEEP = [
    *(_gaussian(action, *shape) for shape in _SHAPES for action in (fit, predict)),
    Case(
        work="GMM explain, 1,000 × 16",
        data=partial(data.blobs, 10_000, 16, 4),
        ours=explain(model(OURS, n_components=4)),
    ),
    *(
        Case(
            work=f"Bernoulli mixture {action.__name__}, {shape}, 8 components",
            data=maker,
            quality=QUALITY,
            ours=action(model("algorithms:BernoulliMixture", n_components=8)),
        )
        for shape, maker in [
            ("100,000 × 50", partial(data.blobs, 100_000, 50, 8)),
            ("sparse, 20,000 × 20,000", partial(data.words, 20_000, 20_000, 8)),
        ]
        for action in (fit, predict)
    ),
]

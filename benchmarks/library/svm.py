"""The support vector machine beside LIBSVM and LIBLINEAR (through scikit-learn), and oneDAL."""

from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.harness import Case, Target
from benchmarks.sides import explain, fit, model, predict

OURS = "algorithms:SVC"
_KERNEL_PEERS = {"LIBSVM": "sklearn.svm:SVC", "oneDAL": "sklearnex.svm:SVC"}

ROWS = [
    Case(
        work="SVM, RBF, 20k × 50",
        data=partial(data.nonlinear, 20_000, 50, test=2000),
        ours=fit(model(OURS)),
        peers={name: fit(model(path)) for name, path in _KERNEL_PEERS.items()},
        must=Target(4, "LIBSVM"),
        goal=Target(3, "oneDAL"),
    )
]


def _unscaled() -> data.Table:
    table, units = data.linear(2000, 20), np.logspace(-2, 3, 20)
    return table._replace(X=table.X * units, X_test=table.X_test * units)


#: What the data is, its maker, the parameters of all sides, and the faster peer on it.
_KERNEL_SHAPES = [
    ("100 × 10", partial(data.nonlinear, 100, 10, test=100), {}, "LIBSVM"),
    ("C = 100, 5k × 8", partial(data.nonlinear, 5000, 8, test=2000), {"C": 100}, "oneDAL"),
    ("wide, 2k × 2k", partial(data.linear, 2000, 2000, test=500), {}, "oneDAL"),
    ("26 classes, 10k × 16", partial(data.blobs, 10_000, 16, 26, 1000), {}, "LIBSVM"),
    ("26 classes, 500 × 16", partial(data.blobs, 500, 16, 26, 500), {}, "LIBSVM"),
    ("words, 5k × 50k", partial(data.words, 5000, 50_000, test=2000), {}, "oneDAL"),
    ("cubic, 10k × 20", partial(data.nonlinear, 10_000, 20), {"kernel": "poly"}, "oneDAL"),
]
_LINEAR_SHAPES = [
    ("100 × 10", partial(data.linear, 100, 10, test=100)),
    ("unscaled, 2k × 20", _unscaled),
    ("100k × 50", partial(data.linear, 100_000, 50)),
    ("wide, 2k × 5k", partial(data.linear, 2000, 5000, test=2000)),
    ("words, 20 classes, 20k × 50k", partial(data.words, 20_000, 50_000, 20)),
]

SWEEP = [
    *(
        Case(
            work=f"{action.__name__}, {shape}",
            data=maker,
            ours=action(model(OURS, **params)),
            peers={peer: action(model(_KERNEL_PEERS[peer], **params))},
        )
        for shape, maker, params, peer in _KERNEL_SHAPES
        for action in (fit, predict)
    ),
    *(
        Case(
            work=f"linear, {shape}",
            data=maker,
            ours=fit(model(OURS, kernel="linear")),
            peers={"LIBLINEAR": fit(model("sklearn.svm:LinearSVC", loss="hinge"))},
        )
        for shape, maker in _LINEAR_SHAPES
    ),
    Case(
        work="linear, 1M × 20",
        data=partial(data.linear, 1_000_000, 20),
        ours=fit(model(OURS, kernel="linear")),
    ),
    Case(
        work="linear, C = 100, 5k × 20",
        data=partial(data.linear, 5000, 20),
        ours=fit(model(OURS, kernel="linear", C=100)),
        peers={"LIBLINEAR": fit(model("sklearn.svm:LinearSVC", loss="hinge", C=100))},
    ),
    Case(
        work="fit, 200k × 50",
        data=partial(data.nonlinear, 200_000, 50, test=2000),
        ours=fit(model(OURS)),
    ),
    Case(work="explain, 1k × 20", data=partial(data.linear, 10_000, 20), ours=explain(model(OURS))),
]

"""k-nearest neighbours beside scikit-learn and oneDAL, and the kd-tree beside pykdtree."""

import pkgutil
from functools import partial

from benchmarks import data
from benchmarks.data import Table
from benchmarks.harness import Case, Run, Side, Target
from benchmarks.sides import Maker, explain, model, predict

OURS = "algorithms:KNeighborsClassifier"
SCIKIT_LEARN = "sklearn.neighbors:KNeighborsClassifier"
ONEDAL = "sklearnex.neighbors:KNeighborsClassifier"


def fit_and_predict(make: Maker) -> Side:
    """Time both, since a library may do the work of indexing in either."""

    def side(table: Table) -> Run:
        make()
        return Run(
            lambda: make().fit(table.X, table.y).predict(table.X_test),
            lambda labels: (labels == table.y_test).mean(),
        )

    return side


def build_and_query(path: str, k: int) -> Side:
    def side(table: Table) -> Run:
        tree = pkgutil.resolve_name(path)
        return Run(lambda: tree(table.X).query(table.X_test, k=k), lambda found: found[0].mean())

    return side


def _tree_case(work: str, rows: int, axes: int, queries: int, k: int, **targets: Target) -> Case:
    return Case(
        work=work,
        data=partial(data.linear, rows, axes, test=queries),
        quality="mean distance",
        ours=build_and_query("algorithms:KDTree", k),
        peers={"pykdtree": build_and_query("pykdtree.kdtree:KDTree", k)},
        **targets,
    )


ROWS = [
    Case(
        work="kNN, 10k queries in 100k × 50",
        data=partial(data.linear, 100_000, 50),
        ours=fit_and_predict(model(OURS)),
        peers={
            "scikit-learn": fit_and_predict(model(SCIKIT_LEARN, n_jobs=-1)),
            "oneDAL": fit_and_predict(model(ONEDAL)),
        },
        must=Target(2, "scikit-learn"),
        goal=Target(2, "oneDAL"),
    ),
    _tree_case(
        "kd-tree, build 500k × 3, 200k queries, k = 5",
        500_000,
        3,
        200_000,
        5,
        must=Target(1.5),
        goal=Target(2.5),
    ),
]

#: What the data is, its maker, and the parameters of both sides.
_SHAPES = [
    ("100 × 10", partial(data.linear, 100, 10, test=100), {}),
    ("1M × 4", partial(data.linear, 1_000_000, 4, test=100_000), {}),
    ("1M × 20", partial(data.linear, 1_000_000, 20, test=2000), {}),
    ("wide, 5k × 2k", partial(data.linear, 5000, 2000, test=2000), {}),
    ("100 classes, k = 100", partial(data.blobs, 50_000, 20, 100, 5000), {"n_neighbors": 100}),
    ("categories, 100k × 6", partial(data.categorical, 100_000, 6, levels=3), {}),
    ("words, 20k × 50k", partial(data.words, 20_000, 50_000, test=2000), {}),
    ("Manhattan, 20k × 50", partial(data.linear, 20_000, 50, test=2000), {"p": 1}),
    ("p = 3, 10k × 20", partial(data.linear, 10_000, 20, test=500), {"p": 3}),
]

SWEEP = [
    *(
        Case(
            work=shape,
            data=maker,
            ours=fit_and_predict(model(OURS, **params)),
            peers={"scikit-learn": fit_and_predict(model(SCIKIT_LEARN, n_jobs=-1, **params))},
        )
        for shape, maker, params in _SHAPES
    ),
    Case(
        work="one query in 100k × 50",
        data=partial(data.linear, 100_000, 50, test=1),
        ours=predict(model(OURS)),
        peers={"scikit-learn": predict(model(SCIKIT_LEARN))},
    ),
    Case(work="explain, 1k × 20", data=partial(data.linear, 10_000, 20), ours=explain(model(OURS))),
    _tree_case("kd-tree, 500k × 3, k = 1", 500_000, 3, 200_000, 1),
    _tree_case("kd-tree, 100k × 8, k = 5", 100_000, 8, 10_000, 5),
]

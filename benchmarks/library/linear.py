"""Logistic regression, maximum entropy and the perceptron, beside scikit-learn's solvers."""

from functools import partial
from typing import Any

from benchmarks import data
from benchmarks.harness import Case, Side, Target
from benchmarks.sides import explain, fit, model, predict

LOGISTIC = partial(model, "algorithms:LogisticRegression")
PEER_LOGISTIC = partial(model, "sklearn.linear_model:LogisticRegression")
PERCEPTRON = partial(model, "algorithms:Perceptron", max_iter=10, tol=None)
PEER_PERCEPTRON = partial(
    model, "sklearn.linear_model:Perceptron", max_iter=10, tol=None, n_jobs=-1
)


def _solvers(*names: str, **params: Any) -> dict[str, Side]:
    return {f"scikit-learn, {name}": fit(PEER_LOGISTIC(solver=name, **params)) for name in names}


def _one_hot_logistic() -> Any:
    """The model that `MaxEnt` fits to categories."""
    encoder = model("sklearn.preprocessing:OneHotEncoder")()
    return model("sklearn.pipeline:Pipeline", steps=[("a", encoder), ("b", PEER_LOGISTIC(C=2)())])()


def _single_precision() -> data.Table:
    table = data.linear(10_000, 50, test=200_000)
    return table._replace(X=table.X.astype("float32"), X_test=table.X_test.astype("float32"))


ROWS = [
    Case(
        work="Logistic regression, 500k × 50",
        data=partial(data.linear, 500_000, 50),
        ours=fit(LOGISTIC()),
        peers=_solvers("newton-cholesky", "lbfgs"),
        must=Target(2),
        goal=Target(4),
    ),
    Case(
        work="Perceptron, 10 epochs, 500k × 50",
        data=partial(data.linear, 500_000, 50),
        ours=fit(PERCEPTRON()),
        peers={"scikit-learn": fit(PEER_PERCEPTRON())},
        must=Target(2),
        goal=Target(4),
    ),
]

#: What the data is, its maker, and the fastest of scikit-learn's solvers on it.
_SHAPES = [
    ("100 × 10", partial(data.linear, 100, 10), ("lbfgs", "liblinear")),
    ("100k × 20", partial(data.blobs, 100_000, 20), ("newton-cholesky",)),
    ("1M × 20", partial(data.linear, 1_000_000, 20), ("lbfgs",)),
    ("wide, 2k × 5k", partial(data.linear, 2000, 5000, test=2000), ("lbfgs",)),
    ("100 classes, 30k × 20", partial(data.linear, 30_000, 20, 100), ("lbfgs",)),
    ("words, 100k × 50k", partial(data.words, 100_000, 50_000), ("newton-cg",)),
    ("words, 20 classes, 20k × 30k", partial(data.words, 20_000, 30_000, 20), ("newton-cg",)),
]

SWEEP = [
    *(
        Case(
            work=f"logistic regression, {shape}",
            data=maker,
            ours=fit(LOGISTIC()),
            peers=_solvers(*solvers),
        )
        for shape, maker, solvers in _SHAPES
    ),
    *(
        Case(
            work=f"perceptron, 10 epochs, {shape}",
            data=maker,
            ours=fit(PERCEPTRON()),
            peers={"scikit-learn": fit(PEER_PERCEPTRON())},
        )
        for shape, maker, _ in _SHAPES
    ),
    *(
        Case(
            work=f"{solver}, 5k × 20",
            data=partial(data.blobs, 5000, 20),
            ours=fit(LOGISTIC(solver=solver)),
        )
        for solver in ("lbfgs", "newton", "gd", "gis", "iis")
    ),
    Case(
        work="L1 logistic regression, words, 100k × 50k",
        data=partial(data.words, 100_000, 50_000),
        ours=fit(LOGISTIC(penalty="l1")),
        peers=_solvers("liblinear", l1_ratio=1),
    ),
    Case(
        work="maximum entropy, categories, 100k × 20",
        data=partial(data.categorical, 100_000, 20),
        ours=fit(model("algorithms:MaxEnt", categorical_features=range(20))),
        peers={"scikit-learn": fit(_one_hot_logistic)},
    ),
    Case(
        work="logistic regression, predict, 1M × 20",
        data=partial(data.linear, 10_000, 20, test=1_000_000),
        ours=predict(LOGISTIC()),
        peers={"scikit-learn": predict(PEER_LOGISTIC())},
    ),
    Case(
        work="logistic regression, predict, float32, 200k × 50",
        data=_single_precision,
        ours=predict(LOGISTIC()),
        peers={"scikit-learn": predict(PEER_LOGISTIC())},
    ),
    Case(
        work="logistic regression, explain, 1k × 20",
        data=partial(data.linear, 10_000, 20),
        ours=explain(LOGISTIC()),
    ),
]

"""Decision trees and AdaBoost beside scikit-learn's."""

from functools import partial

from benchmarks import data
from benchmarks.harness import Case, Target
from benchmarks.sides import explain, fit, model, predict

CART = model("algorithms:DecisionTreeClassifier", alpha=0)
PEER_CART = model("sklearn.tree:DecisionTreeClassifier", random_state=0)
STUMPS = model("algorithms:AdaBoostClassifier", n_estimators=50)
PEER_STUMPS = model("sklearn.ensemble:AdaBoostClassifier", n_estimators=50, random_state=0)

ROWS = [
    Case(
        work="CART, exact, 200k × 28",
        data=partial(data.nonlinear, 200_000, 28),
        ours=fit(CART),
        peers={"scikit-learn": fit(PEER_CART)},
        must=Target(10),
        goal=Target(30),
    ),
    Case(
        work="AdaBoost, 50 stumps, 100k × 28",
        data=partial(data.nonlinear, 100_000, 28),
        ours=fit(STUMPS),
        peers={"scikit-learn": fit(PEER_STUMPS)},
        must=Target(20),
        goal=Target(100),
    ),
]

_TINY = partial(data.nonlinear, 100, 10, test=100)
_MEDIUM = partial(data.nonlinear, 30_000, 20)
_WIDE = partial(data.nonlinear, 1000, 2000, test=1000)
_WORDS = partial(data.words, 10_000, 20_000)
#: What the data is, its maker, and what is timed on it.
_SHAPES = [
    ("100 × 10", _TINY, (fit, predict)),
    ("1M × 3", partial(data.nonlinear, 1_000_000, 3), (fit,)),
    ("1M × 8", partial(data.nonlinear, 20_000, 8, test=1_000_000), (predict,)),
    ("wide, 1k × 2k", _WIDE, (fit, predict)),
    ("50 classes, 20k × 20", partial(data.nonlinear, 20_000, 20, 50), (fit,)),
    ("few values, 100k × 20", partial(data.categorical, 100_000, 20), (fit,)),
    ("word counts, 10k × 20k", _WORDS, (fit, predict)),
]
_FEW_STUMPS = model("algorithms:AdaBoostClassifier", n_estimators=10)
_PEER_FEW_STUMPS = model("sklearn.ensemble:AdaBoostClassifier", n_estimators=10, random_state=0)

SWEEP = [
    Case(
        work=f"{name}, {action.__name__}, {shape}",
        data=maker,
        ours=action(ours),
        peers={"scikit-learn": action(peer)},
    )
    for name, ours, peer in (
        ("CART", CART, PEER_CART),
        ("AdaBoost, 10 stumps", _FEW_STUMPS, _PEER_FEW_STUMPS),
    )
    for shape, maker, actions in _SHAPES
    for action in actions
] + [
    *(
        Case(
            work=f"CART, pruned by cross-validation against unpruned, {shape}",
            data=maker,
            ours=fit(model("algorithms:DecisionTreeClassifier")),
            peers={"scikit-learn": fit(PEER_CART)},
        )
        for shape, maker in {"100 × 10": _TINY, "30k × 20": _MEDIUM}.items()
    ),
    Case(
        work="C4.5 against entropy splits, 30k × 20",
        data=_MEDIUM,
        ours=fit(model("algorithms:DecisionTreeClassifier", method="c45", alpha=0)),
        peers={
            "scikit-learn": fit(model("sklearn.tree:DecisionTreeClassifier", criterion="entropy"))
        },
    ),
    Case(
        work="CART, regression, 30k × 20",
        data=partial(data.regression, 30_000, 20),
        quality="R²",
        ours=fit(model("algorithms:DecisionTreeRegressor", alpha=0)),
        peers={"scikit-learn": fit(model("sklearn.tree:DecisionTreeRegressor"))},
    ),
    Case(work="CART, explain, 1k × 20", data=_MEDIUM, ours=explain(CART)),
    Case(work="AdaBoost, explain, 1k × 20", data=_MEDIUM, ours=explain(STUMPS)),
]

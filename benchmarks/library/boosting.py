"""Gradient-boosted trees beside LightGBM, XGBoost and scikit-learn, all growing the same trees."""

from functools import partial
from typing import Any

from benchmarks import data
from benchmarks.harness import Case, Run, Side, Target
from benchmarks.sides import Maker, explain, fit, model, predict

_OURS = {"max_leaf_nodes": 31, "min_samples_leaf": 20, "early_stopping": False}
_XGBOOST = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "learning_rate": 0.1}


def _ours(task: str = "Classifier", rounds: int = 100, **params: Any) -> Maker:
    return model(f"algorithms:GradientBoosting{task}", n_estimators=rounds, **_OURS, **params)


def _lightgbm(task: str = "Classifier", rounds: int = 100, **params: Any) -> Maker:
    return model(f"lightgbm:LGBM{task}", n_estimators=rounds, verbose=-1, **params)


def _xgboost(task: str = "Classifier", rounds: int = 100) -> Maker:
    return model(f"xgboost:XGB{task}", n_estimators=rounds, **_XGBOOST)


def _scikit_learn(**params: Any) -> Maker:
    return model("sklearn.ensemble:HistGradientBoostingClassifier", **_OURS, **params)


def _lightgbm_contributions(table: data.Table) -> Run:
    fitted = _lightgbm()().fit(table.X, table.y)
    return Run(lambda: fitted.predict(table.X_test[:1000], pred_contrib=True))


def _peers(action: Any, **options: Any) -> dict[str, Side]:
    return {"LightGBM": action(_lightgbm(**options)), "XGBoost": action(_xgboost(**options))}


ROWS = [
    Case(
        work="GBDT fit, 500k × 28, 100 trees of 31 leaves",
        data=partial(data.nonlinear, 500_000, 28, test=100_000),
        ours=fit(_ours()),
        peers=_peers(fit) | {"scikit-learn": fit(_scikit_learn())},
        must=Target(1.5),
        goal=Target(2.5),
    ),
    Case(
        work="GBDT predict, 200k rows",
        data=partial(data.nonlinear, 100_000, 28, test=200_000),
        ours=predict(_ours()),
        peers={"XGBoost": predict(_xgboost())},
        must=Target(2),
        goal=Target(4),
    ),
]

#: What the data is, its maker, the rounds, and what is timed.
_SHAPES = [
    ("100 × 10", partial(data.nonlinear, 100, 10, test=100), 100, (fit, predict)),
    ("5k × 20", partial(data.nonlinear, 5000, 20), 100, (fit,)),
    ("100k × 20", partial(data.nonlinear, 100_000, 20), 50, (fit,)),
    ("1M × 20", partial(data.nonlinear, 1_000_000, 20), 20, (fit,)),
    ("1M × 20", partial(data.nonlinear, 20_000, 20, test=1_000_000), 30, (predict,)),
    ("wide, 2k × 2k", partial(data.nonlinear, 2000, 2000, test=2000), 5, (fit, predict)),
    ("30 classes, 30k × 20", partial(data.nonlinear, 30_000, 20, 30), 5, (fit, predict)),
    ("word counts, 50k × 20k", partial(data.words, 50_000, 20_000), 10, (fit, predict)),
]
_CODED = {"categorical_features": list(range(20))}
#: LightGBM's Huber loss has a fixed δ, and its default is too small to fit as well in 100 rounds.
_LOSSES = {
    "squared_error": {"objective": "l2"},
    "absolute_error": {"objective": "l1"},
    "huber": {"objective": "huber", "alpha": 3.0},
}

SWEEP = [
    *(
        Case(
            work=f"{action.__name__}, {rounds} rounds, {shape}",
            data=maker,
            ours=action(_ours(rounds=rounds)),
            peers=_peers(action, rounds=rounds),
        )
        for shape, maker, rounds, actions in _SHAPES
        for action in actions
    ),
    *(
        Case(
            work=f"{action.__name__}, categories, 100k × 20",
            data=partial(data.categorical, 100_000, 20),
            ours=action(_ours(**_CODED)),
            peers={"scikit-learn": action(_scikit_learn(**_CODED))},
        )
        for action in (fit, predict)
    ),
    *(
        Case(
            work=f"fit, {loss}, 100k × 20",
            data=partial(data.regression, 100_000, 20),
            quality="R²",
            ours=fit(_ours("Regressor", loss=loss)),
            peers={"LightGBM": fit(_lightgbm("Regressor", **theirs))},
        )
        for loss, theirs in _LOSSES.items()
    ),
    *(
        Case(
            work=f"fit, both with defaults (ours validates its rounds), {shape}",
            data=maker,
            ours=fit(model("algorithms:GradientBoostingClassifier")),
            peers={"LightGBM": fit(_lightgbm())},
        )
        for shape, maker in {
            "2k × 20": partial(data.nonlinear, 2000, 20),
            "100k × 20": partial(data.nonlinear, 100_000, 20),
        }.items()
    ),
    Case(
        work="explain, 1k × 20",
        data=partial(data.nonlinear, 10_000, 20),
        ours=explain(_ours()),
        peers={"LightGBM": _lightgbm_contributions},
    ),
]

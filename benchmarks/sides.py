"""The usual sides of a case: an estimator that fits, predicts or explains a `Table`."""

import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from algorithms.core.names import Feature, Names
from benchmarks.data import Table
from benchmarks.harness import Run, Side

Maker = Callable[[], Any]


def model(path: str, **params: Any) -> Maker:
    """A maker of an estimator such as "sklearn.svm:SVC", imported only by the side that runs it."""
    return lambda: pkgutil.resolve_name(path)(**params)


def fit(make: Maker) -> Side:
    """Time the fit. Its quality is the estimator's `score` on the test rows."""

    def side(table: Table) -> Run:
        make()  # The import is no part of the work.
        return Run(
            lambda: make().fit(table.X, table.y),
            lambda fitted: fitted.score(table.X_test, table.y_test),
        )

    return side


def predict(make: Maker) -> Side:
    """Time the prediction of the test rows, and score it as `fit` does."""

    def side(table: Table) -> Run:
        fitted = make().fit(table.X, table.y)
        return Run(
            lambda: fitted.predict(table.X_test),
            lambda _: fitted.score(table.X_test, table.y_test),
        )

    return side


def explain(make: Maker, rows: int = 1000) -> Side:
    """Time our explanation of the first test rows."""

    def side(table: Table) -> Run:
        fitted = make().fit(table.X, table.y)
        features = [Feature(f"x{index}", f"x{index}") for index in range(table.X.shape[1])]
        names = Names(features, np.asarray(getattr(fitted, "classes_", ())).tolist())
        X = table.X_test[:rows]
        return Run(lambda: fitted.explain(X, names))

    return side

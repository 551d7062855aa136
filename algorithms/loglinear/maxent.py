"""The maximum-entropy model (chapter 6).

Model: P(y|x) = exp(Σ wᵢ fᵢ(x, y)) / Z(x), which has the greatest conditional entropy of all models
that give each feature function the mean that it has in the data.
Strategy: maximum likelihood, the dual of that problem, with an optional Gaussian prior on w.
Algorithm: iterative scaling (GIS, IIS), gradient descent, Newton's method or L-BFGS.

Unless the caller gives the functions, each pairs a class with an indicator built from a column,
f(x, y) = [x is in this category or range]·[y = k], and each class has a constant one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.catalogue import Encoding, Method
from algorithms.core.linear import Hyperplanes
from algorithms.core.names import Feature, Names
from algorithms.core.params import library_param, param
from algorithms.core.saved import Saved
from algorithms.core.tabular import Answer
from algorithms.loglinear.functions import (
    FeatureFunction,
    FunctionLikelihood,
    FunctionModel,
    evaluate,
)
from algorithms.loglinear.indicators import Indicators
from algorithms.loglinear.solvers import TEXTBOOK_FACTS, LogLinear
from algorithms.optimize import Penalty


@dataclass(frozen=True)
class IndicatorModel:
    indicators: Indicators
    planes: Hyperplanes

    @property
    def weights(self) -> Array:
        return self.planes.coef

    def answer(self, X: Matrix) -> Answer:
        return self.planes.answer(self.indicators.fired(X), probabilities=True)

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        base, terms = self.planes.terms(self.indicators.fired(X).matrix())
        columns = self.indicators.owners[terms.indices]
        terms = sparse.csr_array((terms.data, columns, terms.indptr), X.shape)
        return names.contributions(base, terms if sparse.issparse(X) else terms.toarray())

    def describe(self, names: Names) -> Json:
        return self.planes.describe(Names(self.indicators.names(names.features), names.labels))

    def importances(self) -> Array:
        owners, n_columns = self.indicators.owners, self.indicators.full.size
        return np.bincount(owners, self.planes.importances(), n_columns)

    def save(self) -> Json:
        return self.indicators.save() | self.planes.save()


class MaxEnt(LogLinear):
    """A maximum-entropy classifier. `weights_` holds w.

    Args:
        feature_functions: Functions f(row, label), to use in place of the indicators.
        categorical_features: The positions of the columns whose values are categories.
    """

    facts: ClassVar[Method] = Method(
        type="maxent",
        title="Maximum entropy",
        summary="A log-linear classifier on indicators of categories, words and ranges of numbers. "
        "It follows a curved effect of each column, and reads like a scorecard.",
        example={"prior_variance": 1.0},
        encoding=Encoding(scale=False, one_hot=False, text="presence"),
        search_space={"prior_variance": [0.01, 0.1, 1.0, 10.0], "n_bins": [None, 4, 12, 64]},
        **TEXTBOOK_FACTS,
    )
    accepts_nan: ClassVar[bool] = True

    prior_variance: float | None = param(
        1.0,
        "σ² of the Gaussian prior on each weight; less is smoother, and null is no prior.",
        ge=1e-12,
        le=1e15,
    )
    n_bins: int | None = param(
        None,
        "The most ranges that a number is cut into; by default the cube root of the number of "
        "rows, from 4 to 32.",
        ge=2,
        le=1024,
    )
    feature_functions: Sequence[FeatureFunction] | None = library_param()
    categorical_features: Sequence[int] | None = library_param()

    @property
    def weights_(self) -> Array:
        return self.model_.weights

    def params_for(self, features: Sequence[Feature]) -> Json:
        found = [j for j, feature in enumerate(features) if feature.kind == "category"]
        return {"categorical_features": found}

    def _fit(self, X: Matrix, y: Array, weights: Array | None) -> None:
        precision = 0.0 if self.prior_variance is None else 1 / self.prior_variance
        self.model_: IndicatorModel | FunctionModel
        if self.feature_functions is None:
            self.model_ = self._fit_indicators(X, y, weights, precision)
            return
        functions = list(self.feature_functions)
        loss = FunctionLikelihood(evaluate(functions, X, self.classes_), y, weights)
        penalty = Penalty(0.0, precision / loss.mass, loss.scales)
        problem = loss, np.zeros(len(functions)), penalty, self._stopping()
        best = self._minimise(*problem, loss.hessian, loss.scaling_form)
        self.model_ = FunctionModel(functions, self.classes_, best * loss.scales)

    def _fit_indicators(
        self, X: Matrix, y: Array, weights: Array | None, precision: float
    ) -> IndicatorModel:
        categorical = np.zeros(X.shape[1], bool)
        if self.categorical_features is not None:
            try:
                categorical[list(self.categorical_features)] = True
            except IndexError as error:
                raise ValueError(f"categorical_features: {error}") from None
        mass = y.size if weights is None else weights.sum()
        n_bins = self.n_bins or min(max(round(mass ** (1 / 3)), 4), 32)
        indicators = Indicators.learn(X, weights, categorical, n_bins)
        # Two classes have weights ±w/2 at the optimum, so their difference w has variance 2σ².
        l2 = precision / 2 if self.classes_.size == 2 else precision
        planes = self._fit_planes(indicators.fired(X).matrix(), y, weights, 0.0, l2, intercept=True)
        return IndicatorModel(indicators, planes)

    def answer(self, X: Matrix) -> Answer:
        return self.model_.answer(X)

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        return self.model_.explain(X, names)

    def describe(self, names: Names) -> Json:
        return self.model_.describe(names)

    def importances(self) -> Array | None:
        return self.model_.importances()

    def _save(self) -> Json:
        return self.model_.save()

    def _restore(self, saved: Saved) -> None:
        indicators = Indicators.restore(saved, self.n_features_in_)
        planes = Hyperplanes.restore(saved, len(indicators.bounds), self.classes_.size)
        self.model_ = IndicatorModel(indicators, planes)

"""Gradient-boosted decision trees.

Model: a sum of regression trees, f(x) = f₀ + Σₘ ν·T(x; Θₘ), for each output.
Strategy: minimise Σᵢ L(yᵢ, f(xᵢ)) for a differentiable loss L.
Algorithm: forward stagewise fitting. Each round fits a tree to the loss's gradient at the scores so
far, and gives each leaf the value that lowers the loss most.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from algorithms.boosting.binning import MAX_BINS, Binner
from algorithms.boosting.booster import Additive, Plan, boost
from algorithms.boosting.grower import as_forest
from algorithms.boosting.growing import Rules
from algorithms.boosting.loss_kernels import classify
from algorithms.boosting.losses import AbsoluteError, Huber, LogLoss, Loss, Quantile, SquaredError
from algorithms.boosting.stopping import EarlyStopping
from algorithms.core.arrays import Array, Json, Matrix, plain
from algorithms.core.catalogue import Encoding, Method
from algorithms.core.names import Feature, Names
from algorithms.core.params import library_param, param
from algorithms.core.progress import report
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import Answer, Classifier, Regressor, Supervised
from algorithms.core.threads import run_blocks
from algorithms.trees.categories import category_mask, category_params
from algorithms.trees.forest import LEAF, Forest
from algorithms.trees.forest_shapley import shapley_values
from algorithms.trees.wording import nested_tree

GBDT = Method(
    type="gbdt",
    title="Gradient-boosted trees",
    summary="Many small trees, each correcting those before it. It is usually the most accurate "
    "method on tables, and takes categories and missing values as they are.",
    chapter=8,
    problem="binary classification",
    kind="discriminative",
    probabilistic="no",
    form="non-linear",
    model="weighted sum of weak learners",
    strategy="minimise an additive model's loss, stage by stage",
    loss="any",
    algorithm="forward stagewise fitting",
    example={"learning_rate": 0.05},
    encoding=Encoding(scale=False, one_hot=False, text="counts"),
    search_space={
        "max_leaf_nodes": [4, 8, 15, 31, 63, 127],
        "learning_rate": [0.05, 0.1],
        "min_samples_leaf": [2, 5, 20, 50],
        "max_features": [0.3, 0.6, 1.0],
        "l2_regularization": [0.0, 1.0, 10.0],
    },
    variants=[{"loss": "huber"}],
)

_MOST_LEAVES = 4096
_DEFAULT_ROUNDS = 100
_FEWEST_TO_HOLD_OUT = 100
#: Below this many rows, trees that each see only some features generalise better.
_SMALL_TABLE = 2000
#: Whole weights up to this mean count as repeated rows.
_MOST_REPEATS = 20
_MIN_HESSIAN, _MIN_CATEGORY, _CATEGORY_L2 = 1e-3, 10, 10.0
_LARGEST_TARGET = 1e100
_SCORES_AT_ONCE = 1 << 14
_TREES_SHOWN, _NODES_SHOWN = 10, 255


def _as_counts(weights: Array | None, n_rows: int) -> tuple[Array, float]:
    """The weights in a safe range, and the number of rows that a weight of 1 stands for."""
    if weights is None:
        return np.ones(n_rows), 1.0
    scaled = weights / weights.max()
    mean = float(scaled.sum() / np.count_nonzero(scaled))
    if mean * weights.max() <= _MOST_REPEATS and (weights == np.rint(weights)).all():
        return weights, 1.0
    return scaled, 1 / mean


class GradientBoosting(Supervised):
    """All that the classifier and the regressor share."""

    accepts_nan: ClassVar[bool] = True
    answers_in_blocks: ClassVar[bool] = True

    n_estimators: int | None = param(
        None,
        "Rounds of boosting. If null, early stopping chooses them, and without it there are "
        f"{_DEFAULT_ROUNDS}.",
        ge=1,
        le=10_000_000,
    )
    learning_rate: float = param(0.1, "Shrinks each tree's contribution.", gt=0, le=10)
    max_leaf_nodes: int | None = param(
        31, f"The most leaves in a tree; null means {_MOST_LEAVES}.", ge=2, le=_MOST_LEAVES
    )
    max_depth: int | None = param(
        None, "The most splits from a root to a leaf; null for no limit.", ge=1, le=_MOST_LEAVES
    )
    min_samples_leaf: int | None = param(
        None, "The fewest rows in a leaf. If null: 20, or a 20th of a small table.", ge=1, le=10**9
    )
    l2_regularization: float = param(0.0, "The penalty λ on squared leaf values.", ge=0, le=1e12)
    subsample: float = param(1.0, "The share of the rows that each tree learns from.", gt=0, le=1)
    max_features: float | None = param(
        None,
        "The share of the features that each split tries. If null: all, or half when early "
        f"stopping is used on under {_SMALL_TABLE} rows.",
        gt=0,
        le=1,
    )
    max_bins: int = param(MAX_BINS, "The most bins for a column of numbers.", ge=2, le=MAX_BINS)
    early_stopping: bool | Literal["auto"] = param(
        "auto",
        "Stop when held-out rows no longer improve. 'auto' does so if n_estimators is null and "
        f"there are at least {_FEWEST_TO_HOLD_OUT} rows.",
    )
    validation_fraction: float = param(
        0.1, "The share of the rows in a held-out part.", ge=0.001, le=0.5
    )
    n_iter_no_change: int = param(
        20, "Early stopping waits this many rounds for an improvement.", ge=1, le=10_000_000
    )
    tol: float = param(1e-4, "The least relative fall that counts as an improvement.", ge=0, lt=1)
    random_state: int | None = param(0, "Seeds subsampling and the held-out rows.", ge=0)
    #: The positions of the columns that hold category codes, or a mask of them.
    categorical_features: Any = library_param()

    @property
    @abstractmethod
    def _n_outputs(self) -> int: ...

    @abstractmethod
    def _loss(self, y: Array, weights: Array) -> Loss: ...

    @abstractmethod
    def _strata(self, y: Array) -> Array:
        """Groups of rows that each held-out part should have its share of."""

    def params_for(self, features: Sequence[Feature]) -> Json:
        return category_params(features)

    def _fit(self, X: Matrix, y: Array, weights: Array | None) -> None:
        weights, rows_a_weight = _as_counts(weights, y.size)
        stopping = self._stopping(int(np.count_nonzero(weights)))
        rules = self._rules(float(weights.sum()) * rows_a_weight, rows_a_weight, bool(stopping))
        is_category = category_mask(self.categorical_features, X.shape[1])
        binner = Binner(weights, is_category, self.max_bins, rules.min_leaf, rules.min_category)
        binned = binner.bin(X)
        seed = int(np.random.default_rng(self.random_state).integers(2**62))
        loss = partial(self._loss, plain(y))
        plan = Plan(binned.bins, rules, loss, self._n_outputs, self.learning_rate, seed)
        if stopping:
            model = stopping.boost(plan, weights, self._strata(y))
        else:
            model = boost(plan, weights, self.n_estimators or _DEFAULT_ROUNDS)
        self.baseline_ = model.base
        self.forest_, self._gains = as_forest(model.rounds, binned, rows_a_weight)
        self._record(model)

    def _stopping(self, n_rows: int) -> EarlyStopping | None:
        automatic = self.n_estimators is None and n_rows >= _FEWEST_TO_HOLD_OUT
        if not (automatic if self.early_stopping == "auto" else self.early_stopping):
            return None
        most_rounds = self.n_estimators or round(min(max(50 / self.learning_rate, 500), 5000))
        return EarlyStopping(self.validation_fraction, most_rounds, self.n_iter_no_change, self.tol)

    def _rules(self, n_rows: float, rows_a_weight: float, stops_early: bool) -> Rules:
        min_leaf = self.min_samples_leaf or min(max(round(n_rows) // 20, 1), 20)
        max_depth = int(self.max_depth or _MOST_LEAVES)
        max_leaves = min(self.max_leaf_nodes or _MOST_LEAVES, 2**max_depth, n_rows / min_leaf + 1)
        return Rules(
            max_leaves=max(int(max_leaves), 2),
            max_depth=max_depth,
            min_leaf=min_leaf / rows_a_weight,
            min_hessian=_MIN_HESSIAN / rows_a_weight,
            l2=self.l2_regularization / rows_a_weight,
            min_category=min(min_leaf, _MIN_CATEGORY) / rows_a_weight,
            category_l2=_CATEGORY_L2 / rows_a_weight,
            row_share=float(self.subsample),
            feature_share=float(
                self.max_features or (0.5 if stops_early and n_rows < _SMALL_TABLE else 1)
            ),
        )

    def _record(self, model: Additive) -> None:
        training = self._begin(model.objective)
        training.history, training.iterations = model.history, len(model.history)
        training.stop_reason = model.stop_reason
        if model.stop_reason == "max_iter":
            training.warnings.append(
                "The held-out rows were still improving when the rounds ran out; raise "
                "n_estimators or learning_rate to go on."
            )
        if not self.forest_.tested.size:
            training.warnings.append(
                "No tree found a split, so every row gets the same prediction."
            )
        report(1.0, model.history[-1])

    @property
    def n_iter_(self) -> int:
        """The rounds that the model has."""
        return int(self.forest_.roots.size // self._n_outputs)

    @property
    def feature_importances_(self) -> Array:
        return self.importances()

    def importances(self) -> Array:
        """Each feature's share of the loss that the splits removed."""
        shares: Array = self._gains / (self._gains.sum() or 1.0)
        return shares

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        outputs = np.zeros(X.shape[0], np.int32)
        if self._n_outputs > 1:
            outputs = self.answer(X).predictions
        base, values = shapley_values(self.forest_, X, outputs)
        return names.contributions(base + self.baseline_[outputs], values)

    def describe(self, names: Names) -> Json:
        forest = self.forest_
        # With two classes, the one score is the second's.
        outputs = [{"class": label} for label in names.labels[-self._n_outputs :]] or [{}]

        def meaning(node: int) -> Json:
            return {"value": float(forest.value[node, 0])} if forest.feature[node] == LEAF else {}

        shown = [
            outputs[output] | {"tree": nested_tree(forest, root, names, _NODES_SHOWN, meaning)}
            for root, output in zip(forest.roots[:_TREES_SHOWN], forest.output, strict=False)
        ]
        starts = zip(outputs, self.baseline_.tolist(), strict=True)
        return {
            "baseline": [output | {"value": value} for output, value in starts],
            "rounds": self.n_iter_,
            "leaves": int(np.count_nonzero(forest.feature == LEAF)),
            "trees": shown,
            "trees_left_out": forest.roots.size - len(shown),
        }

    def _save(self) -> Json:
        return {"forest": self.forest_.save(), "baseline": self.baseline_, "gains": self._gains}

    def _restore(self, saved: Saved) -> None:
        self.baseline_ = saved.array("baseline", (self._n_outputs,))
        self._gains = saved.array("gains", (self.n_features_in_,))
        self.forest_ = Forest.restore(saved.part("forest"), self.n_features_in_, self._n_outputs)
        require(self._gains.min() >= 0, "'gains' must not be negative")


class GradientBoostingClassifier(Classifier, GradientBoosting):
    """Boosted trees whose sum is the log-odds, or with more classes, a softmax's scores."""

    facts = GBDT

    loss: Literal["log_loss"] = param(
        "log_loss", "The logistic loss for two classes, and the softmax loss for more."
    )

    @property
    def gives_scores(self) -> bool:
        return True

    @property
    def _n_outputs(self) -> int:
        return 1 if self.classes_.size == 2 else int(self.classes_.size)

    def _loss(self, y: Array, weights: Array) -> Loss:
        return LogLoss(y, weights, self.classes_.size)

    def _strata(self, y: Array) -> Array:
        return y

    def _block_length(self, X: Array) -> int:
        return min(super()._block_length(X), max(_SCORES_AT_ONCE // self.classes_.size, 256))

    def answer(self, X: Matrix) -> Answer:
        scores, n_rows = self.forest_.sums(X, self.baseline_), X.shape[0]
        probabilities, labels = np.empty((n_rows, self.classes_.size)), np.empty(n_rows, np.int32)
        run_blocks(classify, n_rows, scores, probabilities, labels, grain=1 << 14)
        return Answer(labels, probabilities, scores[:, 0] if scores.shape[1] == 1 else scores)


class GradientBoostingRegressor(Regressor, GradientBoosting):
    """Boosted trees whose sum is the target's mean, median or other quantile."""

    facts = GBDT

    loss: Literal["squared_error", "absolute_error", "huber", "quantile"] = param(
        "squared_error",
        "Squared error fits the mean, absolute error the median, and Huber's loss a mean that "
        "resists outliers.",
    )
    alpha: float = param(
        0.9,
        "The quantile to predict; for Huber's loss, the share of residuals that count as squared.",
        gt=0,
        lt=1,
    )

    @property
    def _n_outputs(self) -> int:
        return 1

    def _loss(self, y: Array, weights: Array) -> Loss:
        if self.loss in ("huber", "quantile"):
            return (Huber if self.loss == "huber" else Quantile)(y, weights, float(self.alpha))
        return (SquaredError if self.loss == "squared_error" else AbsoluteError)(y, weights)

    def _strata(self, y: Array) -> Array:
        return np.zeros(y.size, np.uint8)

    def _target(self, y: Array) -> Array:
        y = super()._target(y)
        largest = np.abs(y).max()
        if largest and not 1 / _LARGEST_TARGET <= largest <= _LARGEST_TARGET:
            raise ValueError(
                f"The target's largest size is {largest:g}, whose squares are out of range; "
                "rescale it."
            )
        return y

    def answer(self, X: Matrix) -> Answer:
        return Answer(self.forest_.sums(X, self.baseline_)[:, 0])

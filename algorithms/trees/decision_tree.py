"""Decision trees: ID3, C4.5 and CART.

Model: a tree of tests on single features, with class probabilities or a mean at each leaf.
Strategy: minimise Σ_leaves N_t·impurity_t + α·leaves, for the entropy, Gini index or variance.
Algorithm: split each node by its best feature until none can be split, then prune back.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.catalogue import Encoding, Method
from algorithms.core.names import Feature, Names
from algorithms.core.params import library_param, param
from algorithms.core.progress import portion, report
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import Answer, Classifier, Regressor, Supervised, kernel_form
from algorithms.trees.categories import category_mask, category_params
from algorithms.trees.columns import Columns, sort_columns
from algorithms.trees.criteria import ENTROPY, SQUARES
from algorithms.trees.forest import LEAF, Forest
from algorithms.trees.growing import Grown, Rule, grow
from algorithms.trees.pruning import cross_validated_alpha, deal_folds, prune
from algorithms.trees.wording import nested_tree, paths, rules

DECISION_TREE = Method(
    type="decision_tree",
    title="Decision tree",
    summary="Learns if-then rules that a person can read and check. It takes numbers, categories "
    "and missing values as they are.",
    chapter=5,
    problem="classification, regression",
    kind="discriminative",
    probabilistic="both",
    form="non-linear",
    model="tree",
    strategy="regularised maximum likelihood",
    loss="log loss",
    algorithm="feature selection, growing, pruning",
    example={"method": "cart", "max_depth": 6},
    encoding=Encoding(
        scale=False, one_hot=False, text="presence", max_words=10_000, min_category_rows=5
    ),
    search_space={"min_samples_leaf": [1, 5, 20, 50], "max_depth": [None, 4, 8, 12]},
)

#: ID3 gives each value of a number its own branch, unless there are more values than this.
_MOST_ID3_VALUES = 32
_NODES_DESCRIBED = 511


def without_weightless(
    X: Matrix, y: Array, weights: Array | None
) -> tuple[Matrix, Array, Array | None]:
    """Drop the rows of weight 0, which would otherwise still place thresholds."""
    if weights is None or weights.all():
        return X, y, weights
    return kernel_form(X[weights > 0]), y[weights > 0], weights[weights > 0]


def _loss_saved_by_feature(tree: Forest, loss: Array) -> Array:
    """(features,): each one's share of the loss that the tree's splits removed."""
    saved = loss - np.bincount(tree.parent[1:], loss[1:], loss.size)
    is_split = tree.feature != LEAF
    totals = np.bincount(tree.feature[is_split], saved[is_split].clip(0), tree.n_features)
    shares: Array = totals / (totals.sum() or 1.0)
    return shares


class DecisionTree(Supervised):
    """After a fit, `tree_` is a `Forest` of one tree and `alpha_` is the α that pruned it."""

    accepts_nan: ClassVar[bool] = True
    answers_in_blocks: ClassVar[bool] = True

    method: Literal["id3", "c45", "cart"] = param(
        "cart",
        "id3 splits by information gain and c45 by gain ratio, with a branch for each category; "
        "cart splits in two by the Gini index or, for regression, by squared error.",
    )
    alpha: Annotated[float, Field(ge=0)] | Literal["cv"] = param(
        "cv",
        "The price of a leaf in pruning, in rows times impurity. 0 does not prune, "
        'and "cv" chooses the price by cross-validation.',
    )
    n_folds: int = param(5, 'The number of folds for alpha="cv".', ge=2, le=20)
    epsilon: float = param(
        0.0,
        "A node stays a leaf if its best split's information gain (id3), gain ratio (c45) or "
        "decrease in impurity (cart) is less than this.",
        ge=0,
    )
    max_depth: int | None = param(None, "The most tests from the root to a leaf.", ge=1, le=10**6)
    min_samples_split: int = param(2, "The fewest rows in a node that is split.", ge=2, le=10**9)
    min_samples_leaf: int = param(
        1,
        "The fewest rows on each side of a split; with a branch for each category, in two of them.",
        ge=1,
        le=10**9,
    )
    random_state: int | None = param(0, "Seeds the folds.", ge=0)
    #: The positions of the columns that hold codes, or a boolean for each column.
    categorical_features: Any = library_param()

    def params_for(self, features: Sequence[Feature]) -> Json:
        return category_params(features)

    @property
    @abstractmethod
    def _n_classes(self) -> int:
        """0 for regression."""

    @abstractmethod
    def _meaning(self, node: int, names: Names) -> Json:
        """What a node predicts."""

    def _fit(self, X: Matrix, y: Array, weights: Array | None) -> None:
        X, y, weights = without_weightless(X, y, weights)
        columns = sort_columns(X)
        rule, folds = self._rule(columns), self._folds(columns, y, weights)
        with portion(0, 1 / (1 + len(folds))):
            full = grow(columns, y, weights, rule)

        def grow_without(held: Array) -> Grown:
            rows = np.delete(np.arange(y.size, dtype=np.int32), held)
            kept_weights = None if weights is None else weights[rows]
            return grow(sort_columns(X, rows), y[rows], kept_weights, rule)

        self.alpha_ = rule.tolerated_loss
        if folds and full.loss.size > 1:
            with portion(1 / (1 + len(folds)), 1):
                self.alpha_ = cross_validated_alpha(full, X, y, weights, folds, grow_without)
        self.tree_, self._loss = prune(full.tree, full.loss, self.alpha_)
        training = self._begin(self._impurity)
        training.history, training.iterations = full.history, len(full.history)
        report(1.0, full.history[-1])

    def _rule(self, columns: Columns) -> Rule:
        is_categorical = category_mask(self.categorical_features, self.n_features_in_)
        if self.method == "id3":
            is_categorical |= columns.n_values <= _MOST_ID3_VALUES
        return Rule(
            criterion=SQUARES if self.method == "cart" else ENTROPY,
            n_classes=self._n_classes,
            is_categorical=is_categorical,
            multiway=self.method != "cart",
            by_ratio=self.method == "c45",
            max_depth=self.max_depth,
            min_split=max(self.min_samples_split, 2 * self.min_samples_leaf),
            min_leaf=int(self.min_samples_leaf),
            epsilon=float(self.epsilon),
            # Pruning would undo any split of a node whose whole loss is worth one leaf or less.
            tolerated_loss=0.0 if self.alpha == "cv" else float(self.alpha),
        )

    def _folds(self, columns: Columns, y: Array, weights: Array | None) -> list[Array]:
        if self.alpha != "cv":
            return []
        seed = int(np.random.default_rng(self.random_state).integers(1 << 62))
        return deal_folds(columns.row_hashes(seed), y, weights, self.n_folds)

    @property
    def _impurity(self) -> str:
        if self.method != "cart":
            return "entropy"
        return "Gini index" if self._n_classes else "mean squared error"

    def get_n_leaves(self) -> int:
        return int(np.count_nonzero(self.tree_.feature == LEAF))

    def get_depth(self) -> int:
        # Nodes are numbered level by level, so the last is among the deepest.
        return len(self.tree_.path(self.tree_.feature.size - 1)) - 1

    def apply(self, X: Any) -> Array:
        """The leaf that each row reaches."""
        X = self._rows(X)
        return self.tree_.leaves(X)[:, 0]

    def importances(self) -> Array:
        return _loss_saved_by_feature(self.tree_, self._loss)

    @property
    def feature_importances_(self) -> Array:
        return self.importances()

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        return paths(self.tree_, X, names, lambda node: self._meaning(node, names))

    def describe(self, names: Names) -> Json:
        def meaning(node: int) -> Json:
            impurity = float(self._loss[node]) / float(self.tree_.cover[node])
            return self._meaning(node, names) | {"impurity": impurity}

        tree = nested_tree(self.tree_, 0, names, _NODES_DESCRIBED, meaning)
        shown = list(rules(tree))
        return {
            "method": self.method,
            "impurity": self._impurity,
            "alpha": self.alpha_,
            "depth": self.get_depth(),
            "leaves": self.get_n_leaves(),
            "tree": tree,
            "rules": shown,
            "rules_left_out": self.get_n_leaves() - len(shown),
        }

    def _save(self) -> Json:
        return {"tree": self.tree_.save(), "loss": self._loss, "alpha": self.alpha_}

    def _restore(self, saved: Saved) -> None:
        width = max(self._n_classes, 1)
        tree = Forest.restore(saved.part("tree"), self.n_features_in_, width)
        require(tree.roots.size == 1 and tree.value.shape[1] == width, "'tree' is not one tree")
        require(tree.cover.min() > 0, "every node of a tree must have some weight")
        self.tree_, self._loss = tree, saved.array("loss", tree.cover.shape)
        self.alpha_ = saved.number("alpha")


class DecisionTreeClassifier(DecisionTree, Classifier):
    facts = DECISION_TREE

    @property
    def _n_classes(self) -> int:
        return self.classes_.size

    def answer(self, X: Matrix) -> Answer:
        probabilities = self.tree_.sums(X, np.zeros(self.classes_.size))
        return Answer(probabilities.argmax(axis=1), probabilities)

    def _meaning(self, node: int, names: Names) -> Json:
        shares = self.tree_.value[node]
        return {"prediction": names.labels[shares.argmax()], "probabilities": shares.tolist()}

    def describe(self, names: Names) -> Json:
        return {"classes": list(names.labels)} | super().describe(names)


class DecisionTreeRegressor(DecisionTree, Regressor):
    facts = DECISION_TREE

    def check_params(self) -> None:
        super().check_params()
        if self.method != "cart":
            raise ValueError(f'method="{self.method}" only classifies; regression needs "cart".')

    @property
    def _n_classes(self) -> int:
        return 0

    def answer(self, X: Matrix) -> Answer:
        return Answer(self.tree_.sums(X, np.zeros(1))[:, 0])

    def _meaning(self, node: int, names: Names) -> Json:
        return {"prediction": float(self.tree_.value[node, 0])}

"""AdaBoost, and SAMME for many classes.

Model: f(x) = Σ α_m G_m(x), a weighted vote of weak classifiers.
Strategy: minimise the exponential loss Σ exp(-y f(x)).
Algorithm: forward stagewise fitting. Fit G_m to the weighted rows; with e its weighted error and K
classes, take α = ½ ln((1 - e)/e) + ½ ln(K - 1); multiply the weights of its mistakes by exp(2α).
"""

import math
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from contextvars import copy_context
from typing import Any, ClassVar

import numpy as np

from algorithms.adaboost.committees import ClassifierCommittee, TreeCommittee
from algorithms.adaboost.kernels import decide, reweight, weighted_error
from algorithms.adaboost.learners import (
    BaseSpec,
    Learner,
    base_classifier,
    classifier_learner,
    stump_learner,
)
from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.catalogue import Encoding, Method
from algorithms.core.names import Feature, Names
from algorithms.core.params import library_param, param
from algorithms.core.progress import report, watch
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import Answer, Classifier
from algorithms.trees.categories import category_mask, category_params
from algorithms.trees.decision_tree import DECISION_TREE, without_weightless
from algorithms.trees.forest import Forest

#: Errors this close to that of guessing are no better than it, and smaller ones count as this.
_NEGLIGIBLE = 1e-12
_TREES_DESCRIBED, _CLASSIFIERS_DESCRIBED = 200, 5


def _round(done: int, n_rounds: int) -> AbstractContextManager[None]:
    """Count a member's fit as one round, and keep its own objective from the listener."""
    outside = copy_context()
    return watch(lambda fraction, _: outside.run(report, (done + fraction) / n_rounds))


class AdaBoostClassifier(Classifier):
    """After a fit, `estimator_weights_` holds each member's α, and `estimator_errors_` its e."""

    facts = Method(
        type="adaboost",
        title="AdaBoost",
        summary="Combines many weak classifiers, each fitted to the rows that the earlier ones got "
        "wrong. With the default one-question trees, each column's effect can be read alone.",
        chapter=8,
        problem="binary classification",
        kind="discriminative",
        probabilistic="no",
        form="non-linear",
        model="weighted sum of weak learners",
        strategy="minimise an additive model's loss, stage by stage",
        loss="exponential",
        algorithm="forward stagewise fitting",
        example={"n_estimators": 100, "learning_rate": 0.5},
        encoding=DECISION_TREE.encoding,
        search_space={
            "n_estimators": [100, 200, 500],
            "learning_rate": [0.3, 1.0],
            "estimator": [
                None,
                *({"type": "decision_tree", "max_depth": depth, "alpha": 0} for depth in (3, 8)),
            ],
        },
    )

    estimator: BaseSpec | None = param(
        None,
        'The weak classifier, such as {"type": "decision_tree", "max_depth": 3, "alpha": 0}. '
        "By default, the stump of least weighted error.",
        positional=True,
    )
    n_estimators: int = param(
        200, "The most rounds, each of which adds a member.", ge=1, le=100_000
    )
    learning_rate: float = param(1.0, "Multiplies each member's weight α.", gt=0, le=2)
    random_state: int | None = param(0, "Seeds the members, if they use chance.", ge=0)
    #: For stumps: the positions of the columns that hold codes, or a boolean for each column.
    categorical_features: Any = library_param()
    #: More parameters for `estimator`, such as those that a spec cannot hold.
    estimator_params: Any = library_param()

    accepts_nan: ClassVar[bool] = True

    @property
    def gives_scores(self) -> bool:
        return True

    def _base(self) -> Classifier | None:
        return None if self.estimator is None else base_classifier(self.estimator)

    def check_params(self) -> None:
        super().check_params()
        if base := self._base():
            base.check_params()

    def encoding(self) -> Encoding:
        return base.encoding() if (base := self._base()) else self.facts.encoding

    def params_for(self, features: Sequence[Feature]) -> Json:
        base = self._base()
        return (
            {"estimator_params": base.params_for(features)} if base else category_params(features)
        )

    def _asked(self, X: Any) -> Any:
        X = super()._asked(X)
        if isinstance(self._committee, ClassifierCommittee):
            return self._committee.members[0]._rows(X)
        return X

    def _fit(self, X: Matrix, y: Array, weights: Array | None) -> None:
        learn: Learner
        if base := self._base():
            base.set_params(**self.estimator_params or {})
            learn = classifier_learner(base, X, y, self.random_state)
        else:
            X, y, weights = without_weightless(X, y, weights)
            is_categorical = category_mask(self.categorical_features, X.shape[1])
            learn = stump_learner(X, y, self.classes_.size, is_categorical)
        models, alphas, errors = self._boost(learn, y, weights)
        self.estimator_weights_, self.estimator_errors_ = np.array(alphas), np.array(errors)
        self._committee: TreeCommittee | ClassifierCommittee = (
            TreeCommittee.of(models, self.estimator_weights_, self.classes_.size)
            if isinstance(models[0], Forest)
            else ClassifierCommittee(models, self.estimator_weights_)
        )

    def _boost(
        self, learn: Learner, y: Array, weights: Array | None
    ) -> tuple[list[Any], list[float], list[float]]:
        """The weights keep their sum, so that a base's penalty means what it would alone."""
        weights = np.ones(y.size) if weights is None else weights.copy()
        training, n_classes, loss = self._begin("exponential loss"), self.classes_.size, 1.0
        models: list[Any] = []
        alphas: list[float] = []
        errors: list[float] = []
        for done in range(self.n_estimators):
            with _round(done, self.n_estimators):
                model, choices, outcomes = learn(weights)
            error = weighted_error(choices, outcomes, y, weights)
            is_useful = error < 1 - 1 / n_classes - _NEGLIGIBLE
            if not is_useful and models:
                training.stop("no_progress")
                break
            alpha = self._alpha(error, sum(alphas) if error == 0 else 0.0) if is_useful else 0.0
            models.append(model)
            alphas.append(alpha)
            errors.append(error)
            boost = math.exp(2 * alpha) if error else 1.0
            total = 1 - error + error * boost
            loss *= total * math.exp(-2 * alpha * (1 - 1 / n_classes))
            training.step(min(loss, sys.float_info.max), (done + 1) / self.n_estimators)
            if not is_useful:
                training.warnings.append("The weak classifier does no better than guessing.")
            if not is_useful or error == 0:
                training.stop("perfect_fit" if is_useful else "no_progress")
                break
            reweight(choices, outcomes, y, weights, 1 / total, boost / total)
        return models, alphas, errors

    def _alpha(self, error: float, lead: float) -> float:
        """A faultless member would have an infinite α; it gets one that outvotes the `lead`."""
        odds = (1 - error) / max(error, _NEGLIGIBLE) * (self.classes_.size - 1)
        return self.learning_rate * math.log(odds) / 2 + lead

    def answer(self, X: Matrix) -> Answer:
        scores = self._committee.scores(X)
        labels = np.empty(X.shape[0], np.int64)
        probabilities = np.empty((X.shape[0], self.classes_.size))
        decide(scores, labels, probabilities)
        return Answer(labels, probabilities, scores[:, 0] if scores.shape[1] == 1 else scores)

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        is_binary = self.classes_.size == 2
        outputs = np.zeros(X.shape[0], np.int64) if is_binary else self.answer(X).predictions
        return self._committee.explain(X, outputs, names)

    def importances(self) -> Array | None:
        totals = self._committee.importances(self.estimator_weights_)
        return None if totals is None else totals / (totals.sum() or 1.0)

    def describe(self, names: Names) -> Json:
        alphas, errors = self.estimator_weights_.tolist(), self.estimator_errors_.tolist()
        of_trees = isinstance(self._committee, TreeCommittee)
        n_shown = min(len(alphas), _TREES_DESCRIBED if of_trees else _CLASSIFIERS_DESCRIBED)
        return {
            "classes": list(names.labels),
            "members": [
                {"alpha": alphas[m], "error": errors[m]} | self._committee.describe(m, names)
                for m in range(n_shown)
            ],
            "members_left_out": len(alphas) - n_shown,
        }

    def _save(self) -> Json:
        course = {"alphas": self.estimator_weights_, "errors": self.estimator_errors_}
        return course | self._committee.save()

    def _restore(self, saved: Saved) -> None:
        self.estimator_weights_ = alphas = saved.array("alphas", (None,))
        self.estimator_errors_ = saved.array("errors", alphas.shape)
        require(alphas.size and alphas.min() >= 0, "'alphas' must hold weights, one at least")
        sizes = (self.n_features_in_, self.classes_.size)
        if "forest" in saved:
            self._committee = TreeCommittee.restore(saved, alphas.size, *sizes)
        else:
            self._committee = ClassifierCommittee.restore(saved, alphas, *sizes)

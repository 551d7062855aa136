"""The weak learners that AdaBoost fits, one in each round, to the weighted rows."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator
from sklearn.base import clone

from algorithms.core.arrays import Array, Matrix, plain
from algorithms.core.estimator import ESTIMATORS, Estimator
from algorithms.core.params import checked_params, schema_of
from algorithms.core.tabular import Classifier
from algorithms.trees.columns import sort_columns
from algorithms.trees.criteria import ERROR
from algorithms.trees.decision_tree import DecisionTreeClassifier
from algorithms.trees.forest import Forest
from algorithms.trees.growing import Rule, grow


class BaseSpec(BaseModel):
    """A classifier's `type`, with its parameters beside it."""

    model_config = ConfigDict(extra="allow")

    type: str

    @model_validator(mode="before")
    @classmethod
    def _from_estimator(cls, given: Any) -> Any:
        if isinstance(given, Estimator):
            return {"type": given.facts.type, **checked_params(given)}
        return given


def base_types() -> dict[str, type[Classifier]]:
    return {
        name: found
        for name, tasks in sorted(ESTIMATORS.items())
        if name != "adaboost"
        and (found := tasks.get("classification"))
        and issubclass(found, Classifier)
    }


def base_classifier(given: Any) -> Classifier:
    """An unfitted classifier from another, or from its spec; a ValueError says what is wrong."""
    spec = BaseSpec.model_validate(given).model_dump()
    kind, known = spec.pop("type"), base_types()
    is_classifier = isinstance(given, Classifier | Mapping | BaseSpec)
    if kind not in known or not is_classifier:
        raise ValueError(f"AdaBoost's estimator must be a classifier: {', '.join(known)}.")
    if isinstance(given, Classifier):
        base: Classifier = clone(given)
    elif unknown := sorted(spec.keys() - schema_of(known[kind]).model_fields.keys()):
        raise ValueError(f"AdaBoost's estimator, {kind}, has no parameter '{unknown[0]}'.")
    else:
        base = known[kind](**spec)
    return base.set_params(**checked_params(base))  # type: ignore[no-any-return]


class Member(NamedTuple):
    """A fitted weak learner, which gives training row i the class `choices[outcomes[i]]`."""

    model: Forest | Classifier
    choices: Array
    outcomes: Array


#: Fits a member to the rows' weights.
Learner = Callable[[Array], Member]


def _tree_member(tree: Forest, leaves: Array) -> Member:
    return Member(tree, plain(tree.value.argmax(axis=1), np.int32), plain(leaves, np.int32))


def stump_learner(X: Matrix, y: Array, n_classes: int, is_categorical: Array) -> Learner:
    """Finds the one split of least weighted error, or no split if a constant does as well."""
    columns = sort_columns(X)
    rule = Rule(
        criterion=ERROR,
        n_classes=n_classes,
        is_categorical=is_categorical,
        max_depth=1,
        epsilon=1e-12,
    )

    def learn(weights: Array) -> Member:
        stump = grow(columns, y, weights, rule)
        return _tree_member(stump.tree, stump.leaves)

    return learn


def classifier_learner(base: Classifier, X: Matrix, y: Array, seed: int | None) -> Learner:
    """Fits copies of `base`, each with a seed of its own."""
    seeds = np.random.default_rng(seed)

    def learn(weights: Array) -> Member:
        model = clone(base)
        if hasattr(model, "random_state"):
            model.random_state = int(seeds.integers(2**31))
        model.fit(X, y, weights.copy())
        if isinstance(model, DecisionTreeClassifier):
            return _tree_member(model.tree_, model.tree_.leaves(X)[:, 0])
        said = model.answer(X).predictions
        return Member(model, plain(model.classes_, np.int32), plain(said, np.int32))

    return learn

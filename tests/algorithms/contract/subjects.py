"""Every registered table estimator, in each of its forms, and a small table to hold it to."""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin

import numpy as np
import pytest

import algorithms  # noqa: F401  (registers the estimators)
from algorithms.core.estimator import ESTIMATORS
from algorithms.core.names import Feature, Names
from algorithms.core.params import schema_of
from algorithms.core.tabular import TableEstimator

#: Lowered wherever they are parameters, to keep the suite quick.
BRIEF = {"n_estimators": 8, "max_components": 3}
#: Options that need special data, such as counts or separable classes. Their methods test them.
SPECIAL = [{"numbers": "multinomial"}, {"margin": "hard"}]
#: Methods whose model depends on the order of the rows, and why.
ORDER_MATTERS = {"perceptron": "It corrects its weights after each row."}
#: Methods for which a weight of 2 is not the row twice, and why.
WEIGHTS_ARE_NOT_COUNTS = {
    "perceptron": "A weight scales one correction, where copies would each be visited.",
    "knn": "A weight scales a neighbour's vote, where copies would crowd out other neighbours.",
}


class Table(NamedTuple):
    X: Any
    y: np.ndarray
    names: Names


@dataclass(frozen=True, eq=False)
class Subject:
    cls: type
    params: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([self.cls.__name__, *(f"{k}={v}" for k, v in self.params.items())])

    def make(self, **more):
        brief = {k: v for k, v in BRIEF.items() if k in schema_of(self.cls).model_fields}
        return self.cls(**brief | self.params | more)

    def fit(self, table, weights=None, **more):
        estimator = self.make(**more)
        estimator.set_params(**estimator.params_for(table.names.features))
        return estimator.fit(table.X, table.y, sample_weight=weights)

    @cache  # noqa: B019  (the subjects live as long as the session)
    def table(self, classes=3, seed=0):
        """Numbers, a category and words, encoded as the estimator asks. Do not change it."""
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.arange(90) % classes)
        numbers = rng.normal(size=(y.size, 3)) + y[:, None] * [1.5, -1.0, 0.0]
        colours = np.where(rng.random(y.size) < 0.5, y, rng.integers(4, size=y.size))
        words = rng.poisson(0.4 + 0.4 * (y[:, None] == [0, 1]))
        y[:9] = np.arange(9) % classes  # Some wrong labels, so that no hyperplane separates them.
        features = [Feature(name, name, offset=10.0, scale=2.0) for name in "abc"]
        encoding = self.make().encoding()
        if not encoding.scale:
            features = [Feature(name, name) for name in "abc"]
        if encoding.one_hot:
            coded = np.eye(4)[colours]
            features += [Feature(f"colour={each}", "colour", "indicator") for each in "rgbk"]
        else:
            coded = np.where(rng.random(y.size) < 0.05, np.nan, colours)[:, None]
            numbers[rng.random(numbers.shape) < 0.05] = np.nan
            features += [Feature("colour", "colour", "category", tuple("rgbk"))]
        features += [Feature(f"note:{word}", "note", "word") for word in ("up", "down")]
        X = np.hstack([numbers, coded, words > 0 if encoding.text == "presence" else words])
        if self.cls.task == "regression":
            return Table(X, y + rng.normal(0, 0.3, y.size), Names(features))
        labels = ["no", "yes", "maybe"][:classes] if self.cls.task == "classification" else []
        return Table(X, y, Names(features, labels))

    @cache  # noqa: B019
    def fitted(self, classes=3):
        """The estimator of `table(classes)`. Do not change it."""
        return self.fit(self.table(classes))

    def queries(self, classes=3):
        return self.table(classes, seed=1).X


def _choices(annotation):
    """The values of a Literal, also inside a union."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    if annotation is bool:
        return [False, True]
    return [value for part in get_args(annotation) for value in _choices(part)]


def _forms(cls):
    """The estimator's declared variants, and each named value of each of its parameters."""
    options = [
        {name: value}
        for name, declared in schema_of(cls).model_fields.items()
        for value in _choices(declared.annotation)
        if value != declared.default and {name: value} not in SPECIAL
    ]
    for params in {json.dumps(each): each for each in [*cls.facts.variants, *options]}.values():
        try:
            cls(**params).check_params()
        except (TypeError, ValueError):
            continue  # It is for the method's other task, or cannot go with the defaults.
        yield Subject(cls, dict(params))


DEFAULTS = [
    Subject(cls)
    for tasks in ESTIMATORS.values()
    for cls in tasks.values()
    if issubclass(cls, TableEstimator)
]
SUBJECTS = [form for default in DEFAULTS for form in (default, *_forms(default.cls))]

each_default = pytest.mark.parametrize("subject", DEFAULTS, ids=str)
each_subject = pytest.mark.parametrize("subject", SUBJECTS, ids=str)


def numbers_only(subject, X, y):
    """A table whose columns are all plain numbers."""
    features = [Feature(f"x{index}", f"x{index}") for index in range(X.shape[1])]
    labels = np.unique(y).tolist() if subject.cls.task == "classification" else []
    return Table(np.array(X, np.float64), y, Names(features, labels))


def assert_same(actual, expected, tolerance=0.0):
    """Two answers are equal: exactly, unless a tolerance is given."""
    for name, one, other in zip(actual._fields, actual, expected, strict=True):
        assert (one is None) == (other is None), name
        if one is not None:
            np.testing.assert_allclose(one, other, tolerance, tolerance, err_msg=name)


def assert_sound(estimator, answer, n_rows):
    """An answer is finite, has the right shapes, and agrees with itself."""
    for name, part in answer._asdict().items():
        assert part is None or (len(part) == n_rows and np.isfinite(part).all()), name
    if estimator.task == "regression":
        return
    size = estimator.n_components_ if estimator.task == "clustering" else len(estimator.classes_)
    assert ((answer.predictions >= 0) & (answer.predictions < size)).all()
    if answer.probabilities is not None:
        assert answer.probabilities.shape == (n_rows, size)
        assert (answer.probabilities >= 0).all()
        np.testing.assert_allclose(answer.probabilities.sum(axis=1), 1, rtol=1e-9)
        chosen = answer.probabilities[np.arange(n_rows), answer.predictions]
        np.testing.assert_array_equal(chosen, answer.probabilities.max(axis=1))


def strict_json(value):
    """The value after a trip through JSON, which must not need NaN, infinity or NumPy's types."""
    return json.loads(json.dumps(value, allow_nan=False))

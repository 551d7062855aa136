import json

import numpy as np
import pytest
from scipy import sparse

from algorithms import DecisionTreeClassifier, DecisionTreeRegressor
from algorithms.core.names import Feature, Names
from tests.algorithms.trees.reference import plain_names

NAMES = Names(
    [
        Feature("age", "age", offset=10, scale=2),
        Feature("wood", "wood", "category", ("ash", "elm", "oak")),
    ],
    ["keep", "fell"],
)


@pytest.fixture(scope="module")
def forester():
    X = [[1, 0], [9, 0], [1, 2], [9, 2], [5, 2], [1, 1], [3, 1], [2, 1], [9, 1], [np.nan, 1]]
    y = [0, 0, 0, 0, 0, 1, 1, 1, 0, 1]
    return DecisionTreeClassifier(**DecisionTreeClassifier().params_for(NAMES.features)).fit(X, y)


def test_rules_speak_in_the_users_names_and_units(forester):
    told = forester.describe(NAMES)
    assert [(rule["if"], rule["prediction"], rule["weight"]) for rule in told["rules"]] == [
        (["wood in {ash, oak}"], "keep", 5),
        (["wood = elm", "age <= 22"], "fell", 4),
        (["wood = elm", "age > 22"], "keep", 1),
    ]
    assert (told["depth"], told["leaves"], told["rules_left_out"]) == (2, 3, 0)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_path_gives_each_condition_with_the_rows_own_value(forester, form):
    old, unknown, ash = forester.explain(form(np.array([[8, 1], [np.nan, 1], [0, 0]])), NAMES)
    assert [(step["text"], step["value"]) for step in old["path"]] == [
        ("wood = elm", "elm"),
        ("age > 22", 26),
    ]
    assert old["leaf"] == {"weight": 1, "prediction": "keep", "probabilities": [1, 0]}
    assert (unknown["path"][1]["value"], unknown["path"][1]["default"]) == (None, True)
    assert [step["value"] for step in ash["path"]] == ["ash"]


@pytest.mark.parametrize(
    ("categorical", "present", "absent"),
    [([], "x0 is present", "x0 is missing"), ([0], "x0 = 1", "x0 is missing or any other")],
)
def test_a_split_on_gaps_says_so(categorical, present, absent):
    model = DecisionTreeClassifier(categorical_features=categorical).fit([[1], [np.nan]], [0, 1])
    rules = model.describe(plain_names(model))["rules"]
    assert [rule["if"] for rule in rules] == [[present], [absent]]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (DecisionTreeRegressor(alpha=0), np.arange(1200)),
        (DecisionTreeClassifier(alpha=0), np.arange(1200) % 2),
        (DecisionTreeClassifier(alpha=0, method="c45", categorical_features=[0]), [0, 1] * 600),
    ],
    ids=["large", "deep", "broad"],
)
def test_a_huge_tree_is_cut_short_and_says_so(model, y):
    told = model.fit(np.arange(1200)[:, None], y).describe(plain_names(model))
    text = json.dumps(told, allow_nan=False)
    assert len(text) < 300_000
    assert "branches_left_out" in text
    assert len(told["rules"]) + told["rules_left_out"] == told["leaves"] == 1200

import numpy as np
import pytest

from algorithms import DecisionTreeClassifier, DecisionTreeRegressor
from algorithms.core.names import Feature, Names
from tests.algorithms.textbook import example
from tests.algorithms.trees.reference import plain_names


def loans(given):
    """The table as codes, its labels, and their names."""
    coded = [np.unique(column, return_inverse=True) for column in np.array(given["X"]).T]
    features = [
        Feature(name, name, "category", tuple(values.tolist()))
        for name, (values, _) in zip(given["features"], coded, strict=True)
    ]
    X = np.column_stack([codes for _, codes in coded])
    return X, np.array(given["y"]), Names(features, ["no", "yes"])


def described(X, y, method, names=None, **params):
    every = range(X.shape[1])
    model = DecisionTreeClassifier(method=method, categorical_features=every, **params).fit(X, y)
    return model.describe(names or plain_names(model))["tree"]


def impurity_below(node):
    return sum(child["weight"] * child["impurity"] for child in node["children"]) / node["weight"]


def information_gains(X, y):
    stumps = [described(column[:, None], y, "id3") for column in X.T]
    return [stump["impurity"] - impurity_below(stump) for stump in stumps]


def as_printed(node):
    if "children" not in node:
        return {"label": node["prediction"], "samples": node["weight"]}
    children = {child["condition"]["values"][0]: as_printed(child) for child in node["children"]}
    return {"feature": node["feature"], "children": children}


def test_information_gain_of_example_5_2():
    given, expected = example("tree-5.2-information-gain")
    X, y, names = loans(given)
    root = described(X, y, "id3", names)
    assert root["impurity"] == pytest.approx(expected["entropy"])
    assert information_gains(X, y) == pytest.approx(expected["information_gain"])
    assert root["feature"] == expected["best_feature"]


def test_id3_tree_of_example_5_3():
    given, expected = example("tree-5.3-id3")
    X, y, names = loans(given)
    root, inner = described(X, y, "id3", names), expected["node_owns_house_no"]
    assert as_printed(root) == expected["tree"]
    assert root["children"][0]["impurity"] == pytest.approx(inner["entropy"])
    renters = X[:, 2] == 0
    gains = information_gains(X[renters][:, [0, 1, 3]], y[renters])
    assert gains == pytest.approx(inner["information_gain"])


def test_gain_ratios_and_c45_tree_of_exercise_5_1():
    given, expected = example("tree-exercise-5.1-c45")
    X, y, names = loans(given)
    assert as_printed(described(X, y, "c45", names)) == expected["tree"]
    renters = X[:, 2] == 0
    cases = [
        (X, y, expected),
        (X[renters][:, [0, 1, 3]], y[renters], expected["node_owns_house_no"]),
    ]
    for rows, labels, answers in cases:
        for column, ratio in zip(rows.T, answers["gain_ratio"], strict=True):
            # The threshold ε brackets the ratio that the search found.
            assert "children" in described(column[:, None], labels, "c45", epsilon=ratio - 1e-9)
            assert "children" not in described(column[:, None], labels, "c45", epsilon=ratio + 1e-9)


def test_gini_indices_and_cart_tree_of_example_5_4():
    given, expected = example("tree-5.4-cart")
    X, y, names = loans(given)
    for column, feature in zip(X.T, names.features, strict=True):
        for code, value in enumerate(feature.categories):
            index = impurity_below(described((column == code)[:, None], y, "cart"))
            assert index == pytest.approx(expected["gini_index"][feature.name][value])
    root, first = described(X, y, "cart", names), expected["tree"]
    second = first["not_equal"]
    inner = {"feature": "has_job", "children": {"yes": second["equal"], "no": second["not_equal"]}}
    assert as_printed(root) == {
        "feature": first["feature"],
        "children": {"yes": first["equal"], "no": inner},
    }
    assert root["impurity"] == pytest.approx(expected["gini"])
    assert impurity_below(root) == pytest.approx(first["gini_index"])


@pytest.mark.parametrize(
    ("case", "params"),
    [
        ("max_depth_1", {"max_depth": 1}),
        ("max_depth_2", {"max_depth": 2}),
        ("max_depth_3", {"max_depth": 3}),
        ("stop_below_0.2", {"alpha": 0.15}),
    ],
)
def test_regression_trees_of_exercise_5_2(case, params):
    given, expected = example("tree-exercise-5.2-regression")
    X, y = np.array(given["x"])[:, None], np.array(given["y"])
    model = DecisionTreeRegressor(**params).fit(X, y)
    assert sorted(model.tree_.threshold[model.tree_.feature == 0]) == expected[case]["thresholds"]
    assert np.unique(model.predict(X)) == pytest.approx(expected[case]["leaf_values"])
    assert ((model.predict(X) - y) ** 2).sum() == pytest.approx(expected[case]["squared_error"])


def test_candidates_and_full_regression_tree_of_exercise_5_2():
    given, expected = example("tree-exercise-5.2-regression")
    X = np.array(given["x"])[:, None]

    def shape(node):
        if "children" not in node:
            return {"value": node["prediction"]}
        left, right = node["children"]
        threshold = left["condition"]["threshold"]
        return {"threshold": threshold, "left": shape(left), "right": shape(right)}

    model = DecisionTreeRegressor().fit(X, given["y"])
    assert shape(model.describe(plain_names(model))["tree"]) == expected["full_tree"]
    errors = [
        10 * DecisionTreeRegressor().fit(threshold < X, given["y"]).training_.history[-1]
        for threshold in expected["root_candidate_thresholds"]
    ]
    assert errors == pytest.approx(expected["root_candidate_squared_errors"])

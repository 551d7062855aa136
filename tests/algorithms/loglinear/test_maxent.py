import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import linear_model
from sklearn.preprocessing import OneHotEncoder

from algorithms import MaxEnt
from algorithms.core.estimator import dump
from algorithms.core.names import Feature, Names
from tests.algorithms.textbook import example

solvers = pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton", "gd", "gis", "iis"])
#: Frequencies of A to E that meet both of the examples' constraints.
FREQUENCIES = [0.2, 0.1, 0.3, 0.15, 0.25]


def fit_example(given, count, solver):
    outcomes, features = given["outcomes"], given["constraint_features"]
    np.testing.assert_allclose(np.dot(features, FREQUENCIES), given["constraint_expectations"])
    functions = [lambda _, y, f=f: f[outcomes.index(y)] for f in features[:count]]
    model = MaxEnt(feature_functions=functions, prior_variance=None, solver=solver, tol=1e-13)
    return model.fit(np.zeros((5, 1)), outcomes, FREQUENCIES)


def categories(n_classes):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(200, 3))
    scores = rng.normal(size=(3, 4, n_classes))[[0, 1, 2], X].sum(axis=1)
    return X.astype(float), (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@solvers
@pytest.mark.parametrize(
    ("count", "case"), list(enumerate(["no_constraint", "first_constraint", "both_constraints"]))
)
def test_example_6_1_has_the_greatest_entropy_that_its_constraints_allow(solver, count, case):
    given, expected = example("maxent-6.1")
    p = fit_example(given, count, solver).predict_proba([[0]])[0]
    np.testing.assert_allclose(p, expected[case]["p"], atol=1e-6)
    assert stats.entropy(p) == pytest.approx(expected[case]["entropy_nats"])


@solvers
def test_example_6_2_has_the_textbooks_weight(solver):
    given, expected = example("maxent-6.2")
    model = fit_example(given, 1, solver)
    assert model.weights_[0] == pytest.approx(expected["weight"], abs=1e-6)
    assert np.exp(model.decision_function([[0]])).sum() == pytest.approx(expected["normalizer"])


@solvers
@pytest.mark.parametrize("n_classes", [2, 3])
def test_indicators_of_categories_give_logistic_regression_on_one_hot_columns(solver, n_classes):
    X, y = categories(n_classes)
    ours = MaxEnt(categorical_features=[0, 1, 2], prior_variance=0.1, solver=solver, tol=1e-9)
    hot = OneHotEncoder().fit_transform(X)
    peer = linear_model.LogisticRegression(C=0.2 if n_classes == 2 else 0.1, tol=1e-10).fit(hot, y)
    np.testing.assert_allclose(ours.fit(X, y).predict_proba(X), peer.predict_proba(hot), atol=1e-4)


@solvers
def test_functions_may_be_negative_and_take_the_prior(solver):
    X, y = categories(3)
    X -= 1.5
    functions = [lambda x, y, j=j, k=k: x[j] * (y == k) for k in range(3) for j in range(3)]
    ours = MaxEnt(feature_functions=functions, prior_variance=0.1, solver=solver, tol=1e-9)
    peer = linear_model.LogisticRegression(C=0.1, fit_intercept=False, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(ours.fit(X, y).weights_, peer.coef_.ravel(), atol=1e-4)
    scores = [reason["score"] for reason in ours.explain(X, Names([]))]
    np.testing.assert_allclose(scores, ours.decision_function(X).max(axis=1))


def test_a_model_on_functions_refuses_to_be_saved():
    with pytest.raises(ValueError, match="holds code"):
        dump(fit_example(example("maxent-6.2")[0], 1, "auto"))


@pytest.mark.parametrize("n_bins", [None, 32, 150])
def test_ranges_follow_an_effect_that_is_not_monotonic(n_bins):
    x = np.linspace(-3, 3, 600)[:, None]
    y = abs(x[:, 0]) < 1.5
    assert MaxEnt(n_bins=n_bins).fit(x, y).score(x, y) > 0.99


@pytest.mark.parametrize(
    "pair", [(1700000001, 1700000002), (1.0000000000000002, 1.0000000000000004)]
)
def test_close_values_get_ranges_of_their_own(pair):
    X = np.array(pair, float)[:, None]
    assert MaxEnt().fit(X, [0, 1]).predict(X).tolist() == [0, 1]


def test_sparse_and_dense_rows_give_the_same_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6)).round(1) * (rng.random((200, 6)) < [1, 0.8, 0.2, 0.1, 0.3, 0])
    X[:, 3], X[:, 4], X[::9, 0] = X[:, 3] != 0, np.ceil(abs(X[:, 4])), np.nan
    y, weights = rng.integers(3, size=200), rng.integers(3, size=200)
    dense, csr = (
        MaxEnt(categorical_features=[4], tol=1e-12).fit(rows, y, weights).predict_proba(rows)
        for rows in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(dense, csr, atol=1e-6)


def test_indicators_are_described_and_explained_in_the_users_terms():
    X = np.array([[0, 20, 1], [1, 30, 0], [1, np.nan, 0], [0, 50, 0]])
    features = [
        Feature("wood", "wood", "category", ("oak", "elm")),
        Feature("age", "age"),
        Feature("note:old", "note", "word"),
    ]
    names = Names(features, ["no", "yes"])
    model = MaxEnt()
    model.set_params(**model.params_for(features)).fit(X, [0, 1, 1, 0])

    assert list(model.describe(names)["hyperplanes"][0]["weights"]) == [
        "wood=oak",
        "wood=elm",
        "age ≤ 25",
        "25 < age ≤ 40",
        "age > 40",
        "age is missing",
        "note:old",
    ]
    unseen = np.array([[7.0, 31, 1]])
    (reason,) = model.explain(unseen, names)
    assert reason["contributions"]["wood"] == 0
    assert reason["score"] == pytest.approx(model.decision_function(unseen)[0])

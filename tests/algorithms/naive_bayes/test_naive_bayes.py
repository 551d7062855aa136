import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn import naive_bayes as peers

from algorithms import NaiveBayes
from algorithms.core.names import Feature, Names
from algorithms.core.tabular import kernel_form
from tests.algorithms.textbook import example

KINDS = ["gaussian", "categorical", "multinomial", "bernoulli", "multinomial", "gaussian"]
both_forms = pytest.mark.parametrize("form", [np.array, sparse.csr_array])


def plain_names(n_features):
    return Names([Feature(f"x{j}", f"x{j}") for j in range(n_features)])


def mixed(rows, seed=0, classes=3):
    """A column of each of `KINDS`, with a tenth of the cells missing."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    columns = [
        rng.normal(y, 1),
        rng.binomial(3, (y + 1) / (classes + 1)) * 2.5 - 2.5,
        rng.poisson(1 + y),
        rng.random(rows) < (y + 1) / (classes + 1),
        rng.poisson(2, rows),
        rng.normal(-y, 2) * (rng.random(rows) < 0.7),
    ]
    X = np.column_stack(columns)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


def reference(X, memberships, queries, alpha):
    """log P(x, c) by the textbook's formulas, from each row's weight in each class."""
    counted = [j for j, kind in enumerate(KINDS) if kind == "multinomial"]
    scores = np.empty((len(queries), memberships.shape[1]))
    for c, weights in enumerate(memberships.T):
        prior = (weights.sum() + alpha) / (memberships.sum() + alpha * scores.shape[1])
        words = weights @ np.nan_to_num(X[:, counted]) + alpha
        scores[:, c] = np.log(prior) + np.nan_to_num(queries[:, counted]) @ np.log(
            words / words.sum()
        )
        for j, kind in enumerate(KINDS):
            x, w = X[~np.isnan(X[:, j]), j], weights[~np.isnan(X[:, j])]
            if kind == "gaussian":
                mean = np.average(x, weights=w)
                deviation = math.sqrt(np.average((x - mean) ** 2, weights=w))
                scores[:, c] += np.nan_to_num(stats.norm.logpdf(queries[:, j], mean, deviation))
            elif kind != "multinomial":
                for value in (levels := np.unique(x)):
                    p = (w[x == value].sum() + alpha) / (w.sum() + alpha * levels.size)
                    scores[queries[:, j] == value, c] += math.log(p)
    return scores


@pytest.mark.parametrize("name", ["naive-bayes-4.1", "naive-bayes-4.2"])
def test_the_textbook_examples(name):
    given, expected = example(name)
    sizes = given["feature_values"][1]
    *X, query = [[number, sizes.index(size)] for number, size in [*given["X"], given["query"]]]
    names = Names([Feature("a", "a"), Feature("b", "b", "category", tuple(sizes))])
    model = NaiveBayes(alpha=given["smoothing"], numbers="categorical").fit(X, given["y"])
    assert_allclose(np.exp(model.predict_joint_log_proba([query])), [expected["joint"]])
    assert_allclose(model.predict_proba([query]), [expected["posterior"]])
    assert model.predict([query]) == [expected["prediction"]]
    learned = model.describe(names)
    assert learned["classes"] == given["classes"]
    assert_allclose(learned["prior"], expected["prior"])
    for j, feature in enumerate("ab"):
        values = learned["features"][feature]["values"]
        assert [each["value"] for each in values] == given["feature_values"][j]
        table = np.transpose([each["probability"] for each in values])
        assert_allclose(table, expected[f"conditional_feature_{j + 1}"])


@both_forms
@pytest.mark.parametrize(("rows", "classes"), [(200, 2), (60_000, 11)])
def test_mixed_kinds_with_weights_and_gaps_follow_the_formulas(form, rows, classes):
    (X, y), (queries, _) = mixed(rows, classes=classes), mixed(70, 1, classes)
    queries[:5, 1] = [-7, 0.5, 1, 3, 1e9]  # Unseen categories count as missing.
    weights = np.random.default_rng(0).random(rows)
    model = NaiveBayes(alpha=0.5, feature_kinds=KINDS).fit(form(X), y, weights)
    expected = reference(X, np.eye(classes)[y] * weights[:, None], queries, 0.5)
    assert_allclose(model.predict_joint_log_proba(form(queries)), expected, rtol=1e-9)
    assert_allclose(
        model.predict_log_proba(form(queries)), special.log_softmax(expected, 1), 0, 1e-8
    )


@pytest.mark.parametrize(
    ("kind", "peer"),
    [
        ("gaussian", peers.GaussianNB(var_smoothing=0)),
        ("categorical", peers.CategoricalNB()),
        ("multinomial", peers.MultinomialNB()),
        ("bernoulli", peers.BernoulliNB()),
    ],
)
@both_forms
@pytest.mark.parametrize("columns", [13, 300])
def test_each_kind_agrees_with_scikit_learn(kind, peer, form, columns):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(1000, columns)).astype(float), rng.integers(4, size=1000)
    model = NaiveBayes(numbers=kind, prior_alpha=0).fit(form(X), y)
    expected = peer.fit(X, y).predict_joint_log_proba(X[:50])
    assert_allclose(model.predict_joint_log_proba(form(X[:50])), expected, rtol=1e-10)
    explanations = model.explain(kernel_form(form(X[:50])), plain_names(columns))
    assert_allclose([each["score"] for each in explanations], expected.max(axis=1), rtol=1e-10)


def test_dense_gaussians_leave_missing_values_out():
    X, y = mixed(300)
    model = NaiveBayes().fit(X, y)
    assert_allclose(model.theta_, [np.nanmean(X[y == c], axis=0) for c in range(3)], atol=1e-12)
    assert_allclose(model.var_, [np.nanvar(X[y == c], axis=0) for c in range(3)])
    assert_allclose(model.predict_proba(np.full((1, 6), np.nan)), [model.class_prior_])


@both_forms
@pytest.mark.parametrize("units", [(1, 1), (1e-12, 1), (1e12, 1e-12), (0.1, 1e9)])
def test_a_constant_column_is_left_out_in_any_unit(form, units):
    model = NaiveBayes().fit(form(np.array([[5, 1], [5, 2], [5, 8], [5, 9]]) * units), list("aabb"))
    queries = np.array([[5, 8.5], [5e15, 8.5], [5, 1.5], [5, 5.1]]) * units
    assert model.predict(form(queries)).tolist() == ["b", "b", "a", "b"]
    assert model.decision_function(queries)[3] == pytest.approx((3.6**2 - 3.4**2) / 0.5)


def test_a_class_with_no_variance_is_not_ruled_out_by_a_near_value():
    X = [[0, 0.0], [0, 0.1], [0, 0.2], [-5, 3.0], [5, 3.1], [0, 3.2]]
    assert NaiveBayes().fit(X, list("aaabbb")).predict([[0.5, 0.1]]) == ["a"]


def test_a_distant_class_does_not_blur_the_near_ones():
    X = np.array([0, 0.1, 0.2, 1, 1.1, 1.2, 1e9, 1e9 + 1, 1e9 + 2])[:, None]
    model = NaiveBayes().fit(X, np.arange(9) // 3)
    assert model.predict_proba([[0.1]])[0, 0] > 0.999999


@both_forms
@pytest.mark.parametrize("empty_columns", [0, 300])
def test_a_large_offset_costs_no_precision(form, empty_columns):
    X = np.zeros((9, 1 + empty_columns))
    X[:, 0] = [2000000001, 2000000002, 2000000003, 2000000004, 2000000005, 2000000006, 0, 0, 1]
    model = NaiveBayes().fit(form(X), np.arange(9) // 3)
    learned = model.describe(plain_names(X.shape[1]))["features"]["x0"]
    assert_allclose(learned["variance"], [2 / 3, 2 / 3, 2 / 9], rtol=1e-12)
    joint = model.predict_joint_log_proba(form(X[[2, 6]]))
    assert joint[0, 0] - joint[0, 1] == pytest.approx((4 - 1) / (4 / 3))
    assert joint[1].argmax() == 2


def test_a_row_that_is_impossible_in_every_class_goes_where_it_is_least_so():
    model = NaiveBayes(alpha=0, numbers="categorical").fit([[0, 0, 0], [1, 1, 1]], ["a", "b"])
    assert_allclose(model.predict_proba([[0, 1, 1]]), [[0, 1]], atol=1e-200)


def test_a_class_with_no_value_in_a_column_takes_the_distribution_of_all():
    X = [[np.nan], [np.nan], [1.0], [3.0]]
    assert_allclose(NaiveBayes().fit(X, list("aabb")).predict_proba([[2.5]]), [[0.5, 0.5]])


@both_forms
def test_one_step_of_em_counts_unlabelled_rows_by_their_posterior(form):
    (X, y), (unlabelled, _) = mixed(60), mixed(100, seed=1)
    model = NaiveBayes(feature_kinds=KINDS, max_iter=1, unlabelled_weight=0.5)
    model.fit(form(X), y, X_unlabelled=form(unlabelled))
    posterior = special.softmax(reference(X, np.eye(3)[y], unlabelled, 1.0), axis=1)
    memberships = np.vstack([np.eye(3)[y], 0.5 * posterior])
    expected = reference(np.vstack([X, unlabelled]), memberships, X, 1.0)
    assert_allclose(model.predict_joint_log_proba(X), expected, rtol=1e-9)
    assert model.training_.stop_reason == "max_iter"


@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize("kinds", [KINDS, None])
@pytest.mark.parametrize("labelled", [3, 6, 30])
def test_em_never_lowers_its_objective(alpha, kinds, labelled):
    model = NaiveBayes(alpha=alpha, feature_kinds=kinds, tol=0, max_iter=25)
    history = model.fit(*mixed(labelled), X_unlabelled=mixed(200, seed=1)[0]).training_.history
    assert np.diff(history).min() > -1e-9
    assert history[-1] > history[0]


def test_unlabelled_rows_improve_on_a_few_labels():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 2
    X = rng.normal(y[:, None] * 1.2, 1, (1000, 10))
    model = NaiveBayes().fit(X[:6], y[:6], X_unlabelled=X[6:])
    assert model.training_.stop_reason == "converged"
    assert model.score(X, y) > 0.95 > NaiveBayes().fit(X[:6], y[:6]).score(X, y)


@pytest.mark.parametrize(("rows", "weight"), [(0, 1.0), (50, 0.0)])
def test_no_unlabelled_weight_is_plain_counting(rows, weight):
    X, y = mixed(60)
    model = NaiveBayes(unlabelled_weight=weight).fit(X, y, X_unlabelled=X[:rows])
    assert_array_equal(model.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X))


def test_columns_take_their_kinds_from_the_features():
    features = [Feature(kind, kind, kind) for kind in ("number", "category", "word", "indicator")]
    kinds = NaiveBayes(numbers="multinomial").params_for(features)["feature_kinds"]
    assert kinds == ["multinomial", "categorical", "multinomial", "bernoulli"]


def test_importance_is_mutual_information():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    model = NaiveBayes(alpha=0, numbers="categorical").fit(X, list("aabb"))
    assert_allclose(model.importances(), [math.log(2), 0], atol=1e-12)


def test_a_huge_model_says_what_its_description_leaves_out():
    X = np.zeros((300, 250))
    X[:, 7] = np.arange(300)
    model = NaiveBayes(numbers="categorical").fit(X, np.arange(300) % 2)
    learned = model.describe(plain_names(250))
    assert (len(learned["features"]), learned["features_left_out"]) == (200, 50)
    assert learned["features"]["x7"]["values_left_out"] == 200


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"numbers": "multinomial"}, [[1], [-1], [2]], "Negative values"),
        ({"numbers": "multinomial"}, [[1e308], [1], [1e308]], "too large"),
        ({"feature_kinds": ["gaussian"] * 2}, [[1], [2], [3]], "each of the 1 columns"),
        ({"feature_kinds": ["poisson"]}, [[1], [2], [3]], "must name one of"),
        ({}, [[1e200], [1], [-1e200]], "too large"),
    ],
)
def test_data_that_cannot_work_is_refused(params, X, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayes(**params).fit(X, [0, 1, 0])

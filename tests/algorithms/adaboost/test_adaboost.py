import json

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn import tree as peer

from algorithms import AdaBoostClassifier, DecisionTreeClassifier, DecisionTreeRegressor
from algorithms.adaboost.learners import base_types
from algorithms.core.estimator import dump, load
from algorithms.core.names import Feature
from algorithms.core.progress import watch
from algorithms.core.saved import DamagedState, Saved
from tests.algorithms.textbook import example
from tests.algorithms.trees import reference
from tests.algorithms.trees.reference import CATEGORICAL, awkward_table, plain_names

SHALLOW = {"type": "decision_tree", "max_depth": 3, "alpha": 0}
LINEAR = {"type": "logistic_regression"}


def complete_table(n_classes, n_rows=200):
    X, y, w = awkward_table(0, n_classes, n_rows)
    return np.nan_to_num(X), y, w


def test_three_rounds_of_example_8_1():
    given, expected = example("adaboost-8.1")
    X, y = np.array(given["x"])[:, None], np.array(given["y"])
    model = AdaBoostClassifier(n_estimators=given["rounds"]).fit(X, y)
    below = [each["tree"]["children"][0] for each in model.describe(plain_names(model))["members"]]
    assert [leaf["condition"]["threshold"] for leaf in below] == expected["thresholds"]
    assert [leaf["prediction"] for leaf in below] == expected["label_below"]
    assert model.estimator_errors_ == pytest.approx(expected["errors"])
    assert model.estimator_weights_ == pytest.approx(expected["alphas"])
    assert model.training_.history == pytest.approx(np.cumprod(expected["normalizers"]))
    assert model.decision_function(X) == pytest.approx(expected["decision_values"])
    for done, weights in enumerate(expected["weights_after_round"]):
        early = AdaBoostClassifier(n_estimators=done + 1).fit(X, y)
        losses = np.exp(-y * early.decision_function(X))
        assert losses / losses.sum() == pytest.approx(weights)
        assert (early.predict(X) != y).sum() == expected["training_mistakes_after_round"][done]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_each_stump_has_the_least_weighted_error(seed, n_classes, form):
    X, y, w = awkward_table(seed, n_classes)
    categorical = CATEGORICAL if seed else []
    for rounds in range(1, 8):
        model = AdaBoostClassifier(n_estimators=rounds, categorical_features=categorical)
        scores = model.fit(form(X), y, w).decision_function(X)
        if rounds == 1:
            weights = w
        gain = reference.best_gain(reference.mistakes, X, y, weights, categorical)
        least = (reference.mistakes(y, weights) - gain) / weights.sum()
        assert model.estimator_errors_[-1] == pytest.approx(least)
        own = scores * (y - 0.5) if n_classes == 2 else scores[np.arange(y.size), y]
        weights = w * np.exp(-2 * own)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("rate", [1.0, 0.4])
def test_boosted_trees_agree_with_scikit_learns_samme(n_classes, rate):
    X, y, w = complete_table(n_classes, 600)
    X, shared = X.astype(np.float32), {"n_estimators": 12, "learning_rate": rate}
    ours = AdaBoostClassifier(DecisionTreeClassifier(max_depth=2, alpha=0), **shared).fit(X, y, w)
    theirs = ensemble.AdaBoostClassifier(peer.DecisionTreeClassifier(max_depth=2), **shared)
    theirs.fit(X, y, w)
    assert ours.estimator_errors_ == pytest.approx(theirs.estimator_errors_)
    assert 2 * ours.estimator_weights_ == pytest.approx(theirs.estimator_weights_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_the_history_is_the_exponential_loss_of_many_classes():
    X, y, w = awkward_table(0, 3)
    model = AdaBoostClassifier(n_estimators=20).fit(X, y, w)
    scores = model.decision_function(X)
    margins = scores[np.arange(y.size), y] - scores.mean(axis=1)
    history = model.training_.history
    assert history[-1] == pytest.approx(np.average(np.exp(-2 * margins), weights=w))
    assert (np.diff(history) < 0).all()


def test_a_faultless_stump_ends_training_with_finite_weights():
    X, y = [[0], [1], [5], [6]], ["lo", "lo", "hi", "hi"]
    model = AdaBoostClassifier().fit(X, y)
    assert (model.training_.stop_reason, model.training_.iterations) == ("perfect_fit", 1)
    assert np.isfinite(model.estimator_weights_).all()
    assert model.predict(X).tolist() == y
    assert model.predict_proba(X).max(axis=1) == pytest.approx(1)


def test_a_late_faultless_member_outvotes_the_earlier_ones():
    X = np.random.default_rng(4).normal(size=(30, 2))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    model = AdaBoostClassifier(SHALLOW | {"max_depth": 2}).fit(X, y)
    *earlier, last = model.estimator_weights_
    assert model.training_.stop_reason == "perfect_fit"
    assert last > sum(earlier) > 0
    assert model.score(X, y) == 1


def test_a_base_no_better_than_guessing_is_reported():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    model = AdaBoostClassifier().fit(X, [0, 1, 1, 0])
    assert model.training_.stop_reason == "no_progress"
    assert "no better than guessing" in model.training_.warnings[0]
    assert (model.predict_proba(X) == 0.5).all()


def test_thousands_of_rounds_stay_finite():
    X, y, _ = complete_table(2, 12)
    model = AdaBoostClassifier(n_estimators=2500, learning_rate=1.5).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, y) == 1


@pytest.mark.parametrize("kind", base_types())
def test_every_classifier_can_be_the_base_and_be_saved_with_it(kind):
    X, y, w = complete_table(3, 90)
    model = AdaBoostClassifier({"type": kind}, n_estimators=3).fit(X, y, w)
    again = load(Saved(dump(model)))
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))
    assert model.score(X, y) > 0.5
    assert model.encoding() == base_types()[kind]().encoding()
    json.dumps(again.describe(plain_names(model)), allow_nan=False)


def test_a_spec_and_an_estimator_make_the_same_base():
    X, y, _ = complete_table(2)
    by_spec = AdaBoostClassifier(SHALLOW, n_estimators=5).fit(X, y)
    direct = AdaBoostClassifier(DecisionTreeClassifier(max_depth=3, alpha=0), n_estimators=5)
    np.testing.assert_array_equal(direct.fit(X, y).predict_proba(X), by_spec.predict_proba(X))
    assert SHALLOW.items() <= dump(direct)["params"]["estimator"].items()


@pytest.mark.parametrize("base", [None, SHALLOW | {"max_depth": 1}])
def test_the_base_is_told_which_columns_are_categories(base):
    model = AdaBoostClassifier(base)
    model.set_params(**model.params_for([Feature("c", "c", "category", tuple("abcd"))]))
    assert model.fit([[0], [1], [2], [3]], [0, 1, 0, 1]).training_.iterations == 1


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ({"type": "hmm"}, "must be a classifier"),
        ({"type": "adaboost"}, "must be a classifier"),
        (DecisionTreeRegressor(), "must be a classifier"),
        (peer.DecisionTreeClassifier(), "estimator="),
        ({"max_depth": 2}, "estimator="),
        ({"type": "decision_tree", "depth": 2}, "no parameter 'depth'"),
        ({"type": "decision_tree", "max_depth": 0}, "max_depth=0"),
    ],
)
def test_a_wrong_base_is_refused_with_its_cause(base, message):
    with pytest.raises(ValueError, match=message):
        AdaBoostClassifier(base).check_params()


def test_gaps_are_refused_when_the_base_cannot_use_them():
    X, y, _ = complete_table(2)
    model = AdaBoostClassifier(LINEAR, n_estimators=2).fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X * np.nan)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("base", [None, SHALLOW, LINEAR])
def test_contributions_sum_to_the_score(base, n_classes):
    X, y, _ = complete_table(n_classes)
    model = AdaBoostClassifier(base, n_estimators=15).fit(X, y)
    scores = model.decision_function(X).reshape(y.size, -1).max(axis=1)
    for score, told in zip(scores, model.explain(X, plain_names(model)), strict=True):
        if base == LINEAR:
            parts = [vote["contribution"] for vote in told["votes"]]
        else:
            parts = [told["base"], *told["contributions"].values()]
        assert sum(parts) == pytest.approx(score) == told["score"]


def test_a_stumps_alpha_counts_toward_its_feature():
    X, y, _ = complete_table(2)
    model = AdaBoostClassifier(n_estimators=30).fit(X, y)
    totals = np.zeros(6)
    for member in model.describe(plain_names(model))["members"]:
        if "feature" in member["tree"]:
            totals[int(member["tree"]["feature"][1:])] += member["alpha"]
    assert model.importances() == pytest.approx(totals / totals.sum())


def test_progress_only_rises_and_carries_only_the_boosters_loss():
    X, y, _ = complete_table(2)
    heard = []
    with watch(lambda *news: heard.append(news)):
        model = AdaBoostClassifier(SHALLOW, n_estimators=4).fit(X, y)
    fractions = [fraction for fraction, _ in heard]
    assert fractions == sorted(fractions)
    assert [loss for _, loss in heard if loss is not None] == model.training_.history


def test_a_saved_member_of_another_shape_is_refused():
    X, y, _ = complete_table(2)
    state = dump(AdaBoostClassifier(LINEAR, n_estimators=1).fit(X, y))
    state["learned"]["members"] = [dump(DecisionTreeClassifier().fit(np.hstack([X, X]), y))]
    with pytest.raises(DamagedState, match="other features"):
        load(Saved(state))

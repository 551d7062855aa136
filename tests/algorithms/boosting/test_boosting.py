"""Boosted trees give the textbook's, a naive reference's and scikit-learn's answers."""

import json

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from algorithms import GradientBoostingClassifier, GradientBoostingRegressor
from algorithms.boosting import binning, grower
from algorithms.core import threads
from algorithms.core.estimator import dump, load
from algorithms.core.names import Feature, Names
from algorithms.core.progress import watch
from algorithms.core.saved import Saved
from algorithms.core.tabular import kernel_form
from tests.algorithms.boosting import reference
from tests.algorithms.textbook import example

ONE_TREE = {"n_estimators": 1, "learning_rate": 1, "min_samples_leaf": 1}


def table(n_rows, n_columns=4, missing=0.1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, n_rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def mixed_sparse(n_rows):
    """Dense, rare, negative, missing and categorical columns."""
    X, y = table(n_rows, 8, missing=0.03)
    X[:, 4] = np.floor(X[:, 4] ** 2)
    X[np.random.default_rng(1).random(X.shape) > [1, 0.5, 0.15, 0.1, 0.2, 0.05, 0.001, 0]] = 0
    return X, y + np.nan_to_num(3 * X[:, 3] - 3 * X[:, 5]) + 2 * (X[:, 4] == 1)


def classes(y, count):
    return np.digitize(y, np.quantile(y, np.arange(1, count) / count))


def scores_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def names_of(model):
    features = [Feature(f"x{index}", f"x{index}") for index in range(model.n_features_in_)]
    return Names(features, np.asarray(getattr(model, "classes_", [])).tolist())


def test_the_textbook_s_boosting_tree():
    given, expected = example("boosting-tree-8.2")
    X, y = np.array(given["x"])[:, None], np.array(given["y"])
    model = GradientBoostingRegressor(n_estimators=6, learning_rate=1, max_leaf_nodes=2).fit(X, y)
    forest = model.forest_
    assert forest.threshold[forest.roots].tolist() == expected["thresholds"]
    # The textbook starts from 0, so its first tree includes the mean that we start from.
    values = forest.value.reshape(6, 3) + model.baseline_ * (np.arange(6) == 0)[:, None]
    np.testing.assert_allclose(values[:, 1], expected["left_values"])
    np.testing.assert_allclose(values[:, 2], expected["right_values"])
    errors = np.array(model.training_.history) * y.size
    np.testing.assert_allclose(errors, expected["squared_error_after_round"])
    np.testing.assert_allclose(model.predict(X), expected["predictions"])


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "huber", "quantile", "logistic", "softmax"]
)
def test_fits_match_an_exhaustive_search(loss):
    X, y = table(121, 3)
    X = X.round(1)
    params = {"n_estimators": 3, "learning_rate": 0.5, "max_leaf_nodes": 5, "min_samples_leaf": 6}
    params["l2_regularization"] = 0.7
    if loss in ("logistic", "softmax"):
        model, y = GradientBoostingClassifier(**params), classes(y, 2 if loss == "logistic" else 3)
    else:
        model = GradientBoostingRegressor(loss=loss, alpha=0.75, **params)
    expected = reference.boost(X, y, loss, *params.values(), alpha=0.75).squeeze()
    np.testing.assert_allclose(scores_of(model.fit(X, y), X), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        (GradientBoostingRegressor, HistGradientBoostingRegressor),
        (GradientBoostingClassifier, HistGradientBoostingClassifier),
    ],
)
def test_fits_match_scikit_learn_s_where_the_bins_are_the_same(ours, peer):
    X, y = table(2000)
    X, y = X.round(1), y if ours is GradientBoostingRegressor else y > 0
    params = {"max_leaf_nodes": 12, "max_depth": 5, "min_samples_leaf": 30, "l2_regularization": 1}
    with threadpool_limits(1):  # OpenMP crawls on a busy machine.
        expected = scores_of(peer(max_iter=8, **params).fit(X, y), X)
    found = scores_of(ours(n_estimators=8, **params).fit(X, y), X)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    "pair", [(1700000001, 1700000002), (1.0000000000000002, 1.0000000000000004), (1e308, 1.7e308)]
)
def test_close_values_stay_apart_before_and_after_saving(pair):
    X = np.array(pair, float)[:, None]
    model = GradientBoostingClassifier().fit(X, ["a", "b"])
    assert model.predict(X).tolist() == load(Saved(dump(model))).predict(X).tolist() == ["a", "b"]


@pytest.mark.parametrize("unit", [1e-100, 1e90])
def test_the_target_s_unit_does_not_matter(unit):
    X, y = table(300)
    model = GradientBoostingRegressor(n_estimators=10)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(X, y * unit).predict(X) / unit, expected, atol=1e-9)


def test_being_missing_can_be_the_whole_signal():
    X = np.array([[1.0], [2], [3], [np.nan], [np.nan]])
    model = GradientBoostingRegressor(**ONE_TREE).fit(X, [0, 0, 0, 5, 5])
    assert model.predict([[np.nan], [2], [1e300]]) == pytest.approx([5, 0, 0])


@pytest.mark.parametrize("categorical_features", [None, [0]])
@pytest.mark.parametrize("commoner", [0, 1])
def test_a_gap_never_seen_in_training_follows_the_heavier_branch(commoner, categorical_features):
    X = np.array([commoner] * 4 + [1 - commoner] * 2, float)[:, None]
    model = GradientBoostingRegressor(categorical_features=categorical_features, **ONE_TREE)
    assert model.fit(X, X[:, 0]).predict([[np.nan]]) == pytest.approx(commoner)


def test_one_split_finds_a_scattered_subset_of_categories():
    codes = np.arange(1200.0) % 40
    y = np.isin(codes, [1, 7, 8, 22, 39]) * 1.0
    model = GradientBoostingRegressor(max_leaf_nodes=2, categorical_features=[0], **ONE_TREE)
    np.testing.assert_allclose(model.fit(codes[:, None], y).predict(codes[:, None]), y, atol=1e-12)
    assert model.predict([[40], [-1], [7.5], [np.nan]]) == pytest.approx([0] * 4)


def test_more_categories_than_bins_are_all_learned():
    codes = np.arange(14_000.0) % 700
    y = np.random.default_rng(0).integers(2, size=700)[codes.astype(int)]
    model = GradientBoostingClassifier(n_estimators=5, categorical_features=[0])
    assert model.fit(codes[:, None], y).score(codes[:, None], y) == 1


def test_bins_are_even_beside_a_value_that_fills_most_rows():
    x = np.concatenate([np.zeros(9000), np.linspace(-1, 1, 1000)])
    model = GradientBoostingRegressor(max_leaf_nodes=None, max_bins=21, **ONE_TREE)
    _, counts = np.unique(model.fit(x[:, None], x).predict(x[:, None]), return_counts=True)
    assert sorted(counts) == [50] * 20 + [9000]


def test_a_rare_value_that_the_sample_for_the_bins_misses_is_still_split_off(monkeypatch):
    monkeypatch.setattr(binning, "_SAMPLE_ROWS", 10)
    y = np.arange(5000.0) == 1234
    model = GradientBoostingRegressor(**ONE_TREE).fit(y[:, None], y)
    assert model.predict([[0], [1]]) == pytest.approx([0, 1])


def test_sparse_and_dense_rows_give_the_same_model():
    X, y = mixed_sparse(3000)
    model = GradientBoostingRegressor(n_estimators=10, categorical_features=[4], subsample=0.8)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(sparse.csr_array(X), y).predict(X), expected)
    assert {3, 4, 5} <= set(model.forest_.tested)


def test_sparse_columns_of_one_value_each_get_their_own_threshold():
    rng = np.random.default_rng(0)
    X = (rng.random((600, 8)) < [*[0.2] * 6, 0, 1]) * np.array([1, 3, 1, -2, 3, 1, 1, 1.0])
    y, weights = X @ rng.normal(size=8), (X[:, 0] == 0) * 1.0
    dense, scattered = (
        GradientBoostingRegressor(n_estimators=10).fit(rows, y, weights).forest_
        for rows in (X, sparse.csr_array(X))
    )
    splits = {*zip(scattered.feature, scattered.threshold, strict=True)}
    assert splits == {*zip(dense.feature, dense.threshold, strict=True)}
    assert splits >= {(1, 1.5), (2, 0.5), (3, -1), (4, 1.5), (5, 0.5)}


def test_a_sparse_table_without_values_gives_the_mean():
    X = sparse.csr_array((4, 3))
    assert GradientBoostingRegressor().fit(X, [0, 1, 2, 5]).predict(X).tolist() == [2] * 4


def test_a_million_mostly_empty_columns_cost_no_dense_copy():
    y = np.arange(20_000) % 2
    words = np.column_stack([y, 2 + np.arange(20_000) * 49]).ravel()
    X = sparse.csr_array((np.ones(40_000), words, np.arange(0, 40_001, 2)), (20_000, 1_000_000))
    assert GradientBoostingClassifier(n_estimators=3).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("tall", [0, 10**9], ids=["parts of the rows", "parts of the features"])
def test_neither_threads_nor_a_small_pool_change_the_model(monkeypatch, layout, tall):
    X, y = mixed_sparse(2000)
    model = GradientBoostingClassifier(n_estimators=6, subsample=0.7, max_features=0.7)
    expected = model.fit(layout(X), y > 0).decision_function(X)
    monkeypatch.setattr(threads, "_cores", lambda: 3)
    for name, value in {"_CELLS_FOR_A_THREAD": 1, "_TALL": tall, "_POOL_BYTES": 0}.items():
        monkeypatch.setattr(grower, name, value)
    np.testing.assert_array_equal(model.fit(layout(X), y > 0).decision_function(X), expected)


def test_trees_keep_to_their_limits():
    X, y = table(1500)
    model = GradientBoostingClassifier(n_estimators=20, max_depth=4, min_samples_leaf=25)
    forest = model.set_params(max_leaf_nodes=11).fit(X, y > 1).forest_
    leaves, counts = np.unique(forest.leaves(X), return_counts=True)
    np.testing.assert_array_equal(forest.cover[leaves], counts)
    assert counts.min() == 25
    assert max(len(forest.path(leaf)) - 1 for leaf in leaves) == 4
    assert np.diff(forest.roots).max() == 2 * 11 - 1


def test_subsampling_draws_its_share_of_rows_and_features():
    X, y = table(4000, missing=0)
    model = GradientBoostingRegressor(n_estimators=40, learning_rate=1e-6, max_leaf_nodes=2)
    forest = model.set_params(subsample=0.25, max_features=0.3).fit(X, X[:, 0]).forest_
    assert forest.cover[forest.roots].mean() == pytest.approx(1000, rel=0.03)
    assert 0.2 < np.mean(forest.feature[forest.roots] == 0) < 0.7
    # The rows left out of a tree are scored by it all the same.
    model.set_params(learning_rate=0.1).fit(X, y)
    assert model.training_.history[-1] == pytest.approx(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("unit", [1e-200, 1 / 300, 1e6, 1e300])
def test_weights_that_are_not_counts_are_relative(unit):
    X, y = table(300)
    weights, model = np.linspace(0.5, 1.5, 300), GradientBoostingRegressor(n_estimators=5)
    expected = model.fit(X, y, weights).predict(X)
    np.testing.assert_allclose(model.fit(X, y, weights * unit).predict(X), expected, atol=1e-6)


def test_a_quantile_model_has_that_share_of_new_rows_below_it():
    X, y = table(6000)
    model = GradientBoostingRegressor(loss="quantile", alpha=0.8, n_estimators=40, max_depth=3)
    below = y[3000:] < model.fit(X[:3000], y[:3000]).predict(X[3000:])
    assert below.mean() == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_robust_losses_ignore_outliers(loss):
    X, y = table(1500, missing=0)
    spoiled = np.where(np.arange(1500) % 40 == 0, 1e6, y)
    assert GradientBoostingRegressor(loss=loss, n_estimators=60).fit(X, spoiled).score(X, y) > 0.7


def test_early_stopping_keeps_few_rounds_on_noise_and_many_on_signal():
    X, y = table(600, missing=0)
    noise = GradientBoostingRegressor().fit(X, np.random.default_rng(1).normal(size=600))
    signal = GradientBoostingRegressor().fit(X, y)
    assert noise.n_iter_ < 10 < 40 < signal.n_iter_ == len(signal.training_.history)
    assert noise.training_.stop_reason == signal.training_.stop_reason == "early_stopping"
    assert signal.forest_.cover[0] == 600


def test_a_large_table_keeps_the_model_that_was_judged():
    X, y = table(60_000, 3)
    model = GradientBoostingRegressor(n_estimators=3, early_stopping=True).fit(X, y)
    assert model.forest_.cover[0] == pytest.approx(54_000, abs=1)
    assert model.training_.stop_reason == "max_iter"
    assert "raise n_estimators" in model.training_.warnings[0]


def test_a_given_number_of_rounds_is_kept():
    X, _ = table(300)
    model = GradientBoostingClassifier(n_estimators=37).fit(X, np.arange(300) % 3)
    assert (model.n_iter_, model.training_.stop_reason) == (37, "completed")


def test_a_fit_that_can_do_no_more_says_so():
    X = np.arange(4.0)[:, None]
    exact = GradientBoostingRegressor(learning_rate=1).fit(X, [0, 0, 2, 2])
    assert (exact.n_iter_, exact.training_.stop_reason) == (1, "perfect_fit")
    flat = GradientBoostingRegressor().fit(0 * X, [0, 0, 2, 2])
    assert (flat.n_iter_, flat.training_.stop_reason) == (1, "converged")
    assert "No tree found a split" in flat.training_.warnings[0]


def test_rare_classes_neither_break_early_stopping_nor_make_the_loss_climb():
    X, y = table(800, missing=0)
    labels = np.concatenate([classes(y[:790], 20), np.arange(20, 30)])
    history = GradientBoostingClassifier(max_leaf_nodes=4).fit(X, labels).training_.history
    assert len(history) > 5
    assert (np.diff(history) < 0).all()


@pytest.mark.parametrize(
    ("params", "y", "cause"),
    [
        ({"learning_rate": 10, "n_estimators": 1000}, [0, 1, 2], "lower learning_rate"),
        ({}, [0, 1, 1e200], "rescale"),
        ({}, [0, 1e-200], "rescale"),
        ({"early_stopping": True}, [1], "set early_stopping to false"),
        ({"categorical_features": [3]}, [0, 1], "categorical_features"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(params, y, cause):
    with pytest.raises(ValueError, match=cause):
        GradientBoostingRegressor(**params).fit(np.arange(len(y))[:, None], y)


def test_progress_only_rises_through_the_search_and_the_refit():
    fractions = []
    with watch(lambda fraction, _: fractions.append(fraction)):
        GradientBoostingRegressor().fit(*table(200))
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_contributions_sum_to_the_score_from_the_mean_score(layout, n_classes):
    X, y = mixed_sparse(600)
    kind = GradientBoostingClassifier if n_classes else GradientBoostingRegressor
    model = kind(n_estimators=8, categorical_features=[4])
    model.fit(X, classes(y, n_classes) if n_classes else y)
    scores = scores_of(model, X).reshape(600, -1)
    explained = model.explain(kernel_form(layout(X[:50])), names_of(model))
    np.testing.assert_allclose([row["score"] for row in explained], scores[:50].max(axis=1))
    means = scores.mean(axis=0)[scores[:50].argmax(axis=1)]
    np.testing.assert_allclose([row["base"] for row in explained], means, atol=1e-12)


def test_importances_are_shares_of_the_loss_removed():
    X = np.array([[a, b, 0] for a in (0, 1) for b in (0, 1)], float)
    model = GradientBoostingRegressor(**ONE_TREE).fit(X, 3 * X[:, 0] + X[:, 1])
    assert model.feature_importances_ == pytest.approx([0.9, 0.1, 0])


def test_the_description_shows_the_first_trees_by_class():
    X, y = table(300)
    model = GradientBoostingClassifier(n_estimators=5, max_leaf_nodes=2)
    model.fit(X, np.array(["high", "low", "mid"])[classes(y, 3)])
    shown = json.loads(json.dumps(model.describe(names_of(model)), allow_nan=False))
    assert (shown["rounds"], shown["leaves"], shown["trees_left_out"]) == (5, 30, 5)
    assert [tree["class"] for tree in shown["trees"][:4]] == ["high", "low", "mid", "high"]
    leaves = shown["trees"][0]["tree"]["children"]
    assert [leaf["value"] for leaf in leaves] == model.forest_.value[1:3, 0].tolist()

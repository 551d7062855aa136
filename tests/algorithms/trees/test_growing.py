import numpy as np
import pytest
from scipy import sparse
from sklearn import tree as peer

from algorithms import DecisionTreeClassifier, DecisionTreeRegressor
from algorithms.core import threads
from algorithms.core.estimator import dump, load
from algorithms.core.saved import Saved
from algorithms.trees import columns
from tests.algorithms.trees import reference
from tests.algorithms.trees.reference import CATEGORICAL, awkward_table, best_gain, gain, visits


def unpruned(n_classes=2, **params):
    return (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(alpha=0, **params)


def assert_same_tree(one, other):
    for name in ("feature", "threshold", "child", "fallback", "codes", "branches"):
        np.testing.assert_array_equal(getattr(one.tree_, name), getattr(other.tree_, name))
    np.testing.assert_allclose(one.tree_.value, other.tree_.value, atol=1e-12)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("seed", range(6))
def test_every_cart_split_is_the_best_of_all(seed, n_classes):
    X, y, w = awkward_table(seed, n_classes)
    weighted, categorical, min_leaf = seed % 2, *[(CATEGORICAL, 1), ([], 1), ([], 4)][seed % 3]
    model = unpruned(n_classes, categorical_features=categorical, min_samples_leaf=min_leaf)
    model.fit(X, y, w if weighted else None)
    loss, w = reference.gini if n_classes else reference.squared_error, w**weighted
    for node, rows, branch in visits(model.tree_, X):
        best = best_gain(loss, X[rows], y[rows], w[rows], categorical, min_leaf=min_leaf)
        assert model.tree_.cover[node] == pytest.approx(w[rows].sum())
        if branch is None:
            assert best is None or np.ptp(y[rows]) == 0
        else:
            assert gain(loss, y[rows], w[rows], branch) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(4))
def test_every_id3_split_has_the_greatest_information_gain(seed, n_classes):
    X, y, w = awkward_table(seed, n_classes)
    X, w = X[:, [0, 1, 3, 4, 5]], w ** (seed % 2)
    model = unpruned(method="id3").fit(X, y, w if seed % 2 else None)
    for _, rows, branch in visits(model.tree_, X):
        if branch is not None:
            part = (y[rows], w[rows])
            best = best_gain(reference.entropy, X[rows], *part, range(1, 5), multiway=True)
            assert gain(reference.entropy, *part, branch) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_every_c45_split_has_the_greatest_gain_ratio(seed):
    X, y, w = awkward_table(seed, 3)
    model = unpruned(method="c45", categorical_features=CATEGORICAL).fit(X, y, w)
    for _, rows, branch in visits(model.tree_, X):
        if branch is None:
            continue

        def scores(branch, rows=rows):
            gained = gain(reference.entropy, y[rows], w[rows], branch)
            return gained, gained / reference.entropy(branch, w[rows])

        best = {
            j: max(map(scores, found))
            for j in range(6)
            if (found := reference.partitions(X[rows, j], j in CATEGORICAL, multiway=True))
        }
        thresholds = [best[j][0] for j in best if j not in CATEGORICAL]
        mean = sum(thresholds) / max(len(thresholds), 1) - 1e-9
        ratio = max(r for j, (gained, r) in best.items() if j in CATEGORICAL or gained >= mean)
        assert scores(branch)[1] == pytest.approx(ratio)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_subsets_of_many_categories_are_exact_for_regression_and_two_classes(n_classes):
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(150, 1)).astype(float)
    y = rng.integers(2, size=150) if n_classes else rng.normal(size=150)
    model = unpruned(n_classes, categorical_features=[0], max_depth=1).fit(X, y)
    loss, w = reference.gini if n_classes else reference.squared_error, np.ones(150)
    assert gain(loss, y, w, model.apply(X)) == pytest.approx(best_gain(loss, X, y, w, [0]))


def test_subsets_of_many_categories_find_the_classes_that_they_determine():
    rng = np.random.default_rng(0)
    codes = rng.integers(500, size=5000)
    y = rng.integers(14, size=500)[codes]
    model = unpruned(categorical_features=[True]).fit(codes[:, None], y)
    assert model.get_n_leaves() == 14
    assert model.score(codes[:, None], y) == 1


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_cart_parts_the_rows_as_scikit_learn_does(n_classes):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, 6)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=2000)
    y = y.argsort().argsort() * n_classes // 2000 if n_classes else y
    w, limits = rng.uniform(0.5, 2, 2000), {"max_depth": 6, "min_samples_leaf": 10}
    theirs = (peer.DecisionTreeClassifier if n_classes else peer.DecisionTreeRegressor)(**limits)
    ours = unpruned(n_classes, **limits).fit(X, y, w)
    ask = "predict_proba" if n_classes else "predict"
    np.testing.assert_allclose(getattr(ours, ask)(X), getattr(theirs.fit(X, y, w), ask)(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


@pytest.mark.parametrize("method", ["cart", "id3", "c45"])
@pytest.mark.parametrize("alpha", [0, "cv"])
def test_sparse_and_dense_rows_give_the_same_tree(method, alpha):
    X, y, w = awkward_table(7, 3, 300)
    params = {"method": method, "alpha": alpha, "categorical_features": CATEGORICAL}
    dense = DecisionTreeClassifier(**params).fit(X, y, w)
    assert_same_tree(dense, DecisionTreeClassifier(**params).fit(sparse.csr_array(X), y, w))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_of_equal_splits_the_rarest_word_wins(form):
    X = np.zeros((100, 3))
    X[:50, 0], X[0, 1:], X[50:, 1] = 1, 1, 1
    y = np.repeat([0, 1, 2], [1, 49, 50])
    assert unpruned().fit(form(X), y).tree_.feature.tolist() == [0, -1, 2, -1, -1]


def test_stored_zeros_are_zeros():
    X = sparse.csr_array(([0.0, 1.0, -0.0], [0, 0, 0], [0, 1, 2, 2, 3]), (4, 1))
    model = unpruned().fit(X, [0, 1, 1, 0])
    assert model.tree_.threshold[0] == 0.5
    assert model.get_n_leaves() == 2


@pytest.mark.parametrize("method", ["cart", "c45"])
def test_threads_do_not_change_the_tree(monkeypatch, method):
    X, y, _ = awkward_table(3, 3, 1500)
    alone = unpruned(method=method, categorical_features=CATEGORICAL).fit(X, y)
    monkeypatch.setattr(threads, "_cores", lambda: 3)
    monkeypatch.setattr(columns, "_ENTRIES_FOR_A_THREAD", 50)
    monkeypatch.setattr(columns, "_CELLS_SORTED_AT_ONCE", 50)
    assert_same_tree(alone, unpruned(method=method, categorical_features=CATEGORICAL).fit(X, y))


@pytest.mark.parametrize("method", ["cart", "id3", "c45"])
@pytest.mark.parametrize(
    "pair",
    [
        (1700000001, 1700000002),
        (1.0000000000000002, 1.0000000000000004),
        (-1.0000000000000004, -1.0000000000000002),
        (0.0, 5e-324),
        (-5e-324, 0.0),
        (1.7e308, 1.79e308),
    ],
)
def test_close_values_are_separated_before_and_after_saving(method, pair):
    X = np.array(pair, float)[:, None]
    model = DecisionTreeClassifier(method=method).fit(X, ["a", "b"])
    assert model.predict(X).tolist() == ["a", "b"]
    assert load(Saved(dump(model))).predict(X).tolist() == ["a", "b"]


@pytest.mark.parametrize("centre", [1.0, -3e9, 0.0])
def test_many_values_that_differ_in_their_last_bits_are_ordered(centre):
    steps = np.random.default_rng(0).integers(-300, 300, 2000) * (np.arange(2000) % 3 == 0)
    X = (centre + steps * np.spacing(abs(centre)))[:, None]
    model = unpruned().fit(X, steps // 100)
    assert model.get_n_leaves() == 6
    assert model.score(X, steps // 100) == 1


def test_a_large_offset_in_the_target_costs_no_precision():
    X, y, _ = awkward_table(0, 0, 200)
    y = (y * 8).round()
    near, far = unpruned(0).fit(X, y), unpruned(0).fit(X, y + 2e15)
    np.testing.assert_array_equal(near.apply(X), far.apply(X))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_rows_of_almost_no_weight_attract_no_split(n_classes):
    X, y, w = awkward_table(1, n_classes, 400)
    light = np.arange(400) % 2 == 0
    w[light] *= 1e-30
    model = unpruned(n_classes, max_depth=1).fit(X, y, w)
    loss, heavy = reference.gini if n_classes else reference.squared_error, (y[~light], w[~light])
    found = gain(loss, *heavy, model.apply(X[~light]))
    assert found == pytest.approx(best_gain(loss, X[~light], *heavy))


def test_splits_that_gain_nothing_at_first_still_learn_parity():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 30)
    y = X.sum(axis=1) % 2
    assert DecisionTreeClassifier().fit(X, y).score(X, y) == 1
    assert unpruned(epsilon=1e-6).fit(X, y).get_n_leaves() == 1


def test_being_missing_can_itself_be_the_test():
    X = np.array([[1.0], [2.0], [3.0], [np.nan], [np.nan]])
    model = unpruned().fit(X, [0, 0, 0, 1, 1])
    assert model.predict([[np.nan], [-1e300], [1e300]]).tolist() == [1, 0, 0]


@pytest.mark.parametrize("method", ["cart", "id3"])
def test_what_training_never_saw_takes_the_heaviest_branch(method):
    X, y = np.array([[0], [1], [1], [1], [2], [2]]), [0, 1, 1, 1, 0, 2]
    model = unpruned(method=method, categorical_features=[0]).fit(X, y, [1, 2, 2, 2, 1, 1])
    assert model.predict([[np.nan], [7], [-1.5]]).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (DecisionTreeRegressor(method="id3"), [1, 2], "regression needs"),
        (DecisionTreeRegressor(), [-1e300, 1e300], "too large"),
        (DecisionTreeClassifier(alpha=-1), [1, 2], "alpha"),
        (DecisionTreeClassifier(categorical_features=[1]), [1, 2], "positions below 1"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1]], y)

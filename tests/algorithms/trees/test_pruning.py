import numpy as np
import pytest
from sklearn import tree as peer

from algorithms import DecisionTreeClassifier, DecisionTreeRegressor
from algorithms.trees.pruning import deal_folds
from tests.algorithms.trees import reference
from tests.algorithms.trees.reference import CATEGORICAL, awkward_table, visits


@pytest.mark.parametrize("method", ["id3", "c45", "cart"])
def test_pruning_finds_the_subtree_of_least_loss(method):
    X, y, w = awkward_table(2, 3, 200)
    loss = reference.gini if method == "cart" else reference.entropy
    model = DecisionTreeClassifier(method=method, alpha=0, categorical_features=CATEGORICAL)
    full = model.fit(X, y, w).tree_
    own = [loss(y[rows], w[rows]) for _, rows, _ in visits(full, X)]

    def least(node, alpha):
        children = range(full.child[node], full.child[node] + full.n_children[node])
        split = sum(least(child, alpha) for child in children) if children else np.inf
        return min(own[node] + alpha, split)

    sizes = []
    for alpha in (0.3, 1, 2.5, 5, 10, 1000):
        leaves = model.set_params(alpha=alpha).fit(X, y, w).apply(X)
        found = sum(loss(y[leaves == leaf], w[leaves == leaf]) for leaf in np.unique(leaves))
        assert found + alpha * model.get_n_leaves() == pytest.approx(least(0, alpha))
        sizes.append(model.get_n_leaves())
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] > sizes[3] > sizes[-1] == 1


def test_weakest_link_pruning_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)).astype(np.float32)
    y = np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(size=300) / 2
    links = peer.DecisionTreeRegressor().cost_complexity_pruning_path(X, y).ccp_alphas
    for alpha in ((links[1:] + links[:-1]) / 2)[::-12]:
        theirs = peer.DecisionTreeRegressor(ccp_alpha=alpha).fit(X, y)
        ours = DecisionTreeRegressor(alpha=alpha * 300).fit(X, y)
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("method", ["cart", "id3", "c45"])
def test_cross_validation_keeps_the_rule_and_drops_the_noise(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    truth = (X[:, 0] > 0) & (X[:, 1] > -0.5)
    y = truth ^ (rng.random(2000) < 0.15)
    model = DecisionTreeClassifier(method=method).fit(X, y)
    assert model.get_n_leaves() <= 6
    assert model.score(X, truth) > 0.98
    again = DecisionTreeClassifier(method=method, alpha=model.alpha_).fit(X, y)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_cross_validation_leaves_nothing_of_pure_noise():
    rng = np.random.default_rng(0)
    model = DecisionTreeRegressor().fit(rng.normal(size=(1000, 3)), rng.normal(size=1000))
    assert model.get_n_leaves() == 1


def test_the_chosen_alpha_depends_on_neither_row_order_nor_units():
    X, y, w = awkward_table(5, 3, 400)
    order = np.random.default_rng(0).permutation(400)
    one = DecisionTreeClassifier().fit(X, y, w)
    other = DecisionTreeClassifier().fit(X[order] * 1024 + 2048, y[order], w[order])
    assert one.alpha_ == pytest.approx(other.alpha_)
    assert one.alpha_ > 0


def test_folds_are_stratified_and_cover_each_row_once():
    y = np.repeat([0, 1], [90, 10])
    folds = deal_folds(np.random.default_rng(0).permutation(100), y, None, 5)
    assert sorted(np.concatenate(folds)) == list(range(100))
    assert [y[fold].sum() for fold in folds] == [2] * 5


def test_a_large_table_needs_only_some_of_its_folds():
    assert len(deal_folds(np.arange(130_000), np.zeros(130_000), None, 5)) == 2

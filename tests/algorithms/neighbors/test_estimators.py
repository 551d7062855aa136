import numpy as np
import pytest
from scipy import sparse
from sklearn import neighbors

from algorithms import KNeighborsClassifier, KNeighborsRegressor
from algorithms.core.names import Feature, Names

NAMES = Names([Feature("mm", "mm", offset=100, scale=10)], ["lo", "hi"], np.array([7, 8, 9, 10]))
LINE = np.array([[0.0], [1.0], [5.0], [6.0]])


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "brute"])
@pytest.mark.parametrize(
    "params",
    [{}, {"weights": "distance", "p": 3}, {"metric": "manhattan"}, {"metric": "chebyshev"}],
)
def test_predictions_are_scikit_learns(algorithm, params):
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(400, 6)), rng.normal(size=(60, 6))
    labels, values = rng.integers(0, 4, 400), rng.normal(size=400)
    ours = KNeighborsClassifier(7, algorithm=algorithm, **params).fit(X, labels)
    peer = neighbors.KNeighborsClassifier(7, **params).fit(X, labels)
    np.testing.assert_allclose(ours.predict_proba(queries), peer.predict_proba(queries))
    np.testing.assert_array_equal(ours.predict(queries), peer.predict(queries))
    ours = KNeighborsRegressor(7, algorithm=algorithm, **params).fit(X, values)
    peer = neighbors.KNeighborsRegressor(7, **params).fit(X, values)
    np.testing.assert_allclose(ours.predict(queries), peer.predict(queries))


def test_sparse_and_dense_rows_can_be_mixed():
    rows = sparse.random_array((230, 80), density=0.08, rng=0, format="csr")
    X, queries, y = rows[:200], rows[200:], np.arange(200.0)
    expected = KNeighborsRegressor().fit(X.toarray(), y).predict(queries.toarray())
    for trained, asked in (X, queries), (X, queries.toarray()), (X.toarray(), queries):
        np.testing.assert_allclose(KNeighborsRegressor().fit(trained, y).predict(asked), expected)


def test_a_tree_is_refused_for_sparse_features():
    with pytest.raises(ValueError, match="cannot index sparse"):
        KNeighborsRegressor(algorithm="kd_tree").fit(sparse.eye_array(50), np.arange(50))


def test_auto_takes_the_tree_only_where_it_prunes():
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(30_000, 12))
    curve = np.sin(cloud[:, :1] * np.linspace(0.1, 1, 12))
    searches = [
        KNeighborsRegressor().fit(X, cloud[:, 0]).describe(Names([]))["search"]
        for X in (curve, cloud)
    ]
    assert searches == ["kd_tree", "brute"]


def test_exact_matches_take_all_the_distance_weight():
    model = KNeighborsRegressor(3, weights="distance").fit([[0], [0], [1]], [2, 4, 100])
    assert model.predict([[0]]).tolist() == [3]


def test_row_weights_multiply_votes_and_zero_removes_a_row():
    model = KNeighborsClassifier(2).fit(LINE, [0, 0, 1, 1], sample_weight=[1, 0, 3, 1])
    assert model.predict_proba([[1]]).tolist() == [[0.25, 0.75]]
    assert model.kneighbors([[1]], return_distance=False).tolist() == [[0, 2]]


def test_with_fewer_rows_than_k_all_of_them_vote():
    model = KNeighborsRegressor(9).fit(LINE, [1, 2, 3, 6])
    assert model.predict([[0]]).tolist() == [3]
    assert "only 4 training rows" in model.training_.warnings[0]


def test_an_explanation_lists_the_neighbours_in_the_users_terms():
    model = KNeighborsClassifier(2, weights="distance").fit(LINE, [0, 0, 1, 1])
    assert model.explain(np.array([[4.0]]), NAMES)[0]["neighbors"] == [
        {"row": 9, "distance": 1, "weight": 2 / 3, "label": "hi", "features": {"mm": 150}},
        {"row": 10, "distance": 2, "weight": 1 / 3, "label": "hi", "features": {"mm": 160}},
    ]

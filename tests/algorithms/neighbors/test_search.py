import numpy as np
import pytest
from scipy import sparse

from algorithms import KDTree
from algorithms.core.tabular import kernel_form
from algorithms.neighbors.brute import Scan, ScreenedScan, SparseScan
from tests.algorithms.textbook import example

SEARCHES = {
    "tree": lambda points, p: KDTree(points, p=p),
    "deep tree": lambda points, p: KDTree(points, leaf_size=1, p=p),
    "brute": lambda points, p: ScreenedScan(points) if p == 2 else Scan(points, p),
    "sparse": lambda points, p: SparseScan(kernel_form(sparse.csr_array(points)), p),
}


@pytest.fixture(params=SEARCHES)
def nearest(request):
    def find(points, queries, k, p=2):
        points, queries = np.array(points, float), np.array(queries, float)
        if request.param == "sparse":
            queries = kernel_form(sparse.csr_array(queries))
        return SEARCHES[request.param](points, p).nearest(queries, k)

    return find


def by_sorting(points, queries, k, p=2):
    distances = np.linalg.norm(queries[:, None] - points[None], ord=p, axis=2)
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, axis=1), rows


def assert_same(found, expected):
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-12)


def test_the_nearest_point_depends_on_p_as_in_the_textbook(nearest):
    given, expected = example("knn-3.1")
    for index, p in enumerate(given["p"]):
        distances, rows = nearest([given["x2"], given["x3"]], [given["x1"]], 2, p)
        assert ["x2", "x3"][rows[0, 0]] == expected["nearest"][index]
        assert distances[0, np.argsort(rows[0])] == pytest.approx(
            [expected["distance_x1_x2"][index], expected["distance_x1_x3"][index]]
        )


def test_the_tree_is_the_textbooks():
    given, expected = example("kdtree-3.2")

    def with_leaves(node):
        if node is None:
            return None
        if node["left"] is None and node["right"] is None:
            return {"points": [node["point"]]}
        return node | {side: with_leaves(node[side]) for side in ("left", "right")}

    def preorder(node):
        if node is None or "points" in node:
            return node["points"] if node else []
        return [node["point"], *preorder(node["left"]), *preorder(node["right"])]

    tree = KDTree(given["points"], leaf_size=1).structure()
    assert tree == with_leaves(expected["tree"])
    assert preorder(tree) == expected["preorder"]


def test_the_tree_answers_the_textbooks_query():
    given, expected = example("kdtree-exercise-3.2")
    tree = KDTree(given["points"], leaf_size=1)
    distance, row = tree.query([given["query"]])
    assert given["points"][row.item()] == expected["nearest"]
    assert distance.item() == pytest.approx(expected["distance"])
    distances, rows = tree.query([given["query"]], k=6)
    assert rows[0].tolist() == expected["indices_by_distance"]
    assert distances[0] ** 2 == pytest.approx(expected["squared_distances_sorted"])


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, np.inf])
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (70, 3, 70), (500, 9, 4), (300, 37, 20)])
def test_neighbours_are_those_found_by_sorting_all_distances(nearest, n, d, k, p):
    rng = np.random.default_rng(n)
    points, queries = rng.normal(size=(n, d)), rng.normal(size=(25, d))
    points[:, 1:][rng.random((n, d - 1)) < 0.4] = 0
    queries[:, 1:][rng.random((25, d - 1)) < 0.4] = 0
    if p == np.inf:
        points, queries = points.round(2), queries.round(2)
    assert_same(nearest(points, queries, k, p), by_sorting(points, queries, k, p))


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_of_equally_distant_points_the_earlier_wins(nearest, p):
    rng = np.random.default_rng(0)
    points, queries = rng.integers(0, 3, (900, 3)) * 1.0, rng.integers(0, 6, (40, 3)) / 2
    assert_same(nearest(points, queries, 12, p), by_sorting(points, queries, 12, p))


def test_a_large_offset_hides_no_neighbour(nearest):
    points = [[2000000001.0], [2000000002.0], [2000000003.0]]
    distances, rows = nearest(points, [[2000000002.75]], 3)
    assert rows.tolist() == [[2, 1, 0]]
    assert distances.tolist() == [[0.25, 0.75, 1.75]]


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_outliers_and_tight_clusters_hide_no_neighbour(nearest, unit):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(600, 12))
    points[:200] = 3 + points[:200] * 1e-7
    points[200:215] += 1e9
    points[215:230] *= 50
    points *= unit
    queries = points[::7] * (1 + 1e-9 * rng.normal(size=(86, 12)))
    assert_same(nearest(points, queries, 5), by_sorting(points, queries, 5))


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_high_order_neither_overflows_nor_underflows(nearest, unit):
    distances, rows = nearest(np.array([[9, 1], [1, 5], [7, 7]]) * unit, [[0, 0]], 3, p=1000)
    assert rows.tolist() == [[1, 2, 0]]
    assert distances[0] / unit == pytest.approx([5, 7 * 2**0.001, 9])


def test_large_batches_get_the_answers_of_single_queries():
    rng = np.random.default_rng(2)
    points, queries = rng.normal(size=(25_000, 5)), rng.normal(size=(2_100, 5))
    expected = by_sorting(points, queries[::100], 3)
    for search in KDTree(points), ScreenedScan(points):
        for step in 1, 10, 100:
            found = search.nearest(queries[::step].copy(), 3)
            assert_same([part[:: 100 // step] for part in found], expected)


def test_repeated_points_do_not_make_the_tree_visit_them_all():
    points = np.random.default_rng(3).integers(0, 2, (20_000, 2)) * 1.0
    assert KDTree(points).effort(points[:50] + 0.25, 5) < 500


def test_a_query_of_nan_or_infinity_gets_rows_that_exist(nearest):
    _, rows = nearest(np.eye(40), np.full((3, 40), [[np.nan], [np.inf], [-1e308]]), 3)
    assert ((rows >= 0) & (rows < 40)).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: KDTree([[np.nan]]), "NaN"),
        (lambda: KDTree([[1.0]], p=0.5), "p must be"),
        (lambda: KDTree([[1.0]], leaf_size=0), "leaf_size"),
        (lambda: KDTree([[1.0]]).query([[1.0, 2.0]]), "2 axes"),
        (lambda: KDTree([[1.0]]).query([[1.0]], k=2), "from 1 to 1"),
    ],
)
def test_the_tree_names_what_is_wrong_with_its_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()

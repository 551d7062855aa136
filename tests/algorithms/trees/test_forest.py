"""The flat form of trees, against a plain recursive reading of it."""

from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy import sparse

from algorithms.core.saved import DamagedState, Saved
from algorithms.core.tabular import kernel_form
from algorithms.trees.forest import LEAF, Forest
from algorithms.trees.forest_shapley import shapley_values

LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array], ids=["dense", "csr"])


def random_tree(rng, n_splits, n_features=4, width=1, chain=False):
    """Splits of every kind, with some children that no training row reached."""
    nodes = [{"cover": 1.0}]
    for split in range(n_splits):
        leaves = [node for node in nodes if "child" not in node]
        node = leaves[-1 if chain else rng.integers(len(leaves))]
        count = 2 if chain else rng.integers(2, 4)
        node |= {
            "feature": split % n_features if chain else rng.integers(n_features),
            "threshold": -1.5 if chain else rng.integers(-1, 4) + rng.choice([0, 0.5]),
            "child": len(nodes),
            "fallback": rng.integers(2) if count == 2 else 2,
        }
        if not chain and rng.random() < 0.4:
            node["codes"] = np.sort(rng.choice(5, rng.integers(1, 5), replace=False))
            node["branches"] = rng.integers(count, size=node["codes"].size)
        shares = rng.random(count) * [1, 1, rng.random() < 0.5][:count]
        nodes += [{"cover": node["cover"] * share} for share in shares / shares.sum()]
    return Forest(
        n_features=n_features,
        feature=[node.get("feature", LEAF) for node in nodes],
        value=rng.normal(size=(len(nodes), width)),
        edges=np.cumsum([0, *(len(node.get("codes", ())) for node in nodes)]),
        **{
            name: [node.get(name, 0) for node in nodes]
            for name in ("threshold", "child", "fallback", "cover")
        },
        **{
            name: np.concatenate([node.get(name, ()) for node in nodes])
            for name in ("codes", "branches")
        },
    )


def random_forest(rng, sizes, width=1, n_outputs=3):
    forest = Forest.join([random_tree(rng, size, width=width) for size in sizes])
    return replace(forest, output=rng.integers(n_outputs - width + 1, size=len(sizes)))


def random_rows(rng, count):
    return rng.choice([0, 0, 0, 1, 2, 3, 4, 0.5, -1, 1e300, np.nan], (count, 4))


def next_node(forest, node, row):
    cell, (codes, branches) = row[forest.feature[node]], forest.listed(node)
    if codes.size or np.isnan(cell):
        branch = dict(zip(codes, branches, strict=True)).get(cell, forest.fallback[node])
    else:
        branch = cell > forest.threshold[node]
    return forest.child[node] + branch


def naive_path(forest, node, row):
    if forest.feature[node] == LEAF:
        return [node]
    return [node, *naive_path(forest, next_node(forest, node, row), row)]


def expected_value(forest, node, row, known):
    if forest.feature[node] == LEAF:
        return forest.value[node]
    if forest.feature[node] in known:
        return expected_value(forest, next_node(forest, node, row), row, known)
    children = forest.child[node] + np.arange(forest.n_children[node])
    values = [expected_value(forest, child, row, known) for child in children]
    return np.average(values, 0, forest.cover[children] if forest.cover[node] else None)


def worth(forest, row, known):
    totals = np.zeros(3)
    for root, first in zip(forest.roots, forest.output, strict=True):
        totals[first : first + forest.value.shape[1]] += expected_value(forest, root, row, known)
    return totals


@LAYOUTS
@pytest.mark.parametrize("sizes", [[0], [300], [0, 1, 5, 30, 12], [2] * 300], ids=len)
def test_rows_end_where_a_recursive_walk_ends(layout, sizes):
    rng = np.random.default_rng(0)
    forest, X = random_forest(rng, sizes), random_rows(rng, 20)
    leaves = forest.leaves(kernel_form(layout(X)))
    for row, found in zip(X, leaves, strict=True):
        paths = [naive_path(forest, root, row) for root in forest.roots]
        assert [forest.path(leaf) for leaf in found] == paths


@LAYOUTS
@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("sizes", [[0], [300, 2], [0, 1, 5, 30, 12, 80]], ids=len)
def test_sums_are_the_same_to_the_bit_in_any_batch(layout, width, sizes):
    rng = np.random.default_rng(1)
    forest, X = random_forest(rng, sizes, width), kernel_form(layout(random_rows(rng, 150)))
    base = rng.normal(size=3)
    expected = np.tile(base, (150, 1))
    for leaves, first in zip(forest.leaves(X).T, forest.output, strict=True):
        expected[:, first : first + width] += forest.value[leaves]
    np.testing.assert_array_equal(forest.sums(X, base), expected)
    np.testing.assert_array_equal(forest.sums(kernel_form(X[7:8]), base), expected[7:8])


@LAYOUTS
@pytest.mark.parametrize("width", [1, 2])
def test_shapley_values_equal_those_from_every_coalition(layout, width):
    rng = np.random.default_rng(2)
    forest, X = random_forest(rng, [0, 1, 6, 14, 9], width), random_rows(rng, 6)
    outputs = np.arange(6) % 3
    base, values = shapley_values(forest, kernel_form(layout(X)), outputs)
    values = sparse.csr_array(values).toarray()
    coalitions = [known for size in range(5) for known in combinations(range(4), size)]
    for index, (row, output) in enumerate(zip(X, outputs, strict=True)):
        worths = {frozenset(known): worth(forest, row, known)[output] for known in coalitions}
        expected = [
            sum(
                (worths[known | {feature}] - worths[known]) / (4 * comb(3, len(known)))
                for known in worths
                if feature not in known
            )
            for feature in range(4)
        ]
        np.testing.assert_allclose(values[index], expected, atol=1e-12)
        assert base[index] == pytest.approx(worths[frozenset()], abs=1e-12)


def test_shapley_values_add_up_on_a_path_of_many_features():
    rng = np.random.default_rng(3)
    forest, X = random_tree(rng, 150, n_features=70, chain=True), rng.normal(size=(20, 70))
    X[:5] = 0
    base, values = shapley_values(forest, X, np.zeros(20, int))
    np.testing.assert_allclose(base + values.sum(1), forest.sums(X, np.zeros(1))[:, 0], atol=1e-11)


def test_a_restored_forest_routes_alike():
    rng = np.random.default_rng(4)
    forest, X = random_forest(rng, [0, 7, 20]), random_rows(rng, 30)
    restored = Forest.restore(Saved(forest.save()), 4, 3)
    np.testing.assert_array_equal(restored.leaves(X), forest.leaves(X))


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("feature", [4, LEAF, LEAF, 0, LEAF, LEAF]),
        ("feature", [0, 0, LEAF, 0, LEAF, LEAF]),
        ("child", [0, 0, 0, 4, 0, 0]),
        ("child", [1, 0, 0, 5, 0, 0]),
        ("child", [1, 0, 0, 1, 0, 0]),
        ("fallback", [2, 0, 0, 0, 0, 0]),
        ("roots", [3, 0]),
        ("roots", [0, 0]),
        ("output", [0, 1]),
        ("edges", [0, 1, 1, 1, 1, 1, 1]),
        ("threshold", [np.nan] * 6),
        ("cover", [-1] * 6),
        ("value", np.ones((6, 2))),
    ],
)
def test_a_damaged_forest_is_refused(name, changed):
    stump = Forest(
        n_features=4,
        feature=[0, LEAF, LEAF],
        threshold=np.zeros(3),
        child=[1, 0, 0],
        fallback=np.zeros(3),
        value=np.ones((3, 1)),
        cover=[2, 1, 1],
    )
    state = Forest.join([stump, stump]).save()
    Forest.restore(Saved(state), 4, 1)
    state[name] = np.array(changed, state[name].dtype)
    with pytest.raises(DamagedState):
        Forest.restore(Saved(state), 4, 1)

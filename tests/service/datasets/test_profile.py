import numpy as np
import polars as pl
import pytest

from service.datasets.cells import CellRule
from service.datasets.profile import profile
from tests.service.datasets.files import TABLE_FORMATS, column, read


def profiled(values, name="x", format="csv"):
    return read(column(values, name), format).columns[0]


def test_numbers_get_their_range_and_numpys_histogram():
    values = np.random.default_rng(0).normal(size=500).round(2)
    found = profiled([*values, None])
    counts, edges = np.histogram(values, 20)
    assert (found.missing, found.distinct, found.whole) == (1, len(set(values)), False)
    assert (found.min, found.max) == (values.min(), values.max())
    assert found.mean == pytest.approx(values.mean())
    assert (found.histogram.counts, found.histogram.edges) == (counts.tolist(), edges.tolist())


@pytest.mark.parametrize(
    "values", [[-1.7e308, 1.7e308, 1.7e308], [-(2**63), 2**63 - 1], [5e-324, 0.0]]
)
def test_extreme_numbers_have_a_finite_profile(values):
    found = profiled(values)
    assert np.isfinite([found.mean, *found.histogram.edges]).all()
    assert sum(found.histogram.counts) == len(values)


def test_categories_get_their_commonest_values():
    found = profiled(["b", "c", "a", "c", ""])
    assert [(each.value, each.count) for each in found.commonest] == [("c", 2), ("a", 1), ("b", 1)]


def test_dates_get_their_range():
    found = profiled(["2024-03-01", "0001-01-01", "9999-12-31T23:59:59.999999"])
    assert (found.min, found.max) == ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z")


@pytest.mark.parametrize(
    ("values", "constant"), [([5, 5], True), (["", ""], True), (["a", ""], False), ([5, 6], False)]
)
def test_a_constant_has_the_same_cell_in_every_row(values, constant):
    assert profiled(values).constant is constant


@pytest.mark.parametrize("format", TABLE_FORMATS)
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", [4, 0, 2]),
        ("Unnamed: 0", [0, 1, 2]),
        ("__index_level_0__", [0, 1, 2]),
        ("PassengerId", [7, 3, 9]),
        ("order_id", ["a", "b", "c"]),
        ("ref", [f"AX-{n}" for n in range(8)]),
    ],
)
def test_bookkeeping_is_flagged(name, values, format):
    assert profiled(values, name, format).identifier


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", range(100)),
        ("paid", [7, 3, 9]),
        ("id", [0.5, 1.5, 2.5]),
        ("shop_id", [1, 2, 1]),
        ("tree", ["oak", "elm", "yew"]),
        ("id", [f"2024-01-{n}" for n in range(10, 31)]),
        ("note", [f"a few words on item {n}" for n in range(30)]),
    ],
)
def test_unique_values_that_may_carry_meaning_are_not_flagged(name, values):
    assert not profiled(values, name).identifier


def test_a_long_column_of_prose_is_counted_exactly():
    once = [f"a few words on item {n}" for n in range(12_000)]
    found = profiled([*once, "", " said twice over", "said twice over", *["said most of all"] * 3])
    assert (found.type, found.missing, found.distinct) == ("text", 1, 12_002)
    assert [each.count for each in found.commonest] == [3, 2, *[1] * 18]


def test_profiling_leaves_the_cells_in_their_order():
    cells = pl.concat([pl.Series("x", [3, 1, 2]), pl.Series("x", [None], pl.Int64)], rechunk=False)
    assert profile(cells, CellRule(type="numeric")).min == 1
    assert cells.to_list() == [3, 1, 2, None]

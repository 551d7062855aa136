import numpy as np
import pytest
from scipy import sparse

from algorithms.core.names import Feature, Names

NAMES = Names(
    [
        Feature("age", "age", offset=40.0, scale=10.0),
        Feature("wood", "wood", "category", ("oak", "elm")),
        Feature("note:dry", "note", "word"),
        Feature("note:wet", "note", "word"),
    ]
)
both_forms = pytest.mark.parametrize("form", [np.array, sparse.csr_array])


@both_forms
def test_a_row_is_told_in_the_users_units_without_its_absent_words(form):
    X = form(np.array([[-0.5, 1, 0, 2], [np.nan, np.nan, 0, 0]]))
    assert NAMES.row(X, 0) == {"age": 35, "wood": "elm", "note:wet": 2}
    assert NAMES.row(X, 1) == {"age": None, "wood": None}


def test_a_zero_in_a_dense_row_is_a_value_like_any_other():
    assert NAMES.row(np.zeros((1, 4)), 0) == {"age": 40, "wood": "oak"}


def test_a_hyperplane_gives_the_same_score_in_the_users_units():
    plane = NAMES.hyperplane(np.array([2.0, 0, 1, 0]), 3.0)
    assert plane["intercept"] + plane["weights"]["age"] * 35 == pytest.approx(3 + 2 * -0.5)


@both_forms
def test_contributions_are_summed_over_each_columns_features(form):
    [explanation] = NAMES.contributions(np.array([0.5]), form(np.array([[1.0, -2, 3, 4]])))
    expected = {"age": 1, "wood": -2, "note": 7}
    assert explanation == {"base": 0.5, "contributions": expected, "score": 6.5}


def test_training_rows_are_called_by_their_numbers_in_the_dataset():
    assert NAMES.row_number(1) == 1
    assert Names([], rows=np.array([4, 9])).row_number(1) == 9

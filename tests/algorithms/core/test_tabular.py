import numpy as np
import polars as pl
import pytest
from scipy import sparse

from algorithms import DecisionTreeClassifier, DecisionTreeRegressor, LogisticRegression
from algorithms.core.finite import non_finite
from algorithms.core.tabular import kernel_form

X = np.random.default_rng(0).normal(size=(20, 3))
Y = (X[:, 0] > 0).astype(float)


@pytest.mark.parametrize("size", [1, 7, 32, 33, 100])
@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan])
def test_a_value_that_is_not_finite_is_found_at_any_place_and_only_inside_the_range(size, bad):
    for place in range(size + 2):
        values = np.full(size + 2, -1.7e308)
        values[place] = bad
        inside = 1 <= place <= size
        assert non_finite(1, size + 1, values) == (inside and bad == bad, inside and bad != bad)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_plain_arrays_are_still_refused_for_each_fault(form):
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        LogisticRegression().fit(form(X), Y[1:])
    with pytest.raises(ValueError, match="y contains NaN"):
        DecisionTreeRegressor().fit(form(X), np.where(Y, np.nan, 0))
    model = LogisticRegression().fit(form(X), Y)
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(form(X[:, :2]))
    with pytest.raises(ValueError, match="0 sample"):
        model.predict(form(X[:0]))


def test_column_names_are_missed_in_prediction_and_forgotten_by_a_new_fit():
    model = LogisticRegression().fit(pl.DataFrame(X, schema=["a", "b", "c"]), Y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-1, 1, 5], np.int8),
        np.array([-128, 0, 127], np.int8),
        np.array([3, 200, 255], np.uint8),
        np.array([-2.0, 0.0, 7.0], np.float32),
        np.array([0, 5, 2**40]),
        np.array(["B", "a", "é"]),
        np.array(["B", "a", "é"], object),
    ],
)
def test_labels_of_any_type_are_ordered_and_come_back_in_that_type(labels):
    y = labels[[2, 0, 1, 1, 2, 0]]
    model = DecisionTreeClassifier(alpha=0).fit(X[:6], y)
    np.testing.assert_array_equal(model.classes_, labels, strict=True)
    np.testing.assert_array_equal(model.predict(X[:6]), y, strict=True)


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, np.float32, np.int16, lambda X: X.astype(">f8")]
)
def test_a_long_table_of_any_layout_is_answered_and_checked_in_every_block(form):
    long = np.random.default_rng(1).integers(-3, 4, (100_001, 3)).astype(float)
    y = long[:, 0] + np.arange(len(long)) % 2 > 0
    model, other = (LogisticRegression().fit(rows, y) for rows in (long, form(long)))
    np.testing.assert_array_equal(other.coef_, model.coef_)
    whole = model.answer(long)
    np.testing.assert_array_equal(model.predict(form(long)), whole.predictions)
    np.testing.assert_array_equal(model.predict_proba(form(long)), whole.probabilities)
    long[-1, -1] = np.nan
    with pytest.raises(ValueError, match="contains NaN"):
        model.predict(long)


def test_converted_sparse_values_get_indices_of_their_own():
    X = sparse.csr_array(np.eye(3, dtype=np.float32))
    assert not np.shares_memory(kernel_form(X).indices, X.indices)

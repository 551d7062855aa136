import numpy as np
import polars as pl
import pytest
from scipy import sparse

from algorithms import DecisionTreeRegressor, LogisticRegression
from algorithms.core.finite import non_finite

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

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from algorithms.core.saved import DamagedState, Saved, save_matrix
from algorithms.core.tabular import kernel_form

MATRIX = np.array([[0.0, 1.0, 0.0], [2.0, 0.0, 3.0]])


def test_an_array_comes_back_in_the_layout_that_kernels_expect():
    frozen = np.frombuffer(MATRIX.tobytes()).reshape(2, 3).T
    array = Saved({"a": frozen}).array("a", (None, 2))
    assert array.flags.c_contiguous
    assert array.flags.writeable
    assert_array_equal(array, MATRIX.T)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_matrix_comes_back_in_its_own_form(form):
    X = kernel_form(form(MATRIX))
    restored = Saved({"X": save_matrix(X)}).matrix("X", None, 3)
    assert type(restored) is type(X)
    assert (restored != X).sum() == 0


@pytest.mark.parametrize(
    ("value", "reader", "arguments", "message"),
    [
        (None, "number", (), "missing"),
        ("3", "integer", (0,), "not of type int"),
        (5, "integer", (0, 4), "not between 0 and 4"),
        (["a", 1], "strings", (), "only text"),
        ([{}, 1], "parts", (), "not an object"),
        ([1.0], "array", ((1,),), "not of type ndarray"),
        (np.float32([1]), "array", ((1,),), "holds float32"),
        (np.zeros(2), "array", ((3,),), "shape"),
        (np.zeros((1, 1)), "array", ((None,),), "shape"),
        (np.array([np.nan]), "array", ((1,),), "NaN"),
        (np.int32([0, 3]), "indices", ((2,), 3), "outside 0 to 2"),
        (np.int32([-1, 0]), "indices", ((2,), 3), "outside 0 to 2"),
        (np.int32([]), "offsets", (None, 0, np.int32), "does not run"),
        (np.int32([1, 2, 3]), "offsets", (2, 3, np.int32), "does not run"),
        (np.int32([0, 2, 2]), "offsets", (2, 3, np.int32), "does not run"),
        (np.int32([0, 4, 3]), "offsets", (2, 3, np.int32), "does not run"),
        (save_matrix(kernel_form(sparse.csr_array(MATRIX))), "matrix", (2, 2), "outside"),
        (save_matrix(MATRIX), "matrix", (3, 3), "shape"),
    ],
)
def test_damage_is_refused_with_its_cause(value, reader, arguments, message):
    with pytest.raises(DamagedState, match=message):
        getattr(Saved({"x": value}), reader)("x", *arguments)

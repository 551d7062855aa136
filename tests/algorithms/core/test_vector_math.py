import numpy as np
from numpy.testing import assert_allclose

from algorithms.core.jit import kernel
from algorithms.core.vector_math import exp, log


def over_arrays(function):
    @kernel
    def apply(values, out):
        for i in range(values.size):
            out[i] = function(values[i])

    def call(values):
        out = np.empty_like(values)
        apply(values, out)
        return out

    return call


def test_exp_is_accurate_and_saturates():
    ours, x = over_arrays(exp), np.linspace(-708, 709, 100_001)
    assert_allclose(ours(x), np.exp(x), rtol=1e-15)
    assert ours(np.array([-np.inf, -709, 0])).tolist() == [0, 0, 1]
    assert_allclose(ours(np.array([710, np.inf])), np.exp(709), rtol=1e-15)


def test_log_is_accurate_across_the_range_and_near_one():
    x = np.concatenate([np.geomspace(1e-307, 1e308, 100_001), 1 + np.linspace(-1e-6, 1e-6, 1001)])
    assert_allclose(over_arrays(log)(x), np.log(x), rtol=1e-15)

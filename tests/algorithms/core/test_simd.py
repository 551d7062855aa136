import numpy as np
import pytest

from algorithms.core import simd
from algorithms.core.jit import inline, kernel


@inline
def twice(vector):
    return vector + vector


@kernel
def lanewise(a, b, out):
    x, y, n = simd.load(a, 1), simd.load(b, 1), out.shape[1]
    z = twice(x)
    z -= 3 * y
    simd.store(out, 0, z)
    simd.store(out, n, simd.minimum(x, y))
    simd.store(out, 2 * n, simd.maximum(x, simd.splat(simd.item(b, 0))))
    simd.store(out, 3 * n, simd.select((x < y) & (x != 4), x, 7))
    return simd.total(x), simd.smallest(x), simd.largest(x), simd.lane(x, 2), simd.bits(x >= y)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16, np.uint8])
def test_vectors_compute_what_numpy_does(dtype):
    lanes = 64 // np.dtype(dtype).itemsize
    a, b = np.random.default_rng(0).integers(0, 200, (2, lanes + 1)).astype(dtype)
    x, y, out = a[1:], b[1:], np.empty((4, lanes), dtype)

    *reductions, mask = lanewise(a, b, out)

    chosen = np.where((x < y) & (x != 4), x, 7)
    np.testing.assert_array_equal(
        out, [2 * x - 3 * y, np.minimum(x, y), np.maximum(x, b[0]), chosen]
    )
    assert reductions == [x.sum(dtype=dtype), x.min(), x.max(), x[2]]
    assert [bool(mask >> lane & 1) for lane in range(lanes)] == (x >= y).tolist()


def test_a_partial_load_reads_only_the_first_lanes():
    @kernel
    def tail_sum(values, count):
        return simd.total(simd.load_first(values, 1, count))

    assert [tail_sum(np.ones(12), count) for count in (0, 3, 8, 11)] == [0, 3, 8, 8]


def test_a_constant_sets_the_number_of_lanes():
    @kernel
    def widen(codes, out):
        values = simd.convert(simd.load(codes, 0, 4) >> 1, np.float64)
        simd.store(out, 0, simd.fma(values, 2.0, simd.splat(1.0, 4)) / 2)
        return simd.lowest_bit(simd.bits(values > 50))

    out = np.zeros(5)
    assert widen(np.array([2, 4, 200, 250], np.uint8), out) == 2
    assert out.tolist() == [1.5, 2.5, 100.5, 125.5, 0]

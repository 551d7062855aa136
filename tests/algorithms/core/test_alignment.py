from algorithms.core.alignment import aligned


def test_an_aligned_array_begins_at_a_cache_line():
    for length in range(1, 20):
        array = aligned(length, 3)
        assert (array.shape, array.ctypes.data % 64) == ((length, 3), 0)

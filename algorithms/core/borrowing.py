"""Compile kernels that only borrow their arrays."""

from algorithms.core.jit import Function, _compile


def borrowing_kernel(function: Function) -> Function:
    """An exact kernel that cannot allocate or return arrays, and so counts no references.

    Numba counts each array that a helper is handed, atomically, and often fails to cancel the
    counts in a kernel with many branches. In a short inner loop they then cost more than the work.
    """
    return _compile(function, fastmath=False, _nrt=False)

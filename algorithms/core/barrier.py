"""The meeting point of the threads that `threads.run_team` starts."""

from algorithms.core.arrays import Array
from algorithms.core.intrinsics import atomic_add, atomic_load, yield_core
from algorithms.core.jit import inline

_SPINS_BEFORE_YIELDING = 2000


@inline
def meet(gate: Array, size: int) -> None:
    """Wait until all `size` members have arrived. `gate[0]` counts arrivals, and never resets."""
    if size > 1:
        complete = (atomic_add(gate, 0, 1) // size + 1) * size
        spins = 0
        while atomic_load(gate, 0) < complete:
            spins += 1
            if spins > _SPINS_BEFORE_YIELDING:
                yield_core()

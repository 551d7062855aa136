"""Sums of kernel rows, with a bounded cache of the rows that are likely to be needed again."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.threads import run_blocks
from algorithms.svm.gram import WORK_FOR_A_THREAD, Space, padded
from algorithms.svm.gram_kernels import PANEL, combine

#: A kernel value of this cost is hardly slower to compute again than to store and fetch.
_CHEAP = 120


class KernelRows:
    """K(xᵢ, z) for any of a problem's variables i, over the points z of the `active` ones.

    `members` gives each variable's row in the space. The oldest cached row is the first to go.
    """

    def __init__(self, space: Space, members: Array, active: Array, cache_bytes: int) -> None:
        self._space, self._members = space, members
        self._memory = np.empty(min(cache_bytes // 8, members.size * padded(active.size)))
        self._owners, self._next = np.empty(0, np.int64), 0
        self._asked = np.zeros(members.size, bool)
        self._cover(active)

    def _cover(self, active: Array) -> None:
        """Pack the active points, and cut the memory into slots; the present owners stay."""
        self._count = active.size
        self._columns = self._space.columns(self._members[active])
        capacity = min(self._memory.size // padded(active.size), self._members.size)
        vacant = np.full(capacity - self._owners.size, -1)
        self._owners = np.concatenate([self._owners, vacant])
        # The extra last place takes the writes for vacant slots, whose owner is -1.
        self._slots = np.full(self._members.size + 1, -1)
        self._slots[self._owners] = np.arange(capacity)

    def narrow(self, active: Array, kept: Array) -> None:
        """Keep only the columns at the places `kept` of `active`."""
        used = int(np.count_nonzero(self._owners >= 0))
        width, new_width = padded(active.size), padded(kept.size)
        for slot in range(used):
            self._memory[slot * new_width :][: kept.size] = self._memory[slot * width :][kept]
        self._next = used
        self._cover(active[kept])

    def _admit(self, variables: Array) -> Array:
        """Give slots to as many of the variables as the cache holds; -1 to the others."""
        slots = np.full(variables.size, -1)
        if count := min(variables.size, self._owners.size):
            taken = slots[:count] = np.arange(self._next, self._next + count) % self._owners.size
            self._slots[self._owners[taken]] = -1
            self._owners[taken], self._slots[variables[:count]] = variables[:count], taken
            self._next = int(taken[-1]) + 1
        return slots

    def weighted_sum(self, variables: Array, factors: Array, lasting: Array) -> Array:
        """Σ factorᵢ · K(xᵢ, z) for each active z. The rows marked `lasting` are worth caching."""
        slots = self._slots[variables]
        hit = slots >= 0
        missed = ~hit
        cached = slots[hit], factors[hit]
        # A cheap row must be asked for twice before it earns its memory.
        lasting = missed & lasting & (self._asked[variables] | (self._space.cost > _CHEAP))
        self._asked[variables] = True
        slots[lasting] = self._admit(variables[lasting])
        fresh = self._members[variables[missed]], factors[missed], slots[missed]
        space, sums = self._space, np.zeros(padded(self._count))
        work = PANEL * (fresh[0].size * space.cost + 16 * variables.size + 1)
        arguments = space.function, space.rows, self._columns, fresh, cached, self._memory, sums
        run_blocks(combine, sums.size // PANEL, *arguments, grain=WORK_FOR_A_THREAD // work)
        return sums[: self._count]

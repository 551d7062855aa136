"""What the exact searches have in common."""

from abc import ABC, abstractmethod

import numpy as np

from algorithms.core.arrays import Array, Matrix
from algorithms.core.threads import run_blocks


class Search(ABC):
    """Finds the points nearest to a query. Of points equally far, the earlier is the nearer."""

    def __init__(self, points: Matrix, p: float) -> None:
        self.points, self.p = points, float(p)

    @property
    @abstractmethod
    def _grain(self) -> int:
        """The fewest queries that are worth a thread."""

    @abstractmethod
    def _fill(self, start: int, stop: int, queries: Matrix, keys: Array, ids: Array) -> object:
        """Fill the (queries, k) `keys` and `ids` from row `start` to `stop`."""

    def nearest(self, queries: Matrix, k: int) -> tuple[Array, Array]:
        """The (queries, k) distances and row numbers, nearest first, with no check of the input."""
        keys, ids = np.empty((queries.shape[0], k)), np.empty((queries.shape[0], k), np.int32)
        run_blocks(self._fill, queries.shape[0], queries, keys, ids, grain=self._grain)
        # A query that holds NaN is near nothing, and leaves its places vacant.
        np.minimum(ids, self.points.shape[0] - 1, out=ids)
        return np.sqrt(keys, out=keys) if self.p == 2 else keys, ids


def check_count(k: int, n_points: int) -> int:
    if not 1 <= k <= n_points:
        raise ValueError(f"The number of neighbours must be from 1 to {n_points}, and is {k}.")
    return k

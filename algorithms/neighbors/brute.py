"""Exact search by comparing each query with every point, for data that a kd-tree cannot prune."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from algorithms.core.arrays import Array, Matrix, plain
from algorithms.core.shortlist import shortlists
from algorithms.neighbors.brute_kernels import PANEL, RADIUS, encode, scan, scan_sparse, screen
from algorithms.neighbors.search import Search

_WORK_FOR_A_THREAD = 1 << 22
_BLOCK_VALUES = 1 << 16
_STREAMED_FROM = 256
_BATCH = 4096
_SAMPLE_VALUES = 1 << 14


class _Brute(Search):
    @abstractmethod
    def _offer_all(self, queries: Matrix, k: int, keys: Array, ids: Array) -> None:
        """Offer every point to each query's shortlist."""

    def _fill(self, start: int, stop: int, queries: Matrix, keys: Array, ids: Array) -> None:
        k = keys.shape[1]
        for first in range(start, stop, _BATCH):
            part = slice(first, min(first + _BATCH, stop))
            count = part.stop - first
            best_keys, best_ids = shortlists(count, k)
            self._offer_all(
                queries if count == len(keys) else queries[part], k, best_keys, best_ids
            )
            keys[part], ids[part] = best_keys[:, :k], best_ids[:, :k]


class Scan(_Brute):
    """Dense points under any p."""

    @property
    def _grain(self) -> int:
        return int(_WORK_FOR_A_THREAD // 8 // self.points.size)

    def _offer_all(self, queries: Array, k: int, keys: Array, ids: Array) -> None:
        scan(self.points, self.p, queries, k, keys, ids)


class ScreenedScan(_Brute):
    """Dense points under the Euclidean distance.

    Distances between 16-bit roundings of the points cost a quarter of those in double precision,
    and are wrong by a known amount at most. Only points that might still be neighbours get an exact
    distance.
    """

    def __init__(self, points: Array) -> None:
        super().__init__(points, 2)
        n, d = points.shape
        self._block = max(_BLOCK_VALUES // (d * PANEL), 1) * PANEL
        sample = points[:: -(-n // min(max(_SAMPLE_VALUES // d, 24), 256))]
        self._centre = np.sort(sample, axis=0)[len(sample) // 2].copy()
        # The ball holds the bulk of the points with room to spare, whatever a few outliers do.
        with np.errstate(over="ignore"):
            radii = np.sort(np.linalg.norm(sample - self._centre, axis=1))
        bulk = float(radii[len(radii) * 19 // 20])
        self._scale = RADIUS / (4 * bulk) if 0 < bulk < 1e300 else 1.0

    def _codes(self, rows: Array, multiple: int) -> Array:
        n, d = rows.shape
        codes = np.zeros((n + -n % multiple, 1 + (d + 1) // 2), np.int32)
        encode(rows, self._centre, self._scale, codes.view(np.int16), codes)
        return codes

    def _panels(self, rows: Array) -> Array:
        codes = self._codes(rows, PANEL)
        return plain(codes.reshape(-1, PANEL, codes.shape[1]).transpose(0, 2, 1), np.int32)

    @cached_property
    def _all_panels(self) -> Array:
        return self._panels(self.points)

    @property
    def _grain(self) -> int:
        return max(int(_WORK_FOR_A_THREAD // self.points.size), 6)

    def _offer_all(self, queries: Array, k: int, keys: Array, ids: Array) -> None:
        codes = self._codes(queries, 6)
        if len(queries) <= 6:
            screen(self.points, 0, self._all_panels, self._scale, queries, codes, k, keys, ids)
            return
        for first in range(0, len(self.points), self._block):
            last = first + self._block
            # Beside many queries, encoding a block afresh costs nothing, and saves the memory.
            if len(queries) >= _STREAMED_FROM:
                panels = self._panels(self.points[first:last])
            else:
                panels = self._all_panels[first // PANEL : last // PANEL]
            screen(self.points, first, panels, self._scale, queries, codes, k, keys, ids)


class SparseScan(_Brute):
    """Sparse points under any p. A query's work goes by the points that share a column with it."""

    def __init__(self, points: Matrix, p: float) -> None:
        super().__init__(points, p)
        columns = points.tocsc()
        self._columns = columns.data, columns.indices, columns.indptr
        self._longest = int(np.diff(points.indptr).max())
        with np.errstate(over="ignore"):
            powers = np.abs(columns.data) ** self.p
        self._sizes = plain(np.bincount(columns.indices, powers, points.shape[0]))

    @property
    def _grain(self) -> int:
        return int(_WORK_FOR_A_THREAD // 32 // (self.points.shape[0] + 1000))

    def _offer_all(self, queries: Matrix, k: int, keys: Array, ids: Array) -> None:
        scan_sparse(
            (self.points.data, self.points.indices, self.points.indptr),
            self._columns,
            self._sizes,
            self.p,
            (queries.data, queries.indices, queries.indptr),
            np.empty((2, self._longest + int(np.diff(queries.indptr).max()))),
            k,
            keys,
            ids,
        )

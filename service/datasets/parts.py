"""A dataset as bytes: a run of Parquet files, each behind a header with its size and its rows.

A part holds whole sequences, so a preview or a batch job can stop or go on at any part. Columns are
stored under their positions, which leaves the user's names free of Parquet's and Polars' rules.
"""

import io
import struct
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from typing import IO, Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from service.datasets.dataset import Dataset

_HEADER = struct.Struct("<QQ")
_PART_BYTES = 16 * 2**20
_LEAST_ROWS = 10_000  # or a wide table would spend more on its parts' schemas than on their cells


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = iter(pieces)
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._pieces, b""))
        room = memoryview(buffer)
        size = min(len(room), len(self._left))
        room[:size], self._left = self._left[:size], self._left[size:]
        return size


def as_file(pieces: Iterable[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Pieces(pieces))


def encode(dataset: Dataset) -> Iterator[bytes]:
    size = dataset.frame.estimated_size() + (
        0 if dataset.sparse is None else dataset.sparse.nnz * 12
    )
    rows = max(_LEAST_ROWS, int(dataset.n_rows * _PART_BYTES / max(size, 1)))
    batches = dataset.batches(rows)
    with ThreadPoolExecutor(1) as pool:  # the next part is packed while this one is being stored
        packing = pool.submit(_pack, next(batches))
        for part in batches:
            ready, packing = packing.result(), pool.submit(_pack, part)
            yield from ready
        yield from packing.result()


def _pack(part: Dataset) -> tuple[bytes, bytes]:
    file = io.BytesIO()
    _stored(part).write_parquet(file, compression="lz4", statistics=False)
    return _HEADER.pack(file.tell(), part.n_rows), file.getvalue()


def _stored(part: Dataset) -> pl.DataFrame:
    columns = [cells.alias(str(number)) for number, cells in enumerate(part.frame)]
    if part.lengths is not None:
        ends = np.zeros(part.n_rows, dtype=bool)
        ends[np.cumsum(part.lengths) - 1] = True
        columns.append(pl.Series("ends", ends))
    if part.sparse is not None:  # a row's indices and values are each one cell of raw bytes
        edges = list(pairwise(part.sparse.indptr.tolist()))
        for name, dtype in (("indices", "<i4"), ("data", "<f8")):
            values = getattr(part.sparse, name).astype(dtype)
            columns.append(pl.Series(name, [values[a:b].tobytes() for a, b in edges], pl.Binary))
    return pl.DataFrame(columns)


def split(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The number of rows and the Parquet file of each part."""
    while header := file.read(_HEADER.size):
        size, n_rows = _HEADER.unpack(header)
        yield n_rows, file.read(size)


def decode(parquets: Iterable[bytes], empty: Dataset, positions: Sequence[int]) -> Dataset:
    """Fill `empty` with the rows of some parts. Its columns are stored at `positions`."""
    wanted = [str(position) for position in positions]
    wanted += ["ends"] * (empty.lengths is not None) + ["indices", "data"] * (
        empty.sparse is not None
    )
    stored = pl.concat([pl.read_parquet(parquet, columns=wanted) for parquet in parquets])
    frame = pl.DataFrame(
        cells.alias(column.name) for cells, column in zip(stored, empty.columns, strict=False)
    )
    dataset = replace(empty, frame=frame)
    if empty.lengths is not None:
        ends = np.flatnonzero(stored["ends"].to_numpy())
        dataset = replace(dataset, lengths=np.diff(ends, prepend=-1))
    if empty.sparse is not None:
        indices = np.frombuffer(bytearray().join(stored["indices"]), "<i4")
        data = np.frombuffer(bytearray().join(stored["data"]), "<f8")
        edges = np.r_[0, np.cumsum(stored["indices"].bin.size().to_numpy() // 4, dtype=np.int64)]
        edges = edges.astype(np.int32) if len(data) < 2**31 else edges
        shape = (stored.height, empty.sparse.shape[1])
        dataset = replace(dataset, sparse=csr_array((data, indices, edges), shape=shape))
    return dataset

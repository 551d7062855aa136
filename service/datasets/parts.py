"""A dataset as bytes: a run of Parquet files, each behind a header with its size and its rows.

A part holds whole sequences, so a preview or a batch job can stop or go on at any part. Columns are
stored under their positions, which leaves the user's names free of Parquet's and Polars' rules.
"""

import io
import json
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import chain, pairwise
from typing import IO, Any, cast

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from service.datasets.dataset import Dataset, with_plain_strings

_HEADER = struct.Struct("<QQ")
_PART_BYTES = 16 * 2**20
_LEAST_ROWS = 10_000  # or a wide table would spend more on its parts' schemas than on their cells


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._pieces, b""))
        room = memoryview(buffer)
        size = min(len(room), len(self._left))
        room[:size], self._left = self._left[:size], self._left[size:]
        return size


class _Collector(io.RawIOBase):
    """Keeps what is written as it comes; a BytesIO would copy it all each time that it grows."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self.pieces.append(bytes(data))
        return len(data)


def as_file(pieces: Iterable[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Pieces(pieces))


def encode(dataset: Dataset, pool: Executor | None = None) -> Iterator[bytes]:
    """The bytes, piece by piece. Given a `pool`, all the packing is handed to it at once."""
    size = dataset.frame.estimated_size() + (
        0 if dataset.sparse is None else dataset.sparse.nnz * 12
    )
    rows = max(_LEAST_ROWS, int(dataset.n_rows * _PART_BYTES / max(size, 1)))
    n_parts = max(dataset.n_rows // rows, 1)  # of one size: a short one would not be packed as well
    batches = dataset.batches(math.ceil(dataset.n_rows / n_parts))
    return chain.from_iterable(pool.map(_pack, batches) if pool else map(_pack, batches))


def _pack(part: Dataset) -> list[bytes]:
    columns, scales = [], {}
    for position, cells in enumerate(part.frame):
        if cells.dtype == pl.Float64 and (scaled := _as_scaled_integers(cells)):
            cells, scales[str(position)] = scaled
        columns.append(cells.alias(str(position)))
    file = _Collector()
    pl.DataFrame([*columns, *_structure(part)]).write_parquet(
        cast(IO[bytes], file),
        compression="lz4",
        statistics=False,
        row_group_size=part.n_rows,
        metadata={"scales": json.dumps(scales)},
    )
    return [_HEADER.pack(sum(map(len, file.pieces)), part.n_rows), *file.pieces]


def _as_scaled_integers(cells: pl.Series) -> tuple[pl.Series, float] | None:
    """Decimals such as 12.75 as 1275 and a scale of 100, if division gives each back exactly.

    Floats do not compress, and writing them to the database is the slowest step of an upload.
    """
    if len(cells) < _LEAST_ROWS:
        return None
    values = (cells.fill_null(0) if cells.has_nulls() else cells).to_numpy()
    largest, head = max(values.max(), -values.min()), values[:: len(values) // 100 + 1]
    scales = (10.0**digits for digits in range(10) if largest < (2**31 - 1) / 10**digits)
    scale = next((s for s in scales if (np.rint(head * s) / s == head).all()), None)
    if scale is None or ((whole := np.rint(values * scale)) / scale != values).any():
        return None
    # Polars hashes integers of a wide range for a dictionary that saves little. Floats it copies.
    integers = pl.Series(whole.astype(np.float32 if 2**15 < largest * scale < 2**24 else np.int32))
    return integers.set(cells.is_null(), None) if cells.has_nulls() else integers, scale


def _unpack(parquet: bytes, wanted: list[str]) -> pl.DataFrame:
    stored = with_plain_strings(pl.read_parquet(parquet, columns=wanted))
    scales = json.loads(pl.read_parquet_metadata(parquet)["scales"])
    # NumPy divides exactly; Polars may multiply by the reciprocal.
    return stored.with_columns(
        pl.Series(cells.name, cells.cast(float).to_numpy() / scales[cells.name], nan_to_null=True)
        for cells in stored
        if cells.name in scales
    )


def _structure(part: Dataset) -> list[pl.Series]:
    """The columns that hold the ends of sequences, and the sparse block."""
    columns = []
    if part.lengths is not None:
        ends = np.zeros(part.n_rows, dtype=bool)
        ends[np.cumsum(part.lengths) - 1] = True
        columns.append(pl.Series("ends", ends))
    if part.sparse is not None:  # a row's indices and values are each one cell of raw bytes
        for name, dtype in (("indices", np.dtype("<i4")), ("data", np.dtype("<f8"))):
            raw = getattr(part.sparse, name).astype(dtype).tobytes()
            edges = pairwise((part.sparse.indptr.astype(np.int64) * dtype.itemsize).tolist())
            columns.append(pl.Series(name, [raw[a:b] for a, b in edges], pl.Binary))
    return columns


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
    stored = pl.concat([_unpack(parquet, wanted) for parquet in parquets])
    frame = pl.DataFrame(
        [cells.alias(column.name) for cells, column in zip(stored, empty.columns, strict=False)]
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

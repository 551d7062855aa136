"""A CSV in which every row has the same number of fields, by Polars.

The file goes to Polars a block at a time. Given the path, it would read far ahead into fresh
memory, and faulting that in is slow.
"""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from polars import selectors

from service.datasets.cells import holds_strings, simplified
from service.datasets.cleaning import SPACES
from service.datasets.readers.grid import blank_rows
from service.datasets.readers.table import POLARS_FAULTS

_BLOCK_BYTES = 8 * 2**20
_SAMPLE_BYTES = 2 * 2**20
_CACHED_BYTES = 2**18  # counted at a time, so that the marks stay in the cache
_LEAST_ROWS = 1000  # in a block, or a wide table would spend its time on schemas


@dataclass(frozen=True)
class Plan:
    """How columns, which are named by their positions, are converted. By default, none is."""

    dtypes: Mapping[str, pl.DataType] = field(default_factory=dict)
    """What the parser makes of a column, in place of strings."""
    gaps: dict[str, str] = field(default_factory=dict)
    """How a column spells null, besides an empty field."""
    casts: Sequence[pl.Expr] = ()
    """What becomes of columns of strings."""
    doubts: Sequence[pl.Expr] = ()
    """Each marks the cells of a cast that the cell rules might read otherwise."""


@dataclass(frozen=True)
class RegularCsv:
    path: Path
    delimiter: str
    start: int
    """The number of lines above the first row."""
    width: int

    def sample(self, n_rows: int) -> pl.DataFrame | None:
        """The first rows as strings; None if Polars cannot read them."""
        block = next(self._blocks(_SAMPLE_BYTES))
        try:
            return self._scan(block, Plan()).head(n_rows).collect()
        except POLARS_FAULTS:
            return None

    def read(self, plan: Plan) -> pl.DataFrame | None:
        """All the rows; None if one is not regular, or if a cell does not go by the plan."""
        frames = []
        for frame in self._frames(plan):
            if frame is None:
                return None
            frames.append(frame)
        return pl.concat(frames)

    def _frames(self, plan: Plan) -> Iterator[pl.DataFrame | None]:
        size = max(_BLOCK_BYTES, _LEAST_ROWS * 8 * self.width)
        if self.path.stat().st_size <= size:  # not worth a thread
            yield from (self._parse(block, plan) for block in self._blocks(size))
            return
        pending: deque[Future[pl.DataFrame | None]] = deque()
        with ThreadPoolExecutor(n_threads := pl.thread_pool_size()) as pool:
            for block in self._blocks(size):
                pending.append(pool.submit(self._parse, block, plan))
                if len(pending) > n_threads:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def _blocks(self, size: int) -> Iterator[bytes]:
        """Runs of whole rows. A line end is inside a field while a quote is open."""
        end = self.path.stat().st_size
        with self.path.open("rb") as file:
            file.seek(self._first_byte())
            while file.peek(1):
                at = file.tell()
                file.seek(min(at + size, end))
                file.readline()
                length = file.tell() - at
                file.seek(at)
                pieces = [file.read(length)]
                is_open = _count(pieces[0], '"') % 2
                # Polars would pass over an empty line at the start of the next block.
                while (is_open or file.peek(1)[:1] in b"\r\n") and (line := file.readline()):
                    pieces.append(line)
                    is_open ^= line.count(b'"') % 2
                # Without a line end, Polars would let the last row have one field too many.
                yield b"".join(pieces if pieces[-1].endswith(b"\n") else [*pieces, b"\n"])

    def _first_byte(self) -> int:
        """Where the rows begin. `start` counts lines as text does, where a lone CR ends one."""
        with self.path.open(encoding="latin-1", newline="") as file:
            if self.start:
                return sum(map(len, islice(file, self.start)))
            return len(BOM_UTF8) * (file.read(len(BOM_UTF8)).encode("latin-1") == BOM_UTF8)

    def _scan(self, block: bytes, plan: Plan) -> pl.LazyFrame:
        return pl.scan_csv(
            block,
            has_header=False,
            separator=self.delimiter,
            schema={str(n): plan.dtypes.get(str(n), pl.String()) for n in range(self.width)},
            null_values=plan.gaps or None,
        )

    def _parse(self, block: bytes, plan: Plan) -> pl.DataFrame | None:
        if block.startswith(BOM_UTF8):  # It belongs to a cell, but Polars would drop it.
            return None
        has_quotes = b'"' in block
        doubts = list(plan.doubts)
        if has_quotes:  # Polars does not see a quote that follows a space as one
            judged = (doubt.meta.output_name() for doubt in plan.doubts)
            texts = selectors.string() - selectors.by_name(*judged)
            doubts.append(texts.str.starts_with(' "'))
        doubt = pl.any_horizontal(False, *doubts)
        rows = self._scan(block, plan).with_columns(*plan.casts, doubt=doubt)
        try:
            frame = rows.collect()
        except POLARS_FAULTS:
            return None
        if frame.drop_in_place("doubt").any() or self._is_padded(block, frame, has_quotes):
            return None
        # A row of `NA` is data, and can no longer be told from an empty one.
        return None if plan.gaps and blank_rows(frame).any() else frame

    def _is_padded(self, block: bytes, rows: pl.DataFrame, has_quotes: bool) -> bool:
        """Whether Polars has filled up a short row."""
        if not rows.to_series(-1).has_nulls():
            return False
        texts = map(simplified, filter(holds_strings, rows)) if has_quotes else ()
        inside = (cells.str.count_matches(self.delimiter, literal=True).sum() for cells in texts)
        lacking = (self.width - 1) * rows.height - _count(block, self.delimiter) + sum(inside)
        if not lacking:
            return False
        if lacking != (self.width - 1) * blank_rows(rows).sum():
            return True
        # Empty lines lack just so many, unless a blank row's own hide what a short row lacks.
        sign = f"\\x{ord(self.delimiter):02x}"
        blank = pl.first().str.contains(f'^[{SPACES}"]*{sign}[{SPACES}"{sign}]*$')
        return bool(pl.scan_lines(block).select(blank.any()).collect().item())


def _count(block: bytes, sign: str) -> int:
    if sign.encode() not in block:
        return 0
    codes = np.frombuffer(block, np.uint8)
    pieces = (codes[at : at + _CACHED_BYTES] for at in range(0, len(codes), _CACHED_BYTES))
    return sum(int(np.count_nonzero(piece == ord(sign))) for piece in pieces)

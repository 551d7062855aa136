"""Weka's ARFF, whose header declares the types.

Polars reads rows that are plain CSV. liac-arff reads the header, and any other rows: sparse ones,
those with escapes, or those with a fault to name.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import arff
import polars as pl

from service.datasets.cells import CellRule
from service.datasets.options import TableOptions
from service.datasets.readers.table import (
    POLARS_FAULTS,
    Table,
    check_width,
    column_names,
    whole_where_possible,
)
from service.errors import Invalid
from service.settings import Settings

_ATTRIBUTE = re.compile(
    r"""(\s*@attribute)\s+('.*?'|".*?"|[^\s{]+)\s*(.*?)\s*$""", re.IGNORECASE | re.DOTALL
)
_VALUE = r"""(?:[^,\s\x00-\x1f"'{}]+|'(?:[^'\\?]|[^'\\]{2,})')"""  # a quoted ? would be no gap
_PLAIN_ROW = f"^{_VALUE}(?:,{_VALUE})*$"
_NUMERIC = ("NUMERIC", "REAL")
Kind = str | list[str]
"""The name of a type, or the values of a nominal attribute."""


def read(path: Path, _options: TableOptions, settings: Settings) -> Table:
    seen: list[int] = []
    with path.open(encoding="utf-8-sig") as file:
        with _naming_the_line(seen):
            attributes = arff.load(_lines(file, seen), return_type=arff.DENSE_GEN)["attributes"]
        body = file.read()
    check_width(len(attributes), settings)
    names, kinds = column_names([name for name, _ in attributes]), [kind for _, kind in attributes]
    columns, lines = _plain_rows(body, kinds, seen[-1] + 1) or _any_rows(path, kinds)
    frame = pl.DataFrame(
        [
            (whole_where_possible(cells) if kind in _NUMERIC else cells).alias(name)
            for cells, name, kind in zip(columns, names, kinds, strict=True)
        ]
    )
    nominal = (name for name, kind in zip(names, kinds, strict=True) if isinstance(kind, list))
    declared = dict.fromkeys(nominal, CellRule(type="categorical"))
    return Table(frame, lambda row: f"line {lines[row]}", quoted=names, declared=declared)


def _plain_rows(
    body: str, kinds: list[Kind], first_line: int
) -> tuple[list[pl.Series], pl.Series] | None:
    """The columns, and the line of each row; None unless each row is plain and sound."""
    text = pl.col("line")
    rows = (
        pl.scan_lines(body.encode(), row_index_name="number", row_index_offset=first_line)
        .filter(text != "", ~text.str.starts_with("%"))
        .with_columns(plain=text.str.contains(_PLAIN_ROW))
    )
    try:
        lines = rows.collect()
        if not lines["plain"].all():
            return None
        written = pl.read_csv(
            lines["line"].str.join("\n").cast(pl.Binary).item(),
            has_header=False,
            quote_char="'",
            schema={str(number): pl.String for number in range(len(kinds))},
        )
        frame = written.select(map(_converted, map(pl.col, written.columns), kinds))
    except POLARS_FAULTS:
        return None
    is_padded = written.to_series(-1).has_nulls()
    return None if is_padded else (frame.get_columns(), lines["number"])


def _converted(texts: pl.Expr, kind: Kind) -> pl.Expr:
    """It fails at a value that is not of the kind."""
    texts = pl.when(texts != "?").then(texts)
    if isinstance(kind, list):
        return texts.cast(pl.Enum(sorted(set(filter(None, kind))))).cast(pl.String)
    return texts.cast(pl.Float64) if kind in _NUMERIC else texts


def _any_rows(path: Path, kinds: list[Kind]) -> tuple[list[pl.Series], pl.Series]:
    seen: list[int] = []
    with path.open(encoding="utf-8-sig") as file, _naming_the_line(seen):
        rows = arff.load(_lines(file, seen))["data"]
    dtypes = (pl.Float64 if kind in _NUMERIC else pl.String for kind in kinds)
    columns = [
        pl.Series([row[number] for row in rows], dtype=dtype, strict=False)
        for number, dtype in enumerate(dtypes)
    ]
    return columns, pl.Series(seen[len(seen) - len(rows) :])


@contextmanager
def _naming_the_line(seen: list[int]) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise
    except (arff.ArffException, ValueError, IndexError) as error:
        cause = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
        raise Invalid(
            f"Line {seen[-1] if seen else 1} is not valid ARFF ({cause}). A file has @relation, "
            "@attribute lines and @data, and each row has a value of the declared kind for each "
            "attribute."
        ) from None


def _lines(file: Iterable[str], seen: list[int]) -> Iterator[str]:
    """The lines that say something, noting their numbers in `seen`.

    liac-arff knows no dates, and cuts the fraction off an integer; so both get a wider type.
    """
    for number, line in enumerate(file, 1):
        text = line.strip()
        if not text or text.startswith("%"):
            continue
        seen.append(number)
        if attribute := _ATTRIBUTE.match(text):
            keyword, name, kind = attribute.groups()
            kind = re.sub(
                r"(?i)^date\b.*", "string", re.sub(r"(?i)^(integer|real)\b.*", "real", kind)
            )
            text = f"{keyword} {name} {kind}"
        yield text

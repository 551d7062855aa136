"""Weka's ARFF, through liac-arff. Its header declares the types."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import arff
import polars as pl

from service.datasets.cells import CellRule
from service.datasets.options import TableOptions
from service.datasets.readers.table import Table, check_width, column_names, whole_where_possible
from service.errors import Invalid
from service.settings import Settings

_ATTRIBUTE = re.compile(
    r"""(\s*@attribute)\s+('.*?'|".*?"|[^\s{]+)\s*(.*?)\s*$""", re.IGNORECASE | re.DOTALL
)


def read(path: Path, _options: TableOptions, settings: Settings) -> Table:
    seen: list[int] = []
    with path.open(encoding="utf-8-sig") as file:
        try:
            content = arff.load(_lines(file, seen))
        except (arff.ArffException, ValueError, IndexError) as error:
            if isinstance(error, UnicodeDecodeError):
                raise
            cause = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
            line = seen[-1] if seen else 1
            raise Invalid(
                f"Line {line} is not valid ARFF ({cause}). A file has @relation, @attribute lines "
                "and @data, and each row has a value of the declared kind for each attribute."
            ) from None
    attributes, rows = content["attributes"], content["data"]
    check_width(len(attributes), settings)
    names = column_names([name for name, _ in attributes])
    columns, declared = [], {}
    for number, (name, (_, kind)) in enumerate(zip(names, attributes, strict=True)):
        values = [row[number] for row in rows]
        if isinstance(kind, list):
            declared[name] = CellRule(type="categorical")
        if kind in ("NUMERIC", "REAL"):
            columns.append(whole_where_possible(pl.Series(name, values, pl.Float64, strict=False)))
        else:
            columns.append(pl.Series(name, values, pl.String, strict=False))
    lines = seen[len(seen) - len(rows) :]
    return Table(
        pl.DataFrame(columns), lambda row: f"line {lines[row]}", quoted=names, declared=declared
    )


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

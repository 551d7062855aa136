"""What every reader hands over: named columns of cells that are not typed yet."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl
from scipy.sparse import csr_array

from service.datasets.cells import CellRule, Place, row_number
from service.datasets.cleaning import clean
from service.datasets.dataset import Indices
from service.datasets.names import match_names
from service.errors import Invalid, TooLarge, listing, suggestion
from service.settings import Settings

# Text that begins with `x^` looks compressed to Polars, which then raises an OSError.
POLARS_FAULTS = (pl.exceptions.PolarsError, OSError)
TOKENS = CellRule(type="categorical", exact=True)
TOKEN_NAMES = ("token", "tokens", "word", "words", "form")


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    place: Place = row_number
    quoted: Collection[str] = ()
    """The columns whose strings are meant as strings: the format could have said 7, not "7"."""
    declared: Mapping[str, CellRule] = field(default_factory=dict)
    """The rules that the format itself settles."""
    nested: Collection[str] = ()
    """The columns that hold arrays or objects, which are no cells of a table."""
    key_sets: Mapping[tuple[str, ...], int] = field(default_factory=dict)
    """For JSON that is sent to a model: each set of keys, and the first row that has just those."""
    lengths: Indices | None = None
    token: str | None = None
    sparse: csr_array | None = None
    first_index: int = 1
    warnings: tuple[str, ...] = ()
    remark: str | None = None
    """What is ordinary in an upload, but may surprise one who sends the rows to a model."""

    def find(self, names: list[str], option: str) -> list[str]:
        """The table's own names for those that an option gives."""
        known = self.frame.columns
        found = match_names(names, known)
        for name in names:
            if name not in found:
                hint = suggestion(name, known) or f" The file has {listing(known)}."
                raise Invalid(f"{option} names '{name}', but there is no such column.{hint}")
        return [found[name] for name in names]


def check_width(width: int, settings: Settings) -> None:
    if width > settings.max_columns:
        raise TooLarge(
            f"The file has {width:,} columns, and the limit is {settings.max_columns:,}. "
            "Send sparse data as LIBSVM, or raise TENFOLD_MAX_COLUMNS."
        )


def column_names(written: Sequence[str]) -> list[str]:
    """The names without outer spaces; a column that has none is `unnamed_` and its number."""
    names = [clean(name) or f"unnamed_{number}" for number, name in enumerate(written, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise Invalid(
                f"{count} columns are named '{name}'. Rename them in the file, or for a CSV or "
                "a sheet give all the names with columns=a,b,… and header=true."
            )
        if name.startswith("^") and name.endswith("$"):  # Polars would take it for a pattern
            raise Invalid(f"A column's name cannot begin with ^ and end with $. Rename '{name}'.")
    if any("\0" in name for name in names):
        raise Invalid("A column's name holds a NUL. If the file is UTF-16, set encoding=utf-16.")
    return names


def too_large_unpacked(settings: Settings) -> TooLarge:
    return TooLarge(
        f"Unpacked, the file is over the limit of {settings.max_upload_bytes:,} bytes. "
        "Send less of it, or raise TENFOLD_MAX_UPLOAD_BYTES."
    )


def whole_where_possible(numbers: pl.Series) -> pl.Series:
    """Integers, if they all are: for the formats whose parsers make a float of every number."""
    whole = numbers.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.Float64).equals(numbers) else numbers

"""The query options that say how a file is read."""

import csv
from typing import Annotated, Literal, cast, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from service.datasets.cells import ColumnType
from service.datasets.cleaning import clean
from service.datasets.dates import DateOrder
from service.datasets.numbers import Mark
from service.errors import listing

Format = Literal[
    "csv", "tsv", "json", "jsonl", "parquet", "xlsx", "arff", "libsvm", "conll", "conllu", "iob2"
]
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def items(text: str | None) -> list[str]:
    """The parts of a comma-separated option. Double quotes keep a comma inside a part."""
    if text is None:
        return []
    return [clean(part) for part in next(csv.reader([text], skipinitialspace=True))]


def _one_line(text: str) -> str:
    if not text or any(character in text for character in "\r\n\0"):
        raise ValueError("give a comma-separated list on one line")
    return text


def _delimiter(text: str) -> str:
    text = _DELIMITERS.get(text.lower(), text)
    if len(text) != 1 or not text.isascii() or text.isalnum() or text in '"\r\n\0':
        raise ValueError(f"give one ASCII sign, or one of {listing(_DELIMITERS)}")
    return text


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("give an encoding such as utf-8, utf-16, cp1252 or gb18030") from None
    return name


def _types(text: str) -> str:
    for name, _, kind in (item.rpartition(":") for item in items(text)):
        if not name or kind.strip() not in get_args(ColumnType):
            raise ValueError(f"write column:type, with one of {listing(get_args(ColumnType))}")
    return text


Listed = Annotated[str, AfterValidator(_one_line)]
Count = Annotated[int, Field(ge=0, le=1_000_000_000)]


class TableOptions(BaseModel):
    """How to find the cells in a file, at upload or at predict time."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Format | None = Field(
        None, description="By default the file's name says, else its content type, else its start."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] = Field(
        "utf-8", description="The encoding of a text file, such as `cp1252` or `utf-16`."
    )
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = Field(
        None, description="The sign between fields, or `tab` or `space`. Found by default."
    )
    decimal: Mark | None = Field(
        None, description="The decimal mark, for numbers such as `1,234` that could be either."
    )
    date_order: DateOrder | None = Field(
        None, description="The order in dates such as `01/02/2024` that could be either."
    )
    missing: Listed | None = Field(
        None, description="Further values that stand for a gap, comma-separated: `?,-999`."
    )
    sheet: str | None = Field(None, description="The name of an xlsx sheet, or its number from 1.")
    skip_rows: Count | None = Field(
        None, description="The number of lines above the header. 0 insists on the first line."
    )
    skip_after_header: Count | None = Field(
        None, description="The number of rows to leave out below the header, such as one of units."
    )
    skip_footer: Count | None = Field(
        None, description="The number of rows to leave out at the end. 0 keeps a row of totals."
    )
    header: bool | None = Field(
        None, description="Whether the first row holds names. It does, unless `columns` gives them."
    )
    columns: Listed | None = Field(
        None, description="The columns' names, comma-separated, for a file that has none."
    )


class ReadOptions(TableOptions):
    """How to make a dataset of a file."""

    name: str | None = Field(
        None,
        min_length=1,
        max_length=200,
        pattern=r"^[^\x00-\x1f]*$",
        description="The dataset's name. By default, the file's.",
    )
    types: Annotated[Listed, AfterValidator(_types)] | None = Field(
        None, description="Types to use in place of those found: `zip:categorical,note:text`."
    )
    drop: Listed | None = Field(None, description="Columns to leave out, comma-separated.")
    spellings: Literal["keep", "merge"] | None = Field(
        None, description="What to do with categories that differ only in case, as `Oak` and `oak`."
    )
    sequence_by: str | None = Field(
        None, description="The column whose runs of equal values make a table into sequences."
    )
    segment: bool = Field(
        False, description="Turn words into characters tagged B, M, E or S, to learn segmentation."
    )

    @property
    def column_types(self) -> dict[str, ColumnType]:
        pairs = (item.rpartition(":") for item in items(self.types))
        return {name.strip(): cast(ColumnType, kind.strip()) for name, _, kind in pairs}

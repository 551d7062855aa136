"""Excel workbooks, through fastexcel."""

import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from string import ascii_uppercase, digits
from typing import IO, Literal
from xml.etree import ElementTree

import fastexcel
import polars as pl

from service.datasets.cleaning import SPACES
from service.datasets.names import match_names
from service.datasets.notation import has_decimal_commas
from service.datasets.options import TableOptions
from service.datasets.readers import grid
from service.datasets.readers.layout import HEAD_ROWS, Row, find_layout
from service.datasets.readers.table import Table, check_width, too_large_unpacked
from service.errors import Invalid, listing
from service.settings import Settings

_CELL = r' r="[A-Z]{1,3}[0-9]+"(?:[^>]*[^/>])?>'  # the rest of the opening tag of a filled cell
_PIECE_BYTES = 2**20
_BYTES_A_CELL = 32  # what fastexcel takes for each cell of the used range, filled or not
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, ElementTree.ParseError, fastexcel.FastExcelError),
    *(KeyError, EOFError, NotImplementedError, RuntimeError, ValueError),
)


@dataclass(frozen=True)
class _Sheet:
    name: str
    visible: bool
    n_cells: int
    span: int
    """The number of cells from A1 to the last row and column in use."""
    errors: list[str]
    """The cells that hold a spreadsheet error, which fastexcel reads as empty without a word."""


def read(path: Path, options: TableOptions, settings: Settings) -> Table:
    try:
        sheets = _survey(path, settings)
        sheet = _choose(sheets, options.sheet)
        if sheet.span * _BYTES_A_CELL > settings.max_upload_bytes:
            raise too_large_unpacked(settings)
        table = _read_sheet(path.read_bytes(), sheet.name, options)
    except _DAMAGE:
        raise Invalid(
            "The file cannot be read as an xlsx workbook. Save it as .xlsx, without a password."
        ) from None
    check_width(table.frame.width, settings)
    warnings = list(table.warnings)
    if options.sheet is None and sum(other.visible and other.n_cells > 0 for other in sheets) > 1:
        warnings.append(f"Only the sheet '{sheet.name}' was read. Set sheet to read another.")
    if sheet.errors:
        cells = listing(sheet.errors, 5)
        warnings.append(f"Spreadsheet errors such as #DIV/0! count as missing values: {cells}.")
    return replace(table, warnings=tuple(warnings))


def _survey(path: Path, settings: Settings) -> list[_Sheet]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > settings.max_upload_bytes:
            raise too_large_unpacked(settings)
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        sheets = []
        for entry in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            about = {key.rpartition("}")[2]: value for key, value in entry.attrib.items()}
            member = posixpath.join("xl", targets[about["id"]]).lstrip("/")
            visible = about.get("state", "visible") == "visible"
            sheets.append(_measure(about["name"], visible, archive.open(member)))
        return sheets


def _measure(name: str, visible: bool, xml: IO[bytes]) -> _Sheet:
    with ThreadPoolExecutor(1) as pool:
        parts = list(pool.map(_measure_piece, _pieces(xml)))
    n_cells, heights, letters, errors = zip(*parts, strict=True)
    widths = (sum((ord(c) - 64) * 26**n for n, c in enumerate(x[::-1])) for x in chain(*letters))
    span = max(heights) * max(widths, default=1)
    return _Sheet(name, visible, sum(n_cells), span, list(chain(*errors)))


def _pieces(xml: IO[bytes]) -> Iterator[bytes]:
    """Each ends where a tag does."""
    rest = b""
    with xml:
        while block := xml.read(_PIECE_BYTES):
            tags, end, rest = (rest + block).rpartition(b">")
            yield tags + end
    yield rest


def _measure_piece(xml: bytes) -> tuple[int, int, list[str], list[str]]:
    """The number of filled cells, their last row, their columns, and those that hold an error."""
    tags = pl.Series([xml.decode(errors="replace")]).str.extract_all(_CELL)[0]
    cells = tags.str.slice(len(' r="')).str.split_exact('"', 0).struct[0]
    rows = cells.str.strip_chars_start(ascii_uppercase).cast(pl.Float64).to_numpy()
    columns = cells.str.strip_chars_end(digits).unique()
    errors = cells.filter(tags.str.contains('t="e"', literal=True))
    return len(cells), int(rows.max(initial=0)), columns.to_list(), errors.to_list()


def _choose(sheets: list[_Sheet], wanted: str | None) -> _Sheet:
    """The sheet asked for, or else the first, unless that may be mere notes on a later one."""
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        name = match_names([wanted], names).get(wanted) or numbered.get(wanted)
        if name is None:
            raise Invalid(f"There is no sheet '{wanted}'. The workbook has {listing(names)}.")
        return sheets[names.index(name)]
    used = [sheet for sheet in sheets if sheet.visible and sheet.n_cells] or sheets
    largest = max(used, key=lambda sheet: sheet.n_cells)
    if largest is not used[0]:
        raise Invalid(
            f"The first sheet, '{used[0].name}', holds less than '{largest.name}'. "
            f"Set sheet to one of {listing(names)}."
        )
    return largest


def _read_sheet(book: bytes, name: str, options: TableOptions) -> Table:
    def load(dtype: Literal["string", "float"]) -> pl.DataFrame:
        reader = fastexcel.read_excel(book)
        return reader.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load, "float")
        texts, floats = load("string"), loading.result()
    frame = pl.DataFrame(list(map(_in_full, texts, floats)))
    filled = (~grid.blank_rows(frame)).arg_true()
    filled = filled.filter(filled >= (options.skip_rows or 0))
    head = [
        Row(row + 1, [(cell or "").strip(SPACES) for cell in frame.row(row)])
        for row in islice(filled, HEAD_ROWS + (options.skip_after_header or 0))
    ]
    layout = find_layout(head, options, "row")
    start = layout.above if layout.keeps_empty_rows else layout.body[0].line - 1
    cells = frame[start:].get_columns()[: len(layout.names)]
    if layout.body and (options.decimal == "," or has_decimal_commas(frame[start:])):
        cells = _with_real_numbers(book, name, start, cells)
    return grid.finish(pl.DataFrame(cells), layout, lambda row: f"row {start + row + 1}", options)


def _in_full(texts: pl.Series, floats: pl.Series) -> pl.Series:
    """As text, fastexcel rounds a number to nine decimals. Put its other digits back."""
    rounded = (texts.cast(pl.Float64, strict=False) != floats) & floats.is_finite()
    if not rounded.any():
        return texts
    return floats.cast(pl.String).zip_with(rounded.fill_null(False), texts)


def _with_real_numbers(
    book: bytes, name: str, start: int, cells: list[pl.Series]
) -> list[pl.Series]:
    """Take the columns of true number cells out of reach of a decimal comma in the text cells."""
    reader = fastexcel.read_excel(book)
    sheet = reader.load_sheet(name, header_row=None, skip_rows=start, schema_sample_rows=None)
    return [
        typed
        if typed.dtype == pl.Float64
        and typed.null_count() == texts.null_count()
        and texts.str.contains(".", literal=True).any()
        else texts
        for texts, typed in zip(cells, sheet.to_polars(), strict=False)
    ]

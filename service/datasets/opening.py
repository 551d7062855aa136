"""Hand a file to the reader of its format."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service.datasets import formats
from service.datasets.options import Format, TableOptions
from service.datasets.readers.table import Table
from service.errors import Invalid
from service.settings import Settings

_GRID = ("skip_rows", "skip_after_header", "skip_footer", "header", "columns")
_LINES = ("skip_rows", "columns", "delimiter")
# For each format, its reader's module and the options of layout that it takes. A module is
# imported on first use, as some of their libraries are slow to load.
_READERS: dict[Format, tuple[str, tuple[str, ...]]] = {
    "csv": ("delimited", (*_GRID, "delimiter")),
    "tsv": ("delimited", (*_GRID, "delimiter")),
    "xlsx": ("xlsx", (*_GRID, "sheet")),
    "json": ("records", ("columns",)),
    "jsonl": ("records", ("columns",)),
    "parquet": ("parquet", ()),
    "arff": ("arff", ()),
    "libsvm": ("libsvm", ()),
    "conll": ("conll", _LINES),
    "conllu": ("conll", _LINES),
    "iob2": ("conll", _LINES),
}


@contextmanager
def open_table(
    path: Path,
    options: TableOptions,
    settings: Settings,
    file_name: str | None,
    content_type: str | None,
) -> Iterator[Table]:
    """The file's cells. Their places can be looked up until the block ends."""
    named = options.format or formats.named_format(file_name, content_type)
    with formats.opened(path, options, named, settings) as (plain, found):
        module, takes = _READERS[found]
        for option in (*_GRID, "delimiter", "sheet"):
            if option not in takes and getattr(options, option) is not None:
                raise Invalid(f"The option {option} does not apply to {found}. Leave it out.")
        reader = importlib.import_module(f"service.datasets.readers.{module}")
        yield reader.read(plain, options.model_copy(update={"format": found}), settings)

"""Which format a file is in, and its plain bytes."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import get_args

from service.datasets.options import Format, TableOptions
from service.datasets.readers.table import too_large_unpacked
from service.errors import Invalid, UnsupportedFormat
from service.settings import Settings

BINARY: tuple[Format, ...] = ("parquet", "xlsx")
_SUFFIXES: dict[str, Format] = {name: name for name in get_args(Format)}
_SUFFIXES |= {"tab": "tsv", "ndjson": "jsonl", "pq": "parquet", "xlsm": "xlsx", "svm": "libsvm"}
_SUFFIXES |= {"svmlight": "libsvm", "bio": "conll", "iob": "conll"}
MEDIA_TYPES: dict[str, Format] = {
    "text/csv": "csv",
    "application/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/x-ndjson": "jsonl",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
_STARTS: dict[Format, re.Pattern[str]] = {
    "json": re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])'),
    "arff": re.compile(r"(\s*%.*\n)*\s*@relation\s", re.IGNORECASE),
    "libsvm": re.compile(r"(#.*\n)*[-+]?[\d.]+\s+(qid:\d+\s+)?\d+:[-+.\de]+(\s+\d+:|\s*\n)"),
    "conllu": re.compile(r"(#.*\n)*1(-\d+)?(\t[^\t\n]+){9}\n(\n|[12](-\d+)?\t)"),
    "iob2": re.compile(r"(#.*\n)+1\t[^\t\n]+\t(O|B-)"),
}
_FOREIGN = re.compile(r"(image|audio|video)/|.*[/+](pdf|html|xml)$")
_PIECE = 1 << 20
_HOW = f"Set format to one of {', '.join(get_args(Format))}."


def stem(file_name: str) -> str:
    """`data/titanic.csv.gz` is `titanic`."""
    return "".join(filter(str.isprintable, _unzipped_name(file_name).stem))[:200]


def _unzipped_name(file_name: str) -> PurePath:
    return PurePath(re.sub(r"(?i)\.gz$", "", file_name.replace("\\", "/")))


def named_format(file_name: str | None, content_type: str | None) -> Format | None:
    """The format that the file's name gives, or else its content type."""
    suffix = _unzipped_name(file_name or "").suffix[1:].lower()
    media_type = (content_type or "").partition(";")[0].strip().lower()
    found = _SUFFIXES.get(suffix) or MEDIA_TYPES.get(media_type)
    if not found and _FOREIGN.match(media_type):
        raise UnsupportedFormat(f"A dataset cannot be made of {media_type}. {_HOW}")
    return found


@contextmanager
def opened(
    path: Path, options: TableOptions, named: Format | None, settings: Settings
) -> Iterator[tuple[Path, Format]]:
    """The file without gzip, in UTF-8 if it is text, and its format."""
    with ExitStack() as copies:

        def copy(pieces: Iterable[bytes]) -> Path:
            folder = copies.enter_context(tempfile.TemporaryDirectory(prefix="tenfold-"))
            return _write(Path(folder, "plain"), pieces, settings)

        if _start(path).startswith(b"\x1f\x8b"):
            path = copy(_gunzipped(path))
        if not _start(path):
            raise Invalid("The file is empty.")
        found = options.format or named or _binary_format(_start(path))
        try:
            if found not in BINARY and options.encoding.lower() not in ("utf-8", "utf8"):
                path = copy(_recoded(path, options.encoding))
            yield path, found or _text_format(path)
        except UnicodeError:
            raise _undecodable(path, options.encoding) from None


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _write(path: Path, pieces: Iterable[bytes], settings: Settings) -> Path:
    with path.open("wb") as file:
        for piece in pieces:
            file.write(piece)
            if file.tell() > settings.max_upload_bytes:
                raise too_large_unpacked(settings)
    return path


def _gunzipped(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) as file:
            yield from iter(lambda: file.read(_PIECE), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Invalid("The gzip data is damaged or cut short. Send the file again.") from None


def _recoded(path: Path, encoding: str) -> Iterator[bytes]:
    with path.open(encoding=encoding, newline="") as file:
        yield from iter(lambda: file.read(_PIECE).encode(), b"")


def _undecodable(path: Path, encoding: str) -> Invalid:
    with path.open(encoding=encoding, errors="replace") as file:
        try:
            line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), 1)
        except UnicodeError:  # UTF-16 without its byte-order mark
            line = 1
    return Invalid(
        f"Line {line} is not valid {encoding.upper()}. Set encoding to the file's own, such as "
        "cp1252, utf-16 or gb18030, or set format if it is not text."
    )


def _binary_format(start: bytes) -> Format | None:
    if start == b"PAR1":
        return "parquet"
    return "xlsx" if start == b"PK\x03\x04" else None


def _text_format(path: Path) -> Format:
    """For `.txt`, and for the content type that curl sends when it is given none."""
    with path.open(encoding="utf-8-sig") as file:
        head = file.read(1 << 16)
    if "\0" in head[:100]:
        raise UnsupportedFormat(f"The file is not text, or needs encoding=utf-16. {_HOW}")
    for found, start in _STARTS.items():
        if start.match(head):
            return found
    blocks = re.split(r"\n\s*\n", head.strip())
    lines = [line for block in blocks for line in block.split("\n")]
    if len(blocks) == 1 or any(sum(s in line for line in lines) * 2 > len(lines) for s in ",;"):
        return "csv"
    if len(blocks) > 2 or head.startswith("-DOCSTART-"):
        return "conll"
    raise Invalid(
        "The file may be a table with an empty row, or sentences with a token on each line. "
        "Set format=csv or format=conll."
    )

"""Stream an uploaded file to disk, whether it is the whole body or the field `file` of a form."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from service.errors import Invalid, Problem

_WRITE_BYTES = 2 * 2**20
_HOW = "Send one file, in the field `file`, and give the options in the query string."


@contextmanager
def temporary_file() -> Iterator[IO[bytes]]:
    """A named file. Removing a large one takes a while, so that is left to a thread."""
    with ExitStack() as stack:
        try:
            yield stack.enter_context(tempfile.NamedTemporaryFile(prefix="tenfold-"))
        finally:
            asyncio.get_running_loop().run_in_executor(None, stack.pop_all().close)


class Upload:
    """Once received, `name` and `content_type` are what the sender said of the file."""

    def __init__(self, file: IO[bytes], content_type: str) -> None:
        self.name: str | None = None
        self.content_type = content_type
        self._file = file
        self._headers = bytearray()
        self._started = self._ended = False

    async def receive(self, body: AsyncIterator[bytes]) -> None:
        media_type, parameters = parse_options_header(self.content_type)
        is_form = media_type.lower() == b"multipart/form-data"
        try:
            sink = self._form_parser(parameters.get(b"boundary")) if is_form else self._file
            await _pour(body, sink.write)
        except FormParserError:
            raise Problem(f"The multipart form is malformed. {_HOW}") from None
        if is_form and not (self._started and self._ended):
            raise Invalid(f"The form has no file, or is cut short. {_HOW}")
        self._file.flush()

    def _form_parser(self, boundary: bytes | None) -> MultipartParser:
        if not boundary:
            raise Problem("The content type multipart/form-data needs its boundary.")

        def write(data: bytes, start: int, end: int) -> None:
            self._file.write(memoryview(data)[start:end])

        return MultipartParser(
            boundary,
            {
                "on_header_field": self._note_header,
                "on_header_value": self._note_header,
                "on_header_end": lambda: self._headers.extend(b"\n"),
                "on_headers_finished": self._begin_file,
                "on_part_data": write,
                "on_end": lambda: setattr(self, "_ended", True),
            },
        )

    def _note_header(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]

    def _begin_file(self) -> None:
        """Each line of `_headers` is a header's name, run together with its value."""
        lines, self._headers = bytes(self._headers).split(b"\n"), bytearray()

        def header(name: bytes) -> bytes:
            return next((line[len(name) :] for line in lines if line.lower().startswith(name)), b"")

        _, about = parse_options_header(header(b"content-disposition"))
        field = about.get(b"name", b"").decode(errors="replace")
        if field != "file" or self._started:
            which = "a second" if field == "file" else "the"
            raise Invalid(f"The form has {which} field {field[:80]!r}. {_HOW}")
        self._started = True
        self.name = about.get(b"filename", b"").decode(errors="replace")
        self.content_type = header(b"content-type").decode("latin-1")


async def _pour(body: AsyncIterator[bytes], write: Callable[[bytes], object]) -> None:
    """Hand the pieces to `write` a few at a time, in a thread, while the next few arrive."""

    def flush(pieces: list[bytes]) -> None:
        for piece in pieces:
            write(piece)

    loop = asyncio.get_running_loop()
    writing: asyncio.Future[None] | None = None
    waiting: list[bytes] = []
    size = 0
    try:
        async for piece in body:
            waiting.append(piece)
            size += len(piece)
            if size >= _WRITE_BYTES:
                if writing:
                    await writing
                writing, waiting, size = loop.run_in_executor(None, flush, waiting), [], 0
    finally:
        if writing:  # the file must not be closed under the thread
            await writing
    flush(waiting)

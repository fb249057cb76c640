"""A file's bytes, whatever it is packed in. A spreadsheet counts as a packed table of text."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from hpclp.base.errors import InputError, TooLargeError, listing
from hpclp.inputs.edge_table import spare_for_reading
from hpclp.inputs.options import Request
from hpclp.mpi.memory import MEBIBYTE, RUNTIME_BYTES, size_text

HEAD_BYTES = 2**18
# The memory that parsing a file whole takes per byte of it, roughly.
_GROWTH = 12


class Opened(NamedTuple):
    content: IO[bytes]
    raw: IO[bytes]
    """The file as it is stored. Only where that is the content itself can a rank start in the middle."""

    def progress(self) -> float:
        """The fraction of the file that has been read."""
        if isinstance(self.content, io.BytesIO):
            return self.content.tell() / max(self.content.getbuffer().nbytes, 1)
        return self.raw.tell() / max(os.fstat(self.raw.fileno()).st_size, 1)


@contextlib.contextmanager
def opened(path: Path, encoding: str | None = None) -> Iterator[Opened]:
    """The content, in UTF-8 if its `encoding` is given. A failure to read it becomes an InputError."""
    try:
        with path.open("rb") as raw:
            start = raw.peek(10)
            unpack = next((unpack for mark, unpack in _UNPACKERS.items() if re.match(mark, start)), None)
            with unpack(raw) if unpack and not is_npz(path) else raw as content:
                yield Opened(codecs.EncodedFile(content, "utf-8", encoding) if encoding else content, raw)
    except UnicodeError as error:
        raise InputError(f"{path} is not in {encoding or 'UTF-8'}. Name its encoding with --encoding") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error}). Fetch it again"
        raise InputError(f"cannot read {path}: {cause}") from error


@contextlib.contextmanager
def about(path: Path) -> Iterator[None]:
    """Names the file in the errors of code that sees only its content."""
    try:
        yield
    except InputError as error:
        raise (TooLargeError if isinstance(error, TooLargeError) else InputError)(f"{path}: {error}") from error


def head_of(path: Path, encoding: str | None) -> bytes:
    """The first lines, or the first bytes of what has no lines."""
    with opened(path, encoding) as file:
        head = file.content.read(HEAD_BYTES)
    return head if len(head) < HEAD_BYTES else head[: after_last_line(head) or None]


def after_last_line(text: bytes) -> int:
    return max(text.rfind(b"\n"), text.rfind(b"\r")) + 1


def line_at(path: Path, encoding: str | None, offset: int) -> str:
    """The number of the line that holds a byte, for a message. Only an error pays for counting the lines."""
    number, last = 1, b""
    with opened(path, encoding) as file:
        while offset > 0 and (block := file.content.read(min(offset, HEAD_BYTES))[:offset]):
            number += block.count(b"\n") + block.count(b"\r") - (last + block).count(b"\r\n")
            offset, last = offset - len(block), block[-1:]
    return f"{path}, line {number}"


def is_npz(path: Path) -> bool:
    """That is a zip file too, but one that NumPy unpacks."""
    return path.suffix.lower() == ".npz"


def whole_content(path: Path, request: Request) -> bytes:
    """For the formats that one rank reads whole."""
    most, blocks = spare_for_reading(request.limit) // _GROWTH, []
    with opened(path, request.options.encoding) as file:
        while block := file.content.read(MEBIBYTE):
            blocks.append(block)
            if len(blocks) * MEBIBYTE > most + MEBIBYTE:
                needed = RUNTIME_BYTES + int(_GROWTH * (len(blocks) + 1) * MEBIBYTE / file.progress())
                raise TooLargeError(
                    f"{path} is in a format that one rank reads whole, which needs about --memory "
                    f"{size_text(needed)}. Do that once with `hpclp convert`, or give an edge list"
                )
    return b"".join(blocks).removeprefix(codecs.BOM_UTF8)


def _sheet_as_text(raw: IO[bytes]) -> IO[bytes]:
    """The one visible sheet that has cells, separated by tabs, so that the rules for text tables apply to it."""
    import fastexcel

    raw.seek(0)
    try:
        book = fastexcel.read_excel(raw.read())
        sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
        sheets = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.height]
        sheets = [sheet for sheet in sheets if sheet.width > 1] or sheets  # A single column beside a table is notes.
        if len(sheets) > 1:
            names = listing([sheet.name for sheet in sheets])
            raise InputError(f"{raw.name} has the sheets {names}. Save the one with the edges alone, or as CSV")
        text = sheets[0].to_polars().write_csv(separator="\t", include_header=False) if sheets else ""
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"cannot read {raw.name} as a spreadsheet ({cause}). Save the sheet as CSV") from error
    return io.BytesIO(text.encode())


def _only_member(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX|readme)", name, re.I)]
    if {"xl/workbook.xml", "content.xml"} & set(names):
        return _sheet_as_text(raw)
    if len(names) != 1:
        raise InputError(f"{raw.name} holds {len(names)} files ({listing(names, 5)}). Unpack the one with the edges")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or an unusual compression
        raise InputError(f"cannot read {raw.name}: {error}. Unpack it first") from error


_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"PK\x03\x04": _only_member,
}

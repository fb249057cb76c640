"""A file's bytes, whatever it is packed in."""

import bz2
import codecs
import contextlib
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from hpclp.base.errors import InputError, listing

_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip", ".snappy", ".zstd")
_HEAD_BYTES = 2**18


class Opened(NamedTuple):
    content: IO[bytes]
    raw: IO[bytes]
    """The file as it is stored. Only where that is the content itself can a rank start in the middle."""

    def progress(self) -> float:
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
        raise InputError(f"{path}: {error}") from error


def head_of(path: Path, encoding: str | None) -> bytes:
    """The first lines, or the first bytes of what has no lines."""
    with opened(path, encoding) as file:
        head = file.content.read(_HEAD_BYTES)
    return head if len(head) < _HEAD_BYTES else head[: after_last_line(head) or None]


def after_last_line(text: bytes) -> int:
    return max(text.rfind(b"\n"), text.rfind(b"\r")) + 1


def line_at(path: Path, encoding: str | None, offset: int) -> str:
    """The number of the line that holds a byte, for a message. Only an error pays for counting the lines."""
    number, last = 1, b""
    with opened(path, encoding) as file:
        while offset > 0 and (block := file.content.read(min(offset, _HEAD_BYTES))[:offset]):
            number += block.count(b"\n") + block.count(b"\r") - (last + block).count(b"\r\n")
            offset, last = offset - len(block), block[-1:]
    return f"{path}, line {number}"


def is_npz(path: Path) -> bool:
    """That is a zip file too, but one that NumPy unpacks."""
    return path.suffix.lower() == ".npz"


def unpacked_name(path: Path) -> Path:
    """The file's name without the suffix of its compression."""
    return Path(path.stem if path.suffix.lower() in _PACKED_SUFFIXES else path.name)


def _only_member(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX|readme)", name, re.I)]
    if {"xl/workbook.xml", "content.xml"} & set(names):
        raise InputError(f"{raw.name} is a spreadsheet. Save the sheet with the edges as CSV")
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

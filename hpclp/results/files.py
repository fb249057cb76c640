"""Folders, and files that appear whole or not at all."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from hpclp.base.errors import InputError
from hpclp.results.drafts import new_draft


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from error


class WholeFile:
    """A draft beside the file takes its place only when it is complete.

    This fails when it is made if the file cannot be written, so make it before the work.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._target = path.resolve()  # a link stays a link
        self.draft = new_draft(self._target)
        with self.reporting_failure():
            if path.is_dir():
                raise IsADirectoryError("it is a folder")
            self.draft.touch()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.draft.unlink(missing_ok=True)

    def would_replace(self, source: object) -> bool:
        try:
            return isinstance(source, str | os.PathLike) and Path(source).expanduser().samefile(self._target)
        except OSError:  # one of them is no file
            return False

    def write(self, content: bytes) -> None:
        with self.reporting_failure():
            self.draft.write_bytes(content)
        self.publish()

    def publish(self) -> None:
        """Puts the draft in the file's place."""
        with self.reporting_failure():
            with self.draft.open("rb") as draft:
                os.fsync(draft.fileno())
            self.draft.replace(self._target)

    def release(self) -> None:
        """Starts the draft on its way to the disk, so that a long file does not pile up in the job's memory."""
        if sys.platform == "linux":
            with self.draft.open("rb") as draft:
                os.posix_fadvise(draft.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    @contextlib.contextmanager
    def reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # HDF5 and Polars raise errors of their own, with the system's number in the text.
            number = re.search(r"(?:Errno|errno =|os error) (\d+)", str(error))
            if not (number or isinstance(error, OSError)):
                raise
            cause = os.strerror(int(number[1])) if number else str(error)
            with contextlib.suppress(OSError):
                self.draft.unlink()
            raise InputError(f"cannot write {self.path}: {cause}") from error

"""Files and folders that appear whole or not at all, and the interface of everything that writes a table."""

import contextlib
import fcntl
import os
import re
import shutil
import socket
import stat
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from hpclp.base.arrays import Columns
from hpclp.base.errors import InputError
from hpclp.results.record import Record

_ABANDONED_AFTER_SECONDS = 7 * 24 * 3600


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from error


@contextlib.contextmanager
def reporting_failure(path: Path) -> Iterator[None]:
    """Turns a failure of the system, such as a full disk, into one message about this output."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # HDF5, Polars and XlsxWriter raise errors of their own, with the system's number in the text.
        number = re.search(r"(?:Errno|errno =|os error) (\d+)", str(error))
        if not (number or isinstance(error, OSError)):
            raise
        raise InputError(f"cannot write {path}: {os.strerror(int(number[1])) if number else error}") from error


class WholeFile:
    """A draft in a hidden folder beside the file, which takes the file's place only when it is complete.

    Making one fails if the file cannot be written, so make it before the work.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.target = Path(os.path.realpath(path))  # A link stays a link.
        with self.reporting_failure(), contextlib.ExitStack() as cleanup:
            self.check_target()
            remove_abandoned_drafts(self.target)
            self.scratch = Path(tempfile.mkdtemp(".draft", _draft_prefix(self.target), self.target.parent))
            """Holds the draft, and whatever else the writing needs for a while."""
            cleanup.callback(shutil.rmtree, self.scratch, ignore_errors=True)
            # The lock gets its name only once it is held, so no other run can find it free while this one lives.
            lock = cleanup.enter_context((self.scratch / "lock").open("wb"))
            with contextlib.suppress(OSError):  # Some cluster file systems have no locks.
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                Path(lock.name).rename(_lock_of(self.scratch))
            self.draft = self.scratch / "draft"
            self.make_draft()
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def reporting_failure(self) -> contextlib.AbstractContextManager[None]:
        return reporting_failure(self.path)

    def check_target(self) -> None:
        """Renaming a draft needs no right to the file that it replaces, so that right is checked here."""
        try:
            mode = self.target.stat().st_mode
        except FileNotFoundError:
            return
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "a pipe, a socket or a device"
            raise InputError(f"cannot write {self.path}: it is {kind}. Name an ordinary file")
        refuse_read_only(self.path)

    def make_draft(self) -> None:
        self.draft.touch()

    def write(self, content: bytes) -> None:
        with self.reporting_failure():
            self.draft.write_bytes(content)
        self.publish()

    def publish(self) -> None:
        """Puts the draft in the file's place, with the mode and the group of the file that was there."""
        with self.reporting_failure():
            with self.draft.open("rb") as draft:
                os.fsync(draft.fileno())
            self.check_target()
            self.copy_permissions()
            self.draft.replace(self.target)

    def copy_permissions(self) -> None:
        # There may be no earlier file, we may not be in its group, and some file systems have no modes.
        with contextlib.suppress(OSError):
            os.chown(self.draft, -1, self.target.stat().st_gid)
        with contextlib.suppress(OSError):
            shutil.copymode(self.target, self.draft)


def refuse_read_only(path: Path) -> None:
    """The mode counts too, since `os.access` lets the superuser write anything."""
    if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise InputError(f"cannot write {path}: it is read-only. Give another name, or make it writable")


def remove_abandoned_drafts(target: Path) -> None:
    """Removes what killed runs have left beside this output."""
    for scratch in target.parent.glob(f"{_draft_prefix(target)}*.draft"):
        with contextlib.suppress(OSError):  # Above all, the lock may be held.
            if _lock_of(scratch).exists():
                with _lock_of(scratch).open("r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            elif time.time() - scratch.stat().st_mtime < _ABANDONED_AFTER_SECONDS:
                continue
            shutil.rmtree(scratch)


def _draft_prefix(target: Path) -> str:
    """Short and plain, so that it is a valid name and no pattern whatever the output is called."""
    return f".{re.sub(r'[^A-Za-z0-9.-]', '_', target.name)[:100]}."


def _lock_of(scratch: Path) -> Path:
    """A lock is trusted only on the machine that took it, since a cluster file system may keep locks per machine."""
    return scratch / f"lock-{socket.gethostname()}"


class Writer(ABC):
    """Takes a table piece by piece, in one process."""

    needs_whole_table = False
    """Whether `finish` needs a result that still has its rows."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drops whatever `finish` has not made final."""

    def check_length(self, rows: int) -> None:
        """Refuses a table of this many rows if the format cannot hold it."""

    @abstractmethod
    def append(self, rows: Columns) -> None:
        """Takes the next rows. It is called at least once."""

    @abstractmethod
    def finish(self, result: Record) -> None:
        """Takes the rest of the result, whose own table may be empty."""


class FileWriter(WholeFile, Writer):
    def append(self, rows: Columns) -> None:
        with self.reporting_failure():
            self.write_rows(rows)
            if sys.platform == "linux":  # This sends the draft to the disk, so it does not pile up in the job's memory.
                with self.draft.open("rb") as draft:
                    os.posix_fadvise(draft.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def finish(self, result: Record) -> None:
        with self.reporting_failure():
            self.write_rest(result)
        self.publish()

    def write_rows(self, rows: Columns) -> None:
        """Adds the rows to the draft."""

    def write_rest(self, result: Record) -> None:
        """Completes and closes the draft."""

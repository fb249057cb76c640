"""The files that a name stands for: one file, the parts in a folder or of a pattern, or a data set."""

import fnmatch
import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from hpclp.base.errors import InputError, listing
from hpclp.inputs.catalogue import BUILT_IN, find_dataset

_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip", ".snappy", ".zstd")


def files_of(source: object) -> list[Path]:
    """The files that a GRAPH or side-file argument would read. There are none for an object in memory."""
    name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else ""
    if not name:
        return []
    try:
        path = Path(name).expanduser()
        if path.is_file():
            return [path]
        if name == BUILT_IN:
            return []
        if path.is_dir():
            return _parts([entry for entry in path.rglob("*") if _is_part(entry.relative_to(path).parts)])
    except (OSError, RuntimeError):  # The name is too long for a file's, or lies in a folder that is closed to us.
        return []
    if matches := glob.glob(str(path), recursive=True):  # noqa: PTH207 (the pattern may be absolute)
        return _parts([entry for entry in map(Path, matches) if _is_part([entry.name])])
    return [found] if (found := find_dataset(name)) else []


def would_read(source: object, file: Path) -> bool:
    """Whether the argument reads this file now, or would read it as a part once it has been written."""
    if file.exists() and any(file.samefile(part) for part in files_of(source)):
        return True
    if not isinstance(source, str | os.PathLike) or source in ("", BUILT_IN):
        return False
    path, file = Path(os.path.expanduser(source)), file.parent.resolve() / file.name  # noqa: PTH111 (it never raises)
    if os.path.isdir(path):  # noqa: PTH112 (it never raises)
        return file.is_relative_to(path.resolve()) and _is_part(file.relative_to(path.resolve()).parts)
    is_pattern = glob.has_magic(str(path)) and not os.path.exists(path)  # noqa: PTH110 (it never raises)
    return is_pattern and _is_part([file.name]) and _matches(file.parts, path.resolve().parts)


def find_files(name: str) -> list[Path]:
    """Like `files_of`, but a name that exists and gives nothing to read is refused."""
    files, path = files_of(name), os.path.expanduser(name)  # noqa: PTH111
    is_folder = name != BUILT_IN and os.path.isdir(path)  # noqa: PTH112
    if is_folder and not files:
        raise InputError(f"{name} holds no part files")
    if is_folder and len({re.sub(r"\d+", "", unpacked_name(part).suffix) for part in files}) > 1:
        found = listing(sorted(part.name for part in files), 5)
        raise InputError(f"{name} holds files of several kinds ({found}). Choose some with a quoted pattern")
    if not files and name != BUILT_IN and os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{name} is a pipe or a device, which the ranks cannot share. Save it as a file first")
    return files


def unpacked_name(path: Path) -> Path:
    """The file's name without the suffix of its compression."""
    return Path(path.stem if path.suffix.lower() in _PACKED_SUFFIXES else path.name)


def _is_part(steps: Sequence[str]) -> bool:
    """Spark and Hadoop keep their own records in files and folders that start with _ or a dot."""
    return not any(step.startswith((".", "_")) for step in steps)


def _parts(entries: list[Path]) -> list[Path]:
    """The files among the entries, with part 2 before part 10."""
    files = filter(Path.is_file, entries)
    return sorted(files, key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(part)))


def _matches(steps: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether `glob` would find this path. From Python 3.13 on, `Path.full_match` does the same."""
    if not pattern or not steps:
        return not pattern and not steps
    if pattern[0] == "**":
        return any(_matches(steps[skipped:], pattern[1:]) for skipped in range(len(steps) + 1))
    return fnmatch.fnmatchcase(steps[0], pattern[0]) and _matches(steps[1:], pattern[1:])

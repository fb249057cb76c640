"""The files that a name stands for."""

import glob
import re
from pathlib import Path

from hpclp.base.errors import InputError, listing
from hpclp.inputs.catalogue import find_dataset
from hpclp.inputs.files.opening import unpacked_name


def find_files(name: str) -> list[Path]:
    """The file, the parts in a folder or of a pattern, or the data set of this name. Empty if there is none."""
    try:
        path = Path(name).expanduser()
        if name and path.is_dir():
            return _parts(name, list(path.rglob("*")), path)
        if path.is_file():
            return [path]
        if name and path.exists():
            raise InputError(f"{name} is a pipe or a device, which the ranks cannot share. Save it as a file first")
    except OSError:  # too long for a file name, or in a folder that is closed to us
        return []
    if matches := glob.glob(str(path), recursive=True):  # noqa: PTH207 (the pattern may be absolute)
        return _parts(name, list(map(Path, matches)), None) if name else []
    return [found] if (found := find_dataset(name)) else []


def _parts(name: str, entries: list[Path], folder: Path | None) -> list[Path]:
    """Spark and Hadoop keep their own records in files and folders that start with _ or a dot."""
    parts = [
        entry
        for entry in entries
        if entry.is_file() and not any(step[0] in "._" for step in entry.relative_to(folder or entry.parent).parts)
    ]
    if not parts:
        raise InputError(f"{name} holds no part files")
    if folder and len({re.sub(r"\d+", "", unpacked_name(part).suffix) for part in parts}) > 1:
        found = listing(sorted(part.name for part in parts), 5)
        raise InputError(f"{name} holds files of several kinds ({found}). Choose some with a quoted pattern")
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(part)))

"""The timed runs of a command line on the ranks at hand, of which `scaling` makes a study."""

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import hpclp
from hpclp.base import defaults
from hpclp.base.errors import InputError
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.world import ranks_of
from hpclp.options import jobs, reading
from hpclp.options.declaration import Command, File
from hpclp.options.parser import parse
from hpclp.results.files import make_folder
from hpclp.results.result import Result

_TIMED = {command.name: command for command in (*jobs.COMMANDS, *reading.COMMANDS)}


def record_runs(words: Sequence[str], folder: File, repeats: int | None) -> list[Path]:
    """Runs a command line on the world, and returns a result file for each timed run. Collective.

    The first run compiles or loads the kernels and imports the libraries, so it is not kept.
    """
    repeats = repeats or defaults.TIMED_RUNS
    ranks, place = ranks_of(), Path(folder).expanduser()
    command, arguments, options = _parsed([word.replace("{ranks}", str(ranks.size)) for word in words])
    job = partial(getattr(hpclp, command.name), *arguments, **options | {"quiet": True, "json": False})
    with ranks.agreed():
        make_folder(place)
    files = [place / f"ranks-{ranks.size}-run-{number + 1}.h5" for number in range(repeats)]
    warm_up = place / f".ranks-{ranks.size}-warm-up.h5"
    for file in [warm_up, *files]:
        if "output" in command.options and command is not jobs.SPLIT:
            job(output=file)
        else:
            result = _split(job, options.get("output", "."), ranks) if command is jobs.SPLIT else job()
            with ranks.agreed():
                result.save(file)
        if ranks.is_root:
            warm_up.unlink(missing_ok=True)
    return files


def _split(job: Callable[..., Result], folder: str, ranks: Ranks) -> Result:
    """`split` never writes to a folder twice, so each run gets a passing one inside the user's."""
    parent, scratch = Path(folder).expanduser(), None
    with contextlib.ExitStack() as cleanup:
        with ranks.agreed():
            if ranks.is_root:
                make_folder(parent)
                try:
                    scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix=".timed-", dir=parent))
                except OSError as error:
                    raise InputError(f"cannot write to {parent}: {error.strerror}") from error
        result = job(output=ranks.broadcast(scratch))
    del result.table["file"]  # those files are gone, and their names differ between the runs
    return result


def _parsed(words: list[str]) -> tuple[Command, list[str], dict[str, Any]]:
    name, *rest = (words[1:] if words[:1] == ["hpclp"] else words) or [""]
    if name not in _TIMED:
        raise InputError(f"`scaling` times one of {', '.join(_TIMED)}, not {name!r}")
    arguments, options = parse(_TIMED[name], rest)
    if "ranks" in options or ("output" in options and name != "split"):
        raise InputError("`scaling` sets the command's -o and --ranks itself. For the study's file, put -o before --")
    return _TIMED[name], arguments, options

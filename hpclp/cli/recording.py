"""The timed runs of a command line on the ranks at hand, of which `scaling` makes a study."""

import contextlib
import io
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from hpclp.api.options import whole_number
from hpclp.base import defaults
from hpclp.base.errors import InputError
from hpclp.cli import graph_files, jobs
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.world import ranks_of
from hpclp.results.files import make_folder
from hpclp.results.result import Result

_TIMED = {command.name or "": command for command in (*jobs.COMMANDS, *graph_files.COMMANDS)}


def record_runs(words: Sequence[str], folder: str, repeats: Any) -> list[Path]:
    """Runs a command line on the world, and returns a result file for each timed run. Collective.

    The first run compiles or loads the kernels and imports the libraries, so it is not kept.
    """
    repeats = whole_number("repeats", defaults.TIMED_RUNS if repeats is None else repeats, 1)
    ranks, place = ranks_of(), Path(folder).expanduser()
    context = _parsed([word.replace("{ranks}", str(ranks.size)) for word in words])
    with ranks.agreed():
        make_folder(place)
    files = [place / f"ranks-{ranks.size}-run-{number + 1}.h5" for number in range(repeats)]
    warm_up = place / f".ranks-{ranks.size}-warm-up.h5"
    for file in [warm_up, *files]:
        if "output" in context.params:
            _invoke(context, output=file)
        else:
            result = _split(context, ranks) if context.command is jobs.split else _invoke(context)
            with ranks.agreed():
                result.save(file)
        if ranks.is_root:
            warm_up.unlink(missing_ok=True)
    return files


def _invoke(context: click.Context, **changes: Any) -> Result:
    with contextlib.redirect_stdout(io.StringIO()):
        context.invoke(context.command, **context.params | changes | {"quiet": True})
    return context.meta["result"]


def _split(context: click.Context, ranks: Ranks) -> Result:
    """`split` never writes to a folder twice, so each run gets a passing one inside the user's."""
    parent, scratch = Path(context.params["folder"]).expanduser(), None
    with contextlib.ExitStack() as cleanup:
        with ranks.agreed():
            if ranks.is_root:
                make_folder(parent)
                try:
                    scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix=".timed-", dir=parent))
                except OSError as error:
                    raise InputError(f"cannot write to {parent}: {error.strerror}") from error
        result = _invoke(context, folder=ranks.broadcast(scratch))
    del result.table["file"]  # those files are gone, and their names differ between the runs
    return result


def _parsed(words: list[str]) -> click.Context:
    name, *rest = (words[1:] if words[:1] == ["hpclp"] else words) or [""]
    if name not in _TIMED:
        raise InputError(f"`scaling` times one of {', '.join(_TIMED)}, not {name!r}")
    try:
        context = _TIMED[name].make_context(name, rest, help_option_names=[])
    except click.ClickException as error:
        raise InputError(f"{error.format_message()} See `hpclp {name} --help`.") from error
    if context.params.get("output") or context.params["ranks"]:
        raise InputError("`scaling` sets the command's -o and --ranks itself. For the study's file, put -o before --")
    return context

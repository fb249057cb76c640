"""Strong and weak scaling studies: run on this machine, or collected from the result files of batch jobs."""

import contextlib
import logging
import os
import shlex
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import hpclp
from hpclp.api.compiling import compile_kernels
from hpclp.api.functions import implements
from hpclp.base import defaults
from hpclp.base.errors import InputError
from hpclp.base.words import counted
from hpclp.mpi.communicator import Ranks, ranks_of
from hpclp.mpi.local_ranks import run_on_ranks
from hpclp.options import jobs, reading
from hpclp.options.declaration import Command, File, whole_number
from hpclp.options.parser import parse
from hpclp.options.studies import SCALING, ScalingKeywords
from hpclp.results.files import make_folder
from hpclp.results.result import Result, load
from hpclp.results.scaling import TimedRun, study_of, warnings_about
from hpclp.results.writers import open_writer

log = logging.getLogger("hpclp")

_TIMED = {command.name: command for command in (*jobs.COMMANDS, *reading.COMMANDS)}


@implements(SCALING)
def scaling(command: str | Sequence[str | os.PathLike[str]] = (), **options: Unpack[ScalingKeywords]) -> Result:
    """Times a command line, such as "evaluate karate", on each of `rank_counts`: a row per count and phase.

    Each count gets one untimed run, and then `repeats` timed ones (3 by default). `{ranks}` in the command stands for
    the count, and makes the study `weak`. `collect` takes the runs from result files or folders of them instead.
    docs/scaling-studies.md defines the columns.
    """
    words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    checked = SCALING.checked(options)
    rank_counts, repeats, output, weak = (checked[name] for name in ("rank_counts", "repeats", "output", "weak"))
    collect = checked["collect"] or None
    if collect is True:  # as on the command line, where the files follow the flag
        collect, words = words, []
    if checked["record"] is not None:
        if collect is not None or rank_counts is not None or output is not None:
            raise InputError("--record only makes runs. Leave --collect, --rank-counts and -o to a later command")
        return _recorded(words, checked["record"], repeats)
    if collect is not None and (words or rank_counts is not None or repeats is not None):
        raise InputError("--collect takes finished runs, so it goes with no command, --rank-counts or --repeats")
    if collect is None and not (words and rank_counts is not None):
        raise InputError("`scaling` needs --rank-counts 1,2,4 -- COMMAND..., or --collect FILE...")
    with contextlib.ExitStack() as cleanup:
        writer = None if output is None else cleanup.enter_context(open_writer(output, "scaling"))
        runs = _launched(words, rank_counts or (), repeats) if collect is None else _collected(collect)
        study = study_of(runs, weak or any("{ranks}" in word for word in words))
        if words:
            study.parameters["command_line"] = shlex.join(words)
        if writer:
            writer.append(study.table)
            writer.finish(study)
    for warning in warnings_about(study):
        log.warning(warning)
    return study


def _launched(words: list[str], rank_counts: str | Iterable[int], repeats: int | None) -> Iterator[TimedRun]:
    listed: Iterable[object] = rank_counts if isinstance(rank_counts, Iterable) else [rank_counts]
    listed = listed.split(",") if isinstance(listed, str) else listed
    counts = sorted({whole_number(1)("--rank-counts", count) for count in listed})
    if not counts:
        raise InputError("--rank-counts has no value")
    for count in counts:
        log.info("Timing %s.", counted(count, "rank"))
        with tempfile.TemporaryDirectory(prefix="hpclp-") as folder:
            task = partial(_record_runs, words, folder, repeats)
            files = enumerate(run_on_ranks(count, task), 1)
            runs = [TimedRun.of(f"run {number} on {counted(count, 'rank')}", load(file)) for number, file in files]
        yield from runs


def _recorded(words: list[str], folder: File, repeats: int | None) -> Result:
    """The study of the runs on the ranks at hand. Collective."""
    files, ranks = _record_runs(words, folder, repeats), ranks_of()
    with ranks.agreed():
        study: Any = study_of(_collected(files), weak=False) if ranks.is_root else None
    return replace(ranks.broadcast(study), rank=ranks.rank)


def _collected(collect: File | Iterable[File]) -> list[TimedRun]:
    paths = [Path(path).expanduser() for path in ([collect] if isinstance(collect, str | os.PathLike) else collect)]
    files = [file for path in paths for file in (sorted(path.glob("*.h5")) if path.is_dir() else [path])]
    if not files:
        raise InputError("--collect found no result files")
    return [TimedRun.of(str(file), load(file)) for file in dict.fromkeys(files)]


def _record_runs(words: Sequence[str], folder: File, repeats: int | None) -> list[Path]:
    """Runs a command line on the world, and returns a result file for each timed run. Collective.

    The first run loads the kernels and imports the libraries, so it is not kept.
    """
    repeats = repeats or defaults.TIMED_RUNS
    ranks, place = ranks_of(), Path(folder).expanduser()
    command, arguments, options = _parsed([word.replace("{ranks}", str(ranks.size)) for word in words])
    job = partial(getattr(hpclp, command.name), *arguments, **options | {"quiet": True, "json": False})
    with ranks.agreed():
        make_folder(place)
    compile_kernels(ranks)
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
    """`split` never writes to a folder twice, so each run gets a temporary one inside the user's."""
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

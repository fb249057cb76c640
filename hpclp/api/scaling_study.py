"""Strong and weak scaling studies: run on this machine, or collected from the result files of batch jobs."""

import contextlib
import logging
import os
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import cloudpickle

from hpclp.api.functions import implements
from hpclp.api.recording import record_runs
from hpclp.base.errors import InputError
from hpclp.base.words import counted
from hpclp.mpi.crew import run_on_ranks
from hpclp.mpi.world import ranks_of
from hpclp.options.declaration import File, whole_number
from hpclp.options.studies import SCALING, ScalingKeywords
from hpclp.results.hdf5 import load
from hpclp.results.result import Result
from hpclp.results.scaling import Run, study_of
from hpclp.results.writers import open_writer

log = logging.getLogger("hpclp")


@implements(SCALING)
def scaling(command: str | Sequence[str | os.PathLike[str]] = (), **options: Unpack[ScalingKeywords]) -> Result:
    """Times a command line, such as "evaluate karate", on each of `rank_counts`: a row per count and phase.

    Each count gets one untimed run, and then `repeats` timed ones (3 by default). `{ranks}` in the command stands for
    the count, and makes the study `weak`. `collect` takes the runs from result files or folders of them instead.
    docs/clusters.md defines the columns.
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
    if crowded := sorted(set(study["ranks"][study["oversubscribed"]].tolist())):
        log.warning(
            "The runs on %s ranks had more ranks than cores, so their measured times say nothing about scaling. "
            "The modelled columns are an estimate: the critical path with a core per rank.",
            ", ".join(map(str, crowded)),
        )
    return study


def _launched(words: list[str], rank_counts: str | Iterable[int], repeats: int | None) -> Iterator[Run]:
    listed: Iterable[object] = rank_counts if isinstance(rank_counts, Iterable) else [rank_counts]
    listed = listed.split(",") if isinstance(listed, str) else listed
    counts = sorted({whole_number(1)("--rank-counts", count) for count in listed})
    if not counts:
        raise InputError("--rank-counts has no value")
    for count in counts:
        log.info("Timing %s.", counted(count, "rank"))
        with tempfile.TemporaryDirectory(prefix="hpclp-") as folder:
            task = cloudpickle.dumps(partial(record_runs, words, folder, repeats))
            files = enumerate(run_on_ranks(count, task, task, {}), 1)
            runs = [Run.of(f"run {number} on {counted(count, 'rank')}", load(file)) for number, file in files]
        yield from runs


def _recorded(words: list[str], folder: File, repeats: int | None) -> Result:
    """The study of the runs on the ranks at hand. Collective."""
    files, ranks = record_runs(words, folder, repeats), ranks_of()
    with ranks.agreed():
        study: Any = study_of(_collected(files), weak=False) if ranks.is_root else None
    return replace(ranks.broadcast(study), rank=ranks.rank)


def _collected(collect: File | Iterable[File]) -> list[Run]:
    paths = [Path(path).expanduser() for path in ([collect] if isinstance(collect, str | os.PathLike) else collect)]
    files = [file for path in paths for file in (sorted(path.glob("*.h5")) if path.is_dir() else [path])]
    if not files:
        raise InputError("--collect found no result files")
    return [Run.of(str(file), load(file)) for file in dict.fromkeys(files)]

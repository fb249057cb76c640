"""The options that say where a command runs and where its result goes."""

import os
from pathlib import Path
from typing import Annotated, Any, TypedDict

from hpclp.base import defaults
from hpclp.options.declaration import File, Option, Role, flag, whole_number


def names_a_folder(output: File) -> bool:
    """A Path drops its last slash, so a folder that exists needs none."""
    path = Path(output).expanduser()
    return os.fspath(output).endswith(os.sep) or (not path.suffix and path.is_dir())


class SeedKeywords(TypedDict, total=False):
    seed: Annotated[int, Option("N", "The seed of every random choice.", whole_number(0), default=defaults.SEED)]


class OutputKeywords(TypedDict, total=False):
    output: Annotated[
        File | None,
        Option(
            "FILE",
            "Write the result to a .h5, .csv, .tsv, .parquet or .xlsx file.",
            role=Role.OUTPUT,
            short="-o",
            files=lambda output: [Path(output, "part-00000-00000.parquet") if names_a_folder(output) else output],
        ),
    ]


class QuietKeywords(TypedDict, total=False):
    quiet: Annotated[bool, flag("Show no notes and no progress.", role=Role.UNRECORDED, short="-q")]


class PrintKeywords(QuietKeywords, total=False):
    json: Annotated[bool, flag("Print the result as one JSON object.", role=Role.UNRECORDED)]


class WorldKeywords(TypedDict, total=False):
    memory: Annotated[
        int | str | None,
        Option(
            "SIZE",
            "The most that one rank may use, in bytes or as a size such as 2G.",
            shown_default="a share of the machine",
            role=Role.UNRECORDED,
        ),
    ]
    node_size: Annotated[
        int | None,
        Option(
            "N",
            "The most ranks that share one copy of the data.",
            whole_number(1),
            shown_default="those of a machine",
            role=Role.UNRECORDED,
        ),
    ]
    comm: Annotated[
        Any,
        Option("COMM", "An mpi4py communicator.", shown_default="the world", role=Role.UNRECORDED, python_only=True),
    ]


class RunKeywords(WorldKeywords, PrintKeywords, total=False):
    ranks: Annotated[
        int | None,
        Option(
            "N", "Start N ranks, instead of being started by mpirun or srun.", whole_number(1), role=Role.UNRECORDED
        ),
    ]

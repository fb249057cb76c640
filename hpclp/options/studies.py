"""The commands that reproduce the papers, time other commands, draw results and compile, with their options."""

from collections.abc import Iterable
from typing import Annotated

from hpclp.base import defaults
from hpclp.options.declaration import Command, File, Option, Role, flag, whole_number
from hpclp.options.jobs import MOST_REPEATS
from hpclp.options.running import OutputKeywords, PrintKeywords, QuietKeywords, RunKeywords, SeedKeywords, WorldKeywords


class DatasetsKeywords(OutputKeywords, RunKeywords, total=False):
    """List and download the papers' networks.

    One that is here can be given to any command by its name. It is looked for as NAME.txt.gz under HPCLP_DATA, then in
    your cache.
    """

    download: Annotated[
        bool, flag("Fetch those that are missing into your cache, and check their counts.", role=Role.UNRECORDED)
    ]


class ReproduceKeywords(SeedKeywords, OutputKeywords, RunKeywords, total=False):
    """The papers' tables and figures, ours beside theirs.

    All of them take hours, nearly all spent on the dense indices. `hpclp report` draws the figures from the .h5 file.

    \b
    PART is paper1, paper2, or one of
      paper1-table4 to paper1-table9
      paper1-figure2, paper1-figure5, paper1-figure6
      paper2-table1, paper2-table2, paper2-figure2
    """

    networks: Annotated[
        str | Iterable[str] | None,
        Option("NAMES", "Only these networks.", shown_default="all that are at hand", role=Role.UNRECORDED),
    ]
    index: Annotated[
        str | Iterable[str] | None, Option("NAMES", "Only the rows of these indices.", role=Role.UNRECORDED)
    ]
    repeats: Annotated[
        int | None,
        Option(
            "N",
            "The repeats of the splits.",
            whole_number(1, most=MOST_REPEATS),
            shown_default="1 of paper 1's ten folds, 20 of paper 2's holdout",
        ),
    ]
    dense_limit: Annotated[
        int | None,
        Option("N", "Fewer splits for spm past N vertices, and for the other dense indices past 3N.", whole_number(1)),
    ]
    keep: Annotated[
        File | None,
        Option("DIR", "Keep each finished split here, and reuse those that an earlier run kept.", role=Role.OUTPUT),
    ]


class ScalingKeywords(OutputKeywords, PrintKeywords, total=False):
    """A strong or weak scaling study: time, speedup, efficiency, imbalance and bytes, per phase."""

    rank_counts: Annotated[
        str | Iterable[int] | None, Option("1,2,4", "Run COMMAND on each of these numbers of ranks, on this machine.")
    ]
    repeats: Annotated[
        int | None,
        Option(
            "N",
            "The timed runs per number of ranks, after one that warms up.",
            whole_number(1, most=MOST_REPEATS),
            shown_default=str(defaults.TIMED_RUNS),
        ),
    ]
    record: Annotated[
        File | None,
        Option(
            "DIR",
            "Under mpirun or srun: time COMMAND on those ranks, and keep the runs for --collect.",
            role=Role.OUTPUT,
        ),
    ]
    collect: Annotated[
        bool | File | Iterable[File] | None,
        Option(None, "Make the study from result files, or from folders of them.", role=Role.INPUT),
    ]
    weak: Annotated[
        bool,
        flag("The graph grows in step with the ranks. {ranks} in COMMAND stands for their number, and implies it."),
    ]


class ReportKeywords(QuietKeywords, total=False):
    """One self-contained HTML page with the plots and tables of any results."""

    output: Annotated[
        File | None,
        Option("FILE", "The page.", shown_default="report.html on the command line", role=Role.OUTPUT, short="-o"),
    ]
    figures: Annotated[File | None, Option("DIR", "Also save each plot as a file in this folder.", role=Role.OUTPUT)]
    format: Annotated[
        str | Iterable[str] | None, Option("png,svg,pdf", "The formats of those files.", shown_default="png")
    ]


class CompileKeywords(WorldKeywords, PrintKeywords, total=False):
    """Compile every kernel now, so that no later run waits.

    It takes a few minutes, once for each version and kind of processor. More ranks share the work.
    """


COMPILE = Command("compile", "", CompileKeywords, example="--quiet")
DATASETS = Command("datasets", "[NAME]...", DatasetsKeywords, example="--download jazz usair")
REPRODUCE = Command("reproduce", "[PART]...", ReproduceKeywords, example="paper1-table5 --networks karate")
SCALING = Command(
    "scaling", "[WORD|FILE]...", ScalingKeywords, example="--rank-counts 1,2 -- evaluate karate --holdout 0.1"
)
REPORT = Command("report", "RESULT.h5...", ReportKeywords, example="study.h5 links.h5 --figures figures --format pdf")

COMMANDS = [DATASETS, REPRODUCE, SCALING, REPORT, COMPILE]

"""The options of reading a graph, and the commands that only read or write one."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from hpclp.base import defaults
from hpclp.options.declaration import Command, Option, flag, real_number, whole_number
from hpclp.options.running import QuietKeywords, RunKeywords, SeedKeywords, WorldKeywords


class ReadingKeywords(TypedDict, total=False):
    """Each goes by name to a field of the reader's `ReadOptions`, whose default holds where the value is None."""

    columns: Annotated[
        str | Sequence[str | int] | None, Option("A,B", "The two ends in GRAPH, by title or by number from 1.")
    ]
    header: Annotated[
        bool | None,
        flag(
            "Whether GRAPH's first row names its columns.",
            default=None,
            shown_default="as the file shows",
            has_no_form=True,
        ),
    ]
    where: Annotated[str | None, Option("CONDITION", 'Keep only these rows of GRAPH as edges, such as "score>=0.7".')]
    separator: Annotated[
        str | None,
        Option("CHAR", "The character between GRAPH's columns, or tab or space.", shown_default="as the file shows"),
    ]
    comments: Annotated[
        bool | None,
        flag(
            "Whether GRAPH's lines that start with # or % are comments.",
            default=None,
            shown_default="they are",
            has_no_form=True,
        ),
    ]
    encoding: Annotated[
        str | None, Option("NAME", "The encoding of GRAPH's text, such as cp1252 or utf-16.", shown_default="utf-8")
    ]


class TimeKeywords(TypedDict, total=False):
    time: Annotated[
        str | int | None,
        Option("COLUMN", "The column that says when each edge appeared. An evaluation then hides the latest edges."),
    ]


class ReadKeywords(TimeKeywords, ReadingKeywords, WorldKeywords, QuietKeywords, total=False):
    """Those of `hpclp.read`, which has no command line."""


class ConvertKeywords(TimeKeywords, ReadingKeywords, RunKeywords, total=False):
    """Write a binary graph that the ranks read in slices."""


class GenerateKeywords(SeedKeywords, RunKeywords, total=False):
    """Write a seeded graph with communities, hubs and triangles.

    OUT is a converted graph (.h5) or an edge list (.txt, .csv or .tsv, each also with .gz).
    """

    vertices: Annotated[
        int, Option("N", "The number of vertices.", whole_number(5), default=defaults.GENERATED_VERTICES)
    ]
    degree: Annotated[float, Option("D", "The mean degree.", real_number(2), default=defaults.GENERATED_DEGREE)]
    mixing: Annotated[
        float,
        Option(
            "SHARE",
            "The share of links that are aimed outside their community.",
            real_number(0, 1),
            default=defaults.GENERATED_MIXING,
        ),
    ]


READ = Command("read", "GRAPH", ReadKeywords, example="karate")
CONVERT = Command("convert", "GRAPH OUT.h5", ConvertKeywords, example="karate karate.h5")
GENERATE = Command("generate", "OUT", GenerateKeywords, example="synthetic.h5 --vertices 1000")

COMMANDS = [CONVERT, GENERATE]

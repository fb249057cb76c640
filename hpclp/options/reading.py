"""The options of reading a graph, and the commands that only read or write one."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from hpclp.base import defaults
from hpclp.options.declaration import Command, Option, flag, real_number, whole_number
from hpclp.options.running import QuietKeywords, RunKeywords, SeedKeywords, WorldKeywords


class ReadingKeywords(TypedDict, total=False):
    """Each goes by name to a field of the reader's `ReadOptions`, whose default holds where the value is None."""

    format: Annotated[
        str | None,
        Option(
            "NAME",
            "GRAPH's format: edges, matrix, adjlist, sif, dimacs, metis, pajek, gml, graphml, gexf, mtx, mat or npz.",
            shown_default="as the file shows",
        ),
    ]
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
    where: Annotated[
        str | None,
        Option("CONDITION", 'Keep only the rows of GRAPH that meet this SQL condition, such as "score>=0.7".'),
    ]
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
    time_format: Annotated[
        str | None, Option("PATTERN", "How GRAPH spells its dates, such as %d/%m/%Y.", shown_default="any clear way")
    ]
    two_mode: Annotated[
        bool | None,
        flag("GRAPH has two sides, with separate names and links only between them.", default=None),
    ]
    one_mode: Annotated[bool, flag("GRAPH has one set of vertices, whatever it says.", opposite_of="two_mode")]
    directed: Annotated[bool | None, flag("Each row of GRAPH is an arc from its source to its target.", default=None)]
    undirected: Annotated[bool, flag("Ignore the directions that GRAPH declares.", opposite_of="directed")]
    weight: Annotated[
        str | int | None, Option("COLUMN", "The column with the strength of each edge, or count to count its rows.")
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
    two_mode: Annotated[bool, flag("Put half of the vertices on each of two sides.")]
    directed: Annotated[bool, flag("Make arcs, of which a fifth also get their reverse.")]
    weighted: Annotated[bool, flag("Give each edge a whole weight.")]
    timed: Annotated[bool, flag("Give each edge the time at which its later end arrived.")]


READ = Command("read", "GRAPH", ReadKeywords, example="karate")
CONVERT = Command("convert", "GRAPH OUT.h5", ConvertKeywords, example="karate karate.h5")
GENERATE = Command("generate", "OUT", GenerateKeywords, example="synthetic.h5 --vertices 1000")

COMMANDS = [CONVERT, GENERATE]

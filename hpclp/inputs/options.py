"""What a reader is asked for: the user's options, and the part that the source plays in the job."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph

# The titles that hpclp itself gives to the columns of names.
PAIR, VERTEX_ONLY, MEMBERSHIP = ("source", "target"), ("vertex",), ("vertex", "community")
SIDES = ("left", "right")
COUNT = "count"
FORMATS = (
    "edges", "matrix", "adjlist", "sif", "dimacs", "metis", "pajek", "gml", "graphml", "gexf", "mtx", "mat", "npz"
)  # fmt: skip


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `hpclp.read` that concern the reader. None leaves a choice to the evidence in the source."""

    format: str | None = None
    columns: str | Sequence[str | int] | None = None
    header: bool | None = None
    separator: str | None = None
    comments: bool = True
    encoding: str | None = None
    where: str | None = None
    time: str | int | None = None
    time_format: str | None = None
    weight: str | int | None = None
    two_mode: bool | None = None
    directed: bool | None = None

    def given(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value != getattr(ReadOptions, name)}

    def check(self) -> None:
        for name in ("header", "two_mode", "directed"):
            if getattr(self, name) not in (None, True, False):
                raise InputError(f"{name} takes True or False, not {getattr(self, name)!r}")
        for name in ("time", "weight"):
            if isinstance(getattr(self, name), bool):
                raise InputError(f"--{name} takes the title or the number of a column, not {getattr(self, name)}")
        if self.format not in (None, *FORMATS):
            raise InputError(f"--format takes one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.two_mode and self.directed:
            raise InputError("a two-mode graph has no directions. Give --two-mode or --directed, not both")
        if self.time_format is not None and "%" not in str(self.time_format):
            raise InputError(f"--time-format takes a pattern such as %d/%m/%Y, not {self.time_format!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, TypeError) as error:
            raise InputError(f"--encoding takes a name such as cp1252 or utf-16, not {self.encoding!r}") from error

    def chosen_ends(self) -> list[str | int]:
        """The two columns of `columns`, or none."""
        if self.columns is None:
            return []
        ends = [end.strip() for end in self.columns.split(",")] if isinstance(self.columns, str) else self.columns
        if not isinstance(ends, Sequence) or len(ends) != 2:
            raise InputError(f"--columns takes two titles or numbers, such as from,to or 2,3, not {self.columns!r}")
        return list(ends)


@dataclass(frozen=True)
class Request:
    options: ReadOptions = field(default_factory=ReadOptions)
    wanted: tuple[str, ...] = PAIR
    """What the names in a row stand for."""
    limit: int = 2**62
    """The memory that a rank may use."""
    graph: Graph | None = None
    """The graph that a side file, such as PAIRS, refers to."""
    lists_edges: bool = True
    """Whether the rows are edges or non-edges. An unknown name then becomes a vertex, and a `label` column counts."""
    has_scores: bool = False
    """Whether each row also has a model's score."""

    def cure(self, for_graph: str, for_side_file: str) -> str:
        """The reading options apply to the graph alone, so they cannot cure a side file."""
        return for_graph if self.graph is None else for_side_file

    def refuse_options(self, source: str, *names: str) -> None:
        for name in names:
            if name in self.options.given():
                raise InputError(f"--{name} does not apply to {source}. Leave it out")

"""What every reader is asked for, and what it produces: rows of names, before they are numbered."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph, Origin
from hpclp.inputs.options import ReadOptions

# 64-bit integers in a NumPy array, text in a Polars series, or any other labels in a NumPy array of objects.
NameColumn: TypeAlias = Any

PAIR, VERTEX_ONLY, MEMBERSHIP = ("source", "target"), ("vertex",), ("vertex", "community")
# Before the names of a bipartite graph whose two sides are numbered separately.
SIDES = ("left:", "right:")


def no_names() -> Array:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Request:
    options: ReadOptions = field(default_factory=ReadOptions)
    wanted: tuple[str, ...] = PAIR
    """What a row's names stand for, under the titles that hpclp itself would give them."""
    limit: int = 2**62
    """The memory that a rank may use."""
    graph: Graph | None = None
    """The graph that a side file, such as PAIRS, refers to."""
    adds_vertices: bool = True
    """Whether a name that is not known yet becomes a vertex, so that a stray header would go unnoticed."""

    def cure(self, for_graph: str, for_side_file: str) -> str:
        """The reading options apply to the graph alone, so they cannot cure a side file."""
        return for_graph if self.graph is None else for_side_file

    def refuse_text_options(self, source: str, *spared: str) -> None:
        for option in ("header", "separator", "comments", "encoding"):
            if option not in spared and option in self.options.given():
                raise InputError(f"--{option} is for edge lists in text, which {source} is not. Leave it out")


@dataclass(frozen=True)
class Listing:
    """This rank's share of the rows. Taken in rank order, the shares are in the order of the source."""

    columns: tuple[NameColumn, ...]
    vertices: NameColumn = field(default_factory=no_names)
    """Declared vertices, which may be isolated."""
    times: Array | None = None
    """An integer, a float or a date per row."""
    kept: Array | None = None
    """Which rows `where` accepts."""
    origin: Origin = field(default_factory=Origin)
    names: NameColumn | None = None
    """All the names, sorted, where the source has numbered them already. The columns then hold those numbers."""

    def __len__(self) -> int:
        return len(self.columns[0])

    def with_origin(self, **facts: Any) -> "Listing":
        return replace(self, origin=replace(self.origin, **facts))


class BadRowError(InputError):
    """A fault in one row of a block or a table. Whoever knows where that row came from adds its place."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(row, fault)
        self.row, self.fault = int(row), fault

    def __str__(self) -> str:
        return f"row {self.row + 1}: {self.fault}"

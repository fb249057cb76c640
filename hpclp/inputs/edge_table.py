"""What every reader produces: rows of names, before they are numbered. Also the memory that these rows may take."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from hpclp.base.arrays import Array, Columns, even_cuts
from hpclp.base.errors import InputError, TooLargeError
from hpclp.graph.origin import Origin
from hpclp.inputs.name_columns import NameColumn, as_text, exchanged_text, joined_names, no_names
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import BYTES_PER_OWN_ARC, BYTES_PER_VERTEX, MEBIBYTE, RUNTIME_BYTES, Budget, size_text

MIXED_TIMES = "--time: the column holds both dates and numbers"

# Less than this is read whatever the limit, and is then judged by its exact counts.
_ALWAYS_READ = 16 * MEBIBYTE
_BYTES_PER_TEXT = 16  # besides its characters
_EDGES_PER_VERTEX = 4  # a guess, for the advice only


@dataclass(frozen=True)
class Evidence:
    """What a source says about itself, from which `kinds` settles the kind of graph. It is the same on every rank."""

    origin: Origin = field(default_factory=Origin)
    has_sides: bool = False
    """Whether it declares two sides. Each row then has its left vertex first."""
    arcs: Literal["none", "marked", "declared", "stored"] = "none"
    """How far its directions are believed.

    Many tools *mark* every graph as directed. KONECT and graph objects *declare* it on purpose. A converted graph has
    *stored* the kind that was settled when it was read.
    """
    ends: Literal["graph", "certain", "likely"] = "graph"
    """For a table, how sure it is that the chosen columns are the ends."""
    doubt: str = ""
    """The error to raise if those columns turn out to share no name, or less than `rival_overlap` of their names."""
    rival_overlap: float = 0.0
    is_file: bool = False
    """Whether the names came without a type, so that whole numbers among them are integers."""


@dataclass(frozen=True)
class EdgeTable:
    """This rank's share of a block of rows. Taken in rank order, the shares are in the order of the source."""

    ends: tuple[NameColumn, ...]
    columns: Columns = field(default_factory=dict)
    """Any of `time`, `weight`, `score`, `kept` (by `where`), `label` (true for an edge) and `side` (0 for the left)."""
    evidence: Evidence = field(default_factory=Evidence)
    vertices: tuple[NameColumn, NameColumn] = field(default_factory=lambda: (no_names(), no_names()))
    """Declared vertices, which may be isolated. The second column is for those of the right side."""
    names: NameColumn | None = None
    """All the names, sorted within each side, if the source has numbered them. `ends` then holds those numbers."""
    left: int = 0
    """How many of `names` are on the left side."""
    progress: float = 1.0
    """The fraction of the source that has been read with this block."""

    def __len__(self) -> int:
        return len(self.ends[0])

    def with_evidence(self, **facts: Any) -> "EdgeTable":
        return replace(self, evidence=replace(self.evidence, **facts))

    def with_origin(self, **facts: Any) -> "EdgeTable":
        return self.with_evidence(origin=replace(self.evidence.origin, **facts))


def concatenated(blocks: Iterable[EdgeTable], ranks: Ranks, limit: int) -> EdgeTable:
    """This rank's shares of all the blocks. It stops as soon as it is clear that they will not fit. Collective."""
    tables, rows, text_bytes = [], 0, 0
    for block in blocks:
        tables.append(block)
        rows += len(block)
        for names in block.ends:
            if not isinstance(names, np.ndarray):
                text_bytes += 2 * (names.estimated_size() + _BYTES_PER_TEXT * len(names))
        if block.progress < 1:
            _require_memory_for_rows(ranks, limit, ranks.max(np.array([rows, text_bytes])), block.progress)
    with ranks.agreed():
        return joined(tables)


def joined(tables: Sequence[EdgeTable]) -> EdgeTable:
    """One or more tables, one under the other."""
    tables = [table for table in tables if len(table)] or tables[:1]
    if len(tables) == 1:
        return tables[0]
    require_same_columns(tables)
    if len({table.columns["time"].dtype.kind == "M" for table in tables if "time" in table.columns}) > 1:
        raise InputError(MIXED_TIMES)
    ends = tuple(map(joined_names, zip(*(table.ends for table in tables), strict=True)))
    columns = {name: np.concatenate([table.columns[name] for table in tables]) for name in tables[0].columns}
    return replace(tables[0], ends=ends, columns=columns)


def require_same_columns(tables: Sequence[EdgeTable]) -> None:
    if len({tuple(table.columns) for table in tables}) > 1:
        raise InputError("only some of the parts have a column `label` of 0 and 1. Give all of them the same columns")


def from_rank_0(ranks: Ranks, make: Callable[[], EdgeTable]) -> EdgeTable:
    """Shares out the rows that `make` gives on rank 0. Collective."""
    with ranks.agreed():
        table = make() if ranks.is_root else EdgeTable(())
    if ranks.size == 1:
        return table
    # Labels stay where they are, since a copy of one need not be equal to it.
    stay = any(getattr(names, "dtype", None) is np.dtype(object) for names in table.ends)
    count, titles, stay, evidence = ranks.broadcast((len(table.ends), list(table.columns), stay, table.evidence))
    ends = tuple(_scattered(ranks, names, stay) for names in table.ends or [None] * count)
    columns = {title: _scattered(ranks, table.columns.get(title), stay) for title in titles}
    return EdgeTable(ends, columns, evidence, table.vertices)


def _scattered(ranks: Ranks, column: Any, stays: bool) -> Any:
    """Rank 0's column in even shares, unless it `stays` there."""
    dtype = ranks.broadcast(column.dtype if isinstance(column, np.ndarray) else None)
    if stays:
        return column if ranks.is_root else np.empty(0, dtype)
    if dtype is not None:
        return ranks.scatter(column)
    text = column if ranks.is_root else as_text(no_names())
    return exchanged_text(ranks, text, even_cuts(len(text), ranks.size).tolist())[0]


def spare_for_reading(limit: int) -> int:
    return max(limit - RUNTIME_BYTES, _ALWAYS_READ)


def require_memory_for_vertices(vertices: int, limit: int) -> None:
    """A few bytes of a file can declare more vertices than any memory holds."""
    if vertices * BYTES_PER_VERTEX > limit:
        raise TooLargeError(f"{vertices:,} vertices are declared, too many for --memory")


def _require_memory_for_rows(ranks: Ranks, limit: int, held: Array, progress: float) -> None:
    """`held` is the number of rows that a rank holds so far, and the bytes of their text."""
    rows, text_bytes = held.tolist()
    needed = rows * BYTES_PER_OWN_ARC + text_bytes
    if needed <= spare_for_reading(limit):
        return
    total = int(float(f"{rows * ranks.size / progress:.2g}"))
    if text_bytes:
        raise TooLargeError(
            f"{size_text(limit)} per rank is too little to read about {total:,} rows of text names. "
            f"Give --memory {size_text(RUNTIME_BYTES + int(1.1 * needed / progress))} or more, or use more ranks"
        )
    try:
        Budget.for_graph(limit, ranks, total // _EDGES_PER_VERTEX, 2 * total)
    except TooLargeError as error:
        raise TooLargeError(f"{error}. These figures are estimates from the first rows") from None

"""What every job returns."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.results.display import preview, table_preview
from hpclp.results.record import Record
from hpclp.results.tables import frame_of
from hpclp.results.tables import height as height
from hpclp.results.tables import rows_of as rows_of
from hpclp.results.writers import open_writer

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    import polars as pl

# The parameters that tell how a job was run. Its table does not depend on them.
CIRCUMSTANCES = ("memory", "cores", "node_size", "compiling")


class Table(dict[str, Array]):
    """Columns by name, which a notebook shows as a table."""

    def __repr__(self) -> str:
        return table_preview(self, html=False)

    def _repr_html_(self) -> str:
        return table_preview(self, html=True)

    def rows(self) -> list[dict[str, Any]]:
        return rows_of(self)

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self)

    def to_polars(self) -> "pl.DataFrame":
        return frame_of(self)


class TableGroups(dict[str, Columns]):
    """Tables by name, which a notebook shows one under the other."""

    def __repr__(self) -> str:
        return "\n\n".join(table_preview(table, False, f"{name}.", most=5) for name, table in self.items())

    def _repr_html_(self) -> str:
        return "".join(table_preview(table, True, f"{name}.", most=5) for name, table in self.items())


class _RowList(list[dict[str, Any]]):
    """A list of dictionaries that NetworkX cannot take for edges.

    NetworkX would unpack each row into its keys, and silently add one edge between "source" and "target". A row cannot
    tell that from a proper loop over its keys, so the list looks at who is asking.
    """

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if sys._getframe(1).f_globals.get("__name__", "").startswith("networkx."):
            raise TypeError(
                "rows() gives dictionaries, which are no edges. Use add_weighted_edges_from(result.edges()), or "
                "result.to_networkx()"
            )
        return super().__iter__()


@dataclass(frozen=True)
class SplitPairs:
    """One split of `hpclp.split`, as arrays of names. The lists of pairs have the shape (m, 2)."""

    vertices: Array
    train: Array
    probe: Array
    negatives: Array | None = None
    pairs: Array | None = None
    """The probe and the negatives together, shuffled: what a model has to score."""
    weights: Array | None = None
    """Of the training edges, on a weighted graph."""
    sides: Array | None = None
    """`left` or `right` for each of the vertices, on a two-mode graph."""


@dataclass(eq=False, repr=False)
class Result(Record):
    """A table, with the parameters and the cost of the run that made it. Under MPI, only rank 0 has the rows."""

    def __post_init__(self) -> None:
        self.table = Table(self.table)
        self.groups = TableGroups({name: Table(table) for name, table in self.groups.items()})

    def __iter__(self) -> NoReturn:
        raise TypeError("a result is not iterable. Use its rows(), or a column such as result['score']")

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["facts"][name]
        except KeyError:
            raise AttributeError(f"this result has no {name!r}") from None

    def __repr__(self) -> str:
        return preview(self)

    def _repr_html_(self) -> str:
        return preview(self, html=True)

    @property
    def columns(self) -> list[str]:
        return list(self.table)

    def rows(self) -> list[dict[str, Any]]:
        """The table as a list of dictionaries, with None for an empty cell."""
        return _RowList(rows_of(self.table))

    def edges(self, weight: str | None = None) -> list[tuple[Any, Any, float]]:
        """The links as (source, target, score), for NetworkX's `add_weighted_edges_from`.

        `weight` names the column of the third value, which is the first after `target` by default.
        """
        if self.written_to or "target" not in self.table:
            raise InputError("edges() needs the rows of `predict` or `score`, made without `output=`")
        weight = weight or self.columns[self.columns.index("target") + 1]
        return list(zip(*(self[name].tolist() for name in ("source", "target", weight)), strict=True))

    def splits(self) -> list[SplitPairs]:
        """The splits that `hpclp.split` made, if it was given no folder to write them to."""
        if "1-train" not in self.groups:
            raise InputError("splits() needs a result of `hpclp.split` that was given no folder")
        parts: dict[int, dict[str, Array]] = {}
        for number, part in zip(self["split"].tolist(), self["part"], strict=True):
            if part != "vertices":
                table, arrays = self.groups[f"{number}-{part}"], parts.setdefault(number, {})
                arrays[part] = np.column_stack([table["source"], table["target"]])
                if "weight" in table:
                    arrays["weights"] = table["weight"]
        vertices = self.groups["vertices"]
        return [SplitPairs(vertices["vertex"], sides=vertices.get("side"), **arrays) for arrays in parts.values()]

    def to_networkx(self) -> "nx.Graph":
        """The links of `predict` with the known edges around them. Each edge's `kind` tells them apart."""
        from hpclp.results.network import to_networkx

        return to_networkx(self)

    def to_pandas(self) -> "pd.DataFrame":
        return Table(self.table).to_pandas()

    def to_polars(self) -> "pl.DataFrame":
        return frame_of(self.table)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file of the kind that its name ends in. Under MPI, it does nothing except on rank 0."""
        if self.written_to:
            raise InputError(f"the rows went to {self.written_to}, so this result has none to save")
        if self.rank:
            return
        with open_writer(path, self.command) as writer:
            writer.check_length(len(self))
            writer.append(self.table)
            writer.finish(self)


def load(file: str | os.PathLike[str]) -> Result:
    """Reads a result that was saved as HDF5."""
    from hpclp.results.hdf5 import read_result

    return Result(**read_result(Path(file).expanduser()))

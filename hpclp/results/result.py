"""What every job returns."""

import math
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from hpclp import __version__
from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

# The parameters that tell how a job was run. Its table does not depend on them.
CIRCUMSTANCES = ("memory", "cores", "compiling")


@dataclass(eq=False, repr=False)
class Result:
    """A table, with the parameters and the cost of the run that made it. Under MPI, only rank 0 has the rows."""

    command: str
    table: Columns
    parameters: dict[str, Any]
    graph: dict[str, Any]
    """Its `name`, `vertices`, `edges` and `fingerprint`. For several graphs, see the group `graphs`."""
    ranks: int
    seconds: dict[str, float]
    """Wall time per phase, and their `total`."""
    peak_memory: int
    """The largest rank's peak resident size, in bytes."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Single figures, such as `modularity`. Each is also an attribute."""
    groups: dict[str, Columns] = field(default_factory=dict)
    """More tables: each split's figures, the communities, each rank's time and bytes."""
    version: str = __version__
    """Of the hpclp that made it."""
    rank: int = 0
    """The rank that this object is on."""
    written_to: str | None = None
    """The file that took the rows as they were found, in which case they are not here."""

    def __getitem__(self, column: str) -> Array:
        if column not in self.table:
            raise KeyError(f"there is no column {column!r}. The columns are {', '.join(self.table)}")
        return self.table[column]

    def __iter__(self) -> NoReturn:
        raise TypeError("a result is not iterable. Use its rows(), or a column such as result['score']")

    def __contains__(self, column: str) -> bool:
        return column in self.table

    def __len__(self) -> int:
        return height(self.table)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["facts"][name]
        except KeyError:
            raise AttributeError(f"this result has no {name!r}") from None

    def __repr__(self) -> str:
        from hpclp.results.display import preview

        return preview(self)

    def _repr_html_(self) -> str:
        from hpclp.results.display import preview

        return preview(self, html=True)

    @property
    def columns(self) -> list[str]:
        return list(self.table)

    def rows(self) -> list[dict[str, Any]]:
        """The table as a list of dictionaries, with None for an empty cell."""
        return rows_of(self.table)

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.table)

    def to_polars(self) -> "pl.DataFrame":
        from hpclp.results.writers import frame_of

        return frame_of(self.table)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes .h5, .csv, .tsv, .parquet or, for `evaluate`, .tex. Under MPI, it does nothing except on rank 0."""
        from hpclp.results.writers import open_writer

        if self.written_to:
            raise InputError(f"the rows went to {self.written_to}, so this result has none to save")
        if self.rank:
            return
        with open_writer(path, self.command) as writer:
            writer.append(self.table)
            writer.finish(self)


def height(table: Columns) -> int:
    return len(next(iter(table.values()), ()))


def rows_of(table: Columns) -> list[dict[str, Any]]:
    cells = ([None if _is_nan(cell) else cell for cell in column.tolist()] for column in table.values())
    return [dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True)]


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and math.isnan(cell)

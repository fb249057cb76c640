"""The content of a result, which is all that the writers and the displays need of it."""

from dataclasses import dataclass, field
from typing import Any

from hpclp import __version__
from hpclp.base.arrays import Array, Columns
from hpclp.results.tables import height


@dataclass(eq=False, repr=False)
class Record:
    command: str
    table: Columns
    parameters: dict[str, Any]
    graph: dict[str, Any]
    """Its `name`, `vertices`, `edges` and `fingerprint`. For several graphs, see the group `graphs`."""
    ranks: int
    seconds: dict[str, float]
    """Wall time per phase, and their `total`."""
    peak_memory: int
    """Of the largest rank, in bytes: its private memory and its share of the node's."""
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
        if not isinstance(column, str) or column not in self.table:
            raise KeyError(f"there is no column {column!r}. The columns are {', '.join(self.table)}")
        return self.table[column]

    def __contains__(self, column: str) -> bool:
        return column in self.table

    def __len__(self) -> int:
        return height(self.table)

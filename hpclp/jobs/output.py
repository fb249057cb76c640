"""How a job hands over what it found."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from hpclp.base.arrays import Array, Columns
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget

# Takes the next rows of the table. Every rank calls it, at least once, and rank 0 has the rows.
Emit: TypeAlias = Callable[[Columns], None]

# A longer piece gains nothing on its way to a file, and takes fresh memory.
WRITTEN_ROWS = 2**20

BYTES_PER_CELL = 64  # a number or a name, as it is gathered, converted and written


def rows_per_piece(budget: Budget, columns: int) -> int:
    return budget.items(columns * BYTES_PER_CELL, 0.25)


def window(ranks: Ranks, items: Array, lengths: Array, start: int, stop: int) -> Array:
    """Of all ranks' items in rank order, an even share of those from `start` up to `stop`."""
    first = lengths[: ranks.rank].sum()
    cuts = np.clip(start + np.arange(ranks.size + 1) * (stop - start) // ranks.size - first, 0, len(items))
    return ranks.exchange(items[cuts[0] : cuts[-1]], np.diff(cuts))[0]


def table_of(rows: Sequence[dict[str, Any]]) -> Columns:
    """Columns from a few rows. A missing number is NaN, and missing text is empty."""
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        is_text = any(isinstance(row.get(name), str) for row in rows)
        values = [row.get(name, "" if is_text else np.nan) for row in rows]
        columns[name] = np.array(values, object if is_text else None)
    return columns


def joined(tables: Sequence[Columns]) -> Columns:
    """Tables with the same columns, one under the other."""
    if len(tables) == 1:
        return tables[0]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]} if tables else {}

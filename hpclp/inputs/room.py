"""Stops the reading as soon as it is clear that the rows will not fit."""

from dataclasses import dataclass

import numpy as np

from hpclp.base.errors import TooLargeError
from hpclp.inputs.listing import Listing
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import BYTES_PER_OWN_ARC, BYTES_PER_VERTEX, MEBIBYTE, RUNTIME_BYTES, Budget, size_text

# Less than this is read whatever the limit, and is then judged by its exact counts.
_ALWAYS_READ = 16 * MEBIBYTE
_BYTES_PER_TEXT = 16  # besides its characters
_EDGES_PER_VERTEX = 4  # a guess, for the advice only


def spare_for_reading(limit: int) -> int:
    return max(limit - RUNTIME_BYTES, _ALWAYS_READ)


def require_room_for(vertices: int, limit: int) -> None:
    """A few bytes of a file can declare more vertices than any memory holds."""
    if vertices * BYTES_PER_VERTEX > limit:
        raise TooLargeError(f"{vertices:,} vertices are declared, too many for --memory")


@dataclass
class Room:
    """What the rows that this rank has read will need while they are numbered and sorted."""

    ranks: Ranks
    limit: int
    rows: int = 0
    text_bytes: int = 0

    def take(self, piece: Listing) -> None:
        self.rows += len(piece)
        for column in piece.columns:
            if not isinstance(column, np.ndarray):
                self.text_bytes += 2 * (column.estimated_size() + _BYTES_PER_TEXT * len(column))

    def check(self, done: float) -> None:
        """`done` is the fraction of all the input that this rank has read."""
        needed = self.rows * BYTES_PER_OWN_ARC + self.text_bytes
        if needed <= spare_for_reading(self.limit):
            return
        rows = int(float(f"{self.rows / done:.2g}"))
        try:
            Budget.for_graph(self.limit, self.ranks, rows // _EDGES_PER_VERTEX, 2 * rows)
        except TooLargeError as error:
            if not self.text_bytes:
                raise TooLargeError(f"{error}. These figures are estimates from the first rows") from None
        if self.text_bytes:
            enough = RUNTIME_BYTES + int(1.1 * max(needed / done / self.ranks.size, needed))
            raise TooLargeError(
                f"{size_text(self.limit)} per rank is too little to read about {rows:,} rows of text names. "
                f"Give --memory {size_text(enough)} or more, or use more ranks"
            )

"""The halo exchange: owners send what they know of a vertex to the ranks that have it as a ghost.

A rank numbers the vertices that it looks at, its own and its ghosts, as *slots*. Slots rise with the vertices, so a
sorted list stays sorted and the smaller slot is the smaller name.
"""

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets
from hpclp.graph.id_set import IdSet
from hpclp.graph.partition import Partition
from hpclp.graph.rows import Rows, look_up
from hpclp.mpi.communicator import Ranks


class Delivery:
    """A standing order: this rank sends the own vertices `sent`, `counts[r]` of them to rank r."""

    def __init__(self, ranks: Ranks, sent: Array, counts: Array) -> None:
        self.ranks, self.sent, self.counts = ranks, sent, counts

    def values(self, own_values: Array) -> Array:
        """A value for each vertex that this rank receives, from arrays with one for each own vertex."""
        return self.ranks.exchange(np.take(own_values, self.sent, axis=0), self.counts)[0]

    def rows(self, own_rows: Rows) -> Rows:
        """The same for lists. Each goes once to a rank, however many of its edges lead there."""
        return exchange_rows(self.ranks, own_rows.take(self.sent), self.counts)


class Halo(Delivery):
    """Brings in the vertices that the id arrays name."""

    is_complete = False

    def __init__(self, partition: Partition, wanted: IdSet) -> None:
        self._wanted = wanted
        self._vertices = wanted.members()
        self.size = len(wanted)
        self.counts_from = partition.counts(self._vertices)
        asked, counts = partition.ranks.exchange(self._vertices, self.counts_from)
        super().__init__(partition.ranks, asked - VERTEX(partition.own.start), counts)

    def slots(self, vertices: Array) -> Array:
        return self._wanted.positions(vertices)

    def vertices(self, slots: Array) -> Array:
        return look_up(self._vertices, slots)

    def renumbered(self, rows: Rows) -> Rows:
        return rows._replace(indices=self.slots(rows.indices))


class CompleteHalo(Halo):
    """Brings in every vertex, so that slots are vertices and nothing is asked for, packed or renumbered."""

    is_complete = True

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self.ranks, self.size = partition.ranks, partition.vertices

    def values(self, own_values: Array) -> Array:
        return self._partition.whole(own_values)

    def rows(self, own_rows: Rows) -> Rows:
        ranks = self.ranks
        if ranks.size == 1:
            return own_rows
        sizes = ranks.lengths(len(own_rows.indices))
        shift = sizes[: ranks.rank].sum()
        ends = own_rows.indptr[0 if ranks.is_root else 1 :] + shift
        indptr = ranks.concatenate(ends, np.diff(self._partition.bounds) + (np.arange(ranks.size) == 0))
        return Rows(indptr, ranks.concatenate(own_rows.indices, sizes), ranks.concatenate(own_rows.values))

    def slots(self, vertices: Array) -> Array:
        return vertices

    def vertices(self, slots: Array) -> Array:
        return slots


def halo_of(partition: Partition, *id_arrays: Array, may_be_complete: bool = True) -> Halo:
    """The halo of these vertices, or the complete one where that would hardly be larger."""
    ranks, vertices = partition.ranks, partition.vertices
    if may_be_complete and ranks.min(sum(map(len, id_arrays))) >= vertices // 2 and ranks.size <= 2:
        return CompleteHalo(partition)  # with so few ranks, finding out what is not needed costs more than it saves
    wanted = IdSet.of(vertices, *id_arrays)
    if may_be_complete and ranks.min(len(wanted)) >= vertices // 3:
        return CompleteHalo(partition)
    return Halo(partition, wanted)


def exchange_rows(ranks: Ranks, rows: Rows, counts: Array) -> Rows:
    """Sends the next `counts[r]` rows to each rank r."""
    if ranks.size == 1:
        return rows
    lengths = ranks.exchange(rows.lengths().astype(VERTEX), counts)[0]
    entries = np.diff(rows.indptr[offsets(counts)])
    values = ranks.exchange(rows.values, entries if len(rows.values) else np.zeros_like(entries))[0]
    return Rows(offsets(lengths), ranks.exchange(rows.indices, entries)[0], values)

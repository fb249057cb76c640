"""The halo exchange: owners send what they know of a vertex to the nodes that have it as a ghost.

A halo numbers the vertices that it covers as *slots*. Slots rise with the vertices, so a sorted list stays sorted and
the smaller slot is the smaller name. The ranks of a node have one halo between them: each fetches a share of it into
memory that they all read. Within a node, an exchange is thus a write, a barrier and a read.
"""

from collections.abc import Callable

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets
from hpclp.graph.id_set import IdSet
from hpclp.graph.partition import Partition
from hpclp.graph.rows import Lists, Rows, look_up
from hpclp.mpi.collectives import Collectives
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.node import Node


class Sends:
    """The own vertices that this rank sends, `counts[r]` of them to rank r. Its methods are collective."""

    def __init__(self, ranks: Collectives, sent: Array, counts: Array) -> None:
        self.ranks, self.sent, self.counts = ranks, sent, counts

    def values(self, own_values: Array) -> Array:
        """A value for each vertex that this rank receives, from arrays with one for each own vertex."""
        return self.ranks.exchange(np.take(own_values, self.sent, axis=0), self.counts)[0]

    def lists(self, own_lists: Lists) -> Lists:
        """The same for lists. Each goes once to a rank, however many of its edges lead there."""
        return exchange_lists(self.ranks, own_lists.take(self.sent), self.counts)


class Halo:
    """Every vertex of the graph. Slots are then vertices, and nothing is asked for, packed or renumbered."""

    is_complete = True

    def __init__(self, partition: Partition) -> None:
        self._partition, self.size = partition, partition.vertices

    def values(self, own_values: Array) -> Array:
        """A value for each slot, from arrays with one for each own vertex. Collective."""
        return self._partition.whole(own_values)

    def lists(self, own_lists: Lists) -> Lists:
        """A list of vertices for each slot. Collective."""
        return _concatenated(self._partition.ranks, own_lists)

    def slots(self, vertices: Array) -> Array:
        return vertices

    def vertices(self, slots: Array) -> Array:
        return slots

    def renumbered(self, lists: Lists) -> Lists:
        return lists.with_indices(self.slots(lists.rows.indices))


class PartialHalo(Halo):
    """Only some vertices."""

    is_complete = False

    def __init__(self, partition: Partition, wanted: IdSet, node: Node) -> None:
        """`node` is the ranks that share this halo, and they all want the same vertices. Collective."""
        self._node, self._wanted, self.size = node, wanted, len(wanted)
        fetched = wanted.members(node.share(len(wanted.words)))
        self._vertices = node.concatenate_shared(fetched)
        self.counts_from = partition.counts(fetched)
        """How many of the vertices that this rank fetches each rank owns."""
        asked, counts = partition.ranks.exchange(fetched, self.counts_from)
        self.sends = Sends(partition.ranks, asked - VERTEX(partition.own.start), counts)

    def values(self, own_values: Array) -> Array:
        return self._node.concatenate_shared(self.sends.values(own_values))

    def lists(self, own_lists: Lists) -> Lists:
        return _concatenated(self._node, self.sends.lists(own_lists))

    def slots(self, vertices: Array) -> Array:
        return self._wanted.positions(vertices)

    def vertices(self, slots: Array) -> Array:
        return look_up(self._vertices, slots)


def halo_of(partition: Partition, *vertex_arrays: Array, may_be_complete: bool = True) -> Halo:
    """The halo of the vertices that a node's ranks name, or the complete one if that is hardly larger. Collective."""
    ranks = partition.ranks
    if may_be_complete and ranks.nodes == 1:
        return Halo(partition)
    wanted = IdSet(ranks.node.bit_or(IdSet.of(partition.vertices, *vertex_arrays).words))
    if may_be_complete and ranks.min(len(wanted)) >= partition.vertices // 3:
        return Halo(partition)
    return PartialHalo(partition, wanted, ranks.node)


def private_halo(partition: Partition, *vertex_arrays: Array) -> PartialHalo:
    """The halo of exactly the vertices that this rank names. Collective."""
    return PartialHalo(partition, IdSet.of(partition.vertices, *vertex_arrays), partition.ranks.alone.node)


def values_at(partition: Partition, own_values: Array, vertices: Array) -> Array:
    """What the owners have for these vertices. Collective."""
    halo = halo_of(partition, vertices)
    values, slots = halo.values(own_values), halo.slots(vertices)
    return look_up(values, slots) if values.ndim == 1 else np.take(values, slots, axis=0)


def sums_over_neighbours(partition: Partition, rows: Rows, own_values: Array) -> Array:
    """For each row, the sum over its vertices of a value that their owners have. Collective."""
    halo = halo_of(partition, rows.indices)
    return Rows(rows.indptr, halo.slots(rows.indices)).sums(halo.values(own_values))


def exchange_lists(ranks: Collectives, lists: Lists, counts: Array) -> Lists:
    """Sends the next `counts[r]` lists to each rank r."""
    if ranks.size == 1:
        return lists
    lengths = ranks.exchange(lists.rows.lengths().astype(VERTEX), counts)[0]
    entries = np.diff(lists.rows.indptr[offsets(counts)])
    return _moved(lists, offsets(lengths), lambda values: ranks.exchange(values, entries)[0])


def _concatenated(ranks: Ranks | Node, lists: Lists) -> Lists:
    if ranks.size == 1:
        return lists
    entries = ranks.lengths(len(lists.rows.indices))
    ends = lists.rows.indptr[0 if ranks.is_root else 1 :] + entries[: ranks.rank].sum()
    return _moved(lists, ranks.concatenate_shared(ends), lambda values: ranks.concatenate_shared(values, entries))


def _moved(lists: Lists, indptr: Array, move: Callable[[Array], Array]) -> Lists:
    return Lists(Rows(indptr, move(lists.rows.indices)), {name: move(item) for name, item in lists.columns.items()})

"""The ranks of a job: grouped into nodes, with the collectives that keep one copy of a table on each node."""

import functools
import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.mpi.collectives import Collectives
from hpclp.mpi.launcher import launched_size
from hpclp.mpi.library import MPI, worlds_of_one
from hpclp.mpi.node import Node
from hpclp.mpi.timeline import Timeline

log = logging.getLogger("hpclp")


class _Nodes(NamedTuple):
    own: Node
    leaders: Collectives | None
    """The first rank of each node. It is None on the others."""
    firsts: Array
    """The first rank of each node, and then the number of ranks."""


class Ranks(Collectives):
    """The ranks of one machine are numbered consecutively, so a node owns one range of vertices."""

    def __init__(self, comm: Any, timeline: Timeline | None = None) -> None:
        """Collective. It makes communicators of its own, so that our messages never meet those of `comm`'s owner."""
        machine = comm.Split_type(MPI.COMM_TYPE_SHARED)
        timeline = timeline or Timeline()
        super().__init__(comm.Split(0, machine.bcast(comm.rank)), timeline, timeline.end_superstep)
        self.phase = self.timeline.phase
        self._machine, self.on_this_machine = machine, machine.size
        self._nodes_by_size: dict[int | None, _Nodes] = {}
        self.form_nodes(None)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.size > 1:
            raise TypeError("a Graph that is spread over several ranks cannot be pickled. Use hpclp.convert")
        return _this_rank_alone, ()

    @functools.cached_property
    def alone(self) -> "Ranks":
        """A world of this rank only, for work on something small enough to copy. It takes no communication."""
        return self if self.size == 1 else Ranks(MPI.COMM_SELF, self.timeline)

    def form_nodes(self, most: int | None) -> None:
        """From now on, up to `most` ranks of a machine share their tables, or with None all of them do. Collective."""
        if most not in self._nodes_by_size:
            self._nodes_by_size[most] = self._split_into_nodes(most or self.on_this_machine)
        self.node, self._leaders, self._firsts = self._nodes_by_size[most]
        self.nodes, self.smallest_node = len(self._firsts) - 1, int(np.diff(self._firsts).min())
        self.node_number = int(np.searchsorted(self._firsts, self.rank, side="right")) - 1
        if self.size > 1:
            self.timeline.node_size = self.node.size

    def free(self) -> None:
        """Gives back the communicators, of which a library has only a few thousand. Collective."""
        groups: list[Any] = [group for nodes in self._nodes_by_size.values() for group in nodes[:2] if group]
        if (alone := vars(self).get("alone", self)) is not self:
            alone.free()
        for comm in [self.comm, self._machine, *(group.comm for group in groups)]:
            comm.Free()

    def concatenate_shared(self, items: Array, lengths: Array | None = None) -> Array:
        """Every rank's items in rank order, in one array on each node. Only the nodes' first ranks send messages."""
        if self.size == 1:
            return items
        lengths = self.lengths(len(items)) if lengths is None else lengths
        joined = self.node.empty((int(lengths.sum()), *items.shape[1:]), items.dtype)
        start = lengths[: self.rank].sum()
        joined[start : start + len(items)] = items
        self.node.barrier()
        self._between_nodes(lambda leaders: leaders.complete(joined, np.add.reduceat(lengths, self._firsts[:-1])))
        return joined

    def once_per_node(self, items: Array) -> Array:
        """Sends every rank's items to one rank of each node, which applies them to the node's tables.

        No rank returns before all have arrived, so the tables may be written afterwards.
        """
        if self.nodes == 1:
            self.barrier()
            return items
        joined = self.concatenate_shared(items)
        return joined[self.node.share(len(joined))]

    def merge_nodes(self, table: Array, reduction: Callable[[Collectives, Array], Array]) -> None:
        """Waits for the node's writes to a table, and reduces it in place with those of the other nodes."""
        self.node.barrier()
        self._between_nodes(lambda leaders: np.copyto(table, reduction(leaders, table)))

    def _between_nodes(self, communicate: Callable[[Collectives], None]) -> None:
        if self.nodes > 1:
            if self._leaders is not None:
                communicate(self._leaders)
            self.timeline.end_superstep()
            self.node.barrier()

    def _split_into_nodes(self, most: int) -> _Nodes:
        comm = self._machine.Split(self._machine.rank // most)
        try:
            node = Node(comm, self.timeline)
        except OSError as error:
            if comm.rank == 0:
                log.warning("Each rank keeps a copy of the shared tables, since %s.", error)
            comm.Free()
            node = Node(MPI.COMM_SELF.Dup(), self.timeline)
        leaders: Any = self.comm.Split(0 if node.is_root else MPI.UNDEFINED)
        firsts = np.append(np.flatnonzero(self.lengths(node.is_root)), self.size)
        return _Nodes(node, Collectives(leaders, self.timeline, lambda: None) if node.is_root else None, firsts)


def ranks_of(comm: Any = None) -> Ranks:
    """The ranks of an mpi4py communicator, or of the world. Collective the first time."""
    if comm is None:
        comm = MPI.COMM_WORLD
        if comm.size == 1 < launched_size():
            raise worlds_of_one()
    ranks = comm.Get_attr(_attribute())
    if ranks is None:
        ranks = Ranks(comm)
        comm.Set_attr(_attribute(), ranks)
    return ranks


@functools.cache
def _attribute() -> int:
    return MPI.Comm.Create_keyval(delete_fn=_free)


def _free(_comm: Any, _attribute: int, ranks: Ranks) -> None:
    """Our communicators go with the caller's."""
    ranks.free()


def _this_rank_alone() -> Ranks:
    return ranks_of(MPI.COMM_SELF)

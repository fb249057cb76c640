"""The graph: simple, undirected, and spread over the ranks."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hpclp.base.arrays import VERTEX, Array, edge_keys
from hpclp.base.bits import hashes, salt_for, scramble
from hpclp.base.jit import kernel, u64
from hpclp.graph.halo import CompleteHalo
from hpclp.graph.names import Names
from hpclp.graph.partition import Partition
from hpclp.graph.rows import Rows, grouped, has_entry
from hpclp.mpi.communicator import Ranks


@dataclass(frozen=True)
class Origin:
    """Where a graph came from, and what the reader did to make it simple."""

    name: str = "graph"
    loops: int = 0
    repeats: int = 0
    """Rows that named an edge again, in either direction."""
    directed: bool = False
    weighted: bool = False
    filtered: int = 0
    """Rows that `where` turned down."""
    titles: tuple[str, ...] = ()
    """Of the columns that held the two ends."""
    all_titles: tuple[str, ...] = ()
    read_with: dict[str, object] = field(default_factory=dict)
    """The reading options that were given."""


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A rank holds the sorted neighbour lists of the vertices that it owns. Each edge is thus two *arcs*."""

    partition: Partition
    rows: Rows
    names: Names
    edges: int
    origin: Origin = field(default_factory=Origin)
    times: Array | None = None
    """For each own arc, when its edge first appeared."""
    turned_down: "Graph | None" = None
    """The pairs that `where` turned down, on the same partition. They are no edges, but they are no news either."""

    def __repr__(self) -> str:
        return f"<hpclp.Graph {self.origin.name!r}: {self.vertices:,} vertices, {self.edges:,} edges>"

    @property
    def ranks(self) -> Ranks:
        return self.partition.ranks

    @property
    def vertices(self) -> int:
        return self.partition.vertices

    @property
    def non_edges(self) -> int:
        return self.vertices * (self.vertices - 1) // 2 - self.edges

    def degrees(self) -> Array:
        """Of the own vertices."""
        return self.rows.lengths().astype(VERTEX)

    def arcs(self) -> Array:
        """The own arcs as an (m, 2) array, in the order of the lists."""
        return np.column_stack([self.rows.per_entry(self.partition.own_vertices()), self.rows.indices])

    def own_edges(self) -> Array:
        """This rank's share of the edges, smaller end first. Over all ranks each edge appears once, in order."""
        arcs = self.arcs()
        return arcs.compress(arcs[:, 0] < arcs[:, 1], axis=0)

    def own_edge_times(self) -> Array | None:
        """When each of `own_edges` first appeared."""
        return None if self.times is None else self.times[np.less(*self.arcs().T)]

    def share_of_edges(self) -> Array:
        """Like `own_edges`, but shared evenly between the owners of the two ends, and so in no global order."""
        one, other = self.rows.per_entry(self.partition.own_vertices()), self.rows.indices
        mine = (one < other) == ((one ^ other) & 1).astype(bool)
        return np.column_stack([np.minimum(one, other)[mine], np.maximum(one, other)[mine]])

    def with_rows(self, rows: Rows) -> "Graph":
        """Other edges on the same vertices and partition."""
        edges = self.ranks.sum(len(rows.indices)) // 2
        return replace(self, rows=rows, edges=edges, times=None, turned_down=None)

    def subgraph(self, arcs: Array) -> "Graph":
        """The edges that a mask of the own arcs marks, which must treat both arcs of an edge alike."""
        return self.with_rows(self.rows.keep(arcs))

    def replicated(self) -> "Graph":
        """The whole graph on every rank, each a world of its own. Only for a small graph."""
        partition = Partition(self.ranks.alone, np.array([0, self.vertices]))
        return Graph(partition, CompleteHalo(self.partition).rows(self.rows), self.names, self.edges, self.origin)

    def has_edges(self, pairs: Array) -> Array:
        """Which of this rank's pairs are edges. The owner of a pair's first vertex answers."""
        by_owner = grouped(self.partition.owners(pairs[:, 0]), self.ranks.size)
        asked, counts = self.ranks.exchange(np.take(pairs, by_owner.indices, axis=0), by_owner.lengths())
        answers = np.empty(len(asked), bool)
        _find_arcs(self.rows, self.partition.own.start, asked, answers)
        found = np.empty(len(pairs), bool)
        found[by_owner.indices] = self.ranks.exchange(answers, counts)[0]
        return found

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the names and the edges, the same for any order of the input and any number of ranks."""
        own = np.empty(1, np.uint64)
        own[0] = _sum_edge_hashes(self.rows, self.partition.own.start, salt_for("fingerprint"))
        return hashlib.sha256(self.names.digest() + str(self.ranks.sum(own)[0]).encode()).hexdigest()[:32]

    def arc_hashes(self, salt: np.uint64) -> Array:
        """A random number for each own arc, shared by the two arcs of an edge and by no other."""
        return hashes(edge_keys(self.arcs()), salt)


@kernel
def _find_arcs(rows: Rows, first: int, pairs: Array, found: Array) -> None:
    for position in range(len(pairs)):
        found[position] = has_entry(rows, pairs[position, 0] - first, pairs[position, 1])


@kernel
def _sum_edge_hashes(rows: Rows, first: int, salt: np.uint64) -> int:
    total = u64(0)
    for row in range(len(rows.indptr) - 1):
        source = u64(first + row) << u64(32)
        for target in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
            total += scramble(source | u64(target), salt)
    return total

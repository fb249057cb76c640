"""The graph: simple, of any kind, and spread over the ranks."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, pair_keys, run_starts
from hpclp.base.hashing import hashes
from hpclp.base.jit import kernel
from hpclp.graph.halo import Halo
from hpclp.graph.names import Names
from hpclp.graph.origin import Origin
from hpclp.graph.pairs import PairSpace
from hpclp.graph.partition import Partition
from hpclp.graph.rows import Lists, Rows, has_entry
from hpclp.mpi.communicator import Ranks


class Store:
    """What jobs have derived from a graph, for a later call with the same parameters. All ranks keep the same items."""

    def __init__(self) -> None:
        self._items: dict[Hashable, tuple[Any, int]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, ()

    @property
    def size(self) -> int:
        """In bytes, on the rank that holds the most."""
        return sum(size for _, size in self._items.values())

    def get(self, key: Hashable) -> Any:
        """The item, which then counts as the latest, or None."""
        if key not in self._items:
            return None
        self._items[key] = self._items.pop(key)
        return self._items[key][0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        self._items[key] = value, size

    def trim(self, limit: int) -> None:
        """Drops the items that were used longest ago, until the rest take at most `limit` bytes."""
        while self._items and self.size > limit:
            del self._items[next(iter(self._items))]


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A rank holds the sorted neighbour lists of the vertices that it owns.

    Every edge has two *entries*, one in a list of each end, and both carry its columns: its `weight`, and the `time` at
    which it first appeared. An array over the own entries has those of `outgoing` first, and then those of `incoming`.
    """

    partition: Partition
    space: PairSpace
    outgoing: Lists
    incoming: Lists
    """Without directions, this is the same object as `outgoing`."""
    names: Names
    edges: int
    origin: Origin = field(default_factory=Origin)
    fingerprint: str = ""
    """A hash of the names, the kind and the edges of a graph that was read. Graphs derived from it have none."""
    records: "Graph | None" = None
    """In a graph with times, the rows as they were read, with an edge for each. Splits by time and decay need them."""
    turned_down: "Graph | None" = None
    """The pairs that `where` turned down, on the same partition."""
    store: Store = field(default_factory=Store, init=False)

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
        return self.space.size - self.edges

    @property
    def directed(self) -> bool:
        return self.space.directed

    @property
    def weighted(self) -> bool:
        return "weight" in self.outgoing.columns

    @property
    def timed(self) -> bool:
        return "time" in self.outgoing.columns

    @property
    def rows(self) -> Rows:
        """The neighbours of the own vertices. With directions, these are the vertices that their arcs lead to."""
        return self.outgoing.rows

    @property
    def all_lists(self) -> tuple[Lists, ...]:
        return (self.outgoing, self.incoming) if self.directed else (self.outgoing,)

    @property
    def column_bytes(self) -> int:
        """What the weights, the times and the records take on all the ranks together."""
        records = 2 * self.records.edges * self.records.outgoing.bytes_per_entry if self.records else 0
        return records + 2 * self.edges * sum(values.itemsize for values in self.outgoing.columns.values())

    def degrees(self) -> Array:
        """Of the own vertices. With directions, arcs count both in and out."""
        return sum(lists.rows.lengths().astype(VERTEX) for lists in self.all_lists)  # type: ignore[return-value]

    def arcs(self) -> Array:
        """The entries of `outgoing` as an (m, 2) array, in the order of the lists."""
        return self._arcs_of(self.outgoing)

    def entry_pairs(self) -> Array:
        """For each own entry, the source and the target of its edge; without directions, the own end comes first."""
        return np.concatenate([self.arcs(), self._arcs_of(self.incoming)[:, ::-1]]) if self.directed else self.arcs()

    def entry_hashes(self, salt: np.uint64) -> Array:
        """A random number for each own entry, which the two entries of an edge share, and no other."""
        return hashes(self.space.keys(self.entry_pairs()), salt)

    def column(self, name: str) -> Array:
        """A value for each own entry."""
        return np.concatenate([lists.columns[name] for lists in self.all_lists])

    def own_edges(self) -> Array:
        """This rank's share of the edges, as the pair space has them. Over all ranks each appears once, in order."""
        arcs = self.arcs()
        return arcs if self.directed else arcs.compress(arcs[:, 0] < arcs[:, 1], axis=0)

    def own_edge_columns(self) -> Columns:
        """The columns of `own_edges`."""
        columns = self.outgoing.columns
        is_own = slice(None) if self.directed or not columns else np.less(*self.arcs().T)
        return {name: values[is_own] for name, values in columns.items()}

    def share_of_edges(self) -> Array:
        """Like `own_edges`, but shared evenly between the owners of the two ends, and so in no global order."""
        if self.directed:
            return self.arcs()
        one, other = self.rows.per_entry(self.partition.own_vertices()), self.rows.indices
        mine = (one < other) == ((one ^ other) & 1).astype(bool)
        return np.column_stack([np.minimum(one, other)[mine], np.maximum(one, other)[mine]])

    def with_lists(self, *all_lists: Lists) -> "Graph":
        """Other edges on the same vertices and partition: one list for each vertex, or two with directions.

        Collective.
        """
        edges = self.ranks.sum(sum(len(lists.rows.indices) for lists in all_lists)) // 2
        space = replace(self.space, directed=len(all_lists) == 2)
        return Graph(self.partition, space, all_lists[0], all_lists[-1], self.names, edges, self.origin)

    def subgraph(self, entries: Array) -> "Graph":
        """The edges that a mask of the own entries marks, which must treat both entries of an edge alike.

        Collective.
        """
        masks = np.split(entries, [len(self.rows.indices)])
        graph = self.with_lists(*(lists.keep(mask) for lists, mask in zip(self.all_lists, masks, strict=False)))
        if self.records is None:
            return graph
        return replace(graph, records=self.records.subgraph(entries[np.cumsum(self.records.first_of_repeats()) - 1]))

    def first_of_repeats(self) -> Array:
        """In `records`, a mask of the own entries that do not repeat the one before."""
        return np.concatenate([run_starts(pair_keys(*self._arcs_of(lists).T)) for lists in self.all_lists])

    def replicated(self) -> "Graph":
        """The whole graph for every rank, each a world of its own. A node holds one copy of it. Collective."""
        partition, halo = Partition(self.ranks.alone, np.array([0, self.vertices])), Halo(self.partition)
        whole = [halo.lists(lists) for lists in self.all_lists]
        records = self.records and self.records.replicated()
        return replace(
            self, partition=partition, outgoing=whole[0], incoming=whole[-1], records=records, turned_down=None
        )

    def has_edges(self, pairs: Array) -> Array:
        """Which of this rank's pairs are edges. The owner of a pair's first vertex answers. Collective."""
        (asked,), reply = self.partition.send_to_owners(pairs[:, 0], pairs)
        answers = np.empty(len(asked), bool)
        _find_arcs(self.rows, self.partition.own.start, asked, answers)
        return reply(answers)

    def _arcs_of(self, lists: Lists) -> Array:
        return np.column_stack([lists.rows.per_entry(self.partition.own_vertices()), lists.rows.indices])


@kernel
def _find_arcs(rows: Rows, first: int, pairs: Array, found: Array) -> None:
    for position in range(len(pairs)):
        found[position] = has_entry(rows, pairs[position, 0] - first, pairs[position, 1])

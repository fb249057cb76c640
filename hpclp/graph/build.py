"""From pairs that lie anywhere to a partitioned graph, by a distributed sort of the entries. All is collective."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, offsets, pair_keys
from hpclp.base.hashing import hashes, salt_for, scramble
from hpclp.base.jit import i64, kernel, u64
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import merged_records, union
from hpclp.graph.names import Names
from hpclp.graph.origin import Origin
from hpclp.graph.pairs import PairFile, PairSpace
from hpclp.graph.partition import Partition
from hpclp.graph.rows import Lists, Rows, look_up
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget

_HISTOGRAM_BINS = 2**14
# In Louvain and the pivot searches a vertex costs about as much as this many of its arcs.
ARCS_PER_VERTEX = 4
_BYTES_PER_SORTED_PAIR = 96
# The lists of an edge, twice while they grow, and once more as a search sends them on.
BYTES_PER_LISTED_EDGE = 32
_MORE_RANKS = "More ranks would share them"


class _Entries(NamedTuple):
    """Entries of neighbour lists on their way to their owners, sorted by the key of (owner, neighbour)."""

    keys: Array
    columns: Columns


def build_graph(
    ranks: Ranks,
    names: Names,
    pairs: Array,
    origin: Origin,
    *,
    directed: bool = False,
    left: int = 0,
    columns: Columns | None = None,
) -> Graph:
    """The simple graph of every rank's (m, 2) array of vertices. Loops are dropped and repeats merged.

    `columns` may give each pair a positive `weight` and a `time`. An edge gets the sum of its weights, and the earliest
    of its times. A two-mode graph has `left` vertices on its left side.
    """
    entries = _entries_of(pairs, columns or {}, directed)
    kept = sum(len(part.keys) for part in entries) // 2
    loops, rows = ranks.sum(np.array([len(pairs) - kept, kept])).tolist()
    graph = _assembled(ranks, PairSpace(len(names), directed, left), names, entries)
    return fingerprinted(replace(graph, origin=replace(origin, loops=loops, repeats=rows - graph.edges)))


def on_vertices_of(graph: Graph, pairs: Array) -> Graph:
    """Every rank's pairs as a graph on the vertices, the pair space and the partition of another."""
    return graph.with_lists(*(_delivered(graph.partition, part) for part in _entries_of(pairs, {}, graph.directed)))


def graph_of_pairs(graph: Graph, pairs: PairFile, budget: Budget, role: str) -> Graph:
    """The same for a list of any length, which is taken block by block. `role` names it if it does not fit."""
    found = None
    for block in pairs.blocks(graph.ranks.size * budget.items(_BYTES_PER_SORTED_PAIR, 0.25)):
        more = on_vertices_of(graph, block)
        edges = more.edges + (found.edges if found else 0)
        budget.require(BYTES_PER_LISTED_EDGE * edges // graph.ranks.size, f"holding the pairs of {role}", _MORE_RANKS)
        found = union(found, more) if found else more
    assert found is not None
    return found


def renumbered(graph: Graph, new_vertices: Array, names: Names, left: int = 0) -> Graph:
    """The graph with vertex v called `new_vertices[v]`, among `names`. An isolated vertex needs no new number."""
    own = new_vertices[graph.partition.own]
    entries = [
        _sorted(pair_keys(lists.rows.per_entry(own), look_up(new_vertices, lists.rows.indices)), lists.columns)
        for lists in (graph.records or graph).all_lists
    ]
    space = PairSpace(len(names), graph.directed, left)
    return replace(_assembled(graph.ranks, space, names, entries), origin=graph.origin)


def spread(whole: Graph | None, ranks: Ranks) -> Graph:
    """Rank 0's graph, which lies on a world of its own, on all these ranks."""
    parts: Columns = {}
    about = None
    if whole is not None and ranks.is_root:
        rows = whole.records or whole
        parts = {"edges": rows.own_edges(), **rows.own_edge_columns()}
        if whole.turned_down is not None:
            parts["turned_down"] = whole.turned_down.own_edges()
        about = whole.names, whole.origin, whole.space, list(parts)
    names, origin, space, present = ranks.broadcast(about)  # type: ignore[misc]
    shares = {name: ranks.scatter(parts.get(name)) for name in present}
    edges, turned_down = shares.pop("edges"), shares.pop("turned_down", None)
    graph = build_graph(ranks, names, edges, origin, directed=space.directed, left=space.left, columns=shares)
    return replace(
        graph, origin=origin, turned_down=None if turned_down is None else on_vertices_of(graph, turned_down)
    )


def fingerprinted(graph: Graph) -> Graph:
    """The graph with a fingerprint, which is the same for any order of the input and any number of ranks."""
    salt, own = salt_for("fingerprint"), np.empty(1, np.uint64)
    own[0] = _sum_arc_hashes(graph.rows, graph.partition.own.start, salt)
    if graph.weighted:
        own += hashes(graph.entry_hashes(salt) ^ graph.column("weight").view(np.uint64), salt).sum(keepdims=True)
    kind = "" if graph.space.is_unordered else repr((graph.directed, graph.space.left))
    digest = hashlib.sha256(graph.names.digest() + f"{graph.ranks.sum(own)[0]}{kind}".encode())
    return replace(graph, fingerprint=digest.hexdigest()[:32])


def _entries_of(pairs: Array, columns: Columns, directed: bool) -> list[_Entries]:
    """Those of the outgoing and of the incoming lists, or without directions of the one list."""
    keys = np.empty(2 * len(pairs), np.uint64)
    keys = keys[: _both_directions(np.ascontiguousarray(pairs, VERTEX), keys)]
    columns = {name: values[pairs[:, 0] != pairs[:, 1]] for name, values in columns.items()}
    if directed:
        return [_sorted(keys[end::2].copy(), columns) for end in (0, 1)]
    return [_sorted(keys, {name: np.repeat(values, 2) for name, values in columns.items()})]


def _sorted(keys: Array, columns: Columns) -> _Entries:
    if not columns:
        keys.sort()
        return _Entries(keys, {})
    order = np.argsort(keys)
    return _Entries(keys[order], {name: values[order] for name, values in columns.items()})


def _assembled(ranks: Ranks, space: PairSpace, names: Names, entries: Sequence[_Entries]) -> Graph:
    partition, nothing = _balanced_partition(ranks, entries, len(names)), Lists(Rows.empty(0))
    graph = Graph(partition, space, nothing, nothing, names, 0)
    graph = graph.with_lists(*(_delivered(partition, part) for part in entries))
    return merged_records(graph) if graph.outgoing.columns else graph


def _balanced_partition(ranks: Ranks, entries: Sequence[_Entries], vertices: int) -> Partition:
    cuts = np.unique(np.linspace(0, vertices, min(vertices, _HISTOGRAM_BINS) + 1).astype(np.int64))
    arcs = ranks.sum(sum(_counts_between(part.keys, cuts) for part in entries))
    work = offsets(arcs) + ARCS_PER_VERTEX * cuts
    return Partition(ranks, cuts[np.searchsorted(work, work[-1] * np.arange(ranks.size + 1) // ranks.size)])


def _counts_between(keys: Array, cuts: Array) -> Array:
    return np.diff(np.searchsorted(keys, cuts.astype(np.uint64) << np.uint64(32)))


def _delivered(partition: Partition, entries: _Entries) -> Lists:
    """Sends entries to their owners, who make lists of them. Repeats stay only if they have columns."""
    ranks, own, counts = partition.ranks, partition.own, _counts_between(entries.keys, partition.bounds)
    keys, columns = entries
    if ranks.size > 1:
        keys = ranks.exchange(keys, counts)[0]
        keys, columns = _sorted(keys, {name: ranks.exchange(values, counts)[0] for name, values in columns.items()})
    lengths, indices = np.zeros(own.stop - own.start, np.int64), np.empty(len(keys), VERTEX)
    filled = _split_keys(keys, own.start, bool(columns), lengths, indices)
    rows = Rows(offsets(lengths), indices if filled == len(indices) else indices[:filled].copy())
    return Lists(rows, _repeats_in_order(keys, columns))


def _repeats_in_order(keys: Array, columns: Columns) -> Columns:
    """The repeats of an entry go by their values, so that the sum of their weights does not depend on the input."""
    if columns:
        is_same = keys[1:] == keys[:-1]
        repeats = np.flatnonzero(np.append(is_same, False) | np.append(False, is_same))
        order = repeats[np.lexsort([values[repeats] for values in (*columns.values(), keys)])]
        columns = {name: values.copy() for name, values in columns.items()}
        for values in columns.values():
            values[repeats] = values[order]
    return columns


@kernel
def _both_directions(pairs: Array, keys: Array) -> int:
    filled = 0
    for position in range(len(pairs)):
        one, other = u64(pairs[position, 0]), u64(pairs[position, 1])
        if one != other:
            keys[filled] = one << u64(32) | other
            keys[filled + 1] = other << u64(32) | one
            filled += 2
    return filled


@kernel
def _split_keys(keys: Array, first: int, keeps_repeats: bool, lengths: Array, indices: Array) -> int:
    filled = 0
    for position in range(len(keys)):
        if keeps_repeats or position == 0 or keys[position] != keys[position - 1]:
            lengths[i64(keys[position] >> u64(32)) - first] += 1
            indices[filled] = keys[position]
            filled += 1
    return filled


@kernel
def _sum_arc_hashes(rows: Rows, first: int, salt: np.uint64) -> int:
    total = u64(0)
    for row in range(len(rows.indptr) - 1):
        source = u64(first + row) << u64(32)
        for target in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
            total += scramble(source | u64(target), salt)
    return total

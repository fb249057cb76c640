"""From pairs that lie anywhere to a partitioned graph: a distributed sort of the arcs."""

from dataclasses import replace

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets, pair_keys, run_starts
from hpclp.base.jit import i64, kernel, u64
from hpclp.graph.graph import Graph, Origin
from hpclp.graph.names import Names
from hpclp.graph.partition import Partition
from hpclp.graph.rows import Rows, look_up
from hpclp.mpi.communicator import Ranks

_HISTOGRAM_BINS = 2**14
# In Louvain and the pivot searches a vertex costs about as much as this many of its arcs.
ARCS_PER_VERTEX = 4


def build_graph(ranks: Ranks, names: Names, pairs: Array, origin: Origin, times: Array | None = None) -> Graph:
    """The simple graph of every rank's (m, 2) array of vertices. Loops are dropped and repeats merged."""
    keys, times = _sorted_arcs(pairs, times)
    loops, arcs = ranks.sum(np.array([len(pairs) - len(keys) // 2, len(keys)])).tolist()
    partition = _balanced_partition(ranks, keys, len(names))
    rows, times = _deliver(partition, keys, times)
    edges = ranks.sum(len(rows.indices)) // 2
    return Graph(partition, rows, names, edges, replace(origin, loops=loops, repeats=arcs // 2 - edges), times)


def on_vertices_of(graph: Graph, pairs: Array) -> Graph:
    """Every rank's pairs as a graph on the vertices and the partition of another."""
    return graph.with_rows(_deliver(graph.partition, *_sorted_arcs(pairs, None))[0])


def union(first: Graph, second: Graph) -> Graph:
    """The edges of two graphs on one partition."""
    keys = np.concatenate([pair_keys(*graph.arcs().T) for graph in (first, second)])
    keys.sort()
    return first.with_rows(_rows_of(first.partition, keys))


def renumbered(graph: Graph, new_vertices: Array, names: Names) -> Graph:
    """The graph with vertex v called `new_vertices[v]`, among `names`. An isolated vertex needs no new number."""
    ranks, own = graph.ranks, graph.partition.own
    keys = pair_keys(graph.rows.per_entry(new_vertices[own]), look_up(new_vertices, graph.rows.indices))
    keys.sort()
    partition = _balanced_partition(ranks, keys, len(names))
    return Graph(partition, _deliver(partition, keys, None)[0], names, graph.edges, graph.origin)


def _sorted_arcs(pairs: Array, times: Array | None) -> tuple[Array, Array | None]:
    keys = np.empty(2 * len(pairs), np.uint64)
    keys = keys[: _both_directions(np.ascontiguousarray(pairs, VERTEX), keys)]
    if times is None:
        keys.sort()
        return keys, None
    order = np.argsort(keys)
    return keys[order], np.repeat(times[pairs[:, 0] != pairs[:, 1]], 2)[order]


def _balanced_partition(ranks: Ranks, keys: Array, vertices: int) -> Partition:
    cuts = np.unique(np.linspace(0, vertices, min(vertices, _HISTOGRAM_BINS) + 1).astype(np.int64))
    arcs = ranks.sum(_counts_between(keys, cuts))
    work = offsets(arcs) + ARCS_PER_VERTEX * cuts
    return Partition(ranks, cuts[np.searchsorted(work, work[-1] * np.arange(ranks.size + 1) // ranks.size)])


def _counts_between(keys: Array, cuts: Array) -> Array:
    return np.diff(np.searchsorted(keys, cuts.astype(np.uint64) << np.uint64(32)))


def _deliver(partition: Partition, keys: Array, times: Array | None) -> tuple[Rows, Array | None]:
    """Sends sorted arcs to their owners, who merge them into lists. An edge keeps its earliest time."""
    ranks = partition.ranks
    counts = _counts_between(keys, partition.bounds)
    keys = ranks.exchange(keys, counts)[0]
    if times is not None:
        order = np.argsort(keys)
        keys, times = keys[order], ranks.exchange(times, counts)[0][order]
        times = np.minimum.reduceat(times, np.flatnonzero(run_starts(keys)))
    elif ranks.size > 1:
        keys.sort()
    return _rows_of(partition, keys), times


def _rows_of(partition: Partition, keys: Array) -> Rows:
    own = partition.own
    lengths, indices = np.zeros(own.stop - own.start, np.int64), np.empty(len(keys), VERTEX)
    filled = _split_keys(keys, own.start, lengths, indices)
    return Rows(offsets(lengths), indices if filled == len(indices) else indices[:filled].copy())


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
def _split_keys(keys: Array, first: int, lengths: Array, indices: Array) -> int:
    filled = 0
    for position in range(len(keys)):
        if position == 0 or keys[position] != keys[position - 1]:
            lengths[i64(keys[position] >> u64(32)) - first] += 1
            indices[filled] = keys[position]
            filled += 1
    return filled

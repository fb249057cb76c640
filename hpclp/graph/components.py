"""Connected components: each rank joins the ends of its own edges, and the ranks merge their forests."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import prefetch
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Rows, entries_of, look_up


def components(graph: Graph, within: Array | None = None) -> Array:
    """The component of every vertex, on every rank, numbered as `by_falling_size` does.

    With `within`, a label for every vertex, only edges between equal labels count.
    """
    ranks = graph.ranks
    root = np.arange(graph.vertices, dtype=VERTEX)
    within = np.empty(0, VERTEX) if within is None else within
    _join_edges(graph.rows, graph.partition.own.start, within, root, np.empty_like(root))
    # Whole trees merge in each pass, so the passes do not grow with the graph's diameter.
    while ranks.size > 1:
        lowest = ranks.min(root)
        if not ranks.max(int(not np.array_equal(lowest, root))):
            break
        _join_forest(lowest, root)
    return by_falling_size(root)


def by_falling_size(smallest_member: Array) -> Array:
    """Numbers groups from 0 by falling size, and equal sizes by their smallest vertex, which labels them."""
    sizes = np.bincount(smallest_member)
    groups = np.flatnonzero(sizes)
    number = np.zeros(len(sizes), VERTEX)
    number[groups[np.argsort(-sizes[groups], kind="stable")]] = np.arange(len(groups))
    return look_up(number, smallest_member)


def spanning_forest(graph: Graph, weights: Array) -> Array:
    """A mask of the own arcs in the lightest spanning forest, by Borůvka's method. No two edges may weigh the same."""
    ranks, arcs = graph.ranks, graph.arcs()
    root, in_forest = np.arange(graph.vertices, dtype=VERTEX), np.zeros(len(arcs), bool)
    crossing = np.arange(len(arcs))
    while ranks.max(len(crossing)):
        trees, weight = root[arcs[crossing]], weights[crossing]
        lightest = np.full(graph.vertices, np.iinfo(weights.dtype).max)
        np.minimum.at(lightest, trees[:, 0], weight)
        chosen = (ranks.min(lightest)[trees] == weight[:, None]).any(axis=1)
        in_forest[crossing[chosen]] = True
        _join_pairs(ranks.concatenate(trees[chosen & (trees[:, 0] < trees[:, 1])]), root)
        crossing = crossing[root[trees[:, 0]] != root[trees[:, 1]]]
    return in_forest


@inlined
def _find_root(root: Array, vertex: int) -> int:
    while root[vertex] != vertex:
        root[vertex] = root[root[vertex]]
        vertex = root[vertex]
    return vertex


@inlined
def _join(root: Array, one: int, other: int) -> None:
    """Merges two trees under the smaller root."""
    one, other = _find_root(root, one), _find_root(root, other)
    root[max(one, other)] = min(one, other)


@inlined
def _flatten(root: Array) -> None:
    for vertex in range(len(root)):
        root[vertex] = root[root[vertex]]  # a parent is smaller, so it is already flat


@kernel
def _join_edges(rows: Rows, first: int, within: Array, root: Array, joined: Array) -> None:
    last = len(rows.indices) - 1
    for row in range(len(rows.indptr) - 1):
        vertex, count = u32(first + row), u64(0)
        for entry in entries_of(rows, row):
            coming, neighbour = rows.indices[u64(min(i64(entry) + 32, last))], rows.indices[entry]
            prefetch(within, coming)
            # One of an edge's two owners is enough. Parity splits that work evenly.
            counts = (neighbour < vertex) == ((neighbour ^ vertex) & 1)
            joined[count] = neighbour
            count += u64(counts & (len(within) == 0 or within[neighbour] == within[vertex]))
            prefetch(root, coming)
        for neighbour in joined[:count]:
            _join(root, vertex, neighbour)
    _flatten(root)


@kernel
def _join_forest(other: Array, root: Array) -> None:
    for vertex in range(len(root)):
        if other[vertex] != root[vertex]:
            _join(root, u32(vertex), other[vertex])
    _flatten(root)


@kernel
def _join_pairs(pairs: Array, root: Array) -> None:
    for pair in range(len(pairs)):
        _join(root, pairs[pair, 0], pairs[pair, 1])
    _flatten(root)

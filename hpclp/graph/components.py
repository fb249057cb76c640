"""Connected components, by a union-find forest that the ranks of a node build together and the nodes then merge."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import compare_and_swap, prefetch
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Rows, entries_of, look_up
from hpclp.mpi.collectives import Collectives
from hpclp.mpi.node import Node


def components(graph: Graph, within: Array | None = None) -> Array:
    """The component of every vertex of an undirected graph, numbered as `by_falling_size` does. Collective.

    With `within`, a label for every vertex, only edges between equal labels count.
    """
    ranks, node = graph.ranks, graph.ranks.node
    parent = node.table(graph.vertices, lambda span: np.arange(span.start, span.stop, dtype=VERTEX))
    within = np.empty(0, VERTEX) if within is None else within
    _join_edges(graph.rows, graph.partition.own.start, within, parent, np.empty(graph.vertices, VERTEX))
    root, span = _roots(node, parent), node.share(graph.vertices)
    # Whole trees merge in each pass, so the passes do not grow with the graph's diameter.
    while ranks.nodes > 1:
        own_roots = root[span].copy()
        ranks.merge_nodes(root, Collectives.min)
        changed = np.flatnonzero(root[span] != own_roots)
        if not ranks.max(len(changed)):
            break
        _join_pairs(np.column_stack([own_roots[changed], root[span][changed]]), parent)
        root = _roots(node, parent)
    return by_falling_size(root, node)


def by_falling_size(smallest_member: Array, node: Node) -> Array:
    """Numbers groups from 0 by falling size, and equal sizes by their smallest vertex, which labels them.

    Collective.
    """
    count, span = len(smallest_member), node.share(len(smallest_member))
    is_smallest = smallest_member[span] == np.arange(span.start, span.stop, dtype=VERTEX)
    position = numbered(is_smallest, node)
    groups = node.table(count, lambda span: look_up(position, smallest_member[span]))
    sizes = group_sizes(groups, node)
    number = np.empty(len(sizes), VERTEX)
    number[np.argsort(-sizes, kind="stable")] = np.arange(len(sizes))
    return node.table(count, lambda span: look_up(number, groups[span]))


def numbered(marks: Array, node: Node) -> Array:
    """A table that numbers the marked items from 0, from each rank's share of a mask. Collective."""
    before = node.lengths(int(np.count_nonzero(marks)))[: node.rank].sum()
    return node.concatenate_shared(np.cumsum(marks, dtype=VERTEX) - marks + VERTEX(before))


def group_sizes(groups: Array, node: Node) -> Array:
    """How many vertices each group has, from a table of their groups. Collective."""
    share = groups[node.share(len(groups))]
    return node.sum(np.bincount(share, minlength=node.max(int(share.max(initial=0))) + 1))


def spanning_forest(graph: Graph, weights: Array) -> Array:
    """A mask of the own entries in the lightest spanning forest, by Borůvka's method. Collective.

    Directions are ignored, and no two edges may weigh the same.
    """
    ranks, pairs, node = graph.ranks, graph.entry_pairs(), graph.ranks.alone.node
    root, in_forest = np.arange(graph.vertices, dtype=VERTEX), np.zeros(len(pairs), bool)
    crossing = np.arange(len(pairs))
    while ranks.max(len(crossing)):
        trees, weight = root[pairs[crossing]], weights[crossing]
        lightest = np.full(graph.vertices, np.iinfo(weights.dtype).max)
        for ends in trees.T:
            np.minimum.at(lightest, ends, weight)
        chosen = (ranks.min(lightest)[trees] == weight[:, None]).any(axis=1)
        in_forest[crossing[chosen]] = True
        _join_pairs(ranks.concatenate(trees[chosen]), root)
        root = _roots(node, root)
        crossing = crossing[root[trees[:, 0]] != root[trees[:, 1]]]
    return in_forest


def _roots(node: Node, parent: Array) -> Array:
    """A new table, since a rank that shortens a path could overwrite what another has just finished."""

    def part(span: slice) -> Array:
        roots = np.empty(span.stop - span.start, VERTEX)
        _find_roots(parent, span.start, roots)
        return roots

    node.barrier()
    return node.table(len(parent), part)


@inlined
def _find_root(parent: Array, vertex: int) -> int:
    """Halves the path on the way. That is safe beside other ranks, since a vertex only ever gets an ancestor."""
    above = parent[vertex]
    while parent[above] != above:
        grandparent = parent[above]
        parent[vertex] = grandparent
        vertex, above = grandparent, parent[grandparent]
    return above


@inlined
def _join(parent: Array, one: int, other: int) -> None:
    """Merges two trees under the smaller root, and tries again if another rank got to the larger one first."""
    while True:
        one, other = _find_root(parent, one), _find_root(parent, other)
        if one == other or compare_and_swap(parent, max(one, other), max(one, other), min(one, other)):
            return


@kernel
def _find_roots(parent: Array, first: int, roots: Array) -> None:
    for position in range(len(roots)):
        roots[position] = _find_root(parent, u32(first + position))


@kernel
def _join_edges(rows: Rows, first: int, within: Array, parent: Array, joined: Array) -> None:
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
            prefetch(parent, coming)
        for neighbour in joined[:count]:
            _join(parent, vertex, neighbour)


@kernel
def _join_pairs(pairs: Array, parent: Array) -> None:
    for pair in range(len(pairs)):
        _join(parent, pairs[pair, 0], pairs[pair, 1])

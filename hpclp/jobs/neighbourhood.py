"""The known edges around the best predicted links, which a result keeps so that it can be drawn and exported.

A small graph is kept whole. Of a larger one, a bounded number of vertices is chosen, and every edge between two of them
is kept. The cost therefore depends on the lists of those vertices, and not on the size of the graph.
"""

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, offsets
from hpclp.base.jit import kernel
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Rows

WHOLE_GRAPH_VERTICES = 400
WHOLE_GRAPH_EDGES = 4_000
VERTICES_PER_LINK = 5
EDGES_PER_LINK = 100

_COMMON_NEIGHBOURS_PER_END = 2
_FEWEST_NEIGHBOURS_SEARCHED = 64
_PRIORITIES = 255  # One byte per vertex holds its priority, with 0 for a vertex that was not chosen.
_BLOCK_ROWS = 2**15


class BestLinks:
    """The `count` best links of a table that arrives in pieces. Among equal scores, the earlier row wins."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.pairs: Array = np.empty((0, 2), VERTEX)
        self._scores: Array = np.empty(0)

    def add(self, sources: Array, targets: Array, scores: Array) -> None:
        # After the first few blocks, hardly a row beats the last of the best, so a long table costs one comparison.
        for start in range(0, len(scores) if self.count else 0, _BLOCK_ROWS):
            block = scores[start : start + _BLOCK_ROWS]
            if len(self._scores) == self.count:
                rows = start + np.flatnonzero(block > self._scores[-1])
            else:
                last = max(len(block) - self.count, 0)
                rows = start + np.flatnonzero(block >= np.partition(block, last)[last])
            if len(rows):
                merged = np.concatenate([self._scores, scores[rows]])
                best = np.argsort(-merged, kind="stable")[: self.count]
                pairs = np.column_stack([sources[rows], targets[rows]]).astype(VERTEX)
                self.pairs, self._scores = np.concatenate([self.pairs, pairs])[best], merged[best]


def neighbourhood(graph: Graph, communities: Array | None, best: BestLinks | None = None) -> dict[str, Columns]:
    """The groups `vertices` and `edges` of a result, or nothing if there is nothing to keep. Collective.

    `communities` has a label for every vertex. Only rank 0 needs the links in `best`, and only it gets the edges.
    """
    if best is not None and not best.count:
        return {}
    if graph.vertices <= WHOLE_GRAPH_VERTICES and graph.edges <= WHOLE_GRAPH_EDGES:
        kept, edges = _induced_subgraph(graph, np.arange(graph.vertices, dtype=VERTEX), WHOLE_GRAPH_EDGES)
    elif best is not None and len(links := graph.ranks.broadcast(best.pairs)):
        chosen = _vertices_around(graph, links, VERTICES_PER_LINK * best.count)
        kept, edges = _induced_subgraph(graph, chosen, EDGES_PER_LINK * best.count)
    else:
        return {}
    vertices = {"vertex": graph.names.at(kept), **graph.space.side_column(kept)}
    if communities is not None:
        vertices["community"] = communities[kept].astype(np.int64)
    entries = edges[:, 1]
    sources, targets = graph.ranks.gather(np.column_stack([edges[:, 0], graph.rows.indices[entries]])).T
    known = {"source": graph.names.at(sources), "target": graph.names.at(targets)}
    if graph.weighted:
        known["weight"] = graph.ranks.gather(graph.outgoing.columns["weight"][entries])
    return {"vertices": vertices, "edges": known}


def _vertices_around(graph: Graph, links: Array, limit: int) -> Array:
    """At most `limit` vertices on every rank, the most wanted first. Collective.

    First come the two ends and a few common neighbours of each link, best link first. The ends then take turns to add
    their other neighbours.
    """
    ends, partners, own = links.ravel(), links[:, ::-1].ravel(), graph.partition.own
    mine = np.flatnonzero((own.start <= ends) & (ends < own.stop))
    share = 2 * limit // len(np.unique(ends))  # Twice an end's even share, since the ends have neighbours in common.
    # An end of link i has the order 2i, and a common neighbour 2i + 1. The other neighbours follow all of those.
    orders, candidates = [mine & ~1], [ends[mine]]
    for lists in graph.all_lists:
        starts, stops = lists.rows.indptr[ends[mine] - own.start], lists.rows.indptr[ends[mine] - own.start + 1]
        lengths = np.minimum(stops - starts, max(_FEWEST_NEIGHBOURS_SEARCHED, share))
        firsts, end = np.repeat(offsets(lengths)[:-1], lengths), np.repeat(mine, lengths)
        place = np.arange(len(end)) - firsts
        neighbours = lists.rows.indices[np.repeat(starts, lengths) + place]

        is_common = graph.has_edges(np.column_stack([partners[end], neighbours]))
        if graph.directed:
            is_common |= graph.has_edges(np.column_stack([neighbours, partners[end]]))
        common_before = offsets(is_common.astype(np.int64))
        explains = is_common & (common_before[:-1] - common_before[firsts] < _COMMON_NEIGHBOURS_PER_END)
        may_fit = explains | (place < share)
        orders.append(np.where(explains, end | 1, (1 + place) * len(ends) + end)[may_fit])
        candidates.append(neighbours[may_fit])
    wanted = np.concatenate(orders) << 32 | np.concatenate(candidates)
    vertices = np.sort(graph.ranks.concatenate(wanted)).astype(VERTEX)  # The cast drops the order again.
    return vertices[np.sort(np.unique(vertices, return_index=True)[1])[:limit]]


def _induced_subgraph(graph: Graph, chosen: Array, limit: int) -> tuple[Array, Array]:
    """The first of the `chosen` vertices that have at most `limit` edges among them, and this rank's share of those.

    An edge is given as its source and its entry in the own lists. Collective.
    """
    priority = np.zeros(graph.vertices, np.uint8)
    priority[chosen] = 1 + np.arange(len(chosen)) * _PRIORITIES // len(chosen)
    own, edges = graph.partition.own, np.empty((limit, 2), np.int64)
    while True:  # The second round, if there is one, has left out enough vertices.
        kept, counts = np.sort(chosen[priority[chosen] > 0]), np.zeros(1 + _PRIORITIES, np.int64)
        sources = kept[(own.start <= kept) & (kept < own.stop)]
        found = _list_edges(graph.rows, graph.directed, own.start, sources, priority, edges, counts)
        totals = np.cumsum(graph.ranks.sum(counts))
        if totals[-1] <= limit:
            return kept, edges[:found]
        priority[chosen[totals[priority[chosen]] > limit]] = 0


@kernel
def _list_edges(
    rows: Rows, directed: bool, first: int, sources: Array, priority: Array, edges: Array, counts: Array
) -> int:
    """Lists the edges between chosen vertices as far as they fit, and counts all of them by their less wanted end."""
    found = 0
    for source in sources:
        for entry in range(rows.indptr[source - first], rows.indptr[source - first + 1]):
            target = rows.indices[entry]
            if (directed or source < target) and priority[target]:
                counts[max(priority[source], priority[target])] += 1
                if found < len(edges):
                    edges[found, 0], edges[found, 1] = source, entry
                    found += 1
    return found

"""Structural centrality from degree, closeness and betweenness: exact, or estimated from pivots."""

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import Array, ratio
from hpclp.base.bits import hashes, salt_for
from hpclp.community.layout import Layout
from hpclp.community.pivot_search import PivotSearch, is_like_a_map
from hpclp.graph.components import components
from hpclp.graph.graph import Graph
from hpclp.graph.halo import halo_of
from hpclp.graph.rows import grouped, look_up
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import Progress

# A copy of the graph, with what a search keeps for each of its arcs and vertices.
_COPIED_BYTES_PER_ARC = 16
_COPIED_BYTES_PER_VERTEX = 320


def structural_centrality(graph: Graph, layout: Layout, pivots: int | str | None, seed: int, budget: Budget) -> Array:
    """SC of the own vertices. The searches run on the graph's `layout`."""
    ranks, own, count = graph.ranks, graph.partition.own, graph.vertices
    pivots = pivots or defaults.pivots_for(count)
    component = look_up(components(layout.graph), layout.position)
    sizes = np.bincount(component)
    chosen, turn = _choose_pivots(graph, component, sizes, count if pivots == "all" else int(pivots), seed)

    # Betweenness is summed in fixed point, so that neither the order of the pivots nor their batches show.
    turns = range(int(turn.max(initial=0)) + 1)
    unit = 2.0**62 / (count * len(turns))
    clustered, position = layout.graph, layout.position
    copied = 2 * graph.edges * _COPIED_BYTES_PER_ARC + count * _COPIED_BYTES_PER_VERTEX
    if (count <= defaults.EXACT_CENTRALITY_VERTICES or is_like_a_map(graph)) and copied < budget.spare:
        # Sharing out the pivots takes no message at each level.
        totals = _search(clustered.replicated(), position[chosen], turn, turns[ranks.share(len(turns))], unit, budget)
        totals = np.take(ranks.sum(totals), position[own], axis=0)
    else:
        totals = _search(clustered, position[chosen], turn, turns, unit, budget)
        halo = halo_of(clustered.partition, position[own])
        totals = np.take(halo.values(totals), halo.slots(position[own]), axis=0)

    size = sizes[component[own]]
    sample = np.bincount(component[chosen], minlength=len(sizes))[component[own]]
    is_pivot = np.zeros(count, bool)
    is_pivot[chosen] = True
    closeness = ratio(sample - is_pivot[own], totals[:, 0]) * ratio(size - 1, count - 1)
    betweenness = totals[:, 1] / unit * ratio(size, sample) * ratio(2, (count - 1) * (count - 2.0))
    return (ratio(graph.degrees(), count - 1) + (closeness + betweenness) / 2) / 2


def _choose_pivots(graph: Graph, component: Array, sizes: Array, each: int, seed: int) -> tuple[Array, Array]:
    """The vertices of smallest hash in each component, and the turn that each has among those of its component."""
    vertices = graph.partition.own_vertices()
    size, salt = sizes[component[graph.partition.own]], salt_for(seed, "pivots")
    # Only a hash this small has a real chance, and that keeps the list short.
    hopeful = (size > 1) & (hashes(vertices, salt) / 2.0**64 * size <= 4 * each + 64)
    vertices = graph.ranks.concatenate(vertices[hopeful])
    vertices = vertices[np.argsort(hashes(vertices, salt))]
    by_component = grouped(component[vertices], len(sizes))
    turn = np.arange(len(vertices)) - by_component.per_entry(by_component.indptr[:-1])
    return vertices[by_component.indices][turn < each], turn[turn < each]


def _search(graph: Graph, pivots: Array, turn: Array, turns: range, unit: float, budget: Budget) -> Array:
    """For each own vertex, its total distance to the pivots of these turns and its share of their shortest paths."""
    search = PivotSearch(graph, unit, budget)
    with Progress(graph.ranks, "centrality", len(turns)) as progress:
        for first in turns[:: search.lanes]:
            batch = (first <= turn) & (turn < min(first + search.lanes, turns.stop))
            search.run(pivots[batch], turn[batch] - first)
            progress.advance(search.lanes)
    return search.totals

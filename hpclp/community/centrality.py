"""The centrality of communities (Algorithm 2 of the community paper): exact, or estimated from pivots.

A vertex's structural centrality combines its degree, closeness and betweenness, which count hops and ignore directions.
A community's centrality is that of its *leader*, its most central vertex. All is collective.
"""

from dataclasses import dataclass

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import Array, ratio
from hpclp.base.hashing import hashes, salt_for
from hpclp.base.ties import tie_keys
from hpclp.community import map_search
from hpclp.community.layout import Layout
from hpclp.community.map_search import MapSearch
from hpclp.community.pivot_search import PivotSearch
from hpclp.graph.components import components, group_sizes
from hpclp.graph.graph import Graph
from hpclp.graph.halo import values_at
from hpclp.graph.kinds import undirected, with_columns
from hpclp.graph.partition import Partition
from hpclp.graph.rows import grouped, look_up
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import Progress

# A copy of the graph, with what a search keeps for each of its arcs and vertices.
_COPIED_BYTES_PER_ARC = 16
_COPIED_BYTES_PER_VERTEX = 320
# Where the vertex at the end of an average edge has fewer neighbours than this, distances are long.
_MAP_BRANCHING = 8


@dataclass(frozen=True, eq=False)
class Leaders:
    """A value per community, on every rank."""

    vertex: Array
    """The member of largest structural centrality."""
    centrality: Array
    """The leader's share of all the leaders' structural centrality: the community's cc."""


def find_leaders(partition: Partition, layout: Layout, pivots: int | str | None, seed: int, budget: Budget) -> Leaders:
    """`partition` is that of the original graph. The searches run on its `layout`."""
    ranks, own = partition.ranks, partition.own
    structural = _structural_centrality(partition, layout, pivots, seed, budget)
    community, count = look_up(layout.labels, layout.position[own]).astype(np.intp), int(layout.labels[-1]) + 1
    keys, best = tie_keys(structural), np.zeros(count, np.int64)
    np.maximum.at(best, community, keys)
    tied = np.flatnonzero(keys == ranks.max(best)[community])
    leader = np.full(count, partition.vertices, np.int64)
    np.minimum.at(leader, community[tied], own.start + tied)
    leader = ranks.min(leader)
    mine = (own.start <= leader) & (leader < own.stop)
    strength = np.zeros(count)
    strength[mine] = structural[leader[mine] - own.start]
    strength = ranks.max(strength)
    return Leaders(leader, ratio(strength, strength.sum()))


def _structural_centrality(
    partition: Partition, layout: Layout, pivots: int | str | None, seed: int, budget: Budget
) -> Array:
    """Of the own vertices."""
    ranks, own, count = partition.ranks, partition.own, partition.vertices
    graph, position = undirected(with_columns(layout.graph)), layout.position
    component = components(graph)
    sizes, own_component = group_sizes(component, ranks.node), look_up(component, position[own])
    size = sizes[own_component]
    pivots = pivots or defaults.pivots_for(count)
    each = count if pivots == "all" else int(pivots)

    # The pivots of a component are its vertices of smallest hash. Only a hash this small has a real chance.
    vertices, salt = partition.own_vertices(), salt_for(seed, "pivots")
    chosen = ranks.concatenate(vertices[(size > 1) & (hashes(vertices, salt) / 2.0**64 * size <= 4 * each + 64)])
    chosen = chosen[np.argsort(hashes(chosen, salt))]
    by_component = grouped(component[position[chosen]], len(sizes))
    turn = np.arange(len(chosen)) - by_component.per_entry(by_component.indptr[:-1])
    chosen, turn = chosen[by_component.indices][turn < each], turn[turn < each]

    # Betweenness is summed in fixed point, so that neither the order of the pivots nor their batches show.
    unit = 2.0**62 / (count * (int(turn.max(initial=0)) + 1))
    totals = search_from(graph, position[chosen], turn, unit, budget)
    distance, paths, degree = values_at(graph.partition, np.column_stack([totals, graph.degrees()]), position[own]).T

    sample = np.minimum(by_component.lengths(), each)[own_component]
    is_pivot = np.zeros(len(vertices), bool)
    is_pivot[chosen[(own.start <= chosen) & (chosen < own.stop)] - own.start] = True
    closeness = ratio(sample - is_pivot, distance) * ratio(size - 1, count - 1)
    betweenness = paths / unit * ratio(size, sample) * ratio(2, (count - 1) * (count - 2.0))
    return (ratio(degree, count - 1) + (closeness + betweenness) / 2) / 2


def search_from(graph: Graph, pivots: Array, turn: Array, unit: float, budget: Budget) -> Array:
    """Each own vertex's total distance to the pivots and, in `unit`s, its share of their shortest paths.

    A pivot's turn is its number among those of its component. One search advances a pivot of each component at once.
    """
    ranks, count, degrees = graph.ranks, graph.vertices, graph.rows.lengths()
    is_like_a_map = ranks.sum(int(degrees @ degrees)) < _MAP_BRANCHING * 2 * graph.edges
    copied = 2 * graph.edges * _COPIED_BYTES_PER_ARC
    copied += count * (map_search.BYTES_PER_VERTEX if is_like_a_map else _COPIED_BYTES_PER_VERTEX)
    # Sharing out the pivots takes no message at each level.
    shares_pivots = (is_like_a_map or count <= defaults.EXACT_CENTRALITY_VERTICES) and copied < budget.spare
    turns = range(int(turn.max(initial=0)) + 1)
    searched, turns = (graph.replicated(), turns[ranks.share(len(turns))]) if shares_pivots else (graph, turns)
    search = MapSearch(searched, unit) if shares_pivots and is_like_a_map else PivotSearch(searched, unit, budget)
    with Progress(searched.ranks, "centrality", len(turns)) as progress:
        for first in turns[:: search.lanes]:
            batch = (first <= turn) & (turn < min(first + search.lanes, turns.stop))
            search.run(pivots[batch], turn[batch] - first)
            progress.advance(search.lanes)
    return ranks.sum(search.totals)[graph.partition.own] if shares_pivots else search.totals

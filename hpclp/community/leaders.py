"""The leader and the centrality of each community."""

from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import Array, ratio
from hpclp.base.bits import tie_keys
from hpclp.community.centrality import structural_centrality
from hpclp.community.layout import Layout
from hpclp.graph.graph import Graph
from hpclp.mpi.memory import Budget


@dataclass(frozen=True, eq=False)
class Leaders:
    """A value per community, on every rank."""

    vertex: Array
    """The member of largest structural centrality."""
    centrality: Array
    """The leader's share of all the leaders' structural centrality: the community's cc."""


def find_leaders(graph: Graph, layout: Layout, pivots: int | str | None, seed: int, budget: Budget) -> Leaders:
    ranks, own = graph.ranks, graph.partition.own
    structural = structural_centrality(graph, layout, pivots, seed, budget)
    community, count = layout.labels[layout.position[own]].astype(np.intp), int(layout.labels[-1]) + 1

    keys, best = tie_keys(structural), np.zeros(count, np.int64)
    np.maximum.at(best, community, keys)
    tied = np.flatnonzero(keys == ranks.max(best)[community])
    leader = np.full(count, graph.vertices, np.int64)
    np.minimum.at(leader, community[tied], own.start + tied)
    leader = ranks.min(leader)

    mine = (own.start <= leader) & (leader < own.stop)
    strength = np.zeros(count)
    strength[mine] = structural[leader[mine] - own.start]
    strength = ranks.max(strength)
    return Leaders(leader, ratio(strength, strength.sum()))

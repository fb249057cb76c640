"""The graph that scores may look at, and what is derived from it. Nothing here can see a hidden edge."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import VERTEX, Array, ratio
from hpclp.community.centrality import Leaders, find_leaders
from hpclp.community.layout import Layout, by_community
from hpclp.community.louvain import louvain
from hpclp.engine.supersteps import score_pairs
from hpclp.engine.two_hop import Channels, TwoHopWalk
from hpclp.graph.attributes import Attributes
from hpclp.graph.graph import Graph, Store
from hpclp.graph.kinds import reweighted, undirected, with_columns
from hpclp.mpi.memory import Budget

Value = TypeVar("Value")


@dataclass(frozen=True)
class Settings:
    seed: int = defaults.SEED
    rho: float = defaults.RHO
    pivots: int | str | None = None
    max_degree: int | None = None
    labels: Array | None = None
    """A community for every vertex, to use instead of Louvain's."""
    attributes: Attributes | None = None
    model: Any = None
    """A fitted `stack`, to use instead of learning one."""


class Training:
    """All methods are collective. What they derive stays in an attribute, so that the indices can share it."""

    def __init__(self, graph: Graph, settings: Settings, budget: Budget, store: Store | None = None) -> None:
        """With the `store` of a user's graph, what is costly to derive also serves that user's later calls."""
        self.graph, self.settings, self.budget = graph, settings, budget
        self._store = store if settings.labels is None else None
        self._weighting: tuple[float, float | None] = (1.0, None)
        self.labels: Array | None = None
        """The community of every vertex, if an index has asked for them."""
        self.leaders: Leaders | None = None
        self._layout: Layout | None = None
        self._triangles: Array | None = None
        self._undirected: Graph | None = None
        self._reweighted: dict[tuple[float, float | None], Training] = {}

    def on(self, graph: Graph) -> "Training":
        """The same settings on other edges."""
        return Training(graph, self.settings, self.budget)

    def recall(self, key: Hashable, derive: Callable[[], Value], size_of: Callable[[Value], int]) -> Value:
        """What an earlier call derived under this key, the same seed, ρ and weights, or else `derive()`.

        `size_of` gives the bytes that the value takes on this rank. It should not refer to the graph or the budget.
        """
        if self._store is None:
            return derive()
        key = key, self.settings.seed, self.settings.rho, self._weighting
        if (value := self._store.get(key)) is None:
            value = derive()
            self._store.put(key, value, self.graph.ranks.max(size_of(value)))
        return value

    def with_weights(self, power: float, half_life: float | None) -> "Training":
        """The training graph with its weights decayed and raised to a power. Only the latest is kept."""
        if not self.graph.weighted and half_life is None:
            return self
        if (power, half_life) not in self._reweighted:
            changed = Training(reweighted(self.graph, power, half_life), self.settings, self.budget, self._store)
            changed._weighting = power, half_life
            self._reweighted = {(power, half_life): changed}
        return self._reweighted[power, half_life]

    def drop_directions(self) -> Graph:
        if self._undirected is None:
            with self.graph.ranks.phase("lists"):
                self._undirected = undirected(with_columns(self.graph, "weight"))
        return self._undirected

    def drop_directions_and_weights(self) -> Graph:
        return with_columns(self.drop_directions())

    def find_communities(self) -> Array:
        if self.labels is None:
            self.labels = self.settings.labels
        if self.labels is None:
            with self.graph.ranks.phase("louvain"):
                rho, seed = self.settings.rho, self.settings.seed
                self.labels = self.recall("labels", lambda: louvain(self.drop_directions(), rho, seed), _bytes_of)
        return self.labels

    def lay_out_by_community(self) -> Layout:
        if self._layout is None:
            with self.graph.ranks.phase("lists"):
                self._layout = by_community(self.graph, self.find_communities())
        return self._layout

    def in_layout(self) -> "Training":
        """The same graph and communities, with the vertices renumbered as `lay_out_by_community` has them."""
        layout = self.lay_out_by_community()
        moved = Training(layout.graph, replace(self.settings, labels=layout.labels), self.budget)
        if self.leaders is not None:
            moved.leaders = replace(self.leaders, vertex=layout.position[self.leaders.vertex])
        return moved

    def find_leaders(self) -> Leaders:
        if self.leaders is None:
            partition, pivots, seed = self.graph.partition, self.settings.pivots, self.settings.seed
            self.find_communities()
            with self.graph.ranks.phase("centrality"):
                self.leaders = self.recall(
                    ("leaders", pivots),
                    lambda: find_leaders(partition, self.lay_out_by_community(), pivots, seed, self.budget),
                    lambda leaders: 2 * leaders.vertex.nbytes,
                )
        return self.leaders

    def count_triangles(self, rows: Array | None = None) -> Array:
        """For each own arc of the graph without directions, the common neighbours of its ends.

        Given some own `rows`, the counts of the others may be left at 0.
        """
        if self._triangles is not None:
            return self._triangles
        graph = self.drop_directions_and_weights()
        with graph.ranks.phase("triangles"):
            if rows is None:
                self._triangles = self.recall(
                    "triangles", lambda: self.count_common_neighbours(graph.arcs()).astype(VERTEX), _bytes_of
                )
                return self._triangles
            is_wanted = np.zeros(graph.rows.height, bool)
            is_wanted[rows] = True
            entries, counts = np.flatnonzero(graph.rows.per_entry(is_wanted)), np.zeros(len(graph.rows.indices), VERTEX)
            counts[entries] = self.count_common_neighbours(graph.arcs()[entries])
        return counts

    def find_clustering(self) -> Array:
        """For each own vertex, the share of the pairs of its neighbours that are linked."""
        rows = self.drop_directions().rows
        degrees = rows.lengths()
        return ratio(rows.reduce(np.add, self.count_triangles().astype(np.int64)), degrees * (degrees - 1))

    def count_common_neighbours(self, pairs: Array) -> Array:
        """For this rank's (m, 2) array of pairs, in the graph without directions."""
        counts = np.empty((1, len(pairs)))
        score_pairs(counting_walk(self.drop_directions_and_weights()), pairs, counts, self.budget)
        return counts[0]


def _bytes_of(values: Array) -> int:
    return values.nbytes


def counting_walk(graph: Graph) -> TwoHopWalk:
    """The walk that counts the common neighbours in an undirected graph without weights. Collective."""
    lists, channels = dict.fromkeys(("first", "last", "back"), graph.outgoing), Channels.counting(largest_degree(graph))
    return TwoHopWalk(graph, lists, {"degree": graph.degrees()}, lambda sums: [(0, sums.channels[0])], channels)


def largest_degree(graph: Graph) -> int:
    """Collective."""
    return int(graph.ranks.max(int(graph.degrees().max(initial=0))))


def two_hop_paths(graph: Graph) -> float:
    """Each counted once, whatever the directions of its arcs. Collective."""
    degrees = graph.degrees().astype(np.int64)
    return float(graph.ranks.sum(int(degrees @ (degrees - 1)))) / 2

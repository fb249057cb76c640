"""The graph that scores may look at, and what is derived from it. Nothing here can see a hidden edge."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import VERTEX, Array, ratio
from hpclp.community.layout import Layout, by_community
from hpclp.community.leaders import Leaders, find_leaders
from hpclp.community.louvain import louvain
from hpclp.engine.intersect import common_neighbours
from hpclp.graph.graph import Graph
from hpclp.mpi.memory import Budget


@dataclass(frozen=True)
class Settings:
    seed: int = defaults.SEED
    rho: float = defaults.RHO
    pivots: int | str | None = None
    max_degree: int | None = None
    labels: Array | None = None
    """A community for every vertex, to use instead of Louvain's."""


@dataclass(frozen=True, eq=False)
class Training:
    """Each property is collective the first time, and is then shared by all the indices."""

    graph: Graph
    settings: Settings
    budget: Budget

    def on(self, graph: Graph) -> "Training":
        """The same settings on other edges."""
        return replace(self, graph=graph)

    @cached_property
    def labels(self) -> Array:
        """The community of every vertex."""
        if self.settings.labels is not None:
            return self.settings.labels
        with self.graph.ranks.phase("louvain"):
            return louvain(self.graph, self.settings.rho, self.settings.seed)

    @cached_property
    def layout(self) -> Layout:
        with self.graph.ranks.phase("lists"):
            return by_community(self.graph, self.labels)

    def in_layout(self) -> "Training":
        """The same graph and communities with the vertices renumbered as in `layout`."""
        moved = Training(self.layout.graph, replace(self.settings, labels=self.layout.labels), self.budget)
        if self.has_leaders:
            vars(moved)["leaders"] = replace(self.leaders, vertex=self.layout.position[self.leaders.vertex])
        return moved

    @cached_property
    def leaders(self) -> Leaders:
        with self.graph.ranks.phase("centrality"):
            return find_leaders(self.graph, self.layout, self.settings.pivots, self.settings.seed, self.budget)

    @cached_property
    def triangles(self) -> Array:
        """For each own arc, the common neighbours of its two ends."""
        with self.graph.ranks.phase("triangles"):
            return common_neighbours(self.graph, self.graph.arcs(), self.budget).astype(VERTEX)

    def triangles_at(self, rows: Array) -> Array:
        """Like `triangles`, but perhaps 0 outside these own rows."""
        if "triangles" in vars(self):
            return self.triangles
        with self.graph.ranks.phase("triangles"):
            wanted = np.zeros(self.graph.rows.height, bool)
            wanted[rows] = True
            entries = np.flatnonzero(self.graph.rows.per_entry(wanted))
            counts = np.zeros(len(self.graph.rows.indices), VERTEX)
            counts[entries] = common_neighbours(self.graph, self.graph.arcs()[entries], self.budget)
        return counts

    @cached_property
    def vertex_triangles(self) -> Array:
        """For each own vertex."""
        return self.graph.rows.reduce(np.add, self.triangles.astype(np.int64)) // 2

    @cached_property
    def clustering(self) -> Array:
        """For each own vertex, the share of the pairs of its neighbours that are linked."""
        degrees = self.graph.rows.lengths()
        return ratio(2 * self.vertex_triangles, degrees * (degrees - 1))

    @cached_property
    def largest_degree(self) -> int:
        return int(self.graph.ranks.max(int(np.max(self.graph.rows.lengths(), initial=0))))

    @property
    def has_communities(self) -> bool:
        """Whether an index has asked for them."""
        return "labels" in vars(self)

    @property
    def has_leaders(self) -> bool:
        return "leaders" in vars(self)

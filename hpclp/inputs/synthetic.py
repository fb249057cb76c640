"""A seeded graph with communities, hubs and triangles, made in blocks of vertices that need nothing from each other.

Vertices arrive in order, one community after another, and link only to earlier ones, so no edge is made twice. Within a
community they attach as in Holme and Kim's model: to a member in proportion to its links, or to a neighbour of the last
one. A share of the links leaves the community, and favours the earliest vertices, which become the graph's hubs.
"""

import math
from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, offsets, pair_keys
from hpclp.base.hashing import hashes, salt_for, scramble
from hpclp.base.jit import i64, inlined, kernel, u64

HIGHEST_DEGREE = 1000

_BLOCK_VERTICES = 2**14
_TRIANGLE_CHANCE = 0.6
_RETURNED_SHARE = 0.2  # of the arcs of a directed graph, which also get their reverse
_ATTEMPTS = 8  # to find a new neighbour in the community, before any earlier vertex will do


@dataclass(frozen=True)
class SyntheticGraph:
    vertices: int
    degree: float
    """The mean, from 2 to half of the vertices of a side."""
    mixing: float
    """The share of links that are meant to leave their community."""
    seed: int
    two_mode: bool = False
    directed: bool = False
    weighted: bool = False
    timed: bool = False

    @property
    def left(self) -> int:
        return self.vertices // 2 if self.two_mode else 0

    @property
    def arrivals(self) -> int:
        """In a two-mode graph the vertices arrive in pairs, one on each side."""
        return self.left or self.vertices

    @property
    def blocks(self) -> int:
        return -(-self.arrivals // _BLOCK_VERTICES)

    def rows_of(self, block: int) -> Columns:
        """The (m, 2) `edges` that the vertices of a block bring, with any `weight` and `time`."""
        links = self._links(block, "generate")
        if self.two_mode:  # The new left vertex links to earlier right ones, and the new right vertex to left ones.
            links = np.concatenate([links, self._links(block, "right side")[:, ::-1]])
        if self.directed:
            is_returned = hashes(pair_keys(*links.T), salt_for(self.seed, "return")) < _RETURNED_SHARE * 2**64
            links = np.concatenate([links, links[is_returned, ::-1]])
        rows = {"edges": self._shuffled(links) + np.array([0, self.left], VERTEX)}
        if self.weighted:  # Half of the weights are 1, a quarter are 2, and so on.
            chances = (hashes(pair_keys(*links.T), salt_for(self.seed, "weight")) + 1.0) / 2**64
            rows["weight"] = np.floor(1 - np.log2(chances))
        if self.timed:
            rows["time"] = links.max(axis=1)
        return rows

    def _links(self, block: int, stream: str) -> Array:
        """From each vertex of the block to earlier ones, numbered by arrival. Past the last block there are none."""
        first = block * _BLOCK_VERTICES
        if first >= self.arrivals:
            return np.empty((0, 2), np.int64)
        arrived = np.arange(first, min(first + _BLOCK_VERTICES, self.arrivals) + 1)
        # The first vertices have too few before them, and those that follow make up for it.
        made = (arrived * np.minimum(self.degree, arrived - 1) / 2).astype(np.int64)
        edges = np.empty((made[-1] - made[0], 2), np.int64)
        salt = salt_for(self.seed, stream, block)
        _attach(first, self._community_starts(block, len(arrived) - 1), made - made[0], self.mixing, salt, edges)
        return edges + first

    def _community_starts(self, block: int, vertices: int) -> Array:
        """For each vertex of the block, the first of its community. The sizes follow a power law."""
        smallest = 2 * self.degree
        chances = 1 - np.random.PCG64([self.seed, block]).random_raw(vertices) / 2**64 * 0.99
        sizes = np.minimum(smallest / chances, max(smallest, self.arrivals / 8)).astype(np.int64)
        starts = offsets(sizes)
        return starts[np.searchsorted(starts, np.arange(vertices), side="right") - 1]

    def _shuffled(self, edges: Array) -> Array:
        """With neighbours numbered alike, the graph would be easier to partition than a real one."""
        step = next(
            step for step in range(int(0.618 * self.arrivals), self.arrivals) if math.gcd(step, self.arrivals) == 1
        )
        return (edges.astype(np.uint64) * np.uint64(step) % np.uint64(self.arrivals)).astype(VERTEX)


@inlined
def _chance(draw: int, salt: np.uint64) -> float:
    return i64(scramble(draw, salt) >> u64(11)) / 2**53


@kernel
def _attach(first: int, community: Array, made: Array, mixing: float, salt: np.uint64, edges: Array) -> None:
    """Vertex v fills `edges[made[v] : made[v + 1]]`. Vertices count from `first`, so earlier blocks' are negative."""
    draws = 0
    for vertex in range(len(community)):
        start, own, last = community[vertex], made[vertex], -1
        for filled in range(own, made[vertex + 1]):
            leaves, attempts, is_new, target = _chance(draws, salt) < mixing, 0, False, 0
            while not is_new:
                kind, pick = _chance(draws + 1, salt), _chance(draws + 2, salt)
                draws, attempts = draws + 3, attempts + 1
                if attempts > _ATTEMPTS or vertex == start:
                    target = int(pick * (first + vertex)) - first
                elif leaves and first + start > 0:
                    target = int(pick * pick * (first + start)) - first
                elif kind < _TRIANGLE_CHANCE and last >= 0 and made[last + 1] > made[last]:
                    target = edges[made[last] + int(pick * (made[last + 1] - made[last])), 1]
                    target = target if target >= start else last
                elif own > made[start]:
                    end = int(pick * 2 * (own - made[start]))
                    target = edges[made[start] + end // 2, end % 2]
                    target = target if target >= start else start + int(kind * (vertex - start))
                else:
                    target = start
                is_new = True
                for earlier in range(own, filled):
                    is_new &= edges[earlier, 1] != target
            edges[filled, 0], edges[filled, 1] = vertex, target
            last = target if target >= start else last

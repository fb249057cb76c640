"""Exact random walks from one end of a pair to the other, on a graph that is small enough to copy to every rank."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array, ratio
from hpclp.base.jit import kernel
from hpclp.engine.vector_blocks import LANES, Adjacency
from hpclp.graph.graph import Graph
from hpclp.graph.rows import grouped

_LENGTHS = (3, 4, 5)
_DAMPINGS = (0.5, 0.85, 0.99)
WALK_NAMES = [f"walk of {length}" for length in _LENGTHS] + [f"personalised pagerank {d}" for d in _DAMPINGS]


class Walks:
    """The chance of arriving at y from x, over y's degree, which is the same in both directions."""

    def __init__(self, graph: Graph, steps: int) -> None:
        whole = graph.replicated()
        self._adjacency, self._share = Adjacency(whole), ratio(1, whole.rows.lengths()).astype(np.float32)
        step = np.arange(1, steps + 1)[:, None]
        self._weights = np.hstack([step == _LENGTHS, np.power(_DAMPINGS, step)]).astype(np.float32)
        self._partition, self._has_returns = graph.partition, np.zeros(graph.vertices, bool)
        self._returns = np.zeros((graph.vertices, len(WALK_NAMES)), np.float32)

    def between(self, pairs: Array) -> tuple[Array, Array, Array]:
        """From x to y, from x back to x and from y back to y, with a row per name in WALK_NAMES. Collective.

        The returns to a vertex are found once, by its owner, on the same walks as the pairs that start there.
        """
        ranks, partition = self._partition.ranks, self._partition
        is_new = (ranks.sum(np.bincount(pairs.reshape(-1), minlength=partition.vertices)) > 0) & ~self._has_returns
        own = partition.own_vertices()[is_new[partition.own]]
        sums = self._arrivals(np.concatenate([pairs, np.column_stack([own, own])]))
        self._returns[is_new], self._has_returns[is_new] = ranks.concatenate(sums[len(pairs) :]), True
        return sums[: len(pairs)].T, self._returns[pairs[:, 0]].T, self._returns[pairs[:, 1]].T

    def _arrivals(self, pairs: Array) -> Array:
        """A row per pair. Each block of walks starts from `LANES` first ends."""
        sources, number = np.unique(pairs[:, 0], return_inverse=True)
        by_block = grouped(number // LANES, -(-len(sources) // LANES))
        sums = np.zeros((len(pairs), len(WALK_NAMES)), np.float32)
        for turn in range(by_block.height):
            starts, members = sources[turn * LANES : (turn + 1) * LANES], by_block.block(turn, turn + 1).indices
            block = np.zeros((len(self._share), LANES), np.float32)
            block[starts, np.arange(len(starts))] = self._share[starts]
            targets, lanes = pairs[members, 1], (number[members] % LANES).astype(VERTEX)
            for weights in self._weights:
                block = self._adjacency.times(block, self._share)
                _add_arrivals(block, targets, lanes, members, weights, sums)
        return sums


@kernel
def _add_arrivals(block: Array, targets: Array, lanes: Array, members: Array, weights: Array, sums: Array) -> None:
    for position in range(len(members)):
        arrived = block[targets[position], lanes[position]]
        for column in range(len(weights)):
            sums[members[position], column] += weights[column] * arrived

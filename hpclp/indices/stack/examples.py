"""What the model learns from: edges hidden inside the training graph, against non-edges, easy and hard.

Non-edges are drawn uniformly, in proportion to `pa`, and in proportion to `ra`. The first kind teaches the bottom of a
ranking and the others its top. How often a pair is drawn is thus a known function of its features, so the bias of the
sample can be taken out again exactly.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, edge_keys, key_pairs, offsets, pair_keys
from hpclp.base.bits import hashes, salt_for
from hpclp.graph.graph import Graph

FOLDS = 10


class Rates(NamedTuple):
    """How often a pair is drawn in one split: if it is hidden, and otherwise per unit of 1, `pa` and `ra`."""

    hidden: float
    uniform: float
    by_pa: float
    by_ra: float

    def prior_odds(self, pa: Array, ra: Array) -> Array:
        """What turns the odds of being hidden among the examples into those among all pairs."""
        return (self.uniform + self.by_pa * pa.astype(np.float64) + self.by_ra * ra.astype(np.float64)) / self.hidden


class Examples(NamedTuple):
    graph: Graph
    """What is left of the training graph. Their features must come from it."""
    pairs: Array
    """Those whose smaller end this rank owns, in order."""
    is_hidden: Array


def rates_for(graph: Graph, positives: int, draws: tuple[int, ...]) -> Rates:
    """The rates that give about so many hidden edges, and so many draws of each kind."""
    arcs = 2 * max(graph.edges, 1) * (1 - 1 / FOLDS)
    hidden = min(positives * FOLDS / max(graph.edges, 1), 1)
    return Rates(hidden, 2 * draws[0] / graph.vertices**2, 2 * draws[1] / arcs**2, 2 * draws[2] / arcs)


def draw_examples(graph: Graph, rates: Rates, seed: int, number: int) -> Examples:
    """Of the inner split with this number. Every ten in a row hide each edge once. Collective."""
    fold = graph.entry_hashes(salt_for(seed, "stack", number // FOLDS)) % np.uint64(FOLDS)
    hidden = fold == number % FOLDS
    inner, edges = graph.subgraph(~hidden), graph.subgraph(hidden).own_edges()
    positives = edges[_fractions(edge_keys(edges), salt_for(seed, "stack hidden", number)) < rates.hidden]
    degrees = graph.partition.whole(inner.degrees())
    drawn = [
        _in_proportion(graph, np.ones_like(degrees), rates.uniform, salt_for(seed, "stack uniform", number)),
        _in_proportion(graph, degrees, rates.by_pa, salt_for(seed, "stack pa", number)),
        _across_a_neighbour(inner, rates.by_ra, salt_for(seed, "stack ra", number)),
    ]
    keys = np.sort(edge_keys(np.concatenate(drawn)))
    pairs = key_pairs(np.sort(graph.ranks.exchange(keys, graph.partition.counts(key_pairs(keys)[:, 0]))[0]))
    can_be_link = (pairs[:, 0] < graph.space.sources.stop) & (pairs[:, 1] >= graph.space.targets.start)
    pairs = np.concatenate([positives, pairs[can_be_link & (pairs[:, 0] != pairs[:, 1]) & ~graph.has_edges(pairs)]])
    order = np.argsort(edge_keys(pairs))
    return Examples(inner, pairs[order], order < len(positives))


def _in_proportion(graph: Graph, weights: Array, rate: float, salt: np.uint64) -> Array:
    """This rank's share of pairs, each drawn `rate` times the product of its ends' weights on average."""
    bounds = offsets(weights)
    share = graph.ranks.share(round(rate * int(bounds[-1]) ** 2 / 2))
    picks = hashes(np.arange(2 * share.start, 2 * share.stop), salt) % np.uint64(max(bounds[-1], 1))
    return np.searchsorted(bounds[1:], picks.astype(np.int64), side="right").astype(VERTEX).reshape(-1, 2)


def _across_a_neighbour(graph: Graph, rate: float, salt: np.uint64) -> Array:
    """Pairs the end of an arc with a random neighbour of its start, which finds a pair `rate` times its `ra`."""
    rows, keys = graph.rows, pair_keys(*graph.arcs().T)
    arcs = np.repeat(np.arange(len(keys)), (rate / 2 + _fractions(keys, salt)).astype(np.int64))
    copy = np.arange(len(arcs)) - np.searchsorted(arcs, arcs)
    start = np.searchsorted(rows.indptr, arcs, side="right") - 1
    picks = _fractions(hashes(keys[arcs], ~salt) + copy.astype(np.uint64), salt) * rows.lengths()[start]
    return np.column_stack([rows.indices[arcs], rows.indices[rows.indptr[start] + picks.astype(np.int64)]])


def _fractions(words: Array, salt: np.uint64) -> Array:
    """Random numbers from 0 up to 1."""
    return (hashes(words, salt) >> np.uint64(11)) * 2.0**-53

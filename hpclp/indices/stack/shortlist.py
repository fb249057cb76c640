"""The pairs that the model gets to rank: all of a small graph's, and otherwise the best by a few cheap indices."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import VERTEX, Array, distinct, key_pairs, pair_keys
from hpclp.engine.all_pairs import all_candidates, block_rounds
from hpclp.engine.per_vertex import PerVertex
from hpclp.engine.rounds import Round, rounds
from hpclp.engine.search import Search
from hpclp.engine.top import Top
from hpclp.graph.rows import Rows, grouped
from hpclp.indices.index import Scorer
from hpclp.indices.stack.features import scorers_of
from hpclp.indices.stack.lanes import Adjacency
from hpclp.indices.training import Training

EVERY_PAIR_UP_TO = 2_000_000
# What each cheap index nominates, at least: in the whole graph, and for one vertex.
_LEAST_OVERALL, _LEAST_PER_VERTEX = 2**17, 20
_PER_WANTED = 2
_TWO_HOP = "ra,cn,ecn"
_LEAST_THREE_HOP_WALKS, _THREE_HOP_WALKS_PER_EDGE = 2 * 10**9, 500
# The candidates of a round are held at once, so more room than this would only make the process larger.
_ROUND_BYTES = 2**28
_BYTES_PER_PAIR = 96


def candidates(training: Training, search: Search) -> Iterator[tuple[Round | None, Array]]:
    """This rank's sorted (m, 2) arrays of pairs, each with the round that it ends. Collective."""
    graph = training.graph
    if not search.prunable or graph.non_edges <= EVERY_PAIR_UP_TO:
        yield from _every_pair(training, search)
    elif search.per_vertex:
        nominators, each = _nominators(training), max(_PER_WANTED * search.per_vertex, _LEAST_PER_VERTEX)
        for round in _rounds(training, search, len(nominators) * each):
            sources = np.sort(graph.ranks.concatenate(round.halo.vertices(round.sources)))
            yield round, _best_per_vertex(nominators, Search(search.excluded, each, sources), round)
    else:
        yield None, _best_overall(training, search)


def _room(training: Training) -> int:
    return min(training.budget.spare // 2, _ROUND_BYTES)


def _rounds(training: Training, search: Search, per_source: int) -> Iterator[Round]:
    """Deals out the sources, as many at a time as have room for their candidates."""
    graph, budget = training.graph, replace(training.budget, spare=_room(training))
    return rounds(graph, replace(search, per_vertex=per_source), budget, far=Rows.empty(graph.rows.height))


def _every_pair(training: Training, search: Search) -> Iterator[tuple[Round, Array]]:
    graph = training.graph
    height = max(min(_room(training) // (_BYTES_PER_PAIR * graph.vertices), graph.vertices // graph.ranks.size // 2), 1)
    cuts = np.append(np.arange(0, graph.vertices, height), graph.vertices)
    for round in block_rounds(graph.ranks, graph.replicated(), search, cuts):
        batches = [np.column_stack(batch[:2]) for batch in all_candidates(round, search, height * graph.vertices)]
        yield round, np.concatenate([np.empty((0, 2), VERTEX), *batches])


def _best_overall(training: Training, search: Search) -> Array:
    ranks, keys = training.graph.ranks, []
    for scorer, position in _nominators(training):
        top = Top(ranks, max(_PER_WANTED * search.top, _LEAST_OVERALL), training.budget)
        scorer.search(Search(search.excluded), {position: top})
        keys.append(pair_keys(*top.best()[0].T))
    return key_pairs(ranks.scatter(distinct(np.concatenate(keys))))


def _best_per_vertex(nominators: list[tuple[Scorer, int]], search: Search, round: Round) -> Array:
    ranks = nominators[0][0].training.graph.ranks
    nominees = _Nominees(ranks, search.per_vertex, 0, lambda *_: None)
    for scorer, position in nominators:
        scorer.search(search, {position: nominees})
    keys = distinct(nominees.keys())
    holders = round.deal.holder_of(key_pairs(keys)[:, 0])
    by_holder = grouped(holders, ranks.size)
    return key_pairs(distinct(ranks.exchange(keys[by_holder.indices], by_holder.lengths())[0]))


class _Nominees(PerVertex):
    """Keeps each source's best on the rank that found them."""

    def end_round(self, round: Round) -> None:
        pass

    def keys(self) -> Array:
        sources, rows = self.held()
        return pair_keys(rows.per_entry(sources), rows.indices)


def _nominators(training: Training) -> list[tuple[Scorer, int]]:
    """Each cheap index, as a scorer and a position in it."""
    without_hubs = replace(training, settings=replace(training.settings, max_degree=_affordable_degree(training)))
    scorers = scorers_of(training, _TWO_HOP, {"delta": (defaults.DELTA,)}) + scorers_of(without_hubs, "l3", {})
    return [(scorer, position) for scorer in scorers for position in range(len(scorer.variants))]


def _affordable_degree(training: Training) -> int:
    """The walks of three hops through vertices of at most this degree are few enough to follow."""
    graph, degrees = training.graph, training.graph.rows.lengths()
    one, other = graph.rows.per_entry(degrees), Adjacency(graph).at_neighbours(degrees)
    walks = np.zeros(training.largest_degree + 1, np.int64)
    np.add.at(walks, np.maximum(one, other), one * other)
    most = max(_LEAST_THREE_HOP_WALKS, _THREE_HOP_WALKS_PER_EDGE * graph.edges)
    return int(np.count_nonzero(np.cumsum(graph.ranks.sum(walks), dtype=float) <= most)) - 1

"""The pairs that the model gets to rank: all of a small graph's, and otherwise the best by a few cheap indices."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import Array, distinct, key_pairs, pair_keys
from hpclp.engine.all_pairs import AllPairs
from hpclp.engine.query import Assignment, Candidates, Goal, Query, Reducer
from hpclp.engine.reducers import PerVertex, Top
from hpclp.engine.vector_blocks import Adjacency
from hpclp.indices.index import Scorer
from hpclp.indices.stack.features import scorers_of
from hpclp.indices.training import Training, largest_degree

EVERY_PAIR_UP_TO = 2_000_000
# What each cheap index proposes, at least: in the whole graph, and for one vertex.
_LEAST_OVERALL, _LEAST_PER_VERTEX = 2**17, 20
_PER_WANTED = 2
_TWO_HOP = "ra,cn,ecn"
_LEAST_THREE_HOP_WALKS, _THREE_HOP_WALKS_PER_EDGE = 2 * 10**9, 500
# The candidates of a round are held at once, so more memory than this would only make the process larger.
_ROUND_BYTES = 2**28
_BYTES_PER_PAIR = 96


def search_shortlist(training: Training, query: Query, score: Callable[[Array], Array], reducer: Reducer) -> None:
    """Feeds the reducer the shortlist, scored by a collective function of (m, 2) arrays. Collective."""
    graph, ranks = training.graph, training.graph.ranks
    most = training.budget.items(_BYTES_PER_PAIR, 0.5, _ROUND_BYTES // _BYTES_PER_PAIR)

    def feed(keys: Array) -> None:
        pairs = key_pairs(keys)
        scores = score(pairs)
        with ranks.phase("reduce"):
            reducer.add(Candidates(*pairs.T.copy()), scores)

    if reducer.goal is Goal.EVERY_SCORE or graph.non_edges <= EVERY_PAIR_UP_TO:
        all_pairs, most = AllPairs(graph, query), min(most, graph.vertices**2 // ranks.size // 2)
        all_pairs.search(all_pairs.cuts(most), most, lambda pairs: [(0, score(pairs))], {0: reducer})
    elif reducer.per_source:
        cheap, each = _cheap_indices(training), max(_PER_WANTED * reducer.per_source, _LEAST_PER_VERTEX)
        sources = ranks.concatenate(query.sources + np.uint32(graph.partition.own.start))
        height = max(most // (len(cheap) * each), 1)
        for start in range(0, max(len(sources), 1), height * ranks.size):
            block, stop = sources[start : start + height * ranks.size], start + height * ranks.size
            cuts = np.append(block, sources[stop] if stop < len(sources) else graph.vertices).astype(np.int64)
            assignment = Assignment(cuts[np.arange(ranks.size + 1) * len(block) // ranks.size], np.arange(ranks.size))
            own = query.sources[np.isin(query.sources + graph.partition.own.start, block)]
            feed(_best_per_source(cheap, replace(query, sources=own), each, assignment))
            with ranks.phase("reduce"):
                reducer.end_round(assignment)
    else:
        keys = []
        for scorer, position in _cheap_indices(training):
            top = Top(ranks, max(_PER_WANTED * reducer.count, _LEAST_OVERALL))
            with top.within(training.budget):
                scorer.search(query, {position: top})
            keys.append(pair_keys(*top.gather()[0].T))
        feed(ranks.scatter(distinct(np.concatenate(keys))))


def _best_per_source(cheap: list[tuple[Scorer, int]], query: Query, each: int, assignment: Assignment) -> Array:
    """The keys of the pairs that any cheap index has among the best of a source that is assigned to this rank."""
    ranks, found = cheap[0][0].training.graph.ranks, []
    reducer = PerVertex(ranks, each, lambda *columns: found.append(pair_keys(*columns[:2])), 2**62, gathers=False)
    for scorer, position in cheap:
        scorer.search(query, {position: reducer})
    keys = distinct(np.concatenate(found))
    counts = np.diff(np.searchsorted(keys, assignment.cuts.astype(np.uint64) << np.uint64(32)))
    return distinct(ranks.exchange(keys, counts)[0])


def _cheap_indices(training: Training) -> list[tuple[Scorer, int]]:
    """Each as a scorer and a position in it."""
    settings = replace(training.settings, max_degree=_affordable_degree(training))
    scorers = scorers_of(training, "pa" if training.graph.space.left else _TWO_HOP, {"delta": (defaults.DELTA,)})
    scorers += scorers_of(Training(training.graph, settings, training.budget), "l3", {})
    return [(scorer, position) for scorer in scorers for position in range(len(scorer.variants))]


def _affordable_degree(training: Training) -> int:
    """The walks of three hops through vertices of at most this degree are few enough to follow."""
    graph = training.drop_directions_and_weights()
    degrees = graph.rows.lengths()
    one, other = graph.rows.per_entry(degrees), Adjacency(graph).at_neighbours(degrees)
    walks = np.zeros(largest_degree(graph) + 1, np.int64)
    np.add.at(walks, np.maximum(one, other), one * other)
    most = max(_LEAST_THREE_HOP_WALKS, _THREE_HOP_WALKS_PER_EDGE * graph.edges)
    return int(np.count_nonzero(np.cumsum(graph.ranks.sum(walks), dtype=float) <= most)) - 1

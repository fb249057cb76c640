"""The pairs that the model gets to rank: all of a small graph's, and otherwise the best by a few cheap indices.

The reverses of arcs join them, and so do the pairs of vertices with similar attributes. All is collective.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import VERTEX, Array, distinct, key_pairs, pair_keys
from hpclp.engine.all_pairs import AllPairs
from hpclp.engine.query import Assignment, Candidates, Goal, Query, Reducer
from hpclp.engine.reducers import PerVertex, Top
from hpclp.engine.vector_blocks import Adjacency
from hpclp.graph.kinds import with_columns
from hpclp.graph.rows import Rows
from hpclp.indices.index import Scorer
from hpclp.indices.stack.features import HALF_LIVES, decayed, discounted_three_hops, scorers_of
from hpclp.indices.stack.similarity import Similarity
from hpclp.indices.training import Training, largest_degree

EVERY_PAIR_UP_TO = 2_000_000
# Each cheap index proposes twice the pairs that are wanted, or for each vertex of a large graph half as many again.
_PER_WANTED, _PER_WANTED_IF_LARGE, _LARGE_EDGES = 2, 1.5, 100_000
_LEAST_OVERALL, _LEAST_WANTED = 2**17, 10
_SIMILAR_OVERALL = 8
_LEAST_THREE_HOP_WALKS, _THREE_HOP_WALKS_PER_EDGE = 2 * 10**9, 500
# The candidates of a round are held at once, so more memory than this would only make the process larger.
_ROUND_BYTES = 2**28
_BYTES_PER_PAIR = 96


class Shortlist:
    def __init__(self, training: Training, similarity: Similarity | None) -> None:
        self._training, self._similarity = training, similarity
        self._indices: dict[bool, list[tuple[Scorer, int]]] = {}
        """The cheap indices for a search by source, and for one of the whole graph."""

    def search(self, query: Query, score: Callable[[Array], Array], reducer: Reducer) -> None:
        """Feeds the reducer the shortlist, scored by a collective function of (m, 2) arrays."""
        graph, ranks = self._training.graph, self._training.graph.ranks
        most = self._training.budget.items(_BYTES_PER_PAIR, 0.5, _ROUND_BYTES // _BYTES_PER_PAIR)
        if reducer.goal is Goal.EVERY_SCORE or graph.non_edges <= EVERY_PAIR_UP_TO:
            all_pairs, most = AllPairs(graph, query), min(most, graph.vertices**2 // ranks.size // 2)
            all_pairs.search(all_pairs.cuts(most), most, lambda pairs: [(0, score(pairs))], {0: reducer})
            return

        def feed(keys: Array) -> None:
            pairs = key_pairs(keys)
            scores = score(pairs)
            with ranks.phase("reduce"):
                reducer.add(Candidates(*pairs.T.copy()), scores)

        if (by_source := bool(reducer.per_source)) not in self._indices:
            self._indices[by_source] = _cheap_indices(self._training, by_source)
        if not by_source:
            feed(self._best_overall(query, max(_PER_WANTED * reducer.count, _LEAST_OVERALL)))
            return
        per_wanted = _PER_WANTED_IF_LARGE if graph.edges > _LARGE_EDGES else _PER_WANTED
        each = int(per_wanted * max(reducer.per_source, _LEAST_WANTED))
        sources = ranks.concatenate(query.sources + VERTEX(graph.partition.own.start))
        height = max(most // ((len(self._indices[True]) + 1) * each), 1)
        for start in range(0, max(len(sources), 1), height * ranks.size):
            block, stop = sources[start : start + height * ranks.size], start + height * ranks.size
            cuts = np.append(block, sources[stop] if stop < len(sources) else graph.vertices).astype(np.int64)
            assignment = Assignment(cuts[np.arange(ranks.size + 1) * len(block) // ranks.size], np.arange(ranks.size))
            own = query.sources[np.isin(query.sources + graph.partition.own.start, block)]
            feed(self._best_per_source(replace(query, sources=own), each, assignment))
            with ranks.phase("reduce"):
                reducer.end_round(assignment)

    def _best_overall(self, query: Query, count: int) -> Array:
        """This rank's share of the keys of the pairs that any cheap index has among its best."""
        ranks = self._training.graph.ranks
        keys = [ranks.gather(self._other_candidates(query, _SIMILAR_OVERALL))]
        for scorer, position in self._indices[False]:
            top = Top(ranks, count)
            with top.within(self._training.budget):
                scorer.search(query, {position: top})
            keys.append(pair_keys(*top.gather()[0].T))
        return ranks.scatter(distinct(np.concatenate(keys)))

    def _best_per_source(self, query: Query, each: int, assignment: Assignment) -> Array:
        """The keys of the pairs that any cheap index has among the best of a source that is assigned to this rank."""
        ranks, found = self._training.graph.ranks, [self._other_candidates(query, each)]
        reducer = PerVertex(ranks, each, lambda *columns: found.append(pair_keys(*columns[:2])), 2**62, gathers=False)
        for scorer, position in self._indices[True]:
            scorer.search(query, {position: reducer})
        keys = distinct(np.concatenate(found))
        counts = np.diff(np.searchsorted(keys, assignment.cuts.astype(np.uint64) << np.uint64(32)))
        return distinct(ranks.exchange(keys, counts)[0])

    def _other_candidates(self, query: Query, similar: int) -> Array:
        """The keys of the reversed arcs of the query's own sources, and of their pairs with `similar` vertices."""
        graph, found = self._training.graph, [np.empty((0, 2), VERTEX)]
        sources = query.sources + VERTEX(graph.partition.own.start)
        if graph.directed:
            found.append(_first_entries(graph.incoming.rows.take(query.sources), sources, graph.vertices))
        if self._similarity is not None:
            pairs = _first_entries(self._similarity.nearest.rows.take(sources), sources, similar)
            if graph.space.left:  # a similar vertex is on the same side, so its partners are the candidates
                pairs = _first_entries(graph.replicated().rows.take(pairs[:, 1].copy()), pairs[:, 0], _SIMILAR_OVERALL)
            found.append(pairs)
        pairs = np.concatenate(found)
        if query.once:  # each pair goes from the end from which the query wants it
            turns = (pairs[:, 0] > pairs[:, 1]) & query.starts_above(pairs[:, 0]) & query.starts_above(pairs[:, 1])
            pairs = np.where(turns[:, None], pairs[:, ::-1], pairs)
        if query.targets is not None:
            pairs = pairs[query.targets[pairs[:, 1]]]
        for left_out in filter(None, (graph, query.excluded)):
            pairs = pairs[~left_out.has_edges(pairs)]
        return pair_keys(*pairs.T)


def _first_entries(rows: Rows, sources: Array, most: int) -> Array:
    """The pairs of each row's source with its first entries."""
    places = np.arange(len(rows.indices)) - rows.per_entry(rows.indptr[:-1])
    return np.column_stack([rows.per_entry(sources), rows.indices])[places < most]


def _cheap_indices(training: Training, by_source: bool) -> list[tuple[Scorer, int]]:
    """Each as a scorer and a position in it. Among the best of one vertex, `cn` and `ecn` add nothing to `ra`."""
    graph, arcs = training.graph, training.on(with_columns(training.graph))
    without_hubs = Training(arcs.graph, replace(training.settings, max_degree=_affordable_degree(arcs)), arcs.budget)
    scorers = scorers_of(arcs, "ra" if by_source else "ra,cn,ecn", delta=(defaults.DELTA,)) + scorers_of(
        without_hubs, "l3"
    )
    if graph.space.left:
        scorers += scorers_of(without_hubs, [discounted_three_hops(graph, "three hops", 1, 0.5)])
    if graph.directed:
        scorers += scorers_of(arcs, "ra", motif=("path",))
    if graph.weighted:
        scorers += scorers_of(training.on(with_columns(graph, "weight")), "ra")
    if graph.timed:
        scorers += scorers_of(training.on(decayed(graph, HALF_LIVES["fast"])), "ra,pa")
    return [(scorer, position) for scorer in scorers for position in range(len(scorer.variants))]


def _affordable_degree(training: Training) -> int | None:
    """The walks of three hops through vertices of at most this degree are few enough to follow. None if all are."""
    graph = training.drop_directions_and_weights()
    degrees = graph.rows.lengths()
    one, other = graph.rows.per_entry(degrees), Adjacency(graph).at_neighbours(degrees)
    walks = np.zeros(largest_degree(graph) + 1, np.int64)
    np.add.at(walks, np.maximum(one, other), one * other)
    most = max(_LEAST_THREE_HOP_WALKS, _THREE_HOP_WALKS_PER_EDGE * graph.edges)
    is_affordable = np.cumsum(graph.ranks.sum(walks), dtype=float) <= most
    return None if is_affordable[-1] else int(np.count_nonzero(is_affordable)) - 1

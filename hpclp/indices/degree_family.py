"""The family of scores of the two degrees alone. Every pair has one, but no search visits them all."""

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np

from hpclp.base.arrays import VERTEX, Array, distinct
from hpclp.engine.best_few import Scored
from hpclp.engine.by_degree import Classes, count_by_degree, take_by_degree
from hpclp.engine.rounds import Round, rounds
from hpclp.engine.search import UNNAMED, Candidates, Reducer, Search
from hpclp.engine.walk import Neighbourhood, Sums
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Rows, grouped
from hpclp.indices.index import registers
from hpclp.indices.walking import BATCH, WalkScorer, view_of


class DegreeScorer(WalkScorer):
    """The score is w(k(x))·w(k(y)). A formula turns an array of degrees into w, which may not be negative."""

    takes_max_degree = False

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        return 4.0 * graph.edges  # m edges allow fewer than 2√m distinct degrees, so there are few pairs of those

    @classmethod
    def most_candidates(cls, graph: Graph) -> int:
        return graph.non_edges

    def score_pairs(self, pairs: Array) -> Array:
        return np.array([self._scores(position, pairs) for position in range(len(self.variants))])

    def search(self, search: Search, reducers: Mapping[int, Reducer]) -> None:
        graph = self.training.graph
        singled_out = None if search.singled_out is None else search.singled_out.replicated().rows
        for position, reducer in reducers.items():
            if reducer.only_counts or not search.prunable:
                self._count_all(position, search, reducer)
                continue
            classes = self._classes(position)
            for round in rounds(graph, search, self.training.budget, far=Rows.empty(graph.rows.height)):
                if singled_out is None:
                    self._take_best(classes, search, reducer, round)
                else:
                    self._count_best(classes, search, reducer, round, singled_out)
                with graph.ranks.phase("reduce"):
                    reducer.end_round(round)

    @cached_property
    def _degrees(self) -> Array:
        with self.training.graph.ranks.phase("labels"):
            return self.training.graph.partition.whole(self.training.graph.degrees())

    @cached_property
    def _weights(self) -> list[Array]:
        """For each variant, the weight of each degree."""
        degrees = np.arange(self.training.largest_degree + 1.0)
        return [variant.index.formula(degrees, *variant.arguments) for variant in self.variants]

    def _classes(self, position: int) -> Classes:
        table = self._weights[position]
        rising = distinct(table[distinct(self._degrees)])
        of_vertex = (len(rising) - 1 - np.searchsorted(rising, table)).astype(VERTEX)[self._degrees]
        return Classes(rising[::-1].copy(), grouped(of_vertex, len(rising)), of_vertex)

    def _scores(self, position: int, pairs: Array) -> Array:
        one, other = self._weights[position][self._degrees[pairs.T]]
        return one * other

    def _count_all(self, position: int, search: Search, reducer: Reducer) -> None:
        """Counts all the pairs between each two classes at once, and then takes back those that are no candidates."""
        graph, classes = self.training.graph, self._classes(position)
        weights, sizes = classes.weights, classes.members.lengths()
        for kind in range(graph.ranks.rank, len(weights), graph.ranks.size):
            counts = sizes[kind] * sizes[kind:]
            counts[0] = sizes[kind] * (sizes[kind] - 1) // 2
            reducer.add(UNNAMED._replace(counts=counts), weights[kind] * weights[kind:])
        left_out = [graph.share_of_edges()]
        if search.excluded is not None:
            excluded = search.excluded.share_of_edges()
            left_out.append(excluded[~graph.has_edges(excluded)])
        for pairs in left_out:
            for batch in np.split(pairs, range(BATCH, len(pairs), BATCH)):
                reducer.add(UNNAMED._replace(counts=np.full(len(batch), -1)), self._scores(position, batch))

    def _take_best(self, classes: Classes, search: Search, reducer: Reducer, round: Round) -> None:
        graph, view = self.training.graph, _named_view(round, search)
        ignored, out = np.zeros(graph.vertices, np.uint8), Scored.with_room(BATCH + graph.vertices)
        most = graph.vertices if search.keep_ties else search.per_vertex or graph.vertices
        enough = BATCH if search.per_vertex else BATCH // 64  # short batches let the floor rise

        def step(start: int) -> tuple[int, int]:
            floor = reducer.floor(int(view.sources[start]))
            return take_by_degree(view, classes, floor, most, ignored, out, enough, start)

        for filled in self._batches(round, step):
            with graph.ranks.phase("reduce"):
                reducer.add(Candidates(out.source[:filled], out.target[:filled]), out.score[:filled])

    def _count_best(self, classes: Classes, search: Search, reducer: Reducer, round: Round, singled_out: Rows) -> None:
        graph, view = self.training.graph, _named_view(round, search)
        marks, absent = np.zeros(graph.vertices, np.uint8), np.zeros(len(classes.weights), np.int64)
        out = Sums.with_room(BATCH + graph.vertices, 1)
        step = partial(count_by_degree, view, classes, singled_out, search.per_vertex, marks, absent, out, BATCH)
        for filled in self._batches(round, step):
            with graph.ranks.phase("reduce"):
                candidates = Candidates(out.source[:filled], out.target[:filled], out.copies[:filled])
                reducer.add(candidates, out.numbers[2, :filled])


def _named_view(round: Round, search: Search) -> Neighbourhood:
    """The round in vertices instead of slots, since targets come from the whole graph."""
    named = round.halo.vertices
    near, excluded = (rows._replace(indices=named(rows.indices)) for rows in (round.near, round.excluded))
    return view_of(round, search)._replace(sources=named(round.sources), near=near, excluded=excluded)


@registers(DegreeScorer)
def pa(k: Array) -> Array:
    """Preferential attachment, k(x)·k(y). An index that does no better than this has learned only who is popular."""
    return k

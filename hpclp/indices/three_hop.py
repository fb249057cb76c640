"""The family of weighted walks of two and three hops: local path and L3."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.engine.intersect import by_larger_end
from hpclp.engine.last_place import feed
from hpclp.engine.rounds import Round, pair_rounds, rounds, sums_over_neighbours
from hpclp.engine.search import ABOVE_ZERO, Reducer, Search
from hpclp.engine.three_hop import Cut, three_hop_sums, walk_three_hops
from hpclp.engine.walk import Scratch, Sums, Terms
from hpclp.graph.graph import Graph
from hpclp.graph.halo import Halo
from hpclp.indices.index import registers
from hpclp.indices.walking import BATCH, WalkScorer, candidates_of, view_of


class Walks(NamedTuple):
    """The score `two` × Σ w(z) over the walks x–z–y, plus `three` × Σ w(u)·w(v) over x–u–v–y. None may be negative."""

    weight: Any
    """w for each of the degrees that the formula was given, or one number for all."""
    two: float
    three: float


class _Pass(NamedTuple):
    """One walk, and the variants that its sums serve, by position."""

    weight: Array
    served: dict[int, Walks]


class ThreeHopScorer(WalkScorer):
    """A formula turns an array of degrees, and its parameter if it has one, into `Walks`."""

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        """However many walks there are, the third step reads no list twice for one source."""
        two = sums_over_neighbours(graph.partition, graph.rows, graph.degrees())
        three = np.minimum(sums_over_neighbours(graph.partition, graph.rows, two), 2 * graph.edges)
        return graph.ranks.sum(int((two + three).sum())) / 2

    def score_pairs(self, pairs: Array) -> Array:
        graph, scores = self.training.graph, np.empty((len(self.variants), len(pairs)))
        passes = self._passes(range(len(self.variants)))
        for round in pair_rounds(graph.partition, graph.rows, pairs, self.training.budget, hops=2):
            for walk in passes:
                terms, sums = self._terms(walk, round.halo), np.empty((2, len(round.pairs)))
                with graph.ranks.phase("walk"):
                    groups, others = by_larger_end(round.pairs, terms.degree)
                    three_hop_sums(groups, others, round.rows, terms, Scratch.for_round(round.halo.size, 1), sums)
                for position, walks in walk.served.items():
                    scores[position, round.span] = _scores(walks, sums)
            del round  # before the next one's lists arrive
        return scores

    def search(self, search: Search, reducers: Mapping[int, Reducer]) -> None:
        graph, passes = self.training.graph, self._passes(reducers)
        for round in rounds(graph, search, self.training.budget, far=self._onward(graph.rows), hops=3):
            for walk in passes:
                self._walk(walk, search, reducers, round)
            with graph.ranks.phase("reduce"):
                for reducer in reducers.values():
                    reducer.end_round(round)
            del round

    def _walk(self, walk: _Pass, search: Search, reducers: Mapping[int, Reducer], round: Round) -> None:
        view, terms = view_of(round, search), self._terms(walk, round.halo)
        scratch, out = Scratch.for_round(round.halo.size, 2), Sums.with_room(BATCH + round.halo.size, 2)
        enough = BATCH // 64 if search.prunable and not search.per_vertex else BATCH  # short batches let the floor rise

        def step(start: int) -> tuple[int, int]:
            cut = Cut(1.0, 1.0, ABOVE_ZERO)
            if search.prunable and len(walk.served) == 1:
                ((position, walks),) = walk.served.items()
                floor = reducers[position].floor(int(round.halo.vertices(round.sources[start : start + 1])[0]))
                cut = Cut(float(walks.two), float(walks.three), floor)
            return walk_three_hops(view, terms, scratch, cut, out, enough, start)

        for filled in self._batches(round, step):
            with self.training.graph.ranks.phase("reduce"):
                candidates = candidates_of(round, out, filled)
                for position, walks in walk.served.items():
                    feed(reducers[position], search, candidates, _scores(walks, out.numbers[2:, :filled]))

    def _passes(self, positions: Iterable[int]) -> list[_Pass]:
        """Variants with the same weights share a walk, so a sweep over ε takes one."""
        degrees, limit = np.arange(self.training.largest_degree + 1.0), self.training.settings.max_degree
        passes: dict[bytes, _Pass] = {}
        for position in positions:
            variant = self.variants[position]
            walks = variant.index.formula(np.maximum(degrees, 1), *variant.arguments)
            weight = np.where(degrees <= (limit or np.inf), walks.weight, 0.0)
            passes.setdefault(weight.tobytes(), _Pass(weight, {})).served[position] = walks
        return list(passes.values())

    def _terms(self, walk: _Pass, halo: Halo) -> Terms:
        with self.training.graph.ranks.phase("labels"):
            degree = halo.values(self.training.graph.degrees())
        return Terms(
            degree, np.empty(0, VERTEX), np.empty(0), walk.weight.reshape(-1, 1), np.ones((2, 2)), (False,) * 2
        )


def _scores(walks: Walks, sums: Array) -> Array:
    return walks.two * sums[0] + walks.three * sums[1]


@registers(ThreeHopScorer, "epsilon")
def lp(k: Array, epsilon: float) -> Walks:
    """Local path, A² + εA³: walks of three hops break the many ties among the counts of common neighbours."""
    return Walks(1.0, two=1.0, three=epsilon)


@registers(ThreeHopScorer)
def l3(k: Array) -> Walks:
    """Only walks of three hops, discounted for hubs: x links to what the vertices that resemble it link to."""
    return Walks(1 / np.sqrt(k), two=0.0, three=1.0)

"""The family of sums over common neighbours: the four supersteps, driven for the local indices and for ECN."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.jit import address_of
from hpclp.engine.best_few import Scored
from hpclp.engine.ceilings import find_ceilings
from hpclp.engine.intersect import pair_sums
from hpclp.engine.locality import clustered
from hpclp.engine.pruned_walk import Goal, Workspace, walk_best
from hpclp.engine.rounds import Round, pair_rounds, rounds
from hpclp.engine.search import Reducer, Search
from hpclp.engine.thrift import THRIFT
from hpclp.engine.top import Top
from hpclp.engine.walk import Neighbourhood, Scratch, Sums, Terms, walk_all
from hpclp.graph.graph import Graph
from hpclp.graph.halo import Halo, halo_of
from hpclp.graph.rows import NO_VALUES, Rows, look_up
from hpclp.indices.walking import BATCH, WalkScorer, candidates_of, view_of

# Rank counts look up large tables, and gain from bringing each into the cache seldom.
_COUNTED_BATCH = 2**17
# One source in this many takes part in the rehearsal of a search for the top.
_REHEARSED = 32
_LEAST_PATHS_PER_ARC = 8  # below this, ceilings cost more than they save


@dataclass(frozen=True)
class Pass:
    """One walk, and the variants that its sums serve."""

    near: Rows
    far: Rows
    """The own lists as the first and the second step of a path."""
    terms: Callable[[Halo], Terms]
    """Superstep 1: brings in the degrees and labels of a halo."""
    scores: Callable[[Array], Iterator[tuple[int, Array]]]
    """From a column of degrees and sums per pair, to each variant's position and scores."""
    divisor: Callable[..., float] | None = None
    """Of a pass that serves one variant."""


class Around(NamedTuple):
    """The only lists that a small job reads: those of this rank's `vertices`, and perhaps of their neighbours."""

    vertices: Array
    with_neighbours: bool


class TwoHopScorer(WalkScorer):
    @abstractmethod
    def passes(self, positions: Sequence[int], around: Around | None = None) -> Iterator[Pass]:
        """As few walks as serve the variants at these positions."""

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        return two_hop_paths(graph)

    def score_pairs(self, pairs: Array) -> Array:
        graph, scores = self.training.graph, np.empty((len(self.variants), len(pairs)))
        for walk in self.passes(range(len(self.variants)), Around(pairs.reshape(-1), with_neighbours=False)):
            for round in pair_rounds(graph.partition, walk.near, pairs, self.training.budget):
                terms = self._terms(walk, round.halo)
                with graph.ranks.phase("walk"):
                    numbers = pair_sums(round.pairs, round.rows, terms)
                with graph.ranks.phase("reduce"):
                    for start in range(0, len(round.pairs), BATCH):
                        for position, row in walk.scores(numbers[:, start : start + BATCH]):
                            scores[position, round.span][start : start + BATCH] = row
        return scores

    def search(self, search: Search, reducers: Mapping[int, Reducer]) -> None:
        if not search.prunable:
            for walk in self.passes(list(reducers)):
                for round in rounds(
                    self.training.graph, search, self.training.budget, near=walk.near, far=self._onward(walk.far)
                ):
                    self._walk_all(walk, search, reducers, round)
                    del round  # before the next one's lists arrive
            return
        around = None if search.sources is None else Around(search.sources, with_neighbours=True)
        for position, reducer in reducers.items():
            (walk,) = self.passes([position], around)
            if search.per_vertex:
                self._search_best(walk, search, reducer)
            else:
                self._search_top(walk, search, reducer)

    def _walk_all(self, walk: Pass, search: Search, reducers: Mapping[int, Reducer], round: Round) -> None:
        view, terms = view_of(round, search), self._terms(walk, round.halo)
        channels = len(terms.central)
        batch = min(_COUNTED_BATCH, self.training.budget.spare // (64 * (8 + channels)) + 1)
        scratch, out = Scratch.for_round(round.halo.size, channels), Sums.with_room(batch + round.halo.size, channels)
        recent = np.zeros((2 * len(terms.weight), 3), VERTEX)
        for filled in self._batches(round, partial(walk_all, view, terms, scratch, recent, out, batch)):
            with self.training.graph.ranks.phase("reduce"):
                candidates = candidates_of(round, out, filled)._replace(counts=out.copies[:filled])
                for position, scores in walk.scores(out.numbers[:, :filled]):
                    reducers[position].add(candidates, scores)

    def _search_top(self, walk: Pass, search: Search, reducer: Reducer) -> None:
        """Both ends of a pair that reaches the floor have a ceiling that does, so the other vertices can go.

        The higher the floor, the more go. So a rehearsal from a sample of the sources guesses the final floor.
        """
        graph, ranks = self.training.graph, self.training.graph.ranks
        if two_hop_paths(graph) < 2 * _LEAST_PATHS_PER_ARC * graph.edges:
            self._search_best(walk, search, reducer)
            return
        halo = halo_of(graph.partition, graph.partition.own_vertices(), walk.near.indices)
        terms = self._terms(walk, halo)
        with ranks.phase("labels"):
            near, ceilings = halo.renumbered(walk.near), np.empty(graph.rows.height, np.int64)
            sources = halo.slots(graph.partition.own_vertices())
            find_ceilings(sources, near, terms, _greatest_values(walk, halo), _address(walk), ceilings)
            everyones = halo.values(ceilings)

        def search_above_floor() -> None:
            with ranks.phase("lists"):
                far = self._onward(walk.far, look_up(everyones >= reducer.floor(), near.indices))
            chosen = np.flatnonzero(ceilings >= reducer.floor()).astype(VERTEX)
            self._search_best(walk, search, reducer, far, chosen)

        if isinstance(reducer, Top):
            rehearsal = reducer.rehearsal(1 / _REHEARSED)
            sample = np.arange(0, graph.rows.height, _REHEARSED, dtype=VERTEX)
            self._search_best(walk, search, rehearsal, chosen=sample, sifts=True)
            reducer.guess_floor(rehearsal)
            search_above_floor()
            if not reducer.retract_guess():
                return
        search_above_floor()

    def _search_best(
        self,
        walk: Pass,
        search: Search,
        reducer: Reducer,
        far: Rows | None = None,
        chosen: Array | None = None,
        sifts: bool = False,
    ) -> None:
        graph, budget = self.training.graph, self.training.budget
        far, keep = self._onward(walk.far) if far is None else far, min(search.per_vertex, graph.vertices)
        clusters = keep > 0 and 2 * two_hop_paths(graph) >= THRIFT.paths_to_cluster
        for round in rounds(graph, search, budget, near=walk.near, far=far, chosen=chosen):
            terms = self._terms(walk, round.halo)
            if clusters and round.halo.size > THRIFT.cached_slots:
                with graph.ranks.phase("lists"):
                    round = clustered(round, terms)
            goal = Goal(0, keep, search.keep_ties, sifts, _address(walk), _greatest_values(walk, round.halo), THRIFT)
            self._walk_best(view_of(round, search), terms, goal, reducer, round)
            del terms, goal
            with graph.ranks.phase("reduce"):
                reducer.end_round(round)
            del round  # before the next one's lists arrive

    def _walk_best(self, view: Neighbourhood, terms: Terms, goal: Goal, reducer: Reducer, round: Round) -> None:
        space, out = Workspace.for_round(view, terms, THRIFT), Scored.with_room(BATCH + round.halo.size)
        enough = BATCH if goal.keep else BATCH // 8  # short batches let the floor rise

        def step(start: int) -> tuple[int, int]:
            floor = reducer.floor(int(round.halo.vertices(round.sources[start : start + 1])[0]))
            return walk_best(view, terms, goal._replace(floor=floor), space, out, enough, start)

        for filled in self._batches(round, step):
            with self.training.graph.ranks.phase("reduce"):
                reducer.add(candidates_of(round, out, filled)._replace(are_best=True), out.score[:filled])

    def _terms(self, walk: Pass, halo: Halo) -> Terms:
        with self.training.graph.ranks.phase("labels"):
            return walk.terms(halo)


def two_hop_paths(graph: Graph) -> float:
    degrees = graph.rows.lengths()
    return float(graph.ranks.sum(int(degrees @ (degrees - 1)))) / 2


def _address(walk: Pass) -> int:
    return 0 if walk.divisor is None else address_of(walk.divisor, 3)


def _greatest_values(walk: Pass, halo: Halo) -> Array:
    if walk.far.values is NO_VALUES:
        return NO_VALUES
    return halo.values(walk.far.reduce(np.maximum, walk.far.values))

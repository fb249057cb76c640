"""The family of indices that also look at the edges among the common neighbours: CAR and NCC."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, ratio
from hpclp.engine.circle import CHANNELS, Members, circle_sums, walk_circles
from hpclp.engine.intersect import by_larger_end
from hpclp.engine.last_place import feed
from hpclp.engine.rounds import Round, pair_rounds, rounds, sums_over_neighbours
from hpclp.engine.search import Reducer, Search
from hpclp.engine.walk import Scratch, Sums
from hpclp.graph.graph import Graph
from hpclp.graph.halo import Halo
from hpclp.indices.index import registers
from hpclp.indices.training import Training
from hpclp.indices.two_hop import two_hop_paths
from hpclp.indices.walking import BATCH, WalkScorer, candidates_of, view_of


class Circle(NamedTuple):
    """For each pair of a batch."""

    size: Array
    """|Λ|"""
    members: Array
    """Σ a(z) over Λ"""
    links: Array
    """Σ a(z)·b(v) over the linked z and v in Λ, in both orders"""
    ends: Array
    """b(x) + b(y)"""


class Recipe(NamedTuple):
    a: Array
    b: Array
    """A value for each own vertex."""
    score: Callable[[Circle], Array]
    """It must be 0 without a common neighbour, and never negative."""


class CircleScorer(WalkScorer):
    """A formula turns the `Training`, and its parameter if it has one, into a `Recipe`. It is collective."""

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        return two_hop_paths(graph)

    def score_pairs(self, pairs: Array) -> Array:
        graph, recipes, scores = self.training.graph, self._recipes, np.empty((len(self.variants), len(pairs)))
        for round in pair_rounds(graph.partition, graph.rows, pairs, self.training.budget, hops=2):
            groups, others = by_larger_end(round.pairs, round.rows.lengths())
            marks, common = np.zeros((2, round.halo.size), bool), np.empty(round.halo.size, VERTEX)
            for position, recipe in enumerate(recipes):
                members, sums = self._members(recipe, round.halo), np.empty((CHANNELS, len(others)))
                with graph.ranks.phase("walk"):
                    circle_sums(groups, others, round.rows, members, marks, common, sums)
                scores[position, round.span] = _scores(recipe, members, round.pairs[:, 0], round.pairs[:, 1], sums)
            del round  # before the next one's lists arrive
        return scores

    def search(self, search: Search, reducers: Mapping[int, Reducer]) -> None:
        graph, recipes = self.training.graph, self._recipes
        for round in rounds(graph, search, self.training.budget, far=self._onward(graph.rows)):
            for position, reducer in reducers.items():
                self._walk(recipes[position], search, reducer, round)
                with graph.ranks.phase("reduce"):
                    reducer.end_round(round)
            del round

    @cached_property
    def _recipes(self) -> list[Recipe]:
        return [variant.index.formula(self.training, *variant.arguments) for variant in self.variants]

    def _walk(self, recipe: Recipe, search: Search, reducer: Reducer, round: Round) -> None:
        members, slots = self._members(recipe, round.halo), round.halo.size
        scratch, out = Scratch.for_round(slots, CHANNELS), Sums.with_room(BATCH + slots, CHANNELS)
        step = partial(walk_circles, view_of(round, search), members, scratch, np.zeros((2, slots), bool), out, BATCH)
        for filled in self._batches(round, step):
            with self.training.graph.ranks.phase("reduce"):
                scores = _scores(recipe, members, out.source[:filled], out.target[:filled], out.numbers[2:, :filled])
                feed(reducer, search, candidates_of(round, out, filled), scores)

    def _members(self, recipe: Recipe, halo: Halo) -> Members:
        graph = self.training.graph
        with graph.ranks.phase("labels"):
            admitted = graph.degrees() <= (self.training.settings.max_degree or np.inf)
            return Members(halo.values(recipe.a), halo.values(recipe.b), halo.values(admitted))


def _scores(recipe: Recipe, members: Members, sources: Array, targets: Array, sums: Array) -> Array:
    return recipe.score(Circle(sums[0], sums[1], sums[2], members.b[sources] + members.b[targets]))


@registers(CircleScorer)
def car(training: Training) -> Recipe:
    """The common neighbours, times the edges among them: they count for more when they form a community."""
    ones = np.ones(training.graph.rows.height)
    return Recipe(ones, ones, lambda circle: circle.size * circle.links / 2)


@registers(CircleScorer)
def ncc(training: Training) -> Recipe:
    """For each common neighbour, the share of the weight around it that lies on the pair or on its circle."""
    graph = training.graph
    weight = ratio(1, graph.degrees()) + training.clustering
    around = sums_over_neighbours(graph.partition, graph.rows, weight)
    return Recipe(ratio(1, around), weight, lambda circle: circle.members * circle.ends + circle.links)

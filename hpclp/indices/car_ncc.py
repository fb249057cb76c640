"""CAR and NCC, which also look at the edges among a pair's common neighbours."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array, ratio
from hpclp.engine.local_community import CommunitySums, LocalCommunityWalk
from hpclp.engine.query import Query
from hpclp.graph.graph import Graph
from hpclp.graph.halo import sums_over_neighbours
from hpclp.indices.index import WalkScorer, index_of
from hpclp.indices.training import Training
from hpclp.indices.two_hop import TwoHopScorer


class CommunityFormula(NamedTuple):
    a: Array
    b: Array
    """The values of the own vertices that `CommunitySums` are made of."""
    score: Callable[[CommunitySums], Array]
    """It must be 0 without a common neighbour, and never negative."""


class LocalCommunityScorer(WalkScorer):
    """An index is a collective function from the `Training`, and any parameter, to a `CommunityFormula`."""

    needs_common_neighbour = True

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        return TwoHopScorer.search_work(graph)

    def walks(self, positions: Sequence[int], near: Array | Query) -> Iterator[tuple[list[int], LocalCommunityWalk]]:
        graph = self.training.drop_directions_and_weights()
        onward = self.without_hubs(graph.outgoing, graph.degrees())
        for position in positions:
            a, b, score = self.variants[position].index.formula(self.training, *self.variants[position].arguments)
            lists = {"first": graph.outgoing, "middle": onward, "last": onward}
            vertices, scores = {"degree": graph.degrees(), "a": a, "b": b}, partial(_scores, position, score)
            yield [position], LocalCommunityWalk(self.training.graph, lists, vertices, scores)


def _scores(position: int, score: Callable[[CommunitySums], Array], sums: CommunitySums) -> Iterator[tuple[int, Array]]:
    yield position, score(sums)


@index_of(LocalCommunityScorer)
def car(training: Training) -> CommunityFormula:
    """The common neighbours, times the edges among them: they count for more when they form a community."""
    ones = np.ones(training.graph.rows.height)
    return CommunityFormula(ones, ones, lambda common: common.size * common.links / 2)


@index_of(LocalCommunityScorer)
def ncc(training: Training) -> CommunityFormula:
    """For each common neighbour, the share of the weight around it that lies on the pair or on other common ones."""
    graph = training.drop_directions()
    weight = ratio(1, graph.degrees()) + training.find_clustering()
    around = sums_over_neighbours(graph.partition, graph.rows, weight)
    return CommunityFormula(ratio(1, around), weight, lambda common: common.members * common.ends + common.links)

"""CAR and NCC, which also look at the edges among a pair's common neighbours."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array, ratio
from hpclp.base.jit import kernel
from hpclp.engine.local_community import LocalCommunityWalk
from hpclp.engine.query import Query
from hpclp.engine.walk import Scores
from hpclp.graph.graph import Graph
from hpclp.graph.halo import sums_over_neighbours
from hpclp.indices.index import WalkScorer, index_of
from hpclp.indices.training import Training
from hpclp.indices.two_hop import TwoHopScorer


class CommunityFormula(NamedTuple):
    a: Array
    b: Array
    """The values of the own vertices that the sums are made of. None may be negative."""
    score: Callable[..., Any]
    """A kernel of the four sums that `LocalCommunityWalk.formula` describes, for numbers and for arrays.

    It must be 0 without a common neighbour, and never fall as a sum grows.
    """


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
            lists = {"first": graph.outgoing, "middle": onward, "last": onward, "back": graph.outgoing}
            vertices, scores = {"degree": graph.degrees(), "a": a, "b": b}, partial(Scores.of, position=position)
            yield [position], LocalCommunityWalk(self.training.graph, lists, vertices, scores, score)


@index_of(LocalCommunityScorer)
def car(training: Training) -> CommunityFormula:
    """The common neighbours, times the edges among them: they count for more when they form a community."""
    ones = np.ones(training.graph.rows.height)
    return CommunityFormula(ones, ones, _car_score)


@kernel
def _car_score(size: Any, members: Any, links: Any, ends: Any) -> Any:
    return size * links / 2


@index_of(LocalCommunityScorer)
def ncc(training: Training) -> CommunityFormula:
    """For each common neighbour, the share of the weight around it that lies on the pair or on other common ones."""
    graph = training.drop_directions()
    weight = ratio(1, graph.degrees()) + training.find_clustering()
    around = sums_over_neighbours(graph.partition, graph.rows, weight)
    return CommunityFormula(ratio(1, around), weight, _ncc_score)


@kernel
def _ncc_score(size: Any, members: Any, links: Any, ends: Any) -> Any:
    return members * ends + links

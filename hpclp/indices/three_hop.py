"""The indices that sum over walks of three hops, and perhaps of two: local path and L3."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.engine.query import Query
from hpclp.engine.three_hop import ThreeHopWalk
from hpclp.engine.walk import Scores
from hpclp.graph.graph import Graph
from hpclp.graph.halo import sums_over_neighbours
from hpclp.indices.index import WalkScorer, index_of


class WalkFormula(NamedTuple):
    """The score `two` × Σ w(z) over the walks x–z–y, plus `three` × Σ w(u)·w(v) over x–u–v–y. None may be negative."""

    w: Callable[[Array], Array]
    """From the strengths of vertices, which are their degrees unless the edges have weights."""
    two: float
    three: float
    turns_back: bool = False
    """With directions, whether the walks are x → u ← v → y, instead of following the arcs."""


class ThreeHopScorer(WalkScorer):
    """An index is a function from its parameter, if it has one, to a `WalkFormula`."""

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        """However many walks there are, the third hop reads no list twice for one source."""
        two = sum(sums_over_neighbours(graph.partition, lists.rows, graph.rows.lengths()) for lists in graph.all_lists)
        three = np.minimum(sums_over_neighbours(graph.partition, graph.rows, two), 2 * graph.edges)  # type: ignore[arg-type]
        return graph.ranks.sum(int((two + three).sum())) / (1 if graph.directed else 2)

    def walks(self, positions: Sequence[int], near: Array | Query) -> Iterator[tuple[Sequence[int], ThreeHopWalk]]:
        graph, degrees = self.training.graph, self.training.graph.degrees()
        is_allowed = degrees <= (self.training.settings.max_degree or np.inf)
        for position in positions:
            w, two, three, turns_back = self.variants[position].index.formula(*self.variants[position].arguments)
            last = self.without_hubs(graph.outgoing, degrees)
            middle = self.without_hubs(graph.incoming, degrees) if turns_back and graph.directed else last
            vertices = {"degree": degrees}
            for name, lists in (("first_weight", graph.incoming), ("second_weight", graph.outgoing)):
                strength = lists.weight_sums()
                vertices[name] = w(np.where(strength > 0, strength, 1)) * is_allowed
            hops = {"first": graph.outgoing, "middle": middle, "last": last, "back": graph.incoming}
            scores = partial(Scores.of, position=position)
            yield [position], ThreeHopWalk(graph, hops, vertices, scores, float(two), float(three))


@index_of(ThreeHopScorer, "epsilon", uses_weights=True)
def lp(epsilon: float) -> WalkFormula:
    """Local path, A² + εA³: walks of three hops break the many ties among the counts of common neighbours."""
    return WalkFormula(np.ones_like, two=1.0, three=epsilon)


@index_of(ThreeHopScorer, uses_weights=True)
def l3() -> WalkFormula:
    """Only walks of three hops, discounted for hubs: x links to what the vertices that resemble it link to."""
    return WalkFormula(lambda strength: 1 / np.sqrt(strength), two=0.0, three=1.0, turns_back=True)

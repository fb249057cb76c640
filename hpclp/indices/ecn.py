"""The effective-common-neighbour index. Each of a path's two edges brings a term, which depends on its triangles."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from hpclp.base.arrays import VERTEX, Array, distinct
from hpclp.engine.query import Query
from hpclp.engine.two_hop import Channels, MergedSums, PairSums, TwoHopWalk
from hpclp.graph.halo import private_halo, values_at
from hpclp.graph.rows import Lists
from hpclp.indices.index import index_of
from hpclp.indices.training import largest_degree
from hpclp.indices.two_hop import TwoHopScorer

# A job on less than one vertex in this many counts only the triangles that it needs.
_FEW = 16


class EdgeTermScorer(TwoHopScorer):
    """Sums f(triangles on x–z, k(z)) + f(triangles on y–z, k(z)) over the common neighbours z."""

    def walks(self, positions: Sequence[int], near: Array | Query) -> Iterator[tuple[Sequence[int], TwoHopWalk]]:
        graph, triangles = self.training.drop_directions_and_weights(), self._count_triangles(near)
        rows, degrees, limit = graph.rows, graph.degrees(), self.training.settings.max_degree
        channels = Channels.counting(largest_degree(graph))._replace(adds_weights=True)
        channels.weight[(limit or len(channels.weight)) + 1 :] = 0
        for position in positions:
            with graph.ranks.phase("labels"):
                variant, beyond = self.variants[position], values_at(graph.partition, degrees, rows.indices)
                towards = Lists(rows, {"weight": variant.index.formula(triangles, beyond, *variant.arguments)})
                onward = variant.index.formula(triangles, rows.per_entry(degrees), *variant.arguments)
                lists = {"first": towards, "last": self.without_hubs(Lists(rows, {"weight": onward}), degrees)}
                vertices = {"degree": degrees, "greatest_weight": rows.reduce(np.maximum, onward)}
            scores = partial(_scores, position)
            yield [position], TwoHopWalk(self.training.graph, lists | {"back": towards}, vertices, scores, channels)

    def _count_triangles(self, near: Array | Query) -> Array:
        """A small job reads only the lists of its pairs' ends, or of its sources and their neighbours."""
        graph = self.training.drop_directions()
        if graph.ranks.sum(len(near.sources) if isinstance(near, Query) else near.size) * _FEW > graph.vertices:
            return self.training.count_triangles()
        if isinstance(near, Query):
            named = [near.sources + VERTEX(graph.partition.own.start), graph.rows.take(near.sources).indices]
        else:
            named = [np.ascontiguousarray(near, VERTEX).reshape(-1)]
        return self.training.count_triangles(distinct(private_halo(graph.partition, *named).sends.sent))


def _scores(position: int, sums: PairSums | MergedSums) -> Iterator[tuple[int, Array]]:
    yield position, sums.channels[0]


@index_of(EdgeTermScorer, "delta")
def ecn(triangles: Array, kz: Array, delta: float) -> Array:
    """The share of z's edges that lead to the path's end in one or two steps, to the power δ."""
    share = (triangles + 1.0) / kz
    return np.power(share, delta, out=share)

"""The effective-common-neighbour index. A path's two arcs each bring a term, which depends on the arc's triangles."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from hpclp.base.arrays import Array, distinct
from hpclp.engine.walk import Terms
from hpclp.graph.halo import halo_of
from hpclp.graph.rows import look_up
from hpclp.indices.index import registers
from hpclp.indices.two_hop import Around, Pass, TwoHopScorer

# A job on less than one vertex in this many counts only the triangles that it needs.
_FEW = 16


class ArcScorer(TwoHopScorer):
    """Sums f(triangles on x–z, k(z)) + f(triangles on y–z, k(z)) over the common neighbours z."""

    def passes(self, positions: Sequence[int], around: Around | None = None) -> Iterator[Pass]:
        graph, triangles = self.training.graph, self._triangles(around)
        degrees, limit = graph.degrees(), self.training.settings.max_degree
        for position in positions:
            with graph.ranks.phase("labels"):
                halo = halo_of(graph.partition, graph.rows.indices)
                beyond = look_up(halo.values(degrees), halo.slots(graph.rows.indices))
                formula, value = self.variants[position].index.formula, self.variants[position].value
                near = formula(triangles, beyond, value)
                if limit is not None:
                    near[beyond > limit] = 0
                far = formula(triangles, graph.rows.per_entry(degrees), value)
            yield Pass(
                graph.rows._replace(values=near),
                graph.rows._replace(values=far),
                lambda halo: Terms.counting(halo.values(degrees)),
                partial(_scores, position),
            )

    def _triangles(self, around: Around | None) -> Array:
        graph = self.training.graph
        if around is None or graph.ranks.max(len(around.vertices)) * _FEW > graph.vertices:
            return self.training.triangles
        rows = halo_of(graph.partition, around.vertices, may_be_complete=False).sent
        if around.with_neighbours:
            beyond = halo_of(graph.partition, graph.rows.take(distinct(rows)).indices, may_be_complete=False).sent
            rows = np.concatenate([rows, beyond])
        return self.training.triangles_at(rows)


def _scores(position: int, numbers: Array) -> Iterator[tuple[int, Array]]:
    yield position, numbers[2]


@registers(ArcScorer, "delta")
def ecn(triangles: Array, kz: Array, delta: float) -> Array:
    """The share of z's edges that lead to the path's end in one or two steps, to the power δ."""
    share = (triangles + 1.0) / kz
    return np.power(share, delta, out=share)

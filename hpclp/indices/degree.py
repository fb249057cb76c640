"""Preferential attachment, a score of the two degrees alone.

With weights, a degree is the sum of a vertex's weights.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.jit import kernel
from hpclp.engine import supersteps
from hpclp.engine.degree_classes import Degrees, DegreeWalk
from hpclp.engine.query import UNNAMED, Query, Reducer
from hpclp.engine.rank_counts import RankCounts
from hpclp.engine.walk import BATCH
from hpclp.graph.graph import Graph
from hpclp.graph.halo import values_at
from hpclp.graph.rows import Lists
from hpclp.indices.index import WalkScorer, index_of


class DegreeScorer(WalkScorer):
    """An index is a kernel of k(x) and k(y) that is symmetric, is 0 if a degree is, and never falls as one grows."""

    takes_max_degree = False

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        # Without weights, m edges allow fewer than 2√m distinct degrees, so there are few pairs of those.
        return float(graph.non_edges) if graph.weighted else 4.0 * graph.edges

    @classmethod
    def most_candidates(cls, graph: Graph) -> int:
        return graph.non_edges

    def walks(self, positions: Sequence[int], near: Array | Query) -> Iterator[tuple[Sequence[int], DegreeWalk]]:
        graph = self.training.graph
        vertices = {"source_degree": graph.outgoing.weight_sums(), "target_degree": graph.incoming.weight_sums()}
        for position in positions:
            formula = self.variants[position].index.formula
            scores = partial(_scores, position, formula)
            yield [position], DegreeWalk(graph, {"first": Lists(graph.rows)}, vertices, scores, formula)

    def explain(self, pairs: Array) -> dict[str, Any]:
        graph = self.training.graph
        return {
            name: values_at(graph.partition, lists.weight_sums(), np.ascontiguousarray(ends))
            for name, lists, ends in zip(
                ("source_degree", "target_degree"), (graph.outgoing, graph.incoming), pairs.T, strict=True
            )
        }

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        for (position,), walk in self.walks(list(reducers), query):
            reducer = reducers[position]
            if isinstance(reducer, RankCounts) or not reducer.count:
                self._count_all(walk, query, reducer)
                continue
            if reducer.named_pairs is not None:
                walk = replace(walk, named_pairs=reducer.named_pairs.rows)
            supersteps.search(walk, query, {position: reducer}, self.training.budget)

    def _count_all(self, walk: DegreeWalk, query: Query, reducer: Reducer) -> None:
        """Counts all the pairs between each two degrees at once, and takes back those that are left out."""
        graph, space, formula = walk.graph, walk.graph.space, walk.formula.py_func  # type: ignore[attr-defined]
        of_source, of_target = map(graph.partition.whole, walk.vertices.values())
        kx, sources = np.unique(of_source[: space.sources.stop], return_counts=True)
        ky, targets = np.unique(of_target[space.targets.start :], return_counts=True)
        for kind in range(graph.ranks.rank, len(kx), graph.ranks.size):
            first = kind if space.is_unordered else 0
            counts = sources[kind] * targets[first:]
            if space.is_unordered:
                counts[0] = sources[kind] * (sources[kind] - 1) // 2
            reducer.add(UNNAMED._replace(counts=counts), formula(kx[kind], ky[first:]))
        left_out = [graph.share_of_edges()]
        if space.directed:
            left_out.append(np.repeat(graph.partition.own_vertices(), 2).reshape(-1, 2))
        if query.excluded is not None:
            excluded = query.excluded.share_of_edges()
            left_out.append(excluded[~graph.has_edges(excluded)])
        for pairs in left_out:
            for batch in np.split(pairs, range(BATCH, len(pairs), BATCH)):
                scores = formula(of_source[batch[:, 0]], of_target[batch[:, 1]])
                reducer.add(UNNAMED._replace(counts=np.full(len(batch), -1)), scores)


def _scores(position: int, formula: Any, degrees: Degrees) -> Iterator[tuple[int, Array]]:
    yield position, formula.py_func(*degrees)


@index_of(DegreeScorer, uses_weights=True)
@kernel
def pa(kx: Any, ky: Any) -> Any:
    """An index that does no better than this has learned only who is popular. With directions, it is out(x)·in(y)."""
    return kx * ky

"""The search of an index that may be non-zero anywhere, on a graph of which every rank can read a copy.

The sources are cut into blocks, and in each round every rank takes the next one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.engine.query import Assignment, Candidates, Query, Reducer
from hpclp.graph.graph import Graph
from hpclp.mpi.progress import Progress


class AllPairs:
    def __init__(self, graph: Graph, query: Query) -> None:
        """Collective."""
        self._ranks, self._query, self._vertices = graph.ranks, query, graph.vertices
        self._left_out = [edges.replicated().rows for edges in (graph, query.excluded) if edges is not None]
        self.sources = graph.ranks.concatenate(query.sources + VERTEX(graph.partition.own.start))

    def cuts(self, pairs_per_block: int) -> Array:
        """Bounds of blocks of sources that have about this many pairs each."""
        height = max(pairs_per_block // self._vertices, 1)
        return np.concatenate([[0], self.sources[height::height], [self._vertices]])

    def search(
        self,
        cuts: Array,
        most: int,
        score: Callable[[Array], Iterable[tuple[int, Array]]],
        reducers: Mapping[int, Reducer],
    ) -> None:
        """Feeds the reducers the scores of (m, 2) arrays of at most `most` pairs, or of one source's. Collective.

        Block i has the sources from `cuts[i]` up to `cuts[i + 1]`, and goes to rank i modulo their number. In each
        round, every rank calls `score` equally often.
        """
        ranks, height = self._ranks, max(most // self._vertices, 1)
        with Progress(ranks, "all pairs", len(cuts) - 1) as progress, ranks.phase("reduce"):
            for assignment, bounds in self._rounds(cuts):
                sources = self.sources[bounds[ranks.rank] : bounds[ranks.rank + 1]]
                for start in range(0, np.diff(bounds).max(), height):
                    pairs = self._candidates(sources[start : start + height])
                    for position, scores in score(pairs.T):
                        reducers[position].add(Candidates(pairs[0], pairs[1]), scores)
                for reducer in reducers.values():
                    reducer.end_round(assignment)
                progress.advance(ranks.size)

    def _rounds(self, cuts: Array) -> Iterator[tuple[Assignment, Array]]:
        size, blocks = self._ranks.size, len(cuts) - 1
        for first in range(0, blocks, size):
            assignment = Assignment(cuts[np.minimum(first + np.arange(size + 1), blocks)], np.arange(size))
            bounds = np.searchsorted(self.sources, assignment.cuts.astype(VERTEX))
            if bounds[0] < bounds[-1] or first == 0:  # even a search without sources has a round
                yield assignment, bounds

    def _candidates(self, sources: Array) -> Array:
        """A row of sources and a row of targets."""
        everyone, query = np.arange(self._vertices, dtype=VERTEX), self._query
        wanted = everyone >= ((sources + VERTEX(1)) * query.starts_above(sources))[:, None]
        if query.targets is not None:
            wanted &= query.targets
        wanted[np.arange(len(sources)), sources] = False
        for rows in self._left_out:
            block = rows.take(sources)
            wanted[block.per_entry(np.arange(len(sources))), block.indices] = False
        return np.stack([np.repeat(sources, wanted.sum(axis=1)), np.broadcast_to(everyone, wanted.shape)[wanted]])

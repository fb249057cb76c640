"""What the families that walk the partition share: the lists of a walk, and its loop over batches."""

from collections.abc import Callable, Iterator

from hpclp.base.arrays import Array
from hpclp.engine.best_few import Scored
from hpclp.engine.rounds import Round
from hpclp.engine.search import Candidates, Search
from hpclp.engine.walk import Neighbourhood, Sums
from hpclp.graph.rows import Rows
from hpclp.indices.index import Scorer
from hpclp.mpi.progress import Progress

# Large enough to hide the cost of Python, and small enough to stay in the cache.
BATCH = 2**15


class WalkScorer(Scorer):
    def _batches(self, round: Round, step: Callable[[int], tuple[int, int]]) -> Iterator[int]:
        """Superstep 3, a batch at a time. Yields the size of each."""
        ranks, start = self.training.graph.ranks, 0
        with Progress(ranks, "walk", len(round.near.indices)) as progress:
            while start < len(round.sources):
                with ranks.phase("walk"):
                    stop, filled = step(start)
                yield filled
                progress.advance(round.near.indptr[stop] - round.near.indptr[start])
                start = stop

    def _onward(self, lists: Rows, entries: Array | None = None) -> Rows:
        """The lists of the steps after the first: only these entries, and none of a vertex above `max_degree`."""
        limit = self.training.settings.max_degree
        if limit is not None:
            small = lists.per_entry(lists.lengths() <= limit)
            entries = small if entries is None else entries & small
        return lists if entries is None else lists.keep(entries)


def view_of(round: Round, search: Search) -> Neighbourhood:
    return Neighbourhood(round.sources, round.near, round.far, round.excluded, not search.per_vertex)


def candidates_of(round: Round, out: Sums | Scored, filled: int) -> Candidates:
    return Candidates(round.halo.vertices(out.source[:filled]), round.halo.vertices(out.target[:filled]))

"""The search of an index that may be non-zero anywhere, on a graph of which every rank has a copy.

The sources are cut into blocks, and in each round every rank takes the next one.
"""

from collections.abc import Iterator

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.engine.rounds import Deal, Round, own_sources
from hpclp.engine.search import Candidates, Search
from hpclp.graph.graph import Graph
from hpclp.graph.halo import CompleteHalo
from hpclp.graph.rows import Rows
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.progress import Progress


def block_rounds(ranks: Ranks, whole: Graph, search: Search, cuts: Array) -> Iterator[Round]:
    """Block i has the search's sources from `cuts[i]` up to `cuts[i + 1]`, and goes to rank i modulo their number.

    Slots are vertices, and `far` is the whole graph. Collective: every rank has as many rounds.
    """
    excluded = Rows.empty(whole.vertices) if search.excluded is None else search.excluded.replicated().rows
    chosen, halo = own_sources(whole, search), CompleteHalo(whole.partition)
    with Progress(ranks, "all pairs", len(cuts) - 1) as progress:
        for first in range(0, len(cuts) - 1, ranks.size):
            deal = Deal(cuts[np.minimum(first + np.arange(ranks.size + 1), len(cuts) - 1)], np.arange(ranks.size))
            bounds = np.searchsorted(chosen, deal.cuts.astype(VERTEX))
            if bounds[0] < bounds[-1] or first == 0:  # even a search without sources has a round
                sources = chosen[bounds[ranks.rank] : bounds[ranks.rank + 1]]
                near, left_out = whole.rows.take(sources), excluded.take(sources)
                yield Round(halo, sources, near, whole.rows, left_out, deal)
            progress.advance(ranks.size)


def all_candidates(round: Round, search: Search, most: int) -> Iterator[Candidates]:
    """Every candidate of a round's sources, in batches of at most `most` or of one source."""
    everyone = np.arange(round.halo.size, dtype=VERTEX)
    height = max(most // len(everyone), 1)
    for start in range(0, len(round.sources), height):
        sources = round.sources[start : start + height]
        wanted = everyone != sources[:, None] if search.per_vertex else everyone > sources[:, None]
        for rows in (round.near, round.excluded):
            block = rows.block(start, start + len(sources))
            wanted[block.per_entry(np.arange(len(sources))), block.indices] = False
        yield Candidates(np.repeat(sources, wanted.sum(axis=1)), np.broadcast_to(everyone, wanted.shape)[wanted])

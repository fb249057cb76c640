"""Thins a batch in which a source has thousands of candidates to those that can matter for its best K."""

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.bits import tie_key
from hpclp.base.jit import kernel
from hpclp.engine.best_few import Scored, is_crowded, keep_best, put
from hpclp.engine.search import NO_FLOOR, Candidates, Reducer, Search


def feed(reducer: Reducer, search: Search, candidates: Candidates, scores: Array) -> None:
    """Adds a batch. A reducer that keeps ties sorts all that it gets, so it gets nothing below a last place."""
    if search.keep_ties:
        candidates, scores = best_per_source(candidates, scores, search.per_vertex, keep_ties=True)
    reducer.add(candidates, scores)


def best_per_source(candidates: Candidates, scores: Array, count: int, keep_ties: bool) -> tuple[Candidates, Array]:
    """Each source's `count` best that do not score 0, in order; or in any order with all that tie with the last."""
    best = Scored.with_room(len(scores))
    filled = _take_best(candidates.sources, candidates.targets, np.ascontiguousarray(scores), count, keep_ties, best)
    return Candidates(best.source[:filled], best.target[:filled], are_best=not keep_ties), best.score[:filled]


@kernel
def _take_best(sources: Array, targets: Array, scores: Array, count: int, keep_ties: bool, best: Scored) -> int:
    filled = first = 0
    while first < len(scores):
        stop, size, bar = first, 0, NO_FLOOR
        while stop < len(scores) and sources[stop] == sources[first]:
            key = tie_key(scores[stop])
            if key >= bar and key != 0:
                put(best, filled + size, key, targets[stop], scores[stop])
                size += 1
                if is_crowded(size, count):
                    size = keep_best(best, filled, size, count)
                    bar = best.key[filled + size - 1]
            stop += 1
        size = keep_best(best, filled, size, count)
        if keep_ties and size == count:
            bar, size = best.key[filled + size - 1], 0
            for item in range(first, stop):
                key = tie_key(scores[item])
                put(best, filled + size, key, targets[item], scores[item])
                size += key >= bar and key != 0
        for column in range(filled, filled + size):
            best.source[column] = sources[first]
        filled, first = filled + size, stop
    return filled

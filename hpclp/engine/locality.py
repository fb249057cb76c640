"""An order of the sources in which each finds its lists and targets in the cache, whatever their names."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array, key_pairs, pair_keys
from hpclp.base.bits import prefetch
from hpclp.base.jit import i64, kernel, u64
from hpclp.engine.rounds import Round
from hpclp.engine.walk import Terms
from hpclp.graph.rows import Rows, entries_of, grouped, look_up


def clustered(round: Round, terms: Terms) -> Round:
    """The round with its sources grouped by their largest neighbour, within their communities if there are any."""
    hubs = np.empty(len(round.sources), VERTEX)
    _find_largest(round.near, terms.degree, hubs)
    order = key_pairs(np.sort(pair_keys(hubs, np.arange(len(hubs)))))[:, 1].copy()
    if len(terms.label):
        labels = look_up(terms.label, round.sources[order])
        order = order[grouped(labels, int(labels.max(initial=0)) + 1).indices]
    return round.reordered(order)


@kernel
def _find_largest(near: Rows, degree: Array, largest: Array) -> None:
    last = len(near.indices) - 1
    for row in range(len(largest)):
        best = u64(0)
        for arc in entries_of(near, row):
            prefetch(degree, near.indices[u64(min(i64(arc) + 32, last))])
            best = max(best, u64(degree[near.indices[arc]]) << u64(32) | u64(near.indices[arc]))
        largest[row] = best

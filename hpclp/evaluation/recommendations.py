"""Recall and hit rate among each vertex's best K, over the vertices that have a probe edge."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets, pair_keys, ratio, run_starts
from hpclp.base.bits import tie_keys
from hpclp.engine.search import Candidates, Reducer, Search
from hpclp.graph.graph import Graph
from hpclp.indices.index import Scorer

# Shares are summed as integers, so that the rank count leaves no trace.
_UNIT = 2**30


def recommendation_metrics(scorer: Scorer, position: int, probe: Graph, count: int) -> dict[str, float]:
    """A list is what `predict --per-vertex` offers, so it has no pair that scores 0. Its last places are shared out."""
    hidden = probe.partition.whole(probe.degrees())
    sources = np.flatnonzero(hidden).astype(VERTEX)
    reducer = _Recommendations(probe, hidden, min(count, probe.vertices))
    search = Search(per_vertex=reducer.count, sources=sources, keep_ties=True, singled_out=probe)
    scorer.search(search, {position: reducer})
    recall, hit_rate = (probe.ranks.sum(reducer.totals) / _UNIT / len(sources)).tolist()
    return {"vertex_recall": recall, "hit_rate": hit_rate}


class _Recommendations(Reducer):
    def __init__(self, probe: Graph, hidden: Array, count: int) -> None:
        self._hidden, self.count = hidden, count
        # The probe is a small share of the edges, and any rank may get any source.
        self._probe = probe.ranks.concatenate(pair_keys(*probe.arcs().T))
        self.totals = np.zeros(2, np.int64)

    def add(self, candidates: Candidates, scores: Array) -> None:
        from scipy.special import gammaln

        keys = tie_keys(scores)
        order = np.lexsort((-keys, candidates.sources))
        order = order[keys[order] != 0]
        if not len(order):
            return
        keys, sources = keys[order], candidates.sources[order]
        pairs = pair_keys(sources, candidates.targets[order])
        is_hit = self._probe[np.minimum(np.searchsorted(self._probe, pairs), len(self._probe) - 1)] == pairs
        starts = np.flatnonzero(run_starts(sources))
        lengths = np.diff(starts, append=len(keys))
        counts = np.ones(len(keys), np.int64) if candidates.counts is None else candidates.counts[order]
        before = offsets(counts)
        listed = np.minimum(before[starts + lengths] - before[starts], self.count)
        last = np.repeat(keys[np.searchsorted(before, before[starts] + listed) - 1], lengths)
        above, tied, sure_hits, tied_hits = (
            np.add.reduceat(mask * counts, starts)
            for mask in (keys > last, keys == last, is_hit & (keys > last), is_hit & (keys == last))
        )
        places, misses = listed - above, tied - tied_hits
        recall = ratio(sure_hits + tied_hits * places / tied, self._hidden[sources[starts]])
        # The chance that the shared places all go to misses is hypergeometric.
        ways = gammaln(misses + 1) - gammaln(np.maximum(misses - places, 0) + 1)
        all_miss = np.exp(np.minimum(ways - gammaln(tied + 1) + gammaln(tied - places + 1), 0))
        hit_rate = np.where((sure_hits > 0) | (misses < places), 1, 1 - all_miss)
        self.totals += np.rint(np.array([recall, hit_rate]) * _UNIT).astype(np.int64).sum(axis=1)

"""Recall, NDCG and hit rate among each vertex's best K, over the sources that have a probe edge."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets, run_starts
from hpclp.base.ties import tie_keys
from hpclp.engine.best_k import best_per_source
from hpclp.engine.query import Candidates, Goal, Query, Reducer
from hpclp.graph.graph import Graph
from hpclp.indices.index import Scorer

# Shares are summed as integers, so that the rank count leaves no trace.
_UNIT = 2**30
_METRICS = ("vertex_recall", "vertex_ndcg", "hit_rate")


def recommendation_metrics(
    scorer: Scorer, position: int, probe: Graph, count: int, from_right: bool = False, sample: Array | None = None
) -> dict[str, float]:
    """A list is what `predict --per-vertex` offers, so it has no pair that scores 0. Collective.

    Pairs that tie share their places evenly. `sample` is a mask of the own vertices that may count.
    """
    is_source = (probe.rows.lengths() > 0) & (True if sample is None else sample)
    query = Query.from_sources(probe, probe.partition.own_vertices()[is_source], from_right=from_right)
    reducer = _Recommendations(probe.replicated(), min(count, probe.vertices))
    scorer.search(query, {position: reducer})
    means = probe.ranks.sum(reducer.totals) / _UNIT / max(probe.ranks.sum(len(query.sources)), 1)
    return dict(zip(_METRICS, means.tolist(), strict=True))


class _Recommendations(Reducer):
    goal = Goal.BEST_PER_SOURCE_WITH_TIES
    needs_names = True
    named_pairs: Graph

    def __init__(self, whole_probe: Graph, count: int) -> None:
        self.named_pairs, self.count, self.totals = whole_probe, count, np.zeros(len(_METRICS), np.int64)
        self._gain = np.append(0, np.cumsum(1 / np.log2(np.arange(count) + 2)))
        """The discounted gain of a list whose first i places are all hits."""

    def add(self, candidates: Candidates, scores: Array) -> None:
        from scipy.special import gammaln

        if not candidates.are_best and candidates.counts is None:
            candidates, scores = best_per_source(candidates, scores, self.count, keeps_ties=True)
        keys = tie_keys(scores)
        order = np.lexsort((-keys, candidates.sources))
        order = order[keys[order] != 0]
        if not len(order):
            return
        sources, probe = candidates.sources[order], self.named_pairs
        counts = np.ones(len(order), VERTEX) if candidates.counts is None else candidates.counts[order]
        is_hit = probe.has_edges(np.column_stack([sources, candidates.targets[order]]))

        # A tie is a run of one source's pairs with one score. It takes the places from `first` up to `stop`.
        ties = np.flatnonzero(run_starts(sources) | run_starts(keys[order]))
        size, hits = (np.add.reduceat(values, ties, dtype=np.int64) for values in (counts, counts * is_hit))
        lists, before = np.flatnonzero(run_starts(sources[ties])), offsets(size)[:-1]
        ahead = before - np.repeat(before[lists], np.diff(lists, append=len(ties)))
        first, stop = np.minimum(ahead, self.count), np.minimum(ahead + size, self.count)
        places, misses = stop - first, size - hits

        listed = sources[ties[lists]]
        hidden = probe.rows.indptr[listed + 1] - probe.rows.indptr[listed]
        recall = np.add.reduceat(hits * places / size, lists) / hidden
        gain = np.add.reduceat(hits / size * (self._gain[stop] - self._gain[first]), lists)
        # The chance that all of a tie's places go to misses is hypergeometric.
        ways = gammaln(misses + 1) - gammaln(np.maximum(misses - places, 0) + 1)
        all_miss = np.exp(np.minimum(ways - gammaln(size + 1) + gammaln(size - places + 1), 0)) * (misses >= places)
        hit_rate = 1 - np.multiply.reduceat(np.where((hits > 0) & (places > 0), all_miss, 1), lists)
        shares = np.array([recall, gain / self._gain[np.minimum(hidden, self.count)], hit_rate])
        self.totals += np.rint(shares * _UNIT).astype(np.int64).sum(axis=1)

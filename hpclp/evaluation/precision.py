"""Precision and recall among the best pairs. They come from the pruned search of `predict`, never from a sample."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import tie_keys
from hpclp.engine.rank_counts import RankCounts
from hpclp.engine.search import ABOVE_ZERO, NO_FLOOR, Candidates, Reducer, Search
from hpclp.engine.top import Top
from hpclp.evaluation.thresholds import Thresholds
from hpclp.evaluation.trial import Trial
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget
from hpclp.mpi.selection import kth_smallest


def list_lengths(trial: Trial, top: int | str) -> list[int]:
    """For each variant, how many of the best pairs count."""
    pairs = trial.negatives + trial.split.probe.edges
    if top == "mean":
        return _above_mean(trial, pairs)
    return [min(trial.split.probe.edges if top == "probe" else int(top), pairs)] * len(trial.positions)


def precision_of(trial: Trial, hits: float, best: int) -> dict[str, float]:
    return {"precision": hits / max(best, 1), "recall": hits / trial.split.probe.edges}


def precision_by_search(trial: Trial, position: int, best: int) -> dict[str, float]:
    scorer, ranks, probe = trial.scorer, trial.ranks, trial.split.probe
    if not best:
        return precision_of(trial, 0.0, best)
    if scorer.ranks_every_pair:
        return precision_of(trial, _hits_among(trial, position, best), best)
    shortlist = _Shortlist(ranks, best, scorer.training.budget)
    scorer.search(Search(top=best), {position: shortlist})
    hits, covered = (ranks.sum(int(probe.has_edges(pairs).sum())) for pairs in shortlist.best_and_all())
    return precision_of(trial, hits, best) | {"coverage": covered / probe.edges}


def _hits_among(trial: Trial, position: int, best: int) -> float:
    scorer, ranks, probe, own = trial.scorer, trial.ranks, trial.split.probe, trial.positives[position]
    # The probe's own scores give a first floor, since they are among the pairs.
    floor, own_keys = NO_FLOOR if scorer.signed else ABOVE_ZERO, tie_keys(own)
    if best <= probe.edges and (last_hit := kth_smallest(ranks, np.sort(own_keys), probe.edges - best + 1)) > 0:
        floor, own = last_hit, own[own_keys >= last_hit]
    thresholds = Thresholds(ranks, {position: own})
    keys = thresholds.keys[position]
    top = Top(ranks, best, scorer.training.budget, floor)
    scorer.search(Search(probe, anonymous=True), {position: top})
    scores = top.best()[1]
    last = ranks.broadcast(int(tie_keys(scores[-1:])[0]) if len(scores) == best else None)
    counter = RankCounts(keys, floor if last is None else last)
    if last is not None and (last in keys or last < 0):  # all that tie for the last place must be counted
        scorer.search(Search(probe, anonymous=True), {position: counter})
    else:
        counter.count(scores)
    return thresholds.read({position: counter}, lambda _, ranking: ranking.hits_among(best), trial.negatives)[position]


def _above_mean(trial: Trial, pairs: int) -> list[int]:
    ranks, totals = trial.ranks, {position: _Total() for position in trial.positions}
    trial.feed_all(totals)
    sums = ranks.sum(trial.positives.sum(axis=1) + [total.value for total in totals.values()])
    counters = {position: RankCounts(tie_keys(sums[[position]] / pairs)) for position in trial.positions}
    trial.feed_all(counters)
    for position, counter in counters.items():
        counter.count(trial.positives[position])
        counted = ranks.sum(int(counter.counts.sum()))
        counter.count_zeros(pairs - counted if ranks.is_root else 0)
    return [ranks.sum(int(counter.counts[-1])) for counter in counters.values()]


class _Shortlist(Top):
    """Also remembers every candidate."""

    def __init__(self, ranks: Ranks, count: int, budget: Budget) -> None:
        super().__init__(ranks, count, budget)
        self._seen = [np.empty((0, 2), VERTEX)]

    def add(self, candidates: Candidates, scores: Array) -> None:
        super().add(candidates, scores)
        self._seen.append(np.column_stack([candidates.sources, candidates.targets]))

    def best_and_all(self) -> tuple[Array, Array]:
        return self.best()[0], np.concatenate(self._seen)


class _Total(Reducer):
    value = 0.0

    def add(self, candidates: Candidates, scores: Array) -> None:
        self.value += float(np.sum(scores if candidates.counts is None else scores * candidates.counts))

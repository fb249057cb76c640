"""The metrics of some indices on one split. All is collective."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import TooLargeError
from hpclp.base.hashing import salt_for
from hpclp.base.ties import tie_keys
from hpclp.engine.query import ABOVE_ZERO, NO_THRESHOLD, UNNAMED, Candidates, Query, Reducer
from hpclp.engine.rank_counts import Levels, RankCounts
from hpclp.engine.reducers import Top
from hpclp.evaluation.negatives import NonEdges
from hpclp.evaluation.ranking import ProbeLevels, Ranking, groups_that_fit
from hpclp.evaluation.recommendations import recommendation_metrics
from hpclp.evaluation.shortlists import ScoredShortlist
from hpclp.evaluation.splits import Split
from hpclp.graph.graph import Graph
from hpclp.indices.index import Index, Scorer, Variant, in_families
from hpclp.indices.training import Training
from hpclp.jobs.output import rows_per_piece

# Up to this many paths or pairs, the default AUC is exact. Above it, non-edges are drawn until the error is this small.
EXACT_WORK = 500_000_000
LARGEST_AUC_ERROR = 0.0002
# It is also exact up to this many for each edge, since a sample needs a search for each index's precision besides.
EXACT_WORK_PER_EDGE = 64
# A model is applied to every non-edge while they are no more than a sample might need.
_EXACT_PAIRS = 2**20
_FIRST_SAMPLE = 2**18
_SHARE_FOR_PROBE = 0.3
_BYTES_PER_SCORE = 16


@dataclass(frozen=True)
class Measuring:
    top: int | str = defaults.TOP
    """How many of the best pairs count for precision and recall: a number, `probe` or `mean`."""
    auc: int | str | None = None
    """`exact`, a number of non-edges to draw, or None to go by the amount of work."""
    per_vertex: int = 0
    side: str = "left"
    """Of a two-mode graph, whose vertices get the lists of `per_vertex`."""


@dataclass
class Measurement:
    metrics: dict[str, float] = field(default_factory=dict)
    curves: Columns = field(default_factory=dict)
    importances: Columns = field(default_factory=dict)
    """Of the features of a learned index."""
    calibration: Columns = field(default_factory=dict)


def measure_variants(
    training: Training, variants: Sequence[Variant], split: Split, measuring: Measuring, whole: Graph, number: int
) -> dict[Variant, Measurement]:
    """`whole` is the graph whose size decides between all non-edges and a sample. `number` is that of the split."""
    # As many variants share a scorer as have memory for their scores of the probe.
    per_variant = _BYTES_PER_SCORE * split.probe.edges // whole.ranks.size + 1
    at_once = training.budget.items(per_variant, _SHARE_FOR_PROBE)
    measured: dict[Variant, Measurement] = {}
    for family, weighted, members in in_families(training, dict.fromkeys(variants)):
        exact = split.negatives is None and _is_exact(members[0].index, whole, measuring)
        family.prepare(weighted, members)
        for first in range(0, len(members), at_once):
            trial = Trial(family(weighted, members[first : first + at_once]), split)
            with training.budget.reserved(per_variant * len(trial.positions) // 2, "the scores of the probe"):
                measured.update(zip(trial.scorer.variants, trial.measure(measuring, exact, number), strict=True))
            del trial
    return measured


def _is_exact(index: Index, whole: Graph, measuring: Measuring) -> bool:
    """Whether to compare with every non-edge. Work that would never end is refused."""
    family = index.family
    if family.ranks_every_pair:
        limit = max(EXACT_WORK, EXACT_WORK_PER_EDGE * whole.edges)
        return measuring.auc == "exact" or (measuring.auc is None and family.search_work(whole) <= limit)
    if (measuring.auc == "exact" or measuring.top == "mean") and whole.non_edges > EXACT_WORK:
        raise TooLargeError(
            f"--auc exact and --top mean would apply {index.name} to each of {whole.non_edges:,} pairs, and the limit "
            f"is {EXACT_WORK:,}. Leave them out"
        )
    return measuring.auc == "exact" or (measuring.auc is None and whole.non_edges <= _EXACT_PAIRS)


class Trial:
    """One scorer on one split. A variant is known by its position among the scorer's."""

    def __init__(self, scorer: Scorer, split: Split) -> None:
        self.scorer, self.split, self.ranks, self.budget = scorer, split, split.train.ranks, scorer.training.budget
        self.positions = range(len(scorer.variants))
        self.positives = scorer.score_pairs(split.probe.share_of_edges())
        """The scores of this rank's share of the probe, a row per variant."""
        self._shortlists: dict[int, ScoredShortlist] = {}
        self.negatives = split.non_edges if split.negatives is None else len(split.negatives)

    def measure(self, measuring: Measuring, exact: bool, number: int) -> list[Measurement]:
        scorer, split = self.scorer, self.split
        measured: dict[int, Measurement] = {}
        best = self._list_lengths(measuring.top) if measuring.top else None
        for group, size in groups_that_fit(self.ranks, self.positives, self.budget.items(1, _SHARE_FOR_PROBE)):
            with self.budget.reserved(size, "the distinct scores of the probe"), self.ranks.phase("reduce"):
                levels = ProbeLevels(self.ranks, {position: self.positives[position] for position in group})
                if exact or split.negatives is not None:
                    measured |= self._against_all(levels, best)
                else:
                    salt = salt_for(scorer.training.settings.seed, "non-edges", number)
                    measured |= self._against_sample(
                        levels, measuring.auc if isinstance(measuring.auc, int) else 0, salt
                    )
                    for position in group if measuring.auc is None and not scorer.ranks_every_pair else ():
                        shortlist = self._shortlist(position, best[position] if best else 0)
                        ranking = shortlist.ranking(levels, ~salt, self._pairs_at_once())
                        measured[position].metrics["average_precision"] = ranking.average_precision()
                        measured[position].curves = ranking.curves(self.negatives)
                del levels
        for position, measurement in sorted(measured.items()):
            if best is not None and split.negatives is None and not (exact and scorer.ranks_every_pair):
                measurement.metrics |= self.precision_by_search(position, best[position])
            if measuring.per_vertex:
                measurement.metrics |= recommendation_metrics(
                    scorer, position, split.probe, measuring.per_vertex, measuring.side == "right"
                )
            if position in self._shortlists:
                measurement.calibration = self._shortlists.pop(position).calibration()
            measurement.importances = scorer.details().get("importances", {})
        return [measured[position] for position in self.positions]

    # AUC.

    def _against_all(self, levels: ProbeLevels, best: Sequence[int] | None) -> dict[int, Measurement]:
        """With `best`, the length of each variant's list, precision and recall come from the same ranking."""

        def read(position: int, ranking: Ranking) -> Measurement:
            metrics = {"auc": ranking.auc(), "auc_error": 0.0, "average_precision": ranking.average_precision()}
            if best is not None:
                metrics |= self._precision(ranking.hits_among(best[position]), best[position])
            if self.split.negatives is not None:
                metrics |= ranking.against_negatives()
            return Measurement(metrics, ranking.curves(self.negatives))

        counters = levels.counters()
        self._feed_non_edges(counters)
        return levels.read(counters, read, self.negatives)

    def _against_sample(self, levels: ProbeLevels, size: int, salt: np.uint64) -> dict[int, Measurement]:
        """Each variant takes the stream's first non-edges: `size`, or with 0 enough for a small error."""

        def read(_: int, ranking: Ranking) -> Measurement:
            return Measurement({"auc": ranking.auc(), "auc_error": ranking.auc_error()}, ranking.curves(self.negatives))

        stream, drawn = NonEdges((self.split.train, self.split.probe), salt, self.split.train.space.sample), 0
        wanted, measured, counters = dict.fromkeys(self.positions, size or _FIRST_SAMPLE), {}, levels.counters()
        while counters:
            step = min(min(wanted[position] for position in counters) - drawn, self._pairs_at_once())
            self._feed_pairs(stream.take(step), counters)
            drawn += step
            due = {position: counter for position, counter in counters.items() if wanted[position] == drawn}
            for position, measurement in levels.read(due, read, drawn).items():
                measured[position], excess = measurement, measurement.metrics["auc_error"] / LARGEST_AUC_ERROR
                if size or excess <= 1:
                    del counters[position]
                else:
                    wanted[position] = _FIRST_SAMPLE * math.ceil(1.05 * excess**2 * drawn / _FIRST_SAMPLE)
        return measured

    def _feed_non_edges(self, reducers: Mapping[int, Reducer]) -> None:
        """Passes every non-edge to the reducers, except perhaps those that score 0."""
        if self.split.negatives is None:
            self.scorer.search(Query.each_pair(self.split.train, self.split.probe), reducers)
        else:
            for pairs in self.split.negatives.blocks(self._pairs_at_once()):
                self._feed_pairs(pairs, reducers)

    def _feed_pairs(self, pairs: Array, reducers: Mapping[int, Reducer]) -> None:
        scores = self.scorer.score_pairs(pairs)
        for position, reducer in reducers.items():
            reducer.add(UNNAMED, scores[position])

    def _pairs_at_once(self) -> int:
        return self.ranks.size * rows_per_piece(self.budget, 2 + len(self.positions) // 4)

    # Precision and recall. They come from the search of `predict`, and never from a sample.

    def precision_by_search(self, position: int, best: int) -> dict[str, float]:
        """Among the `best` pairs."""
        if not best:
            return self._precision(0.0, best)
        if self.scorer.ranks_every_pair:
            return self._precision(self._hits_among(position, best), best)
        shortlist = self._shortlist(position, best)
        covered = self.ranks.sum(int(shortlist.is_hidden.sum()))
        return self._precision(shortlist.hits, best) | {"coverage": covered / self.split.probe.edges}

    def _shortlist(self, position: int, best: int) -> ScoredShortlist:
        """One search serves precision, average precision and calibration."""
        if position not in self._shortlists:
            self._shortlists[position] = ScoredShortlist(self.scorer, position, self.split, max(best, 1))
        return self._shortlists[position]

    def _precision(self, hits: float, best: int) -> dict[str, float]:
        return {"precision": hits / max(best, 1), "recall": hits / self.split.probe.edges}

    def _hits_among(self, position: int, best: int) -> float:
        scorer, ranks, probe, own = self.scorer, self.ranks, self.split.probe, self.positives[position]
        # The probe's own scores give a first threshold, since they are among the pairs.
        threshold, own_keys = NO_THRESHOLD if scorer.signed else ABOVE_ZERO, tie_keys(own)
        if best <= probe.edges and (last_hit := ranks.kth_smallest(np.sort(own_keys), probe.edges - best + 1)) > 0:
            threshold, own = last_hit, own[own_keys >= last_hit]
        levels, query = ProbeLevels(ranks, {position: own}), Query.each_pair(self.split.train, probe)
        top = Top(ranks, best, threshold, needs_names=False)
        with top.within(self.budget):
            scorer.search(query, {position: top})
        scores = top.gather()[1]
        last = ranks.broadcast(int(tie_keys(scores[-1:])[0]) if len(scores) == best else None)
        counter = RankCounts(levels.of[position], threshold if last is None else last)
        if last is not None and (last in levels.of[position].keys or last < 0):  # all that tie for last place count
            scorer.search(query, {position: counter})
        else:
            counter.tally(scores)
        return levels.read({position: counter}, lambda _, ranking: ranking.hits_among(best), self.negatives)[position]

    def _list_lengths(self, top: int | str) -> list[int]:
        """For each variant, how many of the best pairs count."""
        ranks, pairs = self.ranks, self.negatives + self.split.probe.edges
        if top != "mean":
            return [min(self.split.probe.edges if top == "probe" else int(top), pairs)] * len(self.positions)
        totals = {position: _ExactTotal() for position in self.positions}
        self._feed_non_edges(totals)
        for position, total in totals.items():
            total.add(UNNAMED, self.positives[position])
        means = [
            float(sum(parts) / pairs)
            for parts in zip(*ranks.collect([each.value for each in totals.values()]), strict=True)
        ]
        counters = {position: RankCounts(Levels.of(tie_keys(np.array([means[position]])))) for position in totals}
        self._feed_non_edges(counters)
        for position, counter in counters.items():
            counter.tally(self.positives[position])
            counted = ranks.sum(int(counter.counts.sum()))
            counter.count_zeros(pairs - counted if ranks.is_root else 0)
        return [ranks.sum(int(counter.counts[-1])) for counter in counters.values()]


class _ExactTotal(Reducer):
    """The sum of the scores, each rounded as for a tie. It is made of integers, so no order of adding shows in it."""

    value = Fraction(0)

    def add(self, candidates: Candidates, scores: Array) -> None:
        mantissas, exponents = np.frexp(scores)
        lowest, counts = int(exponents.min(initial=0)), 1 if candidates.counts is None else candidates.counts
        for shift, digits in zip((16, 0), np.divmod(np.rint(mantissas * 2**32), 2**16), strict=True):
            sums = np.bincount(exponents - lowest, digits * counts)
            whole = sum(int(sums[place]) << place for place in np.flatnonzero(sums).tolist())
            self.value += whole * Fraction(2) ** (lowest + shift - 32)

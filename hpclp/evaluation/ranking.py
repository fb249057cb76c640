"""The metrics of one index, from the numbers of probe edges and non-edges at each score. Ties are shared out evenly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from hpclp.base.arrays import Array, Columns, distinct, offsets, run_starts
from hpclp.base.ties import tie_keys
from hpclp.engine.rank_counts import PRIVATE_BYTES_PER_LEVEL, SHARED_BYTES_PER_LEVEL, Levels, RankCounts
from hpclp.mpi.communicator import Ranks

Value = TypeVar("Value")

HITS_AT = (1, 3, 10, 20, 50, 100)
_CURVE_POINTS = 101


@dataclass(frozen=True)
class Ranking:
    """An item per distinct score of the probe, from the highest down."""

    positives: Array
    tied: Array
    """Non-edges with this score."""
    above: Array
    """Non-edges with a higher score."""
    negatives: int

    @classmethod
    def of(cls, positives: Array, counts: Array) -> "Ranking":
        """From the probe edges at each rising level, and the counts of a `RankCounts`."""
        falling = counts[::-1]
        return cls(positives[::-1], falling[1::2], np.cumsum(falling)[:-1:2], int(counts.sum()))

    def auc(self) -> float:
        lost = np.sum(self.positives * (self.above + self.tied / 2))
        return float(1 - lost / (float(self.positives.sum()) * self.negatives))

    def auc_error(self) -> float:
        """The standard error of the AUC, if the non-edges are a uniform sample."""
        if self.negatives < 2:
            return 0.5
        ahead = np.cumsum(self.positives) / self.positives.sum()
        between = np.diff(self.above, append=self.negatives) - self.tied
        beaten_by = np.concatenate([[0], ahead - self.positives / self.positives.sum() / 2, ahead])
        weights = np.concatenate([self.above[:1], self.tied, between])
        variance = np.sum(weights * (beaten_by - self.auc()) ** 2) / (self.negatives - 1)
        return float(np.sqrt(variance / self.negatives))

    def average_precision(self) -> float:
        found = np.cumsum(self.positives)
        return float(np.sum(self.positives * (found / (found + self.above + self.tied))) / found[-1])

    def hits_among(self, best: int) -> float:
        """The probe edges among the `best` pairs."""
        ahead = self.above + np.cumsum(self.positives) - self.positives
        return float(np.sum(self.positives * np.clip((best - ahead) / (self.positives + self.tied), 0, 1)))

    def against_negatives(self) -> dict[str, float]:
        """MRR and Hits@K as the Open Graph Benchmark has them: each probe edge against all the non-edges."""
        share = self.positives / self.positives.sum()
        hits = {f"hits@{k}": float(share[self.above + self.tied < k].sum()) for k in HITS_AT}
        return {"mrr": float(np.sum(share / (1 + self.above + self.tied / 2))), **hits}

    def curves(self, population: int) -> Columns:
        """The ROC and the precision curve at even steps of recall, as among `population` non-edges."""
        found, recall = np.cumsum(self.positives), np.linspace(0, 1, _CURVE_POINTS)
        wanted = np.maximum(recall * found[-1], 1e-9)
        at = np.minimum(np.searchsorted(found, wanted), len(found) - 1)
        into_tie = 1 - (found[at] - wanted) / self.positives[at]
        rate = (self.above[at] + into_tie * self.tied[at]) / self.negatives
        return {"recall": recall, "false_positive_rate": rate, "precision": wanted / (wanted + rate * population)}


class ProbeLevels:
    """The probe's distinct scores under each variant, against which every rank counts its non-edges.

    Each variant has an owner, a rank that sorts its scores and later turns the counts into metrics. Methods that take
    scores or counts are collective.
    """

    def __init__(self, ranks: Ranks, scores: Mapping[int, Array]) -> None:
        """`scores` are those of this rank's share of the probe, by the position of their variant."""
        self._ranks, positions = ranks, list(scores)
        self._owner = {position: turn % ranks.size for turn, position in enumerate(positions)}
        self.of: dict[int, Levels] = {}
        self._positives: dict[int, Array] = {}
        for first in range(0, len(positions), ranks.size):
            self._share({position: scores[position] for position in positions[first : first + ranks.size]})

    def counters(self) -> dict[int, RankCounts]:
        return {position: RankCounts(levels) for position, levels in self.of.items()}

    def read(
        self, counters: Mapping[int, RankCounts], measure: Callable[[int, Ranking], Value], negatives: int
    ) -> dict[int, Value]:
        """What `measure` makes of each variant's ranking, on every rank. Counting may go on afterwards.

        Of the `negatives` non-edges so far, those that were not counted score 0.
        """
        ranks, measured = self._ranks, {}
        for position, counter in counters.items():
            ranks.sum_at(self._owner[position], counter.counts)
        for position, counter in counters.items():
            if self._owner[position] != ranks.rank:
                counter.counts[:] = 0
                continue
            counter.count_zeros(negatives - int(counter.counts.sum()))
            measured[position] = measure(position, Ranking.of(self._positives[position], counter.counts))
        return {position: value for part in ranks.collect(measured) for position, value in part.items()}

    def _share(self, scores: dict[int, Array]) -> None:
        """Each of the first ranks makes the levels of one of these variants, of which each node then gets a copy."""
        ranks, positions, counts = self._ranks, list(scores), np.zeros(self._ranks.size, np.int64)
        counts[: len(positions)] = [len(own) for own in scores.values()]
        keys = ranks.exchange(np.concatenate([tie_keys(own) for own in scores.values()]), counts)[0]
        keys.sort()
        starts = np.flatnonzero(run_starts(keys))
        if ranks.rank < len(positions):
            self._positives[positions[ranks.rank]] = np.diff(starts, append=len(keys))
        own = Levels.of(keys[starts])
        lengths = ranks.concatenate(np.array([[len(own.keys), len(own.first), own.origin, own.shift]]))
        all_keys, all_firsts = (
            np.split(ranks.concatenate_shared(table, sizes), offsets(sizes)[1:-1])
            for table, sizes in zip((own.keys, own.first), lengths.T, strict=False)
        )
        self.of.update(zip(positions, map(Levels, all_keys, all_firsts, *lengths[:, 2:].T.tolist()), strict=False))


def groups_that_fit(ranks: Ranks, scores: Array, limit: int) -> list[tuple[list[int], int]]:
    """The rows of `scores` in as few groups as keep each one's levels within `limit` bytes, with those bytes."""
    per_level = PRIVATE_BYTES_PER_LEVEL + SHARED_BYTES_PER_LEVEL // ranks.smallest_node
    if (size := ranks.sum(scores.size) * per_level) <= limit:
        return [(list(range(len(scores))), size)]
    sizes = ranks.sum(np.array([len(distinct(tie_keys(row))) for row in scores])) * per_level
    groups: list[list[int]] = []
    for position in np.argsort(sizes, kind="stable").tolist():
        if not groups or sizes[[*groups[-1], position]].sum() > limit:
            groups.append([])
        groups[-1].append(position)
    return [(sorted(group), int(sizes[group].sum())) for group in groups]

"""The probe's scores under each variant, against which every rank counts its non-edges.

Each variant has a keeper, a rank that sorts its scores and later turns the counts into metrics.
"""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np

from hpclp.base.arrays import Array, distinct, offsets, run_starts
from hpclp.base.bits import tie_keys
from hpclp.engine.rank_counts import BYTES_PER_THRESHOLD, RankCounts
from hpclp.evaluation.ranking import Ranking
from hpclp.mpi.communicator import Ranks

Value = TypeVar("Value")


def groups_that_fit(ranks: Ranks, scores: Array, room: int) -> list[list[int]]:
    """The rows of `scores` in as few groups as leave each group's thresholds and counts within `room` bytes."""
    if ranks.sum(scores.size) * BYTES_PER_THRESHOLD <= room:
        return [list(range(len(scores)))]
    sizes = ranks.sum(np.array([len(distinct(tie_keys(row))) for row in scores])) * BYTES_PER_THRESHOLD
    groups: list[list[int]] = []
    for position in np.argsort(sizes, kind="stable").tolist():
        if not groups or sizes[[*groups[-1], position]].sum() > room:
            groups.append([])
        groups[-1].append(position)
    return [sorted(group) for group in groups]


class Thresholds:
    def __init__(self, ranks: Ranks, scores: Mapping[int, Array]) -> None:
        """`scores` are those of this rank's share of the probe, by the position of their variant."""
        self._ranks, positions = ranks, list(scores)
        self._keeper = {position: turn % ranks.size for turn, position in enumerate(positions)}
        self.keys: dict[int, Array] = {}
        self._positives: dict[int, Array] = {}
        with ranks.phase("reduce"):
            for first in range(0, len(positions), ranks.size):
                self._share({position: scores[position] for position in positions[first : first + ranks.size]})

    def _share(self, scores: dict[int, Array]) -> None:
        """Each of the first ranks sorts one of these variants' scores, and tells the others."""
        ranks, turn, counts = self._ranks, list(scores), np.zeros(self._ranks.size, np.int64)
        counts[: len(turn)] = [len(own) for own in scores.values()]
        keys = ranks.exchange(np.concatenate([tie_keys(own) for own in scores.values()]), counts)[0]
        keys.sort()
        starts = np.flatnonzero(run_starts(keys))
        if ranks.rank < len(turn):
            self._positives[turn[ranks.rank]] = np.diff(starts, append=len(keys))
        lengths = ranks.lengths(len(starts))
        shared = np.split(ranks.concatenate(keys[starts], lengths), offsets(lengths)[1:-1])
        self.keys.update(zip(turn, shared, strict=False))

    def counters(self) -> dict[int, RankCounts]:
        return {position: RankCounts(keys) for position, keys in self.keys.items()}

    def read(
        self, counters: Mapping[int, RankCounts], measure: Callable[[int, Ranking], Value], negatives: int
    ) -> dict[int, Value]:
        """What `measure` makes of each variant's ranking, on every rank. Counting may go on afterwards.

        Of the `negatives` non-edges so far, those that were not counted score 0.
        """
        ranks, measured = self._ranks, {}
        for position, counter in counters.items():
            ranks.sum_at(self._keeper[position], counter.counts)
        for position, counter in counters.items():
            if self._keeper[position] != ranks.rank:
                counter.counts[:] = 0
                continue
            counter.count_zeros(negatives - int(counter.counts.sum()))
            measured[position] = measure(position, Ranking.of(self._positives[position], counter.counts))
        return {position: value for part in ranks.collect(measured) for position, value in part.items()}

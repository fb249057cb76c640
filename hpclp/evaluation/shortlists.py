"""The metrics of a learned index, whose search scores only a shortlist of the pairs. All is collective."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns
from hpclp.engine.query import Candidates, Query
from hpclp.engine.rank_counts import RankCounts
from hpclp.engine.reducers import Top
from hpclp.evaluation.negatives import NonEdges
from hpclp.evaluation.ranking import ProbeLevels, Ranking
from hpclp.evaluation.splits import Split
from hpclp.graph.build import on_vertices_of
from hpclp.indices.index import Scorer
from hpclp.mpi.communicator import Ranks

_SAMPLE = 2**19
_SCORE_RANGES = np.array([0, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9])
# Scores are summed as integers, so that the rank count leaves no trace.
_UNIT = 2**32


class ScoredShortlist:
    """This rank's share of the candidates from which `predict` would take its `best`."""

    def __init__(self, scorer: Scorer, position: int, split: Split, best: int) -> None:
        self._scorer, self._position, self._split, self._ranks = scorer, position, split, split.train.ranks
        top = _RememberingTop(self._ranks, best)
        with top.within(scorer.training.budget):
            scorer.search(Query.each_pair(split.train), {position: top})
        self.hits = self._ranks.sum(int(split.probe.has_edges(top.gather()[0]).sum()))
        self._pairs, self._scores = map(np.concatenate, zip(*top.seen, strict=True))
        self.is_hidden = split.probe.has_edges(self._pairs)

    def ranking(self, levels: ProbeLevels, salt: np.uint64, most_at_once: int) -> Ranking:
        """Among all the non-edges. Those on the shortlist are counted, and a sample stands for the others.

        A uniform sample alone would miss the few non-edges at the top, which decide the average precision.
        """
        split, position, counter = self._split, self._position, RankCounts(levels.of[self._position])
        counter.tally(self._scores[~self.is_hidden])
        if others := split.non_edges - self._ranks.sum(int((~self.is_hidden).sum())):
            listed, weight = on_vertices_of(split.train, self._pairs), -(-others // _SAMPLE)
            stream = NonEdges((split.train, split.probe, listed), salt, split.train.space.sample)
            for start in range(0, others // weight, most_at_once):
                scores = self._scorer.score_pairs(stream.take(min(most_at_once, others // weight - start)))[position]
                counter.tally(scores, np.full(len(scores), weight, VERTEX))
        return levels.read({position: counter}, lambda _, ranking: ranking, split.non_edges)[position]

    def calibration(self) -> Columns:
        """For each range of scores, its pairs, the hidden edges that their scores promise, and those that there are."""
        ranges, sums = np.searchsorted(_SCORE_RANGES[1:], self._scores, "right"), np.zeros((3, len(_SCORE_RANGES)), int)
        np.add.at(sums[0], ranges, 1)
        np.add.at(sums[1], ranges, np.rint(self._scores * _UNIT).astype(int))
        np.add.at(sums[2], ranges[self.is_hidden], 1)
        pairs, expected, hidden = self._ranks.sum(sums)
        return {"from_score": _SCORE_RANGES, "pairs": pairs, "expected": expected / _UNIT, "hidden": hidden}


class _RememberingTop(Top):
    def __init__(self, ranks: Ranks, count: int) -> None:
        super().__init__(ranks, count)
        self.seen: list[tuple[Array, Array]] = [(np.empty((0, 2), VERTEX), np.empty(0))]

    def add(self, candidates: Candidates, scores: Array) -> None:
        super().add(candidates, scores)
        self.seen.append((np.column_stack([candidates.sources, candidates.targets]), scores.copy()))

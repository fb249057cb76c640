"""A scorer on one split: its scores of the probe, and the ways to pass the non-edges by its reducers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from hpclp.base.arrays import Array, Columns
from hpclp.engine.search import UNNAMED, Reducer, Search
from hpclp.evaluation.splits import Split
from hpclp.indices.index import Scorer
from hpclp.jobs.output import rows_per_piece


@dataclass
class Measurement:
    metrics: dict[str, float] = field(default_factory=dict)
    curves: Columns = field(default_factory=dict)
    importances: Columns = field(default_factory=dict)
    """Of the features of a learned index."""


class Trial:
    def __init__(self, scorer: Scorer, split: Split) -> None:
        self.scorer, self.split, self.ranks = scorer, split, split.train.ranks
        self.positions = range(len(scorer.variants))
        self.positives = scorer.score_pairs(split.probe.share_of_edges())
        """The scores of this rank's share of the probe, a row per variant."""
        self.negatives = split.non_edges if split.negatives is None else self.ranks.sum(len(split.negatives))
        self.piece = rows_per_piece(scorer.training.budget, 2 + len(self.positions) // 4)
        """How many given pairs a rank scores at once."""

    def feed_all(self, reducers: Mapping[int, Reducer]) -> None:
        """Passes every non-edge to the reducers, except perhaps those that score 0."""
        if self.split.negatives is None:
            self.scorer.search(Search(self.split.probe, prunable=False), reducers)
        else:
            for pairs in self._pieces(self.split.negatives):
                self.feed(pairs, reducers)

    def feed(self, pairs: Array, reducers: Mapping[int, Reducer]) -> None:
        scores = self.scorer.score_pairs(pairs)
        for position, reducer in reducers.items():
            reducer.add(UNNAMED, scores[position])

    def _pieces(self, pairs: Array) -> Iterator[Array]:
        for start in range(0, self.ranks.max(len(pairs)), self.piece):
            yield pairs[start : start + self.piece]

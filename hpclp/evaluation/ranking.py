"""The metrics of one index, from the numbers of probe edges and non-edges at each score. Ties are shared out evenly."""

from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import Array, Columns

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
        """From the probe edges at each rising threshold, and the counts of a `RankCounts`."""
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

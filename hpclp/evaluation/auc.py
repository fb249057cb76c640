"""Ranks the probe against all the non-edges, or against a sample of them."""

import math
from collections.abc import Sequence

import numpy as np

from hpclp.evaluation.negatives import NonEdges
from hpclp.evaluation.precision import precision_of
from hpclp.evaluation.protocol import LARGEST_AUC_ERROR
from hpclp.evaluation.ranking import Ranking
from hpclp.evaluation.thresholds import Thresholds
from hpclp.evaluation.trial import Measurement, Trial

_FIRST_SAMPLE = 2**18


def against_all(trial: Trial, thresholds: Thresholds, best: Sequence[int] | None) -> dict[int, Measurement]:
    """With `best`, the length of each variant's list, precision and recall come from the same ranking."""

    def read(position: int, ranking: Ranking) -> Measurement:
        metrics = {"auc": ranking.auc(), "auc_error": 0.0, "average_precision": ranking.average_precision()}
        if best is not None:
            metrics |= precision_of(trial, ranking.hits_among(best[position]), best[position])
        if trial.split.negatives is not None:
            metrics |= ranking.against_negatives()
        return Measurement(metrics, ranking.curves(trial.negatives))

    with trial.ranks.phase("reduce"):
        counters = thresholds.counters()
        trial.feed_all(counters)
        return thresholds.read(counters, read, trial.negatives)


def against_sample(trial: Trial, thresholds: Thresholds, size: int | None, salt: np.uint64) -> dict[int, Measurement]:
    """Each variant takes the stream's first non-edges: `size`, or as many as bring its error under the limit."""

    def read(_: int, ranking: Ranking) -> Measurement:
        return Measurement({"auc": ranking.auc(), "auc_error": ranking.auc_error()}, ranking.curves(trial.negatives))

    stream, drawn = NonEdges.uniform((trial.split.train, trial.split.probe), salt), 0
    wanted, measured = dict.fromkeys(trial.positions, size or _FIRST_SAMPLE), {}
    with trial.ranks.phase("reduce"):
        counters = thresholds.counters()
        while counters:
            step = min(min(wanted[position] for position in counters) - drawn, trial.ranks.size * trial.piece)
            trial.feed(stream.take(step), counters)
            drawn += step
            due = {position: counter for position, counter in counters.items() if wanted[position] == drawn}
            for position, measurement in thresholds.read(due, read, drawn).items():
                measured[position], excess = measurement, measurement.metrics["auc_error"] / LARGEST_AUC_ERROR
                if size or excess <= 1:
                    del counters[position]
                else:
                    wanted[position] = _FIRST_SAMPLE * math.ceil(1.05 * excess**2 * drawn / _FIRST_SAMPLE)
    return measured

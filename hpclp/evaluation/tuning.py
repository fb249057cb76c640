"""Chooses the parameters that were given as `auto`, on a validation split inside the training graph."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hpclp.base import defaults
from hpclp.base.errors import InputError
from hpclp.base.hashing import salt_for
from hpclp.evaluation.measure import Measuring, measure_variants
from hpclp.evaluation.splits import Split, holdout, latest
from hpclp.graph.graph import Graph
from hpclp.indices.index import Variant
from hpclp.indices.training import Training

# Of values that do equally well, the first is taken, so each grid starts with the default and moves away from it.
_GRIDS: dict[str, Sequence[Any]] = {
    "alpha": sorted((step / 10 for step in range(11)), key=lambda alpha: abs(alpha - defaults.ALPHA)),
    "delta": sorted(map(float, range(9)), key=lambda delta: abs(delta - defaults.DELTA)),
    "weight_power": (1.0, 0.5, 0.0, 2.0),
    "motif": defaults.MOTIFS,
}
# As shares of the time from the first row to the last.
_HALF_LIVES = (4, 1, 1 / 4, 1 / 16, 1 / 64, 1 / 256)


def tuned(training: Training, variants: Sequence[Variant]) -> list[Variant]:
    """Each `auto` becomes the value of best average precision, or of best AUC on a graph too large for an exact one."""
    graph = training.graph
    trials = {variant: _trials(variant, graph) for variant in variants if variant.undecided}
    if not trials:
        return list(variants)
    if graph.edges < 2 or not graph.non_edges:
        raise InputError("`auto` needs a graph with at least two edges and one missing link. Give a number")
    validation = validation_split(training, by_time=any(variant.get("half_life") for variant in trials))
    everything = list(itertools.chain(*trials.values()))
    measured = measure_variants(validation.training(training), everything, validation, Measuring(top=0), graph, 0)

    def merit(trial: Variant) -> float:
        metrics = measured[trial].metrics
        return round(metrics.get("average_precision", metrics["auc"]), 12)

    return [max(trials[variant], key=merit) if variant in trials else variant for variant in variants]


def validation_split(training: Training, by_time: bool, number: int = 0) -> Split:
    """Hides a random tenth of the training edges, or `by_time` the last tenth if the times allow that."""
    graph, seed = training.graph, training.settings.seed
    hidden = max(round(defaults.HOLDOUT * graph.edges), 1)
    with graph.ranks.phase("split"):
        if by_time:
            with contextlib.suppress(InputError):  # All times may be equal, or every late edge may have a new end.
                return latest(graph, hidden)
        return holdout(graph, hidden, salt_for(seed, "validation", *[number] * (number > 0)))


def _trials(variant: Variant, graph: Graph) -> list[Variant]:
    grids = [half_lives(graph) if name == "half_life" else _GRIDS[name] for name in variant.undecided]
    return [
        variant.with_values(dict(zip(variant.undecided, values, strict=True))) for values in itertools.product(*grids)
    ]


def half_lives(graph: Graph) -> list[float]:
    """Those worth trying, the longest first."""
    times = (graph.records or graph).column("time").astype(np.float64)
    span = graph.ranks.max(times.max(initial=-np.inf)) - graph.ranks.min(times.min(initial=np.inf))
    return [(span or 1) * share for share in _HALF_LIVES]

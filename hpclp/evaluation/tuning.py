"""Chooses α or δ on a validation split inside the training graph."""

from collections.abc import Sequence
from dataclasses import replace

from hpclp.base import defaults
from hpclp.base.bits import salt_for
from hpclp.base.errors import InputError
from hpclp.evaluation.measure import measure_variants
from hpclp.evaluation.protocol import Measuring
from hpclp.evaluation.splits import holdout
from hpclp.indices.index import Variant
from hpclp.indices.training import Training

# The value of a variant whose parameter is still to be chosen.
AUTO = float("inf")

_GRIDS = {"alpha": [step / 10 for step in range(11)], "delta": [float(step) for step in range(9)]}
_DEFAULTS = {"alpha": defaults.ALPHA, "delta": defaults.DELTA}


def tuned(training: Training, variants: Sequence[Variant]) -> list[Variant]:
    """Each AUTO becomes the value of best average precision, or of best AUC on a graph too large for an exact one."""
    trials = [
        Variant(variant.index, value)
        for variant in variants
        if variant.value == AUTO
        for value in _GRIDS[str(variant.index.parameter)]
    ]
    if not trials:
        return list(variants)
    graph, seed = training.graph, training.settings.seed
    if graph.edges < 2 or not graph.non_edges:
        raise InputError("`auto` needs a graph with at least two edges and one missing link. Give a number")
    validation = holdout(graph, max(round(defaults.HOLDOUT * graph.edges), 1), salt_for(seed, "validation"))
    measured = measure_variants(training.on(validation.train), trials, validation, Measuring(top=0), graph, 0)

    def merit(trial: Variant) -> tuple[float, float]:
        metrics = measured[trial].metrics
        distance = abs((trial.value or 0) - _DEFAULTS[str(trial.index.parameter)])
        return round(metrics.get("average_precision", metrics["auc"]), 12), -distance

    return [
        replace(variant, value=max((trial for trial in trials if trial.index == variant.index), key=merit).value)
        if variant.value == AUTO
        else variant
        for variant in variants
    ]

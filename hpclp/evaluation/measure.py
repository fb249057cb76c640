"""The metrics of the variants on one split."""

from collections.abc import Sequence

from hpclp.base.bits import salt_for
from hpclp.base.errors import TooLargeError
from hpclp.evaluation.auc import against_all, against_sample
from hpclp.evaluation.precision import list_lengths, precision_by_search
from hpclp.evaluation.protocol import EXACT_WORK, EXACT_WORK_PER_EDGE, Measuring
from hpclp.evaluation.recommendations import recommendation_metrics
from hpclp.evaluation.splits import Split
from hpclp.evaluation.thresholds import Thresholds, groups_that_fit
from hpclp.evaluation.trial import Measurement, Trial
from hpclp.graph.graph import Graph
from hpclp.indices.index import Index, Variant
from hpclp.indices.registry import by_family
from hpclp.indices.training import Training

# A model is applied to every non-edge while they are no more than a sample might need.
_EXACT_PAIRS = 2**20
_SHARE_OF_SPARE = 0.3
_BYTES_PER_SCORE = 16


def measure_variants(
    training: Training, variants: Sequence[Variant], split: Split, measuring: Measuring, whole: Graph, number: int
) -> dict[Variant, Measurement]:
    """`whole` is the graph whose size decides between all non-edges and a sample. `number` is that of the split."""
    # As many variants share a scorer as have room for their scores of the probe.
    at_once = max(_room(training) * whole.ranks.size // (_BYTES_PER_SCORE * split.probe.edges), 1)
    measured: dict[Variant, Measurement] = {}
    for family, members in by_family(list(dict.fromkeys(variants))).items():
        exact = split.negatives is None and _is_exact(members[0].index, whole, measuring)
        family.prepare(training, members)
        for first in range(0, len(members), at_once):
            scorer = family(training, members[first : first + at_once])
            measured.update(zip(scorer.variants, _measure(Trial(scorer, split), measuring, exact, number), strict=True))
    return measured


def _room(training: Training) -> int:
    return int(_SHARE_OF_SPARE * training.budget.spare)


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


def _measure(trial: Trial, measuring: Measuring, exact: bool, number: int) -> list[Measurement]:
    scorer, split = trial.scorer, trial.split
    salt = salt_for(scorer.training.settings.seed, "non-edges", number)
    best = list_lengths(trial, measuring.top) if measuring.top else None
    measured: dict[int, Measurement] = {}
    for group in groups_that_fit(trial.ranks, trial.positives, _room(scorer.training)):
        thresholds = Thresholds(trial.ranks, {position: trial.positives[position] for position in group})
        if exact or split.negatives is not None:
            measured |= against_all(trial, thresholds, best)
        else:
            measured |= against_sample(
                trial, thresholds, measuring.auc if isinstance(measuring.auc, int) else None, salt
            )
        del thresholds  # before the next group's arrive
    for position in trial.positions:
        measurement = measured[position]
        if best is not None and split.negatives is None and not (exact and scorer.ranks_every_pair):
            measurement.metrics |= precision_by_search(trial, position, best[position])
        if measuring.per_vertex:
            measurement.metrics |= recommendation_metrics(scorer, position, split.probe, measuring.per_vertex)
        measurement.importances = scorer.details().get("importances", {})
    return [measured[position] for position in trial.positions]

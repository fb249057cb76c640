"""Runs every split of a graph, and keeps each split's figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hpclp.base.arrays import Columns
from hpclp.community.louvain import modularity
from hpclp.evaluation.measure import measure_variants
from hpclp.evaluation.protocol import Measuring
from hpclp.evaluation.splits import Split
from hpclp.evaluation.tuning import tuned
from hpclp.indices.index import Variant
from hpclp.indices.registry import check_settings, refusal
from hpclp.indices.training import Training
from hpclp.jobs.output import joined, table_of
from hpclp.mpi.progress import Progress, warn

PARAMETERS = ("alpha", "delta", "epsilon")


@dataclass(frozen=True)
class SplitFigures:
    """What one split yields. It is the same on every rank."""

    metrics: Columns
    """A row per variant."""
    curves: Columns
    """The ROC and precision curves of each variant."""
    summary: Columns
    """One row: the sizes of the split, and its communities if an index used them."""
    importances: Columns = field(default_factory=dict)
    """A row per feature of a learned index."""


class Journal:
    """Remembers finished splits. This one forgets them; a subclass keeps them for a later run."""

    def recall(self, number: int) -> SplitFigures | None:
        return None

    def record(self, number: int, figures: SplitFigures) -> None:
        pass


def evaluate_graph(
    whole: Training,
    variants: Sequence[Variant],
    splits: Sequence[Callable[[], Split]],
    measuring: Measuring,
    journal: Journal,
) -> tuple[list[SplitFigures], list[str]]:
    """The figures of each split, and for each variant why it was left out, or nothing."""
    graph, ranks = whole.graph, whole.graph.ranks
    check_settings(variants, whole.settings)
    reasons = [refusal(variant.index, graph, whole.budget) or "" for variant in variants]
    for reason in filter(None, dict.fromkeys(reasons)):
        warn(ranks, f"{graph.origin.name}: {reason}.")
    allowed = {row: variant for row, variant in enumerate(variants) if not reasons[row]}
    figures = []
    with Progress(ranks, f"{graph.origin.name}: splits", len(splits)) as progress:
        for number, make in enumerate(splits if allowed else ()):
            done = journal.recall(number)
            if done is None:
                done = _evaluate_split(whole, allowed, make, measuring, number)
                journal.record(number, done)
            figures.append(done)
            progress.advance()
    return figures, reasons


def labels_of(variant: Variant) -> dict[str, Any]:
    """The columns that name a variant."""
    values = {name: variant.value if name == variant.index.parameter else np.nan for name in PARAMETERS}
    return {"index": variant.index.name, **values}


def _evaluate_split(
    whole: Training, variants: dict[int, Variant], make: Callable[[], Split], measuring: Measuring, number: int
) -> SplitFigures:
    with whole.graph.ranks.phase("split"):
        split = make()
    training = whole.on(split.train)
    if whole.settings.labels is not None and split.vertices is not None:
        labels = np.unique(whole.settings.labels[split.vertices], return_inverse=True)[1].astype(np.uint32)
        training = replace(training, settings=replace(whole.settings, labels=labels))
    chosen = dict(zip(variants, tuned(training, list(variants.values())), strict=True))
    measured = measure_variants(training, list(chosen.values()), split, measuring, whole.graph, number)

    rows, curves = [], []
    for row, variant in chosen.items():
        rows.append({"split": number, "row": row, **labels_of(variant), **measured[variant].metrics})
        points = measured[variant].curves
        curves.append({"row": np.full(len(points["recall"]), row), **points})
    summary = {"split": number, "train_edges": split.train.edges, "probe_edges": split.probe.edges}
    if training.has_communities:
        quality = modularity(split.train, training.labels)
        summary |= {"communities": int(training.labels.max()) + 1, "modularity": quality}  # type: ignore[dict-item]
    importances = joined([measurement.importances for measurement in measured.values() if measurement.importances])
    return SplitFigures(table_of(rows), joined(curves), table_of([summary]), importances)

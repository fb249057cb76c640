"""Runs the splits of a study's graphs, and keeps each split's figures.

All the ranks work on each split of a large graph. A small graph would leave them waiting for messages, so each rank
then takes a split of its own, side by side with the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import Columns
from hpclp.community.louvain import modularity
from hpclp.evaluation.choosing import Job, choose_index
from hpclp.evaluation.measure import Measuring, measure_variants
from hpclp.evaluation.outside import OutsideModel
from hpclp.evaluation.splits import Split, Splitter, on_each_rank
from hpclp.evaluation.tuning import tuned
from hpclp.indices.index import AUTO, Variant, check_settings
from hpclp.indices.registry import Unchosen, refusal
from hpclp.indices.training import Training
from hpclp.jobs.output import joined, table_of
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.progress import Progress, warn

# Every row has these. The parameters of weights and directions are columns only where they matter.
PARAMETERS = ("alpha", "delta", "epsilon")
_SMALL_EDGES = 2**17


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
    calibration: Columns = field(default_factory=dict)
    """A row per range of a learned index's scores."""


class Journal:
    """Remembers the finished splits of one graph. This one forgets them; a subclass keeps them for a later run."""

    def recall(self, number: int) -> SplitFigures | None:
        return None

    def record(self, number: int, figures: SplitFigures) -> None:
        pass


@dataclass
class GraphFigures:
    reasons: list[str]
    """For each variant, why it was left out, or nothing."""
    by_split: dict[int, SplitFigures] = field(default_factory=dict)

    @property
    def splits(self) -> list[SplitFigures]:
        return [self.by_split[number] for number in sorted(self.by_split)]


class _Task(NamedTuple):
    whole: Training
    variants: dict[int, Variant]
    """By their row of the graph's table."""
    splitter: Splitter
    number: int
    journal: Journal
    figures: GraphFigures


class Study:
    """All methods are collective."""

    def __init__(self, ranks: Ranks, measuring: Measuring, graphs: int) -> None:
        self._ranks, self._measuring, self._graphs = ranks, measuring, graphs
        self._waiting: list[_Task] = []
        self._remarks: set[str] = set()

    def add(
        self, whole: Training, variants: Sequence[Variant], splitters: Sequence[Splitter], journal: Journal, given: bool
    ) -> GraphFigures:
        """Evaluates a graph. Its figures are complete after `finish`. `given` pairs and scores lie on all the ranks."""
        graph, ranks = whole.graph, self._ranks
        check_settings(variants, whole.settings)
        figures = GraphFigures([refusal(variant.index, graph, whole.budget) or "" for variant in variants])
        for reason in filter(None, dict.fromkeys(figures.reasons)):
            warn(ranks, f"{graph.origin.name}: {reason}.")
        allowed = {row: variant for row, variant in enumerate(variants) if not figures.reasons[row]}
        has_many_splits = len(splitters) * self._graphs >= max(2, ranks.size / 2)
        copy = self._copy(whole, list(allowed.values())) if ranks.size > 1 and has_many_splits and not given else None
        with Progress(ranks, f"{graph.origin.name}: splits", len(splitters)) as progress:
            for number, splitter in enumerate(splitters if allowed else ()):
                task = _Task(copy or whole, allowed, splitter, number, journal, figures)
                if (done := journal.recall(number)) is not None:
                    figures.by_split[number] = done
                elif copy is None:
                    self._record(task, *_evaluate_split(task, self._measuring))
                else:
                    self._waiting.append(task)
                    if len(self._waiting) == ranks.size:
                        self.finish()
                progress.advance()
        return figures

    def finish(self) -> None:
        """Runs the waiting splits, one on each rank."""
        ranks, tasks, self._waiting = self._ranks, self._waiting, []
        with ranks.agreed():
            own = _evaluate_split(tasks[ranks.rank], self._measuring) if ranks.rank < len(tasks) else None
        for task, outcome in zip(tasks, ranks.collect(own), strict=False):
            self._record(task, *outcome)  # type: ignore[misc]

    def _copy(self, whole: Training, variants: Sequence[Variant]) -> Training | None:
        """The graph for each rank alone, if it is small and one rank's memory serves all the variants."""
        if (whole.graph.records or whole.graph).edges > _SMALL_EDGES or (copy := on_each_rank(whole)) is None:
            return None
        return None if any(refusal(variant.index, copy.graph, copy.budget) for variant in variants) else copy

    def _record(self, task: _Task, figures: SplitFigures, remark: str) -> None:
        if remark and remark not in self._remarks:
            self._remarks.add(remark)
            warn(self._ranks, remark)
        task.figures.by_split[task.number] = figures
        task.journal.record(task.number, figures)


def labels_of(variant: Variant, among: Sequence[Variant]) -> dict[str, Any]:
    """The columns that name a variant, which are the same for all those of one graph."""
    names = dict.fromkeys([*PARAMETERS, *(name for other in among for name, _ in other.parameters)])
    values = {name: variant.get(name, "" if name == "motif" else np.nan) for name in names}
    undecided = {name: np.nan for name, value in values.items() if value == AUTO and name != "motif"}
    return {"index": variant.index.name, **values, **undecided}


def _ready_to_run(
    variant: Variant, training: Training, split: Split, number: int, measuring: Measuring
) -> tuple[Variant, dict[str, Any]]:
    """What scores this split in the variant's place, and the cells that this adds to its row."""
    if isinstance(model := variant.index.formula, OutsideModel):
        with split.train.ranks.phase("read"):
            listed, coverage = model.on_split(split, number, training.budget)
        return listed, {"coverage": coverage}
    if variant.index.family is not Unchosen:
        return variant, {}
    top = round(defaults.HOLDOUT * split.train.edges) if measuring.top == "probe" else measuring.top
    job = Job(top if top and isinstance(top, int) else defaults.TOP)
    if measuring.per_vertex:
        job = Job(measuring.per_vertex, True, measuring.side == "right")
    choice = choose_index(training, variant, job)
    return choice.candidates[choice.best], {"chosen": choice.names[choice.best]}


def _remark_on_top(split: Split, top: int | str) -> str:
    pairs = split.probe.edges + (split.non_edges if split.negatives is None else len(split.negatives))
    if not isinstance(top, int) or top < pairs:
        return ""
    return (
        f"A split has no more than {top:,} pairs, so every index gets the same precision and recall. Give --top probe."
    )


def _evaluate_split(task: _Task, measuring: Measuring) -> tuple[SplitFigures, str]:
    whole, number = task.whole, task.number
    with whole.graph.ranks.phase("split"):
        split = task.splitter(whole.graph)
    training = split.training(whole)
    chosen = tuned(training, list(task.variants.values()))
    runs = [_ready_to_run(variant, training, split, number, measuring) for variant in chosen]
    measured = measure_variants(training, [run for run, _ in runs], split, measuring, whole.graph, number)

    rows, curves = [], []
    for row, variant, (run, cells) in zip(task.variants, chosen, runs, strict=True):
        rows.append({"split": number, "row": row, **labels_of(variant, chosen), **measured[run].metrics, **cells})
        points = measured[run].curves
        curves.append({"row": np.full(len(points["recall"]), row), **points})
    summary: dict[str, Any] = {"split": number, "train_edges": split.train.edges, "probe_edges": split.probe.edges}
    if split.cut is not None:
        summary["cut"] = split.train.origin.time_as_read(split.cut)
    weighted = training.with_weights(*runs[-1][0].weighting)
    if weighted.labels is not None:
        quality = modularity(weighted.drop_directions(), weighted.labels)
        summary |= {"communities": int(weighted.labels.max()) + 1, "modularity": quality}
    importances = joined([measurement.importances for measurement in measured.values() if measurement.importances])
    calibration = joined([measurement.calibration for measurement in measured.values() if measurement.calibration])
    return SplitFigures(
        table_of(rows), joined(curves), table_of([summary]), importances, calibration
    ), split.remark or _remark_on_top(split, measuring.top)

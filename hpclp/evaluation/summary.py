"""From the figures of the splits to the result of `evaluate`: its table of means, its groups and its tests."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hpclp.base.arrays import Columns
from hpclp.base.errors import InputError, listing
from hpclp.base.words import counted
from hpclp.evaluation import comparison
from hpclp.evaluation.evaluate import GraphFigures, SplitFigures, labels_of
from hpclp.indices.index import Variant
from hpclp.indices.outside import ListedScorer
from hpclp.indices.registry import Unchosen
from hpclp.jobs.importances import mean_importances, total_calibration
from hpclp.jobs.output import joined, table_of

_ALWAYS = ("auc", "auc_std", "auc_error", "average_precision", "precision", "recall")
_GROUPS = ("splits", "split_sizes", "curves", "importances", "calibration")


class Summary:
    """Collects the graphs of a study. In the groups, `row` counts the table's rows from 0, and `split` counts from 1.

    Rows are tested and ranked by `metric`, against the row that `against` names or else against the best.
    """

    def __init__(self, metric: str | None = None, against: str | None = None) -> None:
        self.metric, self.against = str(metric or comparison.DEFAULT_METRIC).lower(), against and str(against).strip()
        if self.metric not in comparison.METRICS:
            raise InputError(f"--metric takes one of {', '.join(comparison.METRICS)}, not {metric!r}")
        self._rows: list[dict[str, Any]] = []
        self._labels: dict[str, None] = {}
        """The columns that name a row."""
        self._groups: dict[str, list[Columns]] = {name: [] for name in _GROUPS}

    def check_metric(self, top: int | str, per_vertex: int, has_negatives: bool) -> None:
        """Refuses, before any work, a metric that these options do not measure."""
        title = comparison.METRICS[self.metric]
        for option, is_missing in {
            "a --top above 0": "{top}" in title and not top,
            "--per-vertex K": "{per_vertex}" in title and not per_vertex,
            "--negatives": self.metric.startswith(("mrr", "hits@")) and not has_negatives,
        }.items():
            if is_missing:
                raise InputError(f"--metric {self.metric} needs {option}")

    def check_against(self, variants: Sequence[Variant]) -> None:
        """Refuses, before any work, a reference that is none of these rows."""
        names = comparison.row_names(table_of(_blank_rows("", variants))).tolist()
        if self.against is not None and not any(comparison.is_named(name, self.against) for name in names):
            raise InputError(
                f"--against {self.against} names no row. Add it to --index, or choose from {listing(names)}"
            )

    def add(self, name: str, variants: Sequence[Variant], measured: GraphFigures, is_weighted: bool) -> None:
        figures, reasons = measured.splits, measured.reasons
        first, rows = len(self._rows), _blank_rows(name, variants)
        self._rows += rows
        self._labels |= dict.fromkeys(column for column in rows[0] if column not in _ALWAYS)
        if figures:
            self._add_figures(name, first, figures)
        for position, (row, variant, reason) in enumerate(zip(rows, variants, reasons, strict=True)):
            if reason:
                row["note"] = reason
            elif variant.index.family is ListedScorer:
                sizes = np.array([split.summary["probe_edges"][0] for split in figures])
                shares = [split.metrics["coverage"][split.metrics["index"] == row["index"]][0] for split in figures]
                row["note"] = f"scores {round(sizes @ shares):,} of the {sizes.sum():,} hidden edges"
            elif variant.index.family is Unchosen:
                at = list(figures[0].metrics["row"]).index(position)
                choices = Counter(split.metrics["chosen"][at] for split in figures).most_common()
                row["note"] = "chose " + ", ".join(f"{name} in {counted(count, 'split')}" for name, count in choices)
            elif chosen := [name for name in variant.undecided if name != "motif"]:
                row["note"] = f"{' and '.join(chosen)} is the mean of those chosen inside each training graph"
            elif is_weighted and not variant.index.uses_weights:
                row["note"] = "ignores the weights"

    def table(self) -> Columns:
        table = self._means | comparison.tests_against(self._means, self._comparisons, self.metric, self.against)
        return {name: table[name] for name in sorted(table, key="note".__eq__)}

    def groups(self) -> dict[str, Columns]:
        tests = {"comparisons": self._comparisons, "mean_ranks": self._ranking.table if self._ranking else {}}
        return self._measured | {name: table for name, table in tests.items() if table}

    def facts(self) -> dict[str, Any]:
        """The single figures of the comparison across graphs."""
        if not self._ranking:
            return {}
        return {name: getattr(self._ranking, name) for name in ("friedman_p_value", "critical_difference")}

    def notes(self, parameters: dict[str, Any]) -> list[str]:
        """What the user should read beside the table. `parameters` are those of the result."""
        title, notes = comparison.metric_title(self.metric, parameters), []
        if self.metric == "average_precision" and (self._means["auc_error"] > 0).any():
            notes.append("Rows with sampled non-edges have no average precision to test. --auc exact gives them one.")
        if "p_value" in self.table():
            reference = self.against or "the best row of its graph"
            notes.append(f"p_value tests each row's {title} against {reference}. --metric chooses another metric.")
        if self._ranking:
            ranks = zip(self._ranking.table["index"], self._ranking.table["mean_rank"], strict=True)
            notes += [self._ranking.describe(title), f"{', '.join(f'{name} {rank:.2f}' for name, rank in ranks)}."]
        return notes

    # These are worked out once, after the last graph was added.

    @cached_property
    def _means(self) -> Columns:
        # A parameter that only a later graph has, such as the motif of a directed one, must still precede the metrics.
        table = table_of(self._rows)
        return {name: table[name] for name in (*self._labels, *table)}

    @cached_property
    def _measured(self) -> dict[str, Columns]:
        return {name: stacked(tables) for name, tables in self._groups.items() if tables}

    @cached_property
    def _comparisons(self) -> Columns:
        return comparison.paired_tests(self._means, self._measured, self.metric)

    @cached_property
    def _ranking(self) -> comparison.MeanRanks | None:
        return comparison.rank_across_graphs(self._means, self.metric, self.against)

    def _add_figures(self, name: str, first: int, figures: Sequence[SplitFigures]) -> None:
        splits, sizes = joined([split.metrics for split in figures]), stacked([split.summary for split in figures])
        rows = [self._rows[number] for number in first + figures[0].metrics["row"]]
        means = {}
        for column, values in splits.items():
            if column in ("split", "row") or values.dtype == object:
                continue
            values = values.reshape(len(figures), len(rows))
            # A mean of equal values need not be that value, which a parameter must be.
            means[column] = np.where((values == values[0]).all(axis=0), values[0], values.mean(axis=0))
            if column == "auc_error":
                means[column] = np.sqrt(np.square(values).sum(axis=0)) / len(figures)
            if column in ("auc", self.metric) and len(figures) > 1:
                means[f"{column}_std"] = values.std(axis=0, ddof=1)
        for position, row in enumerate(rows):
            row.update({column: float(values[position]) for column, values in means.items()})

        curves = {column: np.mean([split.curves[column] for split in figures], axis=0) for column in figures[0].curves}
        self._groups["curves"].append(curves | {"row": first + figures[0].curves["row"]})
        numbers = {"split": splits["split"] + 1, "row": first + splits["row"]}
        self._groups["splits"].append(_of_graph(name, splits | numbers))
        self._groups["split_sizes"].append(_of_graph(name, sizes | {"split": sizes["split"] + 1}))
        if learned := [split.importances for split in figures if split.importances]:
            self._groups["importances"].append(_of_graph(name, mean_importances(joined(learned))))
        if counted_pairs := [split.calibration for split in figures if split.calibration]:
            self._groups["calibration"].append(_of_graph(name, total_calibration(joined(counted_pairs))))


def _blank_rows(graph: str, variants: Sequence[Variant]) -> list[dict[str, Any]]:
    return [{"graph": graph, **labels_of(variant, variants), **dict.fromkeys(_ALWAYS, np.nan)} for variant in variants]


def _of_graph(name: str, table: Columns) -> Columns:
    return {"graph": np.full(len(next(iter(table.values()))), name, object), **table}


def stacked(tables: Sequence[Columns]) -> Columns:
    """The tables one under the other, with empty cells where one lacks a column."""
    blanks = {name: "" if values.dtype == object else np.nan for table in tables for name, values in table.items()}
    heights = [len(next(iter(table.values()))) for table in tables]
    return {
        name: np.concatenate([table.get(name, np.full(n, blank)) for table, n in zip(tables, heights, strict=True)])
        for name, blank in blanks.items()
    }

"""From the figures of the splits to the table: means, deviations, and whether a lead is more than noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hpclp.base.arrays import Array, Columns, ratio
from hpclp.evaluation.evaluate import PARAMETERS, SplitFigures, labels_of
from hpclp.evaluation.tuning import AUTO
from hpclp.indices.index import Variant
from hpclp.jobs.importances import mean_importances
from hpclp.jobs.output import joined, table_of

_ALWAYS = ("auc", "auc_std", "auc_error", "average_precision", "precision", "recall")
_COMPARED = ("auc", "average_precision", "precision", "mrr")
_GROUPS = ("splits", "split_sizes", "curves", "comparisons", "importances")


class Summary:
    """Collects the graphs of a study. `row` in the groups is the number of a row of the table."""

    def __init__(self) -> None:
        self._rows: list[dict[str, Any]] = []
        self._groups: dict[str, list[Columns]] = {name: [] for name in _GROUPS}

    def add(self, name: str, variants: Sequence[Variant], figures: Sequence[SplitFigures], reasons: list[str]) -> None:
        first = len(self._rows)
        rows = [{"graph": name, **labels_of(variant), **dict.fromkeys(_ALWAYS, np.nan)} for variant in variants]
        self._rows += rows
        if figures:
            self._add_figures(name, first, figures)
        for row, variant, reason in zip(rows, variants, reasons, strict=True):
            if reason:
                row["note"] = reason
            elif variant.value == AUTO:
                row["note"] = f"{variant.index.parameter} is the mean of those chosen inside each training graph"

    def table(self) -> Columns:
        table = table_of(self._rows)
        return {name: table[name] for name in sorted(table, key="note".__eq__)}

    def groups(self) -> dict[str, Columns]:
        return {name: _stacked(tables) for name, tables in self._groups.items() if tables}

    def _add_figures(self, name: str, first: int, figures: Sequence[SplitFigures]) -> None:
        splits, sizes = joined([split.metrics for split in figures]), joined([split.summary for split in figures])
        numbers = first + figures[0].metrics["row"]
        rows = [self._rows[number] for number in numbers]
        by_split = {
            metric: values.reshape(len(figures), len(rows))
            for metric, values in splits.items()
            if metric not in ("split", "row", "index")
        }
        means = {metric: values.mean(axis=0) for metric, values in by_split.items()}
        for parameter in PARAMETERS:  # a mean of equal values need not be that value
            values = by_split[parameter]
            means[parameter] = np.where((values == values[0]).all(axis=0), values[0], means[parameter])
        means["auc_error"] = np.sqrt(np.square(by_split["auc_error"]).sum(axis=0)) / len(figures)
        if len(figures) > 1:
            means["auc_std"] = by_split["auc"].std(axis=0, ddof=1)
        if len(figures) > 1 and len(rows) > 1:
            overlap = float(np.mean(sizes["probe_edges"] / sizes["train_edges"]))
            tests = {metric: _paired_tests(by_split[metric], overlap) for metric in _COMPARED if metric in by_split}
            means["p_value"] = tests["auc"][1][np.argmax(means["auc"])]
            self._groups["comparisons"] += [_comparisons(numbers, metric, *test) for metric, test in tests.items()]
        for position, row in enumerate(rows):
            row.update({metric: float(values[position]) for metric, values in means.items()})

        curves = {column: np.mean([split.curves[column] for split in figures], axis=0) for column in figures[0].curves}
        self._groups["curves"].append(curves | {"row": first + figures[0].curves["row"]})
        self._groups["splits"].append(_of_graph(name, splits | {"row": first + splits["row"]}))
        self._groups["split_sizes"].append(_of_graph(name, sizes))
        if learned := [split.importances for split in figures if split.importances]:
            self._groups["importances"].append(_of_graph(name, mean_importances(joined(learned))))


def _paired_tests(values: Array, overlap: float) -> tuple[Array, Array]:
    """For each two variants, the mean difference over the splits and its two-sided p-value.

    The training graphs overlap, so the differences are not independent and a plain t-test would see leads in noise.
    This is Nadeau and Bengio's corrected one, in which `overlap` is the probe's size over the training graph's.
    """
    from scipy.special import stdtr

    splits, differences = len(values), values[:, :, None] - values[:, None, :]
    mean, error = differences.mean(axis=0), np.sqrt((1 / splits + overlap) * differences.var(axis=0, ddof=1))
    p_value = np.where((error == 0) & (mean != 0), 0, 2 * stdtr(splits - 1, -np.abs(ratio(mean, error))))
    np.fill_diagonal(p_value, np.nan)
    return mean, p_value


def _comparisons(rows: Array, metric: str, difference: Array, p_value: Array) -> Columns:
    one, other = np.triu_indices(len(rows), 1)
    return {
        "row": rows[one],
        "other_row": rows[other],
        "metric": np.full(len(one), metric, object),
        "difference": difference[one, other],
        "p_value": p_value[one, other],
    }


def _of_graph(name: str, table: Columns) -> Columns:
    return {"graph": np.full(len(next(iter(table.values()))), name, object), **table}


def _stacked(tables: Sequence[Columns]) -> Columns:
    """Like `joined`, with NaN where a graph lacks a metric."""
    names = dict.fromkeys(name for table in tables for name in table)
    blanks = [np.full(len(next(iter(table.values()))), np.nan) for table in tables]
    return joined(
        [{name: table.get(name, blank) for name in names} for table, blank in zip(tables, blanks, strict=True)]
    )

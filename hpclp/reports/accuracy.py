"""An evaluation: the indices compared, their ROC and precision curves, and the sweeps of their parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from hpclp.reports.plot import COLOURS, GREY, Plot, legend, logarithmic, panels, short
from hpclp.results.result import Result

Row = dict[str, Any]

_SYMBOLS = {"alpha": "α", "delta": "δ", "epsilon": "ε"}
_METRICS = {"auc": "AUC", "average_precision": "average precision", "precision": "precision", "mrr": "MRR"}
_DASHES = ("-", "--", ":", "-.")


def plots(result: Result) -> Iterator[Plot]:
    if result.command != "evaluate":
        return
    by_graph: dict[str, dict[str, list[Row]]] = {}
    for number, row in enumerate(result.rows()):
        if row["auc"] is not None:
            by_graph.setdefault(row["graph"], {}).setdefault(row["index"], []).append(row | {"row": number})
    for number, (graph, by_index) in enumerate(by_graph.items(), 1):
        best = sorted((max(rows, key=_auc) for rows in by_index.values()), key=_auc, reverse=True)
        is_swept = any(len(rows) > 1 for rows in by_index.values())
        drawn = [_comparison(result, graph, best, is_swept), _curves(result, graph, best)]
        for parameter in _SYMBOLS:
            if swept := [rows for rows in by_index.values() if len(rows) > 1 and rows[0][parameter] is not None]:
                drawn.append(_sweep(result, graph, parameter, swept))
        for plot in drawn:
            yield Plot(f"graph{number}-{plot.name}", plot.caption, plot.figure) if len(by_graph) > 1 else plot


def _comparison(result: Result, graph: str, rows: list[Row], is_swept: bool) -> Plot:
    metrics, splits = _metrics(result, rows), result.groups["splits"]
    figure, axes = panels(len(metrics), 0.6 + 0.18 * len(rows), short(graph), sharey=True)
    own = [splits["row"] == row["row"] for row in rows]
    count = int(own[0].sum())
    for panel, (metric, label) in zip(axes, metrics.items(), strict=True):
        spread = [splits[metric][mask].std(ddof=1) for mask in own] if count > 1 else None
        panel.errorbar(_column(rows, metric), range(len(rows)), xerr=spread, fmt="o", elinewidth=1, capsize=2)
        panel.set_xlabel(label)
        panel.locator_params("x", nbins=4 if len(metrics) < 4 else 2, steps=[1, 2, 5, 10])
    axes[0].set_yticks(range(len(rows)), map(_label, rows))
    axes[0].set_ylim(len(rows) - 0.5, -0.5)
    caption = f"Means of {count} splits, with one standard deviation." if count > 1 else "One split, so no error bars."
    if is_swept:
        caption += " A swept index is shown where its AUC is best on the probe, which flatters it."
    return Plot("indices", caption, figure)


def _curves(result: Result, graph: str, rows: list[Row]) -> Plot:
    curves, shown = result.groups["curves"], rows[: len(COLOURS)]
    figure, (roc, precision) = panels(2, 2.6, short(graph))
    roc.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    lines = []
    for row in shown:
        own = curves["row"] == row["row"]
        recall = curves["recall"][own]
        lines += roc.plot([0, *curves["false_positive_rate"][own], 1], [0, *recall, 1], label=_label(row))
        precision.plot(recall, curves["precision"][own])
    roc.set(xlabel="false positive rate", ylabel="true positive rate")
    precision.set(xlabel="recall", ylabel="precision")
    precision.set_ylim(bottom=0)
    legend(figure, lines)
    which = f" of the {len(shown)} indices with the best AUC" if len(rows) > len(shown) else ""
    return Plot("curves", f"ROC and precision curves{which}, averaged over the splits. Dotted: chance.", figure)


def _sweep(result: Result, graph: str, parameter: str, swept: list[list[Row]]) -> Plot:
    metrics = _metrics(result, swept[0])
    metrics.pop("average_precision", None)
    figure, axes = panels(len(metrics), 2.6, short(graph))
    lines: list[Line2D] = []
    for panel, (metric, label) in zip(axes, metrics.items(), strict=True):
        lines = []
        for turn, rows in enumerate(swept):
            rows, dashes = sorted(rows, key=lambda row: row[parameter]), _DASHES[turn // len(COLOURS) % len(_DASHES)]
            values = _column(rows, parameter)
            lines += panel.plot(values, _column(rows, metric), f"o{dashes}", label=short(rows[0]["index"]))
        panel.set(xlabel=_SYMBOLS[parameter], ylabel=label)
        if parameter == "epsilon" and values[0] > 0:
            logarithmic(panel, "x")
    legend(figure, lines)
    return Plot(parameter, f"The effect of {_SYMBOLS[parameter]}, as the mean over the splits.", figure)


def _metrics(result: Result, rows: list[Row]) -> dict[str, str]:
    """Those that were measured, with their labels."""
    top = result.parameters["top"]
    at = {"probe": "at the probe's size", "mean": "above the mean"}.get(top, f"at {top}")
    labels = _METRICS | {"precision": f"precision {at}"}
    return {metric: label for metric, label in labels.items() if any(row.get(metric) is not None for row in rows)}


def _label(row: Row) -> str:
    values = [f"{symbol} = {row[name]:.3g}" for name, symbol in _SYMBOLS.items() if row[name] is not None]
    return ", ".join([short(row["index"]), *values])


def _column(rows: list[Row], name: str) -> Any:
    return np.array([row[name] for row in rows], float)


def _auc(row: Row) -> float:
    return row["auc"]

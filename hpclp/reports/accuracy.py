"""An evaluation, graph by graph: the indices compared, their ROC and precision curves, and their parameters' sweeps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from hpclp.base.arrays import Array
from hpclp.evaluation import comparison
from hpclp.indices.registry import INDICES
from hpclp.reports.plot import GREY, Plot, legend, line_style, logarithmic, panels, short
from hpclp.results.result import Result

Styles = dict[str, dict[str, Any]]

SYMBOLS = {"alpha": "α", "delta": "δ", "epsilon": "ε", "damping": "d"}
_NAMED_CURVES = 8
_LOGARITHMIC = ("epsilon", "half_life")
_MARKERS = "os^vDP"
_LEGEND_ROW = 0.2  # inches


def chosen_metric(result: Result) -> str:
    """That of `--metric`, or the default where no row has a figure for it."""
    metrics = comparison.main_metrics(result.table, result.parameters.get("metric") or comparison.DEFAULT_METRIC)
    return metrics[0] if metrics else comparison.DEFAULT_METRIC


def index_styles(results: Sequence[Result]) -> Styles:
    """A colour for each index of a report. The most distinct go to those whose curves are named most often."""
    named: Counter[str] = Counter()
    for result in results:
        for rows in _rows_by_graph(result).values():
            best = _best_of_each_index(result, rows)
            named.update(dict.fromkeys(result["index"][best], 0))
            named.update(result["index"][_named(result, best)])
    return {index: line_style(turn) for turn, (index, _) in enumerate(named.most_common())}


def plots(result: Result, styles: Styles) -> Iterator[Plot]:
    by_graph = _rows_by_graph(result)
    swept = comparison.swept_parameters(result.table) if by_graph else {}
    for number, (graph, rows) in enumerate(by_graph.items(), 1):
        best = _best_of_each_index(result, rows)
        drawn = [_comparison(result, graph, best, len(best) < len(rows), styles), _curves(result, graph, best, styles)]
        for parameter in comparison.parameter_columns(result.table):
            if own := [row for row in rows if parameter in swept[result["index"][row]]]:
                drawn.append(_sweep(result, graph, parameter, np.array(own), styles))
        for plot in drawn:
            yield Plot(f"graph{number}-{plot.name}", plot.caption, plot.figure) if len(by_graph) > 1 else plot


def with_symbols(name: str) -> str:
    """A row's name for a figure, such as "ra-cc, α = 0.5"."""
    for parameter, symbol in SYMBOLS.items():
        name = name.replace(f" {parameter}=", f", {symbol} = ")
    return short(name)


def _rows_by_graph(result: Result) -> dict[str, Array]:
    """The numbers of the rows that have figures."""
    if result.command != "evaluate":
        return {}
    rows = np.flatnonzero(comparison.is_set(result["auc"]))
    return {graph: rows[result["graph"][rows] == graph] for graph in dict.fromkeys(result["graph"][rows])}


def _best_of_each_index(result: Result, rows: Array) -> Array:
    """Best first, by the chosen metric."""
    rows = rows[np.argsort(-result[chosen_metric(result)][rows], kind="stable")]
    return rows[np.sort(np.unique(result["index"][rows], return_index=True)[1])]


def _named(result: Result, best: Array) -> Array:
    """The best few of these rows, the user's own indices, and the reference of `--against`."""
    against = str(result.parameters.get("against")).lower().partition(" ")[0]
    indices = enumerate(result["index"][best])
    return best[[place < _NAMED_CURVES or name not in INDICES or name == against for place, name in indices]]


def _comparison(result: Result, graph: str, rows: Array, is_swept: bool, styles: Styles) -> Plot:
    metrics, splits = _metrics(result, rows), result.groups["splits"]
    figure, axes = panels(len(metrics), 0.6 + 0.18 * len(rows), short(graph), columns=5, sharey=True)
    count = np.count_nonzero(splits["row"] == rows[0])
    for panel, (metric, title) in zip(axes, metrics.items(), strict=True):
        for place, row in enumerate(rows):
            spread = splits[metric][splits["row"] == row].std(ddof=1) if count > 1 else None
            colour = styles[result["index"][row]]["color"]
            panel.errorbar(result[metric][row], place, xerr=spread, fmt="o", color=colour, elinewidth=1, capsize=2)
        panel.set_xlabel(title.replace(" in each", "\nin each").replace(" above", "\nabove"))
        panel.locator_params("x", nbins=4 if len(metrics) < 4 else 2, steps=[1, 2, 5, 10])
    axes[0].set_yticks(range(len(rows)), [_label(result, row) for row in rows])
    axes[0].set_ylim(len(rows) - 0.5, -0.5)
    caption = f"Means of {count} splits, with one standard deviation." if count > 1 else "One split, so no error bars."
    if is_swept:
        first = next(iter(metrics.values()))
        caption += f" A swept index is shown where its {first} is best on the probe, which flatters it."
    return Plot("indices", caption, figure)


def _curves(result: Result, graph: str, rows: Array, styles: Styles) -> Plot:
    curves, named = result.groups["curves"], _named(result, rows)
    figure, (roc, precision) = panels(2, max(2.6, _LEGEND_ROW * len(named)), short(graph))
    roc.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    lines = []
    for row in rows:
        own = curves["row"] == row
        recall = curves["recall"][own]
        style = styles[result["index"][row]] if row in named else {"color": "#d5d5d5", "linewidth": 0.6, "zorder": 1}
        (line,) = roc.plot([0, *curves["false_positive_rate"][own], 1], [0, *recall, 1], **style)
        precision.plot(recall, curves["precision"][own], **style)
        if row in named:
            line.set_label(_label(result, row))
            lines.append(line)
    roc.set(xlabel="false positive rate", ylabel="true positive rate")
    precision.set(xlabel="recall", ylabel="precision")
    precision.set_ylim(bottom=0)
    legend(figure, lines)
    caption = "ROC and precision curves, averaged over the splits. The dotted diagonal is chance."
    if len(named) < len(rows):
        caption += f" The thin grey curves are the other {len(rows) - len(named)} built-in indices."
    return Plot("curves", caption, figure)


def _sweep(result: Result, graph: str, parameter: str, rows: Array, styles: Styles) -> Plot:
    """A line for each index, and for each setting of its other swept parameters."""
    names = comparison.row_names({name: column for name, column in result.table.items() if name != parameter})
    line_names, values = list(dict.fromkeys(names[rows])), result[parameter]
    metrics = _metrics(result, rows)
    if chosen_metric(result) != "average_precision":
        metrics.pop("average_precision", None)
    figure, axes = panels(len(metrics), max(2.6, _LEGEND_ROW * len(line_names)), short(graph))
    symbol, is_text = SYMBOLS.get(parameter, parameter.replace("_", " ")), values.dtype == object
    lines: list[Line2D] = []
    for panel, (metric, title) in zip(axes, metrics.items(), strict=True):
        lines, earlier = [], Counter[str]()
        for name in line_names:
            own = rows[names[rows] == name]
            own, index = own if is_text else own[np.argsort(values[own])], result["index"][own[0]]
            style: dict[str, Any] = styles[index] | {"marker": _MARKERS[earlier[index] % len(_MARKERS)]}
            if is_text:  # Categories have no order for a line to follow.
                style["linestyle"] = ""
            lines += panel.plot(values[own], result[metric][own], label=with_symbols(name), **style)
            earlier[index] += 1
        panel.set(xlabel=symbol, ylabel=title)
        if parameter in _LOGARITHMIC and not is_text and values[rows].min() > 0:
            logarithmic(panel, "x")
    legend(figure, lines)
    return Plot(parameter, f"The effect of {symbol}, as the mean over the splits.", figure)


def _metrics(result: Result, rows: Array) -> dict[str, str]:
    """Those that were measured for these rows, with their titles, the chosen one first."""
    table = {name: column[rows] for name, column in result.table.items()}
    metrics = comparison.main_metrics(table, chosen_metric(result))
    return {metric: comparison.metric_title(metric, result.parameters) for metric in metrics}


def _label(result: Result, row: int) -> str:
    parts = [short(result["index"][row])]
    for name in comparison.parameter_columns(result.table):
        if comparison.is_set(result[name])[row]:
            value = result[name][row]
            parts.append(f"{SYMBOLS.get(name, name)} = {value if isinstance(value, str) else format(value, '.3g')}")
    return ", ".join(parts)

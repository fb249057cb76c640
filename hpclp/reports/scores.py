"""The scores of predicted or given pairs, the communities behind them, and what a learned index relied on."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpclp.base.arrays import Array, Columns
from hpclp.reports.plot import Plot, logarithmic, panels, short
from hpclp.results.result import Result

_MOST_BARS = 40
_MOST_POINTS = 400
_MOST_FEATURES = 20


def plots(result: Result) -> Iterator[Plot]:
    if result.command == "predict" and len(result):
        yield _predicted(result)
    if result.command == "score" and len(result):
        yield _histograms(result)
    if "communities" in result.groups:
        yield _communities(result.groups["communities"])
    if "importances" in result.groups:
        yield _importances(result.groups["importances"])


def _predicted(result: Result) -> Plot:
    figure, (axes,) = panels(1, 2.2)
    scores = np.sort(result["score"])[::-1]
    places = np.unique(np.linspace(1, len(scores), _MOST_POINTS).round().astype(int))
    axes.plot(places, scores[places - 1], marker="o" if len(scores) <= 100 else None)
    axes.set(xlabel="place", ylabel=short(result.parameters["index"]))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return Plot("scores", "The scores of the predicted links, best first.", figure)


def _histograms(result: Result) -> Plot:
    names = [name for name in result.columns if name not in ("source", "target")]
    figure, axes = panels(len(names), 1.7 if len(names) > 4 else 2.2)
    for panel, name in zip(axes, names, strict=True):
        panel.hist(result[name], 30)
        panel.set_xlabel(short(name))
        panel.locator_params("x", nbins=3)
        panel.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.supylabel("pairs")
    return Plot("scores", "How the scores of the given pairs are spread.", figure)


def _communities(summary: Columns) -> Plot:
    measures = {"size": "vertices"} | ({"centrality": "centrality"} if "centrality" in summary else {})
    figure, axes = panels(len(measures), 2.4)
    count = len(summary["size"])
    for panel, (name, label) in zip(axes, measures.items(), strict=True):
        if count <= _MOST_BARS:
            panel.bar(summary["community"], summary[name])
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            panel.locator_params("y", integer=name == "size")
            panel.set(xlabel="community", ylabel=label)
        else:
            _by_place(panel, summary[name])
            panel.set(xlabel="place", ylabel=label)
    order = "numbered by falling size" if count <= _MOST_BARS else "each measure in falling order"
    return Plot("communities", f"The communities, {count:,} in all, {order}.", figure)


def _by_place(axes: Axes, values: Array) -> None:
    values = np.sort(values[values > 0])[::-1]
    places = np.unique(np.geomspace(1, len(values), _MOST_POINTS).round().astype(int))
    axes.plot(places, values[places - 1], "o", markersize=2.5)
    logarithmic(axes, "x")
    logarithmic(axes, "y")


def _importances(table: Columns) -> Plot:
    names, shares = table["feature"][:_MOST_FEATURES], table["importance"][:_MOST_FEATURES]
    figure, (axes,) = panels(1, 0.4 + 0.18 * len(names))
    axes.barh(range(len(names)), shares, tick_label=list(map(short, names)))
    axes.set(xlabel="importance", ylim=(len(names) - 0.5, -0.5))
    return Plot("importances", f"The {len(names)} features that the learned index relied on most.", figure)

"""An evaluation across its graphs: one figure of all the results, and the critical-difference diagram."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from scipy.stats import rankdata

from hpclp.base.arrays import Array
from hpclp.evaluation import comparison
from hpclp.reports.accuracy import Styles, chosen_metric, with_symbols
from hpclp.reports.plot import Plot, panels, short
from hpclp.results.result import Result

_GRAPHS_WITH_FULL_TYPE = 14


def ranking_of(result: Result) -> comparison.MeanRanks | None:
    return comparison.rank_across_graphs(result.table, chosen_metric(result), result.parameters.get("against"))


def plots(result: Result, styles: Styles) -> Iterator[Plot]:
    if result.command != "evaluate" or len(set(result["graph"][comparison.is_set(result["auc"])])) < 2:
        return
    ranking, title = ranking_of(result), comparison.metric_title(chosen_metric(result), result.parameters)
    yield _overview(result, ranking, title)
    if ranking:
        index_of = dict(zip(comparison.row_names(result.table), result["index"], strict=True))
        colours = [styles[index_of[name]]["color"] for name in ranking.table["index"]]
        yield _critical_difference(ranking, title, colours)


def _overview(result: Result, ranking: comparison.MeanRanks | None, title: str) -> Plot:
    metric = chosen_metric(result)
    names, graphs, grid = comparison.row_grid(result.table, metric)
    if ranking:
        place = {name: place for place, name in enumerate(ranking.table["index"])}
        order = np.argsort([place.get(name, len(place)) for name in names], kind="stable")
        names, grid = names[order], grid[order]
    values = np.where(grid >= 0, result[metric][grid], np.nan)
    # Graphs differ far more than indices do, so the shade is the place on a graph and not the figure itself.
    places = rankdata(-values.round(12), axis=0, nan_policy="omit")

    figure, (axes,) = panels(1, 0.8 + 0.2 * len(names), title[0].upper() + title[1:])
    axes.pcolormesh(places, cmap=colormaps["Greys_r"], vmin=1 - len(names), vmax=len(names), edgecolors="white", lw=0.5)
    size = 8 * min(1, _GRAPHS_WITH_FULL_TYPE / len(graphs))
    for (row, column), value in np.ndenumerate(values):
        text, is_best = "–" if np.isnan(value) else f"{value:.3f}", places[row, column] == np.nanmin(places[:, column])
        axes.text(column + 0.5, row + 0.5, text, size=size, ha="center", va="center", weight=700 if is_best else 400)
    axes.set_xticks(np.arange(len(graphs)) + 0.5, map(short, graphs), rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(names)) + 0.5, map(with_symbols, names))
    axes.set_ylim(len(names), 0)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    caption = "Every index on every graph, as the mean over the splits. A darker cell has a better place on its graph,"
    caption += " and the best is bold." + " The rows are in the order of their mean ranks." * bool(ranking)
    return Plot("overview", caption, figure)


def _critical_difference(ranking: comparison.MeanRanks, title: str, colours: list[str]) -> Plot:
    """Demšar's diagram. The axis of mean ranks is at height 0, and each unit below it is one line of text."""
    names, ranks = ranking.table["index"], ranking.table["mean_rank"]
    count, bars = len(names), indistinct_groups(ranks, ranking.critical_difference)
    on_left, first_line = math.ceil(count / 2), 1 + 0.4 * len(bars)
    last = max(count, 1 + ranking.critical_difference)
    figure, (axes,) = panels(1, 0.5 + 0.2 * (first_line + on_left + 2))
    margin = 0.03 * (last - 1)
    for place, (name, rank, colour) in enumerate(zip(names, ranks, colours, strict=True)):
        is_left = place < on_left
        depth, end = first_line + (place if is_left else count - 1 - place), 1 - margin if is_left else last + margin
        axes.plot([rank, rank, end], [0, depth, depth], color=colour, linewidth=1.1, clip_on=False)
        text = f"{with_symbols(name)} ({rank:.2f}) " if is_left else f" ({rank:.2f}) {with_symbols(name)}"
        axes.text(end, depth, text, ha="right" if is_left else "left", va="center", size=8)
    for turn, (first, final) in enumerate(bars):
        ends = [ranks[first] - margin / 4, ranks[final] + margin / 4]
        axes.plot(ends, [0.6 + 0.4 * turn] * 2, color="black", linewidth=2.5, clip_on=False)
    bottom = first_line + on_left + 0.3
    axes.plot([1, 1 + ranking.critical_difference], [bottom] * 2, "|-", color="black", linewidth=1, clip_on=False)
    axes.text(1, bottom + 0.4, f"critical difference {ranking.critical_difference:.2f}", va="top", size=8)

    axes.set(xlim=(1, last), ylim=(bottom + 1.2, 0), yticks=[], title=f"mean rank by {title}")
    axes.set_xticks(range(1, count + 1, math.ceil(last / 14)))
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, bounds=(1, count))
    axes.grid(False)
    caption = f"{ranking.describe(title)} A thick bar joins indices that this test cannot tell apart."
    return Plot("critical-difference", caption, figure)


def indistinct_groups(ranks: Array, critical_difference: float) -> list[tuple[int, int]]:
    """The first and last position of each longest run of the rising ranks that spans no more than the difference."""
    lasts = np.searchsorted(ranks, ranks + critical_difference, side="right") - 1
    lasts, firsts = np.unique(lasts, return_index=True)
    return [(int(first), int(last)) for first, last in zip(firsts, lasts, strict=True) if first < last]

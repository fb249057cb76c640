"""Where each rank's time went, and how a job scales."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from hpclp.base.arrays import Array, Columns
from hpclp.base.words import counted
from hpclp.mpi.timeline import PHASES
from hpclp.reports.plot import COLOURS, GREY, Plot, legend, logarithmic, panels
from hpclp.results.result import Result

# A phase has the same colour in every plot. Those that most jobs have get the strong half of the palette.
_COMMON = ("walk", "reduce", "louvain", "centrality", "read", "write", "labels", "other", "split", "lists")
_COLOUR_OF = dict(zip(_COMMON, colormaps["tab20"](range(0, 20, 2)), strict=True))
_COLOUR_OF |= zip(
    (phase for phase in PHASES if phase not in _COMMON), colormaps["tab20"](range(1, 20, 2)), strict=False
)
_SUPERSTEPS = {"labels": "1 labels", "lists": "2 lists", "walk": "3 walk", "reduce": "4 reduce"}
_LABEL_WIDTH = 0.09  # as a share of the axis


def plots(result: Result) -> Iterator[Plot]:
    if result.command == "scaling":
        yield _speedup(result)
        yield _supersteps(result)
        yield _phases(result)
        if "node_memory" in result and np.isfinite(result["node_memory"]).any():
            yield _memory(result)
        rows = result.groups["supersteps"]
        yield _per_rank(_where(rows, rows["ranks"] == result.ranks), f" in the runs on {counted(result.ranks, 'rank')}")
    elif result.command not in ("datasets", "reproduce") and "supersteps" in result.groups:
        yield _per_rank(result.groups["supersteps"])


def _per_rank(rows: Columns, which: str = "") -> Plot:
    count = int(rows["rank"].max()) + 1
    repeats = [rows["repeat"] == repeat for repeat in np.unique(rows["repeat"])] if "repeat" in rows else [True]
    figure, axes = panels(2, min(0.7 + 0.2 * count, 5) + 0.5, sharex=True, sharey=True)
    for panel, clock, label in zip(axes, ("seconds", "compute"), ("wall seconds", "CPU seconds"), strict=True):
        start, bars = np.zeros(count), []
        for phase in (phase for phase in PHASES if phase in rows["phase"]):
            seconds = np.median(
                [np.bincount(rows["rank"], rows[clock] * (rows["phase"] == phase) * own) for own in repeats], axis=0
            )
            name = _SUPERSTEPS.get(phase, phase)
            bars.append(panel.barh(range(count), seconds, left=start, color=_COLOUR_OF[phase], label=name))
            start = start + seconds
        panel.set_xlabel(label)
        panel.locator_params("x", nbins=5)
    axes[0].set(ylabel="rank", ylim=(count - 0.5, -0.5))
    axes[0].yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    legend(figure, bars, "outside lower center", 6)
    caption = f"Each rank's time by phase{which}."
    caption += " Wall time includes communication and waiting, and CPU time is computing alone."
    if _SUPERSTEPS.keys() & set(rows["phase"]):
        caption += " The numbered phases are the four supersteps of the scoring."
    return Plot("ranks", caption, figure)


def _speedup(result: Result) -> Plot:
    total = _where(result.table, result["phase"] == "total")
    counts, seconds = total["ranks"], total["seconds"]
    measured, modelled, ideal = total["speedup"], total["modelled_speedup"], counts / counts[0]
    figure, (first, efficiency) = panels(2, 2.8, f"{result.parameters['kind'].capitalize()} scaling")
    caption = f"Against the run on {counted(counts[0], 'rank')}."
    if "seconds_min" in total:
        caption += " A point is the median of its repeats, and its bar reaches from the fastest to the slowest."
    if result.parameters["kind"] == "weak":
        constant = np.full(len(counts), seconds[0])
        _against_ideal(first, total, seconds, total["modelled_seconds"], constant, is_time=True)
        first.set(ylabel="seconds", ylim=(0, None))
        caption += " The work grows with the ranks, so the ideal time is constant."
    else:
        _against_ideal(first, total, measured, modelled, ideal)
        logarithmic(first, "y")
        first.set_ylabel("speedup")
    handles = _against_ideal(efficiency, total, measured / ideal, modelled / ideal, np.ones(len(counts)))
    efficiency.set(ylabel="efficiency", ylim=(0, None))
    legend(figure, handles, "outside lower center", 5)
    caption += (
        " The modelled curve is no measurement: it adds up the slowest rank's CPU time in each superstep and an "
        "assumed cost of its messages."
    )
    return Plot("speedup", caption, figure)


def _against_ideal(
    axes: Axes, total: Columns, measured: Array, modelled: Array, ideal: Array, is_time: bool = False
) -> list[Any]:
    """Returns what the legend is to name."""
    counts, crowded = total["ranks"], total["oversubscribed"].astype(bool)
    if "seconds_min" in total:
        extremes = np.array([total["seconds_min"], total["seconds_max"]]) / total["seconds"]
        spread = np.abs(measured * (extremes if is_time else 1 / extremes[::-1]) - measured)
    else:  # An older study has means and standard deviations.
        spread = np.nan_to_num(measured * total["seconds_std"] / total["seconds"])
    handles: list[Any] = [axes.errorbar(counts, measured, spread, fmt="o-", color=COLOURS[0], label="measured")]
    if crowded.any():
        hollow = axes.scatter(counts[crowded], measured[crowded], c="white", edgecolors=COLOURS[0], zorder=3)
        hollow.set_label("more ranks than cores")
        handles.append(hollow)
    if (noisy := total.get("noisy", np.zeros(len(counts))).astype(bool)).any():
        handles += axes.plot(counts[noisy], measured[noisy], "x", color="black", markersize=9, label="noisy")
    handles += axes.plot(counts, modelled, "s--", color=COLOURS[1], label="modelled")
    handles += axes.plot(counts, ideal, ":", color=GREY, label="ideal")
    _by_ranks(axes, counts)
    return handles


def _supersteps(result: Result) -> Plot:
    """Stacked bars, which show what share of a run each superstep takes."""
    total = _where(result.table, result["phase"] == "total")
    figure, axes = panels(2, 2.8, sharey=True)
    for panel, clock in zip(axes, ("seconds", "modelled_seconds"), strict=True):
        start, bars = np.zeros(len(total["ranks"])), []
        for phase in (phase for phase in PHASES if phase in result["phase"]):
            seconds, name = result[clock][result["phase"] == phase], _SUPERSTEPS.get(phase, phase)
            bars.append(panel.bar(range(len(start)), seconds, bottom=start, color=_COLOUR_OF[phase], label=name))
            start = start + seconds
        panel.set_title("measured" if clock == "seconds" else "modelled")
        _label_bars(panel, total)
    axes[0].set_ylabel("seconds")
    legend(figure, bars[::-1])
    return Plot("supersteps", "Time by phase. The numbered phases are the four supersteps of the scoring.", figure)


def _memory(result: Result) -> Plot:
    total = _where(result.table, result["phase"] == "total")
    figure, (axes,) = panels(1, 2.4)
    bars = axes.bar(range(len(total["ranks"])), total["node_memory"] / 2**20, 0.6)
    axes.bar_label(bars, fmt="{:,.0f}", size=8)
    axes.set_ylabel("MiB on a node")
    _label_bars(axes, total)
    return Plot("memory", "The peak memory of the fullest node: what its ranks share, and what each holds.", figure)


def _label_bars(axes: Axes, total: Columns) -> None:
    labels, title = list(map(str, total["ranks"])), "ranks"
    if "nodes" in total and (total["nodes"] > 1).any() and np.isfinite(total["nodes"]).all():
        labels = [f"{count}\n({nodes:g})" for count, nodes in zip(labels, total["nodes"], strict=True)]
        title = "ranks (nodes)"
    axes.set_xticks(range(len(labels)), labels)
    axes.set_xlabel(title)
    axes.grid(False, axis="x")


def _phases(result: Result) -> Plot:
    figure, axes = panels(2, 2.8, sharey=True)
    phases = [phase for phase in PHASES if phase in result["phase"]]
    for panel, clock in zip(axes, ("seconds", "modelled_seconds"), strict=True):
        lines = []
        for phase in phases:
            rows = _where(result.table, (result["phase"] == phase) & (result[clock] > 0))
            name = _SUPERSTEPS.get(phase, phase)
            lines += panel.plot(rows["ranks"], rows[clock], "o-", color=_COLOUR_OF[phase], label=name)
        panel.set_title("measured" if clock == "seconds" else "modelled")
        _by_ranks(panel, np.unique(result["ranks"]))
    logarithmic(axes[0], "y")
    axes[0].set_ylabel("seconds")
    legend(figure, lines)
    return Plot("phases", "The time of each phase by the number of ranks.", figure)


def _by_ranks(axes: Axes, counts: Array) -> None:
    axes.set(xscale="log", xlabel="ranks")
    named = [counts[-1]]
    for count in counts[::-1]:  # close counts, such as 14, 15 and 16, cannot each have a label
        if named[-1] / count > (counts[-1] / counts[0]) ** _LABEL_WIDTH:
            named.append(count)
    axes.set_xticks(counts, [str(count) if count in named else "" for count in counts])
    axes.xaxis.set_minor_locator(NullLocator())


def _where(table: Columns, rows: Array) -> Columns:
    return {name: values[rows] for name, values in table.items()}

"""A reproduction: the papers' figures from our runs, and their tables plotted against ours."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from hpclp.reports.plot import COLOURS, GREY, Plot, legend, logarithmic, panels
from hpclp.results.papers import LEAKED, Sheet, sheets_of
from hpclp.results.result import Result

_PROTOCOLS = {"ours": COLOURS[0], "leaked": COLOURS[1]}


def plots(result: Result) -> Iterator[Plot]:
    if result.command != "reproduce":
        return
    for sheet in sheets_of(result.table):
        if sheet.part.kind == "curve":
            yield _curves(sheet)
        elif sheet.part.kind == "louvain":
            yield _louvain(sheet)
        elif sheet.part.kind == "table" and _has(sheet, "difference"):
            yield _against_published(sheet)


def _curves(sheet: Sheet) -> Plot:
    networks = sheet.header[2:]
    figure, axes = panels(len(networks), 1.5 if len(networks) > 2 else 2.6, sheet.part.heading, columns=5)
    for panel, network in zip(axes, networks, strict=True):
        lines = _by_protocol(panel, [row for row in sheet.rows if row["network"] == network], "parameter", "-")
        panel.set_title(network)
        panel.locator_params(nbins=4, steps=[1, 2, 5, 10])
        panel.set_xticks([0, 0.5, 1] if sheet.part.paper == "paper1" else [0, 4, 8])
        panel.tick_params(labelsize=8)
    figure.supxlabel("α" if sheet.part.paper == "paper1" else "δ")
    figure.supylabel("AUC" if sheet.part.metric == "auc" else sheet.part.metric)
    if len(lines) > 1:
        legend(figure, lines)
    return Plot(sheet.part.name, f"Our runs only: we lack the data of the paper's plot.{_leak(sheet)}", figure)


def _against_published(sheet: Sheet) -> Plot:
    figure, (axes,) = panels(1, 3.2, sheet.part.heading)
    lines = _by_protocol(axes, sheet.rows, "published", "")
    limits = (min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim()))
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":")
    axes.set(xlabel="published", ylabel="measured", xlim=limits, ylim=limits)
    legend(figure, lines)
    return Plot(sheet.part.name, f"A point per index and network. Those on the line agree.{_leak(sheet)}", figure)


def _louvain(sheet: Sheet) -> Plot:
    networks, worlds = sheet.header[2:], list(dict.fromkeys(row["quantity"] for row in sheet.rows))
    figure, (axes,) = panels(1, 2.4, sheet.part.heading)
    lines = []
    for world, marker in zip(worlds, "os", strict=False):
        seconds = [row["ours"] for row in sheet.rows if row["quantity"] == world]
        lines += axes.plot(networks, seconds, marker, markersize=7, alpha=0.8, label=world)
    logarithmic(axes, "y")
    axes.set(ylabel="seconds", xlim=(-0.5, len(networks) - 0.5))
    legend(figure, lines)
    return Plot(sheet.part.name, "The same Louvain on one rank and on all, each the best of three runs.", figure)


def _by_protocol(axes: Axes, rows: list[dict], across: str, dashes: str) -> list[Line2D]:
    lines = []
    for protocol, colour in _PROTOCOLS.items():
        points = np.array([(row[across], row[protocol]) for row in rows], float)
        if np.isfinite(points[:, 1]).any():
            lines += axes.plot(*points.T, f"o{dashes}", label=protocol, color=colour, markersize=2.5, linewidth=1.2)
    return lines


def _has(sheet: Sheet, column: str) -> bool:
    return any(row[column] is not None for row in sheet.rows)


def _leak(sheet: Sheet) -> str:
    return f" {LEAKED[0].upper()}{LEAKED[1:]}" * _has(sheet, "leaked")

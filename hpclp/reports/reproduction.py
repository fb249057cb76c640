"""A reproduction: the papers' figures from our runs, and their tables plotted against ours."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from hpclp.papers.tables import LEAKED_NOTE, PaperTable, paper_tables
from hpclp.reports.plot import COLOURS, GREY, Plot, legend, logarithmic, panels
from hpclp.results.result import Result

_PROTOCOLS = {"ours": COLOURS[0], "leaked": COLOURS[1]}


def plots(result: Result) -> Iterator[Plot]:
    if result.command != "reproduce":
        return
    for table in paper_tables(result.rows()):
        if table.part.kind == "curve":
            yield _curves(table)
        elif table.part.kind == "louvain":
            yield _louvain(table)
        elif table.part.kind == "table" and _has(table, "difference"):
            yield _against_published(table)


def _curves(table: PaperTable) -> Plot:
    networks = table.header[2:]
    figure, axes = panels(len(networks), 1.5 if len(networks) > 2 else 2.6, table.part.heading, columns=5)
    for panel, network in zip(axes, networks, strict=True):
        lines = _by_protocol(panel, [row for row in table.rows if row["network"] == network], "parameter", "-")
        panel.set_title(network)
        panel.locator_params(nbins=4, steps=[1, 2, 5, 10])
        panel.set_xticks([0, 0.5, 1] if table.part.paper == "paper1" else [0, 4, 8])
        panel.tick_params(labelsize=8)
    figure.supxlabel("α" if table.part.paper == "paper1" else "δ")
    figure.supylabel("AUC" if table.part.metric == "auc" else table.part.metric)
    if len(lines) > 1:
        legend(figure, lines)
    return Plot(table.part.name, f"Our runs only: we lack the data of the paper's plot.{_leak(table)}", figure)


def _against_published(table: PaperTable) -> Plot:
    figure, (axes,) = panels(1, 3.2, table.part.heading)
    lines = _by_protocol(axes, table.rows, "published", "")
    limits = (min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim()))
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":")
    axes.set(xlabel="published", ylabel="measured", xlim=limits, ylim=limits)
    legend(figure, lines)
    return Plot(table.part.name, f"A point per index and network. Those on the line agree.{_leak(table)}", figure)


def _louvain(table: PaperTable) -> Plot:
    networks, rank_counts = table.header[2:], list(dict.fromkeys(row["quantity"] for row in table.rows))
    figure, (axes,) = panels(1, 2.4, table.part.heading)
    lines = []
    for rank_count, marker in zip(rank_counts, "os", strict=False):
        seconds = [row["ours"] for row in table.rows if row["quantity"] == rank_count]
        lines += axes.plot(networks, seconds, marker, markersize=7, alpha=0.8, label=rank_count)
    logarithmic(axes, "y")
    axes.set(ylabel="seconds", xlim=(-0.5, len(networks) - 0.5))
    legend(figure, lines)
    return Plot(table.part.name, "The same Louvain on one rank and on all, each the best of three runs.", figure)


def _by_protocol(axes: Axes, rows: list[dict], across: str, dashes: str) -> list[Line2D]:
    lines = []
    for protocol, colour in _PROTOCOLS.items():
        points = np.array([(row[across], row[protocol]) for row in rows], float)
        if np.isfinite(points[:, 1]).any():
            lines += axes.plot(*points.T, f"o{dashes}", label=protocol, color=colour, markersize=2.5, linewidth=1.2)
    return lines


def _has(table: PaperTable, column: str) -> bool:
    return any(row[column] is not None for row in table.rows)


def _leak(table: PaperTable) -> str:
    return f" {LEAKED_NOTE[0].upper()}{LEAKED_NOTE[1:]}" * _has(table, "leaked")

"""The tables and figures of the two papers, and a reproduction laid out as they print it: a column per network."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

Row = dict[str, Any]

LEAKED_NOTE = (
    "leaked: the communities were found before the probe was hidden, as paper 1's Algorithm 3 has it. "
    "That flatters an index, and hpclp does it nowhere else."
)
_TUNED_ON_PROBE_NOTE = "α and δ are the best on the probe, as in the papers, which flatters those indices too."


@dataclass(frozen=True)
class Part:
    """One table or figure of a paper."""

    name: str
    title: str
    kind: Literal["topology", "table", "curve", "louvain"]
    metric: str = ""
    index: str = ""
    """The index whose parameter a curve sweeps."""

    @property
    def paper(self) -> str:
        return self.name.partition("-")[0]

    @property
    def heading(self) -> str:
        return f"{self.name}: {self.title}"


PARTS = {
    part.name: part
    for part in (
        Part("paper1-table4", "the networks", "topology"),
        Part("paper1-table5", "AUC of the 27 local indices", "table", "auc"),
        Part("paper1-table6", "precision among the pairs that score above the mean", "table", "precision"),
        Part("paper1-table7", "recall among the pairs that score above the mean", "table", "recall"),
        Part("paper1-table8", "AUC of ra-cc and other methods", "table", "auc"),
        Part("paper1-table9", "AUC on the large networks", "table", "auc"),
        Part("paper1-figure2", "seconds of Louvain, serial and parallel", "louvain"),
        Part("paper1-figure5", "AUC of ra-cc by α", "curve", "auc", "ra-cc"),
        Part("paper1-figure6", "AUC of cn-cc by α", "curve", "auc", "cn-cc"),
        Part("paper2-table1", "the networks", "topology"),
        Part("paper2-table2", "precision at 100", "table", "precision"),
        Part("paper2-figure2", "precision at 100 of ecn by δ", "curve", "precision", "ecn"),
    )
}

# For each quantity, a table has a line for each of these columns of the result that has figures.
_LINES = {
    "ours": "ours",
    "published": "published",
    "difference": "difference",
    "parameter": "best at",
    "leaked": "leaked",
    "leaked_difference": "leaked difference",
}


@dataclass(frozen=True)
class PaperTable:
    """A part as the paper prints it, with a column per network."""

    part: Part
    rows: list[Row]
    """Its rows of the result."""
    header: list[str]
    cells: list[list[str]]
    notes: list[str]

    def text(self, style: str) -> str:
        """With its heading and notes, in one of tabulate's styles, such as `plain`, `pipe` or `html`."""
        from tabulate import tabulate

        sides = ["left"] * 2 + ["right"] * (len(self.header) - 2) if self.cells else None
        table = tabulate(self.cells, self.header, style, disable_numparse=True, colalign=sides)
        if style == "html":
            notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
            return f'<h4>{escape(self.part.heading)}</h4><div style="overflow: auto">{table}</div>{notes}'
        return ("\n" if style == "plain" else "\n\n").join([self.part.heading, table, *self.notes])


def paper_tables(rows: Iterable[Row]) -> list[PaperTable]:
    """A table for each part among the rows of `reproduce`."""
    by_part: dict[str, list[Row]] = {}
    for row in rows:
        by_part.setdefault(row["part"], []).append(row)
    return [_laid_out(PARTS[name], own) for name, own in by_part.items()]


def _laid_out(part: Part, rows: list[Row]) -> PaperTable:
    networks = list(dict.fromkeys(row["network"] for row in rows))
    by_label: dict[str, dict[str, Row]] = {}
    for row in rows:
        label = f"{row['parameter']:g}" if part.kind == "curve" else row["quantity"]
        by_label.setdefault(label, {})[row["network"]] = row
    lines = [column for column in _LINES if part.kind != "curve" or column != "parameter"]
    cells = []
    for label, by_network in by_label.items():
        for column in lines:
            figures = [_figure(by_network.get(network, {}).get(column), column, part) for network in networks]
            if any(figures):
                cells.append([label, _LINES[column], *figures])
    return PaperTable(part, rows, ["", "", *networks], cells, _notes(part, rows))


def _figure(value: float | None, column: str, part: Part) -> str:
    if value is None:
        return ""
    if column == "parameter":
        return f"{value:g}"
    sign = "+" if column.endswith("difference") else ""
    digits = 4 if part.kind == "louvain" else 0 if part.kind == "topology" and value == round(value) else 3
    return f"{value:{sign}z.{digits}f}"


def _notes(part: Part, rows: list[Row]) -> list[str]:
    notes = [LEAKED_NOTE] * any(row["leaked"] is not None for row in rows)
    notes += [_TUNED_ON_PROBE_NOTE] * (part.kind == "table" and any(row["parameter"] is not None for row in rows))
    quantities: dict[tuple[str, str], dict[str, None]] = {}
    for row in rows:
        if row["note"]:
            quantities.setdefault((row["note"], row["network"]), {})[row["quantity"]] = None
    networks: dict[tuple[str, str], list[str]] = {}
    for (note, network), names in quantities.items():
        networks.setdefault((", ".join(names), note), []).append(network)
    return notes + [f"{names} on {', '.join(where)}: {note}." for (names, note), where in networks.items()]

"""Results for people to read: on a terminal, in a log or in a notebook."""

import io
import json
import sys
from html import escape
from typing import Any

import numpy as np

from hpclp.base.arrays import Columns
from hpclp.base.words import counted
from hpclp.jobs.output import joined
from hpclp.mpi import progress
from hpclp.results.papers import Sheet, sheets_of
from hpclp.results.result import Result, height
from hpclp.results.writer import Writer

_PREVIEW_ROWS = 30
# A longer table is for a program to read, so it is printed as it arrives, separated by tabs.
_MOST_ALIGNED_ROWS = 10_000


class Printer(Writer):
    """Prints a table to standard output."""

    def __init__(self) -> None:
        self._waiting: list[Columns] = []
        self._is_streaming = False

    def append(self, rows: Columns) -> None:
        self._waiting.append(rows)
        if self._is_streaming or sum(map(height, self._waiting)) > _MOST_ALIGNED_ROWS:
            from hpclp.results.writers import write_delimited

            text = io.BytesIO()  # Polars would turn a closed pipe into an error of no known kind
            write_delimited(joined(self._waiting), text, "\t", header=not self._is_streaming)
            with progress.display.cleared():
                sys.stdout.buffer.write(text.getbuffer())
                sys.stdout.flush()
            self._waiting, self._is_streaming = [], True

    def finish(self, result: Result) -> None:
        if not self._is_streaming:
            print(aligned(joined(self._waiting), result.command), flush=True)


def aligned(table: Columns, command: str, html: bool = False) -> str:
    from tabulate import tabulate

    if command == "reproduce":
        return "\n\n".join(sheet_text(sheet, "html" if html else "plain") for sheet in sheets_of(table))
    names = filled_columns(table)
    cells = {name: [_cell(value, name, command) for value in table[name].tolist()] for name in names}
    if command == "info":
        facts = [(name.replace("_", " "), values[0]) for name, values in cells.items() if values]
        return str(tabulate(facts, tablefmt="html" if html else "plain", disable_numparse=True))
    sides = ["left" if table[name].dtype == object else "right" for name in names] if height(table) else None
    return str(tabulate(cells, names, "html" if html else "plain", disable_numparse=True, colalign=sides))


def sheet_text(sheet: Sheet, style: str) -> str:
    """A part of a reproduction with its heading and notes, in one of tabulate's styles."""
    from tabulate import tabulate

    sides = ["left"] * 2 + ["right"] * (len(sheet.header) - 2) if sheet.cells else None
    table = tabulate(sheet.cells, sheet.header, style, disable_numparse=True, colalign=sides)
    if style == "html":
        notes = "".join(f"<p>{escape(note)}</p>" for note in sheet.notes)
        return f"<h4>{escape(sheet.part.heading)}</h4>{_boxed(table)}{notes}"
    return ("\n" if style == "plain" else "\n\n").join([sheet.part.heading, table, *sheet.notes])


def filled_columns(table: Columns) -> list[str]:
    """The columns that are not empty throughout."""
    return [
        name for name, values in table.items() if not (values.dtype == float and len(values) and np.isnan(values).all())
    ]


def headline(result: Result) -> str:
    """One line on what was run, and how long it took."""
    parameters, parts = result.parameters, _graphs(result)
    if result.facts.get("missing"):
        parts.append(f"not at hand: {', '.join(result.facts['missing'])}")
    if result.command == "predict":
        values = [f"{name} {parameters[name]}" for name in ("alpha", "delta", "epsilon") if name in parameters]
        parts.append(", ".join([f"index {parameters['index']}", *values]))
    if parameters.get("max_degree") is not None:
        parts.append(f"inexact: common neighbours of degree above {parameters['max_degree']:,} were ignored")
    if "modularity" in result.facts:
        parts.append(f"{result.facts['communities']:,} communities, modularity {result.facts['modularity']:.4f}")
    if result.command == "scaling":
        *fewer, most = parameters["rank_counts"]
        counts = ", ".join([*map(str, fewer), counted(most, "rank")])
        parts.append(f"a {parameters['kind']} study of {parameters['studied']} on {counts}")
    else:
        parts.append(f"{result.seconds['total']:.2f} s on {counted(result.ranks, 'rank')}")
    return "; ".join(parts)


def _graphs(result: Result) -> list[str]:
    if (count := height(result.groups.get("graphs", {}))) > 1:
        return [f"{count} graphs"]
    if "runs" in result.groups and np.ptp(edges := result.groups["runs"]["edges"]):
        return [f"graphs with {edges.min():,} to {edges.max():,} edges"]
    graph = result.graph
    return [f"{printable(graph['name'])}: {graph['vertices']:,} vertices, {graph['edges']:,} edges"] if graph else []


def preview(result: Result, html: bool = False, most: int = _PREVIEW_ROWS, titled: bool = True) -> str:
    most = len(result) if result.command == "reproduce" else most  # its rows make sense only as whole tables
    shown = aligned({name: values[:most] for name, values in result.table.items()}, result.command, html)
    lines = [f"{result.command}{' of' if result.graph else ':'} {headline(result)}."] * titled
    if result.written_to:
        lines, shown = [*lines, f"The rows are in {result.written_to}."], ""
    elif len(result) > most:
        lines.append(f"The first {most:,} of {len(result):,} rows:")
    if html and result.command != "reproduce":  # whose tables each have a box of their own
        shown = _boxed(shown)
    return f"<p>{escape(' '.join(lines))}</p>{shown}" if html else "\n".join([*lines, shown])


def as_json(result: Result, with_rows: bool) -> str:
    record = {name: getattr(result, name) for name in ("command", "graph", "ranks", "parameters", "seconds")}
    record |= {"peak_memory": result.peak_memory, **result.facts}
    return json.dumps(record | ({"rows": result.rows()} if with_rows else {}), default=str)


def printable(name: object) -> str:
    """A name must not steer a terminal, or break the XML of a figure."""
    text = str(name)
    return text if text.isprintable() else repr(text)


def _boxed(table: str) -> str:
    """A long or wide table scrolls. The style is inline, since a notebook has no style sheet of ours."""
    return f'<div style="max-height: 32rem; overflow: auto">{table}</div>'


def _cell(value: Any, column: str, command: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return printable(value)
    if value != value:
        return ""
    if command == "scaling":
        return f"{value:.{4 if 'seconds' in column else 2}f}"
    is_metric = command == "evaluate" and column not in ("alpha", "delta", "epsilon")
    return f"{value:.4f}" if is_metric and not 0 < value < 0.001 else f"{value:.{2 if is_metric else 6}g}"

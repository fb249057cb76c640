"""Results for people to read: on a terminal, in a log or in a notebook."""

import json
import sys
from html import escape
from typing import Any

import numpy as np

from hpclp.base.arrays import Columns
from hpclp.base.words import counted
from hpclp.evaluation.comparison import parameter_columns
from hpclp.jobs.output import joined
from hpclp.mpi import progress
from hpclp.papers.tables import paper_tables
from hpclp.results.files import Writer
from hpclp.results.record import Record
from hpclp.results.tables import cell_text, height, laid_out, rows_of, tab_separated
from hpclp.results.tables import printable as printable

_INDEX_PARAMETERS = ("alpha", "delta", "epsilon", "damping", "weight_power", "half_life", "motif")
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
            with progress.display.cleared():
                sys.stdout.write(tab_separated(joined(self._waiting), header=not self._is_streaming))
                sys.stdout.flush()
            self._waiting, self._is_streaming = [], True

    def finish(self, result: Record) -> None:
        if not self._is_streaming:
            print(aligned(joined(self._waiting), result.command), flush=True)


def aligned(table: Columns, command: str = "", html: bool = False) -> str:
    """A table as its command shows it."""
    if command == "reproduce":
        return "\n\n".join(part.text("html" if html else "plain") for part in paper_tables(rows_of(table)))
    names = filled_columns(table)
    metrics = set(names) - set(parameter_columns(table)) if command == "evaluate" else set()
    columns = [[_cell(value, name, command, name in metrics) for value in table[name].tolist()] for name in names]
    if command == "info":
        facts = [[name.replace("_", " "), cells[0]] for name, cells in zip(names, columns, strict=True) if cells]
        return laid_out([], facts, ["left", "left"], html)
    sides = ["left" if table[name].dtype == object else "right" for name in names]
    return laid_out(list(map(printable, names)), list(map(list, zip(*columns, strict=True))), sides, html)


def _cell(value: Any, column: str, command: str, is_metric: bool) -> str:
    if command == "scaling":
        return cell_text(value, ".4f" if "seconds" in column else ".2f")
    if is_metric and isinstance(value, float):
        return cell_text(value, ".2g" if 0 < value < 0.001 else ".4f")
    return cell_text(value)


def filled_columns(table: Columns) -> list[str]:
    """The columns that are not empty throughout."""
    return [
        name for name, values in table.items() if not (values.dtype == float and len(values) and np.isnan(values).all())
    ]


def headline(result: Record) -> str:
    """One line on what was run, and how long it took."""
    parameters, parts = result.parameters, _graphs(result)
    if result.facts.get("missing"):
        parts.append(f"not at hand: {', '.join(result.facts['missing'])}")
    if result.command == "predict":
        values = [f"{name.replace('_', '-')} {parameters[name]}" for name in _INDEX_PARAMETERS if name in parameters]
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


def _graphs(result: Record) -> list[str]:
    if (count := height(result.groups.get("graphs", {}))) > 1:
        return [f"{count} graphs"]
    if "runs" in result.groups and np.ptp(edges := result.groups["runs"]["edges"]):
        return [f"graphs with {edges.min():,} to {edges.max():,} edges"]
    if not (graph := result.graph):
        return []
    vertices = " + ".join(f"{count:,}" for count in graph.get("sides") or [graph["vertices"]])
    kinds = "".join(f"{kind} " for kind in ("directed", "weighted") if graph.get(kind))
    return [f"{printable(graph['name'])}: {vertices} vertices, {graph['edges']:,} {kinds}edges"]


def preview(result: Record, html: bool = False, most: int = _PREVIEW_ROWS, titled: bool = True) -> str:
    title = f"{result.command}{' of' if result.graph else ':'} {headline(result)}." if titled else ""
    if result.written_to:
        return _captioned([title, f"The rows are in {printable(result.written_to)}."], "", html)
    most = len(result) if result.command == "reproduce" else most  # Its rows make sense only as whole tables.
    return table_preview(result.table, html, title, result.command, most)


def table_preview(table: Columns, html: bool, title: str = "", command: str = "", most: int = _PREVIEW_ROWS) -> str:
    shown = aligned({name: values[:most] for name, values in table.items()}, command, html)
    cut = f"The first {most:,} of {height(table):,} rows:" if height(table) > most else ""
    return _captioned([title, cut], shown, html)


def _captioned(sentences: list[str], table: str, html: bool) -> str:
    caption = " ".join(filter(None, sentences))
    return f"<p>{escape(caption)}</p>{table}" if html else f"{caption}\n{table}".strip("\n")


def as_json(result: Record, with_rows: bool) -> str:
    record = {name: getattr(result, name) for name in ("command", "graph", "ranks", "parameters", "seconds")}
    record |= {"peak_memory": result.peak_memory, **result.facts}
    return json.dumps(record | ({"rows": rows_of(result.table)} if with_rows else {}), default=str)

"""A table of NumPy columns in other forms: rows, a Polars frame, delimited text, aligned text and HTML."""

import io
import json
import math
from collections.abc import Callable
from html import escape
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from hpclp.base.arrays import Array, Columns
from hpclp.base.list_column import ListColumn, packed
from hpclp.base.spreadsheets import FORMULA
from hpclp.graph.names import TextColumn

if TYPE_CHECKING:
    import polars as pl

# Every row of an aligned table is padded to the widest cell, so a wider one makes the table tab-separated instead.
_WIDEST_ALIGNED_CELL = 200


def height(table: Columns) -> int:
    return len(next(iter(table.values()), ()))


def rows_of(table: Columns) -> list[dict[str, Any]]:
    cells = ([None if _is_nan(cell) else cell for cell in column.tolist()] for column in table.values())
    return [dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True)]


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and math.isnan(cell)


def encodable(text: str) -> str:
    """Escapes lone surrogates, which UTF-8 cannot hold. Python uses them for file names that are not UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def printable(name: object) -> str:
    """A name must not steer a terminal, or break the XML of a figure."""
    text = str(name)
    return text if text.isprintable() else repr(text)


def as_strings(column: Array) -> list[str]:
    """Labels that are neither numbers nor text appear as they print."""
    strings = list(map(str, column.tolist()))
    return strings if all(map(str.isascii, strings)) else list(map(encodable, strings))


def frame_of(table: Columns, keeps_lists: bool = True) -> "pl.DataFrame":
    """The table with nulls for its empty cells. Unless it `keeps_lists`, they become JSON, which is unambiguous."""
    return _frame(table, _unchanged, keeps_lists)


def write_delimited(rows: Columns, file: IO[bytes], separator: str, header: bool) -> None:
    """Text stays text in a spreadsheet, and hpclp reads it back unchanged."""
    import polars as pl

    frame = _frame(rows, _as_cells, keeps_lists=False)
    frame.columns = _as_cells(pl.Series(frame.columns, dtype=pl.String)).to_list()
    frame.write_csv(file, separator=separator, include_header=header, quote_style="never")


def tab_separated(rows: Columns, header: bool) -> str:
    text = io.BytesIO()
    write_delimited(rows, text, "\t", header)
    return text.getvalue().decode()


def _frame(table: Columns, convert_text: Callable[["pl.Series"], "pl.Series"], keeps_lists: bool) -> "pl.DataFrame":
    import polars as pl

    def series(column: Array | TextColumn | ListColumn) -> pl.Series:
        if isinstance(column, ListColumn):
            return _in_lists(column.lengths, series(column.items)) if keeps_lists else convert_text(_as_json(column))
        if isinstance(column, TextColumn):
            return column.converted(convert_text)
        if column.dtype == object:
            return convert_text(pl.Series(as_strings(column), dtype=pl.String))
        return pl.Series(column, nan_to_null=True)

    return pl.DataFrame({name: series(packed(column)) for name, column in table.items()})


def _in_lists(lengths: Array, items: "pl.Series") -> "pl.Series":
    import polars as pl

    frame = pl.DataFrame({"row": np.repeat(np.arange(len(lengths)), lengths), "item": items})
    filled = frame.set_sorted("row").group_by("row", maintain_order=True).agg("item")["item"]
    return pl.concat([pl.Series([[]], dtype=filled.dtype), filled]).gather(np.cumsum(lengths > 0) * (lengths > 0))


def _as_json(column: Array | ListColumn) -> "pl.Series":
    import polars as pl

    if isinstance(column, ListColumn):
        return "[" + _in_lists(column.lengths, _as_json(column.items)).list.join(",") + "]"
    if column.dtype != object:
        return pl.Series(column).cast(pl.String)
    items = column.tolist()
    text = {item: encodable(json_text(item)) for item in set(items)}
    return pl.Series(list(map(text.__getitem__, items)), dtype=pl.String)


def json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _unchanged(text: "pl.Series") -> "pl.Series":
    return text


def _as_cells(text: "pl.Series") -> "pl.Series":
    # Polars would leave bare what a reader takes for a comment, for padding or for another separator.
    is_formula = text.str.contains(FORMULA) & ~text.str.contains(r"^-[0-9]+(\.[0-9]+)?$")
    if is_formula.any():
        text = ("'" + text).zip_with(is_formula, text).alias(text.name)
    needs_quotes = text.str.contains(r'[",;|\t\r\n]|^[ #%\x{feff}]| $')
    if needs_quotes.any():
        text = ('"' + text.str.replace_all('"', '""', literal=True) + '"').zip_with(needs_quotes, text).alias(text.name)
    return text


def cell_text(value: Any, number_format: str = ".6g") -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return "" if math.isnan(value) else format(value, number_format)
    if isinstance(value, list):
        return f"[{', '.join(cell_text(item, number_format) for item in value)}]"
    return printable(value)


def laid_out(header: list[str], rows: list[list[str]], sides: list[str], html: bool) -> str:
    """Cells of text as an HTML table or as aligned text. `sides` says `left` or `right` for each column."""
    if html:

        def line(cells: list[str], tag: str) -> str:
            styled = zip(sides, map(escape, cells), strict=True)
            return (
                "<tr>" + "".join(f'<{tag} style="text-align: {side}">{cell}</{tag}>' for side, cell in styled) + "</tr>"
            )

        head = f"<thead>{line(header, 'th')}</thead>" if header else ""
        body = "\n".join(line(row, "td") for row in rows)
        # A long or wide table scrolls. The style is inline, since a notebook has no style sheet of ours.
        return f'<div style="max-height: 32rem; overflow: auto"><table>{head}<tbody>{body}</tbody></table></div>'
    if any(len(cell) > _WIDEST_ALIGNED_CELL for row in rows for cell in row):
        return "\n".join("\t".join(row) for row in [header, *rows] if row)
    from tabulate import tabulate

    return str(tabulate(rows, header, "plain", disable_numparse=True, colalign=sides if rows else None))

"""The cells beside the names, as numbers, dates, weights and labels, and the conditions of `where` on them."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.name_columns import BadRowError

if TYPE_CHECKING:
    import polars as pl

CellType = Literal["number", "date", "text"]

NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")
BITS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_TYPED_ROWS = 10_000
_ISO_FORMATS = ("%F", "%FT%T%.f", "%FT%R", "%FT%T%.f%#z", "%FT%R%#z")
_DATE_CURE = "Give --time-format, such as %d/%m/%Y, for dates that could be read in two ways"

# A comparison of one column with one value, in which a shell user may leave out the quotes that SQL asks for.
_QUOTED = r"""(?:"[^"]*"|'(?:[^']|'')*'|`[^`]*`)"""
_WORDS = r"""(?:(?!\s(?:and|or)\s)(?:[^<>=!&|"'`()]|\([^<>=!"'`()]*\)))+?"""
_COMPARISON = re.compile(
    rf"""(?P<before>(?:^|\(|\b(?:and|or)\b)(?:\s|\(|not\b)*+)(?P<column>{_QUOTED}|{_WORDS})\s*"""
    rf"""(?P<operator>[<>!=]=|<>|[<>=])\s*+(?P<value>{_QUOTED}|{_WORDS})(?=\s*(?:$|\)|\s(?:and|or)\s))|{_QUOTED}""",
    re.IGNORECASE,
)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Whether it is a number, or a date or a time in digits, which a header would not hold."""
    return is_number(cell) or bool(re.fullmatch(r"\d+[-/.:]\d+[-/.:]\d[-+\d:.TZ ]*", cell))


@dataclass(frozen=True)
class CellFormat:
    """How a table spells its numbers and dates."""

    decimal_comma: bool = False
    time_format: str | None = None

    def numbers(self, cells: "pl.Series") -> "pl.Series":
        """Null where a cell is no number. They are integers if all are, since nanoseconds outrun a float's digits."""
        import polars as pl

        if cells.dtype in (pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int64):
            return cells.cast(int)
        if cells.dtype != pl.Float64:  # By way of text, a 32-bit 0.7 is still 0.7.
            cells = cells.cast(str).str.replace(",", ".", literal=True) if self.decimal_comma else cells.cast(str)
            if (integers := cells.cast(int, strict=False)).null_count() == cells.null_count():
                return integers
        return cells.cast(float, strict=False).fill_nan(None)

    def dates(self, cells: "pl.Series") -> "pl.Series":
        """In UTC, which is also the zone of those that name none. Null where a cell is not clearly one date."""
        import polars as pl

        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.dt.timestamp("us").cast(pl.Datetime("us"))
        text = cells.cast(str)
        if self.time_format:
            try:
                return self.dates(text.str.to_datetime(self.time_format, time_unit="us", strict=False))
            except pl.exceptions.PolarsError as error:
                raise InputError(f"--time-format {self.time_format}: {str(error).splitlines()[0]}") from error
        # Polars reads ISO dates a hundred times faster than dateutil, which gets the distinct cells that are left.
        iso = text.str.extract(r"^(\d{4}-.*)").str.replace(" ", "T", literal=True)
        dates = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
        for layout in _ISO_FORMATS:
            if dates.null_count():
                dates = dates.fill_null(self.dates(iso.str.to_datetime(layout, time_unit="us", strict=False)))
        if others := text.filter(dates.is_null() & _is_filled(text)).unique().to_list():
            parsed = pl.Series(list(map(_unambiguous_date, others)), dtype=dates.dtype)
            dates = dates.fill_null(text.replace_strict(others, parsed, default=None))
        return dates

    def times(self, cells: "pl.Series", is_edge: Array) -> Array:
        """Integers, floats or dates, by what the first cell is."""
        first = cells.filter(_is_filled(cells.cast(str))).head(1)
        is_dated = self.time_format or cells.dtype.is_temporal() or self.numbers(first).null_count()
        times = self.dates(cells) if is_dated else self.numbers(cells)
        needs = f"dates that fit {self.time_format}" if self.time_format else "numbers throughout, or dates"
        _refuse_cells(cells, times.is_null().to_numpy() & is_edge, f"--time needs {needs}", _DATE_CURE)
        return times.to_physical().fill_null(0).cast(times.dtype).to_numpy()

    def weights(self, cells: "pl.Series", is_edge: Array) -> Array:
        weights = self.numbers(cells).cast(float).to_numpy()
        cure = "Leave such rows out with --where"
        _refuse_cells(cells, ~np.isfinite(weights) & is_edge, "--weight needs a number in every row", cure)
        _refuse_cells(cells, (weights < 0) & is_edge, "--weight needs numbers that are not negative", cure)
        return weights

    def scores(self, cells: "pl.Series") -> Array:
        scores = self.numbers(cells).cast(float).to_numpy()
        _refuse_cells(cells, ~np.isfinite(scores), "--scores needs a finite number in every row", "Leave such rows out")
        return scores

    def typed(self, cells: "pl.Series", cell_type: CellType, title: str) -> "pl.Series":
        """For `where`. A cell without a value is null as a number or a date, and so meets no comparison."""
        if cell_type == "text":
            return cells.cast(str).fill_null("")
        values = self.numbers(cells) if cell_type == "number" else self.dates(cells)
        if values.null_count():
            is_bad = (values.is_null() & _is_filled(cells.cast(str))).to_numpy()
            cure = _DATE_CURE if cell_type == "date" else "Put the value in single quotes to compare it as text"
            _refuse_cells(cells, is_bad, f"--where needs a {cell_type} in column {title}", cure)
        return values


def choices(cells: "pl.Series", meanings: dict[str, bool], fault: str, cure: str) -> Array:
    """A column that holds one of a few words in every row."""
    found = cells.cast(str).str.to_lowercase().replace_strict(meanings, default=None)
    _refuse_cells(cells, found.is_null().to_numpy(), fault, cure)
    return found.cast(bool).to_numpy()


def _is_filled(text: "pl.Series") -> "pl.Series":
    return ~text.fill_null("").str.to_lowercase().is_in(NO_VALUE)


def _refuse_cells(cells: "pl.Series", is_bad: Array, fault: str, cure: str) -> None:
    if is_bad.any():
        row = int(is_bad.argmax())
        raise BadRowError(row, f"{fault}, and finds {cells[row]!r}. {cure}")


def _unambiguous_date(text: str) -> datetime | None:
    """The date, if it is the same whichever of day, month and year is taken to come first."""
    from dateutil import parser

    starts_with_year = bool(re.match(r"\d{4}", text))
    try:
        with warnings.catch_warnings(action="error"):  # An unknown zone would be dropped with a warning.
            one = parser.parse(text, default=datetime(2000, 1, 1))
            other = parser.parse(text, default=datetime(2004, 3, 3), dayfirst=not starts_with_year)
    except (ValueError, OverflowError, ArithmeticError, Warning):
        return None
    if one != other or not re.search(r"\d{4}", text):
        return None
    return one.astimezone(UTC).replace(tzinfo=None) if one.tzinfo else one


def seconds_of_date(text: str, time_format: str | None) -> float | None:
    """A date that a user typed, in the file's format or in any clear one, as seconds since 1970."""
    import polars as pl

    for spelling in (CellFormat(time_format=time_format), CellFormat()):
        if not (date := spelling.dates(pl.Series([text]))).null_count():
            return float(date.cast(int)[0] / 1e6)
    return None


def compared_columns(where: str | None) -> list[str]:
    """The titles or numbers of the columns that a condition compares with a value."""
    return [_unquoted(match["column"]) for match in _COMPARISON.finditer(str(where or "")) if match["column"]]


@dataclass(frozen=True)
class Condition:
    """A SQL expression, which Polars parses and evaluates, on columns that are typed for it."""

    text: str
    sql: str
    inputs: dict[str, tuple[int, CellType, str]]
    """For each column of the expression: its position in the table, its type, and what the user called it."""

    @classmethod
    def of(
        cls,
        where: str,
        titles: Sequence[str],
        position_of: Callable[[str], int],
        sample: Callable[[int, int], list[str]],
        spelling: CellFormat,
    ) -> "Condition":
        """A column that is compared with a value gets that value's type. Any other gets the type of its first cells."""
        import polars as pl

        inputs: dict[str, tuple[int, CellType, str]] = {}
        known = {title.casefold() for title in titles}

        def in_sql(match: re.Match[str]) -> str:
            if not match["column"]:
                return match[0]
            column, operator, value = _unquoted(match["column"]), match["operator"], match["value"]
            if value.casefold() in known and not is_number(value) and operator in ("=", "==", "!=", "<>"):
                raise InputError(f"--where: write '{value}' if it is text, or `{value}` if it is the column")
            literal = _literal(value, operator, spelling)
            is_formula = column.casefold() not in known and re.search(r"[-+*/(]", column)
            if literal is None or is_formula:
                return match[0]
            name = f"compared {len(inputs)}"
            inputs[name] = (position_of(column), literal[0], column)
            return f'{match["before"]} "{name}" {operator} {literal[1]}'

        if not isinstance(where, str):
            raise _bad_condition(where, "it is no text")
        sql = _COMPARISON.sub(in_sql, where.strip())
        # SQL would compute with these: & and | work on bits, and 2021-03-14 is 2004.
        if stray := re.search(r"[&|]|\d{4}[-/]\d\d?[-/]\d", re.sub(_QUOTED, "", sql)):
            cure = "write `and` and `or`" if stray[0] in "&|" else "write a date there as DATE '2021-03-14'"
            raise _bad_condition(where, cure)
        try:
            meta = pl.sql_expr(sql).meta
        except pl.exceptions.PolarsError as error:
            raise _bad_condition(where, str(error)) from error
        if not meta.root_names() or meta.ne(meta.undo_aliases()):  # A word after the end would pass for an alias.
            raise _bad_condition(where, "it is not a test of one row's columns")
        for title in set(meta.root_names()) - set(inputs):
            cells = [cell for cell in sample(position_of(title), _TYPED_ROWS) if cell.lower() not in NO_VALUE]
            is_dated = cells and not spelling.dates(pl.Series(cells[:1])).null_count()
            cell_type: CellType = "number" if all(map(is_number, cells)) else "date" if is_dated else "text"
            inputs[title] = (position_of(title), cell_type, title)
        return cls(where, sql, inputs)

    def holds(self, cells_at: Callable[[int], "pl.Series"], spelling: CellFormat) -> Array:
        import polars as pl

        table = {name: spelling.typed(cells_at(at), kind, title) for name, (at, kind, title) in self.inputs.items()}
        try:
            frame, test = pl.DataFrame(table), pl.sql_expr(self.sql)
            if not test.meta.is_row_separable(schema=frame.schema):  # An average would be that of one block of rows.
                raise _bad_condition(self.text, "it is not a test of one row's columns")
            met = frame.select(test).to_series()
        except pl.exceptions.PolarsError as error:
            raise _bad_condition(self.text, str(error)) from error
        if met.dtype != pl.Boolean:
            raise _bad_condition(self.text, "it is neither true nor false")
        return met.fill_null(False).to_numpy()


def _literal(value: str, operator: str, spelling: CellFormat) -> tuple[CellType, str] | None:
    """The type of a value and its SQL, or None if it is a column or a formula."""
    import polars as pl

    text = pl.Series([_unquoted(value)])
    if value.startswith("`"):
        return None
    if not (date := spelling.dates(text)).null_count() and (spelling.time_format or not is_number(text[0])):
        return "date", f"TIMESTAMP '{date[0]}'"
    if not (number := CellFormat().numbers(pl.Series([value]))).null_count():
        return "number", f"CAST('{number[0]}' AS {'BIGINT' if number.dtype.is_integer() else 'DOUBLE'})"
    if not is_number(text[0]) and not (date := CellFormat().dates(text)).null_count():
        return "date", f"TIMESTAMP '{date[0]}'"
    if operator in ("=", "==", "!=", "<>"):
        return "text", "'" + text[0].replace("'", "''") + "'"
    if text[0] != value or is_value(value):
        raise InputError(f"--where: {operator} needs a number or a date, not {value}. {_DATE_CURE}")
    return None


def _unquoted(text: str) -> str:
    return text[1:-1].replace("''", "'") if text[:1] in "\"'`" else text.strip()


def _bad_condition(where: object, cause: str) -> InputError:
    example = "score>=0.7 and year in (2019, 2020)"
    return InputError(f'--where takes a SQL condition such as "{example}", not {where!r} ({cause.splitlines()[0]})')

"""Reads the cells beside the names as numbers or dates."""

from typing import TYPE_CHECKING

from hpclp.inputs.listing import BadRowError

if TYPE_CHECKING:
    import polars as pl


NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")
_ISO_FORMATS = ("%F", "%FT%T%.f", "%FT%R", "%FT%T%.f%#z", "%FT%R%#z")


def as_numbers(cells: "pl.Series", decimal_comma: bool) -> "pl.Series":
    """Integers where all are, since nanoseconds have more digits than a float."""
    import polars as pl

    if cells.dtype == pl.Boolean or cells.dtype.is_signed_integer():
        return cells.cast(int)
    if cells.dtype != pl.Float64:  # by way of text, a 32-bit 0.7 is still 0.7
        cells = cells.cast(str).str.replace(",", ".", literal=True) if decimal_comma else cells.cast(str)
        if (integers := cells.cast(int, strict=False)).null_count() == cells.null_count():
            return integers
    return cells.cast(float, strict=False).fill_nan(None)


def as_dates(cells: "pl.Series") -> "pl.Series":
    """In UTC, which is also the zone of those that name none."""
    import polars as pl

    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.timestamp("us").cast(pl.Datetime("us"))
    text = cells.cast(str).str.extract(r"^(\d{4}-.*)").str.replace(" ", "T", literal=True)
    dates = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
    for layout in _ISO_FORMATS:
        if dates.null_count():
            parsed = text.str.to_datetime(layout, time_unit="us", strict=False)
            dates = dates.fill_null(parsed.dt.replace_time_zone(None))
    return dates


def refuse_cells(cells: "pl.Series", is_bad: "pl.Series", fault: str) -> None:
    for row in is_bad.arg_true().head(1):
        raise BadRowError(row, f"{fault}, and finds {cells[row]!r}")

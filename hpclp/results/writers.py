"""The writer for each kind of file."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING

from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.base.spreadsheets import FORMULA
from hpclp.graph.names import TextColumn
from hpclp.results.result import Result
from hpclp.results.writer import FileWriter

if TYPE_CHECKING:
    import polars as pl


def open_writer(file: str | os.PathLike[str], command: str) -> FileWriter:
    """Fails at once if the file cannot be written."""
    path = Path(file).expanduser()
    suffix = path.suffix.lower()
    if suffix in (".h5", ".hdf5"):
        from hpclp.results.hdf5 import Hdf5Writer

        return Hdf5Writer(path)
    if suffix in (".csv", ".tsv"):
        return _TextWriter(path)
    if suffix == ".parquet":
        return _ParquetWriter(path)
    if suffix == ".tex" and command == "evaluate":
        from hpclp.results.latex import LatexWriter

        return LatexWriter(path)
    kinds = ".h5, .csv, .tsv, .parquet or .tex" if command == "evaluate" else ".h5, .csv, .tsv or .parquet"
    raise InputError(f"cannot tell what to write to {path}: end its name in {kinds}")


def frame_of(table: Columns) -> "pl.DataFrame":
    """The table with nulls for its empty cells. Labels that are neither numbers nor text appear as they print."""
    import polars as pl

    return pl.DataFrame({name: _series(column, _unchanged) for name, column in table.items()})


def _unchanged(text: "pl.Series") -> "pl.Series":
    return text


def _series(column: Array | TextColumn, convert_text: Callable[["pl.Series"], "pl.Series"]) -> "pl.Series":
    import polars as pl

    if isinstance(column, TextColumn):
        return column.converted(convert_text)
    if column.dtype == object:
        return convert_text(pl.Series(as_strings(column), dtype=pl.String))
    return pl.Series(column, nan_to_null=True)


def as_strings(column: Array) -> list[str]:
    return list(map(str, column.tolist()))


def write_delimited(rows: Columns, file: IO[bytes], separator: str, header: bool) -> None:
    """Text stays text in a spreadsheet, and hpclp reads it back unchanged."""
    import polars as pl

    frame = pl.DataFrame({name: _series(column, _as_cells) for name, column in rows.items()})
    frame.columns = _as_cells(pl.Series(frame.columns, dtype=pl.String)).to_list()
    frame.write_csv(file, separator=separator, include_header=header, quote_style="never")


def _as_cells(text: "pl.Series") -> "pl.Series":
    # Polars would leave bare what a reader takes for a comment, for padding or for another separator.
    is_formula = text.str.contains(FORMULA) & ~text.str.contains(r"^-[0-9]+(\.[0-9]+)?$")
    if is_formula.any():
        text = ("'" + text).zip_with(is_formula, text).alias(text.name)
    needs_quotes = text.str.contains(r'[",;|\t\r\n]|^[ #%\x{feff}]| $')
    if needs_quotes.any():
        text = ('"' + text.str.replace_all('"', '""', literal=True) + '"').zip_with(needs_quotes, text).alias(text.name)
    return text


class _TextWriter(FileWriter):
    def write_rows(self, rows: Columns) -> None:
        with self.draft.open("ab") as file:
            write_delimited(rows, file, "," if self.path.suffix.lower() == ".csv" else "\t", header=not file.tell())


class _ParquetWriter(FileWriter):
    """A Parquet file cannot be appended to, so the pieces wait on disk and are streamed into one at the end."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._folder = self.draft.with_suffix(".pieces")
        self._pieces: list[Path] = []

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        super().__exit__(*error)

    def write_rows(self, rows: Columns) -> None:
        self._folder.mkdir(exist_ok=True)
        self._pieces.append(self._folder / str(len(self._pieces)))
        frame_of(rows).write_parquet(self._pieces[-1])

    def write_rest(self, result: Result) -> None:
        import polars as pl

        if len(self._pieces) == 1:
            self._pieces[0].replace(self.draft)
        else:
            pl.scan_parquet(self._pieces, glob=False).sink_parquet(self.draft)

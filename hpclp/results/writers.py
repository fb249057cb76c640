"""The writer for each kind of output."""

import contextlib
import itertools
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hpclp.base.arrays import Columns
from hpclp.base.errors import InputError, listing
from hpclp.options.declaration import File
from hpclp.options.running import names_a_folder
from hpclp.results.files import FileWriter, WholeFile, Writer, refuse_read_only, reporting_failure
from hpclp.results.latex import latex_table
from hpclp.results.record import Record
from hpclp.results.tables import encodable, frame_of, height, write_delimited

# The limits of an Excel sheet, which holds numbers to 15 digits.
_MOST_SHEET_ROWS = 2**20 - 1
_LONGEST_SHEET_CELL = 32_767
_LARGEST_SHEET_INTEGER = 10**15 - 1

_PART_NAME = re.compile(r"part-\d{5,}-\d{5,}\.parquet")


def open_writer(file: File, command: str) -> "FileWriter | PartsWriter":
    """Fails at once if the output cannot be written."""
    path = Path(file).expanduser()
    if "\0" in str(path):
        raise InputError(f"cannot write {str(path)!r}: a file's name cannot hold a NUL")
    if command == "predict" and names_a_folder(file):
        return PartsWriter(path)
    kinds: dict[str, Callable[[Path], FileWriter]] = {
        ".h5": _hdf5_writer,
        ".csv": _TextWriter,
        ".tsv": _TextWriter,
        ".parquet": _ParquetWriter,
        ".xlsx": _ExcelWriter,
    }
    if command == "evaluate":
        kinds[".tex"] = _LatexWriter
    if command == "predict":
        kinds[".graphml"] = _GraphmlWriter
    suffix = "" if names_a_folder(file) else path.suffix.lower().replace(".hdf5", ".h5")
    if suffix not in kinds:
        *others, last = [*kinds, "/ for a folder of Parquet parts"] if command == "predict" else kinds
        raise InputError(f"cannot tell what to write to {file}: end its name in {', '.join(others)} or {last}")
    return kinds[suffix](path)


def _hdf5_writer(path: Path) -> FileWriter:
    from hpclp.results.hdf5 import Hdf5Writer

    return Hdf5Writer(path)


class _TextWriter(FileWriter):
    def write_rows(self, rows: Columns) -> None:
        with self.draft.open("ab") as file:
            write_delimited(rows, file, "," if self.path.suffix.lower() == ".csv" else "\t", header=not file.tell())


class _ParquetWriter(FileWriter):
    """A Parquet file cannot be appended to, so the pieces wait on disk and are streamed into one at the end."""

    def make_draft(self) -> None:
        if encodable(str(self.scratch)) != str(self.scratch):  # Polars streams only from names that are UTF-8.
            raise InputError(f"cannot write {self.path}: Parquet needs a folder whose name is UTF-8. Choose another")
        super().make_draft()
        self._pieces: list[Path] = []

    def write_rows(self, rows: Columns) -> None:
        self._pieces.append(self.scratch / f"piece-{len(self._pieces)}")
        frame_of(rows).write_parquet(self._pieces[-1])

    def write_rest(self, result: Record) -> None:
        import polars as pl

        if len(self._pieces) == 1:
            self._pieces[0].replace(self.draft)
        else:
            pl.scan_parquet(self._pieces, glob=False).sink_parquet(self.draft)


class _ExcelWriter(FileWriter):
    """Each cell is written by its type, so that Excel takes no name for a date, a formula, a link or a number."""

    def make_draft(self) -> None:
        from xlsxwriter import Workbook

        super().make_draft()
        self._book = Workbook(self.draft, {"constant_memory": True, "tmpdir": self.scratch, "use_zip64": True})
        self._sheet = self._book.add_worksheet("table")
        self._sheet.freeze_panes(1, 0)
        self._as_text = self._book.add_format({"num_format": "@"})  # The cell then stays text when it is edited.
        self._next_row = 0

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(OSError):  # Closing fails again on a full disk.
            self._sheet.row_data_fh.close()
        super().__exit__(*error)

    def check_length(self, rows: int) -> None:
        if rows > _MOST_SHEET_ROWS:
            raise InputError(
                f"an .xlsx sheet holds at most {_MOST_SHEET_ROWS:,} rows. Ask for fewer, or write .csv or .parquet"
            )

    def write_rows(self, rows: Columns) -> None:
        frame = frame_of(rows, keeps_lists=False)
        for row in itertools.chain([] if self._next_row else [frame.columns], frame.iter_rows()):
            for column, value in enumerate(row):
                self._write_cell(column, value)
            self._next_row += 1

    def write_rest(self, result: Record) -> None:
        self._book.close()

    def _write_cell(self, column: int, value: Any) -> None:
        if value is None:
            return
        if isinstance(value, bool):
            self._sheet.write_boolean(self._next_row, column, value)
        elif _is_sheet_number(value):
            self._sheet.write_number(self._next_row, column, value)
        elif len(text := str(value)) > _LONGEST_SHEET_CELL:
            raise InputError(
                f"an .xlsx cell holds at most {_LONGEST_SHEET_CELL:,} characters, and {text[:20]!r}… has "
                f"{len(text):,}. Write .csv or .parquet"
            )
        elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own markup.
            self._sheet.write_rich_string(self._next_row, column, text[0], text[1], text[2:], self._as_text)
        else:
            self._sheet.write_string(self._next_row, column, text, self._as_text)


def _is_sheet_number(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) <= _LARGEST_SHEET_INTEGER
    return isinstance(value, float) and math.isfinite(value)


class _LatexWriter(FileWriter):
    needs_whole_table = True

    def write_rest(self, result: Record) -> None:
        self.draft.write_text(encodable(latex_table(result)), encoding="utf-8")


class _GraphmlWriter(FileWriter):
    needs_whole_table = True

    def check_length(self, rows: int) -> None:
        from hpclp.results.network import check_graphml_size

        check_graphml_size(rows)

    def write_rest(self, result: Record) -> None:
        from hpclp.results.network import write_graphml

        write_graphml(result, self.draft)


class Parts:
    """One rank's Parquet parts, in the draft of a folder."""

    def __init__(self, path: Path, draft: Path, rank: int) -> None:
        self._path, self._draft, self._rank, self._count = path, draft, rank, 0
        if not draft.is_dir():
            raise InputError(f"rank {rank} does not see the folder of {path}. Choose one that all the nodes share")

    def append(self, rows: Columns) -> None:
        """Rank 0's first part is written even without rows, so that an empty table keeps its columns."""
        if height(rows) or self._rank == self._count == 0:
            part = self._draft / f"part-{self._rank:05}-{self._count:05}.parquet"
            with reporting_failure(self._path), part.open("wb") as file:
                frame_of(rows).write_parquet(file)
                file.flush()
                os.fsync(file.fileno())
            self._count += 1


class PartsWriter(WholeFile, Writer):
    """A folder of Parquet parts, of which this process writes rank 0's. It may replace only another such folder."""

    def check_target(self) -> None:
        if not self.target.exists():
            return
        if not self.target.is_dir() or self.target.is_mount() or self.target == Path.cwd():
            raise InputError(f"cannot put a new folder in the place of {self.path}. Give another name")
        if others := sorted(file.name for file in self.target.iterdir() if not _PART_NAME.fullmatch(file.name)):
            raise InputError(f"{self.path} holds other files than parts ({listing(others, 3)}). Name a new folder")
        for path in (self.path, *self.path.iterdir()):
            refuse_read_only(path)

    def make_draft(self) -> None:
        self.draft.mkdir()
        self.parts = Parts(self.path, self.draft, 0)

    def append(self, rows: Columns) -> None:
        self.parts.append(rows)

    def finish(self, result: Record) -> None:
        with self.reporting_failure():
            self.check_target()
            self.copy_permissions()
            if self.target.exists():  # A folder can be renamed only onto an empty one.
                self.target.rename(self.scratch / "earlier")
            self.draft.rename(self.target)

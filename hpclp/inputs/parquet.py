"""Reads a Parquet file, a block of rows per rank at a time, and only the columns that are needed."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from hpclp.base.errors import InputError
from hpclp.inputs.columns import Selection
from hpclp.inputs.edge_table import EdgeTable
from hpclp.inputs.name_columns import OBJECTS, TEXT, BadRowError, NameColumn, names_of, refuse_rows, type_of
from hpclp.inputs.options import Request
from hpclp.inputs.tables import first_cells
from hpclp.mpi.communicator import Ranks

BLOCK_ROWS = 2**19


def parquet_blocks(path: Path, ranks: Ranks, request: Request) -> Iterator[EdgeTable]:
    """Collective."""
    # Polars takes only paths that are UTF-8, and any open file.
    with contextlib.ExitStack() as files:
        with ranks.agreed(), _reporting(path, 0):
            scan = pl.scan_parquet(files.enter_context(path.open("rb")))
            titles, total = scan.collect_schema().names(), scan.select(pl.len()).collect().item()

            def sample(position: int, count: int) -> list[str]:
                return first_cells(scan.select(pl.nth(position)).head(count).collect().to_series(), count)

            selection = Selection.of(titles, len(titles), sample, request)
        step = max(min(BLOCK_ROWS, -(-total // ranks.size)), 1)
        for first in range(0, max(total, 1), step * ranks.size):
            start = first + step * ranks.rank
            with ranks.agreed(), _reporting(path, start):
                table = _table(scan.select(pl.nth(selection.positions)).slice(start, step).collect(), selection)
            yield replace(table, progress=min((first + step * ranks.size) / max(total, 1), 1))


def _table(frame: pl.DataFrame, selection: Selection) -> EdgeTable:
    cells = dict(zip(selection.positions, frame, strict=True))
    return selection.table([_names(cells[at]) for at in selection.ends], cells.__getitem__).with_evidence(is_file=True)


def _names(cells: pl.Series) -> NameColumn:
    """As in any file, names are integers or text."""
    names = names_of(cells.cast(str) if not cells.dtype.is_numeric() or cells.dtype.is_decimal() else cells)
    names = cells.cast(str).alias("") if type_of(names) == OBJECTS else names
    if type_of(names) == TEXT:
        refuse_rows(
            names.str.contains("\0", literal=True).to_numpy(), "a name holds a zero byte. Save the names as text"
        )
    return names


@contextlib.contextmanager
def _reporting(path: Path, first_row: int) -> Iterator[None]:
    try:
        yield
    except BadRowError as error:
        raise InputError(f"{path}: {BadRowError(first_row + error.row, error.fault)}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({str(error).splitlines()[0]})") from error

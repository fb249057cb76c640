"""The column of `time`, from cells to integers that sort as the times do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.tables.cells import as_dates, as_numbers, refuse_cells
from hpclp.mpi.communicator import Ranks

if TYPE_CHECKING:
    import polars as pl

_MIXED_TIMES = "--time: the column holds both dates and numbers"


def times_of(cells: "pl.Series", decimal_comma: bool) -> Array:
    """Integers, floats or dates, by what the first cell is."""
    is_dated = cells.dtype.is_temporal() or as_numbers(cells.head(1), decimal_comma).null_count()
    times = as_dates(cells) if is_dated else as_numbers(cells, decimal_comma)
    refuse_cells(cells, times.is_null(), "--time needs numbers throughout, or ISO dates such as 2024-01-31")
    return times.to_numpy()


def joined_times(pieces: Sequence[Array]) -> Array:
    filled = [piece for piece in pieces if len(piece)]
    if len({piece.dtype.kind == "M" for piece in filled}) > 1:
        raise InputError(_MIXED_TIMES)
    return np.concatenate(filled) if filled else np.empty(0, np.int64)


def sortable_times(ranks: Ranks, times: Array) -> Array:
    """A 64-bit integer per time, which sorts as the time does. Collective."""
    kinds = set(ranks.collect(times.dtype.kind if len(times) else None)) - {None}
    if "M" in kinds and len(kinds) > 1:
        raise InputError(_MIXED_TIMES)
    if "f" not in kinds:
        return times.astype(np.int64, copy=False)
    bits = np.abs(times.astype(np.float64)).view(np.int64)
    return np.where(times < 0, -bits, bits)

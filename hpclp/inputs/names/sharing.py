"""Sends columns of names between the ranks. Collective."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from hpclp.base.arrays import Array, even_cuts
from hpclp.inputs.listing import Listing, NameColumn, no_names
from hpclp.inputs.names.columns import as_text
from hpclp.mpi.communicator import Ranks

if TYPE_CHECKING:
    import polars as pl


def from_rank_0(ranks: Ranks, make: Callable[[], Listing]) -> Listing:
    """Shares out the rows that `make` gives on rank 0."""
    with ranks.agreed():
        rows = make() if ranks.is_root else Listing(())
    if ranks.size == 1:
        return rows
    columns = [*rows.columns, rows.times, rows.kept]
    # Labels stay where they are: a copy of one need not be equal to it.
    stay = any(getattr(column, "dtype", None) is np.dtype(object) for column in rows.columns)
    present, stay, origin = ranks.broadcast(([column is not None for column in columns], stay, rows.origin))
    *names, times, kept = (
        _scattered(ranks, columns[at] if ranks.is_root else None, stay) if is_present else None
        for at, is_present in enumerate(present)
    )
    return Listing(tuple(names), rows.vertices, times, kept, origin)


def _scattered(ranks: Ranks, column: NameColumn, stays: bool) -> NameColumn:
    """Rank 0's column in even shares, unless it `stays` there."""
    dtype = ranks.broadcast(column.dtype if isinstance(column, np.ndarray) else None)
    if stays:
        return column if ranks.is_root else np.empty(0, dtype)
    if dtype is not None:
        return ranks.scatter(column)
    text = column if ranks.is_root else as_text(no_names())
    return exchanged_text(ranks, text, even_cuts(len(text), ranks.size).tolist())[0]


def exchanged_text(ranks: Ranks, text: "pl.Series", cuts: Sequence[int]) -> list["pl.Series"]:
    """Sends rank r the text from `cuts[r]` up to `cuts[r + 1]`, and returns what each rank sent here."""
    packed = [_packed(text[start:stop]) for start, stop in pairwise(cuts)]
    return _unpacked(*ranks.exchange(np.concatenate(packed), np.array(list(map(len, packed)))))


def concatenated_text(ranks: Ranks, text: "pl.Series") -> "pl.Series":
    """Every rank's text in rank order, on every rank."""
    import polars as pl

    packed = _packed(text)
    lengths = ranks.lengths(len(packed))
    return pl.concat(_unpacked(ranks.concatenate(packed, lengths), lengths), rechunk=True)


def _packed(text: "pl.Series") -> Array:
    # Adding nothing frees a slice from its parent's buffers, which would otherwise be written whole.
    return np.frombuffer((text + "").to_frame("name").write_ipc(None).getbuffer(), np.uint8)


def _unpacked(packed: Array, lengths: Array) -> list["pl.Series"]:
    import polars as pl

    return [pl.read_ipc(part.tobytes())["name"] for part in np.split(packed, np.cumsum(lengths)[:-1])]

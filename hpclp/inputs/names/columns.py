"""The three kinds of a column of names, and the conversions between them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hpclp.inputs.listing import NameColumn, no_names

if TYPE_CHECKING:
    import polars as pl


INTEGERS, TEXT, OBJECTS = range(3)


def kind_of(column: NameColumn) -> int:
    """Of two kinds, the greater can hold the names of both."""
    if isinstance(column, np.ndarray):
        return OBJECTS if column.dtype == object else INTEGERS
    return TEXT


def as_text(column: NameColumn) -> "pl.Series":
    import polars as pl

    if kind_of(column) == OBJECTS:
        return pl.Series(list(map(str, column)), dtype=pl.String)
    return pl.Series("", column).cast(str)


def as_list(column: NameColumn) -> list[Any]:
    return list(column.tolist() if isinstance(column, np.ndarray) else column.to_list())


def plain_integers(text: "pl.Series") -> "pl.Series":
    """Each text as a 64-bit integer, or null unless that integer would be written the same way."""
    numbers = text.cast(int, strict=False)
    return numbers.set(numbers.cast(str).ne_missing(text), None)


def integers_if_plain(column: NameColumn) -> NameColumn:
    """How a file's names are typed: as integers if they all are."""
    if kind_of(column) == TEXT and not (numbers := plain_integers(column)).null_count():
        return numbers.to_numpy()
    return column


def joined_names(pieces: Sequence[NameColumn]) -> NameColumn:
    """The pieces of a file's column. One text name makes all of them text."""
    if all(kind_of(piece) == INTEGERS for piece in pieces):
        return np.concatenate([no_names(), *pieces])
    import polars as pl

    return pl.concat(map(as_text, pieces))


def of_one_kind(columns: Sequence[NameColumn]) -> list[NameColumn]:
    """An object's columns. Where numbers and text meet they all become labels, so that each keeps its type."""
    if len({kind_of(column) for column in columns if len(column)}) < 2:
        return list(columns)
    return [np.fromiter(as_list(column), object, len(column)) for column in columns]

"""Columns of the users' names: their three types, the conversions between them, and how they travel and are found."""

import contextlib
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.graph.names import UNKNOWN, Names, ObjectNames, TextNames
from hpclp.inputs.options import SIDES
from hpclp.mpi.communicator import Ranks

if TYPE_CHECKING:
    import polars as pl

# 64-bit integers in a NumPy array, text in a Polars series, or any other labels in a NumPy array of objects.
NameColumn: TypeAlias = Any
INTEGERS, TEXT, OBJECTS = range(3)

_FLOAT_SPELLING = r"^-?(0|[1-9][0-9]*)(\.[0-9]*)?([eE][-+]?[0-9]+)?$"
_MISSING = "a name is missing. If a vertex is called NA or null, read the table with keep_default_na=False"


class BadRowError(InputError):
    """A fault in one row of a block or a table. Whoever knows where that row came from adds its place."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(row, fault)
        self.row, self.fault = int(row), fault

    def __str__(self) -> str:
        return f"row {self.row + 1}: {self.fault}"


def refuse_rows(is_bad: Array, fault: str) -> None:
    if is_bad.any():
        raise BadRowError(int(is_bad.argmax()), fault)


def no_names() -> Array:
    return np.empty(0, np.int64)


def type_of(column: NameColumn) -> int:
    """Of two types, the greater can hold the names of both."""
    if isinstance(column, np.ndarray):
        return OBJECTS if column.dtype == object else INTEGERS
    return TEXT


def as_text(column: NameColumn) -> "pl.Series":
    import polars as pl

    if type_of(column) == OBJECTS:
        return pl.Series([str(label).encode(errors="backslashreplace").decode() for label in column], dtype=pl.String)
    return pl.Series("", column).cast(str)


def as_list(column: NameColumn) -> list[Any]:
    return list(column.tolist() if isinstance(column, np.ndarray) else column.to_list())


def whole_numbers(text: "pl.Series") -> "pl.Series":
    """Each text as a 64-bit integer, or null. `2`, `2.0` and `2.000e+00` are 2, but `02` and `+2` are not."""
    digits = text.str.replace(r"(\.0*|,0)$", "") if text.str.contains("[.,]").any() else text
    numbers = digits.cast(int, strict=False)
    numbers = numbers.set(numbers.cast(str).ne_missing(digits), None)
    if numbers.null_count():
        floats = text.cast(float, strict=False)
        is_whole = text.str.contains(_FLOAT_SPELLING) & text.str.contains("[eE]") & (floats == floats.floor())
        is_exact = (is_whole & (floats.abs() < 2**53)).fill_null(False)
        numbers = numbers.fill_null(floats.cast(int, strict=False).set(~is_exact, None))
    return numbers


def with_side(column: NameColumn, side: int) -> "pl.Series":
    """Names such as `left:1`, which keep apart the sides of a graph that is read as one-mode."""
    return f"{SIDES[side]}:" + as_text(column)


def joined_names(pieces: Sequence[NameColumn]) -> NameColumn:
    """The pieces of a column. One text name makes all the integers text."""
    greatest = max(map(type_of, pieces), default=INTEGERS)
    if greatest == INTEGERS:
        return np.concatenate([no_names(), *pieces])
    if greatest == OBJECTS:
        return np.concatenate([np.fromiter(as_list(piece), object, len(piece)) for piece in pieces])
    import polars as pl

    return pl.concat(map(as_text, pieces))


def of_one_type(columns: Sequence[NameColumn]) -> list[NameColumn]:
    """An object's columns. Where numbers and text meet they all become labels, so that each keeps its type."""
    if len({type_of(column) for column in columns if len(column)}) < 2:
        return list(columns)
    return [np.fromiter(as_list(column), object, len(column)) for column in columns]


def names_of(values: Any) -> NameColumn:
    """Any Python sequence, array or series as integers, text or labels. A missing value is no name."""
    if hasattr(values, "null_count") and hasattr(values, "arg_true"):  # Polars
        refuse_rows(values.is_null().to_numpy(), _MISSING)
        dtype = values.dtype.base_type().__name__
        if dtype in ("String", "Categorical", "Enum"):
            return values.cast(str).alias("")
        values = values.to_numpy() if values.dtype.is_numeric() and "128" not in dtype else values.to_list()
    elif hasattr(values, "isna"):  # pandas
        refuse_rows(np.asarray(values.isna()), _MISSING)
    return _of_array(np.asarray(values)) if hasattr(values, "__array__") else _of_list(values)


def _of_array(values: Array) -> NameColumn:
    kind = values.dtype.kind
    is_whole = kind == "f" and (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    if is_whole or kind == "i" or (kind == "u" and values.max(initial=0) < 2**63):
        return values.astype(np.int64, copy=False)
    return _of_list(values.tolist())


def _of_list(values: Sequence[Any]) -> NameColumn:
    types = set(map(type, values))
    if all(issubclass(kind, np.integer) or kind is int for kind in types):
        with contextlib.suppress(OverflowError):
            return np.fromiter(values, np.int64, len(values))
    elif types <= {str, np.str_}:
        import polars as pl

        with contextlib.suppress(UnicodeEncodeError):  # A file name from `os.listdir`, for one, stays a label.
            return pl.Series(values, dtype=pl.String)
    try:
        set(values)
    except TypeError as error:
        raise InputError(f"a vertex's label must be hashable ({error})") from error
    if absent := {kind for kind in types if kind.__name__ in ("NoneType", "NAType")}:  # pandas' NA cannot be compared.
        refuse_rows(np.fromiter(map(absent.__contains__, map(type, values)), bool), _MISSING)
    labels = np.fromiter(values, object, len(values))
    refuse_rows(labels != labels, _MISSING)
    return labels


def find_names(names: Names, column: NameColumn) -> Array:
    """The position of each name, or UNKNOWN. The number 7 and the text "7" are one name, and "007" is another."""
    if isinstance(names, ObjectNames):
        found = names.find(as_list(column))
        if type_of(column) != OBJECTS and UNKNOWN in found:  # A file has each label as it prints.
            printed = {str(label): vertex for vertex, label in enumerate(names.values)}
            found = np.where(found == UNKNOWN, [printed.get(name, UNKNOWN) for name in as_text(column)], found)
        return found
    if isinstance(names, TextNames):
        return names.find(as_text(column))
    if type_of(column) == INTEGERS:
        return names.find(column)
    numbers = whole_numbers(as_text(column))
    return np.where(numbers.is_null().to_numpy(), UNKNOWN, names.find(numbers.fill_null(0).to_numpy()))


def holds(column: NameColumn, name: str) -> Array:
    """Where a file's column has this name."""
    if type_of(column) == TEXT:
        return (column == name).to_numpy()
    if type_of(column) == OBJECTS:
        return column == name
    return column == int(name) if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", name) else np.zeros(len(column), bool)


def exchanged_text(ranks: Ranks, text: "pl.Series", cuts: Sequence[int]) -> list["pl.Series"]:
    """Sends rank r the text from `cuts[r]` up to `cuts[r + 1]`, and returns what each rank sent here. Collective."""
    packed = [_packed(text[start:stop]) for start, stop in pairwise(cuts)]
    return _unpacked(*ranks.exchange(np.concatenate(packed), np.array(list(map(len, packed)))))


def concatenated_text(ranks: Ranks, text: "pl.Series") -> "pl.Series":
    """Every rank's text in rank order, on every rank. Collective."""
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

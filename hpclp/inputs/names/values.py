"""Takes a column of names from any Python sequence, array or series."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.listing import BadRowError, NameColumn

_MISSING = "a name is missing. If a vertex is called NA or null, read the table with keep_default_na=False"


def names_of(values: Any) -> NameColumn:
    """Any column as integers, text or labels. A missing value is no name."""
    if hasattr(values, "null_count") and hasattr(values, "arg_true"):  # Polars
        _refuse_missing(values.is_null().to_numpy())
        if values.dtype.base_type().__name__ in ("String", "Categorical", "Enum"):
            return values.cast(str).alias("")
        values = values.to_numpy() if values.dtype.is_numeric() else values.to_list()
    elif hasattr(values, "isna"):  # pandas
        _refuse_missing(np.asarray(values.isna()))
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

        with contextlib.suppress(UnicodeEncodeError):  # such as a file name from `os.listdir`, which stays a label
            return pl.Series(values, dtype=pl.String)
    try:
        set(values)
    except TypeError as error:
        raise InputError(f"a vertex's label must be hashable ({error})") from error
    if absent := {kind for kind in types if kind.__name__ in ("NoneType", "NAType")}:  # pandas' NA cannot be compared
        _refuse_missing(np.fromiter(map(absent.__contains__, map(type, values)), bool))
    labels = np.fromiter(values, object, len(values))
    _refuse_missing(labels != labels)
    return labels


def _refuse_missing(is_missing: Array) -> None:
    if is_missing.any():
        raise BadRowError(int(is_missing.argmax()), _MISSING)

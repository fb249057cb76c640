"""Takes a column of names from any Python sequence, array or series."""

from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.listing import BadRowError, NameColumn
from hpclp.inputs.names.columns import as_text


def names_of(values: Any) -> NameColumn:
    """Any column as integers, text or labels. A missing value is no name."""
    if hasattr(values, "null_count") and hasattr(values, "arg_true"):  # Polars
        _refuse_missing(values.is_null().to_numpy())
        if values.dtype.base_type().__name__ in ("String", "Categorical", "Enum"):
            return values.cast(str).alias("")
        values = values.to_numpy() if values.dtype.is_numeric() else values.to_list()
    elif hasattr(values, "isna"):  # pandas
        _refuse_missing(np.asarray(values.isna()))
    if hasattr(values, "__array__"):
        values = np.asarray(values)
        if values.dtype.kind == "f":
            _refuse_missing(np.isnan(values))
        is_whole = values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
        if is_whole or values.dtype.kind == "i" or (values.dtype.kind == "u" and values.max(initial=0) < 2**63):
            return values.astype(np.int64, copy=False)
        values = values.tolist()
    types = set(map(type, values))
    if all(issubclass(kind, np.integer) or kind is int for kind in types):
        if not values or -(2**63) <= min(values) <= max(values) < 2**63:
            return np.array(values, np.int64)
    elif types <= {str, np.str_}:
        return as_text(np.array(values, object))
    labels = np.fromiter(values, object, len(values))
    try:
        set(values)
    except TypeError as error:
        raise InputError(f"a vertex's label must be hashable ({error})") from error
    _refuse_missing(np.equal(labels, np.array(None)) | (labels != labels))
    return labels


def _refuse_missing(is_missing: Array) -> None:
    if is_missing.any():
        raise BadRowError(
            int(is_missing.argmax()),
            "a name is missing. If a vertex is called NA or null, read the table with keep_default_na=False",
        )

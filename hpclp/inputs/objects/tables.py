"""Columns in memory, as rows of names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hpclp.inputs.listing import Listing, Request, no_names
from hpclp.inputs.names.columns import of_one_kind
from hpclp.inputs.names.values import names_of
from hpclp.inputs.tables.selection import Selection, require_width

if TYPE_CHECKING:
    import polars as pl


def of_table(titles: Sequence[str], columns: Sequence[Any], request: Request, vertices: Any = None) -> Listing:
    require_width(len(columns), request)
    selection = Selection.of(titles, len(columns), request)
    names = [names_of(columns[at]) for at in selection.names]
    *names, vertices = of_one_kind([*names, no_names() if vertices is None else vertices])
    rows = selection.listing(names, lambda at: _cells(columns[at]))
    is_weighted = rows.origin.weighted or (not titles and len(columns) > 2 and selection.time != 2)
    return replace(rows, vertices=vertices).with_origin(weighted=is_weighted)


def _cells(values: Any) -> "pl.Series":
    import polars as pl

    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "isna"):
        values = values.astype(object).where(values.notna(), None) if values.dtype.kind in "OM" else values
    values = np.asarray(values) if hasattr(values, "__array__") else np.fromiter(values, object)
    if values.dtype.kind == "M":
        return pl.Series(values.astype("datetime64[us]"))
    if values.dtype.kind in "biuf":
        return pl.Series(values)
    return pl.Series([None if value is None else str(value) for value in values.tolist()], dtype=pl.String)

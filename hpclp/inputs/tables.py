"""Columns in memory as rows of names: the columns of any table, or the edges of a graph with its declared vertices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.columns import Selection
from hpclp.inputs.edge_table import EdgeTable
from hpclp.inputs.name_columns import NameColumn, as_list, names_of, no_names, of_one_type, with_side
from hpclp.inputs.options import PAIR, Request

if TYPE_CHECKING:
    import polars as pl


def of_columns(titles: Sequence[str], columns: Sequence[Any], request: Request) -> EdgeTable:
    """The columns are lists, arrays or series. `titles` is empty if they have none."""
    selection = Selection.of(titles, len(columns), lambda at, count: first_cells(columns[at], count), request)
    ends = of_one_type([names_of(columns[at]) for at in selection.ends])
    return selection.table(ends, lambda at: _cells(columns[at]))


def of_graph(
    edges: Array, names: NameColumn, attributes: Mapping[str, Any], request: Request, is_right: Array | None = None
) -> EdgeTable:
    """A graph whose (m, 2) edges are positions in `names`. The options see the edges' attributes as columns.

    `is_right` marks the vertices of the right side, if the graph declares sides.
    """
    request.refuse_options("a graph, which has no columns to choose from", "columns")
    vertices = (names, no_names())
    if is_right is not None and request.options.two_mode is not False:
        for edge in edges[is_right[edges[:, 0]] == is_right[edges[:, 1]]][:1]:
            one, other = as_list(names[edge])
            raise InputError(f"it declares two sides, but {one!r} and {other!r} are joined within one. Give --one-mode")
        edges = np.where(is_right[edges[:, :1]], edges[:, ::-1], edges)
        vertices = (names[np.flatnonzero(~is_right)], names[np.flatnonzero(is_right)])
    attributes = {title: values for title, values in attributes.items() if title.casefold() not in PAIR}
    columns = [names[edges[:, 0]], names[edges[:, 1]], *attributes.values()]
    # An edge's `label` is its caption here, and does not say whether it is an edge.
    table = of_columns([*PAIR, *attributes], columns, replace(request, lists_edges=False))
    one, other, left, right = of_one_type([*table.ends, *vertices])
    table = replace(table, ends=(one, other), vertices=(left, right))
    return table.with_evidence(ends="graph", has_sides=is_right is not None and request.options.two_mode is not False)


def sides_of(values: Sequence[Any] | None, request: Request) -> Array | None:
    """Which vertices are on the right, by their `bipartite` attribute, of which the greater value is the right's."""
    found = set(values or ()) - {None}
    if not found or values is None or request.options.two_mode is False:
        return None
    if len(found) != 2 or None in values:
        raise InputError("its `bipartite` attribute does not put each vertex on one of two sides. Give --one-mode")
    right = max(found, key=lambda value: str(value).lower())
    return np.array([value == right for value in values])


def numbered_sides(left: int, right: int, first: int, request: Request) -> NameColumn:
    """The names of two sides that each count from `first`."""
    sides = [np.arange(count) + first for count in (left, right)]
    if request.options.two_mode is False:
        return with_side(sides[0], 0).append(with_side(sides[1], 1))
    return np.concatenate(sides)


def in_both_directions(edges: Array, attributes: Mapping[str, Any]) -> tuple[Array, dict[str, Any]]:
    """Undirected edges as arcs, with their attributes."""
    return np.concatenate([edges, edges[:, ::-1]]), {title: [*values, *values] for title, values in attributes.items()}


def first_cells(values: Any, count: int) -> list[str]:
    """As a file would spell them."""
    values = values.iloc[:count] if hasattr(values, "iloc") else values[:count]
    values = values.to_pylist() if hasattr(values, "to_pylist") else values
    cells = values.tolist() if hasattr(values, "tolist") else values
    return ["" if cell is None else str(cell).removesuffix(".0") for cell in cells]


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

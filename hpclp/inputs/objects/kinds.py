"""Tells what kind of object a source is by what it can do, so that no library is imported to ask."""

from collections.abc import Iterable, Mapping, Set
from itertools import chain, repeat, zip_longest
from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.listing import MEMBERSHIP, PAIR, Listing, Request
from hpclp.inputs.names.values import names_of
from hpclp.inputs.objects.graphs import of_igraph, of_matrix, of_networkx
from hpclp.inputs.objects.tables import of_table

_WIDEST_EDGE = 4  # NetworkX's (source, target, key, attributes)


def rows_of(source: Any, request: Request) -> Listing:
    if hasattr(source, "is_multigraph"):
        return of_networkx(source, request)
    if hasattr(source, "get_edgelist"):
        has_names = "name" in source.vertex_attributes()
        return of_igraph(source, names_of(source.vs["name"]) if has_names else np.arange(source.vcount()), request)
    if hasattr(source, "tocoo"):
        return of_matrix(source, 0, request)
    source = source.collect() if hasattr(source, "collect_schema") and hasattr(source, "collect") else source
    if hasattr(source, "iloc") and source.ndim == 2:
        if len(source) > 2 and source.index.equals(source.columns) and request.options.columns is None:
            raise InputError("this frame looks like an adjacency matrix. Give networkx.from_pandas_adjacency(it)")
        return of_table(list(map(str, source.columns)), [column for _, column in source.items()], request)
    if hasattr(source, "column_names") or hasattr(source, "columns"):  # Arrow, Polars, or a result of ours
        if getattr(source, "written_to", None):
            raise InputError(f"this result's rows went to {source.written_to}. Give that file")
        titles = list(getattr(source, "column_names", None) or source.columns)
        return of_table(titles, [source[title] for title in titles], request)
    if request.wanted == MEMBERSHIP and hasattr(source, "items"):
        source = source.items()
    elif isinstance(source, Mapping) and request.wanted == PAIR and not isinstance(next(iter(source), ()), tuple):
        raise InputError("a dictionary is not read as a graph. Give networkx.Graph(it), or a data frame")
    if getattr(getattr(source, "dtype", None), "names", None):
        return of_table(source.dtype.names, [source[title] for title in source.dtype.names], request)
    is_array = len(getattr(source, "shape", ())) > 1
    return of_table([], _of_array(np.asarray(source), request) if is_array else _of_rows(source, request), request)


def _of_array(array: Array, request: Request) -> list[Array]:
    _refuse_other_shapes(array.shape, request)
    return list(array.T)


def _of_rows(source: Any, request: Request) -> list[Any]:
    if not isinstance(source, Iterable) or isinstance(source, bytes) or hasattr(source, "read"):
        raise InputError(f"cannot read an object of type {type(source).__name__}. Give a path, a graph or pairs")
    if len(request.wanted) == 1:
        return [source if hasattr(source, "dtype") else list(source)]
    rows = list(source)
    if request.wanted == MEMBERSHIP and rows and all(isinstance(row, Set) for row in rows):  # as NetworkX gives them
        rows = [pair for number, members in enumerate(rows) for pair in zip(members, repeat(number))]
    types = set(map(type, rows))
    if any(issubclass(kind, str | bytes | Mapping) or not hasattr(kind, "__len__") for kind in types):
        raise InputError(f"each item must be a pair, as in [(0, 1), (1, 2)]. The first is {rows[0]!r}")
    widths = set(map(len, rows))
    width = max(widths, default=2)
    if width > 2 and any(issubclass(kind, Set) for kind in types):
        raise InputError(f"a set of {width} names is no pair. Give each edge its own")
    if len(widths) > 1:
        if width > 3:
            raise InputError("the items differ in length. Each must be a pair")
        return list(map(list, zip_longest(*rows)))
    is_weighted = width == 3 and isinstance(next(iter(rows[0])), str) and not isinstance(list(rows[0])[2], str)
    if width > _WIDEST_EDGE or not (is_weighted or all(issubclass(kind, tuple) for kind in types)):
        _refuse_other_shapes((len(rows), width), request)
    cells = list(chain.from_iterable(rows))  # `zip` would keep an iterator per row, and take ten times as long
    return [cells[column::width] for column in range(width)]


def _refuse_other_shapes(shape: tuple[int, ...], request: Request) -> None:
    """An adjacency matrix, or a row of sources above a row of targets."""
    height, width = shape[:2]
    if len(shape) > 2 or (width > 2 and height in (2, width) and request.options.columns is None):
        raise InputError(
            f"data of shape {shape} is not clearly a row per edge. Give pairs or an (m, 2) array, name the ends with "
            "columns=, or for an adjacency matrix give scipy.sparse.csr_array(it)"
        )

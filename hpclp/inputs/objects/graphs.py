"""NetworkX and igraph graphs and sparse matrices, as tables of edges with declared vertices."""

from collections.abc import Iterable, Mapping
from itertools import chain, compress
from operator import methodcaller
from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.listing import PAIR, SIDES, Listing, NameColumn, Request
from hpclp.inputs.names.columns import as_text
from hpclp.inputs.names.values import names_of
from hpclp.inputs.objects.tables import of_table
from hpclp.inputs.room import require_room_for
from hpclp.inputs.tables.selection import titles_asked_for


def of_networkx(graph: Any, request: Request) -> Listing:
    position = {label: at for at, label in enumerate(graph)}
    # The adjacency dictionaries are walked directly, since a tuple per edge would take several times as long.
    neighbours = dict(graph.adjacency())
    sources = np.repeat(list(map(position.get, neighbours)), list(map(len, neighbours.values()))).astype(np.int64)
    targets = np.fromiter(map(position.get, chain.from_iterable(neighbours.values())), np.int64)
    once = (sources <= targets) | graph.is_directed()
    ends = np.column_stack([sources[once], targets[once]])
    data = list(compress(_values_in(neighbours.values()), once.tolist()))
    if graph.is_multigraph():
        ends, data = np.repeat(ends, np.fromiter(map(len, data), np.int64), axis=0), list(_values_in(data))
    titles = [title for title in dict.fromkeys(chain.from_iterable(data)) if isinstance(title, str)]
    is_used = titles_asked_for(request.options) or request.options.time or request.options.where
    attributes = {title: [row.get(title) for row in data] if is_used else () for title in titles}
    return of_numbered(ends, names_of(list(graph)), attributes, graph.is_directed(), request)


def of_igraph(graph: Any, names: NameColumn, request: Request) -> Listing:
    if len(set(names)) < len(names):
        raise InputError("several vertices of the igraph graph have one name. Rename them, or delete the attribute")
    ends = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2)
    attributes = {title: graph.es[title] for title in graph.edge_attributes()}
    return of_numbered(ends, names, attributes, graph.is_directed(), request)


def of_matrix(matrix: Any, first: int, request: Request) -> Listing:
    """The rows are numbered from `first`. Those of a matrix that is not square are other vertices than its columns."""
    if matrix.ndim != 2:
        raise InputError(f"a sparse matrix must have two dimensions, not {matrix.ndim}")
    height, width = matrix.shape
    require_room_for(max(height, width), request.limit)
    entries = matrix.tocsr(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    is_directed = height == width and bool((entries != entries.T).nnz)
    entries = entries.tocoo()
    ends, weights = np.column_stack(entries.coords), entries.data
    names: NameColumn = np.arange(height) + first
    if height != width:
        names = (SIDES[0] + as_text(names)).append(SIDES[1] + as_text(np.arange(width) + first))
        ends = ends + np.array([0, height])
    elif not is_directed:
        upper = entries.row <= entries.col
        ends, weights = ends.compress(upper, axis=0), weights[upper]
    rows = of_numbered(ends, names, {"weight": weights}, is_directed, request)
    return rows.with_origin(weighted=bool((weights != 1).any()))


def of_numbered(
    ends: Array, names: NameColumn, attributes: Mapping[str, Any], is_directed: bool, request: Request
) -> Listing:
    """A graph whose (m, 2) edges are positions in `names`. The options see the edges' attributes as columns."""
    if request.options.columns is not None:
        raise InputError("--columns chooses among the columns of a table, and this is a graph. Leave it out")
    attributes = {title: values for title, values in attributes.items() if title.casefold() not in PAIR}
    columns = [names[ends[:, 0]], names[ends[:, 1]], *attributes.values()]
    return of_table([*PAIR, *attributes], columns, request, names).with_origin(directed=is_directed)


def _values_in(mappings: Iterable[Mapping[Any, Any]]) -> Iterable[Any]:
    return chain.from_iterable(map(methodcaller("values"), mappings))

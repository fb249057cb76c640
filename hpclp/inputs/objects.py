"""Python objects as rows of names. What an object can do tells what it is, so no library is imported to ask."""

from collections.abc import Iterable, Mapping, Set
from itertools import chain, compress, repeat, zip_longest
from operator import methodcaller
from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.edge_table import EdgeTable
from hpclp.inputs.matrices import WIDEST_EDGE, layout_of_columns, of_array, of_matrix, of_table
from hpclp.inputs.name_columns import NameColumn, names_of
from hpclp.inputs.options import MEMBERSHIP, PAIR, Request
from hpclp.inputs.tables import in_both_directions, of_columns, of_graph, sides_of


def of_object(source: Any, request: Request) -> EdgeTable:
    request.refuse_options("an object in memory", "header", "separator", "comments", "encoding")
    if request.options.format not in (None, "edges", "matrix"):
        raise InputError(f"format={request.options.format!r} is for files. A table in memory is `edges` or `matrix`")
    if hasattr(source, "is_multigraph"):
        return _of_networkx(source, request)
    if hasattr(source, "get_edgelist"):
        return _of_igraph(source, request)
    if hasattr(source, "tocoo"):
        return of_matrix(source, 0, request)
    source = source.collect() if hasattr(source, "collect_schema") and hasattr(source, "collect") else source
    if hasattr(source, "iloc") and source.ndim == 2:
        return _of_pandas(source, request)
    if hasattr(source, "column_names") or hasattr(source, "columns"):  # Arrow, Polars, or a result of ours
        if getattr(source, "written_to", None):
            raise InputError(f"this result's rows went to {source.written_to}. Give that file")
        titles = list(getattr(source, "column_names", None) or source.columns)
        return of_table(titles, [source[title] for title in titles], request)
    if request.wanted == MEMBERSHIP and hasattr(source, "items"):
        source = source.items()
    elif isinstance(source, Mapping) and request.wanted == PAIR and not isinstance(next(iter(source), ()), tuple):
        raise InputError("a dictionary is not read as a graph. Give networkx.Graph(it), or a data frame")
    if getattr(source, "shape", None) == ():
        raise InputError("an array without dimensions holds no rows. Give a list or an array of them")
    if getattr(getattr(source, "dtype", None), "names", None):
        return of_table(source.dtype.names, [source[title] for title in source.dtype.names], request)
    if len(getattr(source, "shape", ())) > 1:
        return of_array(np.asarray(source), request)
    return _of_rows(source, request)


def _of_pandas(frame: Any, request: Request) -> EdgeTable:
    """The index labels the rows of a matrix. In a table of edges it is ignored."""
    titles, columns = list(frame.columns), [column for _, column in frame.items()]
    if len(titles) > 2 and frame.index.equals(frame.columns) and list(frame.index) == list(range(len(frame))):
        return of_array(frame.to_numpy(), request)
    if type(frame.index).__name__ != "RangeIndex" or frame.index.start:
        with_index = ["", *titles], [frame.index.to_series(), *columns]
        if layout_of_columns(list(map(str, with_index[0])), with_index[1], request):
            return of_table(*with_index, request)
    return of_table(titles, columns, request)


def _of_rows(source: Any, request: Request) -> EdgeTable:
    if not isinstance(source, Iterable) or isinstance(source, bytes) or hasattr(source, "read"):
        raise InputError(f"cannot read an object of type {type(source).__name__}. Give a path, a graph or pairs")
    if len(request.wanted) == 1:
        return of_columns([], [source if hasattr(source, "dtype") else list(source)], request)
    rows = list(source)
    if request.wanted == MEMBERSHIP and rows and all(isinstance(row, Set) for row in rows):  # as NetworkX gives them
        rows = [pair for number, members in enumerate(rows) for pair in zip(members, repeat(number))]
    types = set(map(type, rows))
    if any(issubclass(kind, str | bytes | Mapping) or not hasattr(kind, "__len__") for kind in types) or (
        np.ndarray in types and any(getattr(row, "shape", None) == () for row in rows)
    ):
        raise InputError(f"each item must be a pair, as in [(0, 1), (1, 2)]. The first is {rows[0]!r}")
    widths = set(map(len, rows))
    width = max(widths, default=2)
    if width > 2 and any(issubclass(kind, Set) for kind in types):
        raise InputError(f"a set of {width} names is no pair. Give each edge its own")
    if len(widths) > 1:
        if width > 3:
            raise InputError("the items differ in length. Each must be a pair")
        return of_columns([], list(map(list, zip_longest(*rows))), request)
    cells = list(chain.from_iterable(rows))  # `zip` would keep an iterator per row, and take ten times as long.
    columns = [cells[column::width] for column in range(width)]
    is_weighted = width == 3 and isinstance(cells[0], str) and not isinstance(cells[2], str)
    if width <= WIDEST_EDGE and (is_weighted or all(issubclass(kind, tuple) for kind in types)):
        return of_columns([], columns, request)
    if len(rows) == 2 < width and request.options.columns is None and request.options.format is None:
        raise InputError(
            f"two rows of {width} names are not clearly a row per edge. Transpose them to (m, 2), as zip(*rows) does, "
            "or name the ends with columns="
        )
    return of_table([], columns, request)


def _of_networkx(graph: Any, request: Request) -> EdgeTable:
    options, position = request.options, {label: at for at, label in enumerate(graph)}
    # The adjacency dictionaries are walked directly, since a tuple per edge would take several times as long.
    neighbours = dict(graph.adjacency())
    sources = np.repeat(list(map(position.get, neighbours)), list(map(len, neighbours.values()))).astype(np.int64)
    targets = np.fromiter(map(position.get, chain.from_iterable(neighbours.values())), np.int64)
    once = (sources <= targets) | graph.is_directed()
    edges = np.column_stack([sources[once], targets[once]])
    data = list(compress(_values_in(neighbours.values()), once.tolist()))
    if graph.is_multigraph():
        edges, data = np.repeat(edges, np.fromiter(map(len, data), np.int64), axis=0), list(_values_in(data))
    titles = [title for title in dict.fromkeys(chain.from_iterable(data)) if isinstance(title, str)]
    is_used = (options.time, options.where, options.weight) != (None, None, None)
    attributes = {title: [row.get(title) for row in data] if is_used else () for title in titles}
    is_right = sides_of([side for _, side in graph.nodes(data="bipartite")], request)
    return _of_graph_object(edges, names_of(list(graph)), attributes, graph.is_directed(), is_right, request)


def _of_igraph(graph: Any, request: Request) -> EdgeTable:
    about = {title: graph.vs[title] for title in ("name", "bipartite", "type") if title in graph.vertex_attributes()}
    names = names_of(about["name"]) if "name" in about else np.arange(graph.vcount())
    if len(set(names)) < len(names):
        raise InputError("several vertices of the igraph graph have one name. Rename them, or delete the attribute")
    edges = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2)
    # igraph's own two-mode graphs have a `type` of true or false.
    types = about["type"] if set(map(repr, about.get("type", ()))) == {"True", "False"} else None
    is_right = sides_of(about.get("bipartite", types), request)
    attributes = {title: graph.es[title] for title in graph.edge_attributes()}
    return _of_graph_object(edges, names, attributes, graph.is_directed(), is_right, request)


def _of_graph_object(
    edges: Array, names: NameColumn, attributes: Any, is_directed: bool, is_right: Array | None, request: Request
) -> EdgeTable:
    """An undirected graph in memory does not keep which end of an edge came first."""
    if not is_directed and is_right is None and request.graph is None and request.options.two_mode:
        raise InputError("the sides of an undirected graph are not known. Give its vertices a `bipartite` attribute")
    if not is_directed and request.options.directed:
        edges, attributes = in_both_directions(edges, attributes)
    table = of_graph(edges, names, attributes, request, is_right)
    return table.with_evidence(arcs="declared" if is_directed else "none")


def _values_in(mappings: Iterable[Mapping[Any, Any]]) -> Iterable[Any]:
    return chain.from_iterable(map(methodcaller("values"), mappings))

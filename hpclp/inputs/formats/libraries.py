"""What the formats that igraph and NetworkX read have in common."""

import tempfile
from collections.abc import Sequence
from typing import Any

from hpclp.base.errors import InputError
from hpclp.inputs.listing import Listing, NameColumn, Request
from hpclp.inputs.names.columns import integers_if_plain
from hpclp.inputs.names.values import names_of
from hpclp.inputs.objects.kinds import rows_of


def first_distinct(*candidates: Sequence[Any] | None) -> NameColumn:
    """The first labels that name every vertex, and no two alike."""
    for labels in candidates:
        if labels is not None and len(set(labels) - {None, ""}) == len(labels):
            text = [str(int(one) if isinstance(one, float) and one.is_integer() else one) for one in labels]
            return integers_if_plain(names_of(text))
    raise InputError("its vertices do not have distinct ids")


def with_igraph(reader: str, data: bytes) -> tuple[Any, dict[str, list[Any]]]:
    """The graph and its vertices' attributes."""
    import igraph

    with tempfile.TemporaryFile() as file:  # its C readers need a real file
        file.write(data)
        file.seek(0)
        graph = getattr(igraph.Graph, reader)(file)
    return graph, {title: graph.vs[title] for title in graph.vertex_attributes()}


def of_labelled(graph: Any, request: Request) -> Listing:
    """A NetworkX graph whose vertices are ids."""
    import networkx as nx

    names = first_distinct([label for _, label in graph.nodes(data="label")], list(graph))
    return rows_of(nx.relabel_nodes(graph, dict(zip(graph, names, strict=True))), request)


def checked_utf8(data: bytes) -> bytes:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8. Give the file's --encoding, such as cp1252") from error
    return data

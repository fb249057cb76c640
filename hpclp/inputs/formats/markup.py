"""GML, GraphML and GEXF."""

import html
import io
import re
from typing import Any

from hpclp.base.errors import InputError
from hpclp.inputs.formats.libraries import checked_utf8, first_distinct, of_labelled, with_igraph
from hpclp.inputs.listing import Listing, Request
from hpclp.inputs.objects.graphs import of_igraph


def read_gml(data: bytes, request: Request) -> Listing:
    if re.search(rb'\bsource\s+("|-?\d{10})', checked_utf8(data)):  # ids that igraph cannot hold
        import networkx as nx

        text = re.sub(
            r"\bgraph\s*\[", "graph [ multigraph 1 ", re.sub(r"\bmultigraph\s+\d", "", data.decode()), count=1
        )
        return of_labelled(nx.parse_gml(text, label="id"), request)
    graph, labels = with_igraph("Read_GML", data)
    spelled = [list(map(_unescaped, labels[title])) for title in ("label", "name") if title in labels]
    return of_igraph(graph, first_distinct(*spelled, labels.get("id")), request)


def read_graphml(data: bytes, request: Request) -> Listing:
    if len(re.findall(rb"<graph[\s>]", data)) > 1 or b"<hyperedge" in data:
        raise InputError("it holds several or nested graphs, or hyperedges. Export one flat graph")
    graph, labels = with_igraph("Read_GraphML", _declared_as(data, request))
    ids = labels.get("id", [])
    are_automatic = ids == [f"n{number}" for number in range(len(ids))]
    preferred = [labels.get("name"), labels.get("label")] if are_automatic else []
    return of_igraph(graph, first_distinct(*preferred, ids), request)


def read_gexf(data: bytes, request: Request) -> Listing:
    import networkx as nx

    # Nodes and edges are the same in every version, and NetworkX knows only some of the namespaces.
    data = re.sub(rb"""(<gexf[^>]*?)\sxmlns=["'][^"']*["']""", rb"\1", data, count=1)
    data = data.replace(b"<gexf", b'<gexf xmlns="http://www.gexf.net/1.2draft"', 1)
    if request.options.where is None and request.options.time is None:  # it refuses many a value that Gephi writes
        data = re.sub(rb"(?s)<(attvalues|spells)>.*?</\1>", b"", data)
    data, directions = re.subn(rb'\s(defaultedge)?type=["\'](directed|mutual)["\']', b"", data)
    data = re.sub(rb'\stype=["\']undirected["\']', b"", data)  # it also refuses a mix of directions
    rows = of_labelled(nx.read_gexf(io.BytesIO(_declared_as(data, request))), request)
    return rows.with_origin(directed=bool(directions))


def _unescaped(label: Any) -> Any:
    """igraph leaves the numbered entities, by which GML spells every accent. `R&copy` has no entity."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), label) if isinstance(label, str) else label


def _declared_as(xml: bytes, request: Request) -> bytes:
    """XML names its own encoding, which no longer holds once --encoding has made it UTF-8."""
    return re.sub(rb"^<\?xml.*?\?>", b"", xml) if request.options.encoding else xml

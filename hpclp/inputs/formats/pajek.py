"""Pajek networks and projects, cut down to what igraph reads in full."""

import re

from hpclp.base.errors import InputError
from hpclp.inputs.formats.libraries import checked_utf8, first_distinct, with_igraph
from hpclp.inputs.listing import Listing, Request
from hpclp.inputs.objects.graphs import of_igraph
from hpclp.inputs.room import require_room_for

_PARTS = (b"network", b"partition", b"vector", b"cluster", b"permutation", b"hierarchy")


def read_pajek(data: bytes, request: Request) -> Listing:
    # igraph stops, with only a warning, at a blank line or at a project's other sections.
    text = b"\n".join(line for line in map(bytes.strip, data.splitlines()) if line and not line.startswith(b"%"))
    networks: list[list[bytes]] = []
    in_network = True
    for keyword, rest, body in re.findall(rb"^\*(\w+)(.*)((?:\n[^*].*)*)", checked_utf8(text), re.M):
        keyword = keyword.lower()
        if keyword in _PARTS:
            in_network = keyword == b"network"
        elif in_network and keyword == b"vertices":
            require_room_for(int(rest.split()[0]), request.limit)
            # Of a vertex only its label matters, and igraph refuses some of the rest.
            networks.append([b"*vertices" + rest + re.sub(rb'(\n\d+[ \t]+("[^"\n]*"|\S+)).*', rb"\1", body)])
        elif in_network:
            networks[-1].append(b"*" + keyword + _edges(keyword, body))
    if len(networks) != 1:
        raise InputError(f"it holds {len(networks)} networks. Save the one that you mean as a .net file")
    graph, labels = with_igraph("Read_Pajek", b"\n".join(networks[0]) + b"\n")
    return of_igraph(graph, first_distinct(labels.get("name"), range(1, graph.vcount() + 1)), request)


def _edges(keyword: bytes, body: bytes) -> bytes:
    """A section's rows without what follows an edge's weight."""
    if keyword not in (b"arcs", b"edges", b"arcslist", b"edgeslist", b"matrix"):
        raise InputError(f"its section *{keyword.decode()} is not one of a plain Pajek network")
    if stray := re.search(rb"\n([^-\d.].*)", body):
        raise InputError(f"the row {stray[1].decode()!r} in *{keyword.decode()} does not start with a vertex's number")
    if keyword not in (b"arcs", b"edges"):
        return body
    return re.sub(rb"(\n\d+[ \t]+\d+(?:[ \t]+-?[\d.][-+\d.eE]*)?)(?![^\s]).*", rb"\1", body)

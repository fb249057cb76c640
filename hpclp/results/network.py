"""A result as a network: its predicted links and the known edges around them, for NetworkX, Cytoscape and Gephi."""

import logging
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.results.record import Record
from hpclp.results.tables import json_text

# NetworkX takes about 2 kB for each link that it writes as GraphML, and the programs that read it slow down sooner.
MOST_GRAPHML_LINKS = 100_000

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def to_networkx(result: Record) -> nx.Graph:
    """The links of `predict` with the known edges that the result kept. See docs/export.md for the attributes."""
    if result.command != "predict":
        raise InputError(f"only a result of `predict` is a network, and this is one of `{result.command}`")
    if result.written_to:
        raise InputError(f"the rows went to {result.written_to}. Read an .h5 file with hpclp.load, and convert that")
    network = known_network(result)
    links = links_of(result, result.table)
    ends = {end for link in links for end in link}
    if uncovered := sum(not all(end in network for end in link) for link in links):
        logging.getLogger("hpclp").warning(
            "The known edges around %s of the %s predicted links were not kept. Raise --neighbourhood to keep more.",
            *(f"{count:,}" for count in (uncovered, len(links))),
        )
    for column, side in (("source", "left"), ("target", "right")):
        _add_vertices(network, result, {"vertex": result[column], "side": np.full(len(links), side)})
    network.add_edges_from(
        (*link, {"kind": "predicted", "predicted": True, **attributes})
        for link, attributes in zip(links, _attributes(result.table, "source", "target"), strict=True)
    )
    nx.set_node_attributes(network, {node: node in ends for node in network}, "has_prediction")
    return network


def known_network(result: Record) -> nx.Graph:
    """The vertices and the edges that a result kept of its graph."""
    network = nx.DiGraph() if result.graph.get("directed") else nx.Graph()
    if "edges" in result.groups:
        edges = result.groups["edges"]
        _add_vertices(network, result, result.groups["vertices"])
        network.add_edges_from(
            (*edge, {"kind": "known", "predicted": False, **attributes})
            for edge, attributes in zip(links_of(result, edges), _attributes(edges, "source", "target"), strict=True)
        )
    return network


def links_of(result: Record, table: Columns) -> list[tuple[Hashable, Hashable]]:
    """The two nodes of each row."""
    sources, targets = _nodes(result, table["source"], "left"), _nodes(result, table["target"], "right")
    return list(zip(sources, targets, strict=True))


def check_graphml_size(links: int) -> None:
    if links > MOST_GRAPHML_LINKS:
        raise InputError(
            f"a .graphml file takes at most {MOST_GRAPHML_LINKS:,} predicted links. Ask for fewer with --top or "
            "--vertices, or write .csv or .parquet"
        )


def write_graphml(result: Record, path: Path) -> None:
    check_graphml_size(len(result))
    network = to_networkx(result)
    # Cytoscape shows the attribute `name`, and Gephi `label`.
    for _, attributes in network.nodes(data=True):
        attributes["name"] = attributes["label"]
    for *_, attributes in (*network.nodes(data=True), *network.edges(data=True)):
        attributes.update({name: _xml_value(x) for name, x in attributes.items() if not isinstance(x, int | float)})
    with path.open("wb") as file:
        nx.write_graphml_xml(nx.relabel_nodes(network, _xml_text), file, named_key_ids=True)


def _xml_value(value: object) -> str:
    return _xml_text(json_text(value) if isinstance(value, list) else value)


def _xml_text(value: object) -> str:
    """XML has no way to write most control characters, so those appear as Python would escape them."""
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], str(value))


def _nodes(result: Record, names: Array, sides: Array | str) -> list[Hashable]:
    """The two sides of a two-mode graph have separate names, so there a node is such as `left:1`."""
    if not result.graph.get("sides"):
        return names.tolist()
    return [f"{side}:{name}" for side, name in zip(np.broadcast_to(sides, len(names)), names.tolist(), strict=True)]


def _add_vertices(network: nx.Graph, result: Record, vertices: Columns) -> None:
    sides = vertices.get("side", "")
    more = _attributes(vertices, "vertex", "side")
    for row, (node, name) in enumerate(zip(_nodes(result, vertices["vertex"], sides), vertices["vertex"], strict=True)):
        network.add_node(node, label=str(name), **more[row])
        if result.graph.get("sides"):
            network.add_node(node, side=str(sides[row]), bipartite=int(sides[row] == "right"))


def _attributes(table: Columns, *left_out: str) -> list[dict[str, Any]]:
    """Each row's other cells, as Python's own numbers and text."""
    columns = {name: values.tolist() for name, values in table.items() if name not in left_out}
    return [{name: values[row] for name, values in columns.items()} for row in range(len(table[left_out[0]]))]

"""GraphML, GEXF and GML: graphs whose vertices and edges are records with attributes.

igraph and NetworkX alter names in these formats (`R&D`, long integers, an attribute called `id`) or refuse what Gephi
writes, so the records are taken from the XML parser, and GML's from its tokens.
"""

import html
import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from hpclp.base.errors import InputError, listing
from hpclp.inputs.edge_table import EdgeTable
from hpclp.inputs.options import Request
from hpclp.inputs.tables import of_graph, sides_of

Attributes = Mapping[str, Any]
"""A list or a series for each title."""


def read_graphml(data: bytes, request: Request) -> EdgeTable:
    root, graph = _xml_graph(data, request)
    if len(root.findall(".//{*}graph")) > 1 or graph.find("{*}hyperedge") is not None:
        raise InputError("it holds several or nested graphs, or hyperedges. Export one flat graph")
    keys = root.findall("{*}key")
    titles = {key.get("id"): key.get("attr.name", key.get("id", "")) for key in keys}

    def attributes(tag: str, elements: Sequence[ElementTree.Element]) -> Attributes:
        own = [key for key in keys if key.get("for", "all") in (tag, "all") and key.findtext("{*}default")]
        defaults = {titles[key.get("id")]: key.findtext("{*}default") for key in own}
        records = [{titles.get(item.get("key")): item.text for item in element} for element in elements]
        return _by_title([defaults | record for record in records] if defaults else records)

    nodes, edges = graph.findall("{*}node"), graph.findall("{*}edge")
    ids, about = [node.get("id") for node in nodes], attributes("node", nodes)
    # igraph and yEd number the vertices themselves, and Cytoscape gives them its SUIDs.
    are_automatic = ids in ([f"n{number}" for number in range(len(ids))], about.get("SUID"))
    labels = [about.get("name"), about.get("label")] if are_automatic else []
    default = "true" if graph.get("edgedefault") == "directed" else "false"
    is_arc = [edge.get("directed", default) == "true" for edge in edges]
    return _of_records(ids, labels, about, _with_ends(attributes("edge", edges), edges), is_arc, request)


def read_gexf(data: bytes, request: Request) -> EdgeTable:
    _, graph = _xml_graph(data, request)

    def attributes(tag: str, elements: Sequence[ElementTree.Element]) -> Attributes:
        declared = graph.findall(f"{{*}}attributes[@class='{tag}']/{{*}}attribute")
        titles = {attribute.get("id"): attribute.get("title") for attribute in declared}
        defaults = {attribute.get("title"): attribute.findtext("{*}default") for attribute in declared}
        return _by_title(
            [
                defaults
                | {title: value for spell in element.findall("{*}spells/*")[:1] for title, value in spell.items()}
                | element.attrib
                | {titles.get(item.get("for")): item.get("value") for item in element.iterfind("{*}attvalues/*")}
                for element in elements
            ]
        )

    nodes, edges = graph.findall(".//{*}node"), graph.findall(".//{*}edge")
    values = dict(attributes("edge", edges))
    if "weight" in values:  # Gephi leaves out the weights of 1.
        values["weight"] = [weight or "1" for weight in values["weight"]]
    is_arc = [edge.get("type", graph.get("defaultedgetype")) == "directed" for edge in edges]
    ids, labels = [node.get("id") for node in nodes], [node.get("label") for node in nodes]
    return _of_records(ids, [labels], attributes("node", nodes), _with_ends(values, edges), is_arc, request)


def read_gml(data: bytes, request: Request) -> EdgeTable:
    tokens = pl.Series([data.decode()]).str.extract_all(r'"[^"]*"|#[^\r\n]*|[\[\]]|[^\s\[\]]+').explode()
    tokens = tokens.filter(~tokens.str.starts_with("#"))
    depth = ((tokens == "[").cast(int) - (tokens == "]").cast(int)).cum_sum()
    # Without the closing brackets, keys and values take turns.
    items = pl.DataFrame({"token": tokens, "depth": depth}).filter(tokens != "]")
    keys, values = items.gather_every(2), items["token"].gather_every(2, 1)
    if depth[-1] or len(items) % 2 or not keys["token"].str.contains(r"^[^\[\"]").all():
        raise ValueError("a bracket, a quote or a value is missing")
    key, depth = keys["token"], keys["depth"]
    if ((depth == 0) & (key == "graph")).sum() != 1:
        raise ValueError("it must hold exactly one graph")
    pairs = pl.DataFrame({"key": key, "value": values.str.strip_chars('"'), "record": (depth == 1).cum_sum()})
    kind = key.set(depth != 1, None).fill_null(strategy="forward")

    def attributes(tag: str) -> Attributes:
        fields = pairs.filter((kind == tag) & (depth == 2) & (values != "["))
        table = fields.select(pl.col("record").unique(maintain_order=True))
        for (title,), column in fields.unique(["key", "record"], keep="first").group_by("key"):
            column = column.select("record", pl.col("value").alias(f" {title}"))
            table = table.join(column, "record", "left", maintain_order="left")
        return {title[1:]: _unescaped(table[title]) for title in sorted(table.columns[1:])}

    nodes, edges = {title: column.to_list() for title, column in attributes("node").items()}, attributes("edge")
    is_arc = np.full(len(edges.get("source", ())), (values.filter((depth == 1) & (key == "directed")) == "1").any())
    return _of_records(nodes.get("id", []), [nodes.get("label"), nodes.get("name")], nodes, edges, is_arc, request)


def _unescaped(text: pl.Series) -> pl.Series:
    """GML spells accents and quotes as entities."""
    escaped = text.filter(text.str.contains(r"&#?\w+;")).unique().to_list()
    return text.replace(escaped, list(map(unescape, escaped))) if escaped else text


def unescape(text: str) -> str:
    """Only whole entities are replaced, since `html.unescape` would also find one in `R&copy`."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)


def first_distinct(*candidates: Sequence[str | None] | None) -> pl.Series:
    """The first labels that name every vertex, and no two alike."""
    for labels in candidates:
        if labels is not None and len(set(labels) - {None, ""}) == len(labels):
            return pl.Series(labels, dtype=pl.String)
    raise InputError("its vertices do not have distinct ids")


def _xml_graph(data: bytes, request: Request) -> tuple[ElementTree.Element, ElementTree.Element]:
    # XML names its own encoding, which no longer holds once --encoding has made it UTF-8.
    parser = ElementTree.XMLParser(encoding="utf-8" if request.options.encoding else None)
    root = ElementTree.fromstring(data.lstrip(), parser)
    if (graph := root.find("{*}graph")) is None:
        raise ValueError("it has no <graph>")
    return root, graph


def _by_title(records: Sequence[Mapping[Any, Any]]) -> Attributes:
    titles = dict.fromkeys(title for record in records for title in record if title)
    return {title: [record.get(title) for record in records] for title in titles}


def _with_ends(attributes: Attributes, edges: Sequence[ElementTree.Element]) -> Attributes:
    return {**attributes, **{end: [edge.get(end) for edge in edges] for end in ("source", "target")}}


def _of_records(
    ids: Sequence[str | None],
    labels: Sequence[Any],
    nodes: Attributes,
    edges: Attributes,
    is_arc: Any,
    request: Request,
) -> EdgeTable:
    """The vertices get the first of `labels` that are distinct, or else their ids."""
    declared, names = first_distinct(ids), first_distinct(*labels, ids)
    table = pl.DataFrame({title: pl.Series(values, dtype=pl.String) for title, values in edges.items()})
    ends = [
        table.get_column(end, default=pl.Series([None] * len(table), dtype=pl.String)) for end in ("source", "target")
    ]
    others = pl.concat(ends).filter(~pl.concat(ends).is_in(declared.implode()).fill_null(False)).unique().sort()
    if len(others):
        if others.null_count() or not names.equals(declared):
            raise InputError(f"its edges name vertices that it does not declare: {listing(others.to_list(), 5)}")
        declared = names = pl.concat([declared, others])
    numbers = pl.int_range(len(declared), eager=True)
    pairs = np.column_stack([end.replace_strict(declared, numbers, return_dtype=pl.Int64).to_numpy() for end in ends])
    is_right = sides_of(nodes["bipartite"] + [None] * len(others) if "bipartite" in nodes else None, request)
    return of_arcs_and_edges(pairs, np.asarray(is_arc, bool), names, table.to_dict(), request, is_right)


def of_arcs_and_edges(
    pairs: Any, is_arc: Any, names: Any, attributes: Mapping[str, pl.Series], request: Request, is_right: Any = None
) -> EdgeTable:
    """A graph that marks each pair as directed or not. Among arcs, an undirected edge stands for two."""
    if is_arc.any() and not is_arc.all() and is_right is None and request.options.directed is not False:
        again = np.flatnonzero(~is_arc & (pairs[:, 0] != pairs[:, 1]))
        pairs = np.concatenate([pairs, pairs[again, ::-1]])
        attributes = {title: pl.concat([values, values[again]]) for title, values in attributes.items()}
    table = of_graph(pairs, names, attributes, request, is_right)
    return table.with_evidence(arcs="marked" if is_arc.any() else "none")

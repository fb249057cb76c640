"""Pairs, vertices and communities that refer to a graph's names. All of it is collective."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hpclp.base.arrays import VERTEX, Array, distinct
from hpclp.base.errors import InputError, listing
from hpclp.base.words import counted
from hpclp.graph.build import fingerprinted, renumbered
from hpclp.graph.components import by_falling_size
from hpclp.graph.graph import Graph
from hpclp.graph.names import UNKNOWN
from hpclp.inputs.listing import MEMBERSHIP, PAIR, VERTEX_ONLY, Listing, Request
from hpclp.inputs.names.columns import as_list
from hpclp.inputs.names.lookup import find_names
from hpclp.inputs.names.numbering import number_names
from hpclp.inputs.sources import listing_of
from hpclp.mpi.progress import warn

_OUR_COMMUNITIES = ("vertex", "community", "centrality", "leader")


def read_pairs(source: Any, graph: Graph, role: str, skip_unknown: bool = False) -> Array:
    """This rank's share of the pairs, in their order, as an (m, 2) array of vertices. `role` names them in errors."""
    return np.column_stack(_known(_side_rows(source, graph, PAIR), graph, role, skip_unknown))


def read_vertices(source: Any, graph: Graph, skip_unknown: bool = False) -> Array:
    """The listed vertices, sorted, on every rank."""
    (vertices,) = _known(_side_rows(source, graph, VERTEX_ONLY), graph, "--vertices", skip_unknown)
    return distinct(graph.ranks.concatenate(vertices))


def read_with_new_vertices(sources: Sequence[Any], graph: Graph) -> tuple[Graph, list[Array]]:
    """The graph with all the vertices that the sources name, and this rank's share of each source's pairs."""
    ranks = graph.ranks
    columns = [column for source in sources for column in _side_rows(source, graph, PAIR, True).columns]
    found = [find_names(graph.names, column) for column in columns]
    if ranks.max(int(any(UNKNOWN in column for column in found))):
        if not ranks.max(int(any((column != UNKNOWN).any() for column in found))):
            raise InputError(
                "the given pairs name no vertex of the graph, whose names are such as "
                f"{listing(graph.names.at(np.arange(min(graph.vertices, 3))).tolist())}. Name them alike in both"
            )
        # Only the names that are new are numbered as they were read, since "7" may stand for the graph's 7.
        new = [column[np.flatnonzero(hits == UNKNOWN)] for column, hits in zip(columns, found, strict=True)]
        names, (old, *added) = number_names(ranks, [graph.names.values[: graph.vertices * ranks.is_root], *new])
        old = ranks.concatenate(old)
        graph = fingerprinted(renumbered(graph, old, names))
        for at, hits in enumerate(found):
            found[at] = old[hits]
            found[at][hits == UNKNOWN] = added[at]
    return graph, [np.column_stack(ends).astype(VERTEX) for ends in zip(found[::2], found[1::2], strict=True)]


def read_labels(source: Any, graph: Graph, hides_edges: bool = False) -> Array:
    """The community of every vertex, on every rank, from `vertex community` rows. Other vertices' rows are ignored."""
    ranks = graph.ranks
    listed = _side_rows(source, graph, MEMBERSHIP)
    if hides_edges and listed.origin.all_titles == _OUR_COMMUNITIES:
        raise InputError(
            "--communities is a table that `hpclp communities` wrote, which does not say what graph it was computed "
            "on, so it may have seen the probe. Save the training graph's communities as .h5, or leave the option out"
        )
    names, communities = listed.columns
    rows = np.column_stack([find_names(graph.names, names), number_names(ranks, [communities])[1][0]])
    vertex, community = ranks.concatenate(rows[rows[:, 0] != UNKNOWN]).T
    label = np.full(graph.vertices, UNKNOWN)
    label[vertex] = community
    # The community of an isolated vertex has no effect on any score, so it may be left out.
    alone = np.flatnonzero((label == UNKNOWN) & graph.partition.whole(graph.degrees() == 0))
    label[alone] = label.max() + 1 + np.arange(len(alone))
    for culprits, fault in (
        (np.flatnonzero(label == UNKNOWN), "no community"),
        (distinct(vertex[label[vertex] != community]), "more than one community"),
    ):
        if len(culprits):
            raise InputError(f"--communities gives {fault} for {listing(graph.names.at(culprits).tolist())}")
    smallest = np.full(label.max() + 1, graph.vertices)
    np.minimum.at(smallest, label, np.arange(graph.vertices))
    return by_falling_size(smallest[label].astype(VERTEX), ranks.node)


def _side_rows(source: Any, graph: Graph, wanted: tuple[str, ...], adds_vertices: bool = False) -> Listing:
    rows = listing_of(source, graph.ranks, Request(wanted=wanted, graph=graph, adds_vertices=adds_vertices))
    columns = rows.columns if rows.kept is None else [column[np.flatnonzero(rows.kept)] for column in rows.columns]
    return Listing(tuple(ends if rows.names is None else rows.names[ends] for ends in columns), origin=rows.origin)


def _known(rows: Listing, graph: Graph, role: str, skip_unknown: bool) -> list[Array]:
    """The columns as vertices. Unknown names are refused all at once, or their rows are left out."""
    ranks = graph.ranks
    found = [find_names(graph.names, column) for column in rows.columns]
    if ranks.min(min(int(column.min(initial=0)) for column in found)) == UNKNOWN:
        missing = [column[np.flatnonzero(hits == UNKNOWN)] for column, hits in zip(rows.columns, found, strict=True)]
        unknown = as_list(number_names(ranks, missing)[0].values)
        message = f"{role} has {counted(len(unknown), 'name')} that the graph does not have: {listing(unknown)}"
        if not skip_unknown:
            raise InputError(f"{message}. Give --missing skip to go on without them")
        warn(ranks, f"{message}. They are left out.")
        complete = np.all([column != UNKNOWN for column in found], axis=0)
        found = [column[complete] for column in found]
    return [column.astype(VERTEX) for column in found]

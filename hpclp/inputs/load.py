"""From any source to a partitioned graph. Collective."""

from dataclasses import replace
from typing import Any

import numpy as np

from hpclp.base.errors import InputError, listing
from hpclp.graph.build import build_graph, on_vertices_of
from hpclp.graph.graph import Graph
from hpclp.graph.names import IntegerNames, TextNames
from hpclp.inputs.listing import ReadOptions, Request
from hpclp.inputs.names.numbering import number_names
from hpclp.inputs.sources import listing_of
from hpclp.inputs.tables.times import sortable_times
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import note, warn


def read_graph(source: Any, ranks: Ranks, options: ReadOptions, limit: int) -> Graph:
    """`limit` is the memory that a rank may use."""
    rows = listing_of(source, ranks, Request(options, limit=limit))
    if rows.names is None:
        names, (_, *ends) = number_names(ranks, [rows.vertices, *rows.columns])
    else:
        names = IntegerNames(rows.names) if isinstance(rows.names, np.ndarray) else TextNames(rows.names)
        ends = list(rows.columns)
    pairs, times, kept, origin = np.column_stack(ends), rows.times, rows.kept, rows.origin
    del rows, ends
    times = None if times is None else sortable_times(ranks, times)
    origin = replace(origin, read_with=origin.read_with | options.given())
    if kept is None:
        graph = build_graph(ranks, names, pairs, origin, columns={} if times is None else {"time": times})
    else:
        origin = replace(origin, filtered=ranks.sum(int(np.count_nonzero(~kept))))
        graph = build_graph(ranks, names, pairs[kept], origin, columns={} if times is None else {"time": times[kept]})
        graph = replace(graph, turned_down=on_vertices_of(graph, pairs[~kept]))
    if not graph.edges:
        cause = f": --where turns down all {origin.filtered:,} rows" if origin.filtered else ""
        raise InputError(f"{origin.name} has no edges{cause}")
    Budget.for_graph(limit, ranks, graph.vertices, 2 * graph.edges, names.size_beyond_integers)
    _note_changes(graph)
    if isinstance(names, TextNames) and ranks.is_root:
        _warn_of_stray_text(names, graph)
    return graph


def _note_changes(graph: Graph) -> None:
    origin = graph.origin
    changes = {
        "dropped the directions": origin.directed,
        "dropped the weights": origin.weighted,
        f"dropped {origin.loops:,} loop{'s' * (origin.loops > 1)}": origin.loops,
        f"merged {origin.repeats:,} repeated or reversed edge{'s' * (origin.repeats > 1)}": origin.repeats,
        f"left out {origin.filtered:,} row{'s' * (origin.filtered > 1)} by --where": origin.filtered,
    }
    if made := [change for change, is_made in changes.items() if is_made]:
        note(graph.ranks, f"{origin.name}: read as undirected and unweighted; {', '.join(made)}.")


def _warn_of_stray_text(names: TextNames, graph: Graph) -> None:
    """One subtotal or mistyped number makes all the names text, and is a vertex."""
    stray = names.values.filter(~names.values.str.contains(r"^-?[0-9]+$"))
    if 0 < len(stray) < len(names) / 4:
        warn(
            graph.ranks,
            f"{graph.origin.name}: the names are integers except for {listing(stray.to_list(), 3)}, so all are read "
            "as text. Remove or correct the rows that name no vertex.",
        )

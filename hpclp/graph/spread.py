"""Shares out a graph that one rank holds whole."""

from dataclasses import replace

from hpclp.graph.build import build_graph, on_vertices_of
from hpclp.graph.graph import Graph
from hpclp.mpi.communicator import Ranks


def spread(whole: Graph | None, ranks: Ranks) -> Graph:
    """Rank 0's graph, which lies on a world of its own, on all these ranks. Collective."""
    edges = times = turned_down = about = None
    if whole is not None and ranks.is_root:
        edges = whole.own_edges()
        if whole.times is not None:
            arcs = whole.arcs()
            times = whole.times[arcs[:, 0] < arcs[:, 1]]
        if whole.turned_down is not None:
            turned_down = whole.turned_down.own_edges()
        about = whole.names, whole.origin, times is not None, turned_down is not None
    names, origin, has_times, has_turned_down = ranks.broadcast(about)  # type: ignore[misc]
    graph = build_graph(ranks, names, ranks.scatter(edges), origin, ranks.scatter(times) if has_times else None)
    others = on_vertices_of(graph, ranks.scatter(turned_down)) if has_turned_down else None
    return replace(graph, origin=origin, turned_down=others)

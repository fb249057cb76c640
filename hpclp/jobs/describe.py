"""Describes a graph: its size and structure, and its communities. All is collective."""

from typing import Any

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import VERTEX, Columns, ratio
from hpclp.base.hashing import hashes, salt_for
from hpclp.community.centrality import search_from
from hpclp.graph.components import components, group_sizes
from hpclp.indices.training import Training, two_hop_paths
from hpclp.jobs.output import Emit, rows_per_piece

SAMPLED_SOURCES = 1024
# Paper 2's largest network has 5,022 vertices.
EXACT_DISTANCE_VERTICES = 2 * defaults.EXACT_CENTRALITY_VERTICES


def describe(training: Training) -> dict[str, Any]:
    """With directions, a degree counts the arcs in and out. Components, paths and triangles ignore directions."""
    graph, ranks, origin = training.graph, training.graph.ranks, training.graph.origin
    plain, degrees = training.drop_directions_and_weights(), graph.partition.whole(graph.degrees())
    sizes = group_sizes(components(plain), ranks.node)
    paths, triangles = two_hop_paths(plain), ranks.sum(int(training.count_triangles().sum(dtype=np.int64))) // 6
    of_kind: dict[str, Any] = {}
    if graph.space.sides:
        of_kind |= dict(zip(("left_vertices", "right_vertices"), graph.space.sides, strict=True))
    if graph.directed:
        longest = ranks.max(np.array([lists.rows.lengths().max(initial=0) for lists in graph.all_lists])).tolist()
        of_kind |= {"max_out_degree": longest[0], "max_in_degree": longest[1]}
        of_kind["reciprocity"] = 2 * (graph.edges - plain.edges) / graph.edges
    if graph.weighted:
        weights = graph.outgoing.columns["weight"]
        total = graph.partition.whole(graph.outgoing.weight_sums()).sum() / (1 if graph.directed else 2)
        of_kind["min_weight"], of_kind["mean_weight"] = ranks.min(weights.min(initial=np.inf)), total / graph.edges
        of_kind["max_weight"] = ranks.max(weights.max(initial=0))
    return {
        "graph": origin.name,
        "vertices": graph.vertices,
        "edges": graph.edges,
        "two_mode": bool(graph.space.left),
        "directed": graph.directed,
        "weighted": graph.weighted,
        **of_kind,
        "isolated_vertices": int(np.count_nonzero(degrees == 0)),
        "min_degree": int(degrees.min()),
        "median_degree": float(np.median(degrees)),
        "mean_degree": 2 * graph.edges / graph.vertices,
        "max_degree": int(degrees.max()),
        "components": len(sizes),
        "largest_component": int(sizes[0]),
        "two_hop_paths": int(paths),
        "triangles": triangles,
        "clustering": float(graph.partition.whole(training.find_clustering()).mean()),
        "transitivity": float(ratio(3 * triangles, paths)),
        "loops_dropped": origin.loops,
        "repeats_merged": origin.repeats,
        "rows_filtered": origin.filtered,
        "directions_dropped": origin.directed and not graph.directed,
        "weights_dropped": origin.weighted and not graph.weighted,
    }


def list_communities(training: Training, emit: Emit) -> None:
    """The community of each vertex, with its centrality and its leader."""
    graph, labels, leaders = training.graph, training.find_communities(), training.find_leaders()
    step = rows_per_piece(training.budget, 5)
    with graph.ranks.phase("write"):
        for start in range(0, graph.vertices, step):
            vertices = np.arange(start, min(start + step, graph.vertices) if graph.ranks.is_root else start)
            community = labels[vertices].astype(np.int64)
            emit(
                {
                    "vertex": graph.names.at(vertices),
                    **graph.space.side_column(vertices),
                    "community": community,
                    "centrality": leaders.centrality[community],
                    "leader": leaders.vertex[community] == vertices,
                }
            )


def community_summary(training: Training) -> Columns:
    """A row per community. It has no centralities if no index needed them."""
    graph, leaders = training.graph, training.leaders
    sizes = group_sizes(training.find_communities(), graph.ranks.node)
    summary = {"community": np.arange(len(sizes)), "size": sizes}
    if leaders is not None:
        summary |= {"centrality": leaders.centrality, "leader": graph.names.at(leaders.vertex)}
        summary |= graph.space.side_column(leaders.vertex)
    return summary


def topology(training: Training) -> dict[str, float]:
    """The features by which the papers describe their networks, which are plain graphs.

    Clustering is the mean over the vertices of degree 2 or more, and heterogeneity is ⟨k²⟩ / ⟨k⟩².
    """
    graph = training.graph
    degrees = graph.partition.whole(graph.degrees()).astype(np.int64)
    clustering = graph.partition.whole(training.find_clustering())[degrees > 1]
    # The moments of the degree at one end of an edge, and of the product over its two ends.
    first, second = (np.average(degrees**power, weights=degrees) for power in (1, 2))
    product = graph.ranks.sum(int(degrees[graph.arcs()].prod(axis=1).sum())) / (2 * graph.edges)
    return {
        "vertices": graph.vertices,
        "edges": graph.edges,
        "mean_degree": degrees.mean(),
        "clustering": float(ratio(clustering.sum(), len(clustering))),
        "mean_distance": _mean_distance(training),
        "assortativity": float(ratio(product - first**2, second - first**2)),
        "heterogeneity": first / degrees.mean(),
        "communities": int(training.find_communities().max()) + 1,
    }


def _mean_distance(training: Training) -> float:
    """Over the pairs that a path joins. In a large graph, over those that start at a sample of the vertices."""
    graph = training.graph
    sources = np.arange(graph.vertices, dtype=VERTEX)
    if graph.vertices > EXACT_DISTANCE_VERTICES:
        sources = sources[np.argsort(hashes(sources, salt_for(training.settings.seed, "distance")))[:SAMPLED_SOURCES]]
    component = components(graph)
    totals = search_from(graph, sources, np.arange(len(sources)), 0.0, training.budget)
    pairs = np.sum(np.bincount(component)[component[sources]] - 1)
    return float(ratio(graph.ranks.sum(int(totals[:, 0].sum())), pairs))

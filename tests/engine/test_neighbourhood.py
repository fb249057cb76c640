"""What a prediction keeps of its graph, against NetworkX."""

import networkx as nx
import numpy as np
import pytest

import hpclp
from hpclp.graph.build import build_graph
from hpclp.graph.names import IntegerNames
from hpclp.graph.origin import Origin
from hpclp.jobs import neighbourhood as module
from hpclp.jobs.neighbourhood import BestLinks, neighbourhood
from hpclp.mpi.communicator import ranks_of
from support import WORLD, matrix


def kept_of(graph, links, count):
    best = BestLinks(count)
    best.add(*np.array(links).T, -np.arange(len(links), dtype=float))
    groups = WORLD.bcast(neighbourhood(hpclp.read(matrix(graph)), None, best))
    edges = list(zip(groups["edges"]["source"], groups["edges"]["target"], strict=True))
    vertices = set(groups["vertices"]["vertex"])
    assert sorted(edges) == sorted(tuple(sorted(edge)) for edge in graph.subgraph(vertices).edges)
    return vertices, edges


@pytest.mark.parametrize("count", [1, 7, 500])
def test_the_best_links_do_not_depend_on_the_pieces(count, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK_ROWS", 16)
    scores, best = np.random.default_rng(count).integers(0, 9, 300).astype(float), BestLinks(count)
    for rows in np.split(np.arange(300), [0, 3, 100]):
        best.add(rows, rows + 1, scores[rows])
    assert best.pairs[:, 0].tolist() == sorted(range(300), key=lambda row: -scores[row])[:count]


def test_a_large_graph_keeps_the_ends_common_neighbours_and_every_edge_among_them():
    graph = nx.powerlaw_cluster_graph(600, 3, 0.7, seed=0)
    pairs = [(x, y) for x in range(20, 600, 17) for y in graph if x < y and y not in graph[x]]
    links = [pair for pair in pairs if nx.common_neighbors(graph, *pair)][::25][:20]
    vertices, _ = kept_of(graph, links, 20)
    assert len(vertices) == 20 * module.VERTICES_PER_LINK
    for link in links:
        common = nx.common_neighbors(graph, *link)
        assert vertices >= set(link)
        assert len(vertices & common) >= min(len(common), 2)
    assert vertices <= {near for link in links for end in link for near in (end, *graph[end])}
    assert kept_of(graph, links[:1], 100)[0] == {near for end in links[0] for near in (end, *graph[end])}


def test_a_dense_neighbourhood_is_cut_to_the_limit_of_edges():
    graph = nx.complete_graph(150)
    graph.remove_edge(70, 149)
    vertices, edges = kept_of(graph, [(70, 149)], 20)
    assert {70, 149} <= vertices
    assert 19 * module.EDGES_PER_LINK < len(edges) <= 20 * module.EDGES_PER_LINK


@pytest.mark.parametrize("size", [60, 700])
@pytest.mark.parametrize("kind", ["directed", "two-mode"])
def test_directions_sides_and_weights_are_kept(kind, size):
    left, ranks = size // 2 * (kind == "two-mode"), ranks_of()
    if left:
        expected = nx.bipartite.gnmk_random_graph(left, size - left, 4 * size, seed=0)
    else:
        expected = nx.gnm_random_graph(size, 4 * size, seed=0, directed=True)
    pairs = np.array(expected.edges)[ranks.share(expected.size())]
    names, columns = IntegerNames(np.arange(size)), {"weight": pairs @ [1, 0.001]}
    graph = build_graph(ranks, names, pairs, Origin(), directed=not left, left=left, columns=columns)
    links = hpclp.predict(graph, index="l3" if left else "cn", top=10)
    network = WORLD.bcast(links.to_networkx() if WORLD.rank == 0 else None)
    if left:
        assert all(side == ("left", "right")[int(node.split(":")[1]) >= left] for node, side in network.nodes("side"))
    network = nx.relabel_nodes(network, {node: int(label) for node, label in network.nodes("label")})
    known = {(x, y): edge["weight"] for x, y, edge in network.edges(data=True) if not edge["predicted"]}
    assert known == pytest.approx({(x, y): x + y / 1000 for x, y in expected.edges if x in network and y in network})
    for x, y, _ in filter(lambda edge: edge[2], network.edges(data="predicted")):
        assert set(nx.all_neighbors(expected, x)) | set(nx.all_neighbors(expected, y)) <= set(network)

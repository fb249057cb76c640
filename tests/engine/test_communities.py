import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import hpclp
import oracle
from hpclp.base import defaults
from hpclp.community import centrality, louvain
from support import assert_same_table, data_file, data_graph, edges, matrix, seeds, small_graph, table


def groups_of(found):
    return [set(found["vertex"][found["community"] == number]) for number in range(found["community"].max() + 1)]


@given(seeds)
def test_communities_are_connected_and_numbered_by_size(seed):
    graph = small_graph(seed)
    result = hpclp.communities(matrix(graph), seed=seed)
    groups = groups_of(table(result))
    assert all(nx.is_connected(graph.subgraph(group)) for group in groups)
    assert groups == sorted(groups, key=lambda group: (-len(group), min(group)))
    assert result.modularity == pytest.approx(nx.community.modularity(graph, groups))


@pytest.mark.parametrize("copied_up_to", [defaults.EXACT_CENTRALITY_VERTICES, 0], ids=["copied", "partitioned"])
@pytest.mark.parametrize("graph", [small_graph(1), nx.gnm_random_graph(150, 220, seed=2), nx.cycle_graph(70)])
def test_exact_centralities_and_leaders(graph, copied_up_to, monkeypatch):
    monkeypatch.setattr(defaults, "EXACT_CENTRALITY_VERTICES", copied_up_to)
    found = table(hpclp.communities(matrix(graph), pivots="all"))
    expected = oracle.community_centrality(graph, dict(enumerate(found["community"])))
    np.testing.assert_allclose(found["centrality"], [expected[number] for number in found["community"]], rtol=1e-9)
    structural = oracle.structural_centrality(graph)
    leaders = {min(group, key=lambda v: (-round(structural[v], 9), v)) for group in groups_of(found)}
    assert set(found["vertex"][found["leader"]]) == leaders


def test_more_shortest_paths_than_a_float_can_count():
    layers = np.arange(4 * 600).reshape(600, 4)
    chain = np.column_stack([np.repeat(layers[:-1], 4, axis=1).ravel(), np.tile(layers[1:], 4).ravel()])
    found = table(hpclp.communities(chain, pivots=8))
    assert np.isfinite(found["centrality"]).all()
    assert 600 < found["vertex"][np.argmax(found["centrality"])] < 1800


def test_modularity_is_that_of_serial_louvain():
    graph = nx.powerlaw_cluster_graph(3000, 5, 0.6, seed=0)
    serial = nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=0))
    assert hpclp.communities(edges(graph), pivots=1).modularity > 0.98 * serial


def test_louvain_ends_where_ties_could_cycle():
    pairs = [(0, 1), (0, 2), (0, 5), (0, 6), (1, 2), (1, 4), (2, 3), (2, 5), (2, 6), (3, 4)]
    assert all(hpclp.communities(pairs, seed=seed).modularity > 0 for seed in range(30))


def test_given_labels_replace_louvain():
    found = table(hpclp.communities(edges(nx.path_graph(5)), communities=[(0, 9), (1, 9), (2, 4), (3, 4), (4, 4)]))
    assert found["community"].tolist() == [1, 1, 0, 0, 0]
    with pytest.raises(hpclp.InputError, match="no community for 3, 4"):
        hpclp.communities(edges(nx.path_graph(5)), communities=[(0, 9), (1, 9), (2, 4)])


def test_pivots_estimate_the_centralities_of_the_power_grid():
    graph, degrees = hpclp.read(data_file("power.txt.gz")), dict(data_graph("power").degree)
    exact, estimate = (table(hpclp.communities(graph, pivots=pivots)) for pivots in ("all", 64))
    volume = [degrees[vertex] for vertex in exact["vertex"]]
    assert np.average(np.abs(estimate["centrality"] / exact["centrality"] - 1), weights=volume) < 0.08


def test_the_wide_weights_of_a_huge_graph_change_no_community(monkeypatch):
    graph = hpclp.read(edges(nx.powerlaw_cluster_graph(3000, 3, 0.4, seed=1)))
    narrow = louvain.louvain(graph, defaults.RHO, 0)
    monkeypatch.setattr(louvain, "_MOST_NARROW_WEIGHT", 0)
    np.testing.assert_array_equal(louvain.louvain(graph, defaults.RHO, 0), narrow)


def test_searching_a_map_one_pivot_at_a_time_changes_no_centrality(monkeypatch):
    parts = nx.hexagonal_lattice_graph(12, 14), nx.triangular_lattice_graph(9, 9), nx.star_graph(6), nx.path_graph(2)
    graph = hpclp.read(edges(nx.disjoint_union_all(parts)))
    one_at_a_time = table(hpclp.communities(graph, pivots=40))
    monkeypatch.setattr(defaults, "EXACT_CENTRALITY_VERTICES", 0)
    monkeypatch.setattr(centrality, "_MAP_BRANCHING", 0)
    graph = hpclp.read(edges(nx.disjoint_union_all(parts)))
    assert_same_table(table(hpclp.communities(graph, pivots=40)), one_at_a_time)

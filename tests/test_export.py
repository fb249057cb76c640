"""Predictions as a NetworkX graph and as GraphML."""

import networkx as nx
import numpy as np
import pytest

import hpclp

LARGE = nx.powerlaw_cluster_graph(900, 3, 0.6, seed=0)


def pairs_of(network, kind):
    return {frozenset((source, target)) for source, target, own in network.edges(data="kind") if own == kind}


def test_a_small_graph_is_exported_whole_with_scores_and_communities():
    links = hpclp.predict("karate", index="ra-cc", top=10, explain=True)
    network = links.to_networkx()
    assert pairs_of(network, "known") == set(map(frozenset, nx.karate_club_graph().edges))
    assert len(pairs_of(network, "predicted")) == 10
    for row in links.rows():
        assert network.edges[row["source"], row["target"]]["score"] == row["score"]
        assert network.nodes[row["target"]]["community"] == row["target_community"]
    assert {node for node, has in network.nodes(data="has_prediction") if has} == {*links["source"], *links["target"]}


@pytest.mark.parametrize("count", [{"top": 300}, {"per_vertex": 1}])
def test_graphml_has_every_link_and_all_known_edges_among_its_vertices(count, tmp_path, caplog):
    names = {0: "R&D <b>", 1: "SEPT2", 2: 'é "x"'}
    graph = nx.relabel_nodes(LARGE, lambda vertex: names.get(vertex, f"v{vertex}"))
    hpclp.predict(graph, index="ra", output=tmp_path / "links.graphml", **count)
    network, links = nx.read_graphml(tmp_path / "links.graphml"), hpclp.predict(graph, index="ra", **count)
    assert pairs_of(network, "predicted") == set(map(frozenset, zip(links["source"], links["target"], strict=True)))
    assert pairs_of(network, "known") == set(map(frozenset, graph.subgraph(network).edges))
    assert [network.nodes[name]["name"] for name in names.values()] == list(names.values())
    assert "not kept" not in caplog.text


def test_links_beyond_the_kept_neighbourhood_are_exported_and_counted(caplog):
    links = hpclp.predict(LARGE, index="ra", top=200, neighbourhood=2)
    assert len(links.groups["vertices"]["vertex"]) == 10
    assert len(pairs_of(links.to_networkx(), "predicted")) == 200
    assert "of the 200 predicted links were not kept" in caplog.text
    assert "edges" not in hpclp.predict("karate", index="ra", neighbourhood=0).groups


def test_the_report_draws_the_best_links_of_a_large_graph_with_true_edges():
    links = hpclp.predict(LARGE, index="ra", per_vertex=2)
    known, predicted, discs = hpclp.report(links).figures["graph"].axes[0].collections
    assert len(predicted.get_segments()) == 30
    # A link of `ra` has a common neighbour, so the known edges that are drawn close a triangle with it.
    drawn = nx.Graph([tuple(map(tuple, line)) for line in known.get_segments()])
    assert all(nx.common_neighbors(drawn, *map(tuple, line)) for line in predicted.get_segments())
    assert len(discs.get_offsets()) <= 4 * 30


def test_a_control_character_in_a_name_leaves_the_xml_valid(tmp_path):
    hpclp.predict(nx.path_graph(["a\x07", "b", "c"]), index="cn").save(tmp_path / "links.graphml")
    assert pairs_of(nx.read_graphml(tmp_path / "links.graphml"), "predicted") == {frozenset((r"a\x07", "c"))}


def test_only_a_prediction_of_moderate_size_is_exported(tmp_path):
    with pytest.raises(hpclp.InputError, match="only a result of `predict`"):
        hpclp.communities("karate").to_networkx()
    star = np.column_stack([np.zeros(500, int), np.arange(1, 501)])
    with pytest.raises(hpclp.InputError, match="at most 100,000"):
        hpclp.predict(star, index="cn", top=120_000, output=tmp_path / "links.graphml")
    assert not list(tmp_path.iterdir())


def prediction(links, edges, vertices, **kind):
    def ends(pairs):
        return dict(zip(("source", "target"), np.array(pairs).T, strict=True))

    about = {"name": "graph", "vertices": len(vertices["vertex"]), "edges": len(edges), **kind}
    table, groups = ends(links) | {"score": np.ones(len(links))}, {"vertices": vertices, "edges": ends(edges)}
    return hpclp.Result("predict", table, {"index": "l3"}, about, 1, {"total": 0}, 0, groups=groups)


def test_a_predicted_arc_stays_apart_from_its_known_reverse():
    links = prediction([(2, 1)], [(1, 2), (2, 3)], {"vertex": np.array([1, 2, 3])}, directed=True)
    assert set(links.to_networkx().edges(data="kind")) == {(1, 2, "known"), (2, 3, "known"), (2, 1, "predicted")}
    *_, predicted, head, _ = hpclp.report(links).figures["graph"].axes[0].collections
    ((source, target),) = predicted.get_segments()
    assert [*head.U, *head.V] == pytest.approx((target - source) / np.linalg.norm(target - source))


def test_left_1_is_not_right_1():
    vertices = {"vertex": np.array([1, 2, 1, 2]), "side": np.array(["left"] * 2 + ["right"] * 2, object)}
    links = prediction([(1, 2)], [(1, 1), (2, 1), (2, 2)], vertices, sides=[2, 2])
    network = links.to_networkx()
    assert nx.is_path(network, ["left:1", "right:1", "left:2", "right:2", "left:1"])
    assert pairs_of(network, "predicted") == {frozenset(("left:1", "right:2"))}
    assert [network.nodes["right:1"][name] for name in ("label", "side", "bipartite")] == ["1", "right", 1]
    *_, left, right = hpclp.report(links).figures["graph"].axes[0].collections
    assert len(left.get_offsets()) == len(right.get_offsets()) == 2

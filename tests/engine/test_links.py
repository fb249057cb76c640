import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hpclp
import oracle
from hpclp.engine import pruning, reducers
from hpclp.engine.pruning import Costs
from hpclp.engine.reducers import Top
from hpclp.indices import dense_family
from hpclp.jobs import links
from support import edges, hub_graph, matrix, seeds, small_graph, table

TWO_HOP = [*oracle.LOCAL, "ecn"]


def labels_of(graph):
    return dict(enumerate(table(hpclp.communities(matrix(graph)))["community"]))


def assert_rows(found, expected):
    np.testing.assert_array_equal(found["source"], expected[0])
    np.testing.assert_array_equal(found["target"], expected[1])
    np.testing.assert_allclose(found["score"], expected[2], rtol=1e-12)


def best_per_source(pairs, scores, count):
    sources, targets, scores = oracle.ranked(np.concatenate([pairs, pairs[:, ::-1]]), np.tile(scores, 2))
    order = np.argsort(sources, kind="stable")
    order = order[np.arange(len(order)) - np.searchsorted(sources[order], sources[order]) < count]
    return sources[order], targets[order], scores[order]


@settings(max_examples=8)
@given(seeds, st.sampled_from([0.0, 0.3, 0.7, 1.0]), st.sampled_from([None, 5]))
def test_scores_follow_the_definitions(seed, alpha, max_degree):
    graph = small_graph(seed)
    pairs = np.random.default_rng(seed).integers(len(graph), size=(150, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    found = table(hpclp.score(matrix(graph), pairs, index=TWO_HOP, alpha=alpha, delta=2.5, max_degree=max_degree))
    np.testing.assert_array_equal(np.column_stack([found["source"], found["target"]]), pairs)
    expected = oracle.Scores(graph, labels_of(graph), alpha, 2.5, max_degree or np.inf)
    for index in TWO_HOP:
        np.testing.assert_allclose(found[index], [expected(index, *pair) for pair in pairs], rtol=1e-9, err_msg=index)


@settings(max_examples=4)
@given(seeds, st.sampled_from([None, None, 150]))
def test_pruned_searches_equal_a_ranking_of_all_pairs(seed, max_degree):
    graph, rng = hub_graph(seed), np.random.default_rng(seed)
    loaded, pairs = hpclp.read(matrix(graph)), np.array(oracle.unlinked_pairs(graph))
    options = {"communities": list(labels_of(graph).items()), "max_degree": max_degree, "pivots": 4}
    scores = table(hpclp.score(loaded, pairs, index=TWO_HOP, **options))
    for index in TWO_HOP:
        top, each = int(rng.choice([1, 10, 300])), int(rng.choice([1, 3, 10]))
        expected = [column[:top] for column in oracle.ranked(pairs, scores[index])]
        assert_rows(table(hpclp.predict(loaded, index=index, top=top, **options)), expected)
        expected = best_per_source(pairs, scores[index], each)
        assert_rows(table(hpclp.predict(loaded, index=index, per_vertex=each, **options)), expected)


@pytest.mark.parametrize("index", ["cn", "ra-cc", "jaccard", "salton-w", "ecn"])
@pytest.mark.parametrize(
    "costs",
    [Costs(), Costs(slots_per_path=10**6), Costs(cached_slots=0, paths_to_reorder=0)],
    ids=["usual", "every slot", "out of the cache"],
)
def test_no_short_cut_changes_a_list_of_any_length(monkeypatch, index, costs):
    monkeypatch.setattr(pruning, "COSTS", costs)
    crowded, tiny = nx.barabasi_albert_graph(420, 12, seed=1), nx.lollipop_graph(3, 3)
    tiny.add_node(6)
    for graph in (crowded, tiny):
        loaded, pairs = hpclp.read(matrix(graph)), np.argwhere(np.triu(matrix(graph).toarray() == 0, 1))
        scores = table(hpclp.score(loaded, pairs, index=index, pivots=4))[index]
        for each in (2, 32, 33, 150, 1000):
            found = table(hpclp.predict(loaded, index=index, per_vertex=each, pivots=4))
            assert_rows(found, best_per_source(pairs, scores, each))
        found = table(hpclp.predict(loaded, index=index, top=10**6, pivots=4))
        assert_rows(found, oracle.ranked(pairs, scores))


@pytest.mark.parametrize("index", ["ra", "cn", "jaccard", "hpi-w", "ra-cc", "ecn"])
def test_an_estimated_threshold_loses_no_link(index):
    graph = nx.powerlaw_cluster_graph(900, 6, 0.4, seed=3)
    loaded, pairs = hpclp.read(edges(graph)), np.argwhere(np.triu(matrix(graph).toarray() == 0, 1))
    expected = oracle.ranked(pairs, table(hpclp.score(loaded, pairs, index=index, pivots=4))[index])
    for top in (5, 200):
        assert_rows(table(hpclp.predict(loaded, index=index, top=top, pivots=4)), [part[:top] for part in expected])


def test_a_star_is_pruned_to_its_first_leaves():
    star = hpclp.read(edges(nx.star_graph(50_000)))
    best = table(hpclp.predict(star, index="ra-cc", top=10))
    assert (best["source"].tolist(), best["target"].tolist()) == ([1] * 10, list(range(2, 12)))
    each = table(hpclp.predict(star, index="ra-cc", per_vertex=2))
    assert each["target"].tolist() == [2, 3, 1, 3] + [1, 2] * 49_998


def test_fewer_links_than_asked_for():
    found = table(hpclp.predict([(0, 1), (1, 2), (3, 4)], index="cn", top=10**12))
    assert_rows(found, ([0], [2], [1.0]))
    assert len(table(hpclp.predict([(0, 1), (2, 3)], per_vertex=3))["score"]) == 0


def test_listed_vertices_and_excluded_pairs():
    graph = small_graph(5)
    everything = table(hpclp.predict(matrix(graph), index="ra", per_vertex=100))
    rows = np.column_stack([everything["source"], everything["target"]])
    listed, banned = np.unique(rows[:, 0])[[1, 4]], rows[::3]
    allowed = np.isin(rows[:, 0], listed) & ~oracle.marked(rows.tolist(), banned)
    found = table(hpclp.predict(matrix(graph), index="ra", per_vertex=100, vertices=listed[::-1], exclude=banned))
    assert_rows(found, [column[allowed] for column in everything.values()])


@pytest.mark.parametrize(("pair", "message"), [((1, 1), "pairs 1 with itself"), ((0, 7), "does not have: 7")])
def test_a_bad_pair_is_named(pair, message):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.score([(0, 1), (1, 2)], [(0, 2), pair])


def test_info_agrees_with_networkx():
    graph = small_graph(8)
    found = {name: column[0] for name, column in table(hpclp.info(matrix(graph))).items()}
    assert (found["vertices"], found["edges"]) == (len(graph), graph.size())
    assert found["components"] == nx.number_connected_components(graph)
    assert found["triangles"] == sum(nx.triangles(graph).values()) // 3
    assert found["clustering"] == pytest.approx(nx.average_clustering(graph))
    assert found["transitivity"] == pytest.approx(nx.transitivity(graph))


def test_a_small_job_counts_few_triangles_and_gets_the_same_scores():
    graph = hpclp.read(edges(nx.powerlaw_cluster_graph(400, 4, 0.7, seed=2)))
    everything = table(hpclp.predict(graph, index="ecn", per_vertex=5))
    expected = [column[np.isin(everything["source"], [7, 300])] for column in everything.values()]
    assert_rows(table(hpclp.predict(graph, index="ecn", per_vertex=5, vertices=[7, 300])), expected)
    scores = table(hpclp.score(graph, np.column_stack(expected[:2]), index="ecn"))["ecn"]
    np.testing.assert_allclose(scores, expected[2], rtol=1e-12)


def test_a_threshold_that_was_estimated_too_high_is_retracted(monkeypatch):
    graph = hpclp.read(edges(nx.powerlaw_cluster_graph(900, 6, 0.4, seed=3)))
    expected = table(hpclp.predict(graph, index="ra", top=300))
    monkeypatch.setattr(Top, "for_sample", lambda top, share: Top(top._ranks, 1))
    assert_rows(table(hpclp.predict(graph, index="ra", top=300)), list(expected.values()))


def test_per_vertex_rows_outgrow_their_first_buffer(monkeypatch):
    expected = table(hpclp.predict("karate", index="act", per_vertex=9))
    monkeypatch.setattr(reducers, "_FIRST_CAPACITY", 5)
    monkeypatch.setattr(dense_family, "BATCH", 40)
    assert_rows(table(hpclp.predict("karate", index="act", per_vertex=9)), list(expected.values()))


def test_rows_reach_a_file_in_pieces(monkeypatch, folder):
    graph = nx.relabel_nodes(nx.powerlaw_cluster_graph(300, 3, 0.4, seed=3), "gene{}".format)
    expected = table(hpclp.predict(graph, index="ra", per_vertex=7))
    monkeypatch.setattr(links, "WRITTEN_ROWS", 200)
    output = folder.file("", "links.h5")
    hpclp.predict(graph, index="ra", per_vertex=7, output=output)
    assert_rows(hpclp.load(output), list(expected.values()))

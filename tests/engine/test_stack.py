"""`stack` as users meet it, and `predict --explain`. Few splits and trees keep these quick."""

from functools import partial

import networkx as nx
import numpy as np
import pytest
from mpi4py import MPI
from sklearn.metrics import average_precision_score, roc_auc_score

import hpclp
import oracle
from hpclp.evaluation import measure
from hpclp.indices.stack import plan, scorer, shortlist
from support import assert_same_table, edges, hide, matrix, table

CLUSTERED = nx.disjoint_union(nx.powerlaw_cluster_graph(150, 3, 0.6, seed=1), nx.grid_2d_graph(5, 5))


@pytest.fixture(autouse=True)
def small_model(monkeypatch):
    monkeypatch.setattr(plan, "_MOST_SPLITS", 2)
    monkeypatch.setattr(plan, "_MOST_TREES", 30)


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        request.getfixturevalue("as_on_a_large_graph")


@pytest.fixture
def as_on_a_large_graph(monkeypatch):
    monkeypatch.setattr(plan, "_WALK_WORK", 0)
    monkeypatch.setattr(shortlist, "EVERY_PAIR_UP_TO", 0)
    monkeypatch.setattr(shortlist, "_LEAST_OVERALL", 200)


def links_of(columns):
    return list(zip(columns["source"].tolist(), columns["target"].tolist(), strict=True))


def test_a_random_graph_cannot_be_predicted(size):
    """A model that had seen the probe in any way would tell it from the non-edges."""
    graph = edges(nx.gnm_random_graph(400, 5000, seed=3))
    found = table(hpclp.evaluate(graph, index="stack", holdout=0.2, auc=20_000, top=0))
    assert found["auc"][0] == pytest.approx(0.5, abs=0.03)  # three standard errors for 1,000 probe edges


def test_the_probe_leaves_no_trace_in_the_model(size):
    """The trees' gains depend on every feature of every example."""
    train, hidden = hide(CLUSTERED, 0.1, 0)
    graph, others = hpclp.read(matrix(train)), np.array(oracle.unlinked_pairs(train))[::50]

    def gains(result):
        return dict(zip(*(result.groups["importances"][name] for name in ("feature", "importance")), strict=True))

    expected = gains(hpclp.predict(graph, index="stack"))
    for probe in (hidden, others):
        found = gains(hpclp.evaluate(graph, probe=probe, index="stack", auc=100, top=0))
        assert found == pytest.approx(expected, rel=1e-12)


def test_it_learns_what_common_neighbours_miss(size):
    """In a two-mode network, linked vertices never share a neighbour."""
    chances = np.kron([[0, 1], [1, 0]], np.eye(4) * 0.8 + 0.01)
    graph = edges(nx.stochastic_block_model([25] * 8, chances.tolist(), seed=1))
    found = table(hpclp.evaluate(graph, index="stack,ra", holdout=0.1, one_mode=True))
    assert found["auc"][0] > 0.9 > 0.5 > found["auc"][1]
    assert found["precision"][0] > 0.15 > found["precision"][1]


def test_predict_and_evaluate_rank_by_the_scores():
    train, hidden = hide(CLUSTERED, 0.1, 0)
    graph, pairs = hpclp.read(matrix(train)), np.array(oracle.unlinked_pairs(train))
    both = table(hpclp.score(graph, np.concatenate([pairs, pairs[:, ::-1]]), index="stack"))["stack"]
    scores = both[: len(pairs)]
    np.testing.assert_array_equal(scores, both[len(pairs) :])
    assert 0 < scores.min() < scores.max() < 1

    sources, targets, best = oracle.ranked(pairs, scores)
    found = table(hpclp.predict(graph, index="stack", top=40, exclude=[(sources[0], targets[0])]))
    assert_same_table(found, {"source": sources[1:41], "target": targets[1:41], "score": best[1:41]})

    found = table(hpclp.predict(graph, index="stack", per_vertex=4, vertices=[7, 160]))
    expected = [np.sort(scores[(pairs == vertex).any(axis=1)])[:-5:-1] for vertex in (7, 160)]
    np.testing.assert_array_equal(found["score"], np.concatenate(expected))

    probe = nx.Graph(hidden.tolist())
    is_hidden = [probe.has_edge(*pair) for pair in pairs]
    found = table(hpclp.evaluate(graph, probe=hidden, index="stack", top=40))
    assert found["auc"][0] == pytest.approx(roc_auc_score(is_hidden, scores))
    assert found["average_precision"][0] == pytest.approx(average_precision_score(is_hidden, scores))
    assert found["precision"][0] == np.mean(
        [probe.has_edge(*pair) for pair in zip(sources[:40], targets[:40], strict=True)]
    )
    assert found["coverage"][0] == 1


def test_a_shortlist_is_what_the_cheap_indices_nominate(as_on_a_large_graph):
    train, hidden = hide(CLUSTERED, 0.1, 0)
    graph, probe = hpclp.read(matrix(train)), nx.Graph(hidden.tolist())

    def nominated(**how):
        lists = (table(hpclp.predict(graph, index=index, **how)) for index in ("ra", "cn", "ecn", "l3"))
        return np.array(sorted({link for columns in lists for link in links_of(columns)}))

    pairs = nominated(top=200)
    sources, targets, best = oracle.ranked(pairs, table(hpclp.score(graph, pairs, index="stack"))["stack"])
    found = table(hpclp.predict(graph, index="stack", top=30))
    assert_same_table(found, {"source": sources[:30], "target": targets[:30], "score": best[:30]})
    measured = table(hpclp.evaluate(graph, probe=hidden, index="stack", top=30))
    assert measured["precision"][0] == np.mean([probe.has_edge(*link) for link in links_of(found)])
    assert 0 < measured["coverage"][0] == sum(probe.has_edge(*pair) for pair in pairs) / len(hidden) < 1

    pairs = nominated(per_vertex=20, exclude=hidden)
    sources, _, best = oracle.ranked(pairs, table(hpclp.score(graph, pairs, index="stack"))["stack"])
    found = table(hpclp.predict(graph, index="stack", per_vertex=3, exclude=hidden))
    np.testing.assert_array_equal(
        found["score"], np.concatenate([best[sources == vertex][:3] for vertex in sorted(train)])
    )

    assert len(table(hpclp.predict(graph, index="stack", top=1000))["score"]) == 1000


@pytest.mark.parametrize(
    "job",
    [partial(hpclp.predict, per_vertex=3, explain=True), partial(hpclp.evaluate, holdout=0.1, per_vertex=5)],
    ids=["predict", "evaluate"],
)
def test_ranks_memory_and_order_leave_no_trace(job, size, tight_memory, monkeypatch):
    expected = job(edges(CLUSTERED), index="stack", comm=MPI.COMM_SELF)
    graph = hpclp.read(np.random.default_rng(0).permutation(edges(CLUSTERED))[:, ::-1])
    monkeypatch.setattr(scorer, "_held_bytes", lambda graph: 0)
    monkeypatch.setattr(scorer, "_LEAST_WORKING_BYTES", 0)
    found = job(graph, index="stack", memory=tight_memory(graph, 1_500_000))
    assert_same_table(table(found), expected.table)
    assert_same_table(found.groups["importances"], expected.groups["importances"])


@pytest.mark.parametrize("graph", [nx.path_graph(2), nx.path_graph(3), nx.complete_graph(5), nx.star_graph(6)], ids=str)
def test_tiny_graphs(graph):
    assert set(links_of(table(hpclp.predict(edges(graph), index="stack")))) == set(oracle.unlinked_pairs(graph))


def test_the_output_names_the_features_that_mattered():
    for result in (
        hpclp.predict(edges(CLUSTERED), index="stack"),
        hpclp.evaluate(edges(CLUSTERED), index="stack", folds=2),
    ):
        importances = result.groups["importances"]
        assert importances["importance"].sum() == pytest.approx(1)
        assert {"ra", "l3", "same community"} < set(importances["feature"])
        assert result.leading_features.startswith(importances["feature"][np.argmax(importances["importance"])])


def test_work_out_of_reach_is_refused(monkeypatch):
    with pytest.raises(hpclp.InputError, match="stack needs --memory"):
        hpclp.predict("karate", index="stack", memory="300M")
    monkeypatch.setattr(measure, "EXACT_WORK", 100)
    with pytest.raises(hpclp.InputError, match="each of 483 pairs"):
        hpclp.evaluate("karate", index="stack", top="mean")

"""A result depends on the graph and the seed. The ranks, the memory budget and the input's order leave no trace."""

from functools import partial

import networkx as nx
import numpy as np
import pytest
from mpi4py import MPI

import hpclp
from hpclp.api import call
from hpclp.base import defaults
from hpclp.community import louvain
from hpclp.engine import supersteps
from hpclp.evaluation import evaluate
from hpclp.indices import training
from hpclp.mpi import collectives
from support import assert_same_table, edges, table

CLUSTERED = edges(nx.disjoint_union(nx.powerlaw_cluster_graph(700, 4, 0.6, seed=1), nx.grid_2d_graph(12, 12)))
JOBS = {
    "communities": hpclp.communities,
    "top": partial(hpclp.predict, index="ra-cc", top=50),
    "per-vertex": partial(hpclp.predict, index="ecn", per_vertex=3),
    "score": partial(hpclp.score, pairs=CLUSTERED[::3], index="jaccard,ra-cc"),
    "folds": partial(hpclp.evaluate, index="cn,salton-w,ra-cc,ecn", folds=2, per_vertex=5),
    "sampled": partial(hpclp.evaluate, index="cn,ra-cc", holdout=0.1, auc=3000),
    "hard": partial(hpclp.evaluate, index="ra", keep_connected=True, negatives="degree"),
}


@pytest.fixture(autouse=True)
def as_on_a_large_graph(monkeypatch):
    monkeypatch.setattr(defaults, "EXACT_CENTRALITY_VERTICES", 0)
    monkeypatch.setattr(louvain, "_SMALL_LEVEL_ARCS", 200)


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_ranks_memory_and_order_leave_no_trace(job, tight_memory, monkeypatch):
    expected = job(CLUSTERED, comm=MPI.COMM_SELF).table
    graph = hpclp.read(np.random.default_rng(0).permutation(CLUSTERED)[:, ::-1])
    assert_same_table(table(job(graph)), expected)
    monkeypatch.setattr(collectives, "LARGEST_MESSAGE", 2048)
    assert_same_table(table(job(graph, memory=tight_memory(graph, 220_000))), expected)


def test_a_tight_budget_takes_more_rounds(tight_memory, monkeypatch):
    fetched, fetch = [], supersteps.exchange_neighbour_lists
    monkeypatch.setattr(
        supersteps, "exchange_neighbour_lists", lambda *arguments: fetched.append(1) or fetch(*arguments)
    )
    graph = hpclp.read(CLUSTERED)
    hpclp.predict(graph, index="ra", per_vertex=3)
    assert len(fetched) == 1
    hpclp.predict(graph, index="ra", per_vertex=3, memory=tight_memory(graph, 220_000))
    assert len(fetched) > 2


@pytest.mark.parametrize(
    "job",
    [
        hpclp.info,
        hpclp.communities,
        hpclp.predict,
        partial(hpclp.predict, per_vertex=1),
        partial(hpclp.evaluate, folds=2),
    ],
)
def test_more_ranks_than_vertices(job):
    assert_same_table(table(job([(0, 1), (1, 2)])), job([(0, 1), (1, 2)], comm=MPI.COMM_SELF).table)


def test_a_budget_too_small_is_refused_with_one_that_would_do():
    with pytest.raises(hpclp.InputError, match=r"Give --memory \d+M") as refusal:
        hpclp.predict("karate", memory="10M")
    enough = str(refusal.value).split("--memory ")[1].split()[0]
    assert len(table(hpclp.predict("karate", top=3, memory=enough))["score"]) == 3


@pytest.mark.parametrize("node_size", [1, 2])
def test_the_size_of_a_node_leaves_no_trace(node_size, tight_memory):
    graph = hpclp.read(CLUSTERED)
    for job in (JOBS["top"], JOBS["per-vertex"], JOBS["folds"]):
        found = job(graph, node_size=node_size, memory=tight_memory(graph, 220_000))
        assert_same_table(table(found), job(CLUSTERED, comm=MPI.COMM_SELF).table)
        assert found.parameters["node_size"] <= node_size


def test_the_splits_of_small_graphs_run_side_by_side(monkeypatch):
    graphs, options = {"a": CLUSTERED[:900], "b": "karate"}, {"index": "ra-cc,katz", "holdout": 0.2, "repeats": 3}
    expected, worlds, run = hpclp.evaluate(graphs, **options), [], evaluate._evaluate_split
    monkeypatch.setattr(evaluate, "_SMALL_EDGES", 1000)
    monkeypatch.setattr(
        evaluate, "_evaluate_split", lambda *task: worlds.append(task[0].whole.graph.ranks.size) or run(*task)
    )
    found = hpclp.evaluate(graphs, **options)
    assert_same_table(table(found), table(expected))
    assert_same_table(found.groups["splits"], expected.groups["splits"])
    assert set(worlds) == {1}
    assert len(worlds) <= -(-6 // MPI.COMM_WORLD.size)


def test_a_graph_keeps_its_communities_for_the_same_parameters(monkeypatch, tight_memory):
    runs, run = [], training.louvain
    monkeypatch.setattr(call, "_SHARE_FOR_STORE", 0.01)
    monkeypatch.setattr(training, "louvain", lambda *arguments: runs.append(arguments[1:]) or run(*arguments))
    graph, query = hpclp.read(CLUSTERED), partial(hpclp.predict, index="ra-cc", per_vertex=3, vertices=[5])
    first = table(query(graph))
    assert_same_table(table(query(graph)), first)
    assert len(runs) == 1
    assert_same_table(table(query(graph, seed=1, pivots=2)), table(query(CLUSTERED, seed=1, pivots=2)))
    assert_same_table(table(query(graph, memory=tight_memory(graph, 220_000))), first)
    assert runs == [(0.01, 0), (0.01, 1), (0.01, 1), (0.01, 0)]

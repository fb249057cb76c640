"""The pieces of `stack`, each against an independent answer."""

import networkx as nx
import numpy as np
import pytest
from mpi4py import MPI

import hpclp
from hpclp.indices.stack import trees, vertices
from hpclp.indices.stack.examples import FOLDS, Rates, draw_examples
from hpclp.indices.stack.features import Features
from hpclp.indices.training import Settings, Training
from hpclp.mpi.memory import Budget
from support import matrix, small_graph


def read(graph):
    return hpclp.read(matrix(graph), comm=MPI.COMM_SELF)


def test_the_kernel_applies_trees_as_lightgbm_does():
    rng = np.random.default_rng(0)
    rows = np.column_stack(
        [rng.normal(size=(6000, 3)), rng.poisson(1, 6000), 1 + rng.integers(4, size=6000) * 2.0**-23]
    )
    labels = rows[:, 0] * rows[:, 1] + rows[:, 3] + (rows[:, 4] - 1) * 2**22 > rng.normal(2, size=6000)
    rows = rows.astype(np.float32)
    booster = trees.boost(rows[:5000], labels[:5000], trees=40, seed=0)
    np.testing.assert_allclose(
        trees.Trees.of(booster).log_odds(rows.T.copy()), booster.predict(rows, raw_score=True), atol=1e-12
    )


def test_features_follow_their_definitions(monkeypatch):
    monkeypatch.setattr(vertices, "_CORE_ROUNDS", 30)
    monkeypatch.setattr(vertices, "_PAGERANK_STEPS", 100)
    graph = nx.disjoint_union(nx.powerlaw_cluster_graph(70, 3, 0.5, seed=0), nx.path_graph(4))
    training = Training(read(graph), Settings(), Budget(2**30, 2**30))
    pairs = np.array([(x, y) for x in graph for y in graph if graph.degree[x] < graph.degree[y]])
    (found,) = Features(training, walk_steps=100).in_batches(pairs)
    adjacency, (x, y) = matrix(graph).toarray().astype(float), pairs.T
    degrees = adjacency.sum(axis=1)
    step, (values, vectors) = adjacency / degrees[:, None], np.linalg.eigh(adjacency)
    leading = np.argsort(-np.abs(values))[:8]
    at_home = training.labels[:, None] == training.labels
    pagerank = np.linalg.inv(np.eye(len(graph)) - 0.85 * step)
    for name, expected in {
        "walk of 4": (np.linalg.matrix_power(step, 4) / degrees)[x, y],
        "personalised pagerank 0.85": (pagerank / degrees)[x, y],
        "adjacency of rank 8": (vectors[:, leading] * values[leading] @ vectors[:, leading].T)[x, y],
        "same component": (x < 70) == (y < 70),
        "smaller end: core number": np.array(list(nx.core_number(graph).values()))[x],
        "larger end: pagerank per link": (0.15 * pagerank.sum(axis=0) / degrees)[y],
        "larger end: mean neighbour degree": (step @ degrees)[y],
        "smaller end: share in other's community": (step @ at_home)[x, y],
    }.items():
        np.testing.assert_allclose(found[name], expected, atol=1e-2 if "rank 8" in name else 1e-5, err_msg=name)

    lazy = np.linalg.matrix_power((np.eye(len(graph)) + step) / 2, 3) / np.sqrt(degrees)
    lazy /= np.linalg.norm(lazy, axis=1, keepdims=True)
    assert np.abs(found["diffusion over 3 steps"] - (lazy @ lazy.T)[x, y]).mean() < 32**-0.5


def test_inner_splits_hide_each_edge_once_and_draw_non_edges_at_their_rates():
    graph = small_graph(2)
    loaded, rates, hidden = read(graph), Rates(hidden=1, uniform=20, by_pa=3, by_ra=200), []
    for number in range(FOLDS):
        examples = draw_examples(loaded, rates, 0, number)
        inner = nx.empty_graph(len(graph))
        inner.add_edges_from(examples.graph.own_edges().tolist())
        hidden += map(tuple, examples.pairs[examples.is_hidden].tolist())
        assert not any(inner.has_edge(*pair) for pair in examples.pairs.tolist())

    assert sorted(hidden) == sorted(tuple(sorted(edge)) for edge in graph.edges)
    pairs, counts = np.unique(examples.pairs[~examples.is_hidden], axis=0, return_counts=True)
    assert len(pairs) == loaded.non_edges
    pa, ra = (
        np.array([score for *_, score in index(inner, pairs.tolist())])
        for index in (nx.preferential_attachment, nx.resource_allocation_index)
    )
    expected = rates.prior_odds(pa, ra)
    assert counts.sum() == pytest.approx(expected.sum(), rel=0.02)
    assert np.abs((counts - expected) / np.sqrt(expected)).max() < 4.5

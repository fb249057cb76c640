"""The pieces of `stack`, each against an independent answer."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from mpi4py import MPI
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import hpclp
from hpclp.indices.stack import features
from hpclp.indices.stack.examples import FOLDS, Rates, draw_examples
from hpclp.indices.stack.features import Features
from hpclp.indices.stack.networks import Networks
from hpclp.indices.stack.similarity import Similarity
from hpclp.indices.training import Settings, Training
from hpclp.inputs.attributes import AttributeTable
from hpclp.mpi.memory import Budget
from support import matrix, small_graph


def read(graph):
    return hpclp.read(matrix(graph), comm=MPI.COMM_SELF)


def test_networks_find_the_chances_behind_a_biased_sample():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(80_000, 3)), rng.poisson(2, 80_000), np.ones(80_000)]).astype(np.float32)
    log_odds = np.abs(rows[:, 0]) - rows[:, 3] / 2 - 1
    rows[::5, 1] = np.nan
    labels, rates = rng.logistic(size=len(rows)) < log_odds, np.where(rows[:, 2] > 0, 1, 0.2)
    drawn = labels | (rng.random(len(rows)) < rates)
    networks = Networks.fit(rows[drawn], labels[drawn], np.log(rates[drawn]), count=2, seed=0)
    columns = rows[:1001].T.copy()
    found, sizes = networks.log_odds(columns), np.abs(networks.effects(columns)).mean(axis=1)
    assert np.abs(found - log_odds[:1001]).mean() < 0.2
    assert min(sizes[[0, 3]]) > 3 * max(sizes[[1, 2]]) and sizes[4] == 0

    inputs = networks.scales.inputs(columns).T.astype(float)
    outputs = [np.maximum(np.maximum(inputs @ w[:-33], 0) @ w[-33:-1], 0) @ w[-1] for w in networks.weights]
    np.testing.assert_allclose(found, np.mean(outputs, axis=0) + networks.intercept, atol=1e-5)
    assert np.std(found - networks.effects(columns).sum(axis=0)) < 0.05
    np.testing.assert_array_equal(networks.log_odds(columns[:, 3:].copy()), found[3:])


def test_features_follow_their_definitions(monkeypatch):
    monkeypatch.setattr(features, "_CORE_ROUNDS", 30)
    monkeypatch.setattr(features, "_PAGERANK_STEPS", 100)
    graph = nx.disjoint_union(nx.powerlaw_cluster_graph(70, 3, 0.5, seed=0), nx.path_graph(4))
    training = Training(read(graph), Settings(), Budget(2**30, 2**30))
    pairs = np.array([(x, y) for x in graph for y in graph if graph.degree[x] < graph.degree[y]])
    (found,) = Features(training, walk_steps=100).in_batches(pairs)
    adjacency, (x, y) = matrix(graph).toarray().astype(float), pairs.T
    degrees = adjacency.sum(axis=1)
    step, (values, vectors) = adjacency / degrees[:, None], np.linalg.eigh(adjacency)
    leading = np.argsort(-np.abs(values))[:8]
    at_home = np.mean([labels[:, None] == labels for labels in features._partitions(training, 8)], axis=0)
    common, by_degree = adjacency @ adjacency, adjacency @ step
    jaccard = common / np.maximum(degrees[:, None] + degrees - 1 - common, 1)
    cosine = by_degree / np.sqrt(np.outer(np.diag(by_degree), np.diag(by_degree)))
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
        "smaller end: mean jaccard with other's neighbours": (jaccard @ step.T)[x, y],
        "larger end: greatest cosine with other's neighbours": (cosine[y] * adjacency[x]).max(axis=1),
    }.items():
        np.testing.assert_allclose(found[name], expected, atol=1e-2 if "rank 8" in name else 1e-5, err_msg=name)

    lazy = np.linalg.matrix_power((np.eye(len(graph)) + step) / 2, 3) / np.sqrt(degrees)
    lazy /= np.linalg.norm(lazy, axis=1, keepdims=True)
    assert np.abs(found["diffusion over 3 steps"] - (lazy @ lazy.T)[x, y]).mean() < 32**-0.5


def features_of(graph, pairs, attributes=None, walk_steps=0):
    training = Training(features.in_own_units(graph), Settings(), Budget(2**30, 2**30))
    similarity = attributes and Similarity(graph, attributes, 0, training.budget)
    (found,) = Features(training, walk_steps, similarity).in_batches(pairs)
    return found


def attributes_of(source, graph):
    rows = AttributeTable(source, graph, 2**30)
    return rows.of_vertices(rows.with_its_vertices(graph))


def assert_close(found, expected, pairs, atol=1e-5):
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values[tuple(pairs.T)], rtol=1e-4, atol=atol, err_msg=name)


def test_features_of_directions_weights_and_times():
    rng = np.random.default_rng(0)
    arcs = rng.permutation(np.array(nx.gnp_random_graph(30, 0.2, seed=0, directed=True).edges))
    weights, order, pairs = rng.integers(1, 4, len(arcs)), np.arange(len(arcs)), np.argwhere(np.eye(30) == 0)
    rows = pl.DataFrame({"source": arcs[:, 0], "target": arcs[:, 1], "w": 7.0 * weights, "t": order**2})
    found = features_of(hpclp.read(rows, directed=True, weight="w", time="t", comm=MPI.COMM_SELF), pairs, None, 3)
    a, weighted, recent = np.zeros((3, 30, 30))
    a[tuple(arcs.T)], weighted[tuple(arcs.T)] = 1, weights / np.median(weights)
    recent[tuple(arcs.T)] = 2.0 ** (-4 * order[::-1] / len(arcs))
    strengths = (weighted + weighted.T).sum(axis=1)
    expected = {
        "weighted walk of 3": np.linalg.matrix_power((weighted + weighted.T) / strengths[:, None], 3) / strengths,
        "reverse arc": a.T,
        "cn by motif path": a @ a,
        "cn by motif out": a @ a.T,
        "cn by motif in": a.T @ a,
        "cn of the reverse path": (a @ a).T,
        "target: in-degree": np.ones((30, 30)) @ a,
        "weighted cn": (weighted + weighted.T) @ (weighted + weighted.T),
        "cn decayed slowly": (recent + recent.T) @ (recent + recent.T),
        "source: rows out decayed slowly": recent @ np.ones((30, 30)),
    }
    assert_close(found, expected, pairs)


def test_features_of_two_sides():
    chances = np.kron(np.eye(4) * 0.7 + 0.05, np.ones((12, 15)))
    links = np.random.default_rng(0).random(chances.shape) < chances
    pairs = np.argwhere(~links)
    found = features_of(hpclp.read(np.argwhere(links), two_mode=True, comm=MPI.COMM_SELF), pairs + np.array([0, 48]))
    left, right = links.sum(axis=1)[:, None], links.sum(axis=0)
    normalised = links / np.sqrt(left * right)
    u, values, v = np.linalg.svd(normalised)
    expected = {
        "three hops over both degrees": links / right @ (links / left).T @ links,
        "three hops per right end": links @ normalised.T @ normalised,
        "reconstruction of rank 4": u[:, :4] * values[:4] @ v[:4],
    }
    assert_close(found, expected, pairs, atol=1e-4)


def test_features_of_terms():
    graph, rng = small_graph(2), np.random.default_rng(0)
    has = rng.random((len(graph), 12)) < 0.4
    has[:, 0] = True
    loaded, pairs = read(graph), np.argwhere(np.triu(np.ones((len(graph), len(graph))), 1))
    found = features_of(loaded, pairs, attributes_of(dict(zip("vt", np.nonzero(has), strict=True)), loaded))
    vectors = TfidfTransformer().fit_transform(has).toarray()
    factors = 1 / np.sqrt(matrix(graph).sum(axis=1) + 1)
    around = normalize(factors[:, None] * matrix(graph).toarray() * factors @ vectors)
    expected = {
        "similarity": vectors @ vectors.T,
        "topics of neighbours": around @ around.T,
        "topics against those of neighbours, higher": np.maximum(vectors @ around.T, around @ vectors.T),
    }
    assert_close(found, expected, pairs)


@pytest.mark.parametrize(
    "text",
    [
        "vertex,age,club\na,1.5,x\nb,NA,x\nc,3,\nnew,4,y\n",
        '\ufeffname;club;age\r\nnew;y;4\r\nc;;3\r\n"b";x;\r\na;x;1,5\r\n',
        "# people\nage\tvertex\tclub\n1.5\ta\tx\n\tb\tx\n3\tc\n4\tnew\ty\n",
    ],
)
def test_a_table_of_attributes_is_read_as_saved(text, tmp_path):
    graph = hpclp.read([("a", "b"), ("b", "c"), ("c", "d")], comm=MPI.COMM_SELF)
    (tmp_path / "table.txt").write_text(text)
    found = attributes_of(tmp_path / "table.txt", graph)
    assert found.kinds == {"age": "numbers", "club": "categories"}
    np.testing.assert_array_equal(found.numbers["age"], [1.5, np.nan, 3, np.nan, 4])
    a, b, c, d, new = found.categories["club"]
    assert a == b != new != c == d == 0
    frame = pd.DataFrame({"age": [1.5, None, 3, 4], "club": ["x", "x", None, "y"]}, index=["a", "b", "c", "new"])
    assert attributes_of(frame, graph).fingerprint == found.fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("vertex\n0\n", "at least one more column"),
        ("id,age\nx,1\n", "names no vertex"),
        ("id,age,club\n0,1,x\n0,2,y\n", "has several rows"),
        ("id,age\n0,1\n1,2,3\n2,4\n", "more fields than the header"),
        ("id,age,age\n0,1,2\n", "two columns have the title"),
        ("0 red\n1 red green\n", "differ in length"),
    ],
)
def test_unclear_attributes_are_refused(text, message, tmp_path):
    (tmp_path / "table.txt").write_text(text)
    with pytest.raises(hpclp.InputError, match=f"--attributes.*{message}"):
        attributes_of(tmp_path / "table.txt", read(nx.path_graph(4)))


@pytest.mark.parametrize("kind", [{}, {"directed": True}, {"two_mode": True}], ids=str)
def test_inner_splits_hide_each_edge_once_and_draw_non_edges_at_their_rates(kind):
    graph = hpclp.read(np.array(nx.gnp_random_graph(40, 0.1, 1, directed=True).edges), comm=MPI.COMM_SELF, **kind)
    attributes = None if "two_mode" in kind else attributes_of({"v": range(40), "age": np.arange(40) ** 2}, graph)
    similarity = attributes and Similarity(graph, attributes, 0, Budget(2**30, 2**30))
    rates, hidden = Rates.for_graph(graph, 20_000, similarity), []
    for number in range(FOLDS):
        examples = draw_examples(graph, rates if number == FOLDS - 1 else Rates(1, 1, {}), 0, number, FOLDS, similarity)
        hidden += examples.pairs[examples.is_hidden].tolist()
        assert not examples.graph.has_edges(examples.pairs).any()

    assert sorted(hidden) == graph.own_edges().tolist()
    pairs, counts = np.unique(examples.pairs[~examples.is_hidden], axis=0, return_counts=True)
    assert len(pairs) == graph.non_edges
    expected = rates.prior_odds(features_of(examples.graph, pairs, attributes))
    assert counts.sum() == pytest.approx(expected.sum(), rel=0.02)
    assert np.abs((counts - expected) / np.sqrt(expected)).max() < 4.5


def test_an_inner_split_by_time_knows_nothing_of_what_follows():
    pairs = np.random.default_rng(0).permutation(np.array(nx.gnm_random_graph(30, 200, seed=0).edges))
    rows = pl.DataFrame({"source": pairs[:, 0], "target": pairs[:, 1], "t": np.arange(200)})
    graph = features.in_own_units(hpclp.read(rows, time="t", comm=MPI.COMM_SELF))
    examples = draw_examples(graph, Rates(1, 1, {}), 0, 0, 1)
    assert examples.graph.own_edges().tolist() == sorted(np.sort(pairs[:180]).tolist())
    assert examples.pairs[examples.is_hidden].tolist() == sorted(np.sort(pairs[180:]).tolist())

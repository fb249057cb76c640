"""`--explain`, against paths that are enumerated one by one."""

import itertools
import json

import networkx as nx
import numpy as np
import polars as pl
import pytest

import hpclp
from hpclp.base.list_column import ListColumn
from hpclp.indices.degree import DegreeScorer
from hpclp.jobs import explain
from support import WORLD, assert_same_table, edges, hub_graph, matrix, table


def random_arcs(directed, weighted, size=30):
    """The matrix of weights, and the graph that hpclp reads from it."""
    rng = np.random.default_rng(5)
    w = (rng.random((size, size)) < 0.15) * (rng.choice([0.5, 1, 3.7], (size, size)) if weighted else 1.0)
    np.fill_diagonal(w, 0)
    w = w if directed else np.triu(w) + np.triu(w).T
    graph = nx.from_numpy_array(w, create_using=nx.DiGraph if directed else nx.Graph)
    return w, hpclp.read(graph, weight="weight" if weighted else None)


def links_of(found):
    return list(zip(found["source"].tolist(), found["target"].tolist(), strict=True))


def assert_paths(found, first, middle, last):
    """The three matrices have the weight of each hop."""
    assert len(found["paths"])
    for (x, y), count, strongest in zip(links_of(found), found["paths"], found["strongest_paths"], strict=True):
        weights = first[x][:, None] * middle * last[:, y]
        inner = np.argwhere(weights)
        assert count == len(inner)
        assert strongest == inner[np.argsort(-weights[*inner.T].round(9), kind="stable")[:5]].tolist()


@pytest.mark.parametrize("motif", ["any", "path", "out", "in"])
def test_the_common_neighbours_are_those_of_the_motif(motif):
    w, graph = random_arcs(directed=True, weighted=False)
    first, last = {"any": (w + w.T, w + w.T), "path": (w, w), "out": (w, w.T), "in": (w.T, w)}[motif]
    found = table(hpclp.predict(graph, index="cn", motif=motif, per_vertex=3, explain=True))
    expected = [np.flatnonzero(first[x] * last[:, y]).tolist() for x, y in links_of(found)]
    assert found["common_neighbours"].tolist() == expected
    assert found["common"].tolist() == found["score"].tolist()


def test_neighbours_that_add_nothing_are_not_listed():
    pairs, karate = list(itertools.combinations(range(34), 2)), nx.karate_club_graph()
    found = table(hpclp.score("karate", pairs, index="cn-w,cn,ecn", max_degree=12, explain=True))
    label = table(hpclp.communities("karate"))["community"]
    common = [sorted(z for z in nx.common_neighbors(karate, x, y) if karate.degree(z) <= 12) for x, y in pairs]
    intra = [[z for z in zs if label[x] == label[z] == label[y]] for (x, y), zs in zip(pairs, common, strict=True)]
    assert found["cn_common_neighbours"].tolist() == found["ecn_common_neighbours"].tolist() == common
    assert found["cn-w_common_neighbours"].tolist() == intra != common
    assert found["cn-w_common"].tolist() == found["cn-w"].tolist()
    assert found["target_community"].tolist() == label[found["target"]].tolist()


@pytest.mark.parametrize(("directed", "weighted"), [(False, False), (False, True), (True, False), (True, True)])
def test_the_strongest_paths_of_l3_and_lp(directed, weighted):
    w, graph = random_arcs(directed, weighted)
    into, out = (1 / np.sqrt(np.maximum(w.sum(axis), 1e-9)) for axis in (0, 1))
    assert_paths(table(hpclp.predict(graph, index="l3", top=60, explain=True)), w * into, w.T * out, w)
    for index in ("lp", "katz"):
        found = table(hpclp.score(graph, list(itertools.permutations(range(9), 2)), index=index, explain=True))
        assert_paths(found, w, w, w)
        assert found["common_neighbours"].tolist() == [
            np.flatnonzero(w[x] * w[:, y]).tolist() for x, y in links_of(found)
        ]


def test_hubs_under_a_tight_budget(tight_memory):
    hubs = hub_graph(1)
    graph, w = hpclp.read(matrix(hubs)), matrix(hubs).toarray()
    found = table(hpclp.predict(graph, index="l3", per_vertex=1, explain=True, memory=tight_memory(graph, 150_000)))
    discount = 1 / np.sqrt(np.maximum(w.sum(0), 1))
    assert_paths(found, w * discount, w * discount, w)
    assert found["common_neighbours"].tolist() == [sorted(nx.common_neighbors(hubs, *link)) for link in links_of(found)]


@pytest.mark.parametrize("index", ["l3", "pa"])
def test_a_path_across_two_sides_names_each_vertex_on_its_own_side(index):
    graph = hpclp.read([("a", "b"), ("c", "b"), ("c", "a")], two_mode=True)
    found = table(hpclp.predict(graph, index=index, per_vertex=1, side="right", explain=True))
    assert (links_of(found), found["strongest_paths"].tolist()) == ([("a", "a")], [[["b", "c"]]])
    assert "common" not in found


def test_pa_is_the_product_of_the_degrees_that_it_shows():
    found = table(hpclp.predict(random_arcs(True, True)[1], index="pa", top=20, explain=True))
    np.testing.assert_allclose(found["source_degree"] * found["target_degree"], found["score"])


def test_a_family_adds_lists_of_its_own(monkeypatch):
    words = np.array(["even", "odd"], object)
    monkeypatch.setattr(DegreeScorer, "explain", lambda _, pairs: {"parity": ListColumn.of_rows(words[pairs % 2])})
    found = table(hpclp.score("karate", [(0, 2), (1, 2)], index="pa", explain=True))
    assert found["parity"].tolist() == [["even", "even"], ["odd", "even"]]


@pytest.mark.parametrize("name", [lambda number: -number, '=é, "{}"'.format], ids=["integers", "text"])
def test_the_lists_come_back_from_every_format(name, folder, monkeypatch):
    graph = hpclp.read(nx.relabel_nodes(nx.disjoint_union(nx.karate_club_graph(), nx.path_graph(4)), name))
    result = hpclp.predict(graph, index="lp", per_vertex=2, explain=True)
    expected = table(result)
    assert [] in expected["common_neighbours"].tolist() and [] in expected["strongest_paths"].tolist()
    monkeypatch.setattr(explain, "rows_per_piece", lambda *_: 900)
    for suffix, is_streamed in itertools.product((".h5", ".parquet", ".csv"), (True, False)):
        file = folder.file("", f"links-{is_streamed}{suffix}")
        if is_streamed:
            hpclp.predict(graph, index="lp", per_vertex=2, explain=True, output=file)
        else:
            result.save(file)
        WORLD.barrier()
        if suffix == ".h5":
            assert_same_table(hpclp.load(file).table, expected)
            continue
        frame = pl.read_csv(file) if suffix == ".csv" else pl.read_parquet(file)
        for column in ("common_neighbours", "strongest_paths"):
            cells = frame[column].to_list()
            assert (list(map(json.loads, cells)) if suffix == ".csv" else cells) == expected[column].tolist()


def test_the_reasons_come_in_pieces_that_fit(monkeypatch):
    graph, sizes = nx.gnp_random_graph(120, 0.4, seed=4), []
    columns = explain._Explainer.columns
    monkeypatch.setattr(explain, "rows_per_piece", lambda *_: 2000)
    monkeypatch.setattr(explain._Explainer, "columns", lambda *given: sizes.append(given[2]) or columns(*given))
    found = table(hpclp.predict(matrix(graph), index="ra", explain=True, top=400))
    assert found["common_neighbours"].tolist() == [
        sorted(nx.common_neighbors(graph, *link)) for link in links_of(found)
    ]
    assert len(sizes) > 5 and max(sizes) <= 2000


def test_any_label_stays_itself_in_a_list():
    square = nx.relabel_nodes(nx.cycle_graph(4), lambda number: (number, "\n"))
    found = table(hpclp.predict(square, index="cn", explain=True))
    assert found["common_neighbours"].tolist() == [[(1, "\n"), (3, "\n")], [(0, "\n"), (2, "\n")]]


@pytest.mark.parametrize("suffix", [".h5", ".parquet", ".xlsx", ".graphml"])
def test_no_link_to_explain(suffix, folder):
    found = hpclp.predict(edges(nx.complete_graph(4)), index="lp", explain=True, output=folder.file("", f"no{suffix}"))
    assert [len(found[name]) for name in ("source", "common_neighbours", "strongest_paths")] == [0, 0, 0]

"""Which kind of graph each source gives: two-mode, directed, weighted or timed."""

from collections import Counter

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import hpclp
from hpclp.inputs.side_files import read_labels, read_pairs, read_probe_and_negatives, read_vertices
from reading import names, refusal
from support import WORLD, assert_same_table, table

RATINGS = "userId,movieId,rating\n1,1,4\n1,2,5\n2,1,3\n3,2,1\n"
MIXED, ONE_WAY, BOTH_WAYS = [(1, 2), (2, 1), (2, 3)], [(1, 2), (2, 3)], [(1, 2), (2, 1), (2, 3), (3, 2)]


def weights(graph):
    """Each edge by the names of its ends, in the order of the pair space, with its weight."""
    labels, edges = names(graph), graph.ranks.concatenate(graph.own_edges())
    values = graph.ranks.concatenate(graph.own_edge_columns()["weight"]) if graph.weighted else [1] * len(edges)
    return {(labels[one], labels[other]): value for (one, other), value in zip(edges, values, strict=True)}


def named(graph, pairs):
    labels = names(graph)
    return [(labels[one], labels[other]) for block in pairs.blocks(99) for one, other in graph.ranks.concatenate(block)]


def lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


rows_with_weights = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(0, 4)), max_size=25)


@settings(max_examples=40)
@given(rows_with_weights, st.sampled_from(["plain", "directed", "two_mode"]), st.sampled_from([int, "v{}".format]))
def test_the_rows_of_a_pair_add_up_in_every_kind(folder, rows, kind, label):
    rows = [(label(one), label(other), weight) for one, other, weight in [(7, 8, 1), *rows]]
    expected = Counter()
    for one, other, weight in rows:
        if weight and (one != other or kind == "two_mode"):
            expected[tuple(sorted((one, other))) if kind == "plain" else (one, other)] += weight
    options = {"two_mode": kind == "two_mode", "directed": kind == "directed", "weight": "w"}
    graph = hpclp.read(folder.file("source target w\n" + lines(rows)), **options)
    assert weights(graph) == expected
    assert weights(hpclp.read(pd.DataFrame(rows, columns=["source", "target", "w"]), **options)) == expected
    if kind == "two_mode":
        assert names(graph) == [name for side in (0, 1) for name in sorted({row[side] for row in rows})]


def two_sides():
    graph = nx.Graph()
    graph.add_nodes_from(["x", "y"], bipartite=1)
    graph.add_nodes_from(["a", "b", "c"], bipartite=0)
    graph.add_edges_from([("x", "a"), ("b", "x"), ("b", "y")])
    return graph


@pytest.mark.parametrize(
    "make",
    [
        lambda folder: two_sides(),
        lambda folder: igraph.Graph(
            [(3, 0), (1, 3), (1, 4)], vertex_attrs={"name": list("abcxy"), "type": [False] * 3 + [True] * 2}
        ),
        lambda folder: pd.DataFrame([[1, 0], [1, 1], [0, 0]], list("abc"), list("xy")).assign(z=0),
        lambda folder: folder.file(",x,y\na,1,0\nb,1,1\nc,0,0\n"),
        lambda folder: folder.file("*Vertices 5 3\n1 a\n2 b\n3 c\n4 x\n5 y\n*Edges\n4 1\n2 4\n2 5\n"),
        *(
            lambda folder, s=s: folder.make(f"g.{s}", lambda path: getattr(nx, f"write_{s}")(two_sides(), path))
            for s in ("gml", "graphml", "gexf")
        ),
    ],
)
def test_sources_that_declare_their_sides(folder, make):
    source = make(folder)
    graph, flat = hpclp.read(source), hpclp.read(source, two_mode=False)
    assert (names(graph)[: graph.space.left], set(weights(graph))) == (
        list("abc"),
        {("a", "x"), ("b", "x"), ("b", "y")},
    )
    assert (flat.space.left, weights(flat)) == (0, weights(graph))
    assert "no directions" in refusal(hpclp.read, source, directed=True)


def test_sides_that_are_numbered_separately(folder):
    konect, matrix = folder.file("% bip unweighted\n0 0\n1 0\n1 2\n0 1\n"), sp.csr_array([[1, 1, 0], [1, 0, 1]])
    for source in (konect, matrix):
        assert (names(hpclp.read(source)), hpclp.read(source).space.sides) == ([0, 1, 0, 1, 2], (2, 3))
        assert names(hpclp.read(source, two_mode=False)) == ["left:0", "left:1", "right:0", "right:1", "right:2"]
    assert hpclp.read(sp.eye_array(3), two_mode=True).edges == 3


@pytest.mark.parametrize("label", [int, "v{}".format])
def test_a_table_of_counts_as_pandas_makes_it(folder, label):
    rows = [(label(one), label(other)) for one, other in nx.karate_club_graph().edges] * 2
    counts = pd.crosstab(*(pd.Series(ends) for ends in zip(*rows, strict=True)))
    counts = counts if label is int else counts.add_prefix("x")
    expected = {(one, other if label is int else f"x{other}"): 2 for one, other in rows}
    for source in (counts, folder.file(counts.to_csv())):
        assert weights(hpclp.read(source, weight="weight")) == expected


def test_an_edge_within_a_declared_side_is_refused():
    graph = two_sides()
    graph.add_edge("a", "b")
    assert "'a' and 'b'" in refusal(hpclp.read, graph)
    assert "bipartite" in refusal(hpclp.read, nx.path_graph(3), two_mode=True)


@pytest.mark.parametrize(
    ("rows", "targets", "header", "sides"),
    [(50, 7, "", (10, 7)), (49, 7, "", None), (50, 4, "", None), (50, 7, "drug gene score\n", (10, 7))],
)
def test_enough_rows_without_a_common_name_are_two_mode(folder, rows, targets, header, sides):
    text = header + lines((f"d{row % 10}", f"g{row % targets}", *[0.5] * bool(header)) for row in range(rows))
    assert hpclp.read(folder.file(text)).space.sides == sides
    assert hpclp.read(folder.file(text + "g0 d0" + " 1" * bool(header))).space.sides is None


def test_uncertain_ends_without_a_common_name_ask(folder):
    file = folder.file(lines((f"d{row % 10}", f"g{row % 7}", 0.5) for row in range(50)))
    assert "--two-mode" in refusal(hpclp.read, file)
    assert hpclp.read(file, two_mode=True).space.sides == hpclp.read(file, columns="1,2").space.sides == (10, 7)
    assert hpclp.read(file, two_mode=False).space.sides is None


@pytest.mark.parametrize(
    ("titles", "asks"),
    [("userId,movieId", True), ("user,item", True), ("source_id,target_id", False), ("node1_id,node2_id", False)],
)
def test_overlapping_numbers_under_two_kinds_of_title_ask(folder, titles, asks):
    file = folder.file(f"{titles}\n1,2\n2,3\n")
    assert (hpclp.read(file, two_mode=True).vertices, hpclp.read(file, two_mode=False).vertices) == (4, 3)
    assert "--one-mode" in refusal(hpclp.read, file) if asks else hpclp.read(file).vertices == 3


@pytest.mark.parametrize("arcs", [MIXED, ONE_WAY, BOTH_WAYS])
@pytest.mark.parametrize(
    "source", ["networkx", "igraph", "konect", "matrix", "gml", "graphml", "gexf", "pajek", "list"]
)
def test_directions_are_kept_on_evidence(folder, source, arcs):
    digraph = nx.DiGraph(arcs)
    made = {
        "networkx": lambda: digraph,
        "igraph": lambda: igraph.Graph(arcs, directed=True),
        "konect": lambda: folder.file("% asym unweighted\n" + lines(arcs)),
        "matrix": lambda: sp.coo_array(([1] * len(arcs), np.array(arcs).T), shape=(4, 4)),
        "list": lambda: arcs,
    }.get(source, lambda: folder.make("graph", lambda path: getattr(nx, f"write_{source}")(digraph, path)))()
    is_declared = source in ("networkx", "igraph", "konect")
    is_directed = source != "list" and (arcs == MIXED or (arcs == ONE_WAY and is_declared))
    graph = hpclp.read(made)
    assert (graph.directed, set(weights(graph))) == (is_directed, set(arcs if is_directed else ONE_WAY))
    assert set(weights(hpclp.read(made, directed=True))) == set(arcs)
    assert set(weights(hpclp.read(made, directed=False))) == set(ONE_WAY)


def test_among_arcs_an_edge_goes_both_ways(folder):
    assert set(weights(hpclp.read(folder.file("*Vertices 3\n*Arcs\n2 3\n*Edges\n1 2\n")))) == set(MIXED)
    assert set(weights(hpclp.read(nx.Graph(ONE_WAY), directed=True))) == set(BOTH_WAYS)


@pytest.mark.parametrize(
    ("text", "weight", "expected"),
    [
        ("1 2 3\n2 1 3\n2 3 5\n3 2 5\n", 3, [3, 5]),
        ("1 2 3\n2 1 3\n2 3 5\n3 2 4\n", 3, [6, 9]),
        ("1 2\n2 1\n1 2\n2 3\n", "count", [3, 1]),
        ("a;b;w\n1;2;0,5\n2;3;2\n1;3;0\n", "w", [0.5, 2]),
        (",1,2,3\n1,0,4,0\n2,4,0,7\n3,0,7,0\n", "weight", [4, 7]),
        ("*Vertices 3\n*Edges\n1 2 2.5\n2 3\n", "weight", [2.5, 1]),
    ],
)
def test_weights(folder, text, weight, expected):
    assert weights(hpclp.read(folder.file(text), weight=weight)) == dict(zip(ONE_WAY, expected, strict=True))


@pytest.mark.parametrize("bad", ["-1", "", "NA", "inf"])
def test_a_bad_weight_is_refused_unless_its_row_is_left_out(folder, bad):
    file = folder.file(f"a,b,w\n1,2,1\n2,3,{bad}\n")
    assert all(part in refusal(hpclp.read, file, weight="w") for part in ("line 3", "--where"))
    assert weights(hpclp.read(file, weight="w", where="w>0 and w<9")) == {(1, 2): 1}


def test_python_shows_one_note_on_the_kind(folder, caplog):
    hpclp.read(folder.file("% bip posweighted\n1 1 4\n1 2 5\n"))
    (line,) = WORLD.bcast([message for message in caplog.messages if "read as" in message])
    assert "two-mode (1 by 2 vertices)" in line
    assert "--weight" in line


def test_side_files_name_vertices_side_by_side(folder):
    graph = hpclp.read(folder.file(RATINGS), two_mode=True)
    for pairs in ([(3, 1)], [("left:3", "right:1")], folder.file("movieId,userId\n1,3\n", "pairs")):
        assert graph.ranks.concatenate(next(read_pairs(pairs, graph, "PAIRS").blocks(9))).tolist() == [[2, 3]]
    assert "left vertex first" in refusal(read_pairs, [(1, 3)], graph, "PAIRS", True)
    assert [read_vertices("2", graph, side=side).tolist() for side in (0, 1)] == [[1], [4]]
    assert "the right side does not have: '3'" in refusal(read_vertices, "3", graph, side=1)
    rows = "1,left,a\n2,left,a\n3,left,b\n1,right,a\n2,right,b\n"
    assert read_labels(folder.file("vertex,side,community\n" + rows, "labels"), graph).tolist() == [0, 0, 1, 0, 1]
    assert "`side`" in refusal(read_labels, {1: "a", 2: "a", 3: "b"}, graph)


def test_commands_take_vertices_and_communities_on_their_sides(folder):
    graph = hpclp.read(folder.file(RATINGS), two_mode=True)
    links = table(hpclp.predict(graph, index="l3", per_vertex=5, vertices=[1], side="right", among=[3], two_mode=True))
    assert (links["source"].tolist(), links["target"].tolist()) == ([3], [1])
    found = hpclp.communities(graph)
    hpclp.communities(graph, output=folder.path / "found.csv")
    for source in (found, folder.path / "found.csv"):
        assert_same_table(table(hpclp.communities(graph, communities=source)), table(found))


def test_a_probe_adds_each_new_vertex_to_its_side(folder):
    graph = hpclp.read(folder.file(RATINGS), two_mode=True, weight="rating")
    probe = folder.file("source,target,label\n0,1,1\n2,3,1\n3,1,0\n", "probe")
    larger, lists = read_probe_and_negatives({"probe": probe}, graph)
    assert (names(larger), larger.space.sides, weights(larger)) == ([0, 1, 2, 3, 1, 2, 3], (4, 3), weights(graph))
    assert {role: named(larger, pairs) for role, pairs in lists.items()} == {
        "probe": [(0, 1), (2, 3)],
        "negatives": [(3, 1)],
    }
    assert "left vertex first" in refusal(
        read_probe_and_negatives, {"probe": [("x", "a"), ("c", "y")]}, hpclp.read(two_sides())
    )


@pytest.mark.parametrize("kind", [{"two_mode": True}, {"directed": True}, {}])
def test_a_converted_graph_keeps_its_kind_weights_and_dates(folder, kind):
    file = folder.file(
        "a,b,w,t\n1,2,3,2021-03-01\n2,1,3,2021-03-02\n1,2,1,2021-03-05\n2,3,9,2021-03-07\n3,1,1,2020-01-01\n"
    )
    options = kind | {"weight": "w", "time": "t", "where": "t>2021-01-01"}
    hpclp.convert(file, folder.path / "g.h5", **options)
    direct, again = hpclp.read(file, **options), hpclp.read(folder.path / "g.h5")
    assert (again.space, again.fingerprint, weights(again)) == (direct.space, direct.fingerprint, weights(direct))
    times = again.ranks.concatenate(again.records.own_edge_columns()["time"])
    assert (len(times), again.origin.time_as_read(times.max())) == (4, "2021-03-07 00:00:00")


@pytest.mark.parametrize("name", ["g.h5", "g.txt", "g.csv"])
@pytest.mark.parametrize("kind", ["two_mode", "directed"])
def test_each_kind_can_be_generated(folder, name, kind):
    file = folder.path / name
    made = hpclp.generate(file, vertices=400, degree=6, weighted=True, timed=True, **{kind: True}).graph
    graph = hpclp.read(file, weight="weight", time="time", directed=(kind == "directed" and name == "g.csv") or None)
    assert (graph.vertices, graph.edges, graph.origin.repeats) == (400, made["edges"], 0)
    assert (graph.space.sides, graph.directed) == (((200, 200), False) if kind == "two_mode" else (None, True))
    assert graph.timed
    assert 1.8 < np.mean(list(weights(graph).values())) < 2.2


@pytest.mark.parametrize(("titles", "has_directions"), [("citing,cited", True), ("source,target", False)])
def test_titles_can_show_that_directions_were_dropped(folder, titles, has_directions):
    graph = hpclp.read(folder.file(f"{titles}\n1,2\n2,3\n3,4\n"))
    assert (graph.directed, graph.origin.directed) == (False, has_directions)

"""Graph formats, Python objects, and converted and generated graphs."""

import copy
import csv
import gzip

import h5py
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse as sp
from mpi4py import MPI

import hpclp
from hpclp.inputs import synthetic
from reading import edge_set, names, refusal, undirected
from support import REPOSITORY, WORLD, assert_same_table, data_file, table

PEOPLE = nx.Graph([("Zoë", "Ann Lee", {"weight": 2}), ("Ann Lee", "Bob", {"weight": 1})])
PEOPLE.add_node("alone")
MATRIX = sp.csr_array(([1.0, 1.0, 0.0], ([0, 2, 0], [1, 1, 2])), shape=(4, 4))


@pytest.mark.parametrize("suffix", ["gml", "graphml", "gexf", "pajek", "graphml.gz"])
def test_formats_keep_labels_and_isolated_vertices(folder, suffix):
    write = getattr(nx, f"write_{suffix.removesuffix('.gz')}")
    file = folder.make(f"people.{suffix}", lambda path: write(PEOPLE, path))
    graph = hpclp.read(file)
    assert (names(graph), edge_set(graph)) == (sorted(PEOPLE), undirected(PEOPLE.edges))
    assert edge_set(file, where="weight>1") == undirected([("Zoë", "Ann Lee")])
    if suffix != "pajek":
        assert "cannot read" in refusal(hpclp.read, folder.file(file.read_bytes()[:-30], f"cut.{suffix}"))


@pytest.mark.parametrize(
    ("name", "write", "first"),
    [
        ("m.mtx", lambda path: scipy.io.mmwrite(path, MATRIX), 1),
        ("m.npz", lambda path: sp.save_npz(path, MATRIX), 0),
        ("m.mat", lambda path: scipy.io.savemat(path, {"Problem": {"A": MATRIX, "id": 3}}), 1),
        ("m.graph", lambda path: path.write_text("% METIS\n4 2\n2\n1 3\n2\n\n"), 1),
        ("w.graph.gz", lambda path: path.write_bytes(gzip.compress(b"4 2 011\n7 2 9\n7 1 9 3 4\n7 2 4\n7\n")), 1),
        ("m.net", lambda path: path.write_text('*Vertices 4\n\n*Arcs :1 "likes"\n1 2\n\n*Edges\n2 3\n'), 1),
    ],
)
def test_numbered_formats(folder, name, write, first):
    graph = hpclp.read(folder.make(name, write))
    assert names(graph) == list(range(first, first + 4))
    assert edge_set(graph) == undirected([(first, first + 1), (first + 1, first + 2)])


@pytest.mark.parametrize(
    "text",
    [
        'graph [ node [ id "a" ] node [ id "b" ] edge [ source "a" target "b" ] edge [ source "a" target "b" ] ]',
        '*Vertices 2\n1 "a" 0.1 0.2 ic Red\n2 b\n*Edges\n1 2 1 [1-5]\n*Partition kinds\n*Vertices 2\n1\n2\n',
        '<gexf><graph defaultedgetype="directed"><nodes><node id="a"/><node id="b"/></nodes>'
        '<edges><edge source="a" target="b" type="undirected"/></edges></graph></gexf>',
    ],
)
def test_what_the_libraries_would_refuse_as_it_stands(folder, text):
    assert edge_set(folder.file(text, "graph")) == undirected(["ab"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "graph [ node [ id 1 label 1234567890123456789 ] node [ id 2 label 7 ] edge [ source 1 target 2 ] ]",
            [7, 1234567890123456789],
        ),
        (
            "graph [ node [ id 9007199254740993 ] node [ id 2 ] edge [ source 2 target 9007199254740993 ] ]",
            [2, 9007199254740993],
        ),
        (
            'graph [ node [ id 1 label "a [1] #" graphics [ id 5 ] ] node [ id 2 label "R&amp;D" ] '
            "edge [ source 1 target 2 ] ]",
            ["R&D", "a [1] #"],
        ),
        ('*Vertices 2\n1 "caf&#233;"\n2 "R&copy"\n*Arcs\n10: 1 2\n', ["R&copy", "café"]),
    ],
)
def test_names_arrive_unaltered(folder, text, expected):
    assert names(hpclp.read(folder.file(text, "graph"))) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p edge 3 3\ne 1 2\ne 2 3\n", "announces 3 edges and lists 2"),
        ("*Vertices 2\n*Edges\n1 3\n", "names vertex 3"),
        ("*Vertices 2\n*Edges\n1 2\nend\n", "'end'"),
        ("*Vertices 2\n*Matrix\n0 1\n1\n", "3 entries"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 3\n1 2\n2 3\n", "cannot read"),
    ],
)
def test_declared_counts_are_held_against_what_was_read(folder, text, message):
    assert message in refusal(hpclp.read, folder.file(text, "graph"))


TYPED = REPOSITORY / "tests/fixtures/typed"


@pytest.mark.parametrize(
    "row",
    list(csv.DictReader((TYPED / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t")),
    ids=lambda row: row["file"],
)
def test_the_files_that_users_bring_are_read_right_or_ask(row):
    cures = {
        "triples": {"columns": "1,3"},
        "biogrid": {"columns": "2,3"},
        "contacts": {"columns": "2,3"},
        "hashtags": {"comments": False},
        "ratings": {"two_mode": True},
    }
    file, options = TYPED / row["file"], cures.get(row["file"].split(".")[0].split("_")[0], {})
    if options or row["file"] in ("r_na.csv", "spaced_names.txt"):
        assert row["may_ask"] == "yes"
        assert next(iter(options), "quote").replace("_", "-") in refusal(hpclp.read, file)
    if options or row["file"] not in ("r_na.csv", "spaced_names.txt"):
        graph = hpclp.read(file, **options)
        assert (graph.vertices, graph.edges) == (int(row["vertices"]), int(row["edges"]))


@pytest.mark.parametrize(
    ("train", "probe", "auc"),
    [("labelled_probe_train.txt", "labelled_probe.csv", 0.78), ("snapshot_old.txt", "snapshot_new.txt", 0.9375)],
)
def test_a_labelled_probe_and_a_later_snapshot(train, probe, auc):
    result = table(hpclp.evaluate(TYPED / train, probe=TYPED / probe, index="cn"))
    assert result["auc"].tolist() == pytest.approx([auc], abs=0.005)


@pytest.mark.parametrize("size", [6, 230])
@pytest.mark.parametrize("label", ["v{}".format, lambda vertex: 3 * vertex + 7])
@pytest.mark.parametrize("weight", [1, 2.5])
def test_matrices_as_tools_save_them(folder, size, label, weight):
    graph = nx.relabel_nodes(nx.cycle_graph(size), label)
    frame, edges = nx.to_pandas_adjacency(graph) * weight, undirected(graph.edges)
    from_1 = undirected((one + 1, other + 1) for one, other in nx.cycle_graph(size).edges)
    texts = [
        frame.to_csv(),
        frame.to_csv(sep=";", decimal=",", index_label="name"),
        frame.to_csv(sep=" ", index_label=False),
        frame.iloc[::-1].to_csv(sep="\t"),
        "A title\n" + frame.replace(0, np.nan).to_csv(),
    ]
    for source in (frame, pl.DataFrame({"name": list(graph), **{str(top): frame[top].to_numpy() for top in frame}})):
        assert {frozenset(map(str, edge)) for edge in edge_set(source)} == {frozenset(map(str, edge)) for edge in edges}
    for text in texts:
        assert edge_set(folder.file(text)) == edges
    assert edge_set(folder.file(frame.to_csv(index=False))) == edges
    assert edge_set(folder.make("bare.txt", lambda path: np.savetxt(path, frame))) == from_1
    assert edge_set(frame.to_numpy()) == edge_set(frame.to_numpy().tolist()) == undirected(nx.cycle_graph(size).edges)


def test_an_edge_index_is_read_by_columns():
    edges = list(nx.cycle_graph(7).edges)
    assert edge_set(np.array(edges).T) == undirected(edges)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pl.Series([b"x", b"y"]), ["x", "y"]),
        (pl.Series([1, 2], dtype=pl.Int128), [1, 2]),
        (pl.Series([1, 2**70], dtype=pl.Int128), ["1", str(2**70)]),
        (pl.Series([1.0, 2.0]), [1, 2]),
    ],
)
def test_parquet_names_are_integers_or_text(folder, values, expected):
    frame = pl.DataFrame({"source": values, "target": values.reverse()})
    assert names(hpclp.read(folder.make("g.parquet", frame.write_parquet))) == expected
    assert hpclp.read(frame).edges == 1


@pytest.mark.parametrize("suffix", ["csv", "parquet", "h5"])
def test_a_file_s_name_need_not_be_utf_8(folder, suffix):
    frame = pl.DataFrame({"source": [1, 2], "target": [2, 3]})

    def write(path):
        if suffix == "h5":
            return hpclp.convert(frame, path, comm=MPI.COMM_SELF)
        with path.open("wb") as file:
            getattr(frame, f"write_{suffix}")(file)

    graph = hpclp.read(folder.make(f"caf\udce9.{suffix}", write))
    assert (graph.edges, graph.origin.name.isprintable()) == (2, True)


def test_a_converted_graph_that_h5py_has_open_is_healthy(folder):
    hpclp.convert("karate", folder.path / "club.h5")
    with h5py.File(folder.path / "club.h5"):
        assert hpclp.read(folder.path / "club.h5").edges == 78


def test_an_edge_list_is_not_taken_for_metis(folder):
    assert ".txt" in refusal(hpclp.read, folder.file("1 2\n2 3\n3 1\n", "edges.graph"))


def test_published_files_give_their_published_counts():
    expected = data_file("formats/EXPECTED.tsv")
    rows = list(csv.DictReader(expected.read_text().splitlines(), delimiter="\t"))
    found = [hpclp.read(expected.parent / row["file"], directed=False) for row in rows]
    assert rows
    assert [(graph.vertices, graph.edges) for graph in found] == [(int(r["vertices"]), int(r["edges"])) for r in rows]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize(
    "labels", [[3, 1, 2, 0], ["1", "2", "3", "4"], [1, "1", (0, 1), frozenset([2])], [0.5, 2.0, 2**70, True]]
)
def test_networkx_labels_come_back_as_they_went_in(kind, labels):
    one, middle, other, alone = labels
    graph = kind([(one, middle), (middle, one), (other, middle), (one, one)])
    graph.add_node(alone)
    before = copy.deepcopy(graph)
    assert sorted(map(repr, names(hpclp.read(graph)))) == sorted(map(repr, labels))
    links = table(hpclp.predict(graph, index="cn"))
    assert {*links["source"], *links["target"]} == {one, other}
    assert table(hpclp.score(graph, [(one, other), (one, alone)], index="cn"))["cn"].tolist() == [1, 0]
    assert nx.utils.graphs_equal(graph, before)


@pytest.mark.parametrize("large", [2**63, np.uint64(2**63), -(2**63) - 1])
def test_integers_beyond_64_bits_stay_themselves(large):
    assert names(hpclp.read([(1, large), (np.int8(2), 1)])) == sorted([1, 2, large])


def test_strings_that_are_no_unicode_stay_themselves():
    assert names(hpclp.read([("a\udcff", "b")])) == ["a\udcff", "b"]


def test_some_of_the_labels_keep_the_order_that_they_had_among_all():
    graph = hpclp.read([(2, 10), (10, (0, 1))])
    assert graph.names.only(np.arange(2)).at(np.arange(2)).tolist() == names(graph)[:2] == [10, 2]


def test_labels_that_equal_only_themselves():
    labels = [object() for _ in range(4)]
    links = hpclp.evaluate(nx.path_graph(labels[:3]), probe=[(labels[0], labels[3])], index="cn")
    assert links.graph["vertices"] == 4
    links = hpclp.predict(nx.path_graph(labels[:3]), index="cn")
    assert WORLD.bcast({*links["source"], *links["target"]} == {labels[0], labels[2]})


@pytest.mark.parametrize("pairs", [[(5, 7), (7, -1)], [("5", "b"), ("b", "NA")]])
@pytest.mark.parametrize(
    "make",
    [
        iter,
        np.array,
        lambda pairs: list(np.array(pairs)),
        lambda pairs: map(frozenset, pairs),
        pd.DataFrame,
        lambda pairs: pd.DataFrame(pairs, columns=["a", "b"]).astype("category"),
        lambda pairs: pl.DataFrame(pairs, orient="row"),
        lambda pairs: pl.LazyFrame([(1, *pair) for pair in pairs], ["weight", "source", "target"], orient="row"),
        lambda pairs: [(*pair, {"weight": 1}) for pair in pairs],
        igraph.Graph.TupleList,
    ],
)
def test_tables_and_iterables(make, pairs):
    assert edge_set(make(pairs) if WORLD.rank == 0 else None) == undirected(pairs)


def test_frames_are_filtered_and_timed():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [2, 3, 4], "w": np.float32([0.7, 0.9, 0.1])})
    graph = hpclp.read(
        frame.assign(t=pd.to_datetime(["2024-02-01", "2024-01-01", "2024-01-01"])), where="w>=0.7", time="t"
    )
    assert edge_set(graph) == undirected([(1, 2), (2, 3)])
    assert graph.ranks.concatenate(graph.own_edge_columns()["time"]).argsort().tolist() == [1, 0]


@pytest.mark.parametrize("layout", ["csr", "coo", "lil", "csc"])
def test_stored_zeros_are_no_edges_and_stay_stored(layout):
    matrix = MATRIX.copy().asformat(layout)
    stored = matrix.nnz
    assert edge_set(matrix) == undirected([(0, 1), (1, 2)])
    assert matrix.nnz == stored


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.array([[0, 2, 3], [2, 0, 5], [3, 5, 0]]), "--format matrix"),
        (np.zeros((2, 3), int), "Transpose"),
        (np.array(5), "without dimensions"),
        ([np.array(5), np.array(6)], "pair"),
        ([("ann", "knows", "bob"), ("bob", "knows", "cy")], "--columns"),
        (pd.DataFrame({"a": ["x", None], "b": ["y", "z"]}), "row 2"),
        ([(1, 2), (3,)], "row 2"),
        ([("x", "y"), (pd.NA, "z")], "row 2: a name is missing"),
        (np.array([[1, 2], [np.nan, 3]]), "row 2: a name is missing"),
        (igraph.Graph([(0, 1)], vertex_attrs={"name": ["x", None]}), "row 2: a name is missing"),
        (([0, 1, 2], [1, 2, 3]), "(m, 2)"),
        ([(0, 1, 2, 3, 4), (1, 2, 3, 4, 5)], "(m, 2)"),
        (pd.DataFrame({"a": [1, 2]}), "only 1 column"),
        ([{"x", "y", "z"}], "no pair"),
        (["ab", "cd"], "pair"),
        ([([1], [2])], "hashable"),
        ({1: [2]}, "networkx.Graph"),
        (5, "type int"),
        ([], "no edges"),
    ],
)
def test_objects_that_are_no_graph(source, message):
    assert message in refusal(hpclp.read, source)


@pytest.mark.parametrize("height", [2, 3, 4])
def test_a_few_weighted_edges_are_no_matrix(height):
    rows = [["a", "b", 0.5], ["b", "c", 0.7], ["c", "d", 0.1], ["d", "e", 1]][:height]
    assert edge_set(rows) == undirected(row[:2] for row in rows)


def test_a_graph_is_not_read_again():
    graph = hpclp.read([(0, 1, 1), (1, 2, 1), (2, 3, 0)], where="3>0")
    assert table(hpclp.info(graph, where="3>0"))["edges"] == 2
    assert "hpclp.read" in refusal(hpclp.info, graph, where="3>1")
    if WORLD.size > 1:
        assert "`comm`" in refusal(hpclp.info, graph, comm=MPI.COMM_SELF)


@pytest.mark.parametrize("label", ["é{}".format, lambda vertex: 10**12 * vertex - 5])
def test_a_converted_graph_gives_the_same_results(folder, label):
    graph, file = nx.relabel_nodes(nx.karate_club_graph(), label), folder.path / "club.h5"
    graph.add_node(label(99))
    nx.set_edge_attributes(graph, {edge: -number / 2 for number, edge in enumerate(graph.edges)}, "when")
    options = {"where": "weight>1", "time": "when"}
    hpclp.convert(graph, file, **options)
    direct = hpclp.read(graph, **options)
    assert hpclp.read(file).fingerprint == direct.fingerprint
    assert_same_table(*(table(hpclp.predict(source, index="ra")) for source in (file, direct)))
    assert_same_table(*(table(hpclp.evaluate(source, index="ra", time="when")) for source in (file, direct)))
    assert "hpclp convert" in refusal(hpclp.read, file, where="weight>2")
    assert "replace the input" in refusal(hpclp.convert, file, file)


def test_a_damaged_or_newer_converted_graph_is_refused(folder):
    file = folder.path / "club.h5"
    hpclp.convert("karate", file)
    data = file.read_bytes()
    first_edges = np.array([0, 1, 0, 2, 0, 3], np.uint32).tobytes()
    for damaged in (data[: len(data) // 2], data.replace(first_edges, first_edges[::-1][3:] + bytes(3))):
        assert "damaged" in refusal(hpclp.read, folder.file(damaged, "damaged.h5"))

    def make_newer(path):
        with h5py.File(path, "r+") as root:
            root.attrs["format_version"] = 3

    assert "Upgrade" in refusal(hpclp.read, folder.make("club.h5", make_newer))


def test_format_version_1_still_opens():
    file = REPOSITORY / "tests/fixtures/graph-v1.h5"
    with h5py.File(file, locking=False) as root:
        expected = undirected(root["names"][()][root["edges"][()]].tolist())
    assert len(expected) == 40
    assert edge_set(file) == expected


@pytest.mark.parametrize("name", ["g.h5", "g.txt.gz", "g.csv"])
def test_a_generated_graph_is_as_asked_and_ignores_the_rank_count(folder, monkeypatch, name):
    monkeypatch.setattr(synthetic, "_BLOCK_VERTICES", 512)
    file, options = folder.path / name, {"vertices": 2000, "degree": 7, "seed": 4}
    hpclp.generate(file, **options)
    alone = folder.make(f"alone/{name}", lambda path: hpclp.generate(path, comm=MPI.COMM_SELF, **options))
    assert file.read_bytes() == alone.read_bytes()
    graph = nx.Graph(map(tuple, edge_set(file)))
    assert (sorted(graph), graph.size()) == (list(range(2000)), 7000)
    assert nx.average_clustering(graph) > 0.2
    assert max(degree for _, degree in graph.degree) > 50
    assert hpclp.communities(file).modularity > 0.7
    hpclp.generate(file, **options | {"seed": 5})
    assert edge_set(file) != undirected(graph.edges)

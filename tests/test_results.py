import json
import os
import pickle
import zipfile

import h5py
import networkx as nx
import numpy as np
import polars as pl
import pytest

import hpclp
from hpclp.jobs import output
from hpclp.results import writers
from support import REPOSITORY, assert_same_table, hpclp_command


@pytest.fixture(scope="module")
def study():
    return hpclp.evaluate("karate", index="cn,ra-cc", folds=3)


def test_hdf5_gives_back_the_whole_result(study, tmp_path):
    study.save(tmp_path / "study.h5")
    loaded = hpclp.load(tmp_path / "study.h5")
    assert_same_table(loaded.table, study.table)
    assert list(loaded.groups) == list(study.groups)
    for name, group in study.groups.items():
        assert_same_table(loaded.groups[name], group)
    for name in ("command", "parameters", "graph", "ranks", "seconds", "peak_memory", "facts"):
        assert getattr(loaded, name) == getattr(study, name)
    assert loaded.to_pandas()["index"].tolist() == ["cn", "ra-cc"]


def test_a_loop_over_a_result_is_pointed_to_its_rows(study):
    with pytest.raises(TypeError, match=r"rows\(\)"):
        list(study)


def test_plain_h5py_reads_a_result(study, tmp_path):
    study.save(tmp_path / "study.h5")
    with h5py.File(tmp_path / "study.h5") as file:
        attributes = file.attrs
        assert (attributes["format_version"], attributes["command"], attributes["folds"]) == (1, "evaluate", 3)
        assert attributes["fingerprint"] == study.graph["fingerprint"]
        assert file["table/auc"][:].tolist() == study["auc"].tolist()
        assert {b"louvain", b"labels", b"lists", b"walk", b"reduce"} <= set(file["supersteps/phase"][:])


RELEASED = REPOSITORY / "tests" / "fixtures" / "format-1"


def stored(dataset):
    return (dataset.asstr() if h5py.check_string_dtype(dataset.dtype) else dataset)[()]


@pytest.mark.parametrize("command", ["communities", "evaluate", "predict", "scaling", "score"])
def test_a_released_result_opens_whole(command):
    loaded = hpclp.load(RELEASED / f"{command}.h5")
    with h5py.File(RELEASED / f"{command}.h5") as file:
        assert {"table", *loaded.groups} == set(file)
        for name, table in {"table": loaded.table, **loaded.groups}.items():
            assert_same_table(table, {column: stored(dataset) for column, dataset in file[name].items()})
        for record in ("parameters", "graph", "seconds", "facts"):
            assert getattr(loaded, record) == json.loads(file.attrs[record])
    assert loaded.command == command
    assert "<table" in loaded._repr_html_()
    assert hpclp.report(loaded).plots or command == "score"


@pytest.mark.parametrize("names", ["integers", "text"])
def test_a_released_graph_opens_whole(names):
    with h5py.File(RELEASED / f"graph-{names}.h5") as file:
        vertices, pairs = stored(file["names"]), file["edges"][:]
    kept = hpclp.split(RELEASED / f"graph-{names}.h5", folds=2).splits()[0]
    assert kept.vertices.tolist() == vertices.tolist()
    assert sorted(kept.train.tolist() + kept.probe.tolist()) == sorted(vertices[np.sort(pairs)].tolist())


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_that_h5py_has_open_is_read(study, tmp_path, mode):
    study.save(tmp_path / "study.h5")
    with h5py.File(tmp_path / "study.h5", mode):
        assert_same_table(hpclp.load(tmp_path / "study.h5").table, study.table)


READERS = {
    "h5": lambda path: hpclp.load(path).to_polars(),
    "csv": pl.read_csv,
    "tsv": lambda path: pl.read_csv(path, separator="\t"),
    "parquet": pl.read_parquet,
}


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("job", [hpclp.communities, lambda graph, **more: hpclp.predict(graph, per_vertex=4, **more)])
def test_a_table_written_in_pieces_is_whole(kind, job, tmp_path, monkeypatch):
    expected = job("karate").to_polars()
    monkeypatch.setattr(output, "BYTES_PER_CELL", 10**8)
    job("karate", output=tmp_path / f"rows.{kind}", memory="8G")
    assert READERS[kind](tmp_path / f"rows.{kind}").equals(expected)
    assert [path.name for path in tmp_path.iterdir()] == [f"rows.{kind}"]


@pytest.mark.parametrize("kind", READERS)
def test_an_empty_table_keeps_its_columns(kind, tmp_path):
    hpclp.predict([(0, 1), (2, 3)], output=tmp_path / f"none.{kind}")
    assert READERS[kind](tmp_path / f"none.{kind}").columns == ["source", "target", "score"]


def test_a_failed_run_leaves_an_earlier_output_alone(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(hpclp.InputError):
        hpclp.evaluate("karate", folds=1000, output=tmp_path / "out.csv")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "earlier"}


@pytest.mark.parametrize(("name", "message"), [("missing/out.h5", "cannot write"), ("out.doc", "end its name in")])
def test_a_bad_output_is_refused_before_the_graph_is_read(name, message, tmp_path):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.predict("no-such-graph", output=tmp_path / name)


def test_other_files_are_not_results(tmp_path):
    (tmp_path / "text.h5").write_text("0 1\n")
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["data"] = np.arange(3)
    for name, message in {"text.h5": "not an HDF5 file", "other.h5": "not a result", "gone.h5": "No such"}.items():
        with pytest.raises(hpclp.InputError, match=message):
            hpclp.load(tmp_path / name)


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("name", ["é{}", "long " * 12 + "{}"])
@pytest.mark.parametrize("count", [{"top": 3}, {"per_vertex": 4}])
def test_text_names_reach_every_kind_of_file(kind, name, count, tmp_path):
    graph = hpclp.read(nx.relabel_nodes(nx.karate_club_graph(), name.format))
    hpclp.predict(graph, output=tmp_path / f"rows.{kind}", **count)
    assert READERS[kind](tmp_path / f"rows.{kind}").equals(hpclp.predict(graph, **count).to_polars())


def star(*leaves):
    return [("hub", leaf) for leaf in leaves]


def test_a_sheet_keeps_names_as_text(tmp_path):
    names = ["SEPT2", "=x", "{=1+1}", "007", "1e5", "http://a.b", "<r><t>x</t></r>", "é", "TRUE"]
    links = hpclp.predict(star(*names), index="cn")
    links.save(tmp_path / "links.xlsx")
    sheet = pl.read_excel(tmp_path / "links.xlsx")
    assert sheet.rows() == links.to_polars().rows()
    with zipfile.ZipFile(tmp_path / "links.xlsx") as book:
        cells = book.read("xl/worksheets/sheet1.xml").decode()
    assert cells.count('t="inlineStr"') == 3 + 2 * len(links)


def test_a_sheet_keeps_every_digit_of_a_long_integer(tmp_path):
    hpclp.predict([(0, 2**62 + 1), (0, 2**62 + 3)], output=tmp_path / "links.xlsx")
    assert pl.read_excel(tmp_path / "links.xlsx").row(0)[:2] == (str(2**62 + 1), str(2**62 + 3))


def test_a_table_too_large_for_a_sheet_is_refused(tmp_path, monkeypatch):
    output = tmp_path / "links.xlsx"
    with pytest.raises(hpclp.InputError, match="at most 1,048,575 rows"):
        hpclp.predict("no-such-graph", top=2**20, output=output)
    with pytest.raises(hpclp.InputError, match="at most 32,767 characters"):
        hpclp.predict(star("a", "b" * 40_000), output=output)
    monkeypatch.setattr(writers, "_MOST_SHEET_ROWS", 10)
    with pytest.raises(hpclp.InputError, match="at most 10 rows"):
        hpclp.predict("karate", per_vertex=1, output=output)
    assert not list(tmp_path.iterdir())


def test_graphml_has_the_links_and_the_known_edges(tmp_path):
    links = hpclp.predict("karate", top=5, output=tmp_path / "links.graphml")
    kinds = [kind for *_, kind in nx.read_graphml(tmp_path / "links.graphml").edges(data="kind")]
    assert (kinds.count("predicted"), kinds.count("known")) == (5, 78)
    assert links.to_networkx().size() == 83


def test_one_long_name_pads_nothing():
    graph = [*star(*map(str, range(7)), "x"), ("x" * 100_000, "0"), ("x" * 100_000, "far")]
    result = hpclp.communities(graph)
    assert 100_000 < len(repr(result)) < 102_000
    assert 100_000 < len(result._repr_html_()) < 105_000


ODD_NAMES = pytest.mark.parametrize(("name", "written"), [("a\0b", "a\0b"), ("a\udc80", "a\\udc80")])


class Label(tuple):
    def __str__(self):
        return self[0]


@ODD_NAMES
@pytest.mark.parametrize("kind", READERS)
def test_an_odd_label_is_written_or_refused_by_name(name, written, kind, tmp_path):
    links = hpclp.predict(nx.Graph([(Label("h"), Label([name])), (Label("h"), Label("z"))]))
    assert repr(links).isascii()
    if kind == "h5" and "\0" in name:
        with pytest.raises(hpclp.InputError, match="cannot hold the NUL"):
            links.save(tmp_path / "links.h5")
    else:
        links.save(tmp_path / f"links.{kind}")
        assert READERS[kind](tmp_path / f"links.{kind}").row(0)[:2] == (written, "z")


@pytest.mark.parametrize("kind", ["h5", "csv", "parquet", "xlsx", "tex"])
def test_names_of_files_need_not_be_utf_8(kind, tmp_path):
    name = os.fsdecode(b"caf\xe9")
    hpclp.evaluate({name: "karate"}, index="cn", folds=2, output=(output := tmp_path / f"{name}.{kind}"))
    copy = output.rename(tmp_path / f"copy.{kind}")
    if kind == "tex":
        assert "udce9" in copy.read_text()
    else:
        assert READERS.get(kind, pl.read_excel)(copy)["graph"].to_list() == ["caf\\udce9"]


def test_a_name_prints_under_an_ascii_locale(tmp_path):
    (tmp_path / "edges.txt").write_text("hub é\nhub z\n", encoding="utf-8")
    done = hpclp_command("predict", tmp_path / "edges.txt", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert done.stdout.split()[3:5] == ["z", "\\xe9"], done.stderr


def test_a_notebook_shows_tables_and_escapes_names(study):
    assert study.groups["splits"]._repr_html_().count("<tr>") == 1 + 2 * 3
    assert study.groups._repr_html_().count("<table") == len(study.groups)
    assert study.groups["splits"].to_pandas().shape[0] == 6
    assert "&lt;b&gt;" in hpclp.predict(star("<b>", "c"))._repr_html_()


def test_networkx_takes_edges_and_refuses_rows():
    links, graph = hpclp.predict("karate", top=3), nx.Graph()
    with pytest.raises(TypeError, match=r"edges\(\)"):
        graph.add_weighted_edges_from(links.rows())
    assert not graph
    graph.add_weighted_edges_from(links.edges())
    assert [graph[row["source"]][row["target"]]["weight"] for row in links.rows()] == links["score"].tolist()
    assert [list(row) for row in json.loads(json.dumps(links.rows()))] == [["source", "target", "score"]] * 3


def test_a_graph_on_one_rank_and_a_result_can_be_pickled():
    graph = hpclp.read(nx.les_miserables_graph())
    links = hpclp.predict(graph, top=5)
    assert hpclp.predict(pickle.loads(pickle.dumps(graph)), top=5).rows() == links.rows()
    assert pickle.loads(pickle.dumps(links)).rows() == links.rows()

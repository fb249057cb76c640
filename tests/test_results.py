import subprocess
import sys

import h5py
import networkx as nx
import numpy as np
import polars as pl
import psutil
import pytest

import hpclp
from hpclp.jobs import output
from processes import await_until, has_ended
from support import REPOSITORY, assert_same_table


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


def test_a_result_of_format_version_1_still_opens():
    loaded = hpclp.load(REPOSITORY / "tests" / "fixtures" / "result-v1.h5")
    assert (loaded.command, loaded.parameters["folds"], loaded.graph["edges"]) == ("evaluate", 2, 32)
    assert loaded["index"].tolist() == ["cn", "ra-cc"]
    assert loaded["auc"].tolist() == pytest.approx(loaded.groups["splits"]["auc"].reshape(2, 2).mean(axis=0))
    assert set(loaded.groups) == {"splits", "split_sizes", "curves", "comparisons", "graphs", "supersteps"}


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
    monkeypatch.setattr(output, "_BYTES_PER_CELL", 10**8)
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


@pytest.mark.parametrize(("name", "message"), [("missing/out.h5", "cannot write"), ("out.xlsx", "end its name in")])
def test_a_bad_output_is_refused_before_the_graph_is_read(name, message, tmp_path):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.predict("no-such-graph", output=tmp_path / name)


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "edges.tsv").write_text("0\t1\n1\t2\n")
    with pytest.raises(hpclp.InputError, match="would replace"):
        hpclp.predict(tmp_path / "edges.tsv", output=tmp_path / "." / "edges.tsv")
    assert (tmp_path / "edges.tsv").read_text() == "0\t1\n1\t2\n"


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


def test_the_draft_of_a_rank_that_nobody_reaped_is_removed(tmp_path):
    code = "import sys, pathlib, hpclp.results.drafts as d; d.new_draft(pathlib.Path(sys.argv[1])).touch()"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "links.csv"]) as writer:
        await_until(lambda: has_ended(psutil.Process(writer.pid)))
        assert len(list(tmp_path.iterdir())) == 1
        hpclp.predict("karate", index="ra", output=tmp_path / "links.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["links.csv"]

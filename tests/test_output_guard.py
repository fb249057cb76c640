"""No output destroys an input or any other file that it should not, and none is left half written."""

import os
import stat
import subprocess
import sys

import pytest

import hpclp
from hpclp.results.files import WholeFile

EDGES = "source,target\n0,1\n1,2\n2,3\n3,0\n3,4\n"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "b.csv", "parts/1.csv", "parts/2.csv", "sp/1-probe.tsv", "graph-2.csv", "own.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(EDGES)
    hpclp.convert("a.csv", "g.h5")
    (tmp_path / "runs").mkdir()
    hpclp.info("a.csv", output="runs/info.h5")
    for link, target in {"link.csv": "a.csv", "own.csv": "own.py", "page.html": "runs/info.h5"}.items():
        (tmp_path / link).symlink_to(target)
    (tmp_path / "into.csv").symlink_to("parts/new.csv")
    return tmp_path


@pytest.mark.parametrize(
    "call",
    [
        'predict("a.csv", output="parts/../a.csv")',
        'predict(graph="a.csv", output="link.csv")',
        'predict(hpclp.read("a.csv"), output="a.csv")',
        'predict("parts", output="parts/1.csv")',
        'predict("parts", output="parts/links.csv")',
        'predict("parts", output="into.csv")',
        'predict("parts", output="parts/links/")',
        'predict("parts/*.csv", output="parts/links.csv")',
        'predict("a.csv", exclude="b.csv", output="b.csv")',
        'predict("a.csv", per_vertex=1, vertices="b.csv", output="b.csv")',
        'predict("a.csv", index="own.py:score", output="own.csv")',
        'score("a.csv", "b.csv", output="b.csv")',
        'communities("a.csv", communities="b.csv", output="b.csv")',
        'info("a.csv", output="a.csv", ranks=2)',
        'evaluate("no-such-graph", "b.csv", output="b.csv")',
        'evaluate(["no-such-graph", "b.csv"], output="b.csv")',
        'evaluate({"one": "no-such-graph", "two": "b.csv"}, output="b.csv")',
        'evaluate("a.csv", probe="b.csv", output="b.csv")',
        'evaluate("a.csv", negatives="b.csv", output="b.csv")',
        'evaluate("parts", keep="parts/splits")',
        'split("sp/1-probe.tsv", "sp", folds=2)',
        'split("parts", output="parts/splits", folds=2)',
        'convert("g.h5", "g.h5")',
        'convert("parts", file="parts/g.h5")',
        'scaling("predict g.h5", rank_counts=[1], output="g.h5")',
        'scaling("score a.csv b.csv", rank_counts=[1], output="b.csv")',
        'scaling("evaluate a.csv graph-{ranks}.csv", rank_counts=[2], output="graph-2.csv")',
        'scaling("convert a.csv g.h5", rank_counts=[1], output="g.h5")',
        'scaling(collect="runs", output="runs/study.h5")',
        'scaling(["runs/info.h5"], collect=True, output="runs/info.h5")',
        'report("runs/info.h5", output="page.html")',
    ],
)
def test_an_output_among_the_inputs_is_refused_before_any_work(folder, call):
    before = contents(folder)
    with pytest.raises(hpclp.InputError, match=r"would replace the input|a later run would read"):
        eval(f"hpclp.{call}")
    assert contents(folder) == before


def test_an_output_beside_the_inputs_is_written(folder):
    hpclp.predict("parts/*.csv", output="parts/links.tsv")
    hpclp.split("a.csv", ".", folds=2)
    assert (folder / "parts/links.tsv").exists()
    assert (folder / "1-train.tsv").exists()


def test_split_replaces_no_file(folder):
    with pytest.raises(hpclp.InputError, match="already holds splits"):
        hpclp.split("a.csv", "sp", folds=2)


@pytest.mark.parametrize("kind", ["h5", "csv", "parquet", "xlsx"])
def test_a_replaced_file_keeps_its_mode_and_a_new_one_gets_the_usual(tmp_path, kind):
    (usual := tmp_path / "usual").touch()
    hpclp.info("karate", output=(output := tmp_path / f"info.{kind}"))
    assert output.stat().st_mode == usual.stat().st_mode
    output.chmod(0o600)
    hpclp.info("karate", output=output)
    assert stat.S_IMODE(output.stat().st_mode) == 0o600


@pytest.mark.parametrize(("make", "message"), [(lambda path: path.touch(0o444), "read-only"), (os.mkfifo, "a pipe")])
def test_a_read_only_file_and_a_pipe_are_not_replaced(tmp_path, make, message):
    make(output := tmp_path / "out.csv")
    before = output.stat()
    for write in (lambda: hpclp.info("no-such-graph", output=output), lambda: hpclp.info("karate").save(output)):
        with pytest.raises(hpclp.InputError, match=message):
            write()
    assert (output.stat(), list(tmp_path.iterdir())) == (before, [output])


def test_only_the_drafts_of_dead_runs_are_removed(tmp_path):
    output = tmp_path / "links.csv"
    with WholeFile(output) as live:
        recent, ancient = (tmp_path / f".links.csv.{age}.draft" for age in ("recent", "ancient"))
        for draft in (recent, ancient):
            draft.mkdir()
            (draft / "lock-another-node").touch()
        dying = (
            "import os, sys, pathlib, hpclp.results.files as f; w = f.WholeFile(pathlib.Path(sys.argv[1])); os._exit(0)"
        )
        subprocess.run([sys.executable, "-c", dying, output], check=True)
        assert len(list(tmp_path.iterdir())) == 4
        os.utime(ancient, (0, 0))
        hpclp.info("karate", output=output)
        assert set(tmp_path.iterdir()) == {output, live.scratch, recent}

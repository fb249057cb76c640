"""`evaluate --resume` gives the result of an unbroken run, and only ever continues the same run."""

import os
import signal
import sys

import networkx as nx
import numpy as np
import pytest

import hpclp
from hpclp.evaluation import evaluate as job
from processes import await_until, gated_index, has_ended, ranks_under, started
from support import assert_same_table, edges, hide, small_graph

GRAPH, OTHER = small_graph(1), small_graph(2)
TRAIN, PROBE = hide(GRAPH, 0.2, 0)
NEGATIVES = np.array(list(nx.non_edges(GRAPH.subgraph(np.unique(edges(GRAPH))))))
HALVES = [(vertex, vertex % 2) for vertex in GRAPH]
STUDY = {"index": "ra,cn-w", "folds": 3}


@pytest.fixture
def splits_run(monkeypatch):
    """The numbers of the splits that were computed. The run is interrupted once there are `limit` of them."""

    class Counter(list):
        limit = None

    counter, real = Counter(), job._evaluate_split

    def counting(*arguments):
        if len(counter) == counter.limit:
            counter.limit = None
            raise KeyboardInterrupt
        counter.append(arguments[0].number)
        return real(*arguments)

    monkeypatch.setattr(job, "_evaluate_split", counting)
    return counter


def interrupt(splits_run, after, *graphs, **keywords):
    splits_run.limit = after
    with pytest.raises(KeyboardInterrupt):
        hpclp.evaluate(*graphs, **keywords)
    splits_run.clear()


def assert_same_study(one, other):
    assert_same_table(one.table, other.table)
    assert one.groups.keys() == other.groups.keys()
    for name in one.groups.keys() - {"supersteps"}:
        assert_same_table(one.groups[name], other.groups[name])


@pytest.mark.parametrize("suffix", ["h5", "csv", "parquet", "tex"])
def test_only_the_missing_splits_are_run(tmp_path, splits_run, suffix):
    graphs, output = (edges(GRAPH), edges(OTHER)), tmp_path / f"study.{suffix}"
    output.write_text("an earlier output")
    interrupt(splits_run, 4, *graphs, output=output, **STUDY)
    assert output.read_text() == "an earlier output"

    resumed = hpclp.evaluate(graphs[0][::-1], graphs[1], output=output, resume=True, memory="500M", **STUDY)
    assert splits_run == [1, 2]
    assert_same_study(resumed, hpclp.evaluate(*graphs, **STUDY))
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize(
    ("first", "second", "culprit"),
    [
        ({}, {"graph": edges(GRAPH)[1:]}, "the graph"),
        ({}, {"graph": [edges(GRAPH), edges(OTHER)]}, "the number of graphs"),
        ({}, {"seed": 1}, "--seed"),
        ({}, {"folds": 4}, "--folds"),
        ({}, {"index": "cn,cn-w"}, "--index"),
        ({}, {"alpha": 0.5}, "--alpha"),
        ({}, {"per_vertex": 2}, "--per-vertex"),
        ({"negatives": NEGATIVES[:20]}, {"negatives": NEGATIVES[1:21]}, "--negatives"),
        ({"communities": HALVES}, {"communities": [(vertex, vertex % 3) for vertex in GRAPH]}, "--communities"),
    ],
)
def test_another_run_is_refused_and_costs_nothing(tmp_path, splits_run, first, second, culprit):
    def evaluate(changes):
        keywords = {"graph": edges(GRAPH), "output": tmp_path / "study.h5", "resume": True} | STUDY | changes
        return hpclp.evaluate(keywords.pop("graph"), **keywords)

    splits_run.limit = 1
    with pytest.raises(KeyboardInterrupt):
        evaluate(first)
    with pytest.raises(hpclp.InputError, match=f"differs from this one in {culprit}"):
        evaluate(second)
    evaluate(first)
    assert splits_run == [0, 1, 2]


def test_another_probe_is_refused(tmp_path):
    output = tmp_path / "study.csv"

    def probe_then_block_the_output():
        output.mkdir()
        yield from PROBE.tolist()

    with pytest.raises(hpclp.InputError, match="cannot write"):
        hpclp.evaluate(edges(TRAIN), probe=probe_then_block_the_output(), index="ra", output=output)
    output.rmdir()
    with pytest.raises(hpclp.InputError, match="--probe"):
        hpclp.evaluate(edges(TRAIN), probe=PROBE[1:], index="ra", output=output, resume=True)


def test_without_resume_the_run_starts_afresh(tmp_path, splits_run, caplog):
    output = tmp_path / "study.h5"
    interrupt(splits_run, 2, edges(OTHER), output=output, **STUDY)
    interrupt(splits_run, 1, edges(GRAPH), output=output, **STUDY)
    assert "give --resume" in caplog.text
    resumed = hpclp.evaluate(edges(GRAPH), output=output, resume=True, **STUDY)
    assert splits_run == [1, 2]
    assert_same_study(resumed, hpclp.evaluate(edges(GRAPH), **STUDY))


def test_a_damaged_split_is_done_again(tmp_path, splits_run):
    output = tmp_path / "study.h5"
    interrupt(splits_run, 2, edges(GRAPH), output=output, **STUDY)
    os.truncate(tmp_path / "study.h5.resume" / "graph-1-split-1.h5", 100)
    hpclp.evaluate(edges(GRAPH), output=output, resume=True, **STUDY)
    assert splits_run == [0, 2]


def test_resume_needs_an_output():
    with pytest.raises(hpclp.InputError, match="needs -o"):
        hpclp.evaluate("karate", resume=True)


def test_kept_splits_stay_and_serve_only_their_own_evaluation(tmp_path, splits_run):
    interrupt(splits_run, 2, edges(GRAPH), keep=tmp_path, **STUDY)
    other = hpclp.evaluate(edges(GRAPH), keep=tmp_path, seed=1, **STUDY)
    resumed = hpclp.evaluate(edges(GRAPH), keep=tmp_path, **STUDY)
    assert_same_study(hpclp.evaluate(edges(GRAPH), keep=tmp_path, seed=1, **STUDY), other)
    assert splits_run == [0, 1, 2, 2]
    assert_same_study(resumed, hpclp.evaluate(edges(GRAPH), **STUDY))


def test_a_run_survives_each_kind_of_death_on_changing_ranks(tmp_path):
    output, index = tmp_path / "study.h5", f"cn-w,{gated_index(tmp_path, 0)}"
    command = ("evaluate", "karate", "--index", index, "--folds", 8, "--resume", "-o", output)
    deaths = [
        (2, lambda launcher: ranks_under(launcher)[1].kill()),
        (3, lambda launcher: launcher.terminate()),
        (None, lambda process: process.send_signal(signal.SIGINT)),
    ]
    for splits, (ranks, strike) in zip((2, 5, 6), deaths, strict=True):  # each rank finishes one split
        gated_index(tmp_path, splits)
        with started(sys.executable, "-m", "hpclp", *command, ranks=ranks) as process:
            await_until((tmp_path / "study.h5.resume" / f"graph-1-split-{splits}.h5").exists)
            struck = ranks_under(process)
            strike(process)
            errors = process.communicate(timeout=60)[1]
        await_until(lambda struck=struck: all(map(has_ended, struck)))
        assert not output.exists()
    assert (process.returncode, errors.splitlines()[-1]) == (130, "hpclp: interrupted")

    gated_index(tmp_path, 99)
    resumed = hpclp.evaluate("karate", index=index, folds=8, output=output, resume=True)
    assert "resuming after 5 finished splits" in errors
    assert_same_study(resumed, hpclp.evaluate("karate", index=index, folds=8))
    assert list(tmp_path.glob("*study*")) == [output]


def test_a_changed_index_is_refused(tmp_path, splits_run):
    def weighted(weight):
        return lambda train, pairs: weight * (train @ train)[pairs[:, 0], pairs[:, 1]]

    doubled = lambda train, pairs: 2 * (train @ train)[pairs[:, 0], pairs[:, 1]]  # noqa: E731 (so it has the same name)
    keywords = {"folds": 3, "resume": True}
    file = gated_index(tmp_path, 99)
    interrupt(splits_run, 2, "karate", index=weighted(1), output=tmp_path / "function.h5", **keywords)
    interrupt(splits_run, 1, "karate", index=file, output=tmp_path / "file.h5", **keywords)
    (tmp_path / "own.py").write_text("def gated(train, pairs): return pairs[:, 0]")
    for index, output in ((weighted(-1), "function.h5"), (doubled, "function.h5"), (file, "file.h5")):
        with pytest.raises(hpclp.InputError, match="your own index"):
            hpclp.evaluate("karate", index=index, output=tmp_path / output, **keywords)
    splits_run.clear()
    hpclp.evaluate("karate", index=weighted(1), output=tmp_path / "function.h5", **keywords)
    assert splits_run == [0, 2]


def test_a_learned_index_keeps_its_importances(tmp_path, splits_run):
    study = {"index": "stack", "folds": 2, "output": tmp_path / "study.h5"}
    expected = hpclp.evaluate("karate", **study)
    splits_run.clear()
    interrupt(splits_run, 1, "karate", **study)
    assert_same_study(hpclp.evaluate("karate", resume=True, **study), expected)

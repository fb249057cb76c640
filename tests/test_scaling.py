"""Scaling studies: the arithmetic on made-up timings, and real runs."""

from dataclasses import replace

import numpy as np
import pytest

import hpclp
from support import assert_same_table, edges, hpclp_command, small_graph


def made_up(folder, ranks, seconds, cores=4, graph="a", score=1.0, auc_error=0.0, node_size=None, **parameters):
    """A run of one phase, in which rank 0 computes all the time and the others half of it."""
    compute = np.array([seconds, *[seconds / 2] * (ranks - 1)])
    supersteps = {
        "rank": np.arange(ranks),
        "phase": np.full(ranks, "walk", object),
        "seconds": np.full(ranks, float(seconds)),
        "compute": compute,
        "messages": np.ones(ranks),
        "bytes": np.full(ranks, 100.0),
        "critical_path": np.full(ranks, 12 / ranks**2),
    }
    if node_size:
        supersteps |= {"node": np.arange(ranks) // node_size, "peak_memory": (1 + np.arange(ranks)) * 2**20}
    about = {"name": graph, "vertices": 3, "edges": 2, "fingerprint": graph}
    parameters |= {"cores": cores, "memory": ranks}
    times, table = {"walk": seconds, "total": seconds}, {"score": np.array([score]), "auc_error": np.array([auc_error])}
    result = hpclp.Result("predict", table, parameters, about, ranks, times, 0, groups={"supersteps": supersteps})
    result.save(folder / f"{len(list(folder.iterdir()))}.h5")


def totals(study):
    return {name: values[study["phase"] == "total"].tolist() for name, values in study.table.items()}


def test_a_strong_study_recovers_amdahls_serial_fraction(tmp_path, caplog):
    for ranks, seconds in [(8, 3.0), (1, 9.0), (1, 11.0), (2, 6.0)]:  # 2 s are serial, and 8 s are shared
        made_up(tmp_path, ranks, seconds)
    study = hpclp.scaling(collect=tmp_path)
    found = totals(study)
    assert (study.parameters["kind"], found["ranks"], found["seconds"]) == ("strong", [1, 2, 8], [10, 6, 3])
    assert found["seconds_std"][0] == pytest.approx(2**0.5)
    assert found["speedup"] == pytest.approx([1, 10 / 6, 10 / 3])
    assert found["efficiency"] == pytest.approx([1, 10 / 12, 10 / 24])
    assert found["serial_fraction"][1:] == pytest.approx([0.2, 0.2])
    assert found["imbalance"] == pytest.approx([1, 4 / 3, 16 / 9])
    assert (found["bytes"], found["modelled_speedup"]) == ([100, 200, 800], [1, 2, 8])
    assert found["oversubscribed"] == [False, False, True]
    assert "on 8 ranks had more ranks than cores" in caplog.text


def test_one_slow_run_moves_no_point_and_is_flagged(tmp_path, caplog):
    for ranks, seconds in [(1, 10.0), (1, 10.2), (1, 9.9), (2, 5.0), (2, 45.0), (2, 4.9)]:
        made_up(tmp_path, ranks, seconds)
    study = hpclp.scaling(collect=tmp_path)
    found = totals(study)
    assert (found["speedup"], found["noisy"]) == ([1, 2], [False, True])
    assert (found["seconds_min"], found["seconds_max"]) == ([9.9, 4.9], [10.2, 45])
    (warning,) = caplog.messages
    assert "on 2 ranks is noisy: its runs took from 4.9 to 45 s, and `walk` varied most" in warning
    figures = hpclp.report(study).figures
    (bars,) = figures["speedup"].axes[0].containers[0][2]
    assert bars.get_segments()[1][:, 1] == pytest.approx([10 / 45, 10 / 4.9])
    assert [bar.get_height() for bar in figures["supersteps"].axes[0].patches] == [10, 5]
    assert "memory" not in figures


def test_a_nodes_memory_is_the_sum_over_its_ranks(tmp_path):
    for ranks in (1, 2, 4):
        made_up(tmp_path, ranks, 1.0, node_size=2)
    study = hpclp.scaling(collect=tmp_path)
    assert totals(study)["nodes"] == [1, 1, 2]
    assert [bar.get_height() for bar in hpclp.report(study).figures["memory"].axes[0].patches] == [1, 1 + 2, 3 + 4]
    made_up(tmp_path, 8, 1.0)  # as an earlier release wrote it
    assert np.isnan(totals(hpclp.scaling(collect=tmp_path))["node_memory"]).tolist() == [False] * 3 + [True]
    made_up(tmp_path, 4, 1.0, node_size=4)
    with pytest.raises(hpclp.InputError, match="different numbers of nodes"):
        hpclp.scaling(collect=tmp_path)


def test_a_weak_study_is_measured_against_its_smallest_run(tmp_path):
    made_up(tmp_path, 2, 4.0, graph="small")
    made_up(tmp_path, 4, 5.0, graph="large", score=2.0)
    found = totals(hpclp.scaling(collect=tmp_path, weak=True))
    assert [found[name][1] for name in ("speedup", "efficiency", "serial_fraction")] == pytest.approx([1.6, 0.8, 0.4])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": 2.0}, "gave different results"),
        ({"graph": "b"}, "different graphs. Give --weak"),
        ({"seed": 1}, "differ in `seed`"),
        ({"compiling": True}, "compiling kernels"),
    ],
)
def test_runs_that_do_not_compare_are_refused(tmp_path, change, message):
    made_up(tmp_path, 1, 2.0)
    made_up(tmp_path, 2, 1.0, **change)
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.scaling(collect=tmp_path)


@pytest.mark.parametrize(("change", "option"), [({"index": "cn"}, "--index"), ({"auc_error": 0.01}, "--auc")])
def test_a_weak_study_of_different_methods_is_refused(tmp_path, change, option):
    made_up(tmp_path, 1, 2.0, graph="small")
    made_up(tmp_path, 2, 2.0, graph="large", **change)
    with pytest.raises(hpclp.InputError, match=f"the same {option}"):
        hpclp.scaling(collect=tmp_path, weak=True)


@pytest.mark.parametrize("pivots", [None, 8])
def test_a_weak_study_may_not_cross_from_exact_centralities_to_estimates(tmp_path, pivots):
    small = hpclp.communities("karate", pivots=pivots)
    small.parameters.pop("compiling", None)
    small.save(tmp_path / "1.h5")
    replace(small, ranks=2, graph=small.graph | {"vertices": 5001}).save(tmp_path / "2.h5")
    if pivots:
        assert hpclp.scaling(collect=tmp_path, weak=True).parameters["rank_counts"] == [1, 2]
    else:
        with pytest.raises(hpclp.InputError, match=r"`pivots` \(all; 64\)"):
            hpclp.scaling(collect=tmp_path, weak=True)


def test_split_is_timed_without_touching_the_splits_in_its_folder(tmp_path):
    (tmp_path / "1-train.tsv").write_text("earlier")
    study = hpclp.scaling(["split", "karate", "--folds", "2", "-o", tmp_path], rank_counts=[2], repeats=2)
    assert {"split", "write"} <= set(study["phase"])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("1-train.tsv", "earlier")]


def test_a_study_on_this_machine_is_saved_like_any_result(tmp_path):
    command = "evaluate karate --index ra-cc --holdout 0.2"
    study = hpclp.scaling(command, rank_counts=[2, 1], repeats=2, output=tmp_path / "study.h5")
    assert {"read", "louvain", "walk", "total"} <= set(study["phase"])
    assert study.groups["runs"]["ranks"].tolist() == [1, 1, 2, 2]
    assert set(study.groups["supersteps"]["ranks"]) == {1, 2}
    assert totals(study)["node_memory"][1] > study.groups["runs"]["peak_memory"][2:].min() > 0
    assert [size > 0 for size in totals(study)["bytes"]] == [False, True]
    assert_same_table(hpclp.load(tmp_path / "study.h5").table, study.table)


def test_a_placeholder_makes_a_weak_study(tmp_path):
    for ranks in (1, 2):
        np.savetxt(tmp_path / f"graph-{ranks}.txt", edges(small_graph(ranks)), "%d")
    command = ("predict", tmp_path / "graph-{ranks}.txt", "--index", "ra")
    done = hpclp_command("scaling", "--rank-counts", "1,2", "--repeats", 1, "-o", tmp_path / "s.h5", "--", *command)
    assert "modelled_speedup" in done.stdout, done.stderr
    study = hpclp.load(tmp_path / "s.h5")
    assert study.parameters["kind"] == "weak"
    assert "edges; a weak study of predict on 1, 2 ranks" in done.stderr
    assert study.groups["runs"]["edges"].tolist() == [small_graph(ranks).size() for ranks in (1, 2)]


@pytest.mark.parametrize(
    ("command", "message"), [("predict karate --tpo 3", "--tpo"), ("predict karate -o x.h5", "put -o before")]
)
def test_a_mistake_in_the_command_comes_back(command, message):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.scaling(command, rank_counts=[1])

"""The index `auto`."""

import logging

import networkx as nx
import numpy as np
import pytest
from mpi4py import MPI

import hpclp
from hpclp.api import call
from hpclp.base.hashing import salt_for
from hpclp.evaluation import choosing
from hpclp.evaluation.splits import holdout
from support import WORLD, assert_same_table, edges, hide, table

CLUSTERED = edges(nx.powerlaw_cluster_graph(200, 4, 0.6, seed=1))
KINDS = {
    "plain": {},
    "directed": {"directed": True},
    "two-mode": {"two_mode": True},
    "weighted": {"weight": 3},
    "timed": {"time": 3},
}


@pytest.fixture(autouse=True)
def few_splits(monkeypatch):
    """Two splits run side by side, which is quick. A single one is spread over all the ranks."""
    monkeypatch.setattr(choosing, "_MOST_SPLITS", 2)


def of_kind(kind, **more):
    third = np.random.default_rng(0).integers(1, 50, len(CLUSTERED))
    return hpclp.read(
        list(map(tuple, np.column_stack([CLUSTERED, third]).tolist())), columns="1,2", **KINDS[kind], **more
    )


def keywords_of(name):
    index, *words = name.split()
    return {"index": index} | {word[2:].replace("-", "_"): it for word, it in zip(words[::2], words[1::2], strict=True)}


def found_by(result):
    candidates = result.groups["candidates"]
    return dict(zip(candidates["candidate"], candidates["found"].tolist(), strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_the_links_are_those_of_the_best_candidate_on_any_number_of_ranks(kind):
    graph = of_kind(kind)
    result, alone = hpclp.predict(graph), hpclp.predict(of_kind(kind, comm=MPI.COMM_SELF))
    found = found_by(result)
    assert found == found_by(alone)
    assert result.chosen == max(found, key=found.get)
    assert result.parameters["index"] == result.chosen.split()[0]
    assert_same_table(table(result), table(hpclp.predict(graph, **keywords_of(result.chosen))))
    expected = {"directed": "ra --motif path", "weighted": "ra --weight-power 0", "timed": "l3 --half-life 12"}
    assert expected.get(kind, "l3") in found
    assert ("ra" in found) == (kind != "two-mode")


@pytest.mark.parametrize(
    ("kind", "job"),
    [
        ("plain", {"top": 150, "among": list(range(0, 200, 3)), "exclude": [(0, y) for y in range(1, 200)]}),
        ("plain", {"per_vertex": 3}),
        ("directed", {"top": 150}),
        ("two-mode", {"per_vertex": 2, "side": "right", "among": [0, 4, 5, 6, 7, 8]}),
    ],
)
def test_a_candidate_finds_what_predict_finds_on_the_validation_split(kind, job, monkeypatch):
    monkeypatch.setattr(choosing, "_MOST_SPLITS", 1)
    monkeypatch.setattr(choosing, "_INDICES", ("l3", "pa"))
    graph = of_kind(kind)
    split = holdout(graph, round(0.1 * graph.edges), salt_for(0, "validation"))
    hidden = {tuple(pair) for pair in graph.names.at(graph.ranks.concatenate(split.probe.own_edges())).tolist()}
    hidden |= {pair[::-1] for pair in hidden} if kind == "plain" else set()
    result, inner = hpclp.predict(graph, **job), dict(job)
    if "top" in job:
        inner["top"] += split.probe.edges
    if "exclude" in job:
        inner["exclude"] = [pair for pair in job["exclude"] if pair not in set(map(tuple, CLUSTERED.tolist()))]
    for name in ("l3", "pa"):
        links = table(hpclp.predict(split.train, index=name, **inner))
        pairs = zip(links["source"].tolist(), links["target"].tolist(), strict=True)
        assert found_by(result)[name] == sum(pair in hidden for pair in pairs) > 0


def test_a_graph_without_triangles_gets_paths_of_three_hops():
    blocks = [nx.bipartite.random_graph(8, 8, 0.7, seed=seed) for seed in range(12)]
    result = hpclp.predict(edges(nx.disjoint_union_all(blocks)), two_mode=False)
    assert result.chosen in ("l3", "lp") and result.beats_chance
    assert found_by(result)["ra"] == 0


def test_the_note_says_what_to_expect_or_that_nothing_beats_chance(caplog):
    with caplog.at_level(logging.INFO, "hpclp"):
        clustered, noise = hpclp.predict(CLUSTERED), hpclp.predict(edges(nx.gnm_random_graph(200, 800, seed=1)))
    assert clustered.beats_chance and not noise.beats_chance
    text = WORLD.bcast(caplog.text)
    mean = found_by(clustered)[clustered.chosen] / 2
    assert f"auto chose {clustered.chosen}, which found {mean:.2g} of 78 hidden edges" in text
    assert "No index clearly beats chance" in text
    assert f"random pairs would have {80 * 180 / (19_900 - 720):.2g}." in text


@pytest.mark.parametrize("pairs", [[(0, 1)], [(0, 1), (1, 2)], [(0, 1), (1, 2), (0, 2)]])
def test_a_graph_too_small_to_choose_on_gets_ra(pairs):
    result = hpclp.predict(pairs)
    assert (result.chosen, len(table(result)["score"])) == ("ra", len(pairs) == 2)


def test_an_option_implies_its_index_and_fixes_its_parameter():
    labels = dict.fromkeys(range(34), 0)
    for option, index in (({"alpha": 0.7}, "ra-cc"), ({"delta": "auto"}, "ecn"), ({"communities": labels}, "ra-cc")):
        result = hpclp.predict("karate", **option)
        assert (result.parameters["index"], "candidates" in result.groups) == (index, False)
    found = found_by(hpclp.predict(of_kind("directed"), index="auto", motif="in", delta=3, max_degree=20))
    assert list(found) == ["ra --motif in", "ecn --delta 3", "ra-cc --motif in", "l3", "lp"]


def test_a_large_graph_loses_the_costly_candidates_or_samples_its_sources(monkeypatch):
    whole = {kind: found_by(hpclp.predict(of_kind(kind), per_vertex=5)) for kind in ("plain", "two-mode")}
    monkeypatch.setattr(choosing, "_THREE_HOP_WORK", 0)
    monkeypatch.setattr(choosing, "_THREE_HOP_WORK_PER_EDGE", 32)
    monkeypatch.setattr(choosing, "_SAMPLED_SOURCES", 30)
    for kind, name in (("plain", "ra"), ("two-mode", "l3")):
        found = found_by(hpclp.predict(of_kind(kind), per_vertex=5))
        assert found == found_by(hpclp.predict(of_kind(kind, comm=MPI.COMM_SELF), per_vertex=5))
        assert found[name] < whole[kind][name] and ("l3" in found) == (kind == "two-mode")


def test_evaluate_chooses_inside_the_training_graph():
    train, hidden = hide(nx.Graph(CLUSTERED.tolist()), 0.2, seed=1)
    chosen = hpclp.predict(train).chosen
    for probe in (hidden, np.array(list(nx.non_edges(train)))[::200]):
        result = hpclp.evaluate(train, index="auto", probe=probe)
        found, same = table(result), table(hpclp.evaluate(train, probe=probe, **keywords_of(chosen)))
        assert (found["index"][0], found["note"][0]) == ("auto", f"chose {chosen} in 1 split")
        assert (found["auc"], found["precision"]) == (same["auc"], same["precision"])


def test_a_graph_keeps_the_choice_for_the_same_job(monkeypatch):
    graph, jobs, choose = hpclp.read(CLUSTERED), [], choosing._choose
    monkeypatch.setattr(call, "_SHARE_FOR_STORE", 0.5)
    monkeypatch.setattr(choosing, "_choose", lambda *given: jobs.append(given[2].count) or choose(*given))
    for job in (
        {"per_vertex": 2, "vertices": [1]},
        {"per_vertex": 2, "vertices": [7]},
        {"per_vertex": 2, "among": [3]},
    ):
        hpclp.predict(graph, **job)
    assert jobs == [2, 2]

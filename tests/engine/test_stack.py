"""`stack` as users meet it. Few splits and networks keep these quick."""

from functools import partial

import networkx as nx
import numpy as np
import polars as pl
import pytest
from mpi4py import MPI
from sklearn.metrics import average_precision_score, roc_auc_score

import hpclp
import oracle
from hpclp.api import call
from hpclp.evaluation import measure, shortlists
from hpclp.indices.stack import features, model, scorer, shortlist
from hpclp.reports import calibration
from support import assert_same_table, edges, hide, matrix, table

CLUSTERED = nx.disjoint_union(nx.powerlaw_cluster_graph(150, 3, 0.6, seed=1), nx.grid_2d_graph(5, 5))


@pytest.fixture(autouse=True)
def small_model(monkeypatch):
    monkeypatch.setattr(model, "_MOST_SPLITS", 2)
    monkeypatch.setattr(model, "_NETWORKS", 2)
    monkeypatch.setattr(features, "_PARTITIONS", 2)
    monkeypatch.setattr(shortlists, "_SAMPLE", 4000)


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        request.getfixturevalue("as_on_a_large_graph")


@pytest.fixture
def as_on_a_large_graph(monkeypatch):
    monkeypatch.setattr(model, "_WALK_WORK", 0)
    monkeypatch.setattr(shortlist, "EVERY_PAIR_UP_TO", 0)
    monkeypatch.setattr(shortlist, "_LEAST_OVERALL", 200)


def links_of(columns):
    return list(zip(columns["source"].tolist(), columns["target"].tolist(), strict=True))


def test_a_random_graph_cannot_be_predicted(size):
    """A model that had seen the probe in any way would tell it from the non-edges."""
    graph = edges(nx.gnm_random_graph(400, 5000, seed=3))
    found = table(hpclp.evaluate(graph, index="stack", holdout=0.2, auc=20_000, top=0))
    assert found["auc"][0] == pytest.approx(0.5, abs=0.03)  # three standard errors for 1,000 probe edges


def test_the_probe_leaves_no_trace_in_the_model(size):
    """The importances depend on every feature of every example."""
    train, hidden = hide(CLUSTERED, 0.1, 0)
    graph, others = hpclp.read(matrix(train)), np.array(oracle.unlinked_pairs(train))[::50]

    def gains(result):
        return dict(zip(*(result.groups["importances"][name] for name in ("feature", "importance")), strict=True))

    expected = gains(hpclp.predict(graph, index="stack"))
    for probe in (hidden, others):
        found = gains(hpclp.evaluate(graph, probe=probe, index="stack", auc=100, top=0))
        assert found == pytest.approx(expected, rel=1e-12)


def test_it_learns_what_common_neighbours_miss(size):
    """In a two-mode network, linked vertices never share a neighbour."""
    chances = np.kron([[0, 1], [1, 0]], np.eye(4) * 0.8 + 0.01)
    graph = edges(nx.stochastic_block_model([25] * 8, chances.tolist(), seed=1))
    found = table(hpclp.evaluate(graph, index="stack,ra", holdout=0.1, one_mode=True))
    assert found["auc"][0] > 0.9 > 0.5 > found["auc"][1]
    assert found["precision"][0] > 0.15 > found["precision"][1]


def test_predict_and_evaluate_rank_by_the_scores():
    train, hidden = hide(CLUSTERED, 0.1, 0)
    graph, pairs = hpclp.read(matrix(train)), np.array(oracle.unlinked_pairs(train))
    both = table(hpclp.score(graph, np.concatenate([pairs, pairs[:, ::-1]]), index="stack"))["stack"]
    scores = both[: len(pairs)]
    np.testing.assert_array_equal(scores, both[len(pairs) :])
    assert 0 < scores.min() < scores.max() < 1

    sources, targets, best = oracle.ranked(pairs, scores)
    found = table(hpclp.predict(graph, index="stack", top=40, exclude=[(sources[0], targets[0])]))
    assert_same_table(found, {"source": sources[1:41], "target": targets[1:41], "score": best[1:41]})

    found = table(hpclp.predict(graph, index="stack", per_vertex=4, vertices=[7, 160]))
    expected = [np.sort(scores[(pairs == vertex).any(axis=1)])[:-5:-1] for vertex in (7, 160)]
    np.testing.assert_array_equal(found["score"], np.concatenate(expected))

    probe = nx.Graph(hidden.tolist())
    is_hidden = [probe.has_edge(*pair) for pair in pairs]
    found = table(hpclp.evaluate(graph, probe=hidden, index="stack", top=40))
    assert found["auc"][0] == pytest.approx(roc_auc_score(is_hidden, scores))
    assert found["average_precision"][0] == pytest.approx(average_precision_score(is_hidden, scores))
    assert found["precision"][0] == np.mean(
        [probe.has_edge(*pair) for pair in zip(sources[:40], targets[:40], strict=True)]
    )
    assert found["coverage"][0] == 1


def test_a_shortlist_is_what_the_cheap_indices_propose(as_on_a_large_graph):
    train, hidden = hide(CLUSTERED, 0.1, 0)
    graph, probe = hpclp.read(matrix(train)), nx.Graph(hidden.tolist())

    def proposed(*indices, **how):
        lists = (table(hpclp.predict(graph, index=index, **how)) for index in indices)
        return np.array(sorted({link for columns in lists for link in links_of(columns)}))

    pairs = proposed("ra", "cn", "ecn", "l3", top=200)
    sources, targets, best = oracle.ranked(pairs, table(hpclp.score(graph, pairs, index="stack"))["stack"])
    found = table(hpclp.predict(graph, index="stack", top=30))
    assert_same_table(found, {"source": sources[:30], "target": targets[:30], "score": best[:30]})
    measured = table(hpclp.evaluate(graph, probe=hidden, index="stack", top=30))
    assert measured["precision"][0] == np.mean([probe.has_edge(*link) for link in links_of(found)])
    assert 0 < measured["coverage"][0] == sum(probe.has_edge(*pair) for pair in pairs) / len(hidden) < 1

    pairs = proposed("ra", "l3", per_vertex=20, exclude=hidden)
    sources, _, best = oracle.ranked(pairs, table(hpclp.score(graph, pairs, index="stack"))["stack"])
    found = table(hpclp.predict(graph, index="stack", per_vertex=3, exclude=hidden))
    np.testing.assert_array_equal(
        found["score"], np.concatenate([best[sources == vertex][:3] for vertex in sorted(train)])
    )

    assert len(table(hpclp.predict(graph, index="stack", top=1000))["score"]) == 1000


def test_average_precision_and_calibration_beyond_the_shortlist(as_on_a_large_graph, monkeypatch):
    train, hidden = hide(CLUSTERED, 0.1, 0)
    graph, pairs, probe = hpclp.read(matrix(train)), np.array(oracle.unlinked_pairs(train)), nx.Graph(hidden.tolist())
    scores = table(hpclp.score(graph, pairs, index="stack"))["stack"]
    is_hidden = np.array([probe.has_edge(*pair) for pair in pairs])
    monkeypatch.setattr(shortlist, "_LEAST_OVERALL", 1000)
    monkeypatch.setattr(measure, "_EXACT_PAIRS", 0)
    monkeypatch.setattr(measure, "_FIRST_SAMPLE", 1000)
    monkeypatch.setattr(measure, "LARGEST_AUC_ERROR", 1)
    found = table(hpclp.evaluate(graph, probe=hidden, index="stack"))
    assert found["average_precision"][0] == pytest.approx(average_precision_score(is_hidden, scores), rel=0.03)

    monkeypatch.setattr(shortlist, "EVERY_PAIR_UP_TO", len(pairs))
    result = hpclp.evaluate(graph, probe=hidden, index="stack")
    assert table(result)["average_precision"][0] == pytest.approx(average_precision_score(is_hidden, scores))
    counted = result.groups["calibration"]
    for name, weights in {"pairs": None, "expected": scores, "hidden": is_hidden * 1}.items():
        expected = np.histogram(scores, [*counted["from_score"], 1], weights=weights)[0]
        np.testing.assert_allclose(counted[name], expected, atol=1e-5)
    assert [plot.name for plot in calibration.plots(result)] == ["calibration"]


@pytest.mark.parametrize(
    "job",
    [partial(hpclp.predict, per_vertex=3, explain=True), partial(hpclp.evaluate, holdout=0.1, per_vertex=5)],
    ids=["predict", "evaluate"],
)
def test_ranks_memory_and_order_leave_no_trace(job, size, tight_memory, monkeypatch):
    expected = job(edges(CLUSTERED), index="stack", comm=MPI.COMM_SELF)
    graph = hpclp.read(np.random.default_rng(0).permutation(edges(CLUSTERED))[:, ::-1])
    monkeypatch.setattr(scorer, "_held_bytes", lambda *_: 0)
    monkeypatch.setattr(scorer, "_LEAST_WORKING_BYTES", 0)
    found = job(graph, index="stack", memory=tight_memory(graph, 1_500_000))
    assert_same_table(table(found), expected.table)
    assert_same_table(found.groups["importances"], expected.groups["importances"])


@pytest.mark.parametrize("graph", [nx.path_graph(2), nx.path_graph(3), nx.complete_graph(5), nx.star_graph(6)], ids=str)
def test_tiny_graphs(graph):
    assert set(links_of(table(hpclp.predict(edges(graph), index="stack")))) == set(oracle.unlinked_pairs(graph))


def test_the_output_names_the_features_that_mattered():
    for result in (
        hpclp.predict(edges(CLUSTERED), index="stack"),
        hpclp.evaluate(edges(CLUSTERED), index="stack", folds=2),
    ):
        importances = result.groups["importances"]
        assert importances["importance"].sum() == pytest.approx(1)
        assert {"ra", "l3", "same community"} < set(importances["feature"])
        assert result.leading_features.startswith(importances["feature"][np.argmax(importances["importance"])])


def test_work_out_of_reach_is_refused(monkeypatch, tight_memory):
    with pytest.raises(hpclp.InputError, match="stack needs --memory"):
        hpclp.predict("karate", index="stack", memory=tight_memory(hpclp.read("karate"), 20_000_000))
    monkeypatch.setattr(measure, "EXACT_WORK", 100)
    with pytest.raises(hpclp.InputError, match="each of 483 pairs"):
        hpclp.evaluate("karate", index="stack", top="mean")


# What is known besides the edges. In each graph, nothing else tells which pairs are linked.

RANDOM = edges(nx.gnm_random_graph(200, 1500, seed=4))
GROUP = np.arange(240) % 12
IN_GROUPS = edges(nx.Graph([(x, y) for x, y in nx.gnp_random_graph(240, 0.08, seed=2).edges if GROUP[x] == GROUP[y]]))


def auc_of(graph, **how):
    return table(hpclp.evaluate(graph, index="stack", holdout=0.1, top=0, **how))["auc"][0]


def frame(pairs, **columns):
    return pl.DataFrame({"source": pairs[:, 0], "target": pairs[:, 1], **columns})


def test_it_learns_that_arcs_come_back(as_on_a_large_graph):
    arcs = np.concatenate([RANDOM, RANDOM[:1200, ::-1]])
    found = table(hpclp.evaluate(arcs, index="stack", holdout=0.1, directed=True))
    assert found["auc"][0] > 0.85 and found["precision"][0] > 0.3


def test_it_learns_from_weights():
    """Only the heavy edges close triangles."""
    cliques = nx.gnp_random_graph(200, 0.6, seed=1)
    heavy = np.array([edge for edge in cliques.edges if edge[0] // 10 == edge[1] // 10])
    light = np.array([edge for edge in RANDOM.tolist() if edge[0] // 10 != edge[1] // 10])
    train, probe = np.concatenate([heavy[1::4], heavy[2::4], heavy[3::4], light]), heavy[::4]
    rows = frame(train, weight=np.where(np.arange(len(train)) < len(train) - len(light), 9.0, 1.0))
    plain, weighted = (
        table(hpclp.evaluate(rows, probe=probe, index="stack", top=0, **how))["auc"][0]
        for how in ({}, {"weight": "weight"})
    )
    assert weighted > plain + 0.05


def test_it_learns_who_is_active_of_late():
    rng = np.random.default_rng(0)
    times = np.arange(4000)
    active = rng.permutation(200)[(times[:, None] // 10 + rng.integers(60, size=(4000, 2))) % 200]
    assert auc_of(frame(active, time=times), time="time") > 0.8


@pytest.mark.parametrize(
    "attributes",
    [
        {"vertex": np.arange(240), "group": [None if v % 17 == 0 else f"g{g}" for v, g in enumerate(GROUP)]},
        {"vertex": np.arange(240), "age": np.where(np.arange(240) % 17, GROUP + np.linspace(0, 0.5, 240), np.nan)},
        {"vertex": np.tile(np.arange(240), 2), "word": [*(f"g{g}" for g in GROUP), *(np.arange(240) % 7).astype(str)]},
    ],
    ids=["categories", "numbers", "terms"],
)
def test_attributes_give_partners_to_a_vertex_without_edges(attributes, as_on_a_large_graph):
    newcomers = sorted(set(range(240)) - set(IN_GROUPS.ravel()) - set(range(0, 240, 17)))
    links = table(hpclp.predict(IN_GROUPS, attributes=attributes, per_vertex=3, vertices=newcomers))
    assert sorted(set(links["source"])) == newcomers
    assert np.mean(GROUP[links["source"]] == GROUP[links["target"]]) > 0.85


def test_links_of_a_two_mode_graph_go_from_left_to_right(size):
    pairs = np.array([(x, y) for x, y in nx.gnp_random_graph(120, 0.6, 1, directed=True).edges if x % 6 == y % 6])
    found = table(hpclp.evaluate(pairs, index="stack", holdout=0.1, two_mode=True, per_vertex=10))
    assert found["auc"][0] > 0.93 and found["vertex_recall"][0] > 0.8


@pytest.mark.skipif(MPI.COMM_WORLD.size == 1, reason="it compares several ranks with one")
@pytest.mark.parametrize(
    ("kind", "size"), [({"directed": True}, "large"), ({"two_mode": True}, "small"), ({}, "large")], indirect=["size"]
)
def test_ranks_leave_no_trace_whatever_is_known(kind, size):
    rng, pairs = np.random.default_rng(0), np.concatenate([edges(CLUSTERED), edges(CLUSTERED)[::3, ::-1]])
    rows = frame(pairs, weight=rng.uniform(1, 5, len(pairs)), time=rng.integers(300, size=len(pairs)))
    attributes = {"vertex": np.arange(180), "age": rng.normal(size=180), "group": list("abc" * 60)}
    attributes |= {"side": ["left"] * 180} if "two_mode" in kind else {}
    job = partial(hpclp.predict, rows, weight="weight", time="time", attributes=attributes, **kind)
    for how in ({"per_vertex": 2}, {"top": 20}) if kind == {} else ({"per_vertex": 2},):
        assert_same_table(table(job(**how)), job(comm=MPI.COMM_SELF, **how).table)


def test_explain_gives_the_features_that_raised_the_score(as_on_a_large_graph):
    arcs = np.concatenate([RANDOM, RANDOM[:1200, ::-1]])
    found = table(hpclp.predict(arcs, index="stack", directed=True, top=5, explain=True))
    for names, values, effects in zip(*(found[f"feature{end}"] for end in ("s", "_values", "_effects")), strict=True):
        assert (names[0], values[0]) == ("reverse arc", 1)
        assert list(effects) == sorted(effects, reverse=True)


# Fitting once.


@pytest.fixture
def never_learns_again(monkeypatch):
    return lambda: monkeypatch.setattr(scorer, "learn", None)


def test_a_saved_model_gives_the_links_of_learning_afresh(size, tmp_path, never_learns_again):
    path, graph = MPI.COMM_WORLD.bcast(tmp_path / "model.h5"), hpclp.read(edges(CLUSTERED))
    expected = table(hpclp.predict(graph, index="stack"))
    fitted = hpclp.fit(graph, output=path)
    assert table(fitted)["importance"].sum() == pytest.approx(1)
    never_learns_again()
    for given in (fitted, path):
        assert_same_table(table(hpclp.predict(graph, model=given)), expected)


def test_a_model_serves_a_graph_too_large_for_its_walks(monkeypatch):
    fitted = hpclp.fit(edges(CLUSTERED))
    monkeypatch.setattr(model, "_WALK_WORK", 0)
    assert auc_of(edges(nx.powerlaw_cluster_graph(300, 4, 0.9, seed=5)) + 1000, model=fitted) > 0.8


def test_a_model_is_refused_where_it_would_mislead(tmp_path):
    train, hidden = hide(CLUSTERED, 0.1, 0)
    whole, part = hpclp.fit(edges(CLUSTERED)), hpclp.fit(edges(train))
    for how in ({"graph": edges(CLUSTERED)}, {"graph": edges(train), "probe": hidden}):
        with pytest.raises(hpclp.InputError, match="100% of the hidden edges"):
            hpclp.evaluate(how.pop("graph"), model=whole, **how)
    assert table(hpclp.evaluate(edges(train), probe=hidden, model=part))["auc"][0] > 0.7
    hpclp.evaluate(RANDOM, holdout=0.5, model=whole)  # another network, which shares some edges by chance

    part.groups["model_1_networks"]["weight"] = np.zeros(9999)
    for how, message in [
        ({"model": whole, "directed": True}, "fitted on a plain graph.*--directed"),
        ({"model": whole, "attributes": {"vertex": [0, 1], "age": [3, 4]}}, "Only this run has: .?age .numbers"),
        ({"model": whole, "index": "ra"}, "for `stack` alone"),
        ({"model": hpclp.info("karate")}, "takes a result of `hpclp fit`"),
        ({"model": part}, "damaged"),
    ]:
        with pytest.raises(hpclp.InputError, match=message):
            hpclp.predict(edges(CLUSTERED), **how)
    with pytest.raises(hpclp.InputError, match="only be kept as HDF5"):
        hpclp.fit("karate", output=MPI.COMM_WORLD.bcast(tmp_path / "model.csv"))


def test_kept_splits_go_by_what_the_attributes_and_the_model_hold(tmp_path):
    folder, ages = MPI.COMM_WORLD.bcast(tmp_path), {"vertex": np.arange(34), "age": np.arange(34)}
    models = [hpclp.fit(RANDOM[:300] + 1000, seed=seed) for seed in (0, 1)]
    runs = [
        {"attributes": ages},
        {"attributes": ages | {"age": np.arange(34) % 5}},
        *({"model": one} for one in models),
    ]
    for how in runs + runs:
        hpclp.evaluate("karate", holdout=0.2, keep=folder, **how)
    assert len(list(folder.glob("*.h5"))) == len(runs)


def test_a_graph_keeps_its_model_for_the_same_parameters(monkeypatch, never_learns_again):
    monkeypatch.setattr(call, "_SHARE_FOR_STORE", 0.5)
    graph = hpclp.read(edges(CLUSTERED))
    expected = table(hpclp.predict(graph, index="stack", per_vertex=3))
    assert table(hpclp.predict(graph, index="stack", per_vertex=3, seed=1))["score"][0] != expected["score"][0]
    never_learns_again()
    found = table(hpclp.predict(graph, index="stack", per_vertex=3, vertices=[0]))
    assert_same_table(found, {name: values[:3] for name, values in expected.items()})

import math
from fractions import Fraction
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hpclp
import oracle
from hpclp.engine.query import UNNAMED
from hpclp.evaluation import measure
from support import assert_same_table, data_file, edges, hide, hub_graph, matrix, seeds, small_graph, table

TWO_HOP = [*oracle.LOCAL, "ecn"]


def scored_split(graph, seed, indices):
    """A split, every pair outside its training graph, which of those are the probe, and their scores."""
    train, probe = hide(graph, 0.15, seed)
    pairs = oracle.unlinked_pairs(train)
    return (
        matrix(train),
        probe,
        np.array(pairs),
        oracle.marked(pairs, probe),
        table(hpclp.score(matrix(train), pairs, index=indices)),
    )


def assert_metrics(found, row, expected):
    assert {name: found[name][row] for name in expected} == pytest.approx(expected, abs=1e-9), found["index"][row]


@settings(max_examples=6)
@given(seeds, st.sampled_from([1, 20, 10**6]))
def test_exact_metrics_agree_with_scikit_learn(seed, top):
    train, probe = hide(small_graph(seed), 0.15, seed)
    found = table(hpclp.evaluate(matrix(train), probe=probe, index=TWO_HOP, top=top))
    scores = oracle.Scores(train, dict(enumerate(table(hpclp.communities(matrix(train)))["community"])))
    pairs = oracle.unlinked_pairs(train)
    for row, index in enumerate(TWO_HOP):
        expected = oracle.metrics([scores(index, *pair) for pair in pairs], oracle.marked(pairs, probe), top)
        assert_metrics(found, row, expected)


@pytest.mark.parametrize(("graph", "top"), [(hub_graph(1), 40), (hub_graph(2), "probe"), (small_graph(3), 400)])
def test_a_sample_estimates_the_auc_and_leaves_precision_exact(graph, top):
    options = {"index": ["cn", "jaccard", "ra-w", "aa-cc", "ecn"], "holdout": 0.2, "top": top}
    exact, sampled = (table(hpclp.evaluate(matrix(graph), auc=auc, **options)) for auc in ("exact", 20_000))
    assert (sampled["auc_error"] > 0).all() and (exact["auc_error"] == 0).all()
    assert (np.abs(sampled["auc"] - exact["auc"]) < 4 * sampled["auc_error"]).all()
    np.testing.assert_allclose(sampled["precision"], exact["precision"], atol=1e-12)
    assert np.isnan(sampled["average_precision"]).all()


def test_too_much_work_switches_to_a_sample_of_bounded_error(monkeypatch):
    exact = table(hpclp.evaluate("karate", index="ra", holdout=0.2))
    monkeypatch.setattr(measure, "EXACT_WORK", 100)
    assert table(hpclp.evaluate("karate", index="ra", holdout=0.2))["auc_error"][0] == 0  # 528 paths on 78 edges
    monkeypatch.setattr(measure, "EXACT_WORK_PER_EDGE", 6)
    sampled = table(hpclp.evaluate("karate", index="ra", holdout=0.2))
    assert 0.0001 < sampled["auc_error"][0] <= 0.0002
    assert sampled["auc"][0] == pytest.approx(exact["auc"][0], abs=0.0008)


def test_a_constant_score_has_an_auc_of_one_half():
    assert table(hpclp.evaluate([(0, 1), (2, 3), (4, 5)], index="cn", folds=3))["auc"][0] == 0.5


def test_top_mean_counts_the_pairs_above_the_mean():
    train, probe, _, is_probe, scores = scored_split(small_graph(4), 4, ["cn", "ra-cc"])
    found = table(hpclp.evaluate(train, probe=probe, index="cn,ra-cc", top="mean"))
    for row, index in enumerate(found["index"]):
        hits = is_probe[scores[index] > scores[index].mean()]
        assert_metrics(found, row, {"precision": hits.mean(), "recall": hits.sum() / len(probe)})


def test_given_negatives_are_the_only_non_edges():
    train, probe, pairs, is_probe, scores = scored_split(small_graph(6), 6, ["cn"])
    counted = is_probe | (np.arange(len(pairs)) % 4 == 0)
    found = table(hpclp.evaluate(train, probe=probe, negatives=pairs[counted & ~is_probe], index="cn", top=10))
    positive, negative = scores["cn"][is_probe], np.sort(scores["cn"][counted & ~is_probe])
    places = 1 + ((negative > positive[:, None]).sum(axis=1) + (negative >= positive[:, None]).sum(axis=1)) / 2
    expected = {"mrr": np.mean(1 / places), **{f"hits@{k}": np.mean(positive > negative[-k]) for k in (1, 3, 20)}}
    assert_metrics(found, 0, expected | oracle.metrics(scores["cn"][counted], is_probe[counted], 10))


@pytest.mark.parametrize("graph", [small_graph(7), hub_graph(7)])
def test_recommendations_share_their_last_places(graph):
    train, probe, pairs, is_probe, scores = scored_split(graph, 7, ["cn", "jaccard"])
    found = table(hpclp.evaluate(train, probe=probe, index="cn,jaccard", per_vertex=3))
    for row, index in enumerate(found["index"]):
        recalls, hit_rates = [], []
        for vertex in np.unique(probe):
            own = (pairs == vertex).any(axis=1)
            offered = own & (scores[index] > 0)
            values, hidden = oracle.tie_rounded(scores[index][offered]), is_probe[offered]
            listed = min(3, len(values))
            last = np.sort(values)[-listed] if listed else np.inf
            places, tied = listed - np.sum(values > last), hidden[values == last]
            recalls.append(oracle.hits_among_best(values, hidden, listed) / is_probe[own].sum() if listed else 0)
            all_miss = math.comb(int(np.sum(~tied)), places) / math.comb(len(tied), places)
            hit_rates.append(1 if hidden[values > last].any() else 1 - all_miss)
        assert_metrics(found, row, {"vertex_recall": np.mean(recalls), "hit_rate": np.mean(hit_rates)})


def test_a_sweep_gives_what_single_values_give():
    options = {"index": "ra-cc,hdi-cc,ecn", "folds": 3}
    swept = table(hpclp.evaluate("karate", alpha="0:1:0.5", delta=[1, 2, 3], **options))
    for position, (alpha, delta) in enumerate([(0, 1), (0.5, 2), (1, 3)]):
        single = table(hpclp.evaluate("karate", alpha=alpha, delta=delta, **options))
        for column in ("alpha", "delta", "auc", "precision"):
            np.testing.assert_allclose(swept[column][position::3], single[column], rtol=1e-12)


def test_the_probe_has_no_say_in_a_tuned_parameter():
    train, probe = hide(nx.powerlaw_cluster_graph(150, 4, 0.7, seed=1), 0.2, 1)
    options = {"index": "ecn", "delta": "auto"}
    chosen = {
        table(hpclp.evaluate(matrix(train), probe=part, **options))["delta"][0] for part in (probe[:9], probe[9:])
    }
    assert chosen == {hpclp.predict(matrix(train), **options).parameters["delta"]}


def test_communities_that_saw_the_probe_are_refused():
    graph = nx.karate_club_graph()
    train, probe = hide(graph, 0.1, 0)
    with pytest.raises(hpclp.InputError, match="seen the probe"):
        hpclp.evaluate(matrix(graph), communities=hpclp.communities(matrix(graph)))
    with pytest.raises(hpclp.InputError, match="seen the probe"):
        hpclp.evaluate(matrix(train), probe=probe, communities=hpclp.communities(matrix(graph)))
    honest = hpclp.evaluate(matrix(train), probe=probe, communities=hpclp.communities(matrix(train)))
    assert_same_table(table(honest), table(hpclp.evaluate(matrix(train), probe=probe)))


def test_leads_get_the_corrected_paired_test():
    study = hpclp.evaluate(edges(nx.powerlaw_cluster_graph(200, 4, 0.8, seed=0)), index="ra,lhn", folds=8)
    ra, lhn = study.groups["splits"]["auc"].reshape(8, 2).T
    statistic = stats.ttest_rel(ra, lhn).statistic / math.sqrt(1 + 8 / 7)
    found = table(study)
    assert found["p_value"][1] == pytest.approx(2 * stats.t.sf(statistic, 7), rel=1e-3)
    assert np.isnan(found["p_value"][0])
    assert found["auc_std"][0] == pytest.approx(ra.std(ddof=1))


def test_several_graphs_get_their_own_rows():
    other = matrix(small_graph(0))
    both = table(hpclp.evaluate({"club": "karate", "other": other}, index="cn,ra", folds=3))
    assert both["graph"].tolist() == ["club", "club", "other", "other"]
    np.testing.assert_array_equal(both["auc"][2:], table(hpclp.evaluate(other, index="cn,ra", folds=3))["auc"])


def test_the_probe_may_name_new_vertices():
    study = hpclp.evaluate([(10, 20), (20, 30), (30, 40)], probe=[(10, 30), (5, 40)], index="cn")
    assert study.graph["vertices"] == 5
    assert table(study)["auc"][0] == pytest.approx((4.5 + 2) / 10)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (list(combinations(range(6), 2)), {}, "is complete"),
        ([(0, 1), (1, 2), (2, 3)], {}, "10 folds need as many edges"),
        ([(0, 1), (1, 2), (2, 3)], {"probe": [(1, 0), (2, 1)]}, "all 2 edges of --probe are in the training"),
        ([(0, 1), (1, 2), (2, 3)], {"holdout": 0.01}, "hides 0 of the 3"),
        ([(0, 1), (1, 2), (2, 3)], {"holdout": 0.4, "keep_connected": True}, "at most 0 edges"),
        ([(0, 1), (1, 2), (2, 3)], {"folds": 2, "negatives": [(0, 2), (2, 1)]}, "1 of the 2 pairs"),
        ("karate", {"folds": 3, "holdout": 0.1}, "do not go together"),
        ("karate", {"alpha": 1.5}, "from 0 to 1"),
        ("karate", {"index": "jacard"}, "did you mean jaccard"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(graph, options, message):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.evaluate(graph, **options)


@pytest.mark.parametrize(
    ("name", "aucs"), [("yeast", [0.892, 0.893]), ("usair", [0.935, 0.952]), ("power", [0.588] * 2)]
)
def test_ten_folds_on_published_networks(name, aucs):
    found = table(hpclp.evaluate(data_file(f"{name}.txt.gz"), index="cn,ra"))
    np.testing.assert_allclose(found["auc"], aucs, atol=0.004)


@pytest.mark.parametrize(
    ("name", "mrr"), [("citeseer", [0.2834, 0.2937, 0.2761]), ("pubmed", [0.1402, 0.1666, 0.1563])]
)
def test_the_published_mrr_of_the_heart_splits(name, mrr):
    train, probe, negatives = (data_file(f"heart-{name}/1-{part}.txt.gz") for part in ("train", "probe", "negatives"))
    assert (
        table(hpclp.evaluate(train, probe=probe, negatives=negatives, index="cn,aa,ra"))["mrr"].round(4).tolist() == mrr
    )


def test_communities_of_the_training_edges_serve_though_the_probe_adds_a_vertex():
    train, probe = edges(nx.karate_club_graph()), [(0, 9), (2, 33), (5, 34)]
    given = table(hpclp.evaluate(train, probe=probe, index="ra-cc", communities=hpclp.communities(train)))
    assert_same_table(given, table(hpclp.evaluate(train, probe=probe, index="ra-cc")))


class Person:
    pass


@pytest.mark.parametrize("label", [lambda _: Person(), lambda number: frozenset({(number, Person()), Person()})])
def test_labels_that_print_as_addresses_give_the_same_split_every_time(label):
    graphs = [
        nx.relabel_nodes(nx.karate_club_graph(), {v: label(v) for v in order})
        for order in (range(34), range(33, -1, -1))
    ]
    assert_same_table(*(table(hpclp.evaluate(graph, index="ra", holdout=0.2)) for graph in graphs))


def test_the_mean_score_does_not_depend_on_the_order_of_its_sum():
    scores = np.random.default_rng(0).normal(size=1000) * 10.0 ** np.arange(-50, 50).repeat(10)
    whole, in_parts = measure._ExactTotal(), measure._ExactTotal()
    whole.add(UNNAMED, scores)
    for part in np.array_split(scores[::-1], 7):
        in_parts.add(UNNAMED, part)
    assert whole.value == in_parts.value == sum(map(Fraction, oracle.tie_rounded(scores)))

"""Tests of significance, ranks across graphs, and the LaTeX table."""

import math
import re

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import hpclp
from hpclp.evaluation import comparison

FOLDS = 4
INDICES = ["cn", "ra", "lhn", "pa"]


@pytest.fixture(scope="module")
def graphs():
    return {f"graph {seed}": nx.powerlaw_cluster_graph(80, 3, 0.15 * seed, seed=seed) for seed in range(6)}


@pytest.fixture(scope="module")
def study(graphs):
    return hpclp.evaluate(graphs, index=INDICES, folds=FOLDS, top=20, metric="precision", against="RA")


def table_of_means(values):
    indices, graphs = np.indices(np.shape(values)).reshape(2, -1).astype(str).astype(object)
    return {"graph": graphs, "index": indices, "auc": np.ravel(values).astype(float)}


def test_the_chosen_metric_is_tested_against_the_chosen_index(study):
    splits, sizes = study.groups["splits"], study.groups["split_sizes"]
    values = splits["precision"][splits["graph"] == "graph 5"].reshape(FOLDS, -1)
    overlap = np.mean((sizes["probe_edges"] / sizes["train_edges"])[-FOLDS:])
    statistics = stats.ttest_rel(values[:, [0, 2, 3]], values[:, [1]]).statistic / math.sqrt(1 + FOLDS * overlap)
    expected = 2 * stats.t.sf(abs(statistics), FOLDS - 1)
    cn, ra, lhn, pa = study.rows()[-4:]
    assert [cn["p_value"], lhn["p_value"], pa["p_value"]] == pytest.approx(expected)
    assert min(row["p_holm"] for row in (cn, lhn, pa)) == pytest.approx(min(3 * expected.min(), 1))
    assert (ra["p_value"], cn["metric"], cn["against"]) == (None, "precision", "ra")
    assert cn["precision_std"] == pytest.approx(values[:, 0].std(ddof=1))

    pairs = study.groups["comparisons"]
    wanted = {"graph": "graph 5", "metric": "precision", "index": "ra", "other_index": "pa"}
    (row,) = np.flatnonzero(np.all([pairs[name] == value for name, value in wanted.items()], axis=0))
    assert pairs["difference"][row] == pytest.approx(ra["precision"] - pa["precision"])
    assert pairs["p_value"][row] == pa["p_value"]


def test_holms_correction_steps_down_and_never_falls():
    corrected = comparison.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.005, 0.9, 0.6]))
    np.testing.assert_allclose(corrected, [0.12, np.nan, 0.05, 0.12, 0.03, 1, 1])


def test_graphs_are_ranked_as_scipy_ranks_them(graphs):
    study = hpclp.evaluate(graphs, index=INDICES, folds=2)
    values, ranks = study["auc"].reshape(len(graphs), -1).T, study.groups["mean_ranks"]
    order = [INDICES.index(name) for name in ranks["index"]]
    assert ranks["mean_rank"].tolist() == sorted(ranks["mean_rank"])
    assert ranks["mean_rank"] == pytest.approx((values[None] > values[:, None]).sum(axis=1).mean(axis=1)[order] + 1)
    assert study.friedman_p_value == pytest.approx(stats.friedmanchisquare(*values).pvalue)
    assert ranks["p_value"][1:] == pytest.approx(
        [stats.wilcoxon(values[i], values[order[0]]).pvalue for i in order[1:]]
    )


def test_the_critical_difference_is_that_of_demsars_example():
    values = np.random.default_rng(0).random((4, 14))
    assert round(comparison.rank_across_graphs(table_of_means(values), "auc", None).critical_difference, 2) == 1.25


def test_ties_and_gaps_are_ranked_without_error():
    ranking = comparison.rank_across_graphs(table_of_means([[1, 1], [1, 1], [1, 1], [2, np.nan]]), "auc", "1")
    assert (ranking.friedman_p_value, ranking.left_out) == (1, ["3"])
    assert ranking.table["mean_rank"].tolist() == [2, 2, 2]
    np.testing.assert_array_equal(ranking.table["p_value"], [1, np.nan, 1])


def test_the_rows_of_a_sweep_have_names_of_their_own():
    options = {"index": "ra-cc,ecn", "alpha": "0,0.5", "folds": 3}
    study = hpclp.evaluate("karate", against="ra-cc", **options)
    assert set(study["against"]) == {["ra-cc alpha=0", "ra-cc alpha=0.5"][study["auc"][:2].argmax()]}
    assert np.isnan(hpclp.evaluate("karate", against="ra-cc alpha=0", **options)["p_value"]).tolist() == [1, 0, 0]


def test_a_parameter_that_only_a_later_graph_has_still_names_its_rows():
    directed = nx.gnm_random_graph(30, 150, seed=0, directed=True)
    study = hpclp.evaluate("karate", directed, index="cn,ra", folds=2)
    assert "motif" in comparison.parameter_columns(study.table)


def test_splits_have_the_numbers_of_their_files(tmp_path):
    files, study = hpclp.split("karate", tmp_path, folds=4), hpclp.evaluate("karate", index="cn", folds=4)
    probes = files["part"] == "probe"
    sizes = study.groups["split_sizes"]
    assert sizes["split"].tolist() == study.groups["splits"]["split"].tolist() == files["split"][probes].tolist()
    assert sizes["probe_edges"].tolist() == files["rows"][probes].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1"}, "--metric takes one of auc"),
        ({"metric": "mrr"}, "needs --negatives"),
        ({"metric": "hit_rate"}, "needs --per-vertex"),
        ({"metric": "recall", "top": 0}, "needs a --top"),
        ({"against": "r"}, "--against r names no row"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.evaluate("karate", index="ra,cn", **options)


def test_the_latex_table_is_indices_by_graphs_with_the_best_in_bold(study, tmp_path):
    study.save(tmp_path / "table.tex")
    text = (tmp_path / "table.tex").read_text()
    assert "Precision at 20" in text
    means, deviations = (study[name].reshape(-1, len(INDICES)) for name in ("precision", "precision_std"))
    for place, index in enumerate(INDICES):
        lines = [line for line in text.splitlines() if line.startswith(f"{index} &")]
        *cells, rank = (cell for line in lines for cell in line.split("&")[1:])
        figures = np.array([re.findall(r"\d\.\d+", cell) for cell in cells], float)
        np.testing.assert_allclose(figures.T, [means[:, place], deviations[:, place]], atol=0.00051)
        assert [r"\textbf" in cell for cell in cells] == np.isclose(means[:, place], means.max(axis=1)).tolist()
        ranks = study.groups["mean_ranks"]
        assert f"{ranks['mean_rank'][ranks['index'] == index][0]:.2f}" in rank


def test_names_stay_text_in_latex_and_one_split_has_no_deviation(tmp_path):
    hpclp.evaluate({r"50%_a&\b": "karate"}, index="lhn,ra", holdout=0.2, output=tmp_path / "table.tex")
    text = (tmp_path / "table.tex").read_text()
    assert r"50\%\_a\&\textbackslash{}b" in text
    assert r"\pm" not in text

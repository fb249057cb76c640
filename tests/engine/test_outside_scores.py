"""`evaluate --scores`, against the built-in indices and scikit-learn."""

import itertools

import networkx as nx
import numpy as np
import polars as pl
import pytest
from mpi4py import MPI
from sklearn.metrics import average_precision_score, roc_auc_score

import hpclp
from hpclp.api.resuming import Checkpoint
from support import WORLD, table

METRICS = ("auc", "average_precision", "precision", "recall", "vertex_recall", "vertex_ndcg")


def splits_of(graph, **how):
    result = hpclp.split(graph, **how)
    return WORLD.bcast(None if result.rank else result.splits())


def random_scores(pairs, seed=0):
    scores = np.random.default_rng(seed).normal(size=len(pairs))
    return pl.DataFrame({"source": pairs[:, 0], "target": pairs[:, 1], "score": scores})


def written(folder, name, frame):
    return folder.file(frame.write_csv(separator="\t"), name)


@pytest.mark.parametrize("kind", [{}, {"directed": True}, {"two_mode": True}], ids=str)
def test_the_scores_of_an_index_measure_as_that_index(kind, tight_memory):
    graph = hpclp.read(np.random.default_rng(1).integers(0, 30, (160, 2)), **kind)
    pairs = [pair for pair in itertools.product(range(30), repeat=2) if kind.get("two_mode") or pair[0] != pair[1]]
    tables = []
    for split in splits_of(graph, folds=2):
        found = table(hpclp.score(hpclp.read(split.train, **kind), pairs, index="l3", missing="skip"))
        tables.append(pl.DataFrame(dict(found)).filter(pl.col("l3") > 0))
    memory = tight_memory(graph, 60_000)
    found = table(hpclp.evaluate(graph, index="l3", scores={"again": tables}, folds=2, per_vertex=3, memory=memory))
    for metric in METRICS:
        assert found[metric][1] == pytest.approx(found[metric][0], abs=1e-12), metric


@pytest.mark.parametrize("scale", [1, 1e-200])
def test_pairs_that_are_not_listed_tie_below_all_the_others(scale, folder):
    (split,) = splits_of("karate", holdout=0.3)
    known, hidden = ({tuple(pair) for pair in part.tolist()} for part in (split.train, split.probe))
    pairs = np.array([pair for pair in itertools.combinations(range(34), 2) if pair not in known])
    rng = np.random.default_rng(2)
    scores, is_listed = rng.integers(-4, 3, len(pairs)), rng.random(len(pairs)) < 0.6
    is_hidden = np.array([tuple(pair) in hidden for pair in pairs.tolist()])
    rows = zip(pairs[is_listed].tolist(), scores[is_listed].tolist(), strict=True)
    file = folder.file("".join(f"{y} {x} {score * scale}\n" for (x, y), score in rows), "mine-1.txt")
    pattern = str(file).replace("mine-1", "mine-{split}")
    found = table(hpclp.evaluate("karate", index="cn", scores=f"mine={pattern}", holdout=0.3))
    ranked, covered = np.where(is_listed, scores, -9), (is_hidden & is_listed).sum()
    assert found["auc"][1] == pytest.approx(roc_auc_score(is_hidden, ranked))
    assert found["average_precision"][1] == pytest.approx(average_precision_score(is_hidden, ranked))
    assert found["coverage"][1] == covered / len(hidden)
    assert found["note"][1] == f"scores {covered} of the {len(hidden)} hidden edges"


def test_the_exported_pairs_come_back_with_negatives():
    how = {"folds": 3, "negatives": "degree"}
    tables, expected = [], []
    for split in splits_of("karate", **how):
        tables.append(random_scores(split.pairs))
        score = {(x, y): value for x, y, value in tables[-1].rows()}
        both = [score[min(pair), max(pair)] for pair in [*split.probe.tolist(), *split.negatives.tolist()]]
        expected.append(roc_auc_score(np.arange(len(both)) < len(split.probe), both))
    found = table(hpclp.evaluate("karate", index="cn", scores={"noise": [it.rows() for it in tables]}, **how))
    assert (found["auc"][1], found["coverage"][1]) == (pytest.approx(np.mean(expected)), 1)


def test_scores_that_were_made_for_other_splits_are_refused():
    graph, how = nx.powerlaw_cluster_graph(150, 3, 0.3, seed=1), {"folds": 4, "negatives": "degree"}
    tables = [random_scores(split.pairs) for split in splits_of(graph, **how)]
    for wrong, message in (
        ({"scores": {"m": tables[::-1]}}, "m for split 1 seems to be made for another split"),
        ({"scores": {"m": tables}, "seed": 1}, "seems to be made for another split"),
        ({"scores": {"m": tables[0]}}, "has scores for 1 split, and this run has 4"),
    ):
        with pytest.raises(hpclp.InputError, match=message):
            hpclp.evaluate(graph, index="cn", **how, **wrong)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 9 1\n9 0 2\n", "two scores for 0, 9"),
        ("0 9 1\n0 99 2\n", "names '?99'?, which the graph does not have"),
        ("0 9 1\n0 14 nan\n", "finite number"),
        ("0 9\n0 14\n", "source, target and score"),
    ],
)
def test_bad_rows_are_named(text, message, folder):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.evaluate("karate", index="cn", holdout=0.1, scores={"m": folder.file(text, "m.txt")})


@pytest.mark.parametrize(
    ("scores", "message"), [("m.tsv", "NAME=FILE"), ("cn=m.tsv", "name of one of"), ("m=no-{split}.tsv", "no-1.tsv")]
)
def test_a_bad_option_is_named(scores, message):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.evaluate("karate", index="cn", scores=scores)


def test_the_files_are_guarded_and_count_by_their_content_for_resuming(folder, monkeypatch):
    tables = [random_scores(split.probe) for split in splits_of("karate", folds=2)]
    files = [written(folder, f"m-{number}.tsv", frame) for number, frame in enumerate(tables, 1)]
    how = {"index": "cn", "folds": 2, "scores": "m=" + str(files[0]).replace("m-1", "m-{split}")}
    with pytest.raises(hpclp.InputError, match="would replace the input"):
        hpclp.evaluate("karate", output=files[1], **how)

    monkeypatch.setattr(Checkpoint, "finish", lambda _: None)
    how["output"] = folder.file("", "study.h5")
    hpclp.evaluate("karate", **how)
    written(folder, "m-2.tsv", tables[1].reverse())
    assert table(hpclp.evaluate("karate", resume=True, **how))["auc"][1] == 1
    written(folder, "m-2.tsv", tables[1].with_columns(-pl.col("score")))
    with pytest.raises(hpclp.InputError, match="differs from this one in --scores"):
        hpclp.evaluate("karate", resume=True, **how)


@pytest.mark.parametrize("negatives", ["degree", "reverse"])
def test_scores_for_the_pairs_of_a_hard_test_need_that_test(negatives):
    options = {"holdout": 0.3, "directed": negatives == "reverse"}
    (split,) = hpclp.split("karate", negatives=negatives, comm=MPI.COMM_SELF, **options).splits()
    noise = {"noise": np.column_stack([split.pairs, np.random.default_rng(0).permutation(len(split.pairs))])}
    with pytest.raises(hpclp.InputError, match="the same --negatives"):
        hpclp.evaluate("karate", index="ra", scores=noise, **options)
    assert table(hpclp.evaluate("karate", index="ra", scores=noise, negatives=negatives, **options))["auc"][1] < 0.75


@pytest.mark.parametrize(
    ("graphs", "options", "warning"),
    [(["karate"], {"negatives": "degree"}, "the same precision"), (["karate"] * 2, {}, "given more than once")],
)
def test_a_comparison_that_means_nothing_gets_a_warning(caplog, graphs, options, warning):
    hpclp.evaluate(*graphs, index="ra", folds=2, comm=MPI.COMM_SELF, **options)
    assert caplog.text.count(warning) == 1

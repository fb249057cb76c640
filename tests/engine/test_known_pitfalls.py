"""Inputs on which other graph libraries have crashed, hung or gone wrong."""

import gzip

import networkx as nx
import numpy as np
import pytest
from mpi4py import MPI

import hpclp
from reading import edge_set, names, refusal, undirected
from support import table


def test_a_loop_is_no_edge(folder):
    assert edge_set(folder.file("0 1\n1 1\n")) == edge_set([(0, 1), (1, 1)]) == undirected([(0, 1)])


def test_every_index_is_finite_on_two_lone_edges(folder):
    scores = table(hpclp.score(folder.file("0 1\n2 3\n"), [(0, 1), (0, 2), (1, 3)], index="all"))
    assert {"cn", "ra-cc", "ecn", "katz", "spm"} <= set(scores)
    assert all(np.isfinite(column).all() for column in scores.values())


def test_a_bad_pair_is_named(folder):
    path = folder.file("0 1\n1 2\n")
    assert "pairs 1 with itself" in refusal(hpclp.score, path, folder.file("1 1\n", "pairs"))
    assert "does not have: 7" in refusal(hpclp.score, path, folder.file("0 7\n", "pairs"))


@pytest.mark.parametrize("labels", [["007", "7", "8"], [-1, 2**53 + 1, 2**63 - 1]])
def test_names_stay_distinct_and_their_gaps_cost_nothing(folder, labels):
    file = folder.file("{0} {1}\n{1} {2}\n".format(*labels))
    assert names(hpclp.read(file, memory="300M")) == labels
    links = table(hpclp.predict(file, index="cn"))
    assert (links["source"].tolist(), links["target"].tolist()) == (labels[:1], labels[2:])


def test_an_edge_listed_both_ways_is_on_one_side_of_a_split(folder):
    club = nx.karate_club_graph()
    file = folder.file("".join(f"{one} {other}\n" for one, other in club.to_directed().edges))
    hpclp.split(file, folder.path / "splits", folds=2)
    train, probe = (folder.path / f"splits/1-{part}.tsv" for part in ("train", "probe"))
    assert edge_set(train) ^ edge_set(probe) == undirected(club.edges)
    assert not edge_set(train) & edge_set(probe)
    studies = [table(hpclp.evaluate(source, index="cn", folds=2)) for source in (file, "karate")]
    assert studies[0]["auc"] == studies[1]["auc"]
    assert "39" in refusal(hpclp.evaluate, file, probe=probe)


def test_louvain_ends_where_ties_can_cycle():
    pairs = [(0, 1), (0, 2), (0, 5), (0, 6), (1, 2), (1, 4), (2, 3), (2, 5), (2, 6), (3, 4)]
    graph = hpclp.read(pairs)
    assert all(hpclp.communities(graph, seed=seed).modularity >= 0 for seed in range(12))


def test_spm_refuses_a_long_path():
    assert "spm" in refusal(hpclp.predict, np.arange(200_000 - 1)[:, None] + np.array([0, 1]), index="spm")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "no edges"),
        (None, {}, "no file"),
        (gzip.compress(b"".join(b"%d %d\n" % (end, end + 1) for end in range(60_000)), 1)[:-999], {}, "cut short"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", {}, "neither text nor"),
        (b"0 1\n0 2\n1 2\n", {"folds": 2}, "complete"),
        (b"0 1\n1 2\n2 3\n", {"folds": 4}, "folds"),
    ],
    ids=["empty", "missing", "truncated", "picture", "complete", "folds"],
)
def test_hopeless_input_is_refused_on_every_rank(folder, content, options, message):
    file = folder.path / "missing" if content is None else folder.file(content)
    assert message in refusal(hpclp.evaluate, file, **options)


def test_louvain_splits_no_isolated_edge():
    found = table(hpclp.communities(np.arange(8000).reshape(-1, 2), two_mode=False, pivots=1))
    np.testing.assert_array_equal(found["community"][::2], found["community"][1::2])


def test_terms_that_underflow_list_no_target_twice():
    graph = nx.disjoint_union(nx.gnp_random_graph(14, 0.8, seed=1), nx.gnp_random_graph(14, 0.8, seed=2))
    nx.set_edge_attributes(graph, 1e-50, "weight")
    # Every common neighbour is intra, and α times the two weights is less than any float.
    found = hpclp.predict(graph, index="ra-cc", alpha=1e-300, weight="weight", per_vertex=1)
    assert len(found) == 0


def test_a_name_with_its_accent_encoded_in_two_ways_gets_a_warning(folder, caplog):
    assert hpclp.read(folder.file("caf\u00e9 bar\ncafe\u0301 pub\npub bar\n")).vertices == 4
    assert MPI.COMM_WORLD.rank or "encodes the accents of café in two ways" in caplog.text.replace("'", "")

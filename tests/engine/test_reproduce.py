import networkx as nx
import numpy as np
import pytest

import hpclp
from hpclp.api import reproduction
from hpclp.indices.training import Settings, Training
from hpclp.jobs import describe
from hpclp.mpi.memory import Budget
from support import WORLD, matrix, small_graph


def rows(result):
    return WORLD.bcast(result.rows())


@pytest.fixture
def only_karate(monkeypatch):
    """The club stands in for jazz too, and no other network is at hand."""
    monkeypatch.setattr(reproduction, "source_of", lambda network: "karate" * (network.name in ("karate", "jazz")))


def test_topology_agrees_with_networkx(monkeypatch):
    expected = small_graph(3)
    graph = hpclp.read(matrix(expected))
    training = Training(graph, Settings(), Budget.for_graph(2**32, graph.ranks, graph.vertices, 2 * graph.edges))
    found = describe.topology(training)
    degrees = np.array([degree for _, degree in expected.degree])
    distances = [d for _, lengths in nx.all_pairs_shortest_path_length(expected) for d in lengths.values() if d]
    assert found["mean_distance"] == pytest.approx(np.mean(distances))
    assert found["assortativity"] == pytest.approx(nx.degree_assortativity_coefficient(expected))
    assert found["heterogeneity"] == pytest.approx(np.mean(degrees**2) / degrees.mean() ** 2)
    assert found["clustering"] == pytest.approx(
        nx.average_clustering(expected, [v for v, k in expected.degree if k > 1])
    )
    monkeypatch.setattr(describe, "EXACT_DISTANCE_VERTICES", 1)
    monkeypatch.setattr(describe, "SAMPLED_SOURCES", len(expected) // 2)
    assert describe.topology(training)["mean_distance"] == pytest.approx(np.mean(distances), rel=0.15)


def test_paper_1_has_the_honest_and_the_leaked_figure_beside_the_published(only_karate):
    result = hpclp.reproduce("paper1-table5", "paper1-figure5", index="ra,ra-cc")
    assert "dolphins" in result.missing
    assert "karate" not in result.missing
    plain, best, *curve = rows(result)

    protocol = {"index": "ra-cc", "alpha": "0:1:0.1", "top": 0}
    labels = hpclp.communities("karate")
    honest = rows(hpclp.evaluate("karate", **protocol))
    seen = rows(hpclp.evaluate("karate", communities=np.c_[labels["vertex"], labels["community"]], **protocol))
    assert [row["ours"] for row in curve] == [row["auc"] for row in honest]
    assert [row["leaked"] for row in curve] == [row["auc"] for row in seen] != [row["auc"] for row in honest]
    assert (best["ours"], best["parameter"]) == max((row["auc"], row["alpha"]) for row in honest[1:-1])
    assert (plain["published"], best["published"], plain["leaked"], best["splits"]) == (0.7533, 0.7795, None, 10)
    assert best["difference"] == best["ours"] - 0.7795
    assert best["leaked_difference"] == best["leaked"] - 0.7795
    text = WORLD.bcast(repr(result))
    assert "leaked: the communities were found before" in text
    assert "best on the probe" in text


def test_paper_2_keeps_its_evaluations_and_thins_the_dense_ones(only_karate, tmp_path, caplog):
    folder = WORLD.bcast(tmp_path)
    keywords = {"index": "ecn,act", "repeats": 3, "dense_limit": 4, "keep": folder}
    first = rows(hpclp.reproduce("paper2-table2", **keywords))
    assert [(row["quantity"], row["published"], row["splits"]) for row in first] == [
        ("act", 0.258, 1),
        ("ecn", 0.861, 3),
    ]
    assert first[0]["note"] == "1 of the 3 splits, by --dense-limit"
    sweep = rows(hpclp.evaluate("karate", index="ecn", delta="1:8:1", holdout=0.1, repeats=3))
    assert first[1]["ours"] == max(row["precision"] for row in sweep)
    assert "Your jazz has 34 vertices" in WORLD.bcast(caplog.text)

    saved = {file: file.stat().st_mtime_ns for file in folder.iterdir()}
    assert rows(hpclp.reproduce("paper2-table2", **keywords)) == first
    assert {file: file.stat().st_mtime_ns for file in folder.iterdir()} == saved
    WORLD.barrier()
    hpclp.reproduce("paper2-table2", seed=1, **keywords)
    assert len(list(folder.iterdir())) == 2 * len(saved)


def test_a_file_that_declares_directions_is_read_without_them(monkeypatch, tmp_path):
    file = WORLD.bcast(tmp_path) / "out.karate"
    if WORLD.rank == 0:
        file.write_text("% asym unweighted\n" + "".join(f"{x + 1} {y + 1}\n" for x, y in nx.karate_club_graph().edges))
    WORLD.barrier()
    assert hpclp.read(file).directed
    options = {"networks": "karate", "index": "ra"}
    expected = rows(hpclp.reproduce("paper1-table5", **options))
    monkeypatch.setattr(reproduction, "source_of", lambda _: str(file))
    assert rows(hpclp.reproduce("paper1-table5", **options)) == expected


def test_louvain_is_timed_on_one_rank_and_on_all(monkeypatch):
    monkeypatch.setattr(reproduction, "source_of", lambda _: "karate")
    timed = rows(hpclp.reproduce("paper1-figure2", networks="power"))
    assert [row["quantity"] for row in timed] == ["1 rank"] + [f"{WORLD.size} ranks"] * (WORLD.size > 1)


@pytest.mark.parametrize(
    ("part", "keywords", "message"),
    [
        ("table5", {}, "no part 'table5'. Choose from"),
        ("paper1", {"networks": "karat"}, "catalogue has no 'karat'"),
        ("paper2", {"networks": "karate"}, "use none of those networks"),
        ("paper1-table9", {}, "none of the networks is at hand: amazon0601, ca-astroph"),
        ("paper1-table5", {"index": "ecn"}, "no figure for --index ecn"),
        ("paper1", {"repeats": 0}, "--repeats takes"),
    ],
)
def test_a_mistake_is_named(only_karate, part, keywords, message):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.reproduce(part, **keywords)

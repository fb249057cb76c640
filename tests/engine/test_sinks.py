"""Outputs to which all the ranks contribute. These tests run on any number of ranks."""

import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

import hpclp
from hpclp.mpi.communicator import ranks_of
from hpclp.results.sink import Sink
from support import WORLD, edges, small_graph

GRAPH = small_graph(4)


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as own:
        yield Path(WORLD.bcast(own))
        WORLD.barrier()


def test_every_rank_writes_its_own_parts_and_they_appear_at_once(folder):
    result = hpclp.info("karate")
    for pieces in (3, 1):  # The second folder replaces the first, whose surplus parts must go.
        with Sink(ranks_of(), f"{folder}/links/", "predict") as sink:
            for piece in range(pieces):
                sink.append_own(
                    {"source": np.arange(WORLD.rank + piece), "rank": np.full(WORLD.rank + piece, WORLD.rank)}
                )
            assert all(WORLD.allgather((folder / "links").exists() == (pieces == 1)))
            sink.finish(result)
        expected = [(row, rank) for rank in range(WORLD.size) for piece in range(pieces) for row in range(rank + piece)]
        assert pl.read_parquet(folder / "links").rows() == expected
        WORLD.barrier()


def test_a_failed_run_leaves_no_parts(folder):
    with pytest.raises(ZeroDivisionError), Sink(ranks_of(), f"{folder}/links/", "predict") as sink:
        sink.append_own({"source": np.arange(3)})
        WORLD.barrier()
        raise ZeroDivisionError
    WORLD.barrier()
    assert not list(folder.iterdir())


@pytest.mark.parametrize("count", [{"top": 20}, {"per_vertex": 3}])
def test_a_folder_of_parts_holds_the_rows_of_predict(folder, count):
    hpclp.predict(edges(GRAPH), index="ra-cc", output=f"{folder}/links/", **count)
    expected = WORLD.bcast(hpclp.predict(edges(GRAPH), index="ra-cc", **count).to_polars().rows())
    assert sorted(pl.read_parquet(folder / "links").rows()) == sorted(expected)


def test_a_folder_with_other_files_is_not_replaced(folder):
    (folder / "thesis.tex").touch()
    WORLD.barrier()
    with pytest.raises(hpclp.InputError, match="holds other files"):
        hpclp.predict("karate", output=folder)


@pytest.mark.parametrize(
    "negatives", ["degree", [pair[::-1] for pair in list(nx.non_edges(nx.karate_club_graph()))[:40]] * 2]
)
def test_the_pairs_to_score_give_away_no_label(folder, negatives):
    keywords = {"holdout": 0.3, "repeats": 2, "negatives": negatives}
    splits = WORLD.bcast(hpclp.split("karate", **keywords)).splits()
    hpclp.split("karate", folder, **keywords)
    alone = hpclp.split("karate", comm=ranks_of().alone.comm, **keywords).splits()
    for number, split in enumerate(splits, 1):
        for part in ("train", "probe", "negatives", "pairs"):
            written = pl.read_csv(folder / f"{number}-{part}.tsv", separator="\t").to_numpy()
            assert written.tolist() == getattr(split, part).tolist()
        probe, others = ({tuple(sorted(pair)) for pair in part.tolist()} for part in (split.probe, split.negatives))
        pairs = list(map(tuple, split.pairs.tolist()))
        assert sorted(pairs) == sorted(probe | others) != pairs
        assert np.count_nonzero(np.diff([pair in probe for pair in pairs])) > 8
        assert split.pairs.tolist() == alone[number - 1].pairs.tolist()


def test_a_split_keeps_the_sides_and_the_training_weights():
    rated = {(user, item): 1.0 + user + item / 8 for user in range(6) for item in range(5) if (user + item) % 3}
    table = pl.DataFrame([(*pair, weight) for pair, weight in rated.items()], ["user", "item", "stars"], orient="row")
    made = hpclp.split(table, columns="user,item", two_mode=True, weight="stars", holdout=0.25, negatives="degree")
    (split,) = WORLD.bcast(made).splits()
    expected = [("left", user) for user in range(6)] + [("right", item) for item in range(5)]
    assert list(zip(split.sides, split.vertices.tolist(), strict=True)) == expected
    assert split.weights.tolist() == [rated[user, item] for user, item in split.train.tolist()]
    assert {pair for pair in map(tuple, split.pairs.tolist()) if pair in rated} == set(map(tuple, split.probe.tolist()))

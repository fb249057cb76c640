"""A dense index computes only the rows that a few pairs or vertices need, and gets the same bits."""

from functools import partial

import networkx as nx
import numpy as np
import pytest

import hpclp
from hpclp.indices import dense_family
from hpclp.indices.dense_family import BLOCK, RowBlocks
from support import assert_same_table, edges, table

GRAPH = edges(nx.disjoint_union(nx.powerlaw_cluster_graph(380, 3, 0.5, seed=2), nx.cycle_graph(20)))
# Some have the same position in their blocks, and some lie in the last block, which is not full.
VERTICES = [5, 5 + BLOCK, 77, 5 + 3 * BLOCK, 398]
PAIRS = [(5, 300), (200, 5 + BLOCK), (77, 390), (5 + 3 * BLOCK, 399), (0, 1)]


@pytest.fixture
def built(monkeypatch):
    """How many rows each matrix had on this rank."""
    heights, build = [], RowBlocks.build
    monkeypatch.setattr(
        RowBlocks, "build", lambda blocks, rows_of: heights.append(len(blocks.own)) or build(blocks, rows_of)
    )
    return heights


@pytest.mark.parametrize("index", ["act", "cosplus", "dicn"])
def test_a_few_rows_equal_those_of_the_whole_matrix(index, built):
    graph = hpclp.read(GRAPH)
    scores = table(hpclp.score(graph, PAIRS, index=index))[index]
    links = table(hpclp.predict(graph, index=index, per_vertex=5, vertices=VERTICES))
    hpclp.predict(graph, index=index, per_vertex=5, vertices=range(BLOCK // 2, 3 * BLOCK // 2))
    assert max(built[:2]) <= 3 * BLOCK and built[2] <= BLOCK

    np.testing.assert_array_equal(scores, table(hpclp.score(graph, PAIRS * 10, index=index))[index][: len(PAIRS)])
    every = table(hpclp.predict(graph, index=index, per_vertex=5))
    for name, column in links.items():
        np.testing.assert_array_equal(column, every[name][np.isin(every["source"], VERTICES)])


def test_a_search_after_a_tiny_probe_has_every_row(monkeypatch):
    evaluate = partial(hpclp.evaluate, GRAPH, probe=PAIRS[:4], index="dicn,act", per_vertex=3)
    found = table(evaluate())
    monkeypatch.setattr(dense_family, "_FEW_PAIRS_PER_VERTEX", 0)
    assert_same_table(found, table(evaluate()))

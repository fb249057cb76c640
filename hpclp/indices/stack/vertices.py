"""What describes one end of a pair, whichever the other is."""

import numpy as np

from hpclp.base.arrays import Array, Columns, key_pairs, pair_keys, ratio
from hpclp.base.bits import first_at_least
from hpclp.base.jit import kernel
from hpclp.engine.vector_blocks import Adjacency
from hpclp.graph.rows import Rows, look_up
from hpclp.indices.training import Training

_CORE_ROUNDS = 4
_PAGERANK_STEPS = 15
_DAMPING = 0.85


def vertex_features(training: Training, adjacency: Adjacency, component: Array) -> Columns:
    """Of the own vertices. Collective."""
    rows, own, labels = training.graph.rows, training.graph.partition.own, training.find_communities()
    degrees = rows.lengths().astype(np.float64)
    around = adjacency.at_neighbours(degrees)
    at_home = rows.per_entry(labels[own]) == look_up(labels, rows.indices)
    return {
        "degree": degrees,
        "core number": _core_numbers(rows, adjacency),
        "clustering": training.find_clustering(),
        "mean neighbour degree": ratio(adjacency.sums(degrees), degrees),
        "least neighbour degree": rows.reduce(np.minimum, around),
        "greatest neighbour degree": rows.reduce(np.maximum, around),
        "pagerank per link": ratio(_pagerank(degrees, adjacency), degrees),
        "links in no triangle": rows.reduce(np.add, (training.count_triangles() == 0).astype(np.int64)),
        "share in own community": ratio(rows.reduce(np.add, at_home.astype(np.int64)), degrees),
        "component size": np.bincount(component)[component[own]],
    }


def neighbours_communities(training: Training) -> Rows:
    """For each own vertex, the sorted labels of its neighbours."""
    rows = training.graph.rows
    keys = pair_keys(rows.per_entry(np.arange(rows.height)), look_up(training.find_communities(), rows.indices))
    return Rows(rows.indptr, key_pairs(np.sort(keys))[:, 1].copy())


def shares_in(communities: Rows, rows: Array, labels: Array) -> Array:
    """For each of these rows of `neighbours_communities`, the share that has the label beside it."""
    shares = np.empty(len(rows), np.float32)
    _count_shares(communities, np.ascontiguousarray(rows), labels, shares)
    return shares


def _pagerank(degrees: Array, adjacency: Adjacency) -> Array:
    rank = np.ones(len(degrees))
    for _ in range(_PAGERANK_STEPS):
        rank = 1 - _DAMPING + _DAMPING * adjacency.sums(ratio(rank, degrees))
    return rank


def _core_numbers(rows: Rows, adjacency: Adjacency) -> Array:
    """From above: a vertex takes the h-index of its neighbours' values, which falls to its core number."""
    cores = rows.lengths()
    tally = np.empty(cores.max(initial=0) + 1, np.int64)
    for _ in range(_CORE_ROUNDS):
        _lower_to_h_index(rows.indptr, adjacency.at_neighbours(cores), tally, cores)
    return cores


@kernel
def _lower_to_h_index(indptr: Array, around: Array, tally: Array, cores: Array) -> None:
    for row in range(len(cores)):
        core = cores[row]
        for value in range(core + 1):
            tally[value] = 0
        for value in around[indptr[row] : indptr[row + 1]]:
            tally[min(value, core)] += 1
        at_least = tally[core]
        while at_least < core:
            core -= 1
            at_least += tally[core]
        cores[row] = core


@kernel
def _count_shares(communities: Rows, rows: Array, labels: Array, shares: Array) -> None:
    for position in range(len(rows)):
        start, stop = communities.indptr[rows[position]], communities.indptr[rows[position] + 1]
        first = first_at_least(communities.indices, start, stop, labels[position])
        count = first_at_least(communities.indices, first, stop, labels[position] + 1) - first
        shares[position] = count / max(stop - start, 1)

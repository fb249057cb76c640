"""Distributed Louvain whose result does not depend on the number of ranks.

In each sweep a hash deals the active vertices into groups. A group's vertices all choose from the same snapshot, and
the ranks then tell each other their moves. Weights are integers, so no sum depends on its order. The edges stay
partitioned; the label and the volume of each vertex and community are tables on every rank, since a vertex may come
to border any community.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets
from hpclp.base.bits import salt_for
from hpclp.community.moves import (
    GAIN_UNITS,
    GROUPS,
    NO_MOVE,
    VOLUME,
    Tally,
    apply_moves,
    choose_moves,
    deal_active,
    merge_rows,
)
from hpclp.graph.components import components
from hpclp.graph.graph import Graph
from hpclp.graph.halo import exchange_rows
from hpclp.graph.partition import Partition
from hpclp.graph.rows import Rows, grouped, look_up

# Ties can make vertices swap back and forth for ever.
_MOST_SWEEPS = 32
# A level's sweeps end when one gains less modularity than this.
_LEAST_SWEEP_GAIN = 1e-3
# A level with fewer arcs per rank than this is not worth its messages, so every rank works through a copy.
_SMALL_LEVEL_ARCS = 10_000
# No weight or volume passes the number of arcs. Up to this many they take 32 bits, and half as much of the cache.
_MOST_NARROW_WEIGHT = 2**31 - 1


class _Level(NamedTuple):
    partition: Partition
    rows: Rows
    """Without loops. The values are integer weights, or empty where all are 1."""
    strength: Array
    """The volume of every vertex of the level, loops included."""


def louvain(graph: Graph, rho: float, seed: int) -> Array:
    """The community of every vertex, on every rank. Each is connected, and they are numbered by falling size."""
    weight = np.int32 if 2 * graph.edges <= _MOST_NARROW_WEIGHT else np.int64
    strength = graph.partition.whole(graph.rows.lengths().astype(weight))
    level = _Level(graph.partition, graph.rows._replace(values=np.empty(0, weight)), strength)
    membership = graph.partition.own_vertices()
    quality = _modularity(2 * graph.edges, strength)
    for depth in range(graph.vertices if graph.edges else 0):
        label, volume = _move_locally(level, salt_for(seed, "louvain", depth))
        level, cut = _aggregate(level, label, volume)
        gain = _modularity(cut, volume) - quality
        if gain > 0:  # simultaneous moves can, rarely, undo each other
            membership, quality = look_up(label, membership), quality + gain
        if gain <= 0 or gain < rho:
            break
    return components(graph, within=graph.partition.whole(membership))


def modularity(graph: Graph, labels: Array) -> float:
    """Of any partition, given as a label for every vertex."""
    own = labels[graph.partition.own]
    cut = np.count_nonzero(graph.rows.per_entry(own) != look_up(labels, graph.rows.indices))
    volume = np.bincount(own, graph.degrees(), int(labels.max()) + 1).astype(np.int64)
    return _modularity(graph.ranks.sum(cut), graph.ranks.sum(volume))


def _modularity(cut: int, volume: Array) -> float:
    total = int(volume.sum())
    return 1 - cut / total - float(np.square(volume / total).sum()) if total else 0.0


def _move_locally(level: _Level, salt: np.uint64) -> tuple[Array, Array]:
    """Moves vertices until that gains little. Returns the labels, numbered without gaps, and their volumes."""
    ranks, own, count = level.partition.ranks, level.partition.own, level.partition.vertices
    label, tally = np.arange(count, dtype=VERTEX), Tally.over(count, level.strength.dtype)
    tally.table[:, VOLUME], total = level.strength, int(level.strength.sum())
    active = np.ones(count, np.uint8)
    dealt, starts = np.empty(level.rows.height, VERTEX), np.empty(GROUPS + 2, np.int64)
    moves = np.empty((level.rows.height, 2), VERTEX)
    for sweep in range(_MOST_SWEEPS):
        deal_active(active[own], own.start, salt ^ np.uint64(sweep), dealt, starts)
        active[:] = 0
        # A rank sends a row per member, moved or not, so that one collective per sweep tells all the lengths.
        sizes = ranks.concatenate(np.diff(starts[: GROUPS + 1])[None], np.ones(ranks.size, np.int64)).T
        gain = 0
        for group in np.flatnonzero(sizes.any(axis=1)).tolist():
            members = dealt[starts[group] : starts[group + 1]]
            moved, gained = choose_moves(
                members, own.start, level.rows, level.strength, total, label, tally, active, moves
            )
            moves[moved : len(members)] = NO_MOVE
            apply_moves(ranks.concatenate(moves[: len(members)], sizes[group]), level.strength, label, tally)
            gain += gained
        if ranks.sum(gain) <= _LEAST_SWEEP_GAIN * total / 2 * GAIN_UNITS:
            break
        active = ranks.bit_or(active)
    used = np.zeros(count, bool)
    used[label] = True
    return look_up(np.cumsum(used, dtype=VERTEX) - VERTEX(1), label), tally.table[used, VOLUME]


def _aggregate(level: _Level, label: Array, volume: Array) -> tuple[_Level, int]:
    """The graph of the communities, and the weight of the arcs between them: the modularity allreduce."""
    ranks, count = level.partition.ranks, len(volume)
    members = grouped(label[level.partition.own], count)
    partial = _merged(level.rows, members, 0, label, count)
    cut, arcs = ranks.sum(np.array([partial.values.sum(), len(partial.indices)])).tolist()
    if ranks.size == 1:
        return _Level(Partition(ranks, np.array([0, count])), partial, volume), cut

    present = np.flatnonzero(partial.lengths()).astype(VERTEX)
    partial = partial._replace(indptr=offsets(partial.lengths()[present]))
    if arcs < _SMALL_LEVEL_ARCS * min(ranks.size, 16):
        partition = Partition(ranks.alone, np.array([0, count]))
        lengths, indices, weights, present = map(ranks.concatenate, (partial.lengths(), *partial[1:], present))
        partial = Rows(offsets(lengths), indices, weights)
    else:
        work = np.ones(count, np.int32)
        work[present] += partial.lengths()
        partition = Partition.balanced(ranks, ranks.sum(work))
        counts = partition.counts(present)
        partial, present = exchange_rows(ranks, partial, counts), ranks.exchange(present, counts)[0]
    own = partition.own
    members = grouped(present - VERTEX(own.start), own.stop - own.start)
    return _Level(partition, _merged(partial, members, own.start, np.empty(0, VERTEX), count), volume), cut


def _merged(rows: Rows, members: Rows, first: int, label: Array, count: int) -> Rows:
    size = len(rows.indices)
    merged = Rows(np.empty(members.height + 1, np.int64), np.empty(size, VERTEX), np.empty(size, rows.values.dtype))
    merge_rows(rows, members, first, label, Tally.over(count, rows.values.dtype), merged)
    return merged.block(0, members.height)

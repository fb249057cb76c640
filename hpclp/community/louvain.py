"""Distributed Louvain (Algorithm 1 of the community paper), with a result that does not depend on the number of ranks.

In each sweep a hash sorts the active vertices into groups. The vertices of a group all choose from the same snapshot,
and their moves are then applied, each once on a node. Weights are integers, so no sum depends on its order. The edges
stay partitioned. The labels and the communities' volumes are tables on every node, since a vertex may come to border
any community.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets
from hpclp.base.bits import atomic_add, prefetch
from hpclp.base.hashing import salt_for, scramble
from hpclp.base.jit import inlined, kernel, u32, u64
from hpclp.graph.components import components, numbered
from hpclp.graph.graph import Graph
from hpclp.graph.halo import exchange_lists
from hpclp.graph.partition import Partition
from hpclp.graph.rows import Lists, Rows, entries_of, grouped, look_up

# Neighbours that move at once may undo each other's gain. Later sweeps have fewer moves, so the groups halve each time.
_MOST_GROUPS, _FEWEST_GROUPS = 16, 4
# Ties can make vertices swap back and forth for ever.
_MOST_SWEEPS = 32
# A level's sweeps end when one adds less than this share to the modularity.
_LEAST_SWEEP_GAIN = 4e-3
# Gains are summed as integers, in this many parts of a unit of weight.
_GAIN_UNITS = 256
# A level with fewer arcs per rank than this is not worth its barriers, so every rank works through a copy.
_SMALL_LEVEL_ARCS = 10_000
# No weight or volume passes the total weight. Up to this total they take 32 bits, and half as much of the cache.
_MOST_NARROW_WEIGHT = 2**31 - 1
# Fractional weights are scaled so that their total has at most this many bits.
_FIXED_POINT_BITS = 50
# Tables of more vertices than this are out of the cache, so their items are prefetched for a block of vertices.
_CACHED_VERTICES = 2**17
_VERTICES_AHEAD = 32
_ENTRIES_AHEAD = 1024


class _Level(NamedTuple):
    partition: Partition
    lists: Lists
    """Without loops. If they have a `weight`, it is an integer."""
    strength: Array
    """The volume of every vertex of the level, loops included."""
    total: int

    def weights(self) -> Array:
        """For a kernel. It is empty where all are 1."""
        return self.lists.columns.get("weight", self.strength[:0])


def louvain(graph: Graph, rho: float, seed: int) -> Array:
    """The community of every vertex of an undirected graph. They are connected, and numbered by falling size."""
    level = _first_level(graph)
    membership = graph.partition.own_vertices()
    quality = _modularity(level.total, level.strength, level.total)
    for depth in range(graph.vertices if graph.edges else 0):
        label, volume = _move_locally(level, quality, salt_for(seed, "louvain", depth))
        level, cut = _aggregate(level, label, volume)
        gain = _modularity(cut, volume, level.total) - quality
        if gain > 0:  # simultaneous moves can, rarely, undo each other
            membership, quality = look_up(label, membership), quality + gain
        if gain <= 0 or gain < rho:
            break
    return components(graph, within=graph.partition.whole(membership))


def modularity(graph: Graph, labels: Array) -> float:
    """Of any partition of an undirected graph, given as a label for every vertex. Collective."""
    level, own = _first_level(graph), graph.partition.own
    is_cut = graph.rows.per_entry(labels[own]) != look_up(labels, graph.rows.indices)
    cut = int(level.weights()[is_cut].sum()) if graph.weighted else np.count_nonzero(is_cut)
    communities = graph.ranks.max(int(labels[own].max(initial=0))) + 1
    volume = np.bincount(labels[own], level.strength[own], communities).astype(np.int64)
    return _modularity(graph.ranks.sum(cut), graph.ranks.sum(volume), level.total)


def _modularity(cut: int, volume: Array, total: int) -> float:
    return 1 - cut / total - float(np.square(volume / total).sum()) if total else 0.0


def _first_level(graph: Graph) -> _Level:
    ranks, columns, strength = graph.ranks, {}, graph.rows.lengths()
    if graph.weighted:
        weights = graph.outgoing.columns["weight"]
        greatest, is_fractional = ranks.max(np.array([weights.max(initial=1e-300), (weights % 1).any()]))
        bits = math.frexp(greatest * max(2 * graph.edges, 1))[1]
        scale = 2.0 ** (_FIXED_POINT_BITS - bits) if is_fractional or bits > _FIXED_POINT_BITS else 1
        columns["weight"] = np.ceil(weights * scale).astype(np.int64)
        strength = graph.rows.reduce(np.add, columns["weight"])
    total = ranks.sum(int(strength.sum()))
    kind = np.int32 if total <= _MOST_NARROW_WEIGHT else np.int64
    lists = Lists(graph.rows, {name: values.astype(kind) for name, values in columns.items()})
    return _Level(graph.partition, lists, graph.partition.whole(strength.astype(kind)), total)


def _move_locally(level: _Level, quality: float, salt: np.uint64) -> tuple[Array, Array]:
    """Moves vertices until that adds little to the modularity so far.

    Returns the labels, numbered without gaps, and their volumes.
    """
    ranks, own, count = level.partition.ranks, level.partition.own, level.partition.vertices
    rows, weights, strength = level.lists.rows, level.weights(), level.strength
    # Tables that fit a core's cache are faster to copy than to share, since each move would evict them from the others.
    is_shared = count > _CACHED_VERTICES
    node, deliver = (ranks.node, ranks.once_per_node) if is_shared else (ranks.alone.node, ranks.concatenate)
    label = node.table(count, lambda span: np.arange(span.start, span.stop, dtype=VERTEX))
    volume = node.table(count, lambda span: strength[span].copy())
    # Each rank adds up, in a table of its own, the weight from one vertex towards each community.
    towards, touched = np.zeros(count, strength.dtype), np.empty(count + 1, VERTEX)
    ahead = np.empty(_ENTRIES_AHEAD, VERTEX)
    tables: tuple[Any, ...] = *rows, weights, strength, level.total, label, volume, towards, touched, ahead
    ordered, moves = np.empty(rows.height, VERTEX), np.empty((rows.height + 1, 2), VERTEX)
    active = np.full(count // 8 + 1, 255, np.uint8)
    for sweep in range(_MOST_SWEEPS):
        groups, sweep_salt = max(_MOST_GROUPS >> sweep, _FEWEST_GROUPS), salt ^ np.uint64(sweep)
        starts = np.zeros(groups + 2, np.int64)
        _group_active(own.start, active, sweep_salt, moves, ordered, starts)
        active[:], gain = 0, 0
        for start, stop in itertools.pairwise(starts[:-1].tolist()):
            moved, gained = _choose_moves(ordered[start:stop], own.start, sweep_salt, groups, active, moves, *tables)
            _apply_moves(deliver(moves[:moved]), strength, label, volume)
            node.barrier()
            gain += gained
        improvement = ranks.sum(gain) / (level.total / 2 * _GAIN_UNITS)
        quality += improvement
        if improvement <= _LEAST_SWEEP_GAIN * max(quality, 0):
            break
        active = ranks.bit_or(active)
    span = node.share(count)
    is_used = (volume[span] > 0) | (strength[span] == 0)  # an isolated vertex stays alone
    number = numbered(is_used, node)
    return node.table(count, lambda span: look_up(number, label[span])), node.concatenate_shared(volume[span][is_used])


def _aggregate(level: _Level, label: Array, volume: Array) -> tuple[_Level, int]:
    """The graph of the communities, and the weight of the arcs between them: the modularity allreduce."""
    ranks, count, no_labels = level.partition.ranks, len(volume), label[:0]
    partial = _merged(level.lists.rows, level.weights(), grouped(label[level.partition.own], count), 0, label, count)
    cut, arcs = ranks.sum(np.array([partial.columns["weight"].sum(), len(partial.rows.indices)])).tolist()
    if ranks.size == 1:
        return _Level(Partition(ranks, np.array([0, count])), partial, volume, level.total), cut

    # Each rank has a part of the lists of some communities. Their new owners merge the parts.
    present = np.flatnonzero(partial.rows.lengths()).astype(VERTEX)
    lengths, indices, weights = partial.rows.lengths()[present], partial.rows.indices, partial.columns["weight"]
    if arcs < _SMALL_LEVEL_ARCS * min(ranks.size, 16):
        partition = Partition(ranks.alone, np.array([0, count]))
        lengths, indices, weights, present = map(ranks.concatenate_shared, (lengths, indices, weights, present))
        parts = Lists(Rows(offsets(lengths), indices), {"weight": weights})
    else:
        work = np.ones(count, np.int32)
        work[present] += lengths
        partition = Partition.balanced(ranks, ranks.sum(work))
        counts = partition.counts(present)
        parts = exchange_lists(ranks, Lists(Rows(offsets(lengths), indices), partial.columns), counts)
        present = ranks.exchange(present, counts)[0]
    own = partition.own
    members = grouped(present - VERTEX(own.start), own.stop - own.start)
    lists = _merged(parts.rows, parts.columns["weight"], members, own.start, no_labels, count)
    return _Level(partition, lists, volume, level.total), cut


def _merged(rows: Rows, weights: Array, members: Rows, first: int, label: Array, count: int) -> Lists:
    """One weighted list for each row of `members`: that of community `first`, `first + 1`, and so on."""
    size = len(rows.indices) + 1
    merged, sums = Rows(np.empty(members.height + 1, np.int64), np.empty(size, VERTEX)), np.empty(size, weights.dtype)
    towards, ahead = np.zeros(count, weights.dtype), np.empty(_ENTRIES_AHEAD, VERTEX)
    _merge_rows(rows, weights, members, first, label, towards, ahead, merged, sums)
    return Lists(merged, {"weight": sums}).block(0, members.height)


@inlined
def _prefetch_block(rows: Rows, members: Array, turn: int, label: Array, towards: Array, ahead: Array) -> int:
    """Before each block of members, starts loading their neighbours' labels and the weights towards those.

    Returns how many of those communities it has listed in `ahead`.
    """
    if turn % _VERTICES_AHEAD or max(len(label), len(towards)) <= _CACHED_VERTICES:
        return 0
    for row in members[turn + 2 * _VERTICES_AHEAD : turn + 3 * _VERTICES_AHEAD]:
        prefetch(rows.indptr, row)
    for row in members[turn + _VERTICES_AHEAD : turn + 2 * _VERTICES_AHEAD]:
        prefetch(rows.indices, rows.indptr[row])
        prefetch(rows.indices, rows.indptr[row + 1] - 1)
    count = 0
    for row in members[turn : turn + _VERTICES_AHEAD]:
        start = rows.indptr[row]
        for entry in range(u64(start), u64(min(rows.indptr[row + 1], start + _ENTRIES_AHEAD - count))):
            ahead[u64(count)] = rows.indices[entry]
            prefetch(label, rows.indices[entry])
            count += 1
    for position in range(u64(count)):
        ahead[position] = label[ahead[position]] if len(label) else ahead[position]
        prefetch(towards, ahead[position])
    return count


@inlined
def _group_of(vertex: int, salt: np.uint64, groups: int) -> int:
    """The number of groups is a power of two."""
    return scramble(vertex, salt) & u64(groups - 1)


@kernel
def _group_active(first: int, active: Array, salt: np.uint64, work: Array, ordered: Array, starts: Array) -> None:
    """Sorts the rows whose vertices the bitmap marks into groups, by a hash of the vertex."""
    count = u64(0)
    for row in range(len(ordered)):
        vertex, work[count, 0] = u64(first + row), row
        count += u64(active[vertex >> u64(3)] >> (vertex & u64(7))) & u64(1)
    for item in range(count):
        work[item, 1] = _group_of(first + work[item, 0], salt, len(starts) - 2)
    for item in range(count):
        starts[work[item, 1] + u32(2)] += 1
    for group in range(2, len(starts)):
        starts[group] += starts[group - 1]
    for item in range(count):
        ordered[u64(starts[work[item, 1] + u32(1)])] = work[item, 0]
        starts[work[item, 1] + u32(1)] += 1


@kernel
def _choose_moves(
    members: Array,
    first: int,
    salt: np.uint64,
    groups: int,
    active: Array,
    moves: Array,
    indptr: Array,
    indices: Array,
    weights: Array,
    strength: Array,
    total: int,
    label: Array,
    volume: Array,
    towards: Array,
    touched: Array,
    ahead: Array,
) -> tuple[int, int]:
    """Lists (vertex, community) for each vertex that moves, and marks its neighbours in other communities as active.

    Returns the number of moves and their gain. It takes plain arrays, since tuples would slow its many short calls.
    """
    rows, moved, gained = Rows(indptr, indices), 0, 0
    for turn, row in enumerate(members):
        for community in ahead[: _prefetch_block(rows, members, turn, label, towards, ahead)]:
            prefetch(volume, community)
        count = u64(0)
        for entry in entries_of(rows, row):
            community = label[indices[entry]]
            weight, touched[count] = towards[community], community
            count += u64(weight == 0)
            towards[community] = weight + (weights[entry] if len(weights) else 1)
        vertex = u32(first + row)
        home, share = label[vertex], strength[vertex] / total
        staying = towards[home] - share * (volume[home] - strength[vertex])
        best, most = home, staying
        for community in touched[:count]:
            worth, towards[community] = towards[community] - share * volume[community], 0
            if worth >= most and (worth > most or community < best):
                best, most = community, worth
        if most <= staying:
            continue
        # Two vertices of one group would swap communities instead of joining, so the smaller waits for the next sweep.
        is_in_group = _group_of(best, salt, groups) == _group_of(vertex, salt, groups)
        if is_in_group and home == vertex and best > vertex and label[best] == best:
            active[vertex >> 3] |= u32(1) << (vertex & 7)
        else:
            moves[moved, 0], moves[moved, 1] = vertex, best
            moved += 1
            gained += int((most - staying) * _GAIN_UNITS)
            for entry in entries_of(rows, row):
                neighbour = indices[entry]
                active[neighbour >> 3] |= u32(label[neighbour] != best) << (neighbour & 7)
    return moved, gained


@kernel
def _apply_moves(moves: Array, strength: Array, label: Array, volume: Array) -> None:
    for move in range(len(moves)):
        coming = min(move + _VERTICES_AHEAD, len(moves) - 1)
        prefetch(volume, label[moves[coming, 0]])
        prefetch(volume, moves[coming, 1])
        vertex, community = moves[move, 0], moves[move, 1]
        atomic_add(volume, label[vertex], -strength[vertex])
        atomic_add(volume, community, strength[vertex])
        label[vertex] = community


@kernel
def _merge_rows(
    rows: Rows,
    weights: Array,
    members: Rows,
    first: int,
    label: Array,
    towards: Array,
    ahead: Array,
    merged: Rows,
    sums: Array,
) -> None:
    """Adds up the weights by label, or by vertex if there are no labels. Weights within a community are dropped."""
    filled = u64(0)
    merged.indptr[0] = 0
    for group in range(len(members.indptr) - 1):
        start, towards[first + group] = filled, 1  # so that the community itself never looks new
        for turn in range(members.indptr[group], members.indptr[group + 1]):
            _prefetch_block(rows, members.indices, turn, label, towards, ahead)
            for entry in entries_of(rows, members.indices[turn]):
                community = label[rows.indices[entry]] if len(label) else rows.indices[entry]
                weight = towards[community]
                merged.indices[filled] = community
                filled += u64(weight == 0)
                towards[community] = weight + (weights[entry] if len(weights) else 1)
        for entry in range(start, filled):
            sums[entry], towards[merged.indices[entry]] = towards[merged.indices[entry]], 0
        merged.indptr[group + 1], towards[first + group] = filled, 0

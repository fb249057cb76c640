"""The kernels of Louvain: choosing moves, making them, and merging a community's edges."""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import prefetch, scramble
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.graph.rows import Rows, entries_of

GROUPS = 16
NO_MOVE = 2**32 - 1
# Gains are summed as integers, in this many parts of an edge.
GAIN_UNITS = 256
# The columns of a community. They share a line of the cache, since whoever reads one reads the other.
VOLUME, _TOWARDS = 0, 1
# Above this many communities their table is out of the cache, and is asked for a few members ahead.
_CACHED_COMMUNITIES = 2**16
_MEMBERS_AHEAD = 32
_ENTRIES_AHEAD = 1024


class Tally(NamedTuple):
    """Each community's volume and the weight towards it, and a list of those where that weight is not 0."""

    table: Array
    touched: Array
    coming: Array

    @classmethod
    def over(cls, communities: int, dtype: np.dtype) -> "Tally":
        return cls(
            np.zeros((communities, 2), dtype), np.empty(communities + 1, VERTEX), np.empty(_ENTRIES_AHEAD, VERTEX)
        )


@inlined
def _look_ahead(rows: Rows, members: Array, turn: int, label: Array, tally: Tally) -> None:
    """Now and then, starts loading the labels around the next members, and the rows of those communities."""
    if turn % _MEMBERS_AHEAD or max(len(label), len(tally.table)) <= _CACHED_COMMUNITIES:
        return
    for row in members[turn + 2 * _MEMBERS_AHEAD : turn + 3 * _MEMBERS_AHEAD]:
        prefetch(rows.indptr, row)
    for row in members[turn + _MEMBERS_AHEAD : turn + 2 * _MEMBERS_AHEAD]:
        prefetch(rows.indices, rows.indptr[row])
        prefetch(rows.indices, rows.indptr[row + 1] - 1)
    count = 0
    for row in members[turn : turn + _MEMBERS_AHEAD]:
        start = rows.indptr[row]
        for entry in range(u64(start), u64(min(rows.indptr[row + 1], start + _ENTRIES_AHEAD - count))):
            tally.coming[u64(count)] = rows.indices[entry]
            prefetch(label, rows.indices[entry])
            count += 1
    for vertex in tally.coming[:count]:
        prefetch(tally.table, 2 * (label[vertex] if len(label) else vertex))


@inlined
def _tally_row(rows: Rows, row: int, label: Array, tally: Tally, touched: int) -> int:
    """Adds a row's weights by label, or by vertex if there are no labels. Returns how many are now touched."""
    for entry in entries_of(rows, row):
        community = label[rows.indices[entry]] if len(label) else rows.indices[entry]
        weight = tally.table[community, _TOWARDS]
        tally.touched[touched] = community
        touched += u64(weight == 0)
        tally.table[community, _TOWARDS] = weight + (rows.values[entry] if len(rows.values) else 1)
    return touched


@kernel
def deal_active(active: Array, first: int, salt: np.uint64, dealt: Array, starts: Array) -> None:
    """Sorts the active rows into groups by a hash of their vertex."""
    for group in range(len(starts)):
        starts[group] = 0
    for row in range(len(active)):
        if active[row]:
            starts[i64(scramble(first + row, salt) % u64(GROUPS)) + 2] += 1
    for group in range(2, len(starts)):
        starts[group] += starts[group - 1]
    for row in range(len(active)):
        if active[row]:
            group = i64(scramble(first + row, salt) % u64(GROUPS)) + 1
            dealt[starts[group]] = row
            starts[group] += 1


@kernel
def choose_moves(
    members: Array,
    first: int,
    rows: Rows,
    strength: Array,
    total: int,
    label: Array,
    tally: Tally,
    active: Array,
    moves: Array,
) -> tuple[int, int]:
    """Lists (vertex, community) for each member that gains by moving, and wakes the neighbours that it leaves outside.

    Returns the number of moves and their gain.
    """
    moved = gained = 0
    for turn, row in enumerate(members):
        _look_ahead(rows, members, turn, label, tally)
        vertex = u32(first + row)
        home, share = label[vertex], strength[vertex] / total
        touched = _tally_row(rows, row, label, tally, u64(0))
        staying = tally.table[home, _TOWARDS] - share * (tally.table[home, VOLUME] - strength[vertex])
        best, most = home, staying
        for community in tally.touched[:touched]:
            worth = tally.table[community, _TOWARDS] - share * tally.table[community, VOLUME]
            tally.table[community, _TOWARDS] = 0
            if worth >= most and (worth > most or (best != home and community < best)):
                best, most = community, worth
        if best != home:
            moves[moved, 0], moves[moved, 1] = vertex, best
            moved += 1
            gained += int((most - staying) * GAIN_UNITS)
            for neighbour in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
                active[neighbour] |= label[neighbour] != best
    return moved, gained


@kernel
def apply_moves(moves: Array, strength: Array, label: Array, tally: Tally) -> None:
    for move in range(len(moves)):
        coming = min(move + _MEMBERS_AHEAD, len(moves) - 1)
        if moves[coming, 0] != NO_MOVE:
            prefetch(label, moves[coming, 0])
            prefetch(strength, moves[coming, 0])
            prefetch(tally.table, 2 * moves[coming, 0])  # most leave the community in which they began
            prefetch(tally.table, 2 * moves[coming, 1])
        vertex, community = moves[move, 0], moves[move, 1]
        if vertex == NO_MOVE:
            continue
        tally.table[label[vertex], VOLUME] -= strength[vertex]
        tally.table[community, VOLUME] += strength[vertex]
        label[vertex] = community


@kernel
def merge_rows(rows: Rows, members: Rows, first: int, label: Array, tally: Tally, merged: Rows) -> None:
    """One weighted row for each list of member rows: that of community `first`, `first + 1`, and so on."""
    filled = merged.indptr[0] = 0
    for group in range(len(members.indptr) - 1):
        touched = u64(0)
        for turn in range(members.indptr[group], members.indptr[group + 1]):
            _look_ahead(rows, members.indices, turn, label, tally)
            touched = _tally_row(rows, members.indices[turn], label, tally, touched)
        for community in tally.touched[:touched]:
            if community != first + group:
                merged.indices[filled], merged.values[filled] = community, tally.table[community, _TOWARDS]
                filled += 1
            tally.table[community, _TOWARDS] = 0
        merged.indptr[group + 1] = filled

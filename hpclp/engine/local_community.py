"""Superstep 3 for sums over a pair's *local community*: its common neighbours Λ, and the edges among them.

Each vertex has two values, in the columns `a` and `b`. An edge within Λ is taken from its end of higher degree, which
reads the shorter list. Both kernels add in the same order.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.engine.accumulator import FIRST_ROW, IGNORED, Accumulator, clear_rows, row_for
from hpclp.engine.query import Candidates, Reducer
from hpclp.engine.walk import BATCH, Kernel, Neighbourhood, Sources, Walk, by_larger_end, mark_ignored, targets_of
from hpclp.graph.rows import ENTRIES_PER_LOOKUP, Rows, entries_of, has_entry, length_of, mark_row

_CHANNELS = 3


class CommunitySums(NamedTuple):
    """For each pair x, y of a batch."""

    size: Array
    """|Λ|"""
    members: Array
    """Σ a(z) over Λ"""
    links: Array
    """Σ a(z)·b(v) over the linked z and v in Λ, in both orders"""
    ends: Array
    """b(x) + b(y)"""


@dataclass(frozen=True, eq=False)
class LocalCommunityWalk(Walk):
    """Its `scores` take `CommunitySums`. A vertex whose `middle` list is empty counts as no common neighbour."""

    pair_hops = 2

    def kernel(self, sources: Sources, around: Neighbourhood, reducer: Reducer, batch_bytes: int) -> Kernel:
        links, last, a, b = around.lists["middle"].rows, around.lists["last"].rows, *_values(around)
        accumulator, marks = Accumulator.for_slots(around.size, _CHANNELS), np.zeros((2, around.size), bool)
        ends, sums = np.empty((2, BATCH + around.size), VERTEX), np.empty((_CHANNELS, BATCH + around.size))

        def walk(start: int, _threshold: int) -> tuple[int, Candidates, CommunitySums]:
            stop, filled = _walk(sources, links, last, a, b, accumulator, marks, ends, sums, BATCH, start)
            found = Candidates(ends[0, :filled], ends[1, :filled])
            return stop, found, CommunitySums._make([*sums[:, :filled], b[found.sources] + b[found.targets]])

        return walk

    def pair_sums(self, pairs: Array, around: Neighbourhood) -> CommunitySums:
        rows, links, (a, b) = around.lists["first"].rows, around.lists["middle"].rows, _values(around)
        by_source, targets = by_larger_end(pairs, around.vertices["degree"], may_swap=True)
        marks, common = np.zeros((2, around.size), bool), np.empty(around.size, VERTEX)
        sums = np.empty((_CHANNELS, len(pairs)))
        _sum_for_pairs(by_source, targets, rows, links, a, b, marks, common, sums)
        return CommunitySums._make([*sums, b[pairs[:, 0]] + b[pairs[:, 1]]])


def _values(around: Neighbourhood) -> tuple[Array, Array]:
    return around.vertices["a"], around.vertices["b"]


@inlined
def _is_lesser(rows: Rows, one: int, other: int) -> bool:
    length, other_length = length_of(rows, one), length_of(rows, other)
    return length < other_length or (length == other_length and one < other)


@inlined
def _edge_term(a: Array, b: Array, one: int, other: int) -> float:
    return a[one] * b[other] + a[other] * b[one]


@kernel
def _walk(
    sources: Sources,
    links: Rows,
    last: Rows,
    a: Array,
    b: Array,
    accumulator: Accumulator,
    marks: Array,
    ends: Array,
    out: Array,
    enough: int,
    start: int,
) -> tuple[int, int]:
    """Fills `ends` and `out` with the candidates of the sources from `start` on.

    Returns the next source and the count.
    """
    sums, by_source, by_middle, filled = accumulator.sums, marks[0], marks[1], u64(0)
    for position in range(start, len(sources.slots)):
        if filled >= enough:
            return position, i64(filled)
        first_target, found = sources.first_target[position], u32(FIRST_ROW)
        mark_ignored(sources, position, accumulator.row_of, IGNORED)
        mark_row(sources.first_hop, position, by_source, True)
        for arc in entries_of(sources.first_hop, position):
            middle = sources.first_hop.indices[arc]
            first, stop = targets_of(last, middle, first_target)
            for entry in range(u64(first), u64(stop)):
                row, found = row_for(accumulator, last.indices[entry], found)
                sums[row, 0] += 1.0
                sums[row, 1] += a[middle]
            mark_row(last, middle, by_middle, True)
            for link in entries_of(links, middle):
                other = links.indices[link]
                if by_source[other] and _is_lesser(links, other, middle):
                    term = _edge_term(a, b, middle, other)
                    first, stop = targets_of(last, other, first_target)
                    for entry in range(u64(first), u64(stop)):
                        target = last.indices[entry]
                        sums[accumulator.row_of[target], 2] += term * by_middle[target]  # no branch to mispredict
            mark_row(last, middle, by_middle, False)
        for row in range(u64(FIRST_ROW), u64(found)):
            ends[0, filled], ends[1, filled] = sources.slots[position], accumulator.target[row]
            for channel in range(_CHANNELS):
                out[channel, filled] = sums[row, channel]
            filled += u64(1)
        mark_row(sources.first_hop, position, by_source, False)
        mark_ignored(sources, position, accumulator.row_of, 0)
        clear_rows(accumulator, found, _CHANNELS)
    return len(sources.slots), i64(filled)


@kernel
def _sum_for_pairs(
    by_source: Rows,
    targets: Array,
    rows: Rows,
    links: Rows,
    a: Array,
    b: Array,
    marks: Array,
    common: Array,
    sums: Array,
) -> None:
    is_neighbour, is_common = marks[0], marks[1]
    for source in range(len(by_source.indptr) - 1):
        if not length_of(by_source, source):
            continue
        mark_row(rows, source, is_neighbour, True)
        for turn in entries_of(by_source, source):
            pair, count, members, linked = by_source.indices[turn], 0, 0.0, 0.0
            for entry in entries_of(rows, targets[pair]):
                middle = rows.indices[entry]
                if is_neighbour[middle] and length_of(links, middle):
                    common[count], is_common[middle] = middle, True
                    count, members = count + 1, members + a[middle]
            for middle in common[:count]:
                if length_of(links, middle) <= ENTRIES_PER_LOOKUP * count:
                    for entry in entries_of(links, middle):
                        other = links.indices[entry]
                        if is_common[other] and _is_lesser(links, other, middle):
                            linked += _edge_term(a, b, middle, other)
                    continue
                for other in common[:count]:
                    if _is_lesser(links, other, middle) and has_entry(links, other, middle):
                        linked += _edge_term(a, b, middle, other)
            for middle in common[:count]:
                is_common[middle] = False
            sums[0, pair], sums[1, pair], sums[2, pair] = count, members, linked
        mark_row(rows, source, is_neighbour, False)

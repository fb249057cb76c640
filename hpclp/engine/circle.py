"""Superstep 3 for sums over a pair's *circle*: its common neighbours, and the edges among them.

Channel 0 counts the common neighbours z, channel 1 sums a(z), and channel 2 sums a(z)·b(v) + a(v)·b(z) over the edges
z–v. An edge is taken from its end of higher degree, which reads the shorter list. Both kernels add in the same order.
"""

from typing import NamedTuple

from hpclp.base.arrays import Array
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.engine.walk import FIRST_ROW, IGNORED, Neighbourhood, Scratch, Sums, mark_ignored, reach, targets_of
from hpclp.graph.rows import ENTRIES_PER_LOOKUP, Rows, entries_of, has_entry, length_of, mark_row

CHANNELS = 3


class Members(NamedTuple):
    """Per slot."""

    a: Array
    b: Array
    admitted: Array
    """Whether it may count as a common neighbour."""


@inlined
def _is_lesser(rows: Rows, one: int, other: int) -> bool:
    length, other_length = length_of(rows, one), length_of(rows, other)
    return length < other_length or (length == other_length and one < other)


@inlined
def _edge_term(members: Members, one: int, other: int) -> float:
    return members.a[one] * members.b[other] + members.a[other] * members.b[one]


@kernel
def walk_circles(
    view: Neighbourhood, members: Members, scratch: Scratch, marks: Array, out: Sums, enough: int, start: int
) -> tuple[int, int]:
    """Fills `out` with the candidates of the sources from `start` on. Returns the next source and the count.

    The lists of vertices that are not admitted must be empty. `marks` has two rows of False, a column per slot.
    """
    far, sums, by_source, by_middle, filled = view.far, scratch.sums, marks[0], marks[1], u64(0)
    for position in range(start, len(view.sources)):
        if filled >= enough:
            return position, i64(filled)
        source, found = view.sources[position], u32(FIRST_ROW)
        mark_ignored(view, position, scratch.row_of, IGNORED)
        mark_row(view.near, position, by_source, True)
        for arc in entries_of(view.near, position):
            middle = view.near.indices[arc]
            first, stop = targets_of(view, source, middle)
            for entry in range(u64(first), u64(stop)):
                row, found = reach(scratch, far.indices[entry], found)
                sums[row, 0] += 1.0
                sums[row, 1] += members.a[middle]
            mark_row(far, middle, by_middle, True)
            for link in entries_of(far, middle):
                other = far.indices[link]
                if by_source[other] and _is_lesser(far, other, middle):
                    term = _edge_term(members, middle, other)
                    first, stop = targets_of(view, source, other)
                    for entry in range(u64(first), u64(stop)):
                        target = far.indices[entry]
                        sums[scratch.row_of[target], 2] += term * by_middle[target]  # no branch to mispredict
            mark_row(far, middle, by_middle, False)

        for row in range(u64(FIRST_ROW), u64(found)):
            target = scratch.target[row]
            out.source[filled], out.target[filled], scratch.row_of[target] = source, target, 0
            for channel in range(CHANNELS):
                out.numbers[2 + channel, filled], sums[row, channel] = sums[row, channel], 0.0
            filled += u64(1)
        mark_row(view.near, position, by_source, False)
        mark_ignored(view, position, scratch.row_of, 0)
    return len(view.sources), i64(filled)


@kernel
def circle_sums(
    groups: Rows, others: Array, rows: Rows, members: Members, marks: Array, common: Array, sums: Array
) -> None:
    """The channels of given pairs. Row x of `groups` lists the pairs of x, and `others` has their other ends."""
    by_source, in_circle = marks[0], marks[1]
    for source in range(len(groups.indptr) - 1):
        if not length_of(groups, source):
            continue
        mark_row(rows, source, by_source, True)
        for turn in entries_of(groups, source):
            pair, count, alone, linked = groups.indices[turn], 0, 0.0, 0.0
            for entry in entries_of(rows, others[pair]):
                middle = rows.indices[entry]
                if by_source[middle] and members.admitted[middle]:
                    common[count], in_circle[middle] = middle, True
                    count, alone = count + 1, alone + members.a[middle]
            for middle in common[:count]:
                if length_of(rows, middle) <= ENTRIES_PER_LOOKUP * count:
                    for entry in entries_of(rows, middle):
                        other = rows.indices[entry]
                        if in_circle[other] and _is_lesser(rows, other, middle):
                            linked += _edge_term(members, middle, other)
                    continue
                for other in common[:count]:
                    if _is_lesser(rows, other, middle) and has_entry(rows, other, middle):
                        linked += _edge_term(members, middle, other)
            for middle in common[:count]:
                in_circle[middle] = False
            sums[0, pair], sums[1, pair], sums[2, pair] = count, alone, linked
        mark_row(rows, source, by_source, False)

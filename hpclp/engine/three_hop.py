"""Superstep 3 for walks x–u–v–y. The two-hop sums of x are made first, and then spread one step further.

A walk weighs the product of its inner vertices' weights. Channel 0 sums the walks of two hops, and channel 1 of three.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.bits import tie_key
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.engine.walk import (
    FIRST_ROW,
    IGNORED,
    Neighbourhood,
    Scratch,
    Sums,
    Terms,
    clear,
    mark_ignored,
    reach,
    targets_of,
)
from hpclp.graph.rows import ENTRIES_PER_LOOKUP, Rows, entries_of, has_entry, length_of

_ROUNDING = 1 + 1e-9


class Cut(NamedTuple):
    """Only pairs whose `two` × channel 0 + `three` × channel 1 has a tie key of at least `floor` are wanted."""

    two: float
    three: float
    floor: int


@inlined
def _weight(terms: Terms, slot: int) -> float:
    return terms.weight[terms.degree[slot], 0]


@kernel
def walk_three_hops(
    view: Neighbourhood, terms: Terms, scratch: Scratch, cut: Cut, out: Sums, enough: int, start: int
) -> tuple[int, int]:
    """Fills `out` with the candidates of the sources from `start` on. Returns the next source and the count."""
    sums, filled = scratch.sums, u64(0)
    for position in range(start, len(view.sources)):
        if filled >= enough:
            return position, i64(filled)
        source, found = view.sources[position], u32(FIRST_ROW)
        for arc in entries_of(view.near, position):
            middle = view.near.indices[arc]
            weight = _weight(terms, middle)
            for entry in entries_of(view.far, middle):
                row, found = reach(scratch, view.far.indices[entry], found)
                sums[row, 0] += weight

        # No target gets more than the largest two-hop sum, and all that the third step spreads.
        within_two, largest, spread = u64(found), 0.0, 0.0
        for row in range(u64(FIRST_ROW), within_two):
            if scratch.target[row] != source:  # a walk back through the source ends at a neighbour
                largest = max(largest, sums[row, 0])
                spread += sums[row, 0] * _weight(terms, scratch.target[row])
        if tie_key(_ROUNDING * (cut.two * largest + cut.three * spread)) >= cut.floor:
            for inner in range(u64(FIRST_ROW), within_two):
                middle = scratch.target[inner]
                weight = sums[inner, 0] * _weight(terms, middle)
                first, stop = targets_of(view, source, middle)
                for entry in range(u64(first), u64(stop)):
                    row, found = reach(scratch, view.far.indices[entry], found)
                    sums[row, 1] += weight

            mark_ignored(view, position, scratch.row_of, IGNORED)
            for row in range(u64(FIRST_ROW), u64(found)):
                target, two, three = scratch.target[row], sums[row, 0], sums[row, 1]
                out.source[filled], out.target[filled] = source, target
                out.numbers[2, filled], out.numbers[3, filled] = two, three
                is_new = (scratch.row_of[target] != IGNORED) & ((target > source) | (not view.once))
                filled += u64(is_new & (tie_key(cut.two * two + cut.three * three) >= cut.floor))
        clear(view, position, terms, scratch, found)
    return len(view.sources), i64(filled)


@kernel
def three_hop_sums(groups: Rows, others: Array, rows: Rows, terms: Terms, scratch: Scratch, numbers: Array) -> None:
    """The channels of given pairs. Row x of `groups` lists the pairs of x, and `others` has their other ends.

    The two-hop sums of x are made once, and only at the other ends and their neighbours.
    """
    sums = scratch.sums
    for source in range(len(groups.indptr) - 1):
        pairs, found = groups.indices[groups.indptr[source] : groups.indptr[source + 1]], u32(FIRST_ROW)
        if not len(pairs):
            continue
        for pair in pairs:
            found = reach(scratch, others[pair], found)[1]
            for entry in entries_of(rows, others[pair]):
                found = reach(scratch, rows.indices[entry], found)[1]
        for arc in entries_of(rows, source):
            middle = rows.indices[arc]
            weight = _weight(terms, middle)
            if weight == 0:
                continue
            if length_of(rows, middle) <= ENTRIES_PER_LOOKUP * i64(found):
                for entry in entries_of(rows, middle):
                    sums[scratch.row_of[rows.indices[entry]], 0] += weight  # row 0 swallows the others
            else:
                for row in range(FIRST_ROW, i64(found)):
                    sums[row, 0] += weight * np.float64(has_entry(rows, middle, scratch.target[row]))
        for pair in pairs:
            three = 0.0
            for entry in entries_of(rows, others[pair]):
                neighbour = rows.indices[entry]
                three += sums[scratch.row_of[neighbour], 0] * _weight(terms, neighbour)
            numbers[0, pair], numbers[1, pair] = sums[scratch.row_of[others[pair]], 0], three
        for row in range(FIRST_ROW, i64(found)):
            scratch.row_of[scratch.target[row]], sums[row, 0] = 0, 0.0

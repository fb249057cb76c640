"""Superstep 3 for walks x–u–v–y. The two-hop sums of x are made first, and are then spread one step further.

A walk weighs the product of its edges' weights, and of u's `first_weight` and v's `second_weight`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import first_at_least, tie_key
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.engine.accumulator import FIRST_ROW, IGNORED, Accumulator, clear_rows, row_for
from hpclp.engine.query import ABOVE_ZERO, Candidates, Goal, Reducer
from hpclp.engine.walk import BATCH, Kernel, Neighbourhood, Sources, Walk, by_larger_end, mark_ignored, targets_of
from hpclp.graph.rows import ENTRIES_PER_LOOKUP, Rows, entries_of, length_of

_ROUNDING = 1 + 1e-9


class WalkSums(NamedTuple):
    """For each pair of a batch, the sums over its walks of two hops and of three."""

    two: Array
    three: Array


class _Hop(NamedTuple):
    rows: Rows
    weights: Array
    """Empty if the edges have none."""


@dataclass(frozen=True, eq=False)
class ThreeHopWalk(Walk):
    """Its `scores` take `WalkSums`."""

    factors: tuple[float, float] | None
    """If it serves one index, that index's score for a two-hop sum of 1 and for a three-hop sum of 1."""

    hops = 3
    pair_hops = 2

    def kernel(self, sources: Sources, around: Neighbourhood, reducer: Reducer, batch_bytes: int) -> Kernel:
        middle, last, vertices = _hop(around, "middle"), _hop(around, "last"), around.vertices
        inner, is_target = (vertices["first_weight"], vertices["second_weight"]), around.is_target
        accumulator, size = Accumulator.for_slots(around.size, 2), BATCH + around.size
        ends, sums = np.empty((2, size), VERTEX), np.empty((2, size))
        is_bounded = self.factors is not None and reducer.goal is not Goal.EVERY_SCORE
        factors = self.factors if self.factors and is_bounded else (1.0, 1.0)
        enough = BATCH // 64 if reducer.goal is Goal.ABOVE_THRESHOLD else BATCH  # short batches let the threshold rise

        def walk(start: int, threshold: int) -> tuple[int, Candidates, WalkSums]:
            cut = factors, threshold if is_bounded else ABOVE_ZERO
            stop, filled = _walk(sources, middle, last, inner, is_target, accumulator, cut, ends, sums, enough, start)
            return stop, Candidates(ends[0, :filled], ends[1, :filled]), WalkSums(*sums[:, :filled])

        return walk

    def pair_sums(self, pairs: Array, around: Neighbourhood) -> WalkSums:
        vertices, sums = around.vertices, np.empty((2, len(pairs)))
        by_source, targets = by_larger_end(pairs, vertices["degree"], may_swap=not self.graph.directed)
        hops = _hop(around, "first"), _hop(around, "middle"), _hop(around, "back")
        inner = vertices["first_weight"], vertices["second_weight"]
        _sum_for_pairs(by_source, targets, hops, inner, Accumulator.for_slots(around.size, 1), sums)
        return WalkSums(*sums)


def _hop(around: Neighbourhood, name: str) -> _Hop:
    return _Hop(around.lists[name].rows, around.lists[name].column("weight"))


@inlined
def _weighted(value: float, weights: Array, entry: int) -> float:
    return value * weights[entry] if len(weights) else value


@kernel
def _walk(
    sources: Sources,
    middle: _Hop,
    last: _Hop,
    inner: tuple[Array, Array],
    is_target: Array,
    accumulator: Accumulator,
    cut: tuple[tuple[float, float], int],
    ends: Array,
    out: Array,
    enough: int,
    start: int,
) -> tuple[int, int]:
    """Fills `ends` and `out` with the candidates of the sources from `start` on. Returns the next source and the count.

    `cut` has a factor for each of the two sums, and the tie key that their weighted total must reach.
    """
    (first_weight, second_weight), ((per_two, per_three), threshold) = inner, cut
    sums, filled = accumulator.sums, u64(0)
    for position in range(start, len(sources.slots)):
        if filled >= enough:
            return position, i64(filled)
        source, first_target, found = sources.slots[position], sources.first_target[position], u32(FIRST_ROW)
        for arc in entries_of(sources.first_hop, position):
            neighbour = sources.first_hop.indices[arc]
            weight = _weighted(first_weight[neighbour], sources.first_weights, arc)
            for entry in entries_of(middle.rows, neighbour):
                row, found = row_for(accumulator, middle.rows.indices[entry], found)
                sums[row, 0] += _weighted(weight, middle.weights, entry)

        # Without weights, no target gets more than the largest two-hop sum and all that the third hop spreads.
        within_two, largest, spread = u64(found), 0.0, 0.0
        for row in range(u64(FIRST_ROW), within_two):
            if accumulator.target[row] != source:  # a walk back through the source ends at a neighbour
                largest = max(largest, sums[row, 0])
                spread += sums[row, 0] * second_weight[accumulator.target[row]]
        if len(last.weights) or tie_key(_ROUNDING * (per_two * largest + per_three * spread)) >= threshold:
            for inner_row in range(u64(FIRST_ROW), within_two):
                second = accumulator.target[inner_row]
                weight = sums[inner_row, 0] * second_weight[second]
                first, stop = targets_of(last.rows, second, first_target)
                for entry in range(u64(first), u64(stop)):
                    row, found = row_for(accumulator, last.rows.indices[entry], found)
                    sums[row, 1] += _weighted(weight, last.weights, entry)
            mark_ignored(sources, position, accumulator.row_of, IGNORED)
            for row in range(u64(FIRST_ROW), u64(found)):
                target, two, three = accumulator.target[row], sums[row, 0], sums[row, 1]
                ends[0, filled], ends[1, filled], out[0, filled], out[1, filled] = source, target, two, three
                is_wanted = (accumulator.row_of[target] != IGNORED) & (target >= first_target)
                is_wanted &= len(is_target) == 0 or is_target[target]
                filled += u64(is_wanted & (tie_key(per_two * two + per_three * three) >= threshold))
            mark_ignored(sources, position, accumulator.row_of, 0)
        clear_rows(accumulator, found, 2)
    return len(sources.slots), i64(filled)


@kernel
def _sum_for_pairs(
    by_source: Rows,
    targets: Array,
    hops: tuple[_Hop, _Hop, _Hop],
    inner: tuple[Array, Array],
    accumulator: Accumulator,
    out: Array,
) -> None:
    """The two-hop sums of a source are made once for all its pairs, and only at their targets and next to those."""
    (first, middle, back), (first_weight, second_weight), sums = hops, inner, accumulator.sums
    for source in range(len(by_source.indptr) - 1):
        pairs, found = by_source.indices[by_source.indptr[source] : by_source.indptr[source + 1]], u32(FIRST_ROW)
        if not len(pairs):
            continue
        for pair in pairs:
            found = row_for(accumulator, targets[pair], found)[1]
            for entry in entries_of(back.rows, targets[pair]):
                found = row_for(accumulator, back.rows.indices[entry], found)[1]
        for arc in entries_of(first.rows, source):
            neighbour = first.rows.indices[arc]
            weight = _weighted(first_weight[neighbour], first.weights, arc)
            if length_of(middle.rows, neighbour) <= ENTRIES_PER_LOOKUP * i64(found):
                for entry in entries_of(middle.rows, neighbour):  # row 0 takes those that are not needed
                    sums[accumulator.row_of[middle.rows.indices[entry]], 0] += _weighted(weight, middle.weights, entry)
                continue
            begin, end = middle.rows.indptr[neighbour], middle.rows.indptr[neighbour + 1]
            for row in range(FIRST_ROW, i64(found)):
                hit = first_at_least(middle.rows.indices, begin, end, accumulator.target[row])
                if hit < end and middle.rows.indices[hit] == accumulator.target[row]:
                    sums[row, 0] += _weighted(weight, middle.weights, hit)
        for pair in pairs:
            three = 0.0
            for entry in entries_of(back.rows, targets[pair]):
                second = back.rows.indices[entry]
                three += _weighted(sums[accumulator.row_of[second], 0] * second_weight[second], back.weights, entry)
            out[0, pair], out[1, pair] = sums[accumulator.row_of[targets[pair]], 0], three
        clear_rows(accumulator, found, 1)

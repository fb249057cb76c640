"""Superstep 3 for walks x–u–v–y. The two-hop sums of x are made first, and are then carried one step further.

A walk weighs the product of its edges' weights, and of u's `first_weight` and v's `second_weight`. The third hop is
taken in one of two ways:

- A source *pushes* each two-hop sum along the list of its vertex v.
- Sources whose walks cover much of the graph share one pass over it. Each has a lane in a block of two-hop sums, and
  every target *pulls* the rows of its neighbours, for all the lanes at once.

Both add a target's terms by rising v, as given pairs do, so a score is the same to the last bit in all three.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import count_bits, first_at_least, lowest_bit, prefetch, score_below, tie_key
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.base.vectors import BLOCK, above, first_bits
from hpclp.engine.accumulator import FIRST_ROW, Accumulator, clear_rows, row_for
from hpclp.engine.best_k import Scored, is_time_to_cut, keep_best, put, score_reached_by
from hpclp.engine.query import ABOVE_ZERO, Candidates, Goal, Reducer
from hpclp.engine.vector_blocks import (
    LANES,
    add_scaled,
    empty_block,
    lanes_above,
    load_row,
    store_row,
    sum_of_rows,
    zero_lanes,
)
from hpclp.engine.walk import BATCH, Kernel, Neighbourhood, Sources, Walk, by_larger_end, mark_ignored, targets_of
from hpclp.graph.rows import ENTRIES_PER_LOOKUP, Rows, entries_of, length_of

# A lane's share of a pass costs about as much as pushing one walk for this many entries of the graph.
_ENTRIES_PER_WALK = 12
# Where all pairs above a threshold are wanted, a lane has room for this many. A source with more pushes instead.
_MOST_IN_LANE = 256
_ROUNDING = 1 + 1e-9
_NO_LANE = -1


class Scores(NamedTuple):
    score: Array


class _Hop(NamedTuple):
    rows: Rows
    weights: Array
    """Empty if the edges have none."""


class _Walks(NamedTuple):
    """The lists and columns of a round, with a row or an item for each slot, and the factors of the formula."""

    middle: _Hop
    last: _Hop
    back: _Hop
    first_weight: Array
    second_weight: Array
    is_target: Array
    per_two: float
    per_three: float


class _Wanted(NamedTuple):
    threshold: int
    keep: int
    """How many to report for each source, or 0 for all that reach the threshold."""
    keeps_ties: bool


class _Sums(NamedTuple):
    """The work space of one source."""

    two: Array
    three: Array
    """For each slot. They are 0 between sources."""
    seconds: Array
    """The slots that have a two-hop sum."""
    targets: Array
    scores: Array
    """The slots that the walks reach, and their scores."""
    bitmap: Array
    maxima: Array


class _Lanes(NamedTuple):
    """The sources that share a pass, and what it finds for them."""

    two: Array
    """The block of two-hop sums."""
    ignored: Array
    """For each slot, a bit for each lane in which it is no candidate."""
    lane_of: Array
    """For each source of the round, the lane that has its candidates, if any has."""
    position: Array
    least: Array
    size: Array
    """For each lane: its source, the score that a target must pass, and the length of its list."""
    best: Scored
    spacing: int
    """The lists of the lanes begin this far apart."""


@dataclass(frozen=True, eq=False)
class ThreeHopWalk(Walk):
    """The score is `per_two` times the sum over the walks of two hops, plus `per_three` times that over three."""

    per_two: float
    per_three: float

    hops = 3
    pair_hops = 2
    onward = ("middle", "last", "back")

    def kernel(self, sources: Sources, around: Neighbourhood, reducer: Reducer, batch_bytes: int) -> Kernel:
        walks, slots, count = self._walks(around, "last"), around.size, len(sources.slots)
        keep, keeps_ties = min(reducer.per_source, slots), reducer.goal is Goal.BEST_PER_SOURCE_WITH_TIES
        size = 2 * (slots + BLOCK)  # pages that stay untouched cost nothing
        lists = np.empty(size, VERTEX), np.empty(size, VERTEX), np.empty(size)
        sums = _Sums(
            np.zeros(slots), np.zeros(slots), *lists, np.zeros(slots // 64 + BLOCK, np.uint64), np.empty(BLOCK)
        )
        out = Scored.of_size(BATCH + slots)
        enough = BATCH // 64 if reducer.goal is Goal.ABOVE_THRESHOLD else BATCH  # short batches let the threshold rise

        most = keep + keeps_ties if keep else _MOST_IN_LANE
        spacing = len(Scored.of_size(2 * most).key)
        may_pull = around.has_every_list and reducer.goal is not Goal.EVERY_SCORE
        may_pull &= LANES * (9 * slots + 24 * spacing) <= batch_bytes
        wide = _wide_sources(sources, walks) if may_pull else np.empty(0, np.int64)
        lanes, pulled_up_to = _lanes_for(slots * (len(wide) > 0), count, spacing * (len(wide) > 0)), 0

        def walk(start: int, threshold: int) -> tuple[int, Candidates, Scores]:
            nonlocal pulled_up_to
            wanted = _Wanted(max(threshold, ABOVE_ZERO), keep, keeps_ties)
            if start == pulled_up_to:
                ahead = wide[np.searchsorted(wide, start) :]
                pulled_up_to = _pull(sources, walks, sums, lanes, wanted, most, ahead) if len(ahead) else count
            stop, filled = _push(sources, walks, sums, lanes, wanted, out, enough, start, pulled_up_to)
            found = Candidates(out.source[:filled], out.target[:filled], are_best=keep > 0)
            return stop, found, Scores(out.score[:filled])

        return walk

    def pair_sums(self, pairs: Array, around: Neighbourhood) -> Scores:
        by_source, targets = by_larger_end(pairs, around.vertices["degree"], may_swap=not self.graph.directed)
        walks, accumulator, scores = (
            self._walks(around, "back"),
            Accumulator.for_slots(around.size, 1),
            np.empty(len(pairs)),
        )
        _score_pairs(by_source, targets, _hop(around, "first"), walks, accumulator, scores)
        return Scores(scores)

    def _walks(self, around: Neighbourhood, last: str) -> _Walks:
        hops = _hop(around, "middle"), _hop(around, last), _hop(around, "back")
        inner = around.vertices["first_weight"], around.vertices["second_weight"]
        return _Walks(*hops, *inner, around.is_target, self.per_two, self.per_three)


def _hop(around: Neighbourhood, name: str) -> _Hop:
    return _Hop(around.lists[name].rows, around.lists[name].column("weight"))


def _wide_sources(sources: Sources, walks: _Walks) -> Array:
    """The positions of the sources that have so many walks that a lane is cheaper, if there are enough for a pass."""
    counts = sources.first_hop.sums(walks.middle.rows.sums(walks.last.rows.lengths()))
    wide = np.flatnonzero(counts * _ENTRIES_PER_WALK > len(walks.last.rows.indices) + len(walks.first_weight))
    return wide if 2 * len(wide) >= LANES else wide[:0]


def _lanes_for(slots: int, sources: int, spacing: int) -> _Lanes:
    per_lane = np.empty(LANES, np.int64), np.empty(LANES), np.empty(LANES, np.int64)
    lane_of = np.full(sources, _NO_LANE, np.int8)
    return _Lanes(
        empty_block(slots), np.empty(slots, VERTEX), lane_of, *per_lane, Scored.of_size(LANES * spacing), spacing
    )


@inlined
def _weighted(value: float, weights: Array, entry: int) -> float:
    return value * weights[entry] if len(weights) else value


@inlined
def _spread(
    hop: _Hop, start: int, stop: int, value: float, factor: float, sums: Array, listed: Array, size: int
) -> int:
    """Adds `value` times `factor` along a span of entries, and lists the slots that had no sum. Returns the size."""
    indices, term, filled = hop.rows.indices, value * factor, u64(size)
    if len(hop.weights):
        for entry in range(u64(start), u64(stop)):
            slot, term = indices[entry], value * (factor * hop.weights[entry])
            before, listed[filled] = sums[slot], slot
            sums[slot], filled = before + term, filled + u64((before == 0) & (term != 0))
    elif term != 0:
        for entry in range(u64(start), u64(stop)):
            slot = indices[entry]
            before, listed[filled] = sums[slot], slot
            sums[slot], filled = before + term, filled + u64(before == 0)
    return i64(filled)


@inlined
def _sum_two_hops(sources: Sources, walks: _Walks, sums: _Sums, position: int, threshold: int) -> int:
    """Fills `two` and `seconds`, and returns their number. It leaves none if no target could reach the threshold."""
    middle, count = walks.middle, 0
    for arc in entries_of(sources.first_hop, position):
        neighbour = sources.first_hop.indices[arc]
        weight = _weighted(walks.first_weight[neighbour], sources.first_weights, arc)
        start, stop = middle.rows.indptr[neighbour], middle.rows.indptr[neighbour + u32(1)]
        count = _spread(middle, start, stop, weight, 1.0, sums.two, sums.seconds, count)
    if threshold == ABOVE_ZERO or len(walks.last.weights):
        return count
    # Without weights, no target gets more than the largest two-hop sum and all that the third hop spreads.
    largest = total = 0.0
    for second in sums.seconds[:count]:
        if second != sources.slots[position]:  # a walk back through the source ends at a neighbour
            largest, total = max(largest, sums.two[second]), total + sums.two[second] * walks.second_weight[second]
    if tie_key(_ROUNDING * (walks.per_two * largest + walks.per_three * total)) >= threshold:
        return count
    for second in sums.seconds[:count]:
        sums.two[second] = 0.0
    return 0


# Pushing.


@kernel
def _push(
    sources: Sources,
    walks: _Walks,
    sums: _Sums,
    lanes: _Lanes,
    wanted: _Wanted,
    out: Scored,
    enough: int,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Fills `out` with the wanted candidates of the sources from `start` on. Returns the next source and the count."""
    filled = 0
    for position in range(start, stop):
        if filled >= enough:
            return position, filled
        lane = lanes.lane_of[position]
        if lane != _NO_LANE:
            best, size = lanes.best, lanes.size[lane]
            for place in range(size):
                item = lane * lanes.spacing + place
                put(out, filled + place, best.key[item], best.target[item], best.score[item])
        else:
            count = _sum_two_hops(sources, walks, sums, position, wanted.threshold)
            _sort_seconds(sums, count)
            count = _score_targets(sources, walks, sums, position, count)
            size = _select(sums, count, wanted, out, filled)
        for column in range(u64(filled), u64(filled + size)):
            out.source[column] = sources.slots[position]
        filled += size
    return stop, filled


@inlined
def _sort_seconds(sums: _Sums, count: int) -> None:
    """A few slots are placed by counting those above each, and many go through a bitmap. Neither way compares pairs."""
    seconds, bitmap = sums.seconds, sums.bitmap
    if count * (count - 4 * BLOCK) < 2 * len(bitmap):
        for item in range(u64(count)):
            place = count - 1
            for block in range(0, count, BLOCK):
                place -= i64(count_bits(above(seconds, block, seconds[item]) & first_bits(count - block)))
            sums.targets[u64(place)] = seconds[item]
        for item in range(u64(count)):
            seconds[item] = sums.targets[item]
        return
    for second in seconds[:count]:
        bitmap[u64(second) >> u64(6)] |= u64(1) << (u64(second) & u64(63))
    filled = u64(0)
    for block in range(0, len(bitmap) - BLOCK + 1, BLOCK):
        words = above(bitmap, block, 0)
        while words:
            word = u64(block) + lowest_bit(words)
            bits, bitmap[word], words = bitmap[word], 0, words & (words - u64(1))
            while bits:
                seconds[filled] = word * u64(64) + lowest_bit(bits)
                bits, filled = bits & (bits - u64(1)), filled + u64(1)


@inlined
def _score_targets(sources: Sources, walks: _Walks, sums: _Sums, position: int, count: int) -> int:
    """Takes the third hop, fills `targets` and `scores`, and clears the sums. Returns how many there are.

    A slot that is no candidate may be among them, with a score that is not above 0.
    """
    last, first_target, seconds, size = walks.last, sources.first_target[position], sums.seconds, 0
    mark_ignored(sources, position, sums.three, -np.inf)
    for item in range(count):
        prefetch(last.rows.indptr, seconds[u64(min(item + 8, count - 1))])
        prefetch(last.rows.indices, last.rows.indptr[seconds[u64(min(item + 4, count - 1))]])
        second = seconds[u64(item)]
        start, stop = targets_of(last.rows, second, first_target)
        size = _spread(last, start, stop, sums.two[second], walks.second_weight[second], sums.three, sums.targets, size)
    reached = size
    for second in seconds[:count]:
        if walks.per_two and second >= first_target and (len(walks.is_target) == 0 or walks.is_target[second]):
            score = walks.per_two * sums.two[second] + walks.per_three * sums.three[second]
            sums.targets[u64(size)], sums.scores[u64(size)], sums.three[second] = second, score, 0.0
            size += 1
        sums.two[second] = 0.0
    for item in range(u64(reached)):
        target = sums.targets[item]
        sums.scores[item], sums.three[target] = walks.per_three * sums.three[target], 0.0
    mark_ignored(sources, position, sums.three, 0.0)
    return size


@inlined
def _select(sums: _Sums, count: int, wanted: _Wanted, out: Scored, base: int) -> int:
    """Writes the wanted ones of the first `count` targets to `out` from `base` on, and returns their number."""
    threshold, keep = wanted.threshold, wanted.keep
    if 0 < keep <= BLOCK < count:
        for item in range(u64(count), u64(count + BLOCK)):
            sums.scores[item] = 0.0
        threshold = max(threshold, tie_key(score_reached_by(sums.scores, count, keep, sums.maxima)))
    while True:
        size = 0
        for block in range(0, count, BLOCK):
            hopeful = first_bits(count - block) & above(sums.scores, block, score_below(threshold))
            while hopeful:
                item, hopeful = u64(block) + lowest_bit(hopeful), hopeful & (hopeful - u64(1))
                put(out, base + size, tie_key(sums.scores[item]), sums.targets[item], sums.scores[item])
                size += tie_key(sums.scores[item]) >= threshold
            if keep and (is_time_to_cut(size, keep) or block + BLOCK >= count):
                size = keep_best(out, base, size, keep)
                threshold = out.key[base + size - 1] if size == keep else threshold
        if not (wanted.keeps_ties and 0 < keep == size):
            return size
        keep = 0  # the last place is known, so now take all that reach it


# Pulling.


@kernel
def _pull(sources: Sources, walks: _Walks, sums: _Sums, lanes: _Lanes, wanted: _Wanted, most: int, wide: Array) -> int:
    """Finds the `most` best targets of the first of these sources. Returns the position of the next one."""
    two, best, used, taken = lanes.two, lanes.best, 0, 0
    for slot in range(len(two)):
        store_row(two, slot, zero_lanes(two))
        lanes.ignored[slot] = 0
    for lane in range(LANES):
        lanes.least[lane], lanes.size[lane] = np.inf, 0
    first_target = len(two)
    while used < LANES and taken < len(wide):
        position, taken = wide[taken], taken + 1
        count = _sum_two_hops(sources, walks, sums, position, wanted.threshold)
        for second in sums.seconds[:count]:
            two[second, used], sums.two[second] = sums.two[second], 0.0
        if count:
            lanes.ignored[sources.slots[position]] |= 1 << used
            for rows in (sources.linked, sources.excluded):
                for entry in entries_of(rows, position):
                    lanes.ignored[rows.indices[entry]] |= 1 << used
            lanes.position[used], lanes.least[used] = position, score_below(wanted.threshold)
            first_target, used = min(first_target, i64(sources.first_target[position])), used + 1

    for target in range(first_target, len(two)):
        if len(walks.is_target) and not walks.is_target[target]:
            continue
        three = sum_of_rows(two, walks.back.rows, walks.back.weights, walks.second_weight, target)
        scores = add_scaled(zero_lanes(two), walks.per_three, three)
        if walks.per_two:
            scores = add_scaled(scores, walks.per_two, load_row(two, target))
        hopeful = lanes_above(scores, load_row(lanes.least, 0)) & ~u64(lanes.ignored[target])
        store_row(sums.scores, 0, scores)
        while hopeful:
            lane, hopeful = i64(lowest_bit(hopeful)), hopeful & (hopeful - u64(1))
            base, size, key = lane * lanes.spacing, lanes.size[lane], tie_key(sums.scores[lane])
            put(best, base + size, key, target, sums.scores[lane])
            size += (key >= wanted.threshold) & (target >= sources.first_target[lanes.position[lane]])
            if is_time_to_cut(size, most):
                size = keep_best(best, base, size, most)
                lanes.least[lane] = score_below(best.key[base + size - 1] + 1)  # later names lose a tie
            lanes.size[lane] = size

    for lane in range(used):
        base = lane * lanes.spacing
        size = keep_best(best, base, lanes.size[lane], most)
        lanes.size[lane] = min(size, wanted.keep) if wanted.keep else size
        may_lack_ties = wanted.keeps_ties and size == most and best.key[base + size - 1] == best.key[base + size - 2]
        if not may_lack_ties and (wanted.keep or size < most):
            lanes.lane_of[lanes.position[lane]] = lane
    return wide[taken] if taken < len(wide) else len(sources.slots)


# Given pairs.


@kernel
def _score_pairs(
    by_source: Rows, targets: Array, first: _Hop, walks: _Walks, accumulator: Accumulator, out: Array
) -> None:
    """The two-hop sums of a source are made once for all its pairs, and only at their targets and next to those."""
    middle, back, sums = walks.middle, walks.back, accumulator.sums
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
            weight = _weighted(walks.first_weight[neighbour], first.weights, arc)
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
                three += sums[accumulator.row_of[second], 0] * _weighted(
                    walks.second_weight[second], back.weights, entry
                )
            out[pair] = walks.per_two * sums[accumulator.row_of[targets[pair]], 0] + walks.per_three * three
        clear_rows(accumulator, found, 1)

"""Superstep 3 for walks x–u–v–y. The two-hop sums of x are made first, and are then carried one step further.

A walk weighs the product of its edges' weights, and of u's `first_weight` and v's `second_weight`. The third hop is
taken in one of two ways:

- A source *pushes* each two-hop sum along the list of its vertex v.
- A source whose walks cover much of the graph first gets a shortlist. Only the targets on it *pull* the sums from their
  own lists, as given pairs do. The shortlists of many sources come from one pass over the graph, in which each has a
  lane of a block. The block holds the two-hop sums rounded up to 16 bits, so that a row is one line of the cache, and
  the pass gives upper bounds. If a target beyond the shortlist might be wanted, the source pushes after all.

Both ways add a target's terms by rising v, so its score is the same to the last bit.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import count_bits, first_at_least, lowest_bit, prefetch
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.base.ties import score_below, tie_key
from hpclp.base.vectors import BLOCK, above, first_bits
from hpclp.engine.accumulator import FIRST_ROW, Accumulator, clear_rows, row_for
from hpclp.engine.best_k import Scored, Targets, Wanted, is_time_to_cut, keep_best, last_place, put, select
from hpclp.engine.query import ABOVE_ZERO, Candidates, Goal, Reducer
from hpclp.engine.vector_blocks import (
    LANES,
    add_counts,
    add_scaled,
    as_doubles,
    empty_block,
    lanes_above,
    load_row,
    store_row,
    zero_lanes,
)
from hpclp.engine.walk import (
    BATCH,
    Kernel,
    Neighbourhood,
    Scores,
    Sources,
    Walk,
    by_larger_end,
    in_cache_order,
    mark_ignored,
    targets_of,
)
from hpclp.graph.rows import ENTRIES_PER_LOOKUP, Rows, entries_of, length_of

# A lane's share of a pass costs about as much as pushing one walk for this many entries of the graph.
_ENTRIES_PER_WALK = 12
# A shortlist has this many targets more than a source keeps, or this many in all where it keeps all above a threshold.
_SPARE_TARGETS, _MOST_ABOVE_THRESHOLD = 6, 256
_ROUNDING = 1 + 1e-9
_NO_LANE = -1
# The sums of this many slots stay in the cache, in whatever order the sources come.
_CACHED_SLOTS = 2**16
# With fewer walks for each source, as on a road map, putting the results back in order costs more than the cache saves.
_WALKS_TO_REORDER = 256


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


class _Sums(NamedTuple):
    """The work space of one source."""

    two: Array
    three: Array
    """For each slot. They are 0 between sources."""
    seconds: Array
    """The slots that have a two-hop sum."""
    bitmap: Array
    targets: Targets


class _Shortlists(NamedTuple):
    """The sources that share a pass, and what it finds for them."""

    block: Array
    """For each slot v and lane, the term that v adds to a target, in units of the lane."""
    ignored: Array
    """For each slot, a bit for each lane in which it is no candidate."""
    lane_of: Array
    """For each source of the round, the lane that has its shortlist, if any has."""
    first_target: Array
    unit: Array
    size: Array
    beyond: Array
    """For each lane, and in its units, a bound on the scores of the targets that are not on its list."""
    best: Scored
    length: int
    spacing: int
    """The lists are cut to `length`, and begin this far apart."""

    @classmethod
    def of_size(cls, slots: int, sources: int, length: int) -> "_Shortlists":
        per_slot, spacing = (
            (empty_block(slots, np.uint16), np.empty(slots, np.uint32)),
            len(Scored.of_size(2 * length).key),
        )
        per_lane = (np.zeros(LANES, dtype) for dtype in (VERTEX, np.float64, np.int64, np.float64))
        return cls._make(
            [
                *per_slot,
                np.full(sources, _NO_LANE, np.int8),
                *per_lane,
                Scored.of_size(LANES * spacing),
                length,
                spacing,
            ]
        )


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
        keep = min(reducer.per_source, slots)
        if keep and slots > _CACHED_SLOTS and _count_walks(sources, walks).sum() > _WALKS_TO_REORDER * count:
            sources = in_cache_order(sources, around)
        seconds, bitmap = np.empty(slots + BLOCK, VERTEX), np.zeros(slots // 64 + BLOCK, np.uint64)
        sums = _Sums(np.zeros(slots), np.zeros(slots), seconds, bitmap, Targets.of_size(2 * slots + LANES))
        out = Scored.of_size(BATCH + slots)
        enough = BATCH // 64 if reducer.goal is Goal.ABOVE_THRESHOLD else BATCH  # short batches let the threshold rise

        length = keep + _SPARE_TARGETS if keep else _MOST_ABOVE_THRESHOLD
        may_pull = around.has_every_list and reducer.goal is not Goal.EVERY_SCORE
        may_pull &= 68 * slots + 48 * LANES * (length + 256) <= batch_bytes
        wide = _wide_sources(sources, walks) if may_pull else np.empty(0, np.int64)
        shortlists = _Shortlists.of_size(slots, count, length) if len(wide) else _Shortlists.of_size(0, count, 0)
        next_pass = 0

        def walk(start: int, threshold: int) -> tuple[int, Candidates, Scores]:
            nonlocal next_pass
            wanted = Wanted.by(reducer, threshold, slots)
            if start == next_pass:
                ahead = wide[np.searchsorted(wide, start) :]
                next_pass = _make_shortlists(sources, walks, sums, shortlists, wanted, ahead) if len(ahead) else count
            stop, filled = _walk(sources, walks, sums, shortlists, wanted, out, enough, start, next_pass)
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


def _count_walks(sources: Sources, walks: _Walks) -> Array:
    return sources.first_hop.sums(walks.middle.rows.sums(walks.last.rows.lengths()))


def _wide_sources(sources: Sources, walks: _Walks) -> Array:
    """The positions of the sources that have so many walks that a lane is cheaper, if there are enough for a pass."""
    if len(walks.last.weights) or (walks.per_two and not walks.second_weight.all()):  # the block could not bound these
        return np.empty(0, np.int64)
    counts = _count_walks(sources, walks)
    wide = np.flatnonzero(counts * _ENTRIES_PER_WALK > len(walks.last.rows.indices) + len(walks.first_weight))
    return wide if 2 * len(wide) >= LANES else wide[:0]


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


@kernel
def _walk(
    sources: Sources,
    walks: _Walks,
    sums: _Sums,
    shortlists: _Shortlists,
    wanted: Wanted,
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
        count, size = _sum_two_hops(sources, walks, sums, position, wanted.threshold), 0
        lane = shortlists.lane_of[position]
        while True:
            listed = (
                _push(sources, walks, sums, position, count)
                if lane == _NO_LANE
                else _pull(walks, sums, shortlists, lane)
            )
            size = select(sums.targets, listed, wanted, out, filled)
            if lane == _NO_LANE or _bound_beyond(shortlists, lane) < last_place(wanted, out, filled, size):
                break
            lane = _NO_LANE
        for second in sums.seconds[:count]:
            sums.two[second] = 0.0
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
            sums.targets.slots[u64(place)] = seconds[item]
        for item in range(u64(count)):
            seconds[item] = sums.targets.slots[item]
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
def _push(sources: Sources, walks: _Walks, sums: _Sums, position: int, count: int) -> int:
    """Takes the third hop, fills `targets` and returns how many there are.

    A slot that is no candidate may be among them, with a score that is not above 0.
    """
    last, first_target, seconds, size = walks.last, sources.first_target[position], sums.seconds, 0
    _sort_seconds(sums, count)
    mark_ignored(sources, position, sums.three, -np.inf)
    for item in range(count):
        prefetch(last.rows.indptr, seconds[u64(min(item + 8, count - 1))])
        prefetch(last.rows.indices, last.rows.indptr[seconds[u64(min(item + 4, count - 1))]])
        second = seconds[u64(item)]
        start, stop = targets_of(last.rows, second, first_target)
        size = _spread(
            last, start, stop, sums.two[second], walks.second_weight[second], sums.three, sums.targets.slots, size
        )
    reached = size
    for second in seconds[: count if walks.per_two else 0]:
        if second >= first_target and (len(walks.is_target) == 0 or walks.is_target[second]):
            score = walks.per_two * sums.two[second] + walks.per_three * sums.three[second]
            sums.targets.slots[u64(size)], sums.targets.scores[u64(size)], sums.three[second] = second, score, 0.0
            size += 1
    for item in range(u64(reached)):
        target = sums.targets.slots[item]
        sums.targets.scores[item], sums.three[target] = walks.per_three * sums.three[target], 0.0
    mark_ignored(sources, position, sums.three, 0.0)
    return size


# Shortlists.


@inlined
def _pull(walks: _Walks, sums: _Sums, shortlists: _Shortlists, lane: int) -> int:
    """Fills `targets` from a lane's shortlist, and returns how many there are."""
    for item in range(shortlists.size[lane]):
        target, three = shortlists.best.target[lane * shortlists.spacing + item], 0.0
        for entry in entries_of(walks.back.rows, target):
            second = walks.back.rows.indices[entry]
            three += sums.two[second] * walks.second_weight[second]
        sums.targets.slots[item], sums.targets.scores[item] = (
            target,
            walks.per_two * sums.two[target] + walks.per_three * three,
        )
    return shortlists.size[lane]


@inlined
def _bound_beyond(shortlists: _Shortlists, lane: int) -> int:
    """The greatest tie key of a target that is not on a lane's shortlist."""
    return tie_key(_ROUNDING * shortlists.beyond[lane] * shortlists.unit[lane])


@kernel
def _make_shortlists(
    sources: Sources, walks: _Walks, sums: _Sums, shortlists: _Shortlists, wanted: Wanted, wide: Array
) -> int:
    """Gives lanes to the first of these sources. Returns the position of the next one, which needs another pass."""
    block, best, beyond, used, taken = shortlists.block, shortlists.best, shortlists.beyond, 0, 0
    for slot in range(len(block)):
        store_row(block, slot, zero_lanes(block))
        shortlists.ignored[slot] = 0
    for lane in range(LANES):
        beyond[lane], shortlists.size[lane] = np.inf, 0
    while used < LANES and taken < len(wide):
        used += _fill_lane(sources, walks, sums, shortlists, wanted.threshold, wide[taken], used)
        taken += 1

    back, zeros, first_target = walks.back.rows, zero_lanes(beyond), len(block)
    for lane in range(used):
        first_target = min(first_target, i64(shortlists.first_target[lane]))
    for target in range(first_target, len(block)):
        if len(walks.is_target) and not walks.is_target[target]:
            continue
        three = zero_lanes(shortlists.ignored)  # in 32 bits
        for entry in entries_of(back, target):
            three = add_counts(three, load_row(block, back.indices[entry]))
        bounds = add_scaled(zeros, walks.per_three, as_doubles(three))
        if walks.per_two:
            bounds = add_scaled(
                bounds, walks.per_two / walks.second_weight[target], as_doubles(load_row(block, target))
            )
        hopeful = lanes_above(bounds, load_row(beyond, 0)) & ~u64(shortlists.ignored[target])
        if hopeful:
            store_row(sums.targets.scores, 0, bounds)
        while hopeful:
            lane, hopeful = i64(lowest_bit(hopeful)), hopeful & (hopeful - u64(1))
            base, size = lane * shortlists.spacing, shortlists.size[lane]
            put(best, base + size, tie_key(sums.targets.scores[lane]), target, sums.targets.scores[lane])
            shortlists.size[lane] += target >= shortlists.first_target[lane]
            if is_time_to_cut(size, shortlists.length):
                _cut(shortlists, lane)
    for lane in range(used):
        _cut(shortlists, lane)
    return wide[taken] if taken < len(wide) else len(sources.slots)


@inlined
def _fill_lane(
    sources: Sources, walks: _Walks, sums: _Sums, shortlists: _Shortlists, threshold: int, position: int, lane: int
) -> bool:
    """Returns whether the source needs the lane."""
    source, seconds = sources.slots[position], sums.seconds[: _sum_two_hops(sources, walks, sums, position, threshold)]
    largest = total = sums.two[source] = 0.0  # a walk back through the source ends at a neighbour
    for second in seconds:
        sums.two[second] *= walks.second_weight[second]
        largest, total = max(largest, sums.two[second]), total + sums.two[second]
    unit = max(largest / (2**16 - 2), total / 2**30)  # neither a term nor a sum of them may overflow
    if unit == 0:
        return False
    for second in seconds:
        shortlists.block[second, lane], sums.two[second] = i64(np.ceil(sums.two[second] * (1 / unit))), 0.0
    shortlists.ignored[source] |= 1 << lane
    for rows in (sources.linked, sources.excluded):
        for entry in entries_of(rows, position):
            shortlists.ignored[rows.indices[entry]] |= 1 << lane
    shortlists.lane_of[position], shortlists.first_target[lane] = lane, sources.first_target[position]
    shortlists.unit[lane], shortlists.beyond[lane] = unit, score_below(threshold) / unit / _ROUNDING**2
    return True


@inlined
def _cut(shortlists: _Shortlists, lane: int) -> None:
    base = lane * shortlists.spacing
    if shortlists.size[lane] > shortlists.length:
        shortlists.size[lane] = keep_best(shortlists.best, base, shortlists.size[lane], shortlists.length)
        shortlists.beyond[lane] = shortlists.best.score[base + shortlists.length - 1]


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

"""The best K targets of one source. Those that reach its threshold are appended, and now and then cut down to K.

Most lists are ordered by counting, for each target, those that beat it. That takes more comparisons than a sort, but
they go a block at a time and none is a branch.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import count_bits, lowest_bit
from hpclp.base.jit import i64, inlined, kernel, u64
from hpclp.base.ties import score_below, tie_key
from hpclp.base.vectors import BLOCK, above, first_bits, raise_to
from hpclp.engine.query import ABOVE_ZERO, NO_THRESHOLD, Candidates, Goal, Reducer

_SHORTEST_COUNTED, _LONGEST_COUNTED = 8, 256


class Scored(NamedTuple):
    """A batch of scored pairs, with their tie keys."""

    source: Array
    target: Array
    score: Array
    key: Array

    @classmethod
    def of_size(cls, size: int) -> "Scored":
        size += 2 * _LONGEST_COUNTED
        return cls(np.empty(size, VERTEX), np.empty(size, VERTEX), np.empty(size), np.empty(size, np.int64))


class Wanted(NamedTuple):
    """Which of a source's candidates a kernel has to report."""

    threshold: int
    keep: int
    """How many to report for each source, or 0 for all that reach the threshold."""
    keeps_ties: bool

    @classmethod
    def by(cls, reducer: Reducer, threshold: int, slots: int) -> "Wanted":
        """For an index that is never negative."""
        keeps_ties = reducer.goal is Goal.BEST_PER_SOURCE_WITH_TIES
        return cls(max(threshold, ABOVE_ZERO), min(reducer.per_source, slots), keeps_ties)


class Targets(NamedTuple):
    """One source's targets and their scores, in any order."""

    slots: Array
    scores: Array
    maxima: Array

    @classmethod
    def of_size(cls, size: int) -> "Targets":
        return cls(np.empty(size + BLOCK, VERTEX), np.empty(size + BLOCK), np.empty(BLOCK))


@inlined
def beats(key: int, target: int, other_key: int, other_target: int) -> bool:
    return (key > other_key) | ((key == other_key) & (target < other_target))


@inlined
def put(out: Scored, position: int, key: int, target: int, score: float) -> None:
    at = u64(position)
    out.key[at], out.target[at], out.score[at] = key, target, score


@inlined
def is_time_to_cut(size: int, most: int) -> bool:
    """Whether it is time to cut a list down to its `most` best."""
    return size >= max(2 * most, BLOCK)


@inlined
def keep_best(out: Scored, base: int, size: int, most: int) -> int:
    """Orders the list that starts at `base`, best first, and cuts it to `most`. Returns its size."""
    if not _SHORTEST_COUNTED <= size <= _LONGEST_COUNTED:
        _shellsort(out, base, size)
        return min(size, most)
    stop = base + size
    for item in range(u64(base), u64(stop)):
        key, target, place = out.key[item], out.target[item], -1
        for block in range(base, stop, BLOCK):
            as_good = above(out.key, block, key - 1) & ~above(out.target, block, target)
            place += i64(count_bits((above(out.key, block, key) | as_good) & first_bits(stop - block)))
        put(out, stop + BLOCK + place, key, target, out.score[item])  # clear of the blocks that are being read
    for place in range(min(size, most)):
        _move(out, base + place, stop + BLOCK + place)
    return min(size, most)


@inlined
def score_reached_by(scores: Array, size: int, count: int, maxima: Array) -> float:
    """A score that at least `count` of the first `size` reach, or 0. Those up to the next whole block must be 0.

    `count` is at most BLOCK. The score is the `count`-th greatest of the maxima of every BLOCK-th score, and few more
    than `count` reach that.
    """
    for lane in range(BLOCK):
        maxima[lane] = 0.0
    for block in range(0, size, BLOCK):
        raise_to(maxima, scores, block)
    least = np.inf
    for lane in range(BLOCK):
        least = min(least, maxima[lane] if i64(count_bits(above(maxima, 0, maxima[lane]))) < count else np.inf)
    return least


@inlined
def key_reached_by(targets: Targets, count: int, keep: int) -> int:
    """A tie key that `keep` of the first `count` targets reach, or 0 where that would not pay."""
    if not 0 < keep <= BLOCK < count:
        return 0
    for item in range(u64(count), u64(count + BLOCK)):
        targets.scores[item] = 0.0
    return tie_key(score_reached_by(targets.scores, count, keep, targets.maxima))


@inlined
def select(targets: Targets, count: int, wanted: Wanted, out: Scored, base: int) -> int:
    """Writes the wanted ones of the first `count` targets to `out` from `base` on, and returns their number."""
    threshold, keep = max(wanted.threshold, key_reached_by(targets, count, wanted.keep)), wanted.keep
    while True:
        size = 0
        for block in range(0, count, BLOCK):
            hopeful = first_bits(count - block) & above(targets.scores, block, score_below(threshold))
            while hopeful:
                item, hopeful = u64(block) + lowest_bit(hopeful), hopeful & (hopeful - u64(1))
                put(out, base + size, tie_key(targets.scores[item]), targets.slots[item], targets.scores[item])
                size += tie_key(targets.scores[item]) >= threshold
            if keep and (is_time_to_cut(size, keep) or block + BLOCK >= count):
                size = keep_best(out, base, size, keep)
                threshold = out.key[base + size - 1] if size == keep else threshold
        if not (wanted.keeps_ties and 0 < keep == size):
            return size
        keep = 0  # the last place is known, so now take all that reach it


@inlined
def last_place(wanted: Wanted, out: Scored, base: int, size: int) -> int:
    """The tie key that a target must reach to join those that `select` wrote."""
    if not 0 < wanted.keep <= size:
        return wanted.threshold
    least = out.key[base]
    for key in out.key[base : base + size]:
        least = min(least, key)
    return least


@inlined
def _move(out: Scored, position: int, origin: int) -> None:
    at = u64(origin)
    put(out, position, out.key[at], out.target[at], out.score[at])


@inlined
def _shellsort(out: Scored, base: int, size: int) -> None:
    """For a few targets this is an insertion sort."""
    gap = size
    while gap > 1:
        gap = 1 if gap < _SHORTEST_COUNTED else (gap * 3 // 7) | 1
        for item in range(base + gap, base + size):
            key, target, score, hole = out.key[u64(item)], out.target[u64(item)], out.score[u64(item)], item
            while hole - gap >= base and beats(key, target, out.key[u64(hole - gap)], out.target[u64(hole - gap)]):
                _move(out, hole, hole - gap)
                hole -= gap
            put(out, hole, key, target, score)


def best_per_source(candidates: Candidates, scores: Array, count: int, keeps_ties: bool) -> tuple[Candidates, Array]:
    """Each source's `count` best that do not score 0, in order; or in any order with all that tie with the last."""
    best = Scored.of_size(len(scores))
    filled = _take_best(candidates.sources, candidates.targets, np.ascontiguousarray(scores), count, keeps_ties, best)
    return Candidates(best.source[:filled], best.target[:filled], are_best=True), best.score[:filled]


@kernel
def _take_best(sources: Array, targets: Array, scores: Array, count: int, keeps_ties: bool, best: Scored) -> int:
    filled = first = 0
    while first < len(scores):
        stop, size, threshold = first, 0, NO_THRESHOLD
        while stop < len(scores) and sources[stop] == sources[first]:
            key = tie_key(scores[stop])
            if key >= threshold and key != 0:
                put(best, filled + size, key, targets[stop], scores[stop])
                size += 1
                if is_time_to_cut(size, count):
                    size = keep_best(best, filled, size, count)
                    threshold = best.key[filled + size - 1]
            stop += 1
        size = keep_best(best, filled, size, count)
        if keeps_ties and size == count:
            threshold, size = best.key[filled + size - 1], 0
            for item in range(first, stop):
                key = tie_key(scores[item])
                put(best, filled + size, key, targets[item], scores[item])
                size += key >= threshold and key != 0
        for column in range(filled, filled + size):
            best.source[column] = sources[first]
        filled, first = filled + size, stop
    return filled

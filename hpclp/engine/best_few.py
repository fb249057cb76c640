"""The best few targets of one source. Hopeful ones are appended to a batch, and now and then cut down to the best.

Most lists are ordered by counting, for each target, those that beat it. That takes more comparisons than a sort, but
they go a block at a time and none is a branch.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import count_bits
from hpclp.base.jit import i64, inlined, u64
from hpclp.base.vectors import BLOCK, above, first_bits, raise_to

_SHORTEST_COUNTED, _LONGEST_COUNTED = 8, 256


class Scored(NamedTuple):
    source: Array
    target: Array
    score: Array
    key: Array

    @classmethod
    def with_room(cls, size: int) -> "Scored":
        size += 2 * _LONGEST_COUNTED
        return cls(np.empty(size, VERTEX), np.empty(size, VERTEX), np.empty(size), np.empty(size, np.int64))


@inlined
def beats(key: int, target: int, other_key: int, other_target: int) -> bool:
    return (key > other_key) | ((key == other_key) & (target < other_target))


@inlined
def put(out: Scored, position: int, key: int, target: int, score: float) -> None:
    at = u64(position)
    out.key[at], out.target[at], out.score[at] = key, target, score


@inlined
def is_crowded(size: int, most: int) -> bool:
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
def reached_by(scores: Array, size: int, count: int, maxima: Array) -> float:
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

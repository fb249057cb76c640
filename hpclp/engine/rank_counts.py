"""Superstep 4 for `evaluate`: where the non-edges fall among the scores of the probe.

The probe's distinct scores are the *levels*. It is enough to count the non-edges at each and between each two, since
every metric is a function of those counts. A table on the leading bits of a score finds its place at once.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import count_bits, first_at_least, prefetch
from hpclp.base.jit import i64, inlined, kernel, u64
from hpclp.base.ties import tie_key
from hpclp.base.vectors import LINE, above_in_line
from hpclp.engine.query import ABOVE_ZERO, Candidates, Goal, Reducer

# A node holds a level and its buckets once, and each rank has two counts for it.
SHARED_BYTES_PER_LEVEL, PRIVATE_BYTES_PER_LEVEL = 24, 16
_CHUNK = 1024
_BUCKETS_PER_LEVEL = 2
_LEAST_BUCKETS = 4096
_BEYOND = np.full(LINE, np.iinfo(np.int64).max)
_NO_COUNTS: Array = np.empty(0, VERTEX)


class Levels(NamedTuple):
    keys: Array
    """Rising tie keys, followed by a cache line of more that no score reaches."""
    first: Array
    """For each bucket of keys, how many levels lie in the buckets before it."""
    origin: int
    shift: int
    """A key's bucket is `(key - origin) >> shift`."""

    @classmethod
    def of(cls, keys: Array) -> "Levels":
        positive = keys[np.searchsorted(keys, ABOVE_ZERO) :]
        low, high = (int(positive[0]), int(positive[-1])) if len(positive) else (ABOVE_ZERO, ABOVE_ZERO)
        shift = ((high - low) // max(_BUCKETS_PER_LEVEL * len(positive), _LEAST_BUCKETS)).bit_length()
        origin = low - (1 << shift)  # bucket 0 takes all that is lower, and the last all that is higher
        first = np.zeros(((high - origin) >> shift) + 3, VERTEX)
        _fill_buckets(keys, origin, shift, first)
        return cls(np.concatenate([keys, _BEYOND]), first, origin, shift)


class RankCounts(Reducer):
    def __init__(self, levels: Levels, threshold: int | None = None) -> None:
        """With a threshold, only the counts from that tie key up are needed."""
        self._levels, self._work = levels, np.empty((4, _CHUNK + 8), np.int64)
        self._threshold = ABOVE_ZERO if threshold is None else threshold
        self.goal = Goal.EVERY_SCORE if threshold is None else Goal.ABOVE_THRESHOLD
        self.counts = np.zeros(2 * (len(levels.keys) - LINE) + 1, np.int64)
        """Those below level i and above the one before are at 2i, and those that tie with it at 2i + 1."""

    def add(self, candidates: Candidates, scores: Array) -> None:
        self.tally(scores, candidates.counts)

    def tally(self, scores: Array, counts: Array | None = None) -> None:
        """Counts the scores that are not 0. Those that are, usually most, are known by subtraction."""
        _place(self._levels, scores, _NO_COUNTS if counts is None else counts, self.counts, self._work)

    def count_zeros(self, count: int) -> None:
        place = np.searchsorted(self._levels.keys, 0)
        self.counts[2 * place + (self._levels.keys[place] == 0)] += count

    def threshold(self, next_source: int = 0) -> int:
        return self._threshold


@kernel
def _fill_buckets(level_keys: Array, origin: int, shift: int, first: Array) -> None:
    for key in level_keys:
        first[u64((max(key - origin, 0) >> shift) + 1)] += 1
    before = 0
    for bucket in range(len(first)):
        before += first[bucket]
        first[bucket] = before


@inlined
def _distinct_runs(scores: Array, counts: Array, start: int, stop: int, work: Array) -> int:
    """Lists the keys other than 0 with their weights, a run of equal ones once. Returns how many there are."""
    keys, weights, every_key, chunk = work[0], work[1], work[2], scores[start:stop]
    for position in range(len(chunk)):
        every_key[position] = tie_key(chunk[position])
    size, before, weight = u64(0), 0, 0
    for position in range(len(chunk)):
        key = every_key[position]
        size += u64((key != before) & (before != 0))
        weight = (weight & -i64(key == before)) + (counts[u64(start + position)] if len(counts) else 1)
        keys[size], weights[size], before = key, weight, key
    return size + u64(before != 0)


@inlined
def _bucket_of(levels: Levels, key: int) -> int:
    return min(max(key - levels.origin, 0) >> levels.shift, len(levels.first) - 2)


@kernel
def _place(levels: Levels, scores: Array, counts: Array, totals: Array, work: Array) -> None:
    """Each step is a loop of its own without branches, so that many loads from the tables are under way at once."""
    level_keys, first = levels.keys, levels.first
    keys, weights, found, crowded = work[0], work[1], work[2], work[3]
    # Other indices have pushed these tables out of the cache, and memory is many times faster when read in order.
    for cell in range(0, len(totals) if LINE * len(scores) > len(totals) else 0, LINE):
        prefetch(totals, cell)
        prefetch(level_keys, cell >> 1)
        prefetch(first, cell)
    for start in range(0, len(scores), _CHUNK):
        size, crowd = _distinct_runs(scores, counts, start, start + _CHUNK, work), u64(0)
        for item in range(size):
            found[item] = _bucket_of(levels, keys[item])
        for item in range(size):
            found[item] = first[u64(found[item])]
        for item in range(size):
            key, place = keys[item], found[item]
            higher = count_bits(above_in_line(level_keys, place, key))
            found[item] = 2 * (place + LINE) - i64(higher + count_bits(above_in_line(level_keys, place, key - 1)))
            crowded[crowd] = item
            crowd += u64(higher == 0)
        for item in crowded[:crowd]:
            key = keys[item]
            place = first_at_least(level_keys, found[item] >> 1, i64(first[_bucket_of(levels, key) + 1]), key)
            found[item] = 2 * place + (level_keys[place] == key)
        for item in range(size):
            totals[u64(found[item])] += weights[item]

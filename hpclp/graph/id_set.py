"""A set of small integers as a bitmap, which numbers its members in rising order without sorting or hashing."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets
from hpclp.base.bits import count_bits, lowest_bit
from hpclp.base.jit import i64, kernel, u64


class IdSet:
    def __init__(self, words: Array) -> None:
        self.words = words
        self._before = offsets(np.bitwise_count(words))

    @classmethod
    def of(cls, limit: int, *id_arrays: Array) -> "IdSet":
        """The set of these ids, which are all below `limit`."""
        words = np.zeros(limit // 64 + 1, np.uint64)
        for ids in id_arrays:
            _mark(ids, words)
        return cls(words)

    def __len__(self) -> int:
        return int(self._before[-1])

    def members(self, words: slice = slice(None)) -> Array:
        """All of them, or those in a span of the bitmap's words."""
        start, stop, _ = words.indices(len(self.words))
        members = np.empty(self._before[stop] - self._before[start], VERTEX)
        _list_members(self.words[words], start, members)
        return members

    def positions(self, ids: Array) -> Array:
        """For each id, how many members are smaller: its number, if it is a member."""
        positions = np.empty(len(ids), VERTEX)
        _count_smaller(self.words, self._before, ids, positions)
        return positions


@kernel
def _mark(ids: Array, words: Array) -> None:
    for member in ids:
        words[member >> 6] |= u64(1) << u64(member & 63)


@kernel
def _list_members(words: Array, first: int, members: Array) -> None:
    filled = 0
    for position in range(len(words)):
        word = words[position]
        while word:
            members[filled] = 64 * (first + position) + i64(lowest_bit(word))
            filled += 1
            word &= word - u64(1)


@kernel
def _count_smaller(words: Array, before: Array, ids: Array, positions: Array) -> None:
    for position in range(len(ids)):
        word, bit = ids[position] >> 6, u64(ids[position] & 63)
        lower = words[word] & ((u64(1) << bit) - u64(1))
        positions[position] = before[word] + i64(count_bits(lower))

"""Merges pairs that must score alike, so that a reducer of every score sees one row and a count for many pairs.

Most pairs have one or two common neighbours and a small degree, so their sums and degrees repeat over and over. A small
hash table counts the repeats of the latest row with each hash, and passes that row on when another takes its place.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, aligned_empty
from hpclp.base.jit import i64, inlined, kernel, u64
from hpclp.base.vectors import LINE, copy_line, hash_line, lines_differ

# The table then stays in the second level of the cache.
_HASH_BITS = 12
_ROWS_AT_ONCE = 128
_EVICTED, IN_BATCH = 0, 1


class _Counted(NamedTuple):
    rows: Array
    counts: Array

    @classmethod
    def zeros(cls, height: int, width: int) -> "_Counted":
        rows = aligned_empty(height, width)
        rows[:] = 0
        return cls(rows, np.zeros(height, np.int64))


class Merger(NamedTuple):
    """Merges rows of floats that agree in a range of their columns. With an empty range, it does nothing."""

    start: int
    factors: Array
    """The hash's factor for each column from `start` on. Past the range they are 0, up to a whole number of lines."""
    hashes: Array
    table: _Counted
    evicted: _Counted
    """Rows that have left the table. A few hundred at a time, they are appended to the batch."""
    columns: Array
    counts: Array
    """The batch."""
    filled: Array
    """How many rows have been evicted, and how many the batch has."""

    @classmethod
    def by(cls, columns: range, most_rows: int) -> "Merger":
        # Besides `most_rows`, a batch has room for all that may still be in this table and in a finer one. Fewer than
        # `_ROWS_AT_ONCE` evicted rows wait while twice as many come in.
        width, capacity = -(-len(columns) // LINE) * LINE, most_rows + 4 * 2**_HASH_BITS
        factors = np.sqrt(np.arange(width) + np.pi) * (np.arange(width) < len(columns))
        tables = _Counted.zeros(2**_HASH_BITS, width), _Counted.zeros(3 * _ROWS_AT_ONCE + 1, width)
        batch = np.empty((len(columns), capacity)), np.empty(capacity, np.int64)
        return cls(columns.start, factors, np.empty(2 * _ROWS_AT_ONCE, VERTEX), *tables, *batch, np.zeros(2, np.int64))

    def take(self, coarser: "Merger") -> tuple[Array, Array]:
        """Empties it, and returns its columns and counts, which the next merge overwrites."""
        _empty_table(self, coarser)
        _pass_on(self, coarser)
        filled, self.filled[IN_BATCH] = self.filled[IN_BATCH], 0
        return self.columns[:, :filled], self.counts[:filled]


@inlined
def merge(merger: Merger, coarser: Merger, rows: Array, start: int, stop: int) -> None:
    """Adds a range of rows. What it makes of them also goes on to a merger by fewer of the same columns."""
    for first in range(start, stop if len(merger.factors) else start, _ROWS_AT_ONCE):
        _count(merger, rows, first, min(first + _ROWS_AT_ONCE, stop), merger.counts[:0])
        if merger.filled[_EVICTED] >= _ROWS_AT_ONCE:
            _pass_on(merger, coarser)


@kernel
def _empty_table(merger: Merger, coarser: Merger) -> None:
    table, evicted, width = merger.table, merger.evicted, len(merger.factors)
    for slot in range(len(table.counts)):
        filled = merger.filled[_EVICTED]
        for line in range(0, width, LINE):
            copy_line(evicted.rows, filled * width + line, table.rows, slot * width + line)
        evicted.counts[filled], table.counts[slot] = table.counts[slot], 0
        merger.filled[_EVICTED] += evicted.counts[filled] > 0
        if filled >= _ROWS_AT_ONCE:
            _pass_on(merger, coarser)


@kernel
def _pass_on(merger: Merger, coarser: Merger) -> None:
    if len(coarser.factors):
        _count(coarser, merger.evicted.rows, 0, merger.filled[_EVICTED], merger.evicted.counts)
        _append_evicted(coarser)
    _append_evicted(merger)


@inlined
def _append_evicted(merger: Merger) -> None:
    count, start = u64(merger.filled[_EVICTED]), u64(merger.filled[IN_BATCH])
    for column in range(len(merger.columns)):
        for row in range(count):
            merger.columns[column, start + row] = merger.evicted.rows[row, column]
    for row in range(count):
        merger.counts[start + row] = merger.evicted.counts[row]
    merger.filled[_EVICTED], merger.filled[IN_BATCH] = 0, start + count


@inlined
def _count(merger: Merger, rows: Array, start: int, stop: int, counts: Array) -> None:
    """Enters some rows in the table. They count 1 each if `counts` is empty."""
    if len(merger.factors) == LINE:  # the commonest width, compiled without the loops over lines
        _count_lines(merger, LINE, rows, start, stop, counts)
    else:
        _count_lines(merger, len(merger.factors), rows, start, stop, counts)


@inlined
def _count_lines(merger: Merger, width: int, rows: Array, start: int, stop: int, counts: Array) -> None:
    """Two short loops without branches keep many rows under way at once."""
    table, evicted, factors, filled = merger.table, merger.evicted, merger.factors, merger.filled[_EVICTED]
    for row in range(start, stop):
        cell, word = row * rows.shape[1] + merger.start, u64(0)
        for line in range(0, width, LINE):
            word = (word + hash_line(rows, cell + line, factors, line)) * u64(0x9E3779B97F4A7C15)
        merger.hashes[u64(row - start)] = word >> u64(64 - _HASH_BITS)
    for row in range(start, stop):
        cell, slot, is_new = row * rows.shape[1] + merger.start, merger.hashes[u64(row - start)], False
        for line in range(0, width, LINE):
            is_new |= lines_differ(table.rows, slot * width + line, rows, cell + line, factors, line)
            copy_line(evicted.rows, filled * width + line, table.rows, slot * width + line)
            copy_line(table.rows, slot * width + line, rows, cell + line)
        held = evicted.counts[u64(filled)] = table.counts[slot]
        table.counts[slot] = (held & (i64(is_new) - 1)) + (counts[u64(row)] if len(counts) else 1)
        filled += i64(is_new & (held > 0))
    merger.filled[_EVICTED] = filled

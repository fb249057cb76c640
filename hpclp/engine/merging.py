"""Merges pairs that must score alike, so that a reducer of every score sees one row and a count for many pairs.

Most pairs have one or two common neighbours and a small degree, so their sums and degrees repeat over and over. A small
hash table counts the repeats of the latest row with each hash, and passes that row on when another takes its place.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, aligned_zeros
from hpclp.base.jit import i64, inlined, kernel, u64
from hpclp.base.vectors import LINE, copy_line, hash_line, lines_differ

# The table then stays in the second level of the cache.
_HASH_BITS = 12
_ROWS_AT_ONCE = 256


class Counted(NamedTuple):
    rows: Array
    counts: Array

    @classmethod
    def zeros(cls, height: int, width: int) -> "Counted":
        return cls(aligned_zeros(height, width), np.zeros(height, np.int64))


class Merger(NamedTuple):
    """Merges rows of floats that agree in a range of their columns."""

    start: int
    factors: Array
    """The hash's factor for each column from `start` on. Past the range they are 0, up to a whole number of lines."""
    hashes: Array
    table: Counted
    out: Counted
    filled: Array
    """How many rows `out` has, as an array of one item."""
    columns: Array
    """Space for the transpose of `out`."""

    @classmethod
    def by(cls, columns: range, most_rows: int) -> "Merger":
        width = -(-len(columns) // LINE) * LINE
        factors = np.sqrt(np.arange(width) + np.pi) * (np.arange(width) < len(columns))
        table, out = Counted.zeros(2**_HASH_BITS, width), Counted.zeros(most_rows + 2 ** (_HASH_BITS + 1), width)
        hashes, transposed = np.empty(_ROWS_AT_ONCE, VERTEX), np.empty((len(columns), len(out.counts)))
        return cls(columns.start, factors, hashes, table, out, np.zeros(1, np.int64), transposed)

    def take(self, coarser: "Merger | None" = None) -> tuple[Array, Array]:
        """Empties it, and returns its columns and counts. Its rows also go on to a merger by fewer columns."""
        filled = _empty_table(self)
        if coarser is not None:
            merge(coarser, self.out.rows, 0, filled, self.out.counts)
        _transpose(self.out.rows, filled, self.columns)
        return self.columns[:, :filled], self.out.counts[:filled]


@kernel
def merge(merger: Merger, rows: Array, start: int, stop: int, counts: Array) -> None:
    """Adds a range of rows, which count 1 each if `counts` is empty."""
    for first in range(start, stop, _ROWS_AT_ONCE):
        if len(merger.factors) == LINE:  # the commonest width, compiled without the loops over lines
            _merge_rows(merger, LINE, rows, first, min(first + _ROWS_AT_ONCE, stop), counts)
        elif len(merger.factors):
            _merge_rows(merger, len(merger.factors), rows, first, min(first + _ROWS_AT_ONCE, stop), counts)


@inlined
def _merge_rows(merger: Merger, width: int, rows: Array, start: int, stop: int, counts: Array) -> None:
    """Two short loops without branches keep many rows under way at once."""
    table, out, factors, filled = merger.table, merger.out, merger.factors, merger.filled[0]
    for row in range(start, stop):
        cell, word = row * rows.shape[1] + merger.start, u64(0)
        for line in range(0, width, LINE):
            word = (word + hash_line(rows, cell + line, factors, line)) * u64(0x9E3779B97F4A7C15)
        merger.hashes[u64(row - start)] = word >> u64(64 - _HASH_BITS)
    for row in range(start, stop):
        cell, slot, is_new = row * rows.shape[1] + merger.start, merger.hashes[u64(row - start)], False
        for line in range(0, width, LINE):
            is_new |= lines_differ(table.rows, slot * width + line, rows, cell + line, factors, line)
            copy_line(out.rows, filled * width + line, table.rows, slot * width + line)
            copy_line(table.rows, slot * width + line, rows, cell + line)
        held = out.counts[u64(filled)] = table.counts[slot]
        table.counts[slot] = (held & (i64(is_new) - 1)) + (counts[u64(row)] if len(counts) else 1)
        filled += i64(is_new & (held > 0))
    merger.filled[0] = filled


@kernel
def _empty_table(merger: Merger) -> int:
    """Returns how many rows `out` then has. The next merge starts it anew."""
    table, out, width, filled = merger.table, merger.out, len(merger.factors), merger.filled[0]
    for slot in range(len(table.counts)):
        for line in range(0, width, LINE):
            copy_line(out.rows, filled * width + line, table.rows, slot * width + line)
        out.counts[filled], table.counts[slot] = table.counts[slot], 0
        filled += out.counts[filled] > 0
    merger.filled[0] = 0
    return filled


@kernel
def _transpose(rows: Array, count: int, columns: Array) -> None:
    for start in range(0, count, _ROWS_AT_ONCE):
        for column in range(u64(len(columns))):
            for row in range(u64(start), u64(min(start + _ROWS_AT_ONCE, count))):
                columns[column, row] = rows[row, column]

"""Lists of vertices in CSR form, and the passes over them that several algorithms share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, offsets
from hpclp.base.bits import first_at_least, prefetch
from hpclp.base.jit import inlined, kernel, u64

# A binary search costs about as much as reading this many entries.
ENTRIES_PER_LOOKUP = 16


class Rows(NamedTuple):
    """Row i lists `indices[indptr[i]:indptr[i + 1]]`. This is what kernels take."""

    indptr: Array
    indices: Array

    @classmethod
    def empty(cls, height: int) -> "Rows":
        return cls(np.zeros(height + 1, np.int64), np.empty(0, VERTEX))

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    def lengths(self) -> Array:
        return np.diff(self.indptr)

    def per_entry(self, per_row: Array) -> Array:
        """Each row's value, once for each of its entries."""
        return np.repeat(per_row, self.lengths())

    def block(self, start: int, stop: int) -> "Rows":
        first, last = self.indptr[start], self.indptr[stop]
        indptr = self.indptr[start : stop + 1]
        return Rows(indptr - first if first else indptr, self.indices[first:last])

    def take(self, chosen: Array) -> "Rows":
        """The chosen rows, in the order given."""
        indptr = np.empty(len(chosen) + 1, np.int64)
        _lay_out(self.indptr, chosen, indptr)
        return Rows(indptr, _take_entries(self.indptr, self.indices, chosen, indptr[-1]))

    def keep(self, entries: Array) -> "Rows":
        """The same rows with only the entries that the mask marks."""
        indptr, indices = np.empty_like(self.indptr), np.empty(np.count_nonzero(entries) + 1, VERTEX)
        _compress(self.indptr, self.indices, entries, indptr, indices)
        return Rows(indptr, indices[:-1])

    def sums(self, per_vertex: Array) -> Array:
        """For each row, the sum of `per_vertex` over the vertices that it lists."""
        totals = np.empty(self.height)
        _sum_rows(self.indptr, self.indices, per_vertex.astype(np.float64, copy=False), totals)
        return totals

    def reduce(self, operation: np.ufunc, per_entry: Array) -> Array:
        """For each row, `operation` over a value per entry; 0 for an empty row."""
        filled = np.flatnonzero(self.lengths())
        result = np.zeros(self.height, per_entry.dtype)
        result[filled] = operation.reduceat(per_entry, self.indptr[filled])
        return result


@dataclass(frozen=True, eq=False)
class Lists:
    """Rows with named columns, such as `weight` and `time`, which have an item for each entry."""

    rows: Rows
    columns: Columns = field(default_factory=dict)

    @property
    def bytes_per_entry(self) -> int:
        return sum(values.itemsize for values in (self.rows.indices, *self.columns.values()))

    def column(self, name: str) -> Array:
        """A column of floats for a kernel, which gets an empty array if there is none."""
        return self.columns.get(name, np.empty(0))

    def with_indices(self, indices: Array) -> "Lists":
        return Lists(Rows(self.rows.indptr, indices), self.columns)

    def block(self, start: int, stop: int) -> "Lists":
        entries = slice(self.rows.indptr[start], self.rows.indptr[stop])
        return self._with(self.rows.block(start, stop), lambda values: values[entries])

    def take(self, chosen: Array) -> "Lists":
        rows = self.rows.take(chosen)
        return self._with(rows, lambda values: _take_entries(self.rows.indptr, values, chosen, len(rows.indices)))

    def keep(self, entries: Array) -> "Lists":
        return self._with(self.rows.keep(entries), lambda values: values.compress(entries))

    def placed(self, positions: Array, height: int) -> "Lists":
        """These rows at the rising `positions` among `height` rows, the others being empty."""
        lengths = np.zeros(height, np.int64)
        lengths[positions] = self.rows.lengths()
        return Lists(Rows(offsets(lengths), self.rows.indices), self.columns)

    def weight_sums(self, power: int = 1) -> Array:
        """For each row, the sum of its weights to a power. Without weights, that is its length."""
        if "weight" not in self.columns:
            return self.rows.lengths().astype(np.float64)
        return self.rows.reduce(np.add, self.columns["weight"] ** power)

    def _with(self, rows: Rows, select: Callable[[Array], Array]) -> "Lists":
        return Lists(rows, {name: select(values) for name, values in self.columns.items()})


def _take_entries(indptr: Array, items: Array, chosen: Array, count: int) -> Array:
    taken = np.empty(count, items.dtype)
    _copy_rows(indptr, items, chosen, taken)
    return taken


def look_up(table: Array, vertices: Array) -> Array:
    """`table[vertices]`, without the 64-bit copy of the indices that NumPy would make."""
    found = np.empty(len(vertices), table.dtype)
    _look_up(table, vertices, found)
    return found


def grouped(groups: Array, count: int) -> Rows:
    """Row g lists the positions at which `groups` is g, in rising order: a counting sort."""
    indptr, positions = np.zeros(count + 2, np.int64), np.empty(len(groups), VERTEX)
    _counting_sort(groups.astype(VERTEX, copy=False), indptr, positions)
    return Rows(indptr[:-1], positions)


@inlined
def entries_of(rows: Rows, row: int) -> range:
    return range(u64(rows.indptr[row]), u64(rows.indptr[u64(row) + u64(1)]))


@inlined
def length_of(rows: Rows, row: int) -> int:
    return rows.indptr[u64(row) + u64(1)] - rows.indptr[row]


@inlined
def mark_row(rows: Rows, row: int, marks: Array, mark: float) -> None:
    for entry in entries_of(rows, row):
        marks[rows.indices[entry]] = mark


@inlined
def has_entry(rows: Rows, row: int, vertex: int) -> bool:
    """Whether a sorted row lists the vertex."""
    entry = first_at_least(rows.indices, rows.indptr[row], rows.indptr[row + 1], vertex)
    return entry < rows.indptr[row + 1] and rows.indices[entry] == vertex


@kernel
def _lay_out(indptr: Array, chosen: Array, taken_indptr: Array) -> None:
    total = taken_indptr[0] = 0
    for position in range(len(chosen)):
        total += indptr[chosen[position] + 1] - indptr[chosen[position]]
        taken_indptr[position + 1] = total


@kernel
def _copy_rows(indptr: Array, items: Array, chosen: Array, taken: Array) -> None:
    filled = position = 0
    while position < len(chosen):
        prefetch(indptr, chosen[min(position + 32, len(chosen) - 1)])
        prefetch(items, indptr[chosen[min(position + 16, len(chosen) - 1)]])
        start = indptr[chosen[position]]
        position += 1
        while position < len(chosen) and chosen[position] == chosen[position - 1] + 1:  # adjacent rows go as one
            position += 1
        run, copy = items[start : indptr[chosen[position - 1] + 1]], taken[filled:]
        for offset in range(len(run)):
            copy[offset] = run[offset]
        filled += len(run)


@kernel
def _compress(indptr: Array, indices: Array, entries: Array, kept_indptr: Array, kept: Array) -> None:
    filled = u64(0)
    kept_indptr[0] = 0
    for row in range(len(indptr) - 1):
        for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
            kept[filled] = indices[entry]  # always written, since a branch here would be unpredictable
            filled += u64(entries[entry])
        kept_indptr[row + 1] = filled


@kernel
def _sum_rows(indptr: Array, indices: Array, per_vertex: Array, totals: Array) -> None:
    for row in range(len(totals)):
        total = 0.0
        for vertex in indices[indptr[row] : indptr[row + 1]]:
            total += per_vertex[vertex]
        totals[row] = total


@kernel
def _look_up(table: Array, vertices: Array, found: Array) -> None:
    for position in range(len(vertices)):
        found[position] = table[vertices[position]]


@kernel
def _counting_sort(groups: Array, indptr: Array, positions: Array) -> None:
    counts, cursors = indptr[2:], indptr[1:]
    for group in groups:
        counts[group] += 1
    for group in range(1, len(counts)):
        counts[group] += counts[group - 1]
    for position in range(len(groups)):
        positions[cursors[groups[position]]] = position
        cursors[groups[position]] += 1

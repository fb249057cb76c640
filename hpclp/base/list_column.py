"""A column of a table whose cells are lists."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpclp.base.arrays import Array, offsets


@dataclass(frozen=True)
class ListColumn:
    """Cell i has the next `lengths[i]` of the `items`. As an array, it holds a Python list for each cell."""

    lengths: Array
    items: Any
    """An array of numbers or of objects, or another `ListColumn` for lists of lists."""

    @classmethod
    def of_rows(cls, matrix: Array) -> "ListColumn":
        """A cell for each row of a two-dimensional array."""
        return cls(np.full(len(matrix), matrix.shape[1]), matrix.reshape(-1))

    def __len__(self) -> int:
        return len(self.lengths)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        items, bounds = np.asarray(self.items).tolist(), offsets(self.lengths).tolist()
        return np.fromiter(map(items.__getitem__, map(slice, bounds, bounds[1:])), object, len(self))

    def converted(self, convert: Callable[[Array], Array]) -> "ListColumn":
        """The same lists, with a function applied to the array of their innermost items."""
        is_nested = isinstance(self.items, ListColumn)
        return ListColumn(self.lengths, self.items.converted(convert) if is_nested else convert(self.items))


def packed(column: Any) -> Any:
    """An array of Python lists as a `ListColumn`, and any other column as it is. No vertex is named by a list."""
    holds_lists = isinstance(column, np.ndarray) and len(column) and isinstance(column[0], list)
    if not holds_lists:
        return column
    lengths = np.fromiter(map(len, column), np.int64, len(column))
    return ListColumn(lengths, packed(_as_array(list(itertools.chain.from_iterable(column)))))


def _as_array(items: Sequence[Any]) -> Array:
    types = set(map(type, items))
    if types == {float} or (types == {int} and min(items) >= -(2**63) and max(items) < 2**63):
        return np.array(items)
    return np.fromiter(items, object, len(items))

"""The users' names for the vertices. Vertex v has the v-th smallest name, so no result depends on the input's order."""

import contextlib
import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.graph.rows import look_up

if TYPE_CHECKING:
    import polars as pl

UNKNOWN = -1
_LONG = 2**16  # rows that repay loading a kernel
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class Names(ABC):
    """Sorted and distinct. Every rank has them all.

    In a two-mode graph that holds for each side, and the `left` names of the left side come first.
    """

    def __init__(self, values: Any, left: int = 0) -> None:
        self.values, self.left = values, left

    def __len__(self) -> int:
        return len(self.values)

    def at(self, vertices: Array) -> Array:
        """The names of these vertices: 64-bit integers, or Python objects."""
        return self.values[vertices]

    @abstractmethod
    def find(self, names: Any) -> Array:
        """The vertex of each name as a 64-bit integer, or UNKNOWN. The names are of this table's type.

        In a two-mode graph, ask one of `sides`.
        """

    @cached_property
    def sides(self) -> tuple["Names", "Names"]:
        """The names that a source and a target can have. Positions in the second count from `left`."""
        if not self.left:
            return self, self
        return type(self)(self.values[: self.left]), type(self)(self.values[self.left :])

    @abstractmethod
    def has(self, text: str) -> bool:
        """Whether a file could mean a vertex by this text."""

    def column(self, vertices: Array) -> Any:
        """Like `at`, for a long table: text stays a `TextColumn` until it is known where it goes."""
        return self.at(vertices)

    @property
    def size_beyond_integers(self) -> int:
        """In bytes."""
        return 0

    def only(self, vertices: Array) -> "Names":
        """The names of these sorted vertices."""
        return type(self)(self.values[vertices], int(np.searchsorted(vertices, self.left)))

    @abstractmethod
    def digest(self) -> bytes:
        """A hash of all the names."""


class IntegerNames(Names):
    def __init__(self, values: Array, left: int = 0) -> None:
        super().__init__(values, left)
        self._span = int(values[-1]) - int(values[0]) + 1 if len(values) and not left else 0

    def has(self, text: str) -> bool:
        return bool(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text)) and int(text) in self.values

    def at(self, vertices: Array) -> Array:
        if self._span == len(self) > 0:
            return np.add(vertices, self.values[0], dtype=np.int64)
        if len(vertices) < _LONG:
            return super().at(vertices)
        return look_up(self.values, np.ascontiguousarray(vertices, VERTEX))

    def find(self, names: Array) -> Array:
        if not len(self) or not len(names):
            return np.full(len(names), UNKNOWN)
        lowest, highest = self.values[0], self.values[-1]
        if self._span == len(self) and lowest <= names.min() and names.max() <= highest:
            return names - lowest if lowest else names
        if self._span <= 4 * len(names):  # a table over the span pays for itself
            table = np.full(self._span, UNKNOWN)
            table[self.values - lowest] = np.arange(len(self))
            found = table[np.clip(names, lowest, highest) - lowest]
            return np.where((lowest <= names) & (names <= highest), found, UNKNOWN)
        order = np.argsort(names)  # a search in rising order stays in the cache
        found = np.empty(len(names), np.int64)
        found[order] = np.minimum(np.searchsorted(self.values, names[order]), len(self) - 1)
        return np.where(self.values[found] == names, found, UNKNOWN)

    def digest(self) -> bytes:
        return hashlib.sha256(self.values.astype("<i8", copy=False).data).digest()


class TextNames(Names):
    """Text, in the order of its code points."""

    values: "pl.Series"

    @cached_property
    def conversions(self) -> dict[Hashable, Any]:
        """The whole table in the forms that files have asked for."""
        return {}

    def at(self, vertices: Array) -> Array:
        if len(vertices) <= len(self):
            return self.values.gather(vertices).to_numpy()
        return self.values.to_numpy()[vertices]  # repeats then share one string

    def has(self, text: str) -> bool:
        return text in self.values

    def column(self, vertices: Array) -> "TextColumn":
        return TextColumn(self, vertices)

    @cached_property
    def size_beyond_integers(self) -> int:
        return int(self.values.estimated_size()) + 8 * len(self)

    @cached_property
    def longest(self) -> int:
        """In bytes of UTF-8."""
        return int(self.values.str.len_bytes().to_numpy().max(initial=1))

    def find(self, names: "pl.Series") -> Array:
        table = self.values.to_frame("name").with_row_index("vertex")
        found = names.to_frame("name").join(table, on="name", how="left", maintain_order="left")["vertex"]
        return found.cast(int).fill_null(UNKNOWN).to_numpy()

    def digest(self) -> bytes:
        return hashlib.sha256(self.values.str.join("\0").item().encode()).digest()


@dataclass(frozen=True)
class TextColumn:
    """The names of some vertices. A file takes them from the table of names, without a Python string for each."""

    names: TextNames
    vertices: Array

    def __len__(self) -> int:
        return len(self.vertices)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.names.at(self.vertices)

    def converted(self, convert: Callable[["pl.Series"], Any]) -> Any:
        """An elementwise conversion. For many rows the table is converted, once for all the pieces of a file."""
        if 4 * len(self) <= len(self.names):
            return convert(self.names.values.gather(self.vertices))
        if convert not in self.names.conversions:
            self.names.conversions[convert] = convert(self.names.values)
        return self.names.conversions[convert][self.vertices]


class ObjectNames(Names):
    """Any hashable labels. Where they cannot be compared, they go by their type, how they print, and as given."""

    @classmethod
    def sorting(cls, labels: Sequence[Hashable]) -> "ObjectNames":
        """For distinct labels in any order. Only here are they sorted, since a subset may sort another way."""
        ordered = sorted(labels, key=_stable_text)
        with contextlib.suppress(TypeError):
            ordered = sorted(ordered)  # type: ignore[type-var]
        return cls(np.fromiter(ordered, object, len(ordered)))

    @cached_property
    def _vertex(self) -> dict[Hashable, int]:
        return dict(zip(self.values, count()))

    def has(self, text: str) -> bool:
        return text in map(str, self.values)

    def find(self, names: Sequence[Hashable]) -> Array:
        return np.fromiter(map(self._vertex.get, names, repeat(UNKNOWN)), np.int64, len(names))

    def digest(self) -> bytes:
        return hashlib.sha256(repr(list(map(_stable_text, self.values))).encode()).digest()


def _stable_text(label: Any) -> tuple[str, str]:
    """Like the type and the `repr`, without what changes from run to run: addresses, and the order within sets."""
    if isinstance(label, tuple | frozenset):
        members = list(map(_stable_text, label))
        return type(label).__name__, repr(members if isinstance(label, tuple) else sorted(members))
    return type(label).__name__, _ADDRESS.sub("", repr(label))

"""What is known of the vertices besides their edges."""

from dataclasses import dataclass

from hpclp.base.arrays import Array, Columns
from hpclp.graph.rows import Rows


@dataclass(frozen=True, eq=False)
class Attributes:
    """Every array has an item for each vertex of the graph, and a node holds one copy of it."""

    kinds: dict[str, str]
    """For each column of the source, `numbers`, `categories` or `terms`."""
    numbers: Columns
    """NaN stands for a missing value."""
    categories: Columns
    """A hash of each value's text, which is thus the same in any file. 0 stands for a missing value."""
    terms: Rows
    """The sorted terms of each vertex, numbered from 0. Its categories and the ranges of its numbers are terms too."""
    fingerprint: str
    """A hash of all this."""

    def only(self, vertices: Array) -> "Attributes":
        """For a graph of just these vertices."""
        numbers, categories = (
            {name: values[vertices] for name, values in columns.items()} for columns in (self.numbers, self.categories)
        )
        return Attributes(self.kinds, numbers, categories, self.terms.take(vertices), self.fingerprint)

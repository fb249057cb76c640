"""Which rank owns which vertices."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.graph.rows import grouped
from hpclp.mpi.communicator import Ranks


@dataclass(frozen=True, eq=False)
class Partition:
    """Rank r owns the vertices from `bounds[r]` up to `bounds[r + 1]`, which may be none."""

    ranks: Ranks
    bounds: Array

    @classmethod
    def balanced(cls, ranks: Ranks, work: Array) -> "Partition":
        """Ranges of about equal work, from a figure per vertex that every rank has."""
        done = np.cumsum(work)
        inner = np.searchsorted(done, done[-1] * np.arange(1, ranks.size) / ranks.size)
        return cls(ranks, np.concatenate([[0], inner, [len(work)]]).astype(np.int64))

    @property
    def vertices(self) -> int:
        return int(self.bounds[-1])

    @property
    def own(self) -> slice:
        return slice(int(self.bounds[self.ranks.rank]), int(self.bounds[self.ranks.rank + 1]))

    @property
    def owned(self) -> int:
        return self.own.stop - self.own.start

    def own_vertices(self) -> Array:
        return np.arange(self.own.start, self.own.stop, dtype=VERTEX)

    def owners(self, vertices: Array) -> Array:
        return np.searchsorted(self.bounds[1:].astype(VERTEX), vertices, side="right")

    def counts(self, ordered: Array) -> Array:
        """How many of these sorted vertices each rank owns."""
        return np.diff(np.searchsorted(ordered, self.bounds.astype(ordered.dtype)))

    def whole(self, own_values: Array) -> Array:
        """A value for every vertex of the graph, in one table on each node. Collective."""
        return self.ranks.concatenate_shared(own_values, np.diff(self.bounds))

    def send_to_owners(self, vertices: Array, *columns: Array) -> tuple[list[Array], Callable[[Array], Array]]:
        """Sends each item of the columns to the owner of its vertex. Collective.

        Returns what arrives, and a collective function that takes an answer per item back to where the items came from.
        """
        by_owner = grouped(self.owners(vertices), self.ranks.size)
        arrivals = [self.ranks.exchange(np.take(items, by_owner.indices, 0), by_owner.lengths()) for items in columns]

        def reply(answers: Array) -> Array:
            in_order = np.empty(len(vertices), answers.dtype)
            in_order[by_owner.indices] = self.ranks.exchange(answers, arrivals[0][1])[0]
            return in_order

        return [items for items, _ in arrivals], reply

"""Random non-edges. Draw number i is a hash of i, so the sample is the same however the ranks share the draws."""

from collections.abc import Callable, Sequence

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets
from hpclp.base.errors import InputError
from hpclp.base.hashing import hashes
from hpclp.graph.graph import Graph
from hpclp.graph.halo import values_at
from hpclp.graph.partition import Partition

_MOST_DRAWS_AT_ONCE = 2**20
_DRAWS_BEFORE_GIVING_UP = 2**16


class NonEdges:
    """An endless stream of pairs, drawn with replacement, that are neither loops nor edges of the `linked` graphs."""

    def __init__(self, linked: Sequence[Graph], salt: np.uint64, sample: Callable[[Array], Array]) -> None:
        """`sample` turns each row of two random numbers into a pair, and may be collective."""
        self._linked, self._salt, self._sample, self._ranks = linked, salt, sample, linked[0].ranks
        self._drawn = self._accepted = 0

    def take(self, count: int, give_up_after: float = np.inf) -> Array:
        """This rank's share of the next `count`. Collective."""
        ranks, taken = self._ranks, [np.empty((0, 2), VERTEX)]
        while count and (self._accepted or self._drawn < give_up_after):
            draws = int(min(1.02 * count * (self._drawn + 1) / (self._accepted + 1) + 64, _MOST_DRAWS_AT_ONCE))
            share = ranks.share(draws)
            numbers = np.arange(2 * (self._drawn + share.start), 2 * (self._drawn + share.stop), dtype=np.uint64)
            pairs = self._sample(hashes(numbers, self._salt).reshape(-1, 2))
            valid = pairs[:, 0] != pairs[:, 1]
            for graph in self._linked:
                valid &= ~graph.has_edges(pairs)
            before = offsets(ranks.lengths(int(valid.sum())))
            used = np.flatnonzero(valid)[: max(count - before[ranks.rank], 0)]
            taken.append(pairs[used])
            # The stream goes on after the last pair that was used, so the sizes of the requests leave no trace.
            last = ranks.max(share.start + int(used[-1]) + 1 if len(used) else 0)
            accepted = int(min(before[-1], count))
            self._drawn += last if accepted == count else draws
            self._accepted, count = self._accepted + accepted, count - accepted
        return np.concatenate(taken)


def pairs_of_ends(probe: Graph, linked: Sequence[Graph], salt: np.uint64) -> Array:
    """As many non-edges as the probe has edges, between the ends of its edges: degree then tells them apart no more."""
    ranks, space, sources, targets = probe.ranks, probe.space, probe.incoming.rows.indices, probe.rows.indices
    pools = sources[sources < space.sources.stop], targets[targets >= space.targets.start]
    holders = [Partition(ranks, offsets(ranks.lengths(len(pool)))) for pool in pools]

    def sample(words: Array) -> Array:
        picks = (words % np.uint64(max(holders[0].vertices, 1))).astype(VERTEX).T.copy()
        return space.oriented(np.column_stack(list(map(values_at, holders, pools, picks))))

    drawn = NonEdges(linked, salt, sample).take(probe.edges, _DRAWS_BEFORE_GIVING_UP)
    if not ranks.sum(len(drawn)):
        raise InputError(
            f"--negatives degree finds no non-edge between the ends of the {probe.edges:,} probe edges whose ends "
            "both have training edges. Hide more edges with --holdout"
        )
    return drawn

"""What a family of indices gives the supersteps: the lists to walk, a kernel that walks them, and the formulas."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, key_pairs, pair_keys
from hpclp.base.bits import first_at_least, prefetch
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.engine.query import Candidates, Reducer
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Lists, Rows, entries_of, grouped, look_up, mark_row

# This many candidates hide the cost of Python, and still stay in the cache.
BATCH = 2**15
_RUN = 2**12


class Sources(NamedTuple):
    """The sources of a round as kernels take them, with a row or an item for each. Vertices are slots of the halo."""

    slots: Array
    first_hop: Rows
    first_weights: Array
    """Empty if the lists have no weights."""
    first_target: Array
    """The smallest slot that may be a target."""
    linked: Rows
    excluded: Rows
    """The targets that are left out: those of its edges, and those that the query excludes."""


class Neighbourhood(NamedTuple):
    """What supersteps 1 and 2 brought in, with a row or an item for each slot of the halo."""

    size: int
    lists: dict[str, Lists]
    vertices: Columns
    has_every_list: bool = False
    """If not, only the slots that a walk passes through have lists, and its targets may have none."""

    @property
    def is_target(self) -> Array:
        """A mask of the slots that may be targets. It is empty if all may."""
        return self.vertices.get("is_target", np.empty(0, bool))


class Scores(NamedTuple):
    """The sums of a walk whose kernels apply the formula themselves."""

    score: Array

    def of(self, position: int) -> Iterable[tuple[int, Array]]:
        return [(position, self.score)]


# From the position of a source on, finds a batch of candidates whose scores may reach a threshold. It returns the
# position at which to go on, the candidates as slots, and their sums.
Kernel = Callable[[int, int], tuple[int, Candidates, Any]]


@dataclass(frozen=True, eq=False)
class Walk(ABC):
    """One pass over the paths of a graph, which may serve several indices. Its lists are those of the own vertices.

    The lists are named for their part in a path from x to y:

        first    the first hop, from x
        middle   a hop between two inner vertices
        last     the last hop, to y
        back     the last hop again, but as y lists it
    """

    graph: Graph
    """Its edges are no candidates."""
    lists: dict[str, Lists]
    vertices: Columns
    """What the kernels need to know of a vertex, such as its `degree` and its community's `label`."""
    scores: Callable[[Any], Iterable[tuple[int, Array]]]
    """From the sums of a batch to the scores of each index, with the position of that index among the variants."""

    hops: ClassVar[int] = 2
    pair_hops: ClassVar[int] = 1
    """How far the lists that a given pair needs reach from its ends."""
    onward: ClassVar[tuple[str, ...]] = ("middle", "last")
    """The lists that a search needs of other vertices than its sources."""
    is_endless: ClassVar[bool] = False
    """Whether its walks have any length. Every node then holds the whole graph, and `hops` does not apply."""

    @abstractmethod
    def kernel(self, sources: Sources, around: Neighbourhood, reducer: Reducer, batch_bytes: int) -> Kernel:
        """Superstep 3 for a search. `reducer` says what is wanted."""

    @abstractmethod
    def pair_sums(self, pairs: Array, around: Neighbourhood) -> Any:
        """Superstep 3 for an (m, 2) array of slots. It gives the same sums as a search."""


@inlined
def mark_ignored(sources: Sources, position: int, marks: Array, mark: float) -> None:
    """Marks the slots that are no candidates of a source."""
    marks[sources.slots[position]] = mark
    mark_row(sources.linked, position, marks, mark)
    mark_row(sources.excluded, position, marks, mark)


@inlined
def prefetch_lists(sources: Sources, lists: Rows, arc: int) -> tuple[int, int]:
    """Starts loading the lists that the coming arcs lead to, which lie anywhere in memory.

    Returns a later middle vertex, whose offset is now on its way, and a sooner one, whose list is.
    """
    middles = sources.first_hop.indices
    later, sooner = middles[u64(min(arc + 40, len(middles) - 1))], middles[u64(min(arc + 20, len(middles) - 1))]
    prefetch(lists.indptr, later)
    prefetch(lists.indices, lists.indptr[sooner])
    for line in range(4):
        prefetch(lists.indices, max(lists.indptr[sooner + u32(1)] - 1 - 16 * line, lists.indptr[sooner]))
    return later, sooner


@inlined
def targets_of(last_hop: Rows, middle: int, first_target: int) -> tuple[int, int]:
    """The entries of a list that a source has to walk."""
    start, stop = last_hop.indptr[middle], last_hop.indptr[middle + u32(1)]
    return (first_at_least(last_hop.indices, start, stop, first_target) if first_target else start), stop


def by_larger_end(pairs: Array, degree: Array, may_swap: bool) -> tuple[Rows, Array]:
    """Groups given pairs by one end, whose work they can share. Returns the pairs of each slot, and their other ends.

    That end is the first, or if they `may_swap` the one of higher degree. Between equal degrees the name decides, so
    that a pair's sums do not depend on the order of its ends.
    """
    grouping, others = np.empty((2, len(pairs)), VERTEX)
    _choose_ends(pairs, degree, may_swap, grouping, others)
    return grouped(grouping, len(degree)), others


@kernel
def _choose_ends(pairs: Array, degree: Array, may_swap: bool, grouping: Array, others: Array) -> None:
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        swap = may_swap & ((degree[other] > degree[one]) | ((degree[other] == degree[one]) & (other < one)))
        grouping[pair], others[pair] = other if swap else one, one if swap else other


def in_cache_order(sources: Sources, around: Neighbourhood) -> Sources:
    """Sources that share their largest neighbour, and their community if there are any, read much the same lists."""
    largest = np.empty(len(sources.slots), VERTEX)
    _find_largest_neighbours(sources.first_hop, around.vertices["degree"], largest)
    order = key_pairs(np.sort(pair_keys(largest, np.arange(len(largest)))))[:, 1].copy()
    if "label" in around.vertices:
        labels = look_up(around.vertices["label"], sources.slots[order])
        order = order[grouped(labels, int(labels.max(initial=0)) + 1).indices]
    return _reordered(sources, order)


def in_degree_order(sources: Sources) -> Sources:
    """Sources of equal degree come together, but only within short runs, since neighbouring ones share their lists."""
    degrees = sources.first_hop.lengths()
    order = grouped(degrees, int(degrees.max(initial=0)) + 1).indices
    return _reordered(sources, order[grouped(order // _RUN, len(order) // _RUN + 1).indices])


def _reordered(sources: Sources, order: Array) -> Sources:
    weights = {"weight": sources.first_weights} if len(sources.first_weights) else {}
    first = Lists(sources.first_hop, weights).take(order)
    linked = first.rows if sources.linked is sources.first_hop else sources.linked.take(order)
    slots, first_target, excluded = sources.slots[order], sources.first_target[order], sources.excluded.take(order)
    return Sources(slots, first.rows, first.column("weight"), first_target, linked, excluded)


@kernel
def _find_largest_neighbours(rows: Rows, degree: Array, largest: Array) -> None:
    last = len(rows.indices) - 1
    for row in range(len(largest)):
        best = u64(0)
        for arc in entries_of(rows, row):
            prefetch(degree, rows.indices[u64(min(i64(arc) + 32, last))])
            best = max(best, u64(degree[rows.indices[arc]]) << u64(32) | u64(rows.indices[arc]))
        largest[row] = best

"""Supersteps 1 and 2: share out the sources by their work, and bring in their neighbourhoods, round by round.

A round is a range of sources, as wide as the memory budget allows. Its lists are dropped before the next one's arrive.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.jit import kernel
from hpclp.engine.search import Search
from hpclp.graph.graph import Graph
from hpclp.graph.halo import Delivery, Halo, halo_of
from hpclp.graph.partition import Partition
from hpclp.graph.rows import Rows
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import Progress, note

# Work is hard to foresee, so each rank gets many short ranges of sources, over which the errors average out.
_RANGES_PER_RANK = 16
_PATHS_PER_SOURCE = 8  # what a source costs before its first path
_SHORT_REACH = 16
_PATHS_WORTH_A_NOTE = 10**9

_BYTES_PER_SLOT = 60  # its name, row, degree, label and accumulator, and the owner's side of the halo
_BYTES_PER_COPIED_VERTEX = 28  # the same in a complete halo, which asks for nothing
_BYTES_PER_RESULT = 64
_SHARE_OF_SPARE = 0.6  # the rest is for batches and reducers
# Where names say nothing about place, rounds fetch each list many times over, so one copy of all is worth more room.
_SHARE_FOR_WHOLE = 0.85


class Deal(NamedTuple):
    """The sources from `cuts[i]` up to `cuts[i + 1]` are those of rank `holders[i]`."""

    cuts: Array
    holders: Array

    def holder_of(self, sources: Array) -> Array:
        return self.holders[np.searchsorted(self.cuts, sources, side="right") - 1]


@dataclass(frozen=True)
class Round:
    """All vertices here are slots of `halo`."""

    halo: Halo
    sources: Array
    near: Rows
    """The neighbours of each source."""
    far: Rows
    """A row per slot. Those within `hops - 1` steps of a source are filled."""
    excluded: Rows
    """For each source, the pairs that the search leaves out besides its edges."""
    deal: Deal
    in_order: bool = True
    """Whether the sources rise."""

    def reordered(self, order: Array) -> "Round":
        near, excluded = self.near.take(order), self.excluded.take(order)
        return replace(self, sources=self.sources[order], near=near, excluded=excluded, in_order=False)


def rounds(
    graph: Graph,
    search: Search,
    budget: Budget,
    *,
    near: Rows | None = None,
    far: Rows | None = None,
    chosen: Array | None = None,
    hops: int = 2,
) -> Iterator[Round]:
    """The neighbourhoods of this rank's share of the search's sources. Collective: every rank has as many rounds.

    `near` and `far` replace the own lists for the first step and for the later ones, to add values or drop entries.
    `chosen` lists the own rows to start from.
    """
    ranks, partition = graph.ranks, graph.partition
    near, far = (graph.rows if rows is None else rows for rows in (near, far))
    with ranks.phase("labels"):
        chosen = own_sources(graph, search) if chosen is None else chosen
        plan = _Planner(partition, far, budget, hops, _BYTES_PER_RESULT * min(search.per_vertex, graph.vertices))
        paths = plan.paths_from(near if len(chosen) == near.height else near.take(chosen))
        deal, delivery, total = _deal(partition, chosen, paths, plan)
        if total >= _PATHS_WORTH_A_NOTE:
            bound = "at most " if search.prunable else ""
            note(ranks, f"Ahead: {bound}{total // (1 if search.per_vertex else 2):,} paths of {hops} hops.")
    with ranks.phase("lists"):
        sources = delivery.values(partition.own_vertices())
        near = delivery.rows(near)
        excluded = Rows.empty(len(sources)) if search.excluded is None else delivery.rows(search.excluded.rows)
        plan.prepare(near)

    start, reached = 0, 0
    with Progress(ranks, "rounds", partition.vertices) as progress:
        while reached < partition.vertices:
            with ranks.phase("lists"):
                stop = plan.stop_after(start)
                limit = ranks.min(int(sources[stop]) if stop < len(sources) else partition.vertices)
                stop = int(np.searchsorted(sources, VERTEX(limit)))
                block, left_out = near.block(start, stop), excluded.block(start, stop)
                halo, fetched = plan.fetch(block, sources[start:stop], left_out.indices)
                block, left_out = halo.renumbered(block), halo.renumbered(left_out)
            yield Round(halo, halo.slots(sources[start:stop]), block, fetched, left_out, deal)
            del halo, fetched, block, left_out
            if limit < partition.vertices:
                progress.advance(limit - reached)
            start, reached = stop, limit


class PairRound(NamedTuple):
    halo: Halo
    span: slice
    """Which of this rank's pairs these are."""
    pairs: Array
    """As slots."""
    rows: Rows
    """A row per slot. Those within `hops - 1` steps of an end of a pair are filled."""


def pair_rounds(partition: Partition, rows: Rows, pairs: Array, budget: Budget, hops: int = 1) -> Iterator[PairRound]:
    """The lists around this rank's (m, 2) array of pairs, and no others. Collective."""
    ranks = partition.ranks
    with ranks.phase("lists"):
        plan = _Planner(partition, rows, budget, hops + 1, 0)
        ends = np.ascontiguousarray(pairs, VERTEX).reshape(-1)
        if not plan.whole_fits:
            plan.prepare(Rows(np.arange(0, len(ends) + 1, 2), ends))
    start, more = 0, True
    while more:
        with ranks.phase("lists"):
            stop = len(pairs) if plan.whole_fits else plan.stop_after(start)
            more = bool(ranks.max(int(stop < len(pairs))))
            block = ends[2 * start : 2 * stop]
            halo, fetched = plan.fetch(Rows(np.array([0, len(block)]), block))
        yield PairRound(halo, slice(start, stop), halo.slots(block).reshape(-1, 2), fetched)
        del halo, fetched
        start = stop


def own_sources(graph: Graph, search: Search) -> Array:
    """The own rows that the search starts from."""
    own = graph.partition.own
    if search.sources is None:
        return np.arange(graph.rows.height, dtype=VERTEX)
    return (search.sources[(own.start <= search.sources) & (search.sources < own.stop)] - own.start).astype(VERTEX)


def sums_over_neighbours(partition: Partition, rows: Rows, own_values: Array) -> Array:
    """For each row, the sum over its vertices of a value that their owners have."""
    halo = halo_of(partition, rows.indices)
    return halo.renumbered(rows).sums(halo.values(own_values))


class _Planner:
    """Decides how many rows fit into a round, and fetches the lists that they lead to."""

    def __init__(self, partition: Partition, lists: Rows, budget: Budget, hops: int, row_bytes: int) -> None:
        self._partition, self._lists, self._budget, self._hops = partition, lists, budget, hops
        self.row_bytes = row_bytes
        self.room = int(_SHARE_OF_SPARE * budget.spare)
        self.reach = lengths = lists.lengths().astype(np.float64)
        """For each own vertex, the paths that lead on from it."""
        for _ in range(hops - 2):
            self.reach = lengths + sums_over_neighbours(partition, lists, self.reach)

        entries, values = partition.ranks.sum(np.array([len(lists.indices), lists.values.nbytes])).tolist()
        slots = _BYTES_PER_SLOT * partition.vertices
        copied = 4 * entries + values if partition.ranks.size > 1 else 0
        whole = _BYTES_PER_COPIED_VERTEX * partition.vertices + copied
        self.whole_fits = whole <= _SHARE_FOR_WHOLE * budget.spare
        # An entry is packed by its owner, received, and renumbered. It may also bring a slot of its own.
        self._entries, self._list_bytes = entries, 12 + 2 * values / max(entries, 1)
        self.entry_bytes = 0.0 if self.whole_fits else self._list_bytes
        if self.whole_fits:
            self.room = min(self.room, budget.spare - whole)
        elif slots <= self.room // 2:
            self.room -= slots
        else:
            self.entry_bytes += _BYTES_PER_SLOT

    def paths_from(self, rows: Rows) -> Array:
        """Superstep 1: the work of each row. Where no list is long, its own length says enough."""
        if self._partition.ranks.max(float(self.reach.max(initial=0))) <= _SHORT_REACH:
            return rows.lengths() * (self._entries // self._partition.vertices + 1.0)
        return sums_over_neighbours(self._partition, rows, self.reach)

    def prepare(self, rows: Rows) -> None:
        """Superstep 1 for these rows: learns how long their vertices' lists are."""
        self._rows = rows
        if self.whole_fits:
            return
        halo = halo_of(self._partition, rows.indices)
        self._rows, reach = halo.renumbered(rows), halo.values(self.reach) + 1
        self._cost = reach * self.entry_bytes
        paths = min(self._partition.ranks.max(float(self._rows.sums(reach).max(initial=0))), self._entries)
        size = paths * self._list_bytes + min(paths, self._partition.vertices) * _BYTES_PER_SLOT
        self._budget.require(int(size), "the neighbourhood of the largest hub")

    def stop_after(self, start: int) -> int:
        height = self._rows.height
        if self.whole_fits:
            return min(height, start + max(self.room // self.row_bytes, 1)) if self.row_bytes else height
        return _fill_round(self._rows, self._cost, start, self.room, self.row_bytes, np.zeros(len(self._cost), bool))

    def fetch(self, rows: Rows, *also: Array) -> tuple[Halo, Rows]:
        """Superstep 2: a halo of all that is in reach of the rows, and a row of slots for each of its slots."""
        wanted = [rows.indices]
        for _ in range(self._hops - 1):
            fetched = halo_of(self._partition, *wanted, may_be_complete=self.whole_fits)
            lists = fetched.rows(self._lists)
            if fetched.is_complete:
                return fetched, lists
            wanted = [fetched.vertices(np.arange(fetched.size, dtype=VERTEX)), lists.indices]
        halo = halo_of(self._partition, *wanted, *also)
        return halo, halo.renumbered(lists.placed(halo.slots(wanted[0]), halo.size))


def _deal(partition: Partition, chosen: Array, paths: Array, plan: _Planner) -> tuple[Deal, Delivery, int]:
    """Cuts the sources into ranges of equal work, and deals those to the ranks, to and fro."""
    ranks = partition.ranks
    done = np.cumsum(paths + _PATHS_PER_SOURCE)
    totals = ranks.concatenate(np.array([[done[-1] if len(done) else 0.0, len(chosen)]]))
    work, sources = totals.sum(axis=0)
    likely_rounds = (work * plan.entry_bytes + sources * plan.row_bytes) / ranks.size / plan.room
    count = 1 if ranks.size == 1 else ranks.size * _RANGES_PER_RANK * int(min(likely_rounds + 1, 32))
    turn = np.arange(count) % (2 * ranks.size)
    holders = np.minimum(turn, 2 * ranks.size - 1 - turn)

    inner = np.searchsorted(done, work * np.arange(1, count) / count - totals[: ranks.rank, 0].sum())
    bounds = np.concatenate([[0], inner, [len(chosen)]])
    firsts = np.append(chosen.astype(np.int64) + partition.own.start, partition.vertices)[bounds]
    ranges = Rows(bounds, chosen).take(np.argsort(holders, kind="stable").astype(VERTEX))
    counts = np.bincount(holders, np.diff(bounds), ranks.size).astype(np.int64)
    paths_ahead = int(work - _PATHS_PER_SOURCE * sources)
    return Deal(ranks.min(firsts), holders), Delivery(ranks, ranges.indices, counts), paths_ahead


@kernel
def _fill_round(rows: Rows, cost: Array, start: int, room: int, row_bytes: int, taken: Array) -> int:
    """The row before which the lists that the rows need, each counted once, pass `room`. At least one row fits."""
    used = 0.0
    for row in range(start, len(rows.indptr) - 1):
        used += row_bytes
        for slot in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
            used += 0.0 if taken[slot] else cost[slot]
            taken[slot] = True
        if used > room:
            return max(row, start + 1)
    return len(rows.indptr) - 1

"""Assigns sources to the ranks by their work, and cuts them into as few rounds as the memory budget allows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.jit import kernel
from hpclp.engine.query import Assignment, Goal, Query, Reducer
from hpclp.engine.walk import Walk
from hpclp.graph.halo import Sends, private_halo, sums_over_neighbours
from hpclp.graph.rows import Lists, Rows
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import Progress, note

# Work is hard to foresee, so each rank gets many short ranges of sources, over which the errors average out.
_RANGES_PER_RANK = 16
# A source costs as much as this many paths before its first one.
_PATHS_PER_SOURCE = 8
# Where no list is longer than this, the degree of a source says enough about its work.
_SHORT_LIST = 16
_PATHS_WORTH_A_NOTE = 10**9

# For each slot, every rank has an accumulator, and its node has an offset per list and the walk's columns.
_PRIVATE_BYTES_PER_SLOT = 12
_BYTES_PER_OFFSET = 8
# A partial halo also has each slot's vertex, and the owner's side of the exchange.
_BYTES_PER_REQUEST = 32
_BYTES_PER_RESULT = 64
_SHARE_FOR_ROUND = 0.6
# Where names say nothing about place, rounds fetch each list many times over, so one copy of all is worth more memory.
_SHARE_FOR_GRAPH = 0.85


class Round(NamedTuple):
    """This rank's part of a round, in vertices. The lists have a row for each source."""

    ghosts: Sequence[Array]
    """Arrays of the vertices whose lists the walk reads first."""
    graph_fits: bool
    """Whether the budget would hold the lists of all vertices."""
    sources: Array = np.empty(0, VERTEX)
    first: Lists = Lists(Rows.empty(0))
    linked: Lists = first
    excluded: Lists = first
    assignment: Assignment = Assignment(sources, sources)

    @property
    def others(self) -> tuple[Array, ...]:
        """More vertices that need a slot."""
        return self.sources, self.linked.rows.indices, self.excluded.rows.indices


def search_rounds(
    walk: Walk, onward: dict[str, Lists], query: Query, reducer: Reducer, budget: Budget
) -> Iterator[Round]:
    """This rank's share of the query's sources, in rising order. Collective: every rank has as many rounds."""
    graph, ranks, partition, first = walk.graph, walk.graph.ranks, walk.graph.partition, walk.lists["first"]
    with ranks.phase("lists"):
        sizes = _RoundSizes(
            walk, onward.values(), walk.hops - 1, budget, _BYTES_PER_RESULT * min(reducer.per_source, graph.vertices)
        )
        starts = first.rows if len(query.sources) == first.rows.height else first.rows.take(query.sources)
        work = np.ones(starts.height) if walk.is_endless else sizes.paths_from(starts)
        assignment, sends, paths = _assign(walk, query.sources, work, sizes)
        if paths >= _PATHS_WORTH_A_NOTE:
            bound = "" if reducer.goal is Goal.EVERY_SCORE else "at most "
            note(ranks, f"Ahead: {bound}{paths // (2 if query.once else 1):,} paths of {walk.hops} hops.")
        sources, is_first_linked = sends.values(partition.own_vertices()), first.rows is graph.rows
        first = sends.lists(first)
        linked = first if is_first_linked else sends.lists(Lists(graph.rows))
        excluded = sends.lists(Lists(query.excluded.rows)) if query.excluded else Lists(Rows.empty(len(sources)))
        sizes.learn_list_lengths(first.rows)

    start, reached = 0, 0
    with Progress(ranks, "rounds", graph.vertices) as progress, sizes.reserved(len(sources)):
        while reached < graph.vertices:
            with ranks.phase("lists"):
                # A round is one range of vertices for all the ranks, so that its results can leave in order.
                stop = sizes.stop_after(start)
                limit = ranks.min(int(sources[stop]) if stop < len(sources) else graph.vertices)
                stop = int(np.searchsorted(sources, VERTEX(limit)))
                blocks = {lists: lists.block(start, stop) for lists in dict.fromkeys((first, linked, excluded))}
            lists = blocks[first], blocks[linked], blocks[excluded]
            yield Round([blocks[first].rows.indices], sizes.graph_fits, sources[start:stop], *lists, assignment)
            if limit < graph.vertices:
                progress.advance(limit - reached)
            start, reached = stop, limit


def pair_rounds(
    walk: Walk, lists: dict[str, Lists], pairs: Array, budget: Budget, pair_bytes: int
) -> Iterator[tuple[slice, Round]]:
    """Spans of this rank's (m, 2) array of pairs, whose ends are the ghosts of a round. Collective."""
    ranks = walk.graph.ranks
    with ranks.phase("lists"):
        sizes = _RoundSizes(walk, lists.values(), walk.pair_hops, budget, pair_bytes)
        ends = np.ascontiguousarray(pairs, VERTEX).reshape(-1)
        if not sizes.graph_fits:
            sizes.learn_list_lengths(Rows(np.arange(0, len(ends) + 1, 2), ends))
    start, more = 0, True
    with sizes.reserved(len(pairs)):
        while more:
            stop = min(sizes.stop_after(start), len(pairs))
            more = bool(ranks.max(int(stop < len(pairs))))
            yield slice(start, stop), Round([ends[2 * start : 2 * stop]], sizes.graph_fits)
            start = stop


class _RoundSizes:
    """Decides how many rows fit into a round. A row is a source or a given pair, and lists the ghosts that it needs."""

    def __init__(self, walk: Walk, all_lists: Iterable[Lists], hops: int, budget: Budget, row_bytes: int) -> None:
        """The walk fetches these lists for `hops` hops, and keeps `row_bytes` for each row. Collective."""
        self._partition, self._budget, self.row_bytes = walk.graph.partition, budget, row_bytes
        ranks, vertices, all_lists = walk.graph.ranks, walk.graph.vertices, list(dict.fromkeys(all_lists))
        self._lists, self._hops, self._height = all_lists, hops, 2**62
        sizes = np.array([(len(lists.rows.indices), lists.bytes_per_entry) for lists in all_lists], np.int64)
        entries, widths = sizes.reshape(-1, 2).T
        self._entries, list_bytes = ranks.sum(np.array([entries.sum(), entries @ widths])).tolist()

        column_bytes = sum(values.itemsize * np.prod(values.shape[1:]) for values in walk.vertices.values())
        shared_per_slot = int(column_bytes) + _BYTES_PER_OFFSET * len(all_lists)
        copy = (shared_per_slot * vertices + list_bytes * (ranks.size > 1)) // ranks.smallest_node
        self._graph_bytes = _PRIVATE_BYTES_PER_SLOT * vertices + copy
        self.graph_fits = self._graph_bytes <= _SHARE_FOR_GRAPH * budget.spare or not hops or walk.is_endless
        self.round_bytes = int(_SHARE_FOR_ROUND * budget.spare)
        if self.graph_fits:
            self._graph_bytes = min(self._graph_bytes, int(_SHARE_FOR_GRAPH * budget.spare))
            self.round_bytes = int(_SHARE_FOR_ROUND * (budget.spare - self._graph_bytes)) + 1
            self.entry_bytes = 0.0
            return

        # An entry is packed by its owner, received, and renumbered. It may also bring a slot, for all of a node's
        # ranks.
        self._entry_only_bytes = self.entry_bytes = 4 + 2 * list_bytes / max(self._entries, 1)
        self._slot_bytes = shared_per_slot + _BYTES_PER_REQUEST + _PRIVATE_BYTES_PER_SLOT * ranks.max(ranks.node.size)
        self._graph_bytes = vertices * self._slot_bytes // ranks.smallest_node
        if self._graph_bytes <= self.round_bytes // 2:
            self.round_bytes -= self._graph_bytes
        else:
            self._graph_bytes, self.entry_bytes = 0, self.entry_bytes + self._slot_bytes

    def reserved(self, rows: int) -> AbstractContextManager[None]:
        """Enters the rounds of this many rows in the ledger. Collective."""
        rows = self._partition.ranks.max(rows)
        per_round = min(self.round_bytes, rows * self.row_bytes) if self.graph_fits else self.round_bytes
        return self._budget.reserved(min(self._graph_bytes + per_round, self._budget.spare), "a round")

    def paths_from(self, rows: Rows) -> Array:
        """The work of each row. Collective."""
        reach = self._reach()
        if self._partition.ranks.max(float(reach.max(initial=0))) <= _SHORT_LIST:
            return rows.lengths() * (self._entries // self._partition.vertices + 1.0)
        return sums_over_neighbours(self._partition, rows, reach)

    def learn_list_lengths(self, rows: Rows) -> None:
        """Finds what the lists of these rows' ghosts take, and refuses a row that fits no round. Collective."""
        self._height = rows.height
        if self.graph_fits:
            return
        halo = private_halo(self._partition, rows.indices)
        self._rows, reach = Rows(rows.indptr, halo.slots(rows.indices)), halo.values(self._reach()) + 1
        self._cost = reach * self.entry_bytes
        entries = min(self._partition.ranks.max(float(self._rows.sums(reach).max(initial=0))), self._entries)
        size = entries * self._entry_only_bytes + min(entries, self._partition.vertices) * self._slot_bytes
        self._budget.require(int(size), "the neighbourhood of the largest hub")

    def stop_after(self, start: int) -> int:
        """The end of the round that begins at this row."""
        if self.graph_fits:
            return min(self._height, start + max(self.round_bytes // self.row_bytes, 1) if self.row_bytes else 2**62)
        taken = np.zeros(len(self._cost), bool)
        return _fill_round(self._rows, self._cost, start, self.round_bytes, self.row_bytes, taken)

    def _reach(self) -> Array:
        """For each own vertex, the paths that lead on from it. Collective."""
        reach = lengths = sum((lists.rows.lengths() for lists in self._lists), np.zeros(self._partition.owned))
        for _ in range(self._hops - 1):
            reach = lengths + sum(sums_over_neighbours(self._partition, lists.rows, reach) for lists in self._lists)
        return reach


def _assign(walk: Walk, chosen: Array, paths: Array, sizes: _RoundSizes) -> tuple[Assignment, Sends, int]:
    """Cuts the sources into ranges of equal work, and hands those to the ranks, to and fro. Also counts the paths."""
    partition, ranks = walk.graph.partition, walk.graph.ranks
    done = np.cumsum(paths + _PATHS_PER_SOURCE)
    totals = ranks.concatenate(np.array([[done[-1] if len(done) else 0.0, len(chosen)]]))
    work, sources = totals.sum(axis=0)
    likely_rounds = (work * sizes.entry_bytes + sources * sizes.row_bytes) / ranks.size / max(sizes.round_bytes, 1)
    count = 1 if ranks.size == 1 else ranks.size * _RANGES_PER_RANK * int(min(likely_rounds + 1, 32))
    turn = np.arange(count) % (2 * ranks.size)
    holders = np.minimum(turn, 2 * ranks.size - 1 - turn)
    inner = np.searchsorted(done, work * np.arange(1, count) / count - totals[: ranks.rank, 0].sum())
    bounds = np.concatenate([[0], inner, [len(chosen)]])
    firsts = np.append(chosen.astype(np.int64) + partition.own.start, partition.vertices)[bounds]
    ranges = Rows(bounds, chosen).take(np.argsort(holders, kind="stable").astype(VERTEX))
    counts = np.bincount(holders, np.diff(bounds), ranks.size).astype(np.int64)
    paths_ahead = int(work - _PATHS_PER_SOURCE * sources)
    return Assignment(ranks.min(firsts), holders), Sends(ranks, ranges.indices, counts), paths_ahead


@kernel
def _fill_round(rows: Rows, cost: Array, start: int, limit: int, row_bytes: int, taken: Array) -> int:
    """The row before which the lists that the rows need, each counted once, pass `limit`. At least one row fits."""
    used = 0.0
    for row in range(start, len(rows.indptr) - 1):
        used += row_bytes
        for slot in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
            used += 0.0 if taken[slot] else cost[slot]
            taken[slot] = True
        if used > limit:
            return max(row, start + 1)
    return len(rows.indptr) - 1

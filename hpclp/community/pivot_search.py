"""Brandes' algorithm over the partition, from up to 64 pivots per component at once.

Each path counts for a vertex in proportion to its distance from the pivot (linear scaling, after Geisberger, Sanders
and Schultes). That is exact when all vertices are pivots, and keeps a sample from flattering the pivots' neighbours.

Each pivot has a *lane*, a bit of a mask. A level is a stream of records: a slot, the mask of the lanes that reach it at
this distance, and one number for each of those lanes. So a vertex's edges are read once for all the pivots that are
equally far, and a record is also the message to the ranks that have the vertex as a ghost. A vertex pulls from its
neighbours in the order of its list, which makes every sum the same on any number of ranks.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets
from hpclp.base.bits import count_bits, lowest_bit, prefetch
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.graph.graph import Graph
from hpclp.graph.halo import PartialHalo, private_halo
from hpclp.graph.rows import Rows, entries_of, grouped
from hpclp.mpi.memory import Budget

_HEADER = 2  # the words of a record before its numbers
# The columns of a slot's state.
_MASK, _START, _SEEN, _REACHED = range(4)
# A lattice has more shortest paths than a float can count. Beyond this many, a vertex passes on no more.
MOST_PATHS = 1e280
_MOST_LANES = 64
_ONE = u64(1)


class _State(NamedTuple):
    rows: Rows
    """A row for every slot. A ghost's lists its neighbours on this rank."""
    first: int
    """The slot of the first own vertex."""
    words: Array
    """Records end to end: first the ghosts' of one level, then the own of all levels."""
    numbers: Array
    """The same memory, as floats."""
    per_slot: Array
    """The lanes of its record in the frontier, where that record starts, and the lanes seen before and just now."""
    sums: Array
    """One per lane, for the current record."""
    totals: Array
    found: Array
    """The slots of the current level."""
    frontier: Array
    """The slots of the level that it reads."""
    links: Array
    """For the current vertex, the mask and the start of each record that it reads."""


class _GhostCopies(NamedTuple):
    """For each own vertex, the ranks that have it as a ghost and its slot there."""

    indptr: Array
    rank: Array
    slot: Array


class PivotSearch:
    def __init__(self, graph: Graph, unit: float, budget: Budget) -> None:
        self._ranks = ranks = graph.ranks
        self._own, self._unit = graph.partition.own, unit
        owned = graph.rows.height
        halo = private_halo(graph.partition, graph.partition.own_vertices(), graph.rows.indices)
        self._first = int(halo.counts_from[: ranks.rank].sum())
        rows = _with_ghost_rows(halo.renumbered(graph.outgoing).rows, self._first, halo.size)
        self._copies = _ghost_copies_of(halo, owned)

        ghosts, sent = halo.size - owned, len(self._copies.rank)
        fixed = 36 * halo.size + 28 * owned + 16 * sent + rows.indices.nbytes + rows.indptr.nbytes
        fixed += 8 * _HEADER * (ghosts + sent)
        per_lane = 8 * ((_HEADER + 1) * owned + ghosts + sent) + 1
        self.lanes = ranks.min(int(np.clip((budget.spare - fixed) // per_lane, 1, _MOST_LANES)))

        self._ghost_words = 1 + ghosts * (_HEADER + self.lanes)
        words = np.empty(self._ghost_words + (_HEADER + 1) * self.lanes * owned, np.uint64)
        words[0] = 0  # read in place of a neighbour's number and multiplied by 0, so it must be finite
        self._outbox = np.empty(sent * (_HEADER + self.lanes), np.uint64)

        self.totals = np.zeros((owned, 2), np.int64)
        """For each own vertex, its distance to the pivots and, in `unit`s, its betweenness."""
        state, sums = np.zeros((halo.size, 4), np.uint64), np.zeros(_MOST_LANES)
        found, frontier = np.empty(owned + 1, VERTEX), np.empty(halo.size, VERTEX)
        links = np.empty((int(graph.rows.lengths().max(initial=0)), 2), np.uint64)
        self._state = _State(
            rows, self._first, words, words.view(np.float64), state, sums, self.totals, found, frontier, links
        )

    def run(self, pivots: Array, lanes: Array) -> None:
        """Searches from these pivots. Two of one component must have different lanes."""
        levels = [self._ghost_words, self._start_at(pivots, lanes)]
        while self._ranks.max(levels[-1] - levels[-2]):
            ghosts = self._exchange_level(levels[-2], levels[-1])
            levels.append(_forward(self._state, ghosts, levels[-2], levels[-1], len(levels) - 1))
        for depth in range(len(levels) - 3, 0, -1):
            start, middle, stop = levels[depth : depth + 3]
            _backward(self._state, self._exchange_level(middle, stop), start, middle, stop, depth, self._unit)

    def _start_at(self, pivots: Array, lanes: Array) -> int:
        """Writes level 0 and returns where it ends."""
        mine = (self._own.start <= pivots) & (pivots < self._own.stop)
        slots, masks = (
            pivots[mine].astype(np.int64) - self._own.start + self._first,
            np.uint64(1) << lanes[mine].astype("u8"),
        )
        self._state.per_slot[:, _SEEN] = ~np.uint64(0)  # a ghost is for its owner to discover
        self._state.per_slot[self._first :][: len(self.totals), _SEEN] = 0
        self._state.per_slot[slots, _SEEN] = masks
        records = np.column_stack([slots.astype(np.uint64), masks, np.ones(len(slots)).view(np.uint64)]).ravel()
        self._state.words[self._ghost_words :][: len(records)] = records
        return self._ghost_words + len(records)

    def _exchange_level(self, start: int, stop: int) -> int:
        """The halo exchange of one level. Returns where the ghosts' records end."""
        if self._ranks.size == 1:
            return 0
        words, counts = self._state.words, np.zeros(self._ranks.size, np.int64)
        _count_words(words, start, stop, self._first, self._copies, counts)
        _pack(words, start, stop, self._first, self._copies, self._outbox, offsets(counts))
        return len(self._ranks.exchange(self._outbox[: counts.sum()], counts, into=words)[0])


def _with_ghost_rows(rows: Rows, first: int, slots: int) -> Rows:
    last = first + rows.height
    crossing = rows.keep((rows.indices < first) | (rows.indices >= last))
    inward = grouped(crossing.indices, slots)
    neighbours = crossing.per_entry(np.arange(first, last, dtype=VERTEX))[inward.indices]
    lengths, split = inward.lengths(), inward.indptr[first]
    lengths[first:last] = rows.lengths()
    return Rows(offsets(lengths), np.concatenate([neighbours[:split], rows.indices, neighbours[split:]]))


def _ghost_copies_of(halo: PartialHalo, owned: int) -> _GhostCopies:
    ranks = halo.sends.ranks
    slot = ranks.exchange(np.arange(halo.size, dtype=VERTEX), halo.counts_from)[0]
    rank = np.repeat(np.arange(ranks.size, dtype=VERTEX), halo.sends.counts)
    remote = rank != ranks.rank
    by_vertex = grouped(halo.sends.sent[remote], owned)
    return _GhostCopies(by_vertex.indptr, rank[remote][by_vertex.indices], slot[remote][by_vertex.indices])


@inlined
def _record_end(words: Array, record: int) -> int:
    return record + u64(_HEADER) + count_bits(words[record + _ONE])


@inlined
def _slots_of(words: Array, start: int, stop: int, slots: Array) -> int:
    """Lists the slots of these records. Returns their number."""
    record, count = u64(start), 0
    while record < u64(stop):
        slots[u64(count)] = words[record]
        record, count = _record_end(words, record), count + 1
    return count


@inlined
def _index_level(search: _State, ghosts: int, start: int, stop: int) -> int:
    """Lets vertices find the ghosts' records, and these own ones, by slot. Returns the size of that frontier."""
    words, state, count = search.words, search.per_slot, u64(0)
    for begin, end in ((0, ghosts), (start, stop)):
        record = u64(begin)
        while record < u64(end):
            slot = search.frontier[count] = words[record]
            state[slot, _MASK], state[slot, _START] = words[record + _ONE], record + u64(_HEADER)
            record, count = _record_end(words, record), count + _ONE
    return count


@inlined
def _clear_index(frontier: Array, state: Array) -> None:
    for slot in frontier:
        state[slot, _MASK] = 0


@inlined
def _pull(search: _State, slot: int, mask: int) -> None:
    """Adds the numbers of the neighbours in the frontier to the sum of each lane of the mask."""
    rows, numbers, state, sums, links = search.rows, search.numbers, search.per_slot, search.sums, search.links
    entries = entries_of(rows, slot)
    if count_bits(mask) == _ONE:  # the rule where distances are long, and then the inner loop would only mispredict
        total = 0.0
        for entry in entries:
            theirs, start = state[rows.indices[entry], _MASK], state[rows.indices[entry], _START]
            has_lane = count_bits(theirs & mask)
            total += has_lane * min(numbers[(start + count_bits(theirs & (mask - _ONE))) * has_lane], MOST_PATHS)
        sums[lowest_bit(mask)] = total
        return
    count = u64(0)
    for entry in entries:  # no branch here, so that the loads of all the records are under way at once
        neighbour = rows.indices[entry]
        theirs, start = state[neighbour, _MASK], state[neighbour, _START]
        links[count, 0], links[count, 1] = theirs, start
        prefetch(numbers, start)
        count += u64(theirs & mask != 0)
    for link in range(count):
        theirs, start = links[link, 0], links[link, 1]
        lanes = mask & theirs
        while lanes:
            below = (lanes - _ONE) & ~lanes
            sums[lowest_bit(lanes)] += min(numbers[start + count_bits(theirs & below)], MOST_PATHS)
            lanes &= lanes - _ONE


@inlined
def _look_ahead(rows: Rows, state: Array, level: Array, turn: int) -> None:
    """Starts the chain of loads that the coming slots of a level will need."""
    last = len(level) - 1
    latest, later = level[u64(min(turn + 24, last))], level[u64(min(turn + 16, last))]
    prefetch(rows.indptr, latest)
    prefetch(state, 4 * latest)
    prefetch(rows.indices, rows.indptr[later])
    soon = level[u64(min(turn + 8, last))]
    prefetch(state, 4 * rows.indices[u64(rows.indptr[soon])])
    prefetch(state, 4 * rows.indices[u64(rows.indptr[soon + u32(1)] - 1)])


@inlined
def _discover(rows: Rows, level: Array, state: Array, found: Array) -> int:
    """Lists the own neighbours that the frontier reaches on a lane for the first time."""
    count = u64(0)
    for turn, slot in enumerate(level):
        _look_ahead(rows, state, level, turn)
        mask = state[slot, _MASK]
        for entry in entries_of(rows, slot):
            neighbour = rows.indices[entry]
            new = mask & ~state[neighbour, _SEEN]
            before = state[neighbour, _REACHED]
            state[neighbour, _REACHED] = before | new
            found[count] = neighbour
            count += u64((before == 0) & (new != 0))
    return count


@kernel
def _forward(search: _State, ghosts: int, start: int, stop: int, depth: int) -> int:
    """Appends the level at `depth`, with its counts of shortest paths. Returns where it ends."""
    rows, first, state, totals, found = search.rows, search.first, search.per_slot, search.totals, search.found
    words, numbers, sums = search.words, search.numbers, search.sums
    frontier = search.frontier[: _index_level(search, ghosts, start, stop)]
    count = _discover(rows, frontier, state, found)
    if 16 * count > len(totals):  # a large level is worth putting in the order of memory
        count = u64(0)
        for vertex in range(first, first + len(totals)):
            found[count] = vertex
            count += u64(state[vertex, _REACHED] != 0)

    filled = u64(stop)
    for turn, slot in enumerate(found[:count]):
        _look_ahead(rows, state, found[:count], turn)
        prefetch(totals, 2 * (found[u64(min(turn + 16, count - 1))] - first))
        mask = state[slot, _REACHED]
        state[slot, _REACHED] = 0
        state[slot, _SEEN] |= mask
        totals[u64(slot - first), 0] += depth * i64(count_bits(mask))
        _pull(search, slot, mask)
        words[filled], words[filled + _ONE] = slot, mask
        filled += u64(_HEADER)
        while mask:
            numbers[filled], sums[lowest_bit(mask)] = sums[lowest_bit(mask)], 0.0
            filled += _ONE
            mask &= mask - _ONE
    _clear_index(frontier, state)
    return i64(filled)


@kernel
def _backward(search: _State, ghosts: int, start: int, middle: int, stop: int, depth: int, unit: float) -> None:
    """Turns the path counts of the level at `depth` into what each path to them carries, given the level below."""
    rows, first, state, totals, found = search.rows, search.first, search.per_slot, search.totals, search.found
    words, numbers, sums = search.words, search.numbers, search.sums
    frontier, count = (
        search.frontier[: _index_level(search, ghosts, middle, stop)],
        _slots_of(words, start, middle, found),
    )
    record, own_share = u64(start), 1 / depth
    for turn in range(count):
        _look_ahead(rows, state, found[:count], turn)
        prefetch(totals, 2 * (found[u64(min(turn + 16, count - 1))] - first))
        slot, mask = words[record], words[record + _ONE]
        _pull(search, slot, mask)
        record += u64(_HEADER)
        between = 0
        while mask:
            dependency = min(numbers[record], MOST_PATHS) * sums[lowest_bit(mask)]
            sums[lowest_bit(mask)] = 0.0
            between += i64(depth * unit * dependency)
            numbers[record] = (own_share + dependency) / numbers[record]
            record += _ONE
            mask &= mask - _ONE
        totals[slot - u64(first), 1] += between
    _clear_index(frontier, state)


@kernel
def _count_words(words: Array, start: int, stop: int, first: int, copies: _GhostCopies, counts: Array) -> None:
    """How long the message to each rank is. Messages that lie end to end touch the fewest pages."""
    record = u64(start)
    while record < u64(stop):
        row, end = words[record] - u64(first), _record_end(words, record)
        for copy in range(u64(copies.indptr[row]), u64(copies.indptr[row + _ONE])):
            counts[copies.rank[copy]] += i64(end - record)
        record = end


@kernel
def _pack(words: Array, start: int, stop: int, first: int, copies: _GhostCopies, outbox: Array, ends: Array) -> None:
    record = u64(start)
    while record < u64(stop):
        row, end = words[record] - u64(first), _record_end(words, record)
        for copy in range(u64(copies.indptr[row]), u64(copies.indptr[row + _ONE])):
            message = u64(ends[copies.rank[copy]])
            outbox[message] = copies.slot[copy]
            for offset in range(_ONE, end - record):
                outbox[message + offset] = words[record + offset]
            ends[copies.rank[copy]] += i64(end - record)
        record = end

"""The kernels of the pivot search: one level forward, one level back, and a level's messages.

Each pivot has a *lane*, a bit of a mask. A level is a stream of records: a slot, the mask of the lanes that reach it at
this distance, and one number for each of those lanes. So a vertex's edges are read once for all the pivots that are
equally far, and a record is also the message to the ranks that have the vertex as a ghost.

A vertex pulls from its neighbours in the order of its list, which makes every sum the same on any number of ranks.
"""

from typing import NamedTuple

from hpclp.base.arrays import Array
from hpclp.base.bits import count_bits, lowest_bit, prefetch
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.graph.rows import Rows, entries_of

HEADER = 2  # the words of a record before its numbers
# The columns of a slot's state.
_MASK, _START, SEEN, _REACHED = range(4)
# A lattice has more shortest paths than a float can count. Beyond this many, a vertex passes on no more.
_MOST_PATHS = 1e280
_ONE = u64(1)


class Work(NamedTuple):
    rows: Rows
    """A row for every slot. A ghost's lists its neighbours on this rank."""
    first: int
    """The slot of the first own vertex."""
    words: Array
    """Records end to end: first the ghosts' of one level, then the own of all levels."""
    numbers: Array
    """The same memory, as floats."""
    state: Array
    sums: Array
    """One per lane, for the record at hand."""
    totals: Array
    found: Array
    """The slots of the level at hand."""
    shown: Array
    """Those of the level that it reads."""
    links: Array
    """For the vertex at hand, the mask and the start of each record that it reads."""


class Subscribers(NamedTuple):
    """For each own vertex, the ranks that have it as a ghost and its slot there."""

    indptr: Array
    rank: Array
    slot: Array


@inlined
def _record_end(words: Array, record: int) -> int:
    return record + u64(HEADER) + count_bits(words[record + _ONE])


@inlined
def _slots_of(words: Array, start: int, stop: int, slots: Array) -> int:
    """Lists the slots of these records. Returns their number."""
    record, count = u64(start), 0
    while record < u64(stop):
        slots[u64(count)] = words[record]
        record, count = _record_end(words, record), count + 1
    return count


@inlined
def _show(work: Work, ghosts: int, start: int, stop: int) -> int:
    """Lets vertices find the ghosts' records, and these own ones, by slot. Returns how many are `shown`."""
    words, state, count = work.words, work.state, u64(0)
    for begin, end in ((0, ghosts), (start, stop)):
        record = u64(begin)
        while record < u64(end):
            slot = work.shown[count] = words[record]
            state[slot, _MASK], state[slot, _START] = words[record + _ONE], record + u64(HEADER)
            record, count = _record_end(words, record), count + _ONE
    return count


@inlined
def _hide(shown: Array, state: Array) -> None:
    for slot in shown:
        state[slot, _MASK] = 0


@inlined
def _pull(work: Work, slot: int, mask: int) -> None:
    """Adds the visible neighbours' numbers to the sum of each lane of the mask."""
    rows, numbers, state, sums, links = work.rows, work.numbers, work.state, work.sums, work.links
    entries = entries_of(rows, slot)
    if count_bits(mask) == _ONE:  # the rule where distances are long, and then the inner loop would only mispredict
        total = 0.0
        for entry in entries:
            theirs, start = state[rows.indices[entry], _MASK], state[rows.indices[entry], _START]
            has_lane = count_bits(theirs & mask)
            total += has_lane * min(numbers[(start + count_bits(theirs & (mask - _ONE))) * has_lane], _MOST_PATHS)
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
            sums[lowest_bit(lanes)] += min(numbers[start + count_bits(theirs & below)], _MOST_PATHS)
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
    """Lists the own neighbours that a visible level reaches on a lane for the first time."""
    count = u64(0)
    for turn, slot in enumerate(level):
        _look_ahead(rows, state, level, turn)
        mask = state[slot, _MASK]
        for entry in entries_of(rows, slot):
            neighbour = rows.indices[entry]
            new = mask & ~state[neighbour, SEEN]
            before = state[neighbour, _REACHED]
            state[neighbour, _REACHED] = before | new
            found[count] = neighbour
            count += u64((before == 0) & (new != 0))
    return count


@kernel
def advance(work: Work, ghosts: int, start: int, stop: int, depth: int) -> int:
    """Appends the level at `depth`, with its counts of shortest paths. Returns where it ends."""
    rows, first, state, totals, found = work.rows, work.first, work.state, work.totals, work.found
    words, numbers, sums = work.words, work.numbers, work.sums
    shown = work.shown[: _show(work, ghosts, start, stop)]
    count = _discover(rows, shown, state, found)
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
        state[slot, SEEN] |= mask
        totals[u64(slot - first), 0] += depth * i64(count_bits(mask))
        _pull(work, slot, mask)
        words[filled], words[filled + _ONE] = slot, mask
        filled += u64(HEADER)
        while mask:
            numbers[filled], sums[lowest_bit(mask)] = sums[lowest_bit(mask)], 0.0
            filled += _ONE
            mask &= mask - _ONE
    _hide(shown, state)
    return i64(filled)


@kernel
def retreat(work: Work, ghosts: int, start: int, middle: int, stop: int, depth: int, unit: float) -> None:
    """Turns the path counts of the level at `depth` into what each path to them carries, given the level below."""
    rows, first, state, totals, found = work.rows, work.first, work.state, work.totals, work.found
    words, numbers, sums = work.words, work.numbers, work.sums
    shown, count = work.shown[: _show(work, ghosts, middle, stop)], _slots_of(words, start, middle, found)
    record, own_share = u64(start), 1 / depth
    for turn in range(count):
        _look_ahead(rows, state, found[:count], turn)
        prefetch(totals, 2 * (found[u64(min(turn + 16, count - 1))] - first))
        slot, mask = words[record], words[record + _ONE]
        _pull(work, slot, mask)
        record += u64(HEADER)
        between = 0
        while mask:
            dependency = min(numbers[record], _MOST_PATHS) * sums[lowest_bit(mask)]
            sums[lowest_bit(mask)] = 0.0
            between += i64(depth * unit * dependency)
            numbers[record] = (own_share + dependency) / numbers[record]
            record += _ONE
            mask &= mask - _ONE
        totals[slot - u64(first), 1] += between
    _hide(shown, state)


@kernel
def pack(words: Array, start: int, stop: int, first: int, readers: Subscribers, outbox: Array, ends: Array) -> None:
    record = u64(start)
    while record < u64(stop):
        row, end = words[record] - u64(first), _record_end(words, record)
        for reader in range(u64(readers.indptr[row]), u64(readers.indptr[row + _ONE])):
            message = u64(ends[readers.rank[reader]])
            outbox[message] = readers.slot[reader]
            for offset in range(_ONE, end - record):
                outbox[message + offset] = words[record + offset]
            ends[readers.rank[reader]] += i64(end - record)
        record = end

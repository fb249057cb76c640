"""Superstep 3 for one index when only the best candidates matter. The result is exactly that of the full walk.

Three things are skipped. A source whose ceiling is under the floor. The lists of its hubs, once a target that only they
reach could not make it. And, among the targets already reached, the search in those lists for any that could not make
it even if it were in all of them.

Terms are added in an order that depends on degrees alone, so a score is the same to the last bit whatever is skipped.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.bits import prefetch, tie_key
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.base.vectors import BLOCK
from hpclp.graph.rows import entries_of, length_of
from hpclp.supersteps.best_few import Scored, put
from hpclp.supersteps.ceilings import ceiling, ceiling_key
from hpclp.supersteps.hubs import Hubs, sort_hubs
from hpclp.supersteps.selection import GAVE_UP, Pending, Reached, gather, select
from hpclp.supersteps.walk import (
    LISTED,
    UNLISTED,
    Neighbourhood,
    Scratch,
    Terms,
    look_ahead,
    mark_ignored,
    spread,
    targets_of,
)


class Thrift(NamedTuple):
    """When a short cut is worth a try. These change the speed alone: a walked path costs under a nanosecond."""

    hub_degree: int = 512
    """A shorter list is cheaper to walk than to reason about."""
    paths_per_row: int = 16
    """How many paths must lie ahead for each target reached. It is eight times that if the bar is not yet known."""
    paths_per_lookup: int = 48
    """What a binary search in a hub's list costs."""
    slots_per_path: int = 3
    """With no more slots than this for each path, reading them all is cheaper than listing the targets."""
    cached_slots: int = 2**17
    """The sums of this many slots stay in the cache."""
    distant_slots: int = 2**21
    """Those of this many are mostly in main memory, and are asked for ahead."""
    paths_to_cluster: int = 10**8
    """Beyond `cached_slots`, this many paths repay putting the sources in a better order."""


THRIFT = Thrift()


class Goal(NamedTuple):
    floor: int
    """The least tie key worth reporting."""
    keep: int
    """How many to report per source, or 0 for all that reach the floor."""
    keep_ties: bool
    sifts: bool
    """Whether to hold each source's ceiling against the floor, which pays while the floor is rising."""
    divisor: int
    """The address of the index's divisor, or 0. The last channel is the numerator, and the first then counts paths."""
    greatest_value: Array
    """Per slot, the greatest value in its list; or empty if the lists carry none."""
    thrift: Thrift


class Workspace(NamedTuple):
    scratch: Scratch
    hubs: Hubs
    listed: Reached
    every_slot: Reached
    """Without targets if no source may use it."""

    @classmethod
    def for_round(cls, view: Neighbourhood, terms: Terms, thrift: Thrift) -> "Workspace":
        slots, channels = view.far.height, len(terms.central)
        scratch = Scratch.for_round(slots, channels)
        may_read_all = channels == 1 and BLOCK < slots <= thrift.cached_slots
        every_slot = Reached.every_slot_of(scratch, slots if may_read_all else 0)
        return cls(scratch, Hubs.with_room(len(terms.weight)), Reached.listed_in(scratch), every_slot)


@kernel
def walk_best(
    view: Neighbourhood, terms: Terms, goal: Goal, space: Workspace, out: Scored, enough: int, start: int
) -> tuple[int, int]:
    """Fills `out` with the goal's candidates of the sources from `start` on. Returns the next source and the count."""
    near, sums, filled, effort = view.near, space.scratch.sums, 0, 0
    for position in range(start, len(view.sources)):
        if filled >= enough or effort >= 256 * enough:
            return position, filled
        source = view.sources[position]
        if goal.sifts and ceiling_key(near, terms, goal.greatest_value, goal.divisor, source, position) < goal.floor:
            continue
        if goal.keep:
            mark_ignored(view, position, sums[:, 0], -np.inf)
        size, read = _search(view, terms, goal, space, position, out, filled)
        if size and not goal.keep:  # most sources have no pair that reaches the floor of the whole graph
            mark_ignored(view, position, sums[:, 0], -np.inf)
            size = _drop_marked(sums, out, filled, size)
            mark_ignored(view, position, sums[:, 0], 0.0)
        for channel in range(len(terms.central) if goal.keep else 0):
            mark_ignored(view, position, sums[:, channel], 0.0)
        for column in range(u64(filled), u64(filled + size)):
            out.source[column] = source
        filled, effort = filled + size, effort + read
    return len(view.sources), filled


@inlined
def _search(
    view: Neighbourhood, terms: Terms, goal: Goal, space: Workspace, position: int, out: Scored, base: int
) -> tuple[int, int]:
    """Writes one source's candidates from `base` on. Returns their number, and that of the rows that were read."""
    scratch, hubs, thrift = space.scratch, space.hubs, goal.thrift
    source, found, count = view.sources[position], u32(0), 0
    reads_all = _reads_every_slot(view, terms, goal, len(space.every_slot.target), position)
    for arc in range(view.near.indptr[position], view.near.indptr[position + 1]):
        look_ahead(view, terms, arc)
        if len(scratch.sums) > thrift.distant_slots:
            _load_coming_sums(view, terms, scratch, arc)
        if terms.degree[view.near.indices[u64(arc)]] < thrift.hub_degree:
            found = _spread(view, terms, scratch, reads_all, source, arc, found)
        else:
            hubs.unsorted[count] = arc
            count += 1
    sort_hubs(view, terms, goal.greatest_value, hubs, source, count)

    bar, keep, hub, size, degree = goal.floor, goal.keep, 0, 0, float(terms.degree[source])
    next_try = -1 if reads_all else hubs.paths[0]  # tries are spaced out, so that those that fail cost little
    reached, rows, is_clear = space.every_slot if reads_all else space.listed, (0, 0), False
    while True:
        unseen = 0  # the most that a target not yet reached could score
        worth_a_try = _paths_worth_a_try(goal, found) < hubs.paths[hub] <= next_try
        if worth_a_try:
            unseen = tie_key(ceiling(hubs.total[hub], hubs.largest[hub], count - hub, degree, goal.divisor))
        if hub == count or (worth_a_try and (keep or unseen < bar)):
            covered = -1
            if reads_all:
                rows = (i64(source) + 1 if view.once else 0, len(reached.target))
            elif not is_clear:
                listed, is_clear = i64(found), hub == count
                if hub < count and keep:
                    listed, covered = _seed(view, scratch, source, hubs.arc[hub], listed, keep)
                gather(terms, scratch, reached, listed, is_clear)
                for row in range(BLOCK if keep and listed > BLOCK else 0):
                    reached.numerator[u64(listed + row)] = 0.0
                rows = (0, listed)
            pending = Pending(hubs, hub, count, hubs.paths[hub] // thrift.paths_per_lookup)
            size = select(view, terms, goal.divisor, source, reached, rows, pending, bar, keep, out, base)
            if keep and size == keep:
                bar = out.key[base + size - 1]
                if goal.keep_ties:
                    keep = 0
                    continue
            if size != GAVE_UP and (hub == count or unseen < bar):
                break
            if keep and size == keep and unseen == bar and out.target[base + size - 1] <= covered:
                # An unseen target could only tie, and only through this list, in which its name comes too late.
                after = ceiling(hubs.total[hub + 1], hubs.largest[hub + 1], count - hub - 1, degree, goal.divisor)
                if tie_key(after) < bar:
                    break
            next_try = hubs.paths[hub] // 2
        found = _spread(view, terms, scratch, reads_all, source, hubs.arc[hub], found)
        hub += 1

    if reads_all:
        for row in range(u64(rows[0]), u64(rows[1])):
            reached.numerator[row] = 0.0
    elif not is_clear:
        gather(terms, scratch, reached, found, True)
    return size, rows[1] - rows[0]


@inlined
def _spread(
    view: Neighbourhood, terms: Terms, scratch: Scratch, unlisted: bool, source: int, arc: int, found: int
) -> int:
    if unlisted and len(terms.central) == 1:
        return spread(view, terms, scratch, UNLISTED, source, arc, found)
    return spread(view, terms, scratch, LISTED, source, arc, found)


@inlined
def _load_coming_sums(view: Neighbourhood, terms: Terms, scratch: Scratch, arc: int) -> None:
    middle = view.near.indices[u64(min(arc + 3, len(view.near.indices) - 1))]
    stop = view.far.indptr[middle + u32(1)]
    for entry in range(u64(max(view.far.indptr[middle], stop - 128)), u64(stop)):
        prefetch(scratch.sums, view.far.indices[entry] * len(terms.central))


@inlined
def _paths_worth_a_try(goal: Goal, found: int) -> int:
    return goal.thrift.paths_per_row * (8 if goal.keep else 1) * (found + goal.keep)


@inlined
def _reads_every_slot(view: Neighbourhood, terms: Terms, goal: Goal, slots: int, position: int) -> bool:
    """Whether a source has so many paths that listing its targets does not pay, and no hubs that it might skip."""
    if slots == 0:
        return False
    paths = short_paths = 0
    for arc in entries_of(view.near, position):
        length = length_of(view.far, view.near.indices[arc])
        paths += length
        short_paths += length if terms.degree[view.near.indices[arc]] < goal.thrift.hub_degree else 0
    return paths * goal.thrift.slots_per_path >= slots and paths <= _paths_worth_a_try(goal, min(short_paths, slots))


@inlined
def _seed(view: Neighbourhood, scratch: Scratch, source: int, arc: int, listed: int, wanted: int) -> tuple[int, int]:
    """Lists a hub's first new targets for one try. Returns the list's length, and a name up to which all are on it."""
    entry, stop = targets_of(view, source, view.near.indices[arc])
    limit, covered = listed + wanted, -1
    while entry < stop and listed < limit:
        covered = scratch.target[listed] = i64(view.far.indices[entry])
        listed += scratch.sums[covered, 0] == 0
        entry += 1
    return listed, covered


@inlined
def _drop_marked(sums: Array, out: Scored, base: int, size: int) -> int:
    kept = 0
    for column in range(u64(base), u64(base + size)):
        target = out.target[column]
        put(out, base + kept, out.key[column], target, out.score[column])
        kept += sums[target, 0] == 0
    return kept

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
from hpclp.engine.best_few import Scored, put
from hpclp.engine.ceilings import ceiling, ceiling_key
from hpclp.engine.hubs import Hubs, sort_hubs
from hpclp.engine.selection import GAVE_UP, Pending, Reached, gather, select
from hpclp.engine.thrift import Thrift, paths_worth_a_try, reads_every_slot
from hpclp.engine.walk import (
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
        slots = len(space.every_slot.target)
        if slots and not goal.keep_ties and reads_every_slot(view, terms, goal.thrift, goal.keep, slots, position):
            size, read = _search_every_slot(view, terms, goal, space, position, out, filled), slots
        else:
            size, read = _search_listed(view, terms, goal, space, position, out, filled)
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
def _walk_all_but_hubs(
    view: Neighbourhood, terms: Terms, goal: Goal, space: Workspace, way: int, position: int
) -> tuple[int, int]:
    """Returns the length of the list of targets, and the number of hubs, which are then in order."""
    source, found, count = view.sources[position], u32(0), 0
    for arc in range(view.near.indptr[position], view.near.indptr[position + 1]):
        look_ahead(view, terms, arc)
        if len(space.scratch.sums) > goal.thrift.distant_slots:
            _load_coming_sums(view, terms, space.scratch, arc)
        if terms.degree[view.near.indices[u64(arc)]] < goal.thrift.hub_degree:
            found = spread(view, terms, space.scratch, way, source, arc, found)
        else:
            space.hubs.unsorted[count] = arc
            count += 1
    sort_hubs(view, terms, goal.greatest_value, space.hubs, source, count)
    return found, count


@inlined
def _search_every_slot(
    view: Neighbourhood, terms: Terms, goal: Goal, space: Workspace, position: int, out: Scored, base: int
) -> int:
    """Writes one source's candidates from `base` on, and returns their number. Nothing is skipped."""
    source, reached = view.sources[position], space.every_slot
    found, count = _walk_all_but_hubs(view, terms, goal, space, UNLISTED, position)
    for arc in space.hubs.arc[:count]:
        spread(view, terms, space.scratch, UNLISTED, source, arc, found)
    rows, nothing = (i64(source) + 1 if view.once else 0, len(reached.target)), Pending(space.hubs, 0, 0, 0)
    size = select(view, terms, goal.divisor, source, reached, rows, nothing, goal.floor, goal.keep, out, base)
    for row in range(u64(rows[0]), u64(rows[1])):
        reached.numerator[row] = 0.0
    return size


@inlined
def _search_listed(
    view: Neighbourhood, terms: Terms, goal: Goal, space: Workspace, position: int, out: Scored, base: int
) -> tuple[int, int]:
    """The same, with a try now and then to do without the remaining hubs. Also returns how many targets it reached."""
    scratch, hubs, reached, source = space.scratch, space.hubs, space.listed, view.sources[position]
    found, count = _walk_all_but_hubs(view, terms, goal, space, LISTED, position)
    bar, keep, hub, is_clear = goal.floor, goal.keep, 0, False
    next_try = hubs.paths[0]  # tries are spaced out, so that those that fail cost a fraction of the walk
    while True:
        worth_a_try = paths_worth_a_try(goal.thrift, goal.keep, found) < hubs.paths[hub] <= next_try
        unseen = _most_through(terms, goal, hubs, source, hub, count) if worth_a_try else 0
        if hub == count or (worth_a_try and (keep or unseen < bar)):
            listed, covered = i64(found), -1
            if hub < count and keep:
                listed, covered = _seed(view, scratch, source, hubs.arc[hub], listed, keep)
            if not is_clear:
                is_clear = hub == count
                gather(terms, scratch, reached, listed, is_clear)
            pending = Pending(hubs, hub, count, hubs.paths[hub] // goal.thrift.paths_per_lookup)
            size = select(view, terms, goal.divisor, source, reached, (0, listed), pending, bar, keep, out, base)
            if keep and size == keep:
                bar = out.key[base + size - 1]
                if goal.keep_ties:  # the last place is known, so now take all that reach it
                    keep = 0
                    continue
                # An unseen target might only tie, and only through this list, in which its name comes too late.
                comes_late = unseen == bar and out.target[base + size - 1] <= covered
                if comes_late and _most_through(terms, goal, hubs, source, hub + 1, count) < bar:
                    break
            if size != GAVE_UP and (hub == count or unseen < bar):
                break
            next_try = hubs.paths[hub] // 2
        found = spread(view, terms, scratch, LISTED, source, hubs.arc[hub], found)
        hub += 1
    if not is_clear:
        gather(terms, scratch, reached, found, True)
    return size, i64(found)


@inlined
def _most_through(terms: Terms, goal: Goal, hubs: Hubs, source: int, first: int, count: int) -> int:
    """The greatest tie key of a target that only the hubs from `first` on reach."""
    degree = float(terms.degree[source])
    return tie_key(ceiling(hubs.total[first], hubs.largest[first], count - first, degree, goal.divisor))


@inlined
def _load_coming_sums(view: Neighbourhood, terms: Terms, scratch: Scratch, arc: int) -> None:
    middle = view.near.indices[u64(min(arc + 3, len(view.near.indices) - 1))]
    stop = view.far.indptr[middle + u32(1)]
    for entry in range(u64(max(view.far.indptr[middle], stop - 128)), u64(stop)):
        prefetch(scratch.sums, view.far.indices[entry] * len(terms.central))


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

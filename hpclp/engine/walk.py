"""Superstep 3: the walk x–z–y that every sum over common neighbours shares.

A path adds a *term* to each of several *channels*, so one walk serves many indices. The sums of one source lie in the
rows of a scratch table, and `spread` knows three ways to choose a target's row.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import first_at_least, prefetch
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.base.vectors import BLOCK, add_run
from hpclp.graph.rows import Rows, entries_of, mark_row

INTER, INTRA = 0, 1
# A slot's row in the scratch table is 0 until it is reached. Row 1 swallows the paths to pairs that are left out.
IGNORED, FIRST_ROW = 1, 2
# The next free row, which keeps many channels in the cache. The slot's own row, which saves a load and a store where
# there are few. Or that row without a list of the targets, for a source that reaches so many that all will be read.
PACKED, LISTED, UNLISTED = range(3)


class Terms(NamedTuple):
    """What the path x–z–y adds to channel c.

    That is `weight[k(z), c] * factor[INTRA or INTER, c]`, times cc(z) if the channel is central. If the lists carry
    values, channel 0 also gets those of the path's two arcs.
    """

    degree: Array
    """Per slot."""
    label: Array
    """Per slot, or empty if no channel looks at communities."""
    centrality: Array
    weight: Array
    factor: Array
    central: tuple[bool, ...]
    """A tuple, so that the number of channels is known at compile time."""

    @classmethod
    def counting(cls, degree: Array) -> "Terms":
        """One channel, in which every path counts 1."""
        weight = np.ones((int(degree.max(initial=0)) + 1, 1))
        return cls(degree, np.empty(0, VERTEX), np.empty(0), weight, np.ones((2, 1)), (False,))


class Scratch(NamedTuple):
    row_of: Array
    target: Array
    sums: Array
    term: Array

    @classmethod
    def for_round(cls, slots: int, channels: int) -> "Scratch":
        rows = slots + BLOCK  # untouched pages cost nothing
        return cls(np.zeros(slots, VERTEX), np.zeros(rows, VERTEX), np.zeros((rows, channels)), np.zeros((2, channels)))


class Neighbourhood(NamedTuple):
    """A round, as the kernels see it."""

    sources: Array
    near: Rows
    far: Rows
    excluded: Rows
    once: bool
    """Whether a pair is reached only from its smaller end."""


class Sums(NamedTuple):
    """A batch of candidates before they are scored, a column each."""

    source: Array
    target: Array
    copies: Array
    numbers: Array
    """The two degrees, then the channels."""

    @classmethod
    def with_room(cls, size: int, channels: int) -> "Sums":
        return cls(
            np.empty(size, VERTEX), np.empty(size, VERTEX), np.empty(size, VERTEX), np.empty((2 + channels, size))
        )


@inlined
def weight_of(terms: Terms, middle: int, channel: int) -> float:
    weight = terms.weight[terms.degree[middle], channel]
    return weight * terms.centrality[terms.label[middle]] if terms.central[channel] else weight


@inlined
def set_terms(terms: Terms, middle: int, term: Array) -> None:
    """What a path through `middle` adds to each channel, in either case."""
    for channel in range(len(terms.central)):
        weight = weight_of(terms, middle, channel)
        term[INTER, channel] = weight * terms.factor[INTER, channel]
        term[INTRA, channel] = weight * terms.factor[INTRA, channel]


@inlined
def shared_label(terms: Terms, one: int, other: int) -> int:
    """The community of both, or -1."""
    return i64(terms.label[one]) if len(terms.label) and terms.label[one] == terms.label[other] else -1


@inlined
def mark_ignored(view: Neighbourhood, position: int, marks: Array, mark: float) -> None:
    """Marks the slots of a source, its neighbours and its excluded pairs."""
    marks[view.sources[position]] = mark
    mark_row(view.near, position, marks, mark)
    mark_row(view.excluded, position, marks, mark)


@inlined
def targets_of(view: Neighbourhood, source: int, middle: int) -> tuple[int, int]:
    """The part of a neighbour's list that the source has to walk."""
    start, stop = view.far.indptr[middle], view.far.indptr[middle + u32(1)]
    return (first_at_least(view.far.indices, start, stop, source + 1) if view.once else start), stop


@inlined
def reach(scratch: Scratch, target: int, found: int) -> tuple[int, int]:
    """A target's row, which is the next free one if it is new, and the number of rows then in use."""
    known = scratch.row_of[target]
    is_new = u32(known == 0)  # a branch on this could not be predicted
    row = u32(known | (found & u32(-np.int32(is_new))))
    scratch.row_of[target] = row
    scratch.target[found] = target
    return row, u32(found + is_new)


@inlined
def look_ahead(view: Neighbourhood, terms: Terms, arc: int) -> None:
    """Starts loading the lists of the coming arcs, which lie anywhere in memory."""
    last = len(view.near.indices) - 1
    later, sooner = view.near.indices[u64(min(arc + 16, last))], view.near.indices[u64(min(arc + 8, last))]
    prefetch(view.far.indptr, later)
    prefetch(terms.degree, later)
    prefetch(view.far.indices, view.far.indptr[sooner])
    prefetch(view.far.indices, view.far.indptr[sooner + u32(1)] - 1)


@inlined
def _locate(terms: Terms, scratch: Scratch, way: int, target: int, term: float, found: int) -> tuple[int, int]:
    """The cell of a target's first channel, which is about to get `term`, and the length of the list of targets."""
    width, row = u64(len(terms.central)), target
    if way == PACKED:
        row, found = reach(scratch, target, found)
    if way == LISTED:
        is_new = (scratch.sums.flat[row * width] == 0) & (term != 0)
        scratch.target[found] = target
        found = u32(found + u32(is_new))
    return row * width, found


@inlined
def _add(terms: Terms, scratch: Scratch, way: int, target: int, term: float, found: int) -> int:
    cell, found = _locate(terms, scratch, way, target, term, found)
    scratch.sums.flat[cell] += term
    return found


@inlined
def spread(view: Neighbourhood, terms: Terms, scratch: Scratch, way: int, source: int, arc: int, found: int) -> int:
    """Adds the paths that begin with one arc of the source. Returns the length of the list of targets.

    `way` is a constant wherever this is called, so that the loops are compiled for it.
    """
    far, term, width = view.far, scratch.term, u64(len(terms.central))
    middle = view.near.indices[u64(arc)]
    home = shared_label(terms, source, middle)
    if width == 1 and home < 0 and not len(far.values):  # the commonest case, with its term in a register
        only = weight_of(terms, middle, 0) * terms.factor[INTER, 0]
        if only != 0 and view.once:  # backwards, which needs no search for where to begin
            start, stop = far.indptr[middle], far.indptr[middle + u32(1)]
            while stop > start and far.indices[u64(stop - 1)] > source:
                stop -= 1
                found = _add(terms, scratch, way, far.indices[u64(stop)], only, found)
        elif only != 0:
            for entry in entries_of(far, middle):
                found = _add(terms, scratch, way, far.indices[entry], only, found)
        return found
    start, stop = targets_of(view, source, middle)
    entries = range(u64(start), u64(stop))
    if len(far.values):
        first_arc = view.near.values[u64(arc)]
        for entry in entries:
            found = _add(terms, scratch, way, far.indices[entry], first_arc + far.values[entry], found)
        return found
    set_terms(terms, middle, term)
    for entry in entries:
        side = u64(home >= 0 and terms.label[far.indices[entry]] == home)
        cell, found = _locate(terms, scratch, way, far.indices[entry], term[side, 0], found)
        add_run(scratch.sums, cell, term, side * width, terms.central)
    return found


@inlined
def clear(view: Neighbourhood, position: int, terms: Terms, scratch: Scratch, found: int) -> None:
    """Of packed rows."""
    mark_ignored(view, position, scratch.row_of, 0)
    for row in range(u64(FIRST_ROW), u64(found)):
        scratch.row_of[scratch.target[row]] = 0
    sums = scratch.sums.flat
    for cell in range(u64(found * len(terms.central))):
        sums[cell] = 0.0


@kernel
def walk_all(
    view: Neighbourhood, terms: Terms, scratch: Scratch, recent: Array, out: Sums, enough: int, start: int
) -> tuple[int, int]:
    """Fills `out` with every candidate of the sources from `start` on. Returns the next source and the count.

    Most targets are reached through one neighbour only, and many of those have the same degree. Targets with the same
    degree and sums score alike under every index, so they leave as one column with a count. `recent` remembers, per
    degree and side, the last such row and its column.
    """
    sums, channels = scratch.sums, len(terms.central)
    filled = u64(0)
    for position in range(start, len(view.sources)):
        if filled >= enough:
            return position, i64(filled)
        source, found = view.sources[position], u32(FIRST_ROW)
        mark_ignored(view, position, scratch.row_of, IGNORED)
        for arc in range(view.near.indptr[position], view.near.indptr[position + 1]):
            look_ahead(view, terms, arc)
            found = spread(view, terms, scratch, PACKED, source, arc, found)

        for row in range(u64(FIRST_ROW), u64(found)):
            target = scratch.target[row]
            degree = terms.degree[target]
            kind = u64(2 * degree + (shared_label(terms, source, target) >= 0))
            twin, alike = recent[kind, 1], recent[kind, 0] == position + 1
            for channel in range(channels):
                alike &= sums[row, channel] == sums[twin, channel]
            if alike:
                out.copies[recent[kind, 2]] += 1
                continue
            recent[kind, 0], recent[kind, 1], recent[kind, 2] = position + 1, row, filled
            out.source[filled], out.target[filled], out.copies[filled] = source, target, 1
            out.numbers[0, filled], out.numbers[1, filled] = terms.degree[source], degree
            for channel in range(channels):
                out.numbers[2 + channel, filled] = sums[row, channel]
            filled += u64(1)
        clear(view, position, terms, scratch, found)
    return len(view.sources), i64(filled)

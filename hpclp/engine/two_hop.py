"""Superstep 3 for sums over common neighbours: the walk x–z–y from a source, and the same sums for given pairs.

A path adds a *term* to each of several *channels*, so one walk serves many indices. This file finds every sum.
`pruning` builds on it to find only the best.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import first_at_least, prefetch
from hpclp.base.jit import i64, inlined, kernel, u32, u64
from hpclp.base.vectors import LINE, add_run
from hpclp.engine.accumulator import FIRST_ROW, IGNORED, Accumulator, clear_rows, row_for
from hpclp.engine.merging import IN_BATCH, Merger, merge
from hpclp.engine.query import UNNAMED, Candidates, Reducer
from hpclp.engine.walk import (
    Kernel,
    Neighbourhood,
    Sources,
    Walk,
    by_larger_end,
    in_degree_order,
    mark_ignored,
    prefetch_lists,
    targets_of,
)
from hpclp.graph.rows import Rows, entries_of, mark_row

# A common neighbour is intra if it is in one community with both ends, and inter otherwise.
INTER, INTRA = 0, 1
# Where `spread` adds up a target's sums:
#   PACKED    in the accumulator's next free row, which keeps many channels in the cache.
#   LISTED    in the row of its slot, which saves a load and a store where there are few channels.
#   UNLISTED  the same, without listing the targets, for a source that reaches so many that all slots will be read.
PACKED, LISTED, UNLISTED = range(3)
_LONGEST_BATCH = 2**18
# A packed row has the degrees of the two ends before its channels.
_DEGREES = 2


class Channels(NamedTuple):
    """What the path x–z–y adds to channel c.

    That is `weight[k(z), c] * factor[INTRA or INTER, c]`, times the centrality of z's community if the channel is
    `central`, times the weights of the path's two edges if the lists have any.
    """

    weight: Array
    """Unused where the vertices have a column `weight`, which is then each one's own row of this table."""
    factor: Array
    central: tuple[bool, ...]
    """A tuple, so that the number of channels is known at compile time."""
    centrality: Array = np.empty(0)
    adds_weights: bool = False
    """Whether the weights of the two edges are added, and not multiplied. That needs one channel and no labels."""
    normalised: int = 0
    """How many of the first channels go into formulas of the degrees. The central ones among them come last."""

    @classmethod
    def counting(cls, largest_degree: int) -> "Channels":
        """One channel, in which every path counts 1."""
        return cls(np.ones((largest_degree + 1, 1)), np.ones((2, 1)), (False,))


class Paths(NamedTuple):
    """All that a kernel needs for the terms of a round: the `Channels`, and a row or an item for each slot."""

    weight: Array
    factor: Array
    central: tuple[bool, ...]
    centrality: Array
    adds_weights: bool
    normalised: int
    has_weight_per_slot: bool
    degree: Array
    label: Array
    """Empty if no channel looks at communities."""
    source_degree: Array
    target_degree: Array
    """What a formula takes for k(x) and k(y), with directions or weights. They are empty where that is `degree`."""
    lists: Rows
    weights: Array
    """The lists of the last hop, or for given pairs those of the first. Their weights are empty if they have none."""


class PairSums(NamedTuple):
    """The sums of a batch, with a column for each pair."""

    source_degree: Array
    target_degree: Array
    channels: Array

    @property
    def scored(self) -> range:
        return range(len(self.channels))


class MergedSums(NamedTuple):
    """Like `PairSums`, but a column stands for all the pairs that are alike in what some of the indices read."""

    source_degree: Array
    target_degree: Array
    channels: dict[int, Array]
    scored: range
    """The channels of those indices."""


@dataclass(frozen=True, eq=False)
class TwoHopWalk(Walk):
    """Its `scores` take `PairSums` or `MergedSums`."""

    channels: Channels

    def kernel(self, sources: Sources, around: Neighbourhood, reducer: Reducer, batch_bytes: int) -> Kernel:
        """Pairs that agree in all that an index reads score alike, so it gets them as one column with a count.

        The fewer columns an index reads, the more pairs agree. So the indices form three groups, each with a merger:

            sums     those that are just a sum, such as `ra`, and read no degree
            central  formulas of the degrees and a sum with centralities, such as `jaccard-cc`
            whole    formulas of the degrees and a whole number, such as `jaccard`, fed by `central`
        """
        paths, width, normalised = self.paths(around, "last"), len(self.channels.central), self.channels.normalised
        plain = self.channels.central[:normalised].count(False)
        # A long batch makes the most of the reducers' tables while they are cached, but fresh memory costs time too.
        worthwhile = min(_LONGEST_BATCH, 256 * math.isqrt(len(sources.first_hop.indices)))
        enough = min(worthwhile, batch_bytes // (32 * (8 + width))) + 1
        scored = range(normalised, width), range(plain, normalised), range(plain)
        read = range(_DEGREES + normalised, _DEGREES + width), range(_DEGREES + normalised), range(_DEGREES + plain)
        sums, central, whole = (
            Merger.by(columns if channels else range(0), enough + around.size)
            for columns, channels in zip(read, scored, strict=True)
        )
        none = Merger.by(range(0), 0)
        chains = (sums, none), ((central, whole) if scored[1] else (whole, none))
        sources = in_degree_order(sources) if normalised else sources
        accumulator, ready = Accumulator.for_slots(around.size, _DEGREES + width), []

        def hand_over(group: int, merger: Merger, coarser: Merger) -> None:
            if scored[group]:
                columns, repeats = merger.take(coarser)
                cells = dict(zip(read[group], columns, strict=True))
                channels = {column - _DEGREES: cells[column] for column in cells if column >= _DEGREES}
                batch = MergedSums(cells.get(0, columns[0]), cells.get(1, columns[0]), channels, scored[group])
                ready.append((UNNAMED._replace(counts=repeats), batch))

        reached = 0

        def walk(start: int, _threshold: int) -> tuple[int, Candidates, MergedSums]:
            nonlocal reached
            if not ready:
                reached = _walk_all(sources, paths, accumulator, chains, enough, start)
                hand_over(0, sums, none)
                hand_over(1, central, whole)
                hand_over(2, whole, none)
            candidates, batch = ready.pop()
            return start if ready else reached, candidates, batch  # it moves on once every group has had its batch

        return walk

    def pair_sums(self, pairs: Array, around: Neighbourhood) -> PairSums:
        paths, back = self.paths(around, "first"), around.lists["back"]
        by_source, targets = by_larger_end(pairs, paths.degree, may_swap=back is around.lists["first"])
        sums = PairSums(np.empty(len(pairs)), np.empty(len(pairs)), np.empty((len(paths.central), len(pairs))))
        _find_degrees(pairs, paths, sums)
        is_plain = not len(paths.label) + len(paths.weights) and len(paths.central) == 1
        only_counts = bool(is_plain and (paths.weight[2:] == 1).all())
        marks, hits, term = (
            np.zeros(around.size, np.uint8),
            np.empty(around.size + 1, np.int64),
            np.empty(paths.factor.shape),
        )
        _intersect(
            by_source, targets, paths, back.rows, back.column("weight"), only_counts, marks, hits, term, sums.channels
        )
        return sums

    def paths(self, around: Neighbourhood, hop: str) -> Paths:
        vertices, nothing, lists = around.vertices, np.empty(0), around.lists[hop]
        return Paths(
            *self.channels._replace(weight=vertices.get("weight", self.channels.weight)),
            has_weight_per_slot="weight" in vertices,
            degree=vertices["degree"],
            label=vertices.get("label", np.empty(0, VERTEX)),
            source_degree=vertices.get("source_degree", nothing),
            target_degree=vertices.get("target_degree", nothing),
            lists=lists.rows,
            weights=lists.column("weight"),
        )


@inlined
def weight_of(paths: Paths, middle: int, channel: int) -> float:
    weight = paths.weight[middle if paths.has_weight_per_slot else paths.degree[middle], channel]
    return weight * paths.centrality[paths.label[middle]] if paths.central[channel] else weight


@inlined
def degree_in_formula(paths: Paths, degrees: Array, slot: int) -> float:
    return degrees[slot] if len(degrees) else float(paths.degree[slot])


@inlined
def shared_label(paths: Paths, one: int, other: int) -> int:
    """The community of both, or -1."""
    return i64(paths.label[one]) if len(paths.label) and paths.label[one] == paths.label[other] else -1


@inlined
def with_edge_weights(paths: Paths, term: float, first: float, last: float) -> float:
    """The term of a path whose edges have these weights."""
    return term * (first + last) if paths.adds_weights else term * first * last


@inlined
def _set_terms(paths: Paths, middle: int, first_weight: float, term: Array) -> None:
    """What a path through `middle` adds to each channel, in either case."""
    for channel in range(len(paths.central)):
        weight = weight_of(paths, middle, channel)
        term[INTER, channel] = weight * paths.factor[INTER, channel] * first_weight
        term[INTRA, channel] = weight * paths.factor[INTRA, channel] * first_weight


@inlined
def prefetch_paths(sources: Sources, paths: Paths, arc: int) -> None:
    """Starts loading the lists that the coming arcs lead to, and what their terms are made of."""
    later, sooner = prefetch_lists(sources, paths.lists, arc)
    prefetch(paths.degree, later)
    if len(paths.weights):
        prefetch(paths.weight, later)
        for line in range(4):
            prefetch(paths.weights, paths.lists.indptr[sooner + u32(1)] - 1 - LINE * line)


@inlined
def _locate(paths: Paths, accumulator: Accumulator, way: int, target: int, term: float, found: int) -> tuple[int, int]:
    """The cell of a target's first channel, which is about to get `term`, and the length of the list of targets."""
    width, row = u64(len(paths.central)), target
    if way == PACKED:
        row, found = row_for(accumulator, target, found)
        return row * (width + u64(_DEGREES)) + u64(_DEGREES), found
    if way == LISTED:
        is_new = (accumulator.sums.flat[row * width] == 0) & (term != 0)
        accumulator.target[found] = target
        found = u32(found + u32(is_new))
    return row * width, found


@inlined
def _add(paths: Paths, accumulator: Accumulator, way: int, target: int, term: float, found: int) -> int:
    cell, found = _locate(paths, accumulator, way, target, term, found)
    accumulator.sums.flat[cell] += term
    return found


@inlined
def spread(
    sources: Sources, paths: Paths, accumulator: Accumulator, way: int, position: int, arc: int, found: int
) -> int:
    """Adds the paths that begin with one arc of a source. Returns the length of the list of targets.

    `way` is a constant wherever this is called, so that the loops are compiled for it.
    """
    lists, width, first_target = paths.lists, u64(len(paths.central)), sources.first_target[position]
    middle, is_weighted = sources.first_hop.indices[u64(arc)], len(paths.weights) > 0
    home = shared_label(paths, sources.slots[position], middle)
    if width == 1 and home < 0:  # the commonest case, with its term in a register
        term = weight_of(paths, middle, 0) * paths.factor[INTER, 0]
        start, stop = lists.indptr[middle], lists.indptr[middle + u32(1)]
        if term == 0:
            return found
        if is_weighted:
            first = sources.first_weights[u64(arc)]
            scale, shift = (term, first) if paths.adds_weights else (term * first, 0.0)  # as `with_edge_weights` rounds
            while stop > start and lists.indices[u64(stop - 1)] >= first_target:
                stop -= 1
                weighted = scale * (shift + paths.weights[u64(stop)])
                found = _add(paths, accumulator, way, lists.indices[u64(stop)], weighted, found)
        elif first_target:  # backwards, which needs no search for where to begin
            while stop > start and lists.indices[u64(stop - 1)] >= first_target:
                stop -= 1
                found = _add(paths, accumulator, way, lists.indices[u64(stop)], term, found)
        else:
            for entry in range(u64(start), u64(stop)):
                found = _add(paths, accumulator, way, lists.indices[entry], term, found)
        return found
    terms = accumulator.terms
    _set_terms(paths, middle, sources.first_weights[u64(arc)] if is_weighted else 1.0, terms)
    start, stop = targets_of(lists, middle, first_target)
    for entry in range(u64(start), u64(stop)):
        side = u64(home >= 0 and paths.label[lists.indices[entry]] == home)
        last_weight = paths.weights[entry] if is_weighted else 1.0
        cell, found = _locate(paths, accumulator, way, lists.indices[entry], terms[side, 0] * last_weight, found)
        add_run(accumulator.sums, cell, terms, side * u64(terms.shape[1]), last_weight, paths.central)
    return found


@kernel
def _walk_all(
    sources: Sources,
    paths: Paths,
    accumulator: Accumulator,
    chains: tuple[tuple[Merger, Merger], ...],
    enough: int,
    start: int,
) -> int:
    """Merges every candidate of the sources from `start` on, until there are enough. Returns the next source."""
    rows, width, effort = accumulator.sums, _DEGREES + len(paths.central), 0
    for position in range(start, len(sources.slots)):
        if max(chains[0][0].filled[IN_BATCH], chains[1][0].filled[IN_BATCH]) >= enough or effort >= 256 * enough:
            return position
        found = u32(FIRST_ROW)
        mark_ignored(sources, position, accumulator.row_of, IGNORED)
        for arc in range(sources.first_hop.indptr[position], sources.first_hop.indptr[position + 1]):
            prefetch_paths(sources, paths, arc)
            found = spread(sources, paths, accumulator, PACKED, position, arc, found)
        source_degree = degree_in_formula(paths, paths.source_degree, sources.slots[position])
        for row in range(u64(FIRST_ROW), u64(found if paths.normalised else 0)):
            rows[row, 0] = source_degree
            rows[row, 1] = degree_in_formula(paths, paths.target_degree, accumulator.target[row])
        for merger, coarser in chains:
            merge(merger, coarser, rows, i64(FIRST_ROW), i64(found))
        mark_ignored(sources, position, accumulator.row_of, 0)
        clear_rows(accumulator, found, width)
        effort += found
    return len(sources.slots)


@kernel
def _find_degrees(pairs: Array, paths: Paths, sums: PairSums) -> None:
    """Without a neighbour every sum is 0, so any degree that keeps a formula from 0/0 will do."""
    for pair in range(len(pairs)):
        sums.source_degree[pair] = degree_in_formula(paths, paths.source_degree, pairs[pair, 0]) or 1.0
        sums.target_degree[pair] = degree_in_formula(paths, paths.target_degree, pairs[pair, 1]) or 1.0


@inlined
def _prefetch_pairs(order: Array, turn: int, targets: Array, back: Rows, sums: Array) -> None:
    """Starts the chain of loads that leads to the lists of the coming pairs."""
    last = len(order) - 1
    prefetch(targets, order[u64(min(turn + 24, last))])
    prefetch(back.indptr, targets[order[u64(min(turn + 16, last))]])
    soon = order[u64(min(turn + 8, last))]
    prefetch(back.indices, back.indptr[targets[soon]])
    prefetch(sums, soon)


@kernel
def _intersect(
    by_source: Rows,
    targets: Array,
    paths: Paths,
    back: Rows,
    back_weights: Array,
    only_counts: bool,
    marks: Array,
    hits: Array,
    terms: Array,
    sums: Array,
) -> None:
    """Marks the list of a source once for all its pairs, and looks for the marks in the list of each target."""
    first = paths.lists
    for source in range(len(by_source.indptr) - 1):
        if by_source.indptr[source] == by_source.indptr[source + 1]:
            continue
        mark_row(first, source, marks, 1)
        for turn in range(by_source.indptr[source], by_source.indptr[source + 1]):
            _prefetch_pairs(by_source.indices, turn, targets, back, sums)
            pair = by_source.indices[u64(turn)]
            target, count = targets[pair], u64(0)
            if only_counts:
                for entry in entries_of(back, target):
                    count += u64(marks[back.indices[entry]])
                sums[0, pair] = count
                continue
            for entry in entries_of(back, target):
                hits[count] = entry
                count += u64(marks[back.indices[entry]])
            for channel in range(len(paths.central)):
                sums[channel, pair] = 0.0
            home = shared_label(paths, source, target)
            for hit in hits[:count]:
                middle = back.indices[u64(hit)]
                _set_terms(paths, middle, 1.0, terms)
                side = INTRA if home >= 0 and paths.label[middle] == home else INTER
                if len(back_weights):
                    arc = first_at_least(first.indices, first.indptr[source], first.indptr[source + 1], middle)
                    for channel in range(len(paths.central)):
                        term = terms[side, channel]
                        terms[side, channel] = with_edge_weights(paths, term, paths.weights[arc], back_weights[hit])
                for channel in range(len(paths.central)):
                    sums[channel, pair] += terms[side, channel]
        mark_row(first, source, marks, 0)

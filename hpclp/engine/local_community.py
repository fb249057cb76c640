"""Superstep 3 for sums over a pair's *local community*: its common neighbours Λ, and the edges among them.

Each vertex has two values, in the columns `a` and `b`. An edge within Λ is counted once, from its end of higher
degree. All kernels add in the same order.

Where only the best candidates matter, the edges are counted for few of them. Taking Λ to be a clique gives an upper
bound on a score, and that needs only the paths of two hops.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import call_address, count_bits, lowest_bit, prefetch
from hpclp.base.jit import address_of, i64, inlined, kernel, u32, u64
from hpclp.base.ties import score_below, tie_key
from hpclp.base.vectors import BLOCK, above, add_run, first_bits
from hpclp.engine.accumulator import FIRST_ROW, IGNORED, Accumulator, clear_rows, row_for
from hpclp.engine.best_k import Scored, Targets, Wanted, key_reached_by, last_place, select
from hpclp.engine.query import Candidates, Goal, Reducer
from hpclp.engine.walk import (
    BATCH,
    Kernel,
    Neighbourhood,
    Scores,
    Sources,
    Walk,
    by_larger_end,
    mark_ignored,
    prefetch_lists,
    targets_of,
)
from hpclp.graph.rows import ENTRIES_PER_LOOKUP, Rows, entries_of, has_entry, length_of, mark_row

_CHANNELS = 3
_ROUNDING = 1 + 1e-9
_NOT_LISTED = -1
_MASK_BITS = 53  # that a float holds exactly


class _Work(NamedTuple):
    """The work space of the search for the best."""

    accumulator: Accumulator
    bounded: Targets
    exact: Targets
    place: Array
    """For each slot, 1 more than its place among the source's neighbours that count, or 0."""
    is_common: Array
    common: Array
    spans: Array
    lesser: Array
    """For each place, a span of `lesser`, once it is needed: that neighbour's lesser neighbours among the source's."""
    edge_terms: Array
    """What each item of `lesser` adds."""


@dataclass(frozen=True, eq=False)
class LocalCommunityWalk(Walk):
    """A vertex whose `middle` list is empty counts as no common neighbour."""

    formula: Callable[..., Any]
    """A kernel from four sums to the score of a pair x, y. The sums are

        size     |Λ|
        members  Σ a(z) over Λ
        links    Σ a(z)·b(v) over the linked z and v in Λ, in both orders
        ends     b(x) + b(y)
    """

    pair_hops = 2
    onward = ("middle", "last", "back")

    def kernel(self, sources: Sources, around: Neighbourhood, reducer: Reducer, batch_bytes: int) -> Kernel:
        links, last, a, b = around.lists["middle"].rows, around.lists["last"].rows, *_values(around)
        if reducer.goal is not Goal.EVERY_SCORE and around.has_every_list and 6 * len(links.indices) <= batch_bytes:
            return self._kernel_for_best(sources, around, reducer)
        accumulator, marks = Accumulator.for_slots(around.size, _CHANNELS), np.zeros((2, around.size), bool)
        ends, sums = np.empty((2, BATCH + around.size), VERTEX), np.empty((_CHANNELS, BATCH + around.size))

        def walk(start: int, _threshold: int) -> tuple[int, Candidates, Scores]:
            stop, filled = _walk(sources, links, last, a, b, accumulator, marks, ends, sums, BATCH, start)
            found = Candidates(ends[0, :filled], ends[1, :filled])
            return stop, found, self._scores(sums[:, :filled], b[found.sources] + b[found.targets])

        return walk

    def _kernel_for_best(self, sources: Sources, around: Neighbourhood, reducer: Reducer) -> Kernel:
        slots, lists = around.size, tuple(around.lists[name].rows for name in self.onward)
        marks = np.zeros(slots, VERTEX), np.zeros(slots, bool), np.empty(slots + 1, VERTEX)
        edges = len(lists[0].indices) // 2 + 1
        inner = np.empty((slots, 2), np.int64), np.empty(edges, VERTEX), np.empty(edges)
        work = _Work(Accumulator.for_slots(slots, 4), Targets.of_size(slots), Targets.of_size(slots), *marks, *inner)
        a, b = _values(around)
        values, out = (a, b, float(b.max(initial=0)), address_of(self.formula, 4)), Scored.of_size(BATCH + slots)
        enough = BATCH if reducer.per_source else BATCH // 8  # short batches let the threshold rise

        def walk(start: int, threshold: int) -> tuple[int, Candidates, Scores]:
            wanted = Wanted.by(reducer, threshold, slots)
            stop, filled = _walk_best(sources, lists, values, work, wanted, out, enough, start)
            return stop, Candidates(out.source[:filled], out.target[:filled], are_best=True), Scores(out.score[:filled])

        return walk

    def pair_sums(self, pairs: Array, around: Neighbourhood) -> Scores:
        rows, links, (a, b) = around.lists["first"].rows, around.lists["middle"].rows, _values(around)
        by_source, targets = by_larger_end(pairs, around.vertices["degree"], may_swap=True)
        marks, common = np.zeros((2, around.size), bool), np.empty(around.size, VERTEX)
        sums = np.empty((_CHANNELS, len(pairs)))
        _sum_for_pairs(by_source, targets, rows, links, a, b, marks, common, sums)
        return self._scores(sums, b[pairs[:, 0]] + b[pairs[:, 1]])

    def _scores(self, sums: Array, ends: Array) -> Scores:
        return Scores(self.formula.py_func(*sums, ends))  # type: ignore[attr-defined]


def _values(around: Neighbourhood) -> tuple[Array, Array]:
    return around.vertices["a"], around.vertices["b"]


@inlined
def _is_lesser(rows: Rows, one: int, other: int) -> bool:
    length, other_length = length_of(rows, one), length_of(rows, other)
    return length < other_length or (length == other_length and one < other)


@inlined
def _edge_term(a: Array, b: Array, one: int, other: int) -> float:
    return a[one] * b[other] + a[other] * b[one]


@kernel
def _walk(
    sources: Sources,
    links: Rows,
    last: Rows,
    a: Array,
    b: Array,
    accumulator: Accumulator,
    marks: Array,
    ends: Array,
    out: Array,
    enough: int,
    start: int,
) -> tuple[int, int]:
    """Fills `ends` and `out` with the candidates of the sources from `start` on.

    Returns the next source and the count.
    """
    sums, by_source, by_middle, filled = accumulator.sums, marks[0], marks[1], u64(0)
    for position in range(start, len(sources.slots)):
        if filled >= enough:
            return position, i64(filled)
        first_target, found = sources.first_target[position], u32(FIRST_ROW)
        mark_ignored(sources, position, accumulator.row_of, IGNORED)
        mark_row(sources.first_hop, position, by_source, True)
        for arc in entries_of(sources.first_hop, position):
            middle = sources.first_hop.indices[arc]
            first, stop = targets_of(last, middle, first_target)
            for entry in range(u64(first), u64(stop)):
                row, found = row_for(accumulator, last.indices[entry], found)
                sums[row, 0] += 1.0
                sums[row, 1] += a[middle]
            mark_row(last, middle, by_middle, True)
            for link in entries_of(links, middle):
                other = links.indices[link]
                if by_source[other] and _is_lesser(links, other, middle):
                    term = _edge_term(a, b, middle, other)
                    first, stop = targets_of(last, other, first_target)
                    for entry in range(u64(first), u64(stop)):
                        target = last.indices[entry]
                        sums[accumulator.row_of[target], 2] += term * by_middle[target]  # no branch to mispredict
            mark_row(last, middle, by_middle, False)
        for row in range(u64(FIRST_ROW), u64(found)):
            ends[0, filled], ends[1, filled] = sources.slots[position], accumulator.target[row]
            for channel in range(_CHANNELS):
                out[channel, filled] = sums[row, channel]
            filled += u64(1)
        mark_row(sources.first_hop, position, by_source, False)
        mark_ignored(sources, position, accumulator.row_of, 0)
        clear_rows(accumulator, found, _CHANNELS)
    return len(sources.slots), i64(filled)


@kernel
def _walk_best(
    sources: Sources,
    lists: tuple[Rows, ...],
    values: tuple[Array, Array, float, int],
    work: _Work,
    wanted: Wanted,
    out: Scored,
    enough: int,
    start: int,
) -> tuple[int, int]:
    """Fills `out` with the wanted candidates of the sources from `start` on. Returns the next source and the count."""
    (links, last, back), (a, b, _, formula) = lists, values
    first, sums, bounded, exact, filled = sources.first_hop, work.accumulator.sums, work.bounded, work.exact, 0
    for position in range(start, len(sources.slots)):
        if filled >= enough:
            return position, filled
        source, degree = sources.slots[position], length_of(first, position)
        fewest = _fewest_common(sources, last, values, position, wanted.threshold)
        if fewest > degree:
            continue

        has_masks, count = degree <= _MASK_BITS, 0
        found = _sum_common(sources, last, a, b, work.accumulator, position, has_masks)
        for row in range(u64(FIRST_ROW), u64(found)):
            prefetch(b, work.accumulator.target[row])
            bounded.slots[u64(count)] = row
            count += _size_of(sums[row, 0], has_masks) >= fewest
        for item in range(u64(count)):
            row = bounded.slots[item]
            target, size, members = work.accumulator.target[row], _size_of(sums[row, 0], has_masks), sums[row, 1]
            clique = (_ROUNDING * members * sums[row, 2] - sums[row, 3]) * (size > 1)
            bounded.scores[item] = call_address(formula, (size, members, clique, b[source] + b[target]))
        for place in range(degree):
            middle = first.indices[first.indptr[position] + place]
            work.place[middle], work.spans[place, 0] = (place + 1) * (length_of(links, middle) > 0), _NOT_LISTED

        # The targets are scored in waves of falling bounds, since each wave raises the threshold for the next.
        least, scored, listed = max(wanted.threshold, key_reached_by(bounded, count, wanted.keep)), 0, 0
        while True:
            for block in range(0, count, BLOCK):
                hopeful = first_bits(count - block) & above(bounded.scores, block, score_below(least))
                while hopeful:
                    item, hopeful = u64(block) + lowest_bit(hopeful), hopeful & (hopeful - u64(1))
                    row, score = u64(bounded.slots[item]), bounded.scores[item]
                    target, size = work.accumulator.target[row], _size_of(sums[row, 0], has_masks)
                    if size > 1:
                        _list_common(first, position, u64(sums[row, 0]) if has_masks else u64(0), back, target, work)
                        linked, listed = _sum_links(links, a, b, work, work.common[: i64(size)], listed)
                        score = call_address(formula, (size, sums[row, 1], linked, b[source] + b[target]))
                    exact.slots[scored], exact.scores[scored], bounded.scores[item] = target, score, 0.0
                    scored += 1
            kept = select(exact, scored, wanted, out, filled)
            threshold = last_place(wanted, out, filled, kept)
            if threshold >= least:
                break
            least = max(threshold, tie_key(score_below(least) / 2)) if kept >= wanted.keep else threshold

        for column in range(u64(filled), u64(filled + kept)):
            out.source[column] = source
        filled += kept
        mark_row(first, position, work.place, 0)
        clear_rows(work.accumulator, found, 4)
    return len(sources.slots), filled


@inlined
def _fewest_common(
    sources: Sources, last: Rows, values: tuple[Array, Array, float, int], position: int, threshold: int
) -> int:
    """How many common neighbours a target needs to reach the threshold. If none can, that is more than the degree."""
    first, (a, b, greatest_b, formula) = sources.first_hop, values
    all_a = all_b = most_a = most_b = 0.0
    for arc in range(first.indptr[position], first.indptr[position + 1]):
        later, middle = prefetch_lists(sources, last, arc)[0], first.indices[u64(arc)]
        prefetch(a, later)
        prefetch(b, later)
        all_a, most_a = all_a + a[middle], max(most_a, a[middle])
        all_b, most_b = all_b + b[middle], max(most_b, b[middle])
    ends, size = b[sources.slots[position]] + greatest_b, 1
    while size <= length_of(first, position):
        members = min(size * most_a, all_a)
        clique = members * min((size - 1) * most_b, all_b)
        if tie_key(_ROUNDING * call_address(formula, (float(size), members, clique, ends))) >= threshold:
            break
        size += 1
    return size


@inlined
def _size_of(common: float, is_mask: bool) -> float:
    return float(count_bits(u64(i64(common)))) if is_mask else common


@inlined
def _sum_common(
    sources: Sources, last: Rows, a: Array, b: Array, accumulator: Accumulator, position: int, has_masks: bool
) -> int:
    """Sums 1, a, b and a·b over the common neighbours of a source with each target. Returns the rows in use.

    If it `has_masks`, the i-th neighbour adds 2ⁱ instead of 1, so that the first sum also says which are common.
    """
    terms, found, bit = accumulator.terms, u32(FIRST_ROW), 1.0
    mark_ignored(sources, position, accumulator.row_of, IGNORED)
    for arc in entries_of(sources.first_hop, position):
        middle = sources.first_hop.indices[arc]
        terms[0, 0], terms[0, 1], terms[0, 2], terms[0, 3] = bit, a[middle], b[middle], a[middle] * b[middle]
        bit *= 1 + has_masks
        first, stop = targets_of(last, middle, sources.first_target[position])
        for entry in range(u64(first), u64(stop)):
            row, found = row_for(accumulator, last.indices[entry], found)
            add_run(accumulator.sums, 4 * row, terms, 0, 1.0, (0, 0, 0, 0))
    mark_ignored(sources, position, accumulator.row_of, 0)
    return found


@inlined
def _list_common(first: Rows, position: int, mask: int, back: Rows, target: int, work: _Work) -> None:
    """Lists the common neighbours in `common`: from their mask, or if that is 0 from the target's list."""
    count = u64(0)
    if not mask:
        for entry in entries_of(back, target):
            work.common[count] = back.indices[entry]
            count += u64(work.place[back.indices[entry]] != 0)
    while mask:
        work.common[count] = first.indices[u64(first.indptr[position]) + lowest_bit(mask)]
        count, mask = count + u64(1), mask & (mask - u64(1))


@inlined
def _sum_links(links: Rows, a: Array, b: Array, work: _Work, common: Array, listed: int) -> tuple[float, int]:
    """The sum over the edges among these common neighbours, and the length of `lesser`."""
    linked = 0.0
    for middle in common:
        work.is_common[middle] = True
    for middle in common:
        place = u64(work.place[middle]) - u64(1)
        if work.spans[place, 0] == _NOT_LISTED:
            work.spans[place, 0] = listed
            for entry in entries_of(links, middle):
                other = links.indices[entry]
                if work.place[other] and _is_lesser(links, other, middle):
                    work.lesser[listed], work.edge_terms[listed] = other, _edge_term(a, b, middle, other)
                    listed += 1
            work.spans[place, 1] = listed
        for edge in range(u64(work.spans[place, 0]), u64(work.spans[place, 1])):
            linked += work.edge_terms[edge] * work.is_common[work.lesser[edge]]  # no branch to mispredict
    for middle in common:
        work.is_common[middle] = False
    return linked, listed


@kernel
def _sum_for_pairs(
    by_source: Rows,
    targets: Array,
    rows: Rows,
    links: Rows,
    a: Array,
    b: Array,
    marks: Array,
    common: Array,
    sums: Array,
) -> None:
    is_neighbour, is_common = marks[0], marks[1]
    for source in range(len(by_source.indptr) - 1):
        if not length_of(by_source, source):
            continue
        mark_row(rows, source, is_neighbour, True)
        for turn in entries_of(by_source, source):
            pair, count, members, linked = by_source.indices[turn], 0, 0.0, 0.0
            for entry in entries_of(rows, targets[pair]):
                middle = rows.indices[entry]
                if is_neighbour[middle] and length_of(links, middle):
                    common[count], is_common[middle] = middle, True
                    count, members = count + 1, members + a[middle]
            for middle in common[:count]:
                if length_of(links, middle) <= ENTRIES_PER_LOOKUP * count:
                    for entry in entries_of(links, middle):
                        other = links.indices[entry]
                        if is_common[other] and _is_lesser(links, other, middle):
                            linked += _edge_term(a, b, middle, other)
                    continue
                for other in common[:count]:
                    if _is_lesser(links, other, middle) and has_entry(links, other, middle):
                        linked += _edge_term(a, b, middle, other)
            for middle in common[:count]:
                is_common[middle] = False
            sums[0, pair], sums[1, pair], sums[2, pair] = count, members, linked
        mark_row(rows, source, is_neighbour, False)

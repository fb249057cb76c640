"""The two-hop walk of one index when only the best candidates matter. It finds the same links as the full walk.

A candidate must reach a *threshold*: the K-th best score so far, of the graph or of its own source. No term is
negative, so adding up the greatest term that each neighbour z can bring gives an *upper bound* on a score. Whatever has
a bound under the threshold is skipped:

1. A vertex. No pair scores more than the bound over all the neighbours of either end, so `search_above_threshold` drops
   such vertices from the lists before the walk. It first estimates the final threshold from a sample of the sources.
2. The list of a hub. A source walks its other neighbours first, and then its hubs from small to large, by powers of
   two. Once the bound over the remaining hubs is under the threshold, no target that has not been seen can reach it.
3. A target that has been seen. Its sum is finished by a binary search in each remaining hub's list, and is dropped as
   soon as that sum plus the bound over the rest is under the threshold.

Terms are added in an order that depends on degrees alone, so a score is the same to the last bit whatever is skipped.
The full walk adds hubs in the order of their names, which can change the last bit, but not what counts as a tie.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import bit_length, call_address, first_at_least, lowest_bit
from hpclp.base.jit import address_of, i64, inlined, kernel, u32, u64
from hpclp.base.ties import score_below, tie_key
from hpclp.base.vectors import BLOCK, above, first_bits
from hpclp.engine.accumulator import Accumulator
from hpclp.engine.best_k import Scored, Wanted, beats, is_time_to_cut, keep_best, put, score_reached_by
from hpclp.engine.query import Candidates, Query, Reducer
from hpclp.engine.reducers import Top
from hpclp.engine.rounds import Round
from hpclp.engine.supersteps import exchange_labels_and_degrees, search
from hpclp.engine.two_hop import (
    INTER,
    INTRA,
    LISTED,
    UNLISTED,
    Paths,
    TwoHopWalk,
    degree_in_formula,
    prefetch_paths,
    shared_label,
    spread,
    weight_of,
    with_edge_weights,
)
from hpclp.engine.walk import BATCH, Kernel, Neighbourhood, Sources, in_cache_order, mark_ignored, targets_of
from hpclp.graph.rows import Rows, entries_of, length_of, look_up
from hpclp.mpi.memory import Budget

# One source in this many is searched to estimate the threshold.
_SAMPLED = 32
# With fewer two-hop paths than this for each edge, bounding the vertices costs more than it saves.
_LEAST_PATHS_PER_EDGE = 16
_GAVE_UP, _NO_PATH, _NO_VERTEX = -1, -1.0, 2**32 - 1


class Costs(NamedTuple):
    """When a short cut is worth a try. A walked path costs under a nanosecond. None of these changes a ranking."""

    hub_degree: int = 512
    """A shorter list is cheaper to walk than to bound. Hubs are added last, so this shows in a score's last bit."""
    paths_per_target: int = 16
    """How many paths must lie ahead for each target seen. It is eight times that while the threshold is not known."""
    paths_per_lookup: int = 48
    """What a binary search in a hub's list costs."""
    slots_per_path: int = 3
    """With no more slots than this for each path, reading them all is cheaper than listing the targets."""
    cached_slots: int = 2**17
    """The sums of this many slots stay in the cache."""
    paths_to_reorder: int = 3 * 10**8
    """Beyond `cached_slots`, this many paths repay taking the sources in an order that suits the cache.

    On a graph with shuffled names, that gained nothing at 2.4 million edges, and a quarter of the time at 12 million.
    """


COSTS = Costs()


class _Bounds(NamedTuple):
    formula: int
    """The address of the index's formula, or 0 if the score is just the last channel."""
    greatest_weight: Array
    """For each slot, of any edge at it. It is empty if the lists have no weights."""
    hold: bool
    """Whether there are upper bounds at all. With weights, a formula's degrees are sums of squares and give none."""


class _Hubs(NamedTuple):
    """The arcs from a source to its hubs, from small to large, and what the hubs from each position on can add."""

    unsorted: Array
    arc: Array
    total: Array
    largest: Array
    paths: Array


class _Targets(NamedTuple):
    """A source's targets with their sums side by side, so that a block of them can be turned down at once."""

    slot: Array
    total: Array
    common: Array
    """The number of common neighbours, which only an index with a formula has."""


class _Search(NamedTuple):
    sources: Sources
    paths: Paths
    bounds: _Bounds
    costs: Costs
    accumulator: Accumulator
    hubs: _Hubs
    listed: _Targets
    every_slot: _Targets
    """The accumulator itself, if it has one channel and fits the cache. Otherwise it has no slots."""
    maxima: Array
    out: Scored


@dataclass(frozen=True, eq=False)
class PrunedWalk(TwoHopWalk):
    """For one index, whose sum is the last channel. With a formula, the first channel counts the common neighbours."""

    formula: Callable[..., float] | None
    """A kernel from the sum, k(x), k(y) and that count to the score."""
    paths_in_graph: float

    def kernel(self, sources: Sources, around: Neighbourhood, reducer: Reducer, batch_bytes: int) -> Kernel:
        paths, slots, bounds = self.paths(around, "last"), around.size, self.bounds(around)
        costs = COSTS if bounds.hold else COSTS._replace(hub_degree=2**32)
        if reducer.per_source and slots > costs.cached_slots and 2 * self.paths_in_graph >= costs.paths_to_reorder:
            sources = in_cache_order(sources, around)
        accumulator, largest_degree = Accumulator.for_slots(slots, len(paths.central)), len(self.channels.weight)
        hubs = _Hubs(*(np.zeros(largest_degree + 1, dtype) for dtype in ("i8", "i8", "f8", "f8", "i8")))
        copied = np.empty(accumulator.sums.shape[::-1])
        listed = _Targets(accumulator.target, copied[-1], copied[0])
        readable = slots if len(paths.central) == 1 and BLOCK < slots <= costs.cached_slots else 0
        every_slot = _Targets(np.arange(readable, dtype=VERTEX), accumulator.sums.ravel(), accumulator.sums.ravel())
        out = Scored.of_size(BATCH + slots)
        state = _Search(sources, paths, bounds, costs, accumulator, hubs, listed, every_slot, np.empty(BLOCK), out)
        enough = BATCH if reducer.per_source else BATCH // 8  # short batches let the threshold rise

        def walk(start: int, threshold: int) -> tuple[int, Candidates, Array]:
            wanted = Wanted.by(reducer, threshold, slots)
            stop, filled = _walk_best(state, wanted, enough, start)
            return stop, Candidates(out.source[:filled], out.target[:filled], are_best=True), out.score[:filled]

        return walk

    def bounds(self, around: Neighbourhood) -> _Bounds:
        formula = 0 if self.formula is None else address_of(self.formula, 4)
        return _Bounds(formula, around.vertices.get("greatest_weight", np.empty(0)), self.has_bounds)

    @property
    def has_bounds(self) -> bool:
        return self.formula is None or "weight" not in self.lists["last"].columns


def search_above_threshold(walk: PrunedWalk, query: Query, position: int, reducer: Reducer, budget: Budget) -> None:
    """A search of the whole graph that first drops the vertices whose bound is under the threshold. Collective."""
    graph, last = walk.graph, walk.lists["last"]
    if not walk.has_bounds or walk.paths_in_graph < _LEAST_PATHS_PER_EDGE * graph.edges:
        search(walk, query, {position: reducer}, budget)
        return
    own = graph.partition.own_vertices()
    named = [own, *(lists.rows.indices for lists in dict.fromkeys(walk.lists.values()))]
    halo, vertices = exchange_labels_and_degrees(walk, Round(named, graph_fits=True))
    with graph.ranks.phase("labels"):
        around, bounds = Neighbourhood(halo.size, walk.lists, vertices), {}
        for lists in dict.fromkeys((walk.lists["first"], walk.lists["back"])):
            bounds[lists], rows = np.empty(len(own), np.int64), halo.renumbered(lists).rows
            paths = walk.paths(around, "last")
            _bound_vertices(halo.slots(own), rows, lists.column("weight"), paths, walk.bounds(around), bounds[lists])
        as_source, as_target = bounds[walk.lists["first"]], halo.values(bounds[walk.lists["back"]])
        targets = halo.slots(last.rows.indices)

    def search_the_rest() -> None:
        with graph.ranks.phase("lists"):
            threshold = reducer.threshold()
            can_reach = graph.ranks.node.table(halo.size, lambda span: as_target[span] >= threshold)
            lists = walk.lists | {"last": last.keep(look_up(can_reach, targets))}
            sources = query.sources[as_source[query.sources] >= threshold]
        search(replace(walk, lists=lists), replace(query, sources=sources), {position: reducer}, budget)

    if isinstance(reducer, Top):
        sample, sampled = reducer.for_sample(1 / _SAMPLED), replace(query, sources=query.sources[::_SAMPLED].copy())
        search(walk, sampled, {position: sample}, budget)
        reducer.estimate_threshold(sample)
        search_the_rest()
        if not reducer.retract_estimate():
            return
    search_the_rest()


# Upper bounds.


@inlined
def _rounded_up(total: float, terms: int) -> float:
    """At least what these terms sum to in any order."""
    return total * (1 + (terms - 1) * 2.0**-51)


@inlined
def _upper_bound(bounds: _Bounds, total: float, largest: float, terms: int, degree: float) -> int:
    """The greatest tie key of a pair with up to `terms` common neighbours, whose terms have this total and maximum."""
    if bounds.formula and terms:
        # A formula gives two bounds. No factor is greater than that of a target whose only neighbour is common. And no
        # score is greater than that of a target whose neighbours are exactly these, each with the largest term.
        count = float(terms)
        through_all = call_address(bounds.formula, (largest * count, degree, count, count))
        total = min(call_address(bounds.formula, (total, degree, 1.0, 1.0)), through_all)
    return tie_key(_rounded_up(total, terms))


@inlined
def _greatest_term(paths: Paths, bounds: _Bounds, source: int, middles: Array, weights: Array, arc: int) -> float:
    """The most that a path which begins with this arc can add."""
    middle, last = middles[u64(arc)], len(paths.central) - 1
    intra = paths.factor[INTRA, last] if shared_label(paths, source, middle) >= 0 else 0.0
    term = weight_of(paths, middle, last) * max(paths.factor[INTER, last], intra)
    if len(weights):  # seen from the other end, the same product is rounded another way
        return _rounded_up(with_edge_weights(paths, term, weights[u64(arc)], bounds.greatest_weight[middle]), 3)
    return term


@kernel
def _bound_vertices(slots: Array, rows: Rows, weights: Array, paths: Paths, bounds: _Bounds, keys: Array) -> None:
    for row in range(len(slots)):
        total = largest = 0.0
        for arc in entries_of(rows, row):
            most = _greatest_term(paths, bounds, slots[row], rows.indices, weights, arc)
            total, largest = total + most, max(largest, most)
        keys[row] = _upper_bound(bounds, total, largest, length_of(rows, row), float(length_of(rows, row)))


@inlined
def _bound_of_unseen(state: _Search, position: int, hub: int, count: int) -> int:
    """Of a target that only the hubs from `hub` up to `count` reach."""
    degree = float(length_of(state.sources.first_hop, position))
    return _upper_bound(state.bounds, state.hubs.total[hub], state.hubs.largest[hub], count - hub, degree)


# The walk from one source.


@kernel
def _walk_best(state: _Search, wanted: Wanted, enough: int, start: int) -> tuple[int, int]:
    """Fills `out` with the wanted candidates of the sources from `start` on. Returns the next source and the count."""
    sources, paths, sums, out = state.sources, state.paths, state.accumulator.sums, state.out
    filled = effort = 0
    for position in range(start, len(sources.slots)):
        if filled >= enough or effort >= 256 * enough:
            return position, filled
        if wanted.keep:
            mark_ignored(sources, position, sums[:, 0], -np.inf)
        if _has_paths_to_most_slots(state, wanted, position):
            size, seen = _search_every_slot(state, wanted, position, filled), len(state.every_slot.slot)
        else:
            size, seen = _search_listed(state, wanted, position, filled)
        if size and not wanted.keep:  # only now, since most sources have no pair that reaches the graph's threshold
            mark_ignored(sources, position, sums[:, 0], -np.inf)
            size = _drop_marked(sums, out, filled, size)
            mark_ignored(sources, position, sums[:, 0], 0.0)
        for channel in range(len(paths.central) if wanted.keep else 0):
            mark_ignored(sources, position, sums[:, channel], 0.0)
        for column in range(u64(filled), u64(filled + size)):
            out.source[column] = sources.slots[position]
        filled, effort = filled + size, effort + seen
    return len(sources.slots), filled


@inlined
def _walk_all_but_hubs(state: _Search, way: int, position: int) -> tuple[int, int]:
    """Returns the length of the list of targets, and the number of hubs, which are then in order."""
    sources, paths, found, count = state.sources, state.paths, u32(0), 0
    for arc in range(sources.first_hop.indptr[position], sources.first_hop.indptr[position + 1]):
        prefetch_paths(sources, paths, arc)
        if paths.degree[sources.first_hop.indices[u64(arc)]] < state.costs.hub_degree:
            found = spread(sources, paths, state.accumulator, way, position, arc, found)
        else:
            state.hubs.unsorted[count] = arc
            count += 1
    _sort_hubs(state, position, count)
    return found, count


@inlined
def _sort_hubs(state: _Search, position: int, count: int) -> None:
    """Orders the hubs by the power of two of their degree, which takes a few passes and no comparison sort."""
    sources, paths, hubs, middles = state.sources, state.paths, state.hubs, state.sources.first_hop.indices
    sizes, place = 0, count
    for arc in hubs.unsorted[:count]:
        sizes |= 1 << bit_length(paths.degree[middles[arc]])
    while sizes:
        size = bit_length(sizes) - 1
        sizes ^= 1 << size
        for arc in hubs.unsorted[:count]:
            hubs.arc[place - 1] = arc
            place -= bit_length(paths.degree[middles[arc]]) == size
            if place == 0:
                break
    hubs.total[count], hubs.largest[count], hubs.paths[count] = 0.0, 0.0, 0
    for hub in range(count - 1, -1, -1):
        most = _greatest_term(
            paths, state.bounds, sources.slots[position], middles, sources.first_weights, hubs.arc[hub]
        )
        length = length_of(paths.lists, middles[hubs.arc[hub]])
        hubs.total[hub] = hubs.total[hub + 1] + most
        hubs.largest[hub] = max(hubs.largest[hub + 1], most)
        hubs.paths[hub] = hubs.paths[hub + 1] + (length >> 1 if sources.first_target[position] else length)


@inlined
def _paths_worth_a_try(state: _Search, wanted: Wanted, seen: int) -> int:
    """How many paths the remaining hubs must have before it pays to try to do without them."""
    return state.costs.paths_per_target * (8 if wanted.keep else 1) * (seen + wanted.keep)


@inlined
def _search_listed(state: _Search, wanted: Wanted, position: int, base: int) -> tuple[int, int]:
    """Writes one source's candidates to `out` from `base` on. Returns their number, and that of the targets seen.

    The hubs before `hub` have been walked. Now and then it tries to finish without the others: it selects among the
    targets seen so far, and is done if no unseen target could beat the last of them. Otherwise it walks one more hub.
    A `keep` of 0 asks for all the targets that reach the threshold, and any other for that many of the best.
    """
    hubs, out = state.hubs, state.out
    found, count = _walk_all_but_hubs(state, LISTED, position)
    threshold, keep, hub, is_cleared = wanted.threshold, wanted.keep, 0, False
    next_try = hubs.paths[0]  # tries are spaced out, so that those that fail cost a fraction of the walk
    while True:
        is_worth_a_try = _paths_worth_a_try(state, wanted, found) < hubs.paths[hub] <= next_try
        unseen = _bound_of_unseen(state, position, hub, count) if is_worth_a_try else 0
        if hub == count or (is_worth_a_try and (keep or unseen < threshold)):
            listed, listed_up_to = i64(found), -1
            if hub < count and keep:
                listed, listed_up_to = _list_first_targets(state, position, hubs.arc[hub], listed, keep)
            if not is_cleared:
                is_cleared = hub == count
                _copy_sums(state, listed, is_cleared)
            size = _select(state, position, state.listed, (0, listed), (hub, count), threshold, keep, base)
            if keep and size == keep:
                threshold = out.key[base + size - 1]
                if wanted.keeps_ties:  # the last place is known, so now take all that reach it
                    keep = 0
                    continue
                # An unseen target might only tie, and only through this hub's list, where its name is too large to win.
                would_lose_tie = unseen == threshold and out.target[base + size - 1] <= listed_up_to
                if would_lose_tie and _bound_of_unseen(state, position, hub + 1, count) < threshold:
                    break
            if size != _GAVE_UP and (hub == count or unseen < threshold):
                break
            next_try = hubs.paths[hub] // 2
        found = spread(state.sources, state.paths, state.accumulator, LISTED, position, hubs.arc[hub], found)
        hub += 1
    if not is_cleared:
        _copy_sums(state, found, True)
    return size, i64(found)


@inlined
def _list_first_targets(state: _Search, position: int, arc: int, listed: int, wanted: int) -> tuple[int, int]:
    """Lists a hub's first unseen targets for one try, so that a leaf of a star finds its threshold without a walk.

    Returns the length of the list, and the slot up to which all of the hub's targets are on it.
    """
    sources, lists, accumulator = state.sources, state.paths.lists, state.accumulator
    entry, stop = targets_of(lists, sources.first_hop.indices[arc], sources.first_target[position])
    limit, latest = listed + wanted, -1
    while entry < stop and listed < limit:
        latest = accumulator.target[listed] = i64(lists.indices[entry])
        listed += accumulator.sums[latest, 0] == 0
        entry += 1
    return listed, latest


@inlined
def _copy_sums(state: _Search, count: int, clears: bool) -> None:
    """From the accumulator to `listed`."""
    sums, listed, last = state.accumulator.sums, state.listed, len(state.paths.central) - 1
    for row in range(u64(count)):
        target = listed.slot[row]
        listed.total[row] = sums[target, last]
        if last:
            listed.common[row] = sums[target, 0]
        if clears:
            sums[target, 0] = sums[target, last] = 0.0
    for row in range(BLOCK if count > BLOCK else 0):  # as `score_reached_by` asks
        listed.total[u64(count + row)] = 0.0


@inlined
def _select(
    state: _Search,
    position: int,
    targets: _Targets,
    rows: tuple[int, int],
    pending: tuple[int, int],
    threshold: int,
    keep: int,
    base: int,
) -> int:
    """Writes, from `base` on, the `keep` best of these rows of targets in order, or with 0 all that qualify.

    Their sums are finished by searches in the lists of the pending range of hubs. Returns how many were written, or
    gives up once those searches cost more than walking the hubs would.
    """
    (start, stop), (first, count), formula = rows, pending, state.bounds.formula
    paths, hubs, out, source = state.paths, state.hubs, state.out, state.sources.slots[position]
    if 0 < keep <= BLOCK < stop - start and formula == 0:
        threshold = max(threshold, tie_key(score_reached_by(targets.total, stop, keep, state.maxima)))
    # Most targets fail a plain comparison of their sum with the least sum that could reach the threshold.
    degree = degree_in_formula(paths, paths.source_degree, source) if formula else 0.0
    sum_per_score = 1.0
    if formula:  # without bounds, any sum might reach it
        sum_per_score = 1 / call_address(formula, (1.0, degree, 1.0, 1.0)) if state.bounds.hold else 0.0
    to_come = _rounded_up(hubs.total[first], count + 2) if first < count else 0.0
    lookups = hubs.paths[first] // state.costs.paths_per_lookup if first < count else 0
    size, last_kept = 0, u32(_NO_VERTEX)
    for block in range(start, stop, BLOCK):
        least = score_below(threshold) * sum_per_score - to_come
        hopeful = first_bits(stop - block) & above(targets.total, block, least)
        while hopeful:
            row = u64(block) + lowest_bit(hopeful)
            hopeful &= hopeful - u64(1)
            target, total, common, hub = targets.slot[row], targets.total[row], targets.common[row], first
            while True:
                score = _rounded_up(total + hubs.total[hub], count - hub + 1) if hub < count else total
                if formula:
                    other = degree_in_formula(paths, paths.target_degree, target)
                    most_common = min(common + (count - hub), degree, other) if hub < count else common
                    score = call_address(formula, (score, degree, other, most_common))
                is_kept = beats(tie_key(score), target, threshold, last_kept) & (score > 0)
                if hub == count or not is_kept:
                    break
                lookups -= 1
                if lookups < 0:
                    return _GAVE_UP
                term = _term_through(state, source, hubs.arc[hub], target)
                if term != _NO_PATH:
                    total, common = total + term, common + 1
                hub += 1
            put(out, base + size, tie_key(score), target, score)
            size += i64(is_kept)
        if keep and is_time_to_cut(size, keep):
            size = keep_best(out, base, size, keep)
            threshold, last_kept = out.key[u64(base + size - 1)], out.target[u64(base + size - 1)]
    return keep_best(out, base, size, keep) if keep else size


@inlined
def _term_through(state: _Search, source: int, arc: int, target: int) -> float:
    """What the path over this arc to the target adds, if a binary search finds that there is one."""
    paths, lists, middle = state.paths, state.paths.lists, state.sources.first_hop.indices[arc]
    entry, last = (
        first_at_least(lists.indices, lists.indptr[middle], lists.indptr[middle + 1], target),
        len(paths.central) - 1,
    )
    if entry == lists.indptr[middle + 1] or lists.indices[entry] != target:
        return _NO_PATH
    is_intra = shared_label(paths, source, middle) >= 0 and shared_label(paths, source, target) >= 0
    term = weight_of(paths, middle, last) * paths.factor[INTRA if is_intra else INTER, last]
    if len(paths.weights):
        return with_edge_weights(paths, term, state.sources.first_weights[arc], paths.weights[entry])
    return term


@inlined
def _drop_marked(sums: Array, out: Scored, base: int, size: int) -> int:
    kept = 0
    for column in range(u64(base), u64(base + size)):
        target = out.target[column]
        put(out, base + kept, out.key[column], target, out.score[column])
        kept += sums[target, 0] == 0
    return kept


# A short cut that skips no path, but makes each one cheaper.


@inlined
def _has_paths_to_most_slots(state: _Search, wanted: Wanted, position: int) -> bool:
    """Whether a source has so many paths that listing its targets does not pay, and no hubs that it might skip."""
    slots, first_hop, paths, short_paths = len(state.every_slot.slot), state.sources.first_hop, 0, 0
    if not slots or wanted.keeps_ties:
        return False
    for arc in entries_of(first_hop, position):
        length = length_of(state.paths.lists, first_hop.indices[arc])
        paths += length
        short_paths += length if state.paths.degree[first_hop.indices[arc]] < state.costs.hub_degree else 0
    is_dense = paths * state.costs.slots_per_path >= slots
    return is_dense and paths <= _paths_worth_a_try(state, wanted, min(short_paths, slots))


@inlined
def _search_every_slot(state: _Search, wanted: Wanted, position: int, base: int) -> int:
    """Like `_search_listed`, but it walks every path and then reads the sums of all the slots."""
    found, count = _walk_all_but_hubs(state, UNLISTED, position)
    for arc in state.hubs.arc[:count]:
        spread(state.sources, state.paths, state.accumulator, UNLISTED, position, arc, found)
    rows = i64(state.sources.first_target[position]), len(state.every_slot.slot)
    size = _select(state, position, state.every_slot, rows, (0, 0), wanted.threshold, wanted.keep, base)
    for row in range(u64(rows[0]), u64(rows[1])):
        state.every_slot.total[row] = 0.0
    return size

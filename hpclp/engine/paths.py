"""Superstep 3 for given pairs whose paths are wanted themselves, and not their sum. All is collective."""

from collections.abc import Iterator

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import first_at_least
from hpclp.base.jit import i64, inlined, kernel
from hpclp.base.ties import tie_key
from hpclp.engine.rounds import pair_rounds
from hpclp.engine.supersteps import exchange_labels_and_degrees, exchange_neighbour_lists
from hpclp.engine.two_hop import INTER, INTRA, TwoHopWalk
from hpclp.engine.walk import Neighbourhood, Walk
from hpclp.graph.halo import Halo
from hpclp.graph.rows import ENTRIES_PER_LOOKUP, Rows, entries_of, has_entry, length_of, mark_row
from hpclp.mpi.memory import Budget


def common_neighbours(
    walk: Walk, pairs: Array, max_degree: int | None, budget: Budget, total: int = 0
) -> tuple[Array, Array]:
    """For each of this rank's pairs x, y, the number of paths x–z–y that add to the walk's last sum.

    Given the `total` of those numbers, it also returns the vertices z, end to end.
    """
    counts, listed, filled = np.empty(len(pairs), np.int64), np.empty(total, VERTEX), 0
    factor = walk.channels.factor[:, -1] if isinstance(walk, TwoHopWalk) else np.ones(2)
    for span, ends, halo, around in _rounds(walk, ("first", "back"), 1, pairs, budget, 8):
        hops, label = (around.lists["first"].rows, around.lists["back"].rows), around.vertices.get("label")
        is_allowed = around.vertices["degree"] <= (max_degree or np.inf)
        label = np.empty(0, VERTEX) if label is None else label
        found = listed[filled:]
        found = found[: _list_common(ends, hops, is_allowed, label, factor > 0, counts[span], found)]
        found[:], filled = halo.vertices(found), filled + len(found)
    return counts, listed


def strongest_paths(walk: Walk, pairs: Array, most: int, budget: Budget) -> tuple[Array, Array]:
    """For each of this rank's pairs x, y, the number of a `ThreeHopWalk`'s paths x–u–v–y.

    It also returns u and v of each pair's `most` heaviest, end to end. Of equal paths, the smaller names come first.
    """
    counts, listed = np.empty(len(pairs), np.int64), [np.empty(0, VERTEX)]
    names = ("first", "middle", "back")
    for span, ends, halo, around in _rounds(walk, names, 2, pairs, budget, 24 * most):
        hops = tuple((around.lists[name].rows, around.lists[name].column("weight")) for name in names)
        inner = around.vertices["first_weight"], around.vertices["second_weight"]
        best = np.empty((len(ends), most, 2), VERTEX)
        _find_strongest(ends, hops, inner, np.zeros(around.size), np.empty(most, np.int64), counts[span], best)
        listed.append(halo.vertices(best[np.arange(most) < counts[span, None]].reshape(-1)))
    return counts, np.concatenate(listed).reshape(-1, 2)


def _rounds(
    walk: Walk, names: tuple[str, ...], hops: int, pairs: Array, budget: Budget, pair_bytes: int
) -> Iterator[tuple[slice, Array, Halo, Neighbourhood]]:
    """Supersteps 1 and 2 for each span of the pairs, whose ends come as slots."""
    lists = {name: walk.lists[name] for name in names}
    for span, round in pair_rounds(walk, lists, pairs, budget, pair_bytes):
        halo, around = exchange_neighbour_lists(walk, lists, hops, round, exchange_labels_and_degrees(walk, round))
        yield span, halo.slots(*round.ghosts).reshape(-1, 2), halo, around


@kernel
def _list_common(
    pairs: Array,
    hops: tuple[Rows, Rows],
    is_allowed: Array,
    label: Array,
    adds: Array,
    counts: Array,
    listed: Array,
) -> int:
    """`adds` says whether inter and intra neighbours count. They are listed while there is space."""
    filled = 0
    for pair in range(len(pairs)):
        (shorter, longer), one, other = hops, pairs[pair, 0], pairs[pair, 1]
        if length_of(shorter, one) > length_of(longer, other):
            shorter, longer, one, other = longer, shorter, other, one
        counts[pair] = 0
        for entry in entries_of(shorter, one):
            middle = shorter.indices[entry]
            is_intra = len(label) > 0 and label[one] == label[middle] == label[other]
            if is_allowed[middle] and adds[INTRA if is_intra else INTER] and has_entry(longer, other, middle):
                counts[pair] += 1
                if filled < len(listed):
                    listed[filled] = middle
                    filled += 1
    return filled


@inlined
def _weight_at(weights: Array, entry: int) -> float:
    return weights[entry] if len(weights) else 1.0


@inlined
def _offer(key: int, u: int, v: int, seen: int, keys: Array, best: Array) -> None:
    """Inserts a path among the best of those `seen` so far, behind any that tie with it."""
    place = min(seen, len(keys))
    while place > 0 and keys[place - 1] < key:
        if place < len(keys):
            keys[place], best[place, 0], best[place, 1] = keys[place - 1], best[place - 1, 0], best[place - 1, 1]
        place -= 1
    if place < len(keys):
        keys[place], best[place, 0], best[place, 1] = key, u, v


@kernel
def _find_strongest(
    pairs: Array,
    hops: tuple[tuple[Rows, Array], ...],
    inner: tuple[Array, Array],
    to_target: Array,
    keys: Array,
    counts: Array,
    best: Array,
) -> None:
    """`to_target` holds, for the neighbours v of one pair's target, the weight of the path's rest from v on."""
    (first, first_weights), (middle, middle_weights), (back, back_weights) = hops
    for pair in range(len(pairs)):
        source, target, seen, own_best = pairs[pair, 0], pairs[pair, 1], 0, best[pair]
        for entry in entries_of(back, target):
            to_target[back.indices[entry]] = inner[1][back.indices[entry]] * _weight_at(back_weights, entry)
        for arc in entries_of(first, source):
            u = first.indices[arc]
            weight, start, stop = inner[0][u] * _weight_at(first_weights, arc), middle.indptr[u], middle.indptr[u + 1]
            looks_up = stop - start > ENTRIES_PER_LOOKUP * length_of(back, target)
            for step in range(length_of(back, target) if looks_up else stop - start):
                hop = start + step
                if looks_up:
                    wanted = back.indices[back.indptr[target] + step]
                    hop = i64(first_at_least(middle.indices, start, stop, wanted))
                    if hop == stop or middle.indices[hop] != wanted:
                        continue
                v = middle.indices[hop]
                if weight > 0 and to_target[v] > 0:
                    _offer(tie_key(weight * _weight_at(middle_weights, hop) * to_target[v]), u, v, seen, keys, own_best)
                    seen += 1
        counts[pair] = seen
        mark_row(back, target, to_target, 0.0)

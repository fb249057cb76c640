"""The four supersteps of the community paper (section 4.4). Every index that walks paths goes through them.

1. Owners send the degrees and community labels of their vertices to the ranks that have them as ghosts.
2. Owners send those vertices' neighbour lists, with the degrees and labels of the vertices in them.
3. Each rank walks the paths x–z–y from its sources x, and adds up terms for each target y.
4. Each rank turns those sums into scores, and reduces them at once. The job then gathers what is left on rank 0.

The pairs of a graph are too many to store, and the ghosts of all sources may be too many to hold. So the supersteps run
in rounds over blocks of sources, and 3 and 4 take turns on batches of candidates. All is collective.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns
from hpclp.engine.query import Candidates, Query, Reducer
from hpclp.engine.rounds import Round, pair_rounds, search_rounds
from hpclp.engine.walk import BATCH, Kernel, Neighbourhood, Sources, Walk
from hpclp.graph.halo import Halo, halo_of
from hpclp.graph.rows import Lists, look_up
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import Progress

# Turning the sums of a given pair into scores, and the lists of pairs by their ends.
_BYTES_PER_PAIR = 64


class Ghosts(NamedTuple):
    halo: Halo
    vertices: Columns
    """The walk's columns, such as `degree` and `label`, with an item for each slot."""


def search(walk: Walk, query: Query, reducers: Mapping[int, Reducer], budget: Budget) -> None:
    """Feeds each reducer the query's candidates, scored by the index at its position. The reducers have one goal."""
    ranks, reducer = walk.graph.ranks, next(iter(reducers.values()))
    walk = _restricted_to_targets(walk, query)
    onward = {name: lists for name, lists in walk.lists.items() if name in walk.onward}
    for round in search_rounds(walk, onward, query, reducer, budget):
        ghosts = exchange_labels_and_degrees(walk, round)  # superstep 1
        halo, around = exchange_neighbour_lists(walk, onward, walk.hops - 1, round, ghosts)  # superstep 2
        for candidates, sums in walk_from_sources(walk, query, round, halo, around, reducer, budget):  # superstep 3
            with ranks.phase("reduce"):  # superstep 4
                for position, scores in walk.scores(sums):
                    reducers[position].add(candidates, scores)
        del ghosts, halo, around
        with ranks.phase("reduce"):
            for each in reducers.values():
                each.end_round(round.assignment)


def score_pairs(walk: Walk, pairs: Array, scores: Array, budget: Budget) -> None:
    """The same supersteps for this rank's (m, 2) array of given pairs. Fills the walk's rows of `scores`."""
    ranks = walk.graph.ranks
    lists = {name: lists for name, lists in walk.lists.items() if name != "last" and walk.pair_hops}
    for span, round in pair_rounds(walk, lists, pairs, budget, _BYTES_PER_PAIR + 8 * len(scores)):
        ghosts = exchange_labels_and_degrees(walk, round)  # superstep 1
        halo, around = exchange_neighbour_lists(walk, lists, walk.pair_hops, round, ghosts)  # superstep 2
        with ranks.phase("walk"):  # superstep 3
            sums = walk.pair_sums(halo.slots(*round.ghosts).reshape(-1, 2), around)
        with ranks.phase("reduce"):  # superstep 4
            for start in range(0, span.stop - span.start, BATCH):
                for position, row in walk.scores(sums._make(each[..., start : start + BATCH] for each in sums)):
                    scores[position, span][start : start + BATCH] = row
        del ghosts, halo, around, sums


def exchange_labels_and_degrees(walk: Walk, round: Round) -> Ghosts:
    """Superstep 1, for the vertices next to the round's sources."""
    with walk.graph.ranks.phase("labels"):
        partition = walk.graph.partition
        # With no second hop to narrow them down, or no last one, any vertex may be a target.
        if walk.hops == 1 or walk.is_endless:
            halo = Halo(partition)
        else:
            halo = halo_of(partition, *round.ghosts, may_be_complete=round.graph_fits)
        return Ghosts(halo, {name: halo.values(values) for name, values in walk.vertices.items()})


def exchange_neighbour_lists(
    walk: Walk, own_lists: dict[str, Lists], hops: int, round: Round, ghosts: Ghosts
) -> tuple[Halo, Neighbourhood]:
    """Superstep 2, once for each hop. The halo grows by the vertices that the lists name, unless it has them all."""
    partition, node, (halo, vertices) = walk.graph.partition, walk.graph.ranks.node, ghosts
    with partition.ranks.phase("lists"):
        fetched: dict[Lists, Lists] = {}
        has_every_list = False
        for hop in range(hops):
            fetched = {lists: halo.lists(lists) for lists in dict.fromkeys(own_lists.values())}
            if has_every_list := halo.is_complete:
                break
            owners = halo.vertices(np.arange(halo.size, dtype=VERTEX))
            named = [lists.rows.indices[node.share(len(lists.rows.indices))] for lists in fetched.values()]
            is_last = hop == hops - 1
            halo = halo_of(partition, owners, *named, *round.others * is_last, may_be_complete=round.graph_fits)
            if is_last:
                for (own, lists), share in zip(fetched.items(), named, strict=True):
                    lists = lists.with_indices(node.concatenate_shared(halo.slots(share)))
                    fetched[own] = lists.placed(halo.slots(owners), halo.size)
        if halo is not ghosts.halo:
            vertices = {name: halo.values(values) for name, values in walk.vertices.items()}
    by_name = {name: fetched[lists] for name, lists in own_lists.items()}
    return halo, Neighbourhood(halo.size, by_name, vertices, has_every_list)


def walk_from_sources(
    walk: Walk, query: Query, round: Round, halo: Halo, around: Neighbourhood, reducer: Reducer, budget: Budget
) -> Iterator[tuple[Candidates, Any]]:
    """Superstep 3. Yields the candidates and their sums, a batch at a time."""
    ranks = walk.graph.ranks
    with ranks.phase("lists"):
        slots, first = halo.slots(round.sources), halo.renumbered(round.first)
        linked = first.rows if round.linked is round.first else halo.renumbered(round.linked).rows
        first_target = (slots + VERTEX(1)) * query.starts_above(round.sources)
        excluded = halo.renumbered(round.excluded).rows
        sources = Sources(slots, first.rows, first.column("weight"), first_target, linked, excluded)
    with ranks.phase("walk"):
        kernel = walk.kernel(sources, around, reducer, budget.items(1, 0.25))
    for candidates, sums in _batches(ranks, kernel, round.sources, reducer):
        if reducer.needs_names:
            named = map(halo.vertices, (candidates.sources, candidates.targets))
            candidates = Candidates(next(named), next(named), candidates.counts, candidates.are_best)
        yield candidates, sums


def _batches(ranks: Ranks, kernel: Kernel, sources: Array, reducer: Reducer) -> Iterator[tuple[Candidates, Any]]:
    """The reducer's threshold rises from batch to batch, and lets the kernel skip more."""
    start = 0
    with Progress(ranks, "walk", len(sources)) as progress:
        while start < len(sources):
            with ranks.phase("walk"):
                stop, candidates, sums = kernel(start, reducer.threshold(int(sources[start])))
            yield candidates, sums
            progress.advance(stop - start)
            start = stop


def _restricted_to_targets(walk: Walk, query: Query) -> Walk:
    """The lists of the last hop name only the query's targets, so the work falls with their number."""
    if query.targets is None:
        return walk
    lists = dict(walk.lists)
    if "last" in lists:
        lists["last"] = lists["last"].keep(look_up(query.targets, lists["last"].rows.indices))
    return replace(walk, lists=lists, vertices=walk.vertices | {"is_target": query.targets[walk.graph.partition.own]})

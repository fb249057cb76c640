"""Splits of the edges into a training graph and a probe. A hash of each edge decides, so the ranks need not confer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import salt_for
from hpclp.base.errors import InputError
from hpclp.evaluation.negatives import pairs_of_ends
from hpclp.evaluation.protocol import Splitting
from hpclp.graph.build import on_vertices_of, renumbered
from hpclp.graph.components import spanning_forest
from hpclp.graph.graph import Graph
from hpclp.graph.rows import look_up
from hpclp.jobs.score import refuse_loops
from hpclp.mpi.progress import warn
from hpclp.mpi.selection import kth_smallest


@dataclass(frozen=True)
class Split:
    train: Graph
    probe: Graph
    """On the vertices and the partition of `train`."""
    negatives: Array | None = None
    """This rank's share of the non-edges, if only some count."""
    vertices: Array | None = None
    """Which of the original vertices these are, if some were left out."""

    @property
    def non_edges(self) -> int:
        return self.train.non_edges - self.probe.edges


def plan_splits(graph: Graph, splitting: Splitting, seed: int, negatives: Array | None) -> list[Callable[[], Split]]:
    """A function per split, which builds it. What cannot be done is refused here, before any is built."""
    _require_non_edges(graph, graph.non_edges)
    if negatives is not None:
        _check_negatives(graph, negatives, graph)
    makers = _hiders(graph, splitting, seed)
    return [partial(_finished, make, splitting, negatives, seed, number) for number, make in enumerate(makers)]


def given_split(train: Graph, probe: Array, splitting: Splitting, seed: int, negatives: Array | None) -> Split:
    hidden = on_vertices_of(train, probe)
    if not hidden.edges:
        raise InputError("--probe has no edges")
    if shared := train.ranks.sum(int(train.has_edges(hidden.share_of_edges()).sum())):
        raise InputError(
            f"--probe shares {shared:,} of its {hidden.edges:,} edges with the training graph. "
            "GRAPH must be the graph without the probe"
        )
    _require_non_edges(train, train.non_edges - hidden.edges)
    if negatives is not None:
        _check_negatives(train, negatives, train, hidden)
    return _finished(lambda: Split(train, hidden), splitting, negatives, seed, 0)


def holdout(graph: Graph, count: int, salt: np.uint64, spared: Array | None = None) -> Split:
    """Hides `count` random edges, none of whose arcs is in the mask `spared`."""
    return _hide_range(graph, 0, count, salt, spared)


def _hiders(graph: Graph, splitting: Splitting, seed: int) -> Iterator[Callable[[], Split]]:
    for repeat in range(splitting.repeats):
        salt = salt_for(seed, "split", repeat)
        if splitting.folds:
            if splitting.folds > graph.edges:
                raise InputError(
                    f"{splitting.folds:,} folds need as many edges, and {graph.origin.name} has {graph.edges:,}. "
                    "Lower --folds"
                )
            for fold in range(splitting.folds):
                start, stop = (graph.edges * part // splitting.folds for part in (fold, fold + 1))
                yield partial(_hide_range, graph, start, stop, salt, None)
            continue
        count = round((splitting.holdout or 0) * graph.edges)
        if not 0 < count < graph.edges:
            raise InputError(
                f"--holdout {splitting.holdout} hides {count:,} of the {graph.edges:,} edges of {graph.origin.name}. "
                "It must hide at least one and leave at least one"
            )
        if splitting.by_time:
            yield partial(_hide_latest, graph, count)
        elif splitting.keep_connected:
            yield partial(_hide_outside_forest, graph, count, salt)
        else:
            yield partial(holdout, graph, count, salt)


def _finished(
    make: Callable[[], Split], splitting: Splitting, negatives: Array | None, seed: int, number: int
) -> Split:
    split = make()
    if not splitting.hard_negatives:
        return replace(split, negatives=negatives)
    linked = split.train.partition.whole(split.train.rows.lengths() > 0)
    rows = split.probe.rows
    probe = split.probe.subgraph(rows.per_entry(linked[split.train.partition.own]) & look_up(linked, rows.indices))
    drawn = pairs_of_ends(probe, (split.train, split.probe), salt_for(seed, "negatives", number))
    return replace(split, probe=probe, negatives=drawn)


def _hide(graph: Graph, arcs: Array) -> Split:
    return Split(graph.subgraph(~arcs), graph.subgraph(arcs))


def _hide_range(graph: Graph, start: int, stop: int, salt: np.uint64, spared: Array | None) -> Split:
    """Hides the edges from `start` up to `stop` in the order of their hashes."""
    hashes = graph.arc_hashes(salt)
    ordered = np.sort(hashes if spared is None else hashes[~spared])
    low, high = (np.uint64(kth_smallest(graph.ranks, ordered, arc)) for arc in (2 * start + 1, 2 * stop))
    del ordered
    hidden = (low <= hashes) & (hashes <= high)
    return _hide(graph, hidden if spared is None else hidden & ~spared)


def _hide_outside_forest(graph: Graph, count: int, salt: np.uint64) -> Split:
    forest = spanning_forest(graph, (graph.arc_hashes(~salt) >> np.uint64(1)).astype(np.int64))
    free = graph.edges - graph.ranks.sum(int(forest.sum())) // 2
    if free < count:
        raise InputError(
            f"--keep-connected can hide at most {free:,} edges of {graph.origin.name}, and --holdout asks for "
            f"{count:,}. Lower --holdout, or leave out --keep-connected"
        )
    return holdout(graph, count, salt, forest)


def _hide_latest(graph: Graph, count: int) -> Split:
    ranks, times = graph.ranks, graph.times
    if times is None:
        raise InputError("the graph was read without times. Name the time column when reading it")
    cut = kth_smallest(ranks, np.sort(times), 2 * (graph.edges - count) + 1)
    # Equal times stay together, on the side that comes nearer to the wanted share.
    sides = [(ranks.sum(int(late.sum())) // 2, late) for late in (times >= cut, times > cut)]
    sides = [(hidden, late) for hidden, late in sides if 0 < hidden < graph.edges]
    if not sides:
        raise InputError(f"all edges of {graph.origin.name} have the same time, so --time cannot split them")
    split = _hide(graph, min(sides, key=lambda side: abs(side[0] - count))[1])

    stays = graph.partition.whole((split.train.rows.lengths() > 0) | (graph.rows.lengths() == 0))
    vertices, number = np.flatnonzero(stays), np.cumsum(stays, dtype=VERTEX) - VERTEX(1)
    train, hidden = renumbered(split.train, number, graph.names.only(vertices)), split.probe.own_edges()
    probe = on_vertices_of(train, number[hidden[stays[hidden].all(axis=1)]])
    if not probe.edges:
        raise InputError("every late edge has an end that appears only after the cut. Try another --holdout")
    _require_non_edges(train, train.non_edges - probe.edges)
    if len(vertices) < graph.vertices:
        warn(
            ranks,
            f"Left out {graph.vertices - len(vertices):,} vertices that appear only after the cut, "
            f"with {split.probe.edges - probe.edges:,} of the {split.probe.edges:,} late edges.",
        )
    return Split(train, probe, vertices=vertices)


def _require_non_edges(graph: Graph, count: int) -> None:
    if not count:
        raise InputError(f"{graph.origin.name} is complete, so there is no non-edge to compare a hidden edge with")


def _check_negatives(graph: Graph, negatives: Array, *linked: Graph) -> None:
    refuse_loops(graph, negatives, "--negatives")
    total = graph.ranks.sum(len(negatives))
    if not total:
        raise InputError("--negatives has no pairs")
    if edges := graph.ranks.sum(sum(int(part.has_edges(negatives).sum()) for part in linked)):
        raise InputError(f"{edges:,} of the {total:,} pairs of --negatives are edges. Remove them from the file")

"""Splits of the edges into a training graph and a probe. A hash or a time decides, so the ranks need not confer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.errors import InputError
from hpclp.base.hashing import salt_for
from hpclp.evaluation.negatives import pairs_of_ends
from hpclp.graph.build import on_vertices_of, renumbered
from hpclp.graph.components import spanning_forest
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import before, with_columns
from hpclp.graph.pairs import PairFile
from hpclp.indices.training import Training
from hpclp.jobs.links import refuse_loops
from hpclp.mpi.memory import BYTES_PER_OWN_ARC, BYTES_PER_VERTEX, LEAST_SPARE_BYTES, Budget
from hpclp.mpi.progress import warn

_CHECKED_AT_ONCE = 2**18


@dataclass(frozen=True)
class Splitting:
    """How to hide edges.

    At random it takes `folds` or `holdout`. By time it takes `holdout` or `cut`, and perhaps `folds`.
    """

    folds: int | None = None
    holdout: float | None = None
    repeats: int = 1
    keep_connected: bool = False
    by_time: bool = False
    cut: float | None = None
    """The time from which edges are hidden."""
    negatives: Literal["degree", "reverse"] | None = None
    """How to choose the non-edges, if not all count."""


@dataclass(frozen=True)
class Split:
    train: Graph
    probe: Graph
    """On the vertices and the partition of `train`."""
    negatives: PairFile | None = None
    """The non-edges, if only some count."""
    vertices: Array | None = None
    """Which of the original vertices these are, if some were left out."""
    cut: float | None = None
    """In a split by time, the training graph has the rows before this."""
    remark: str = ""
    """What the user should know about it."""

    @property
    def non_edges(self) -> int:
        return self.train.non_edges - self.probe.edges

    def training(self, whole: Training) -> Training:
        """The settings of the whole graph on this training graph."""
        settings = whole.settings
        if settings.labels is not None and self.vertices is not None:
            labels = np.unique(settings.labels[self.vertices], return_inverse=True)[1].astype(VERTEX)
            settings = replace(settings, labels=labels)
        if settings.attributes is not None and self.vertices is not None:
            settings = replace(settings, attributes=settings.attributes.only(self.vertices))
        return Training(self.train, settings, whole.budget)


# Makes one split of the graph that it was planned for, or of a copy of that graph on other ranks. Collective.
Splitter = Callable[[Graph], Split]


def plan_splits(graph: Graph, splitting: Splitting, seed: int, negatives: PairFile | None) -> list[Splitter]:
    """What cannot be done is refused here, before any split is built. Collective."""
    _check(graph, splitting, graph.non_edges, negatives, graph)
    hiders = _windows_in_time(graph, splitting) if splitting.by_time else _random_hiders(graph, splitting, seed)
    return [partial(_with_negatives, hide, splitting, negatives, seed, number) for number, hide in enumerate(hiders)]


def given_split(train: Graph, probe: Graph, splitting: Splitting, seed: int, negatives: PairFile | None) -> Split:
    """The probe may be a later snapshot, so the edges that it shares with the training graph are dropped.

    Collective.
    """
    if not probe.edges:
        raise InputError("--probe has no edges")
    new = probe.subgraph(~train.has_edges(probe.entry_pairs()))
    if not new.edges:
        raise InputError(f"all {probe.edges:,} edges of --probe are in the training graph. GRAPH must not have them")
    if new.edges < probe.edges:
        shared = f"{probe.edges - new.edges:,} of the {probe.edges:,} edges of --probe are in the training graph too"
        warn(train.ranks, f"{shared}. The other {new.edges:,} are the probe.")
    _check(train, splitting, train.non_edges - new.edges, negatives, train, new)
    return _with_negatives(lambda _: Split(train, new), splitting, negatives, seed, 0, train)


def holdout(graph: Graph, count: int, salt: np.uint64, spared: Array | None = None) -> Split:
    """Hides `count` random edges, none of whose entries is in the mask `spared`. Collective."""
    return _hide_range(0, count, salt, spared, graph)


def latest(graph: Graph, count: int) -> Split:
    """Hides about `count` edges, those that first appear last. Collective."""
    return _hide_window(_cut_before_last(graph, count), np.inf, graph)


def on_each_rank(whole: Training) -> Training | None:
    """The graph for each rank alone, so that splits can run side by side, if the memory allows it. Collective."""
    graph = whole.graph
    size = 2 * BYTES_PER_OWN_ARC * (graph.records or graph).edges + BYTES_PER_VERTEX * graph.vertices
    budget = Budget(whole.budget.limit, whole.budget.spare - size)
    return Training(graph.replicated(), whole.settings, budget) if budget.spare >= LEAST_SPARE_BYTES else None


def _check(graph: Graph, splitting: Splitting, non_edges: int, negatives: PairFile | None, *linked: Graph) -> None:
    _require_non_edges(graph, non_edges)
    if splitting.negatives == "reverse" and not graph.directed:
        raise InputError(f"--negatives reverse needs directions, and {graph.origin.name} has none. Give --directed")
    if negatives is None:
        return
    refuse_loops(graph, negatives, _CHECKED_AT_ONCE, "--negatives")
    if not len(negatives):
        raise InputError("--negatives has no pairs")
    own = sum(int(part.has_edges(share).sum()) for share in negatives.blocks(_CHECKED_AT_ONCE) for part in linked)
    if edges := graph.ranks.sum(own):
        raise InputError(
            f"{edges:,} of the {len(negatives):,} pairs of --negatives are edges. Remove them from the file"
        )


def _require_non_edges(graph: Graph, count: int) -> None:
    if not count:
        raise InputError(f"{graph.origin.name} is complete, so there is no non-edge to compare a hidden edge with")


def _hidden_count(graph: Graph, share: float | None) -> int:
    count = round((share or 0) * graph.edges)
    if not 0 < count < graph.edges:
        raise InputError(
            f"--holdout {share} hides {count:,} of the {graph.edges:,} edges of {graph.origin.name}. "
            "It must hide at least one and leave at least one"
        )
    return count


def counts_against(negatives: str, split: Split, hidden: Array) -> Array:
    """Which of this rank's hidden pairs stay in the probe under `--negatives degree` or `reverse`. Collective."""
    train, probe = split.train, split.probe
    if negatives == "reverse":
        return ~(train.has_edges(hidden[:, ::-1]) | probe.has_edges(hidden[:, ::-1]))
    is_linked = train.partition.whole(train.degrees() > 0)
    return is_linked[hidden[:, 0]] & is_linked[hidden[:, 1]]


def _with_negatives(
    hide: Splitter, splitting: Splitting, negatives: PairFile | None, seed: int, number: int, graph: Graph
) -> Split:
    split = hide(graph)
    train, probe, ranks = split.train, split.probe, split.train.ranks
    if splitting.negatives == "degree":
        probe = probe.subgraph(counts_against("degree", split, probe.entry_pairs()))
        negatives = PairFile(ranks, pairs_of_ends(probe, (train, split.probe), salt_for(seed, "negatives", number)))
    elif splitting.negatives == "reverse":
        probe = probe.subgraph(counts_against("reverse", split, probe.entry_pairs()))
        if not probe.edges:
            raise InputError(
                "--negatives reverse finds no hidden arc whose reverse is missing. Hide more with --holdout"
            )
        negatives = PairFile(ranks, probe.arcs()[:, ::-1])
    return replace(split, probe=probe, negatives=negatives)


# At random.


def _random_hiders(graph: Graph, splitting: Splitting, seed: int) -> Iterator[Splitter]:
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
                yield partial(_hide_range, start, stop, salt, None)
        elif splitting.keep_connected:
            yield partial(_hide_outside_forest, _hidden_count(graph, splitting.holdout), salt)
        else:
            yield partial(_hide_range, 0, _hidden_count(graph, splitting.holdout), salt, None)


def _hide_range(start: int, stop: int, salt: np.uint64, spared: Array | None, graph: Graph) -> Split:
    """Hides the edges from `start` up to `stop` in the order of their hashes. Each edge has two entries."""
    hashes = graph.entry_hashes(salt)
    ordered = np.sort(hashes if spared is None else hashes[~spared])
    low = np.uint64(graph.ranks.kth_smallest(ordered, 2 * start + 1) if start else 0)
    high = np.uint64(graph.ranks.kth_smallest(ordered, 2 * stop))
    del ordered
    hidden = (low <= hashes) & (hashes <= high)
    if spared is not None:
        hidden &= ~spared
    return Split(graph.subgraph(~hidden), with_columns(graph).subgraph(hidden))


def _hide_outside_forest(count: int, salt: np.uint64, graph: Graph) -> Split:
    forest = spanning_forest(graph, (graph.entry_hashes(~salt) >> np.uint64(1)).astype(np.int64))
    free = graph.edges - graph.ranks.sum(int(forest.sum())) // 2
    if free < count:
        raise InputError(
            f"--keep-connected can hide at most {free:,} edges of {graph.origin.name}, and --holdout asks for "
            f"{count:,}. Lower --holdout, or leave out --keep-connected"
        )
    return holdout(graph, count, salt, forest)


# By time.


def _windows_in_time(graph: Graph, splitting: Splitting) -> Iterator[Splitter]:
    """The hidden edges in successive windows of about equal size, each predicted from all that came before it."""
    if not graph.timed:
        raise InputError("the graph was read without times. Name the time column when reading it")
    first = (
        splitting.cut if splitting.cut is not None else _cut_before_last(graph, _hidden_count(graph, splitting.holdout))
    )
    hidden, windows = graph.ranks.sum(int(np.count_nonzero(graph.column("time") >= first))) // 2, splitting.folds or 1
    if not 0 < hidden < graph.edges:
        raise InputError(f"{'all' if hidden else 'no'} edges of {graph.origin.name} first appear from --cut on")
    cuts = [first]
    for window in range(1, windows):
        cuts.append(_cut_before_last(graph, max(hidden * (windows - window) // windows, 1)))
        if cuts[-1] <= cuts[-2]:
            raise InputError(
                f"the {hidden:,} hidden edges of {graph.origin.name} have too few distinct times for {windows:,} "
                "windows of equal size. Lower --folds, or hide more edges"
            )
    for start, stop in zip(cuts, [*cuts[1:], np.inf], strict=True):
        yield partial(_hide_window, start, stop)


def _cut_before_last(graph: Graph, count: int) -> float:
    """The time from which about `count` edges first appear.

    Equal times stay together, on the side that comes nearer.
    """
    ranks, times = graph.ranks, np.sort(graph.column("time"))
    at = _kth_earliest(graph, times, 2 * (graph.edges - count) + 1)
    hidden = [ranks.sum(len(times) - int(np.searchsorted(times, at, side))) // 2 for side in ("left", "right")]
    possible = [size for size in hidden if 0 < size < graph.edges]
    if not possible:
        raise InputError(f"all edges of {graph.origin.name} have the same time, so --time cannot split them")
    return _kth_earliest(graph, times, 2 * (graph.edges - min(possible, key=lambda size: abs(size - count))) + 1)


def _kth_earliest(graph: Graph, times: Array, k: int) -> float:
    if times.dtype.kind != "f":
        return graph.ranks.kth_smallest(times, k)

    def flipped(bits: Array) -> Array:  # the bits of floats rise with them once the negative ones are turned round
        return bits ^ (bits >> 63) & np.iinfo(np.int64).max

    return flipped(np.array([graph.ranks.kth_smallest(flipped((times + 0.0).view(np.int64)), k)])).view(float).item()


def _hide_window(start: float, stop: float, graph: Graph) -> Split:
    """The vertices that appear only from `start` on are left out, since nothing is known of them."""
    times = graph.column("time")
    early, hidden = before(graph, start), with_columns(graph).subgraph((start <= times) & (times < stop))
    stays = graph.partition.whole((early.degrees() > 0) | (graph.degrees() == 0))
    vertices, number = np.flatnonzero(stays), np.cumsum(stays, dtype=VERTEX) - VERTEX(1)
    train = renumbered(early, number, graph.names.only(vertices), int(stays[: graph.space.left].sum()))
    pairs = hidden.own_edges()
    probe = on_vertices_of(train, number[pairs[stays[pairs].all(axis=1)]])
    if not probe.edges:
        raise InputError("every late edge has an end that appears only after the cut. Try another --holdout")
    _require_non_edges(train, train.non_edges - probe.edges)
    remark = (
        f"Left out {graph.vertices - len(vertices):,} vertices that appear only after the cut, "
        f"with {hidden.edges - probe.edges:,} of the {hidden.edges:,} late edges."
    )
    return Split(train, probe, vertices=vertices, cut=start, remark=remark * (len(vertices) < graph.vertices))

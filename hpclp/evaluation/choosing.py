"""The index `auto`: it runs the user's job with a few indices on validation splits, and takes the one that does best.

What is tried depends on the graph alone, and not on the ranks, the memory or the clock. All is collective.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import VERTEX, Array, Columns, ratio
from hpclp.base.hashing import hashes, salt_for
from hpclp.base.words import counted
from hpclp.engine.query import Query
from hpclp.engine.reducers import PerVertex, Top
from hpclp.evaluation.splits import Split, on_each_rank
from hpclp.evaluation.tuning import half_lives, validation_split
from hpclp.graph.build import fingerprinted, on_vertices_of
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import reversed_arcs, union
from hpclp.indices.ecn import EdgeTermScorer
from hpclp.indices.index import INDICES, Scorer, Variant, in_families, variants_of
from hpclp.indices.three_hop import ThreeHopScorer
from hpclp.indices.training import Training
from hpclp.jobs.output import rows_per_piece, table_of
from hpclp.mpi.progress import Progress
from hpclp.options.declaration import spelling

# Of candidates that do equally well the first is taken, so the cheapest and plainest come first.
_INDICES = ("ra", "ecn", "ra-cc", "l3", "lp", "pa")
_VALUES: dict[str, list[Any]] = {
    "alpha": [defaults.ALPHA],
    "delta": [1.0, 2.0, 4.0, 8.0],
    "epsilon": [defaults.EPSILON],
    "weight_power": [1.0, 0.5, 0.0],
    "motif": list(defaults.MOTIFS),
}
# The splits together have about this many edges, so a small graph, whose figures are noisy, gets more of them.
_EDGES_IN_ALL_SPLITS, _MOST_SPLITS = 2**17, 8
# Indices that walk three hops are tried up to this many steps, or this many for each edge if that is more.
_THREE_HOP_WORK, _THREE_HOP_WORK_PER_EDGE = 2**28, 64
_SAMPLED_SOURCES = 2**12
_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Job:
    """The links that are wanted: the `count` best of the graph, or of each vertex."""

    count: int = defaults.TOP
    per_vertex: bool = False
    from_right: bool = False
    among: Array | None = None
    excluded: Graph | None = None
    bars_reverses: bool = False
    """Whether the reverse of a known arc is not offered."""


@dataclass(frozen=True)
class Choice:
    """The figures are sums over the validation splits."""

    candidates: list[Variant]
    names: list[str]
    found: Array
    """For each candidate, the hidden edges in its lists."""
    merits: Array
    """For each candidate, its precision, or its mean recall for a vertex."""
    per_vertex: bool
    splits: int = 0
    count: int = 0
    """The length of a list."""
    hidden: int = 0
    by_chance: float = 0.0
    """The hidden edges that lists of random pairs would hold."""

    @property
    def best(self) -> int:
        return int(self.merits.round(12).argmax())

    @property
    def beats_chance(self) -> bool:
        """By Chernoff's bound on the tail of a binomial distribution."""
        found, mean = int(self.found[self.best]), self.by_chance
        if not found > mean > 0:
            return False
        counts = (found, mean), (self.hidden - found, self.hidden - mean)
        return sum(seen * math.log(expected / seen) for seen, expected in counts if seen) < math.log(_SIGNIFICANCE)

    def table(self) -> Columns:
        rows = [{"candidate": name} for name in self.names]
        return table_of(rows) | {"found": self.found, "vertex_recall" if self.per_vertex else "precision": self.merits}

    def describe(self) -> str:
        """What the user can expect."""
        name = self.names[self.best]
        if not self.hidden:
            return f"auto took {name} untested, since no edge that it could find again was left to hide."
        found, chance = self.found / self.splits, self.by_chance / self.splits
        lists = f"{'each vertex' if self.per_vertex else 'the graph'}'s best {self.count:,}"
        mean = f", on average over {counted(self.splits, 'split')}" * (self.splits > 1)
        hidden = _rounded(self.hidden / self.splits)
        outcome = f"found {_rounded(found[self.best])} of {hidden} hidden edges in {lists}{mean}"
        if not self.beats_chance:
            return (
                f"No index clearly beats chance on this graph, so do not rely on these links. The best, {name}, "
                f"{outcome}, and random pairs would have {chance:.2g}."
            )
        others: dict[str, str] = {}
        for position in np.argsort(-self.merits, kind="stable").tolist():
            others.setdefault(self.candidates[position].index.name, _rounded(found[position]))
        del others[self.candidates[self.best].index.name]
        rivals = "".join(f"{index} {figure}, " for index, figure in others.items())
        return f"auto chose {name}, which {outcome} ({rivals}random pairs {chance:.2g})."


def choose_index(training: Training, auto: Variant, job: Job) -> Choice:
    """The parameters of `auto` are those that the user fixed. A user's Graph keeps the choice for the same job."""
    settings, among = training.settings, None if job.among is None else job.among.tobytes()
    excluded = job.excluded and fingerprinted(job.excluded).fingerprint
    key = "auto", auto.parameters, replace(job, among=None, excluded=None), among, excluded
    return training.recall(
        (key, settings.pivots, settings.max_degree), lambda: _choose(training, auto, job), lambda _: len(among or b"")
    )


def _choose(training: Training, auto: Variant, job: Job) -> Choice:
    graph = training.graph
    share = max(_THREE_HOP_WORK, _THREE_HOP_WORK_PER_EDGE * graph.edges) / max(ThreeHopScorer.search_work(graph), 1)
    candidates = _candidates(training, auto, share >= 1)
    names, none = [_name_of(variant, graph) for variant in candidates], np.zeros(len(candidates))
    if graph.edges < 2 or not graph.non_edges:
        return Choice(candidates, names, none.astype(np.int64), none, job.per_vertex)

    # Exact centralities would take a small graph longer than all the rest.
    settings = replace(training.settings, pivots=training.settings.pivots or defaults.PIVOTS)
    splits = 1 if graph.timed else min(max(_EDGES_IN_ALL_SPLITS // graph.edges, 1), _MOST_SPLITS)
    # Two sides leave no cheaper index to fall back on, so there only a share of the sources is searched.
    attempt = partial(_try_on_split, candidates, share if graph.space.left else 1)
    ranks, training = graph.ranks, Training(graph, settings, training.budget)
    copy = on_each_rank(training) if splits > 1 and ranks.size > 1 else None
    if copy is None:
        outcomes = [attempt(training, job, number) for number in range(splits)]
    else:  # A small graph would leave the ranks waiting for messages, so each takes whole splits.
        job = replace(job, excluded=job.excluded and job.excluded.replicated())
        with ranks.agreed():
            own = [attempt(copy, job, number) for number in range(splits)[ranks.share(splits)]]
        outcomes = list(itertools.chain(*ranks.collect(own)))
    totals: list[Any] = [sum(figure) for figure in zip(*outcomes, strict=True)]
    found, merits, most_merit, count, hidden, by_chance = totals
    return Choice(
        candidates, names, found, ratio(merits, most_merit), job.per_vertex, splits, count // splits, hidden, by_chance
    )


def _try_on_split(
    candidates: list[Variant], share: float, training: Training, job: Job, number: int
) -> tuple[Any, ...]:
    """The figures of one validation split, which add up over the splits."""
    graph, figures = training.graph, np.zeros((2, len(candidates)))
    split = validation_split(training, graph.timed, number)
    trial = _JobOnSplit(split, graph, job, training.settings.seed, share)
    with Progress(graph.ranks, "choosing an index", len(candidates)) as progress:
        for scorer in _scorers(split.training(training), candidates):
            for position, variant in enumerate(scorer.variants):
                figures[:, candidates.index(variant)] = trial.run(scorer, position)
                progress.advance()
    return figures[0].astype(np.int64), figures[1], trial.most_merit, trial.count, trial.hidden, trial.by_chance


def _candidates(training: Training, auto: Variant, affords_three_hops: bool) -> list[Variant]:
    graph, fixed = training.graph, {name: [value] for name, value in auto.parameters}
    indices = [INDICES[name] for name in _INDICES]
    if graph.space.left:
        indices = [index for index in indices if not index.family.needs_common_neighbour]
    elif not affords_three_hops:
        indices = [index for index in indices if index.family is not ThreeHopScorer]
    if training.settings.max_degree is not None:
        indices = [index for index in indices if index.family.takes_max_degree]
    candidates = variants_of(indices, _VALUES | fixed, graph)
    if graph.timed and "half_life" not in fixed:
        short = [float(f"{time:.2g}") for time in half_lives(graph)[2:]]
        decayed = _VALUES | {"weight_power": [defaults.WEIGHT_POWER], "half_life": short} | fixed
        candidates += variants_of([index for index in indices if index.uses_weights], decayed, graph)
    # Each weighting would need communities of its own.
    return [it for it in candidates if it.index.parameter != "alpha" or it.weighting == candidates[0].weighting]


def _scorers(training: Training, candidates: list[Variant]) -> Iterator[Scorer]:
    for family, weighted, members in in_families(training, candidates):
        if family is EdgeTermScorer:  # For a sample of sources, each δ would count its triangles again.
            weighted.count_triangles()
        yield family(weighted, members)


class _JobOnSplit:
    """The user's job on the training graph of a validation split."""

    def __init__(self, split: Split, whole: Graph, job: Job, seed: int, share: float) -> None:
        train, probe, ranks = split.train, split.probe, whole.ranks
        self._probe, self._per_vertex = probe, job.per_vertex
        self.count = job.count if job.per_vertex else _measured_length(job.count, probe.edges)
        among, excluded = _on_split(job, split, whole)
        query = Query.from_sources(train, None, excluded, among, job.from_right)
        if not job.per_vertex:
            query = Query.each_pair(train, excluded, among)

        sources, targets = probe.arcs().T
        is_wanted = (targets > sources) | ~query.starts_above(sources)
        if query.targets is not None:
            is_wanted &= query.targets[targets]
        hidden = probe.rows.reduce(np.add, is_wanted.astype(np.int64))
        if job.per_vertex:
            query = replace(query, sources=query.sources[hidden[query.sources] > 0])
            share = min(share, _SAMPLED_SOURCES / max(ranks.sum(len(query.sources)), 1))
        if share < 1:
            draws = hashes(query.sources + VERTEX(train.partition.own.start), salt_for(seed, "sources")) / 2**64
            query = replace(query, sources=query.sources[draws < share])
        self._query, self._hidden_of = query, train.partition.whole(hidden)

        lists, self.hidden = ranks.sum(np.array([len(query.sources), hidden[query.sources].sum()])).tolist()
        pairs = train.vertices - 1 if query.targets is None else int(query.targets.sum())
        if not job.per_vertex:
            pairs *= lists * (1 - pairs / train.vertices / 2 * query.once)
        free = pairs * train.non_edges / train.space.size
        self.by_chance = self.hidden * min(self.count / max(free, 1), 1)
        self.most_merit = lists if job.per_vertex else self.count

    def run(self, scorer: Scorer, position: int) -> tuple[int, float]:
        """The hidden edges that a variant finds, and its merit, which is at most `most_merit`."""
        graph, budget, hits = scorer.training.graph, scorer.training.budget, [np.empty(0, VERTEX)]

        def deliver(sources: Array, targets: Array, _scores: Array | None = None) -> None:
            hits.append(sources[self._probe.has_edges(np.column_stack([sources, targets]))])

        if self._per_vertex:
            reducer = PerVertex(graph.ranks, min(self.count, graph.vertices), deliver, rows_per_piece(budget, 3))
            scorer.search(self._query, {position: reducer})
        else:
            top = Top(graph.ranks, max(min(self.count, scorer.most_candidates(graph)), 1))
            with top.within(budget):
                scorer.search(self._query, {position: top})
                deliver(*top.gather()[0].T)
        sources = np.concatenate(hits)
        merit = math.fsum(1 / self._hidden_of[sources]) if self._per_vertex else len(sources)
        return graph.ranks.broadcast((len(sources), merit))


def _measured_length(top: int, hidden: int) -> int:
    """The list that is measured is longer than the user's.

    The links that are really missing count as misses here, so the better an index is, the more of its first places
    they take. And the hits in a very short list would be mostly luck.
    """
    top = max(top, min(defaults.TOP, hidden))
    return top + min(top * 3 // 2, hidden)


def _on_split(job: Job, split: Split, whole: Graph) -> tuple[Array | None, Graph | None]:
    """The job's targets and excluded pairs, on the vertices of a split. Neither says which edges are hidden."""
    among, excluded, kept = job.among, job.excluded, split.vertices
    if excluded is not None:
        excluded = excluded.subgraph(~whole.has_edges(excluded.entry_pairs()))
    if kept is not None and among is not None:
        among = np.flatnonzero(np.isin(kept, among))
    if kept is not None and excluded is not None:
        pairs = excluded.own_edges()
        excluded = on_vertices_of(split.train, np.searchsorted(kept, pairs[np.isin(pairs, kept).all(axis=1)]))
    if job.bars_reverses:
        excluded = reversed_arcs(split.train) if excluded is None else union(excluded, reversed_arcs(split.train))
    return among, excluded


def _name_of(variant: Variant, graph: Graph) -> str:
    """What follows `--index` to run this variant."""
    words = [variant.index.name]
    for name, value in variant.parameters:
        if value != {"alpha": defaults.ALPHA, "epsilon": defaults.EPSILON, "weight_power": 1, "motif": "any"}.get(name):
            text = value if isinstance(value, str) else np.format_float_positional(value, trim="-")
            words += [spelling(name), text + "s" * (name == "half_life" and graph.origin.has_dates)]
    return " ".join(words)


def _rounded(mean: float) -> str:
    return f"{mean:,.0f}" if mean >= 10 else f"{mean:.2g}"

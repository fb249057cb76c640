"""Why pairs have their scores: the paths that an index counted, and the communities of the ends. All is collective."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import VERTEX, Array
from hpclp.base.list_column import ListColumn
from hpclp.engine.paths import common_neighbours, strongest_paths
from hpclp.engine.walk import Walk
from hpclp.indices.index import INDICES, Scorer, Variant, WalkScorer
from hpclp.indices.local import LocalScorer
from hpclp.indices.three_hop import ThreeHopScorer
from hpclp.indices.training import counting_walk
from hpclp.jobs.output import rows_per_piece
from hpclp.mpi.communicator import Ranks

STRONGEST_PATHS = 5
# Besides the common neighbours: the paths, and what a family adds.
_CELLS_PER_PAIR = 64
# These count longer walks too. Their shortest ones are those of lp.
_ALONG_THE_ARCS = ("katz", "ppr")


def explain_links(
    scorers: Sequence[Scorer], variants: Sequence[Variant], sources: Array, targets: Array
) -> Iterator[tuple[slice, dict[str, Any]]]:
    """More columns for rank 0's pairs, a span at a time, since one pair can have thousands of names.

    With several variants, each one's columns start with the name of its index.
    """
    training = next((scorer.training for scorer in scorers if scorer.training.labels is not None), scorers[0].training)
    ranks, labels = training.graph.ranks, training.find_communities()
    pairs = np.column_stack([sources, targets]).astype(VERTEX)
    scorer_of = {variant: scorer for scorer in scorers for variant in scorer.variants}
    explainers, share = [_Explainer(scorer_of[variant], variant) for variant in variants], ranks.scatter(pairs)
    counts = [ranks.gather(explainer.count_common(share)) for explainer in explainers]
    piece = np.cumsum(sum(counts) + _CELLS_PER_PAIR * len(variants)) // rows_per_piece(training.budget, 1)
    cuts = ranks.broadcast([0, *(np.flatnonzero(np.diff(piece)) + 1).tolist(), len(pairs)])
    for span in itertools.starmap(slice, itertools.pairwise(cuts)):
        share = ranks.scatter(pairs[span])
        columns: dict[str, Any] = {}
        for variant, explainer, common in zip(variants, explainers, counts, strict=True):
            prefix = f"{variant.index.name}_" * (len(variants) > 1)
            reasons = explainer.columns(share, int(ranks.scatter(common[span]).sum()))
            columns |= {prefix + name: values for name, values in reasons.items()}
        columns["source_community"] = labels[sources[span]].astype(np.int64)
        columns["target_community"] = labels[targets[span]].astype(np.int64)
        yield span, columns


class _Explainer:
    """The reasons of one variant. An index that counts no paths gets those of `cn` and `l3` beside its own reasons."""

    def __init__(self, scorer: Scorer, variant: Variant) -> None:
        self._scorer, self._training = scorer, scorer.training
        training, two_hops, three_hops = scorer.training, None, None
        if isinstance(scorer, LocalScorer):
            two_hops = _walk_of(scorer, variant)
        elif isinstance(scorer, ThreeHopScorer):
            three_hops = _walk_of(scorer, variant)
            two_hops = three_hops if variant.index.formula(*variant.arguments).two else None
        elif variant.index.name in _ALONG_THE_ARCS:
            lp = Variant(INDICES["lp"], (("epsilon", defaults.EPSILON),))
            two_hops = three_hops = _walk_of(ThreeHopScorer(training, [lp]), lp)
        elif not scorer.needs_common_neighbour:
            l3 = Variant(INDICES["l3"])
            three_hops = _walk_of(ThreeHopScorer(training.on(training.drop_directions()), [l3]), l3)
        self._three_hops, self._two_hops = three_hops, None
        if not training.graph.space.left:
            self._two_hops = two_hops or counting_walk(training.drop_directions_and_weights())

    def count_common(self, pairs: Array) -> Array:
        return np.zeros(len(pairs), np.int64) if self._two_hops is None else self._common(self._two_hops, pairs, 0)[0]

    def columns(self, pairs: Array, common: int) -> dict[str, Any]:
        """On rank 0, the columns of every rank's pairs. This rank's have `common` common neighbours in all."""
        graph = self._training.graph
        ranks, names = graph.ranks, graph.names
        columns = {name: _gathered(ranks, values) for name, values in self._scorer.explain(pairs).items()}
        if self._three_hops is not None:
            counts, inner = map(
                ranks.gather, strongest_paths(self._three_hops, pairs, STRONGEST_PATHS, self._training.budget)
            )
            paths = ListColumn(np.minimum(counts, STRONGEST_PATHS), ListColumn.of_rows(inner).converted(names.at))
            columns |= {"paths": counts, "strongest_paths": paths}
        if self._two_hops is not None:
            counts, vertices = map(ranks.gather, self._common(self._two_hops, pairs, common))
            columns |= {"common": counts, "common_neighbours": ListColumn(counts, names.at(vertices))}
        return columns

    def _common(self, walk: Walk, pairs: Array, total: int) -> tuple[Array, Array]:
        return common_neighbours(walk, pairs, self._training.settings.max_degree, self._training.budget, total)


def _walk_of(scorer: WalkScorer, variant: Variant) -> Walk:
    ((_, walk),) = scorer.walks([scorer.variants.index(variant)], np.empty((0, 2), VERTEX))
    return walk


def _gathered(ranks: Ranks, column: Any) -> Any:
    if isinstance(column, ListColumn):
        return ListColumn(ranks.gather(column.lengths), _gathered(ranks, column.items))
    if column.dtype != object:
        return ranks.gather(column)
    # Text travels as numbers, since a family has few words.
    words = np.array(sorted(set().union(*ranks.collect(set(column.tolist())))), object)
    return words[ranks.gather(np.searchsorted(words, column))]

"""The likeliest missing links, overall or for each vertex, and the scores of given pairs. All is collective."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, distinct, run_starts
from hpclp.base.errors import InputError, listing
from hpclp.engine.query import ABOVE_ZERO, NO_THRESHOLD, Query
from hpclp.engine.reducers import PerVertex, Top
from hpclp.graph.build import BYTES_PER_LISTED_EDGE
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import reversed_arcs, union
from hpclp.graph.pairs import PairFile
from hpclp.graph.rows import Rows
from hpclp.indices.index import Scorer, Variant
from hpclp.jobs.explain import explain_links
from hpclp.jobs.output import BYTES_PER_CELL, WRITTEN_ROWS, Emit, rows_per_piece
from hpclp.mpi.progress import note, warn

_NO_REASONS: Iterable[tuple[slice, Columns]] = [(slice(None), {})]


@dataclass(frozen=True)
class LinkTable:
    """Turns predicted links into rows of the table."""

    emit: Emit
    turned_down: Graph | None = None
    """The pairs that the file lists but `where` left out. A link among them is marked `in_file`."""
    explains: bool = False
    is_kept: bool = True
    """Whether the rows stay in memory anyway. They then come in one piece for each round, which saves joining them."""
    is_gathered: bool = True
    """Whether rank 0 takes all the rows. Otherwise each rank keeps those that it finds for each vertex."""
    watch: Callable[[Array, Array, Array], None] = lambda *_: None
    """It is shown the sources, targets and scores, as vertices."""

    def add(self, scorer: Scorer, sources: Array, targets: Array, scores: Array) -> None:
        graph = scorer.training.graph
        with graph.ranks.phase("write"):
            self.watch(sources, targets, scores)
            columns: Columns = {"score": scores}
            if self.turned_down is not None:
                columns["in_file"] = self.turned_down.has_edges(np.column_stack([sources, targets]))
            reasons = explain_links([scorer], scorer.variants, sources, targets) if self.explains else _NO_REASONS
            _emit_pairs(graph, sources, targets, columns, reasons, self.emit)


def never_offered(graph: Graph, excluded: Graph | None) -> Graph | None:
    """The excluded pairs and, where no arc has its reverse, as in citations, the reverses of the arcs."""

    if not graph.directed:
        return excluded

    def has_reverse(rows: Rows) -> bool:
        arcs = np.column_stack([rows.indices, rows.per_entry(graph.partition.own_vertices()[: rows.height])])
        return bool(graph.ranks.sum(int(graph.has_edges(arcs).sum())))

    # Most graphs show a pair of opposite arcs among their first lists, which saves looking up every arc.
    first_lists = graph.rows.block(0, int(np.searchsorted(graph.rows.indptr[:-1], 4096)))
    if has_reverse(first_lists) or has_reverse(graph.rows):
        return excluded
    note(graph.ranks, "No arc has its reverse, so the reverse of a known arc is not offered.")
    return reversed_arcs(graph) if excluded is None else union(excluded, reversed_arcs(graph))


def predict_top(scorer: Scorer, count: int, query: Query, table: LinkTable) -> None:
    graph, budget = scorer.training.graph, scorer.training.budget
    count = max(min(count, scorer.most_candidates(graph)), 1)
    top = Top(graph.ranks, count, NO_THRESHOLD if scorer.signed else ABOVE_ZERO)
    with top.within(budget), budget.reserved(_bytes_of_excluded(query), "--exclude"):
        scorer.search(query, {0: top})
        with graph.ranks.phase("reduce"):
            pairs, scores = top.gather()
    table.add(scorer, pairs[:, 0], pairs[:, 1], scores)


def predict_per_vertex(scorer: Scorer, count: int, query: Query, listed: Array | None, table: LinkTable) -> None:
    """`listed` are the query's sources if the user named them, who is then told of those without a link."""
    graph, budget, served = scorer.training.graph, scorer.training.budget, [np.empty(0, VERTEX)]

    def deliver(sources: Array, targets: Array, scores: Array) -> None:
        if listed is not None:
            served.append(sources[run_starts(sources)])
        if graph.space.left and len(sources) and sources[0] >= graph.space.left:  # the left end is always the source
            sources, targets = targets, sources
        table.add(scorer, sources, targets, scores)

    count = min(count, graph.vertices)
    with budget.reserved(_bytes_of_excluded(query), "--exclude"):
        piece = min(rows_per_piece(budget, 3), WRITTEN_ROWS)
        reducer = PerVertex(graph.ranks, count, deliver, 2**62 if table.is_kept else piece, table.is_gathered)
        with budget.reserved(3 * BYTES_PER_CELL * piece, "a piece of the table"):
            scorer.search(query, {0: reducer})
    if listed is not None and len(unserved := np.setdiff1d(listed, graph.ranks.concatenate(np.concatenate(served)))):
        names = listing(graph.names.at(unserved).tolist())
        warn(graph.ranks, f"No prediction for {names}: every pair that is not yet linked scores 0.")


def score_pairs(
    scorers: Sequence[Scorer], variants: Sequence[Variant], pairs: PairFile, emit: Emit, explains: bool = False
) -> None:
    """The table has a column per variant, in the order of `variants`."""
    graph, budget, columns = scorers[0].training.graph, scorers[0].training.budget, 2 + len(variants)
    ranks, step = graph.ranks, rows_per_piece(budget, columns)
    refuse_loops(graph, pairs, step, "PAIRS")
    with budget.reserved(min(step, len(pairs)) * columns * BYTES_PER_CELL, "a piece of the table"):
        for share in pairs.blocks(step):
            scores: dict[Variant, Array] = {}
            for scorer in scorers:
                scores.update(zip(scorer.variants, scorer.score_pairs(share), strict=True))
            with ranks.phase("write"):
                sources, targets = ranks.gather(share).T
                gathered = {variant.index.name: ranks.gather(scores[variant]) for variant in variants}
                reasons = explain_links(scorers, variants, sources, targets) if explains else _NO_REASONS
                _emit_pairs(graph, sources, targets, gathered, reasons, emit)


def refuse_loops(graph: Graph, pairs: PairFile, most: int, role: str) -> None:
    """It reads `most` pairs at a time."""
    looped = [distinct(share[np.flatnonzero(share[:, 0] == share[:, 1]), 0]) for share in pairs.own_blocks(most)]
    if len(vertices := distinct(graph.ranks.concatenate(np.concatenate([np.empty(0, VERTEX), *looped])))):
        names = listing(graph.names.at(vertices).tolist())
        raise InputError(f"{role} pairs {names} with itself. A pair must be two different vertices")


def _emit_pairs(
    graph: Graph, sources: Array, targets: Array, columns: Columns, reasons: Iterable[tuple[slice, Columns]], emit: Emit
) -> None:
    for span, more in reasons:
        ends = {"source": graph.names.column(sources[span]), "target": graph.names.column(targets[span])}
        emit(ends | {name: values[span] for name, values in columns.items()} | more)


def _bytes_of_excluded(query: Query) -> int:
    return BYTES_PER_LISTED_EDGE * query.excluded.edges // query.excluded.ranks.size if query.excluded else 0

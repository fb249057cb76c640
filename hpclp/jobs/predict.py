"""The likeliest missing links: overall, or for each vertex."""

from collections.abc import Callable, Iterable

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, run_starts
from hpclp.base.errors import listing
from hpclp.engine.per_vertex import PerVertex
from hpclp.engine.search import ABOVE_ZERO, NO_FLOOR, Search
from hpclp.engine.top import Top
from hpclp.graph.graph import Graph
from hpclp.indices.index import Scorer
from hpclp.jobs.output import WRITTEN_ROWS, Emit, rows_per_piece
from hpclp.mpi.progress import warn

# Cuts rank 0's links, given as sources and targets, into spans, and gives more columns for each. Collective.
Annotate = Callable[[Array, Array], Iterable[tuple[slice, Columns]]]

_ANY_NUMBER = 2**62


def predict_top(scorer: Scorer, count: int, excluded: Graph | None, emit: Emit, annotate: Annotate | None) -> None:
    graph, budget = scorer.training.graph, scorer.training.budget
    most = scorer.most_candidates(graph)
    top = Top(graph.ranks, max(min(count, most), 1), budget, NO_FLOOR if scorer.signed else ABOVE_ZERO)
    scorer.search(Search(excluded, top=min(count, most)), {0: top})
    with graph.ranks.phase("reduce"):
        pairs, scores = top.best()
    _emit_links(graph, emit, annotate, pairs[:, 0], pairs[:, 1], scores)


def predict_per_vertex(
    scorer: Scorer,
    count: int,
    sources: Array | None,
    excluded: Graph | None,
    emit: Emit,
    annotate: Annotate | None,
    to_file: bool,
) -> None:
    graph = scorer.training.graph
    served = [np.empty(0, VERTEX)]

    def deliver(source: Array, target: Array, score: Array) -> None:
        if sources is not None:
            served.append(source[run_starts(source)])
        _emit_links(graph, emit, annotate, source, target, score)

    # Rows that stay in memory come in one piece per round, which saves joining them.
    piece = min(rows_per_piece(scorer.training.budget, 3), WRITTEN_ROWS) if to_file else _ANY_NUMBER
    count = min(count, graph.vertices)
    reducer = PerVertex(graph.ranks, count, piece, deliver)
    scorer.search(Search(excluded, count, sources), {0: reducer})
    if sources is not None and len(unserved := np.setdiff1d(sources, np.concatenate(served))):
        names = listing(graph.names.at(unserved).tolist())
        warn(graph.ranks, f"No prediction for {names}: every pair that is not yet linked scores 0.")


def _emit_links(
    graph: Graph, emit: Emit, annotate: Annotate | None, source: Array, target: Array, score: Array
) -> None:
    with graph.ranks.phase("write"):
        for span, more in annotate(source, target) if annotate else [(slice(None), {})]:
            ends = {"source": graph.names.column(source[span]), "target": graph.names.column(target[span])}
            emit({**ends, "score": score[span], **more})

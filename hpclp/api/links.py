"""Predicting links, and scoring given pairs."""

from functools import partial
from typing import Any, Unpack

from hpclp.api.call import Call, about_graph, running
from hpclp.api.functions import implements
from hpclp.api.training import note_details, parameter_values, prepare_scorers, settings_of, training_of
from hpclp.base import defaults
from hpclp.base.errors import InputError
from hpclp.graph.build import on_vertices_of, union
from hpclp.graph.graph import Graph
from hpclp.indices.registry import find_indices
from hpclp.inputs.side_files import read_pairs, read_vertices
from hpclp.jobs.explain import explain_links
from hpclp.jobs.predict import predict_per_vertex, predict_top
from hpclp.jobs.score import score_pairs
from hpclp.options.jobs import PREDICT, SCORE, PredictKeywords, ScoreKeywords
from hpclp.results.result import Result


@implements(PREDICT)
def predict(graph: Any, **options: Unpack[PredictKeywords]) -> Result:
    """The likeliest missing links as `source`, `target` and `score`, best first.

    They are the `top` best of the graph (100 by default), or the `per_vertex` best of each vertex or of the listed
    `vertices`. Edges, loops, pairs that score 0 and the pairs of `exclude` are never offered. `explain` adds each
    link's `common_neighbours`, their number `common`, and the communities of its ends.
    """
    with running(PREDICT, graph, options) as call:
        top, per_vertex = call.options["top"], call.options["per_vertex"]
        if per_vertex is None and call.has("vertices"):
            raise InputError("--vertices needs --per-vertex K, the number of links for each")
        if per_vertex is not None and top is not None:
            raise InputError("give --top or --per-vertex, not both")
        if per_vertex is None:
            top = call.parameters["top"] = top or defaults.TOP
            call.sink.check_length(top)
        indices = find_indices(call.options["index"])
        if len(indices) > 1:
            raise InputError("`predict` ranks by one index. `score` and `evaluate` take several")
        settings, values, skip = (
            settings_of(call),
            parameter_values(call, sweeps=False),
            call.options["missing"] == "skip",
        )

        graph = call.read(graph)
        with call.ranks.phase("read"):
            sources = read_vertices(call.options["vertices"], graph, skip) if call.has("vertices") else None
            excluded = _excluded(call, graph)
        training = training_of(call, graph, settings)
        (scorer,), _ = prepare_scorers(call, training, indices, values)
        annotate = partial(explain_links, training) if call.options["explain"] else None
        if per_vertex is None:
            predict_top(scorer, top, excluded, call.emit, annotate)
        else:
            predict_per_vertex(
                scorer, per_vertex, sources, excluded, call.emit, annotate, to_file=call.output is not None
            )
        note_details(call, training, [scorer])
        return call.finish(about_graph(graph))


@implements(SCORE)
def score(graph: Any, pairs: Any, **options: Unpack[ScoreKeywords]) -> Result:
    """The given pairs in their order, as `source`, `target` and a column per index. A pair may be an edge.

    `pairs` is an (m, 2) array, a data frame, any iterable of pairs, or a file.
    """
    with running(SCORE, graph, options) as call:
        find_indices(call.options["index"])
        settings, values, skip = (
            settings_of(call),
            parameter_values(call, sweeps=False),
            call.options["missing"] == "skip",
        )
        graph = call.read(graph)
        with call.ranks.phase("read"):
            call.note_input("pairs", pairs)
            share = read_pairs(pairs, graph, "PAIRS", skip)
        training = training_of(call, graph, settings)
        scorers, variants = prepare_scorers(
            call, training, find_indices(call.options["index"], graph, training.budget), values
        )
        score_pairs(scorers, variants, share, call.emit)
        note_details(call, training, scorers)
        return call.finish(about_graph(graph))


def _excluded(call: Call, graph: Graph) -> Graph | None:
    if not call.has("exclude"):
        return graph.turned_down
    # A pair with an unknown end could not be offered anyway.
    excluded = on_vertices_of(graph, read_pairs(call.options["exclude"], graph, "--exclude", skip_unknown=True))
    return excluded if graph.turned_down is None else union(excluded, graph.turned_down)

"""Predicting links, and scoring given pairs."""

from functools import partial
from typing import Any, Unpack

from hpclp.api.call import Call, about_graph, running
from hpclp.api.fitting import StackInputs
from hpclp.api.functions import implements
from hpclp.api.training import indices_of, note_details, parameter_values, prepare_scorers, settings_of, training_of
from hpclp.base import defaults
from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.engine.query import Query
from hpclp.evaluation.choosing import Job
from hpclp.graph.build import graph_of_pairs
from hpclp.graph.graph import Graph
from hpclp.indices.index import AUTO
from hpclp.indices.training import Training
from hpclp.inputs.side_files import read_pairs, read_vertices
from hpclp.jobs.links import LinkTable, never_offered, predict_per_vertex, predict_top, score_pairs
from hpclp.jobs.neighbourhood import BestLinks
from hpclp.options.jobs import DRAWN_LINKS, MOST_DRAWN_LINKS, PREDICT, SCORE, PredictKeywords, ScoreKeywords
from hpclp.results.result import Result


@implements(PREDICT)
def predict(graph: Any, **options: Unpack[PredictKeywords]) -> Result:
    """The likeliest missing links as `source`, `target` and `score`, best first.

    They are the `top` best of the graph (100 by default), or the `per_vertex` best of each vertex or of the listed
    `vertices`. Edges, loops, pairs that score 0 and the pairs of `exclude` are never offered. `explain` adds what
    made each link's score, such as the list of its `common_neighbours` or of its `strongest_paths`.

    Unless you name an `index`, a few are tried on hidden edges, and the best is used. The result has its name as
    `chosen`, and the figures of all in the group `candidates`.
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
        if per_vertex is None and call.options["side"] is not None:
            raise InputError("--side needs --per-vertex K, since it says whose lists those are")
        if len(indices_of(call, AUTO)) > 1:
            raise InputError("`predict` ranks by one index. `score` and `evaluate` take several")

        inputs = StackInputs(call)
        graph = inputs.with_vertices(call.read(graph))
        settings = inputs.added_to(settings_of(call), graph)
        values, training = parameter_values(call, graph, sweeps=False), training_of(call, graph, settings)
        indices, from_right = indices_of(call, AUTO, graph), call.options["side"] == "right"
        with call.ranks.phase("read"):
            sources = _listed(call, "vertices", graph, side=int(from_right))
            among = _listed(call, "among", graph, side=int(not from_right))
            unwanted = _excluded(call, training)
            excluded = never_offered(graph, unwanted)
        job = Job(per_vertex or top, per_vertex is not None, from_right, among, unwanted, excluded is not unwanted)
        (scorer,), _ = prepare_scorers(call, training, indices, values, job)
        drawn = MOST_DRAWN_LINKS if str(call.output).lower().endswith(".graphml") else DRAWN_LINKS
        best = BestLinks(drawn if call.options["neighbourhood"] is None else call.options["neighbourhood"])
        table = LinkTable(call.emit, graph.turned_down, call.options["explain"], call.output is None, watch=best.add)
        if per_vertex is None:
            predict_top(scorer, top, Query.each_pair(graph, excluded, among), table)
        else:
            if call.sink.is_parallel and not table.explains:
                table = LinkTable(partial(_write_own, call), graph.turned_down, is_kept=False, is_gathered=False)
            query = Query.from_sources(graph, sources, excluded, among, from_right)
            predict_per_vertex(scorer, per_vertex, query, sources, table)
        note_details(call, scorer.training, [scorer], best)
        return call.finish(about_graph(graph))


@implements(SCORE)
def score(graph: Any, pairs: Any, **options: Unpack[ScoreKeywords]) -> Result:
    """The given pairs in their order, as `source`, `target` and a column per index. A pair may be an edge.

    `pairs` is an (m, 2) array, a data frame, any iterable of pairs, or a file. `explain` is as in `predict`.
    """
    with running(SCORE, graph, options) as call:
        indices_of(call, defaults.INDEX)
        inputs = StackInputs(call)
        graph = inputs.with_vertices(call.read(graph))
        settings = inputs.added_to(settings_of(call), graph)
        values, training = parameter_values(call, graph, sweeps=False), training_of(call, graph, settings)
        indices = indices_of(call, defaults.INDEX, graph, training.budget)
        with call.ranks.phase("read"):
            call.note_input("pairs", pairs)
            given = read_pairs(pairs, graph, "PAIRS", call.options["missing"] == "skip", call.limit)
        scorers, variants = prepare_scorers(call, training, indices, values)
        score_pairs(scorers, variants, given, call.emit, call.options["explain"])
        note_details(call, scorers[0].training, scorers)
        return call.finish(about_graph(graph))


def _listed(call: Call, option: str, graph: Graph, side: int) -> Array | None:
    if not call.has(option):
        return None
    return read_vertices(call.options[option], graph, call.options["missing"] == "skip", side, f"--{option}")


def _excluded(call: Call, training: Training) -> Graph | None:
    if not call.has("exclude"):
        return None
    # A pair with an unknown end could not be offered anyway.
    pairs = read_pairs(call.options["exclude"], training.graph, "--exclude", skip_unknown=True, limit=call.limit)
    return graph_of_pairs(training.graph, pairs, training.budget, "--exclude")


def _write_own(call: Call, rows: Columns) -> None:
    with call.ranks.agreed():
        call.sink.append_own(rows)

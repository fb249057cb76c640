"""Predicting links, and scoring given pairs."""

from functools import partial
from typing import Any, Literal, Unpack

from hpclp.api.call import Call, about_graph, running
from hpclp.api.launch import launchable
from hpclp.api.options import IndexKeywords, whole_number
from hpclp.api.training import note_details, parameter_values, prepare_scorers, settings_of, training_of
from hpclp.base import defaults
from hpclp.base.errors import InputError
from hpclp.graph.build import on_vertices_of, union
from hpclp.graph.graph import Graph
from hpclp.indices.registry import IndexChoice, find_indices
from hpclp.inputs.side_files import read_pairs, read_vertices
from hpclp.jobs.explain import explain_links
from hpclp.jobs.predict import predict_per_vertex, predict_top
from hpclp.jobs.score import score_pairs
from hpclp.results.result import Result


@launchable
def predict(
    graph: Any,
    *,
    index: IndexChoice = defaults.INDEX,
    top: int | None = None,
    per_vertex: int | None = None,
    vertices: Any = None,
    exclude: Any = None,
    explain: bool = False,
    missing: Literal["error", "skip"] = "error",
    **options: Unpack[IndexKeywords],
) -> Result:
    """The likeliest missing links as `source`, `target` and `score`, best first.

    They are the `top` best of the graph (100 by default), or the `per_vertex` best of each vertex or of the listed
    `vertices`. Edges, loops, pairs that score 0 and the pairs of `exclude` are never offered. `explain` adds each
    link's `common_neighbours`, their number `common`, and the communities of its ends.
    """
    with running("predict", graph, options, IndexKeywords) as call:
        has_vertices = call.given("vertices", vertices)
        if per_vertex is None and has_vertices:
            raise InputError("--vertices needs --per-vertex K, the number of links for each")
        if per_vertex is not None and top is not None:
            raise InputError("give --top or --per-vertex, not both")
        if per_vertex is None:
            count = call.parameters["top"] = whole_number("top", defaults.TOP if top is None else top, 1)
        else:
            count = call.parameters["per_vertex"] = whole_number("per-vertex", per_vertex, 1)
        indices = find_indices(index)
        if len(indices) > 1:
            raise InputError("`predict` ranks by one index. `score` and `evaluate` take several")
        settings, values, skip = settings_of(call), parameter_values(call, sweeps=False), _skips(call, missing)

        graph = call.read(graph)
        with call.ranks.phase("read"):
            sources = read_vertices(vertices, graph, skip) if has_vertices else None
            excluded = _excluded(call, graph, exclude)
        training = training_of(call, graph, settings)
        (scorer,), _ = prepare_scorers(call, training, indices, values)
        call.parameters["explain"] = bool(explain)
        annotate = partial(explain_links, training) if explain else None
        if per_vertex is None:
            predict_top(scorer, count, excluded, call.emit, annotate)
        else:
            predict_per_vertex(scorer, count, sources, excluded, call.emit, annotate, to_file=call.output is not None)
        note_details(call, training, [scorer])
        return call.finish(about_graph(graph))


@launchable
def score(
    graph: Any,
    pairs: Any,
    *,
    index: IndexChoice = defaults.INDEX,
    missing: Literal["error", "skip"] = "error",
    **options: Unpack[IndexKeywords],
) -> Result:
    """The given pairs in their order, as `source`, `target` and a column per index. A pair may be an edge.

    `pairs` is an (m, 2) array, a data frame, any iterable of pairs, or a file.
    """
    with running("score", graph, options, IndexKeywords) as call:
        find_indices(index)
        settings, values, skip = settings_of(call), parameter_values(call, sweeps=False), _skips(call, missing)
        graph = call.read(graph)
        with call.ranks.phase("read"):
            call.given("pairs", pairs)
            share = read_pairs(pairs, graph, "PAIRS", skip)
        training = training_of(call, graph, settings)
        scorers, variants = prepare_scorers(call, training, find_indices(index, graph, training.budget), values)
        score_pairs(scorers, variants, share, call.emit)
        note_details(call, training, scorers)
        return call.finish(about_graph(graph))


def _skips(call: Call, missing: str) -> bool:
    if missing not in ("error", "skip"):
        raise InputError(f"--missing takes `error` or `skip`, not {missing!r}")
    call.parameters["missing"] = missing
    return missing == "skip"


def _excluded(call: Call, graph: Graph, exclude: Any) -> Graph | None:
    if not call.given("exclude", exclude):
        return graph.turned_down
    # A pair with an unknown end could not be offered anyway.
    excluded = on_vertices_of(graph, read_pairs(exclude, graph, "--exclude", skip_unknown=True))
    return excluded if graph.turned_down is None else union(excluded, graph.turned_down)

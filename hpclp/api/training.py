"""From a call's keywords to what the indices need: settings, given communities and parameter values."""

import contextlib
import itertools
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpclp.api.call import Call
from hpclp.base import defaults
from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.community.louvain import modularity
from hpclp.evaluation.choosing import Job, choose_index
from hpclp.evaluation.tuning import tuned
from hpclp.graph.graph import Graph
from hpclp.indices.index import AUTO, Index, Scorer, Variant, scorers_for, variants_of
from hpclp.indices.registry import Unchosen, find_indices
from hpclp.indices.training import Settings, Training
from hpclp.inputs.cells import seconds_of_date
from hpclp.inputs.side_files import read_labels
from hpclp.jobs.describe import community_summary
from hpclp.jobs.importances import leading_features
from hpclp.jobs.neighbourhood import BestLinks, neighbourhood
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import note, warn
from hpclp.options.declaration import spelling
from hpclp.options.jobs import DURATION
from hpclp.results.result import Result, load

PARAMETERS = ("alpha", "delta", "epsilon", "damping", "weight_power", "half_life", "motif")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365.25 * 86_400}
# From 1973 to 2096. Years, days such as 20240131 and milliseconds all lie outside.
_UNIX_TIMES = (10**8, 4 * 10**9)


def settings_of(call: Call) -> Settings:
    return Settings(
        **{name: call.options[name] for name in ("seed", "rho", "pivots", "max_degree") if name in call.options}
    )


def indices_of(call: Call, default: str, graph: Graph | None = None, budget: Budget | None = None) -> list[Index]:
    """Those of `--index`, or the default for the graph's kind. Without a graph, this only checks the names."""
    choice = call.options["index"]
    if call.ranks.broadcast(choice is None) and (call.has("model") or call.has("attributes")):
        choice = "stack"
    elif call.ranks.broadcast(choice is None):
        choice = _implied_index(call, default, bool(graph and graph.space.left))
    return find_indices(choice, graph, budget)


def _implied_index(call: Call, default: str, has_sides: bool) -> str:
    """`auto` gives way to the index whose parameter or communities are given, which needs a common neighbour."""
    if default != AUTO:
        return defaults.TWO_MODE_INDEX if has_sides else default
    has_alpha, has_delta = (not isinstance(call.options[name], float) for name in ("alpha", "delta"))
    if has_alpha != has_delta:
        return "ecn" if has_delta else defaults.INDEX
    return defaults.INDEX if call.has("communities") and not (has_alpha or has_sides) else AUTO


def variants_for(call: Call, indices: Sequence[Index], values: dict[str, list[Any]], graph: Graph) -> list[Variant]:
    """As `variants_of` has them, but `auto` has only the parameters that were given, and chooses the others."""
    given = {name: values[name] for name in PARAMETERS if isinstance(call.options.get(name), list)}
    fixed = [tuple(zip(given, chosen, strict=True)) for chosen in itertools.product(*given.values())]
    variants = []
    for index in indices:
        variants += (
            [Variant(index, it) for it in fixed] if index.family is Unchosen else variants_of([index], values, graph)
        )
    return variants


def parameter_values(call: Call, graph: Graph, sweeps: bool) -> dict[str, list[Any]]:
    """The values of each parameter that this graph has. One that its kind lacks is refused."""
    options, name = call.options, graph.origin.name
    for option, is_allowed, needs in (
        ("motif", graph.directed, "directions. Give --directed"),
        ("half_life", graph.timed, "times. Give --time COLUMN"),
        ("weight_power", graph.weighted or options.get("half_life"), "weights. Give --weight COLUMN"),
        ("side", graph.space.left, "two sides. Give --two-mode"),
    ):
        if options.get(option) is not None and not is_allowed:
            raise InputError(f"{spelling(option)} does not apply, since {name} was not read with {needs}")
    values: dict[str, list[Any]] = {"weight_power": [defaults.WEIGHT_POWER], "motif": [defaults.MOTIFS[0]]}
    for option in PARAMETERS:
        if (value := options.get(option)) is not None:
            values[option] = value if isinstance(value, list) else [value]
            if len(values[option]) > 1 and not sweeps:
                raise InputError(f"{spelling(option)} takes one value in `{call.command}`. `evaluate` compares several")
    if values.get("half_life", [AUTO]) != [AUTO]:
        values["half_life"] = [_as_span_of_time(graph, value) for value in values["half_life"]]
    return values


def as_time(graph: Graph, value: Any) -> float:
    """The value of `--cut`, as the graph has its times."""
    if not graph.origin.has_dates:
        for number in (int, float):
            with contextlib.suppress(ValueError):
                if math.isfinite(time := number(str(value))):
                    return time
    time_format: Any = graph.origin.read_with.get("time_format")
    if _counts_seconds(graph) and (seconds := seconds_of_date(str(value), time_format)) is not None:
        return seconds
    wanted = "a date such as 2024-01-31" if graph.origin.has_dates else "a number"
    raise InputError(f"--cut takes {wanted}, like the times of {graph.origin.name}, not {value!r}")


def _as_span_of_time(graph: Graph, value: float | str) -> float:
    if isinstance(value, str) and (duration := re.fullmatch(DURATION, value)):
        if not _counts_seconds(graph):
            raise InputError(f"the times of {graph.origin.name} have no known unit. Give --half-life as a plain number")
        return float(duration[1]) * _SECONDS[duration[2]]
    if graph.origin.has_dates:
        raise InputError(f"the times of {graph.origin.name} are dates. Give --half-life a unit, as in {value:g}d")
    return float(value)


def _counts_seconds(graph: Graph) -> bool:
    """Whether the times are dates, or numbers that can only be Unix times. Collective."""
    times, (earliest, latest) = graph.column("time"), _UNIX_TIMES
    return graph.origin.has_dates or bool(graph.ranks.min(int(((earliest <= times) & (times < latest)).all())))


def training_of(call: Call, graph: Graph, settings: Settings, unseen: Sequence[str] | None = None) -> Training:
    """If edges are hidden, hpclp's own communities must carry one of the fingerprints `unseen`."""
    labels = None
    if call.has("communities"):
        with call.ranks.phase("read"):
            labels = _given_labels(call, graph, unseen)
    return Training(graph, replace(settings, labels=labels), call.budget(graph), graph.store)


def prepare_scorers(
    call: Call, training: Training, indices: Sequence[Index], values: dict[str, list[Any]], job: Job | None = None
) -> tuple[list[Scorer], list[Variant]]:
    """The scorers of the indices, with `auto` settled and the values that were used noted among the parameters.

    The index `auto` is chosen for the `job`. Without one, as in `score`, it keeps its name.
    """
    variants = tuned(training, variants_for(call, indices, values, training.graph))
    variants = [_chosen(call, training, it, job) if it.index.family is Unchosen else it for it in variants]
    indices = [variant.index for variant in variants]
    call.parameters["index"] = ",".join(index.name for index in indices)
    for name in PARAMETERS:
        used = {variant.index.name: variant.get(name) for variant in variants if variant.get(name) is not None}
        if used:
            call.parameters[name] = next(iter(used.values())) if len(set(used.values())) == 1 else used
    others = [index.name for index in indices if not index.uses_weights]
    if others and (training.graph.weighted or "half_life" in values):
        warn(call.ranks, f"The weights play no part in {', '.join(others)}.")
    return scorers_for(training, variants), variants


def _chosen(call: Call, training: Training, auto: Variant, job: Job | None) -> Variant:
    choice = choose_index(training, auto, job or Job())
    (note if choice.beats_chance else warn)(call.ranks, choice.describe())
    call.facts |= {"chosen": choice.names[choice.best], "beats_chance": choice.beats_chance}
    call.groups["candidates"] = {name: values.copy() for name, values in choice.table().items()}
    best = choice.candidates[choice.best]
    return best if job else replace(best, index=replace(best.index, name=auto.index.name))


def note_details(call: Call, training: Training, scorers: Sequence[Scorer] = (), best: BestLinks | None = None) -> None:
    """Keeps with the result the communities if they were needed, the edges to draw, and what explains the scores."""
    if training.labels is not None:
        call.groups["communities"] = summary = community_summary(training)
        quality = modularity(training.drop_directions(), training.labels)
        call.facts |= {"communities": len(summary["size"]), "modularity": quality}
    if call.command != "score":
        call.groups |= neighbourhood(training.graph, training.labels, best)
    for scorer in scorers:
        call.groups |= scorer.details()
    note_features(call)


def note_features(call: Call) -> None:
    """Names the features that a learned index relied on, if there was one."""
    if "importances" in call.groups:
        call.facts["leading_features"] = leading_features(call.groups["importances"])
        note(call.ranks, f"The features that mattered most: {call.facts['leading_features']}.")


def _given_labels(call: Call, graph: Graph, unseen: Sequence[str] | None) -> Array:
    source: Any = call.options.get("communities")
    with call.ranks.agreed():
        if call.ranks.is_root:
            source = _rows_of_labels(source, unseen)
    return read_labels(source, graph, hides_edges=unseen is not None)


def _rows_of_labels(source: Any, unseen: Sequence[str] | None) -> Any:
    source = source.written_to or source if isinstance(source, Result) else source
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in (".h5", ".hdf5"):
        source = load(source)
    if not isinstance(source, Result):
        return source
    if source.command != "communities":
        raise InputError(f"--communities takes a result of `communities`, not of `{source.command}`")
    if unseen is not None and source.graph["fingerprint"] not in unseen:
        raise InputError(
            "--communities were not computed on exactly the training graph, so they may have seen the probe. "
            "Leave the option out, and each split gets its own"
        )
    titles: Any = [title for title in ("vertex", "community", "side") if title in source.columns]
    return np.rec.fromarrays([source[title] for title in titles], names=titles)

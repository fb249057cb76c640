"""From a call's keywords to what the indices need: settings, given communities and parameter values."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpclp.api.call import Call
from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.community.louvain import modularity
from hpclp.evaluation.tuning import AUTO, tuned
from hpclp.graph.graph import Graph
from hpclp.indices.index import Index, Scorer, Variant
from hpclp.indices.registry import scorers_for, variants_of
from hpclp.indices.training import Settings, Training
from hpclp.inputs.side_files import read_labels
from hpclp.jobs.communities import community_summary
from hpclp.jobs.importances import leading_features
from hpclp.jobs.sketch import sketch_of
from hpclp.mpi.progress import note
from hpclp.results.result import Result, load

_PARAMETERS = ("alpha", "delta", "epsilon")


def settings_of(call: Call) -> Settings:
    return Settings(
        **{name: call.options[name] for name in ("seed", "rho", "pivots", "max_degree") if name in call.options}
    )


def parameter_values(call: Call, sweeps: bool) -> dict[str, list[float]]:
    values = {}
    for name in _PARAMETERS:
        value = call.options[name]
        values[name] = [AUTO] if value == "auto" else value if isinstance(value, list) else [value]
        if len(values[name]) > 1 and not sweeps:
            raise InputError(f"--{name} takes one value in `{call.command}`. `evaluate` compares several")
    return values


def training_of(call: Call, graph: Graph, settings: Settings, unseen: Sequence[str] | None = None) -> Training:
    """If edges are hidden, hpclp's own communities must carry one of the fingerprints `unseen`."""
    labels = None
    if call.has("communities"):
        with call.ranks.phase("read"):
            labels = _given_labels(call, graph, unseen)
    return Training(graph, replace(settings, labels=labels), call.budget(graph))


def prepare_scorers(
    call: Call, training: Training, indices: Sequence[Index], values: dict[str, list[float]]
) -> tuple[list[Scorer], list[Variant]]:
    """A scorer per family, with `auto` settled and the values that were used noted among the parameters."""
    variants = tuned(training, variants_of(indices, values))
    call.parameters["index"] = ",".join(index.name for index in indices)
    for name in _PARAMETERS:
        used = {variant.index.name: variant.value for variant in variants if variant.index.parameter == name}
        if used:
            call.parameters[name] = next(iter(used.values())) if len(set(used.values())) == 1 else used
    return scorers_for(training, variants), variants


def note_details(call: Call, training: Training, scorers: Sequence[Scorer] = ()) -> None:
    """Keeps with the result the communities, if they were needed, a small graph, and what explains the scores."""
    if training.has_communities:
        call.groups["communities"] = summary = community_summary(training)
        call.facts |= {"communities": len(summary["size"]), "modularity": modularity(training.graph, training.labels)}
    if call.command != "score":
        call.groups |= sketch_of(training)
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
    return np.column_stack([source["vertex"], source["community"]])

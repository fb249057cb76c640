"""Evaluating indices by hiding edges, and writing the splits for a baseline outside hpclp."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from hpclp.api.call import Call, about_graph, graph_table, running
from hpclp.api.fitting import StackInputs
from hpclp.api.functions import implements
from hpclp.api.resuming import Checkpoint
from hpclp.api.training import (
    PARAMETERS,
    as_time,
    indices_of,
    note_features,
    parameter_values,
    settings_of,
    training_of,
    variants_for,
)
from hpclp.base import defaults
from hpclp.base.errors import InputError
from hpclp.evaluation.evaluate import Study
from hpclp.evaluation.measure import Measuring
from hpclp.evaluation.outside import OutsideModel
from hpclp.evaluation.splits import Splitter, Splitting, given_split, plan_splits
from hpclp.evaluation.summary import Summary
from hpclp.graph.build import graph_of_pairs
from hpclp.graph.graph import Graph
from hpclp.graph.pairs import PairFile
from hpclp.indices.index import Variant
from hpclp.inputs.side_files import read_probe_and_negatives
from hpclp.mpi.progress import note, warn
from hpclp.options.declaration import File
from hpclp.options.jobs import EVALUATE, SPLIT, EvaluateKeywords, SplitKeywords
from hpclp.results.result import Result
from hpclp.results.split_files import export_splits, new_split_folder

_DRAWN_NEGATIVES = ("degree", "reverse")


@implements(EVALUATE)
def evaluate(*graphs: Any, **options: Unpack[EvaluateKeywords]) -> Result:
    """Cross-validates indices: a row per graph, index and parameter value, as the mean over the splits.

    Give several graphs one after the other, as a list, or as a dictionary by name. Edges are hidden in `folds` (10 by
    default), as a `holdout` share, or as the given `probe`. docs/evaluation.md defines the protocols and the metrics.

    With an `output`, finished splits are kept beside it, and `resume` continues a run that was interrupted.
    """
    sources = _named(graphs)
    with running(EVALUATE, sources[0][1], options) as call:
        labels = call.ranks.broadcast([label for label, _ in sources])
        if len(labels) != len(sources):  # only rank 0 was given the graphs
            sources = [(None, None)] * len(labels)
        indices_of(call, defaults.EVALUATED)
        settings, has_probe, splitting = settings_of(call), call.has("probe"), _splitting(call)
        top, auc, per_vertex, side = (call.options[name] for name in ("top", "auc", "per_vertex", "side"))
        measuring = Measuring(top, auc, per_vertex or 0, side or "left")
        given_values = {name: value for name in PARAMETERS if (value := call.options[name]) is not None}
        call.parameters |= {"per_vertex": measuring.per_vertex} | {
            name: value if isinstance(value, list | str) else [value] for name, value in given_values.items()
        }
        if len(sources) > 1 and (has_probe or call.has("scores") or _has_negatives_file(call, splitting)):
            raise InputError("--probe, --scores and a --negatives file belong to one graph. Evaluate one at a time")

        summary = Summary(call.options["metric"], call.options["against"])
        summary.check_metric(measuring.top, measuring.per_vertex, call.has("negatives"))
        inputs, checkpoint = StackInputs(call), Checkpoint(call, len(sources))
        study = Study(call.ranks, measuring, len(sources))
        described: list[dict[str, Any]] = []
        measured = []
        for label, (_, source) in zip(labels, sources, strict=True):
            read = call.read(source)
            graph, splitters, given = _planned(call, inputs.with_vertices(read), splitting)
            unseen = [read.fingerprint, graph.fingerprint] if has_probe else []
            whole = training_of(call, graph, inputs.added_to(settings, graph, splitters), unseen)
            del read
            values = parameter_values(call, graph, sweeps=True)
            variants = variants_for(call, indices_of(call, defaults.EVALUATED, graph, whole.budget), values, graph)
            variants += _outside_models(call, graph, len(splitters), variants)
            summary.check_against(variants)
            if twins := [other["name"] for other in described if other["fingerprint"] == graph.fingerprint]:
                warn(call.ranks, f"{twins[0]} is given more than once, so tests across the graphs count it too often.")
            described.append(about_graph(graph) | {"name": _unique(label or graph.origin.name, described)})
            journal = checkpoint.begin(whole, variants, given)
            figures = study.add(whole, variants, splitters, journal, bool(given) or call.has("scores"))
            measured.append((described[-1]["name"], variants, figures, graph.weighted or "half_life" in values))
        study.finish()
        for of_graph in measured:
            summary.add(*of_graph)
        names = dict.fromkeys(variant.index.name for _, variants, _, _ in measured for variant in variants)
        # The splits' figures do not depend on the last two, so a resumed run may change them.
        call.parameters |= {"index": ",".join(names), "metric": summary.metric, "against": summary.against}
        call.facts |= summary.facts()
        for text in summary.notes(call.parameters):
            note(call.ranks, text)
        call.groups |= summary.groups() | {"graphs": graph_table(described)}
        note_features(call)
        call.emit(summary.table())
        result = call.finish(described[0])
        checkpoint.finish()
        return result


@implements(SPLIT)
def split(graph: Any, folder: File | None = None, **options: Unpack[SplitKeywords]) -> Result:
    """The splits that `evaluate` would use, for a model outside hpclp.

    They go into a new folder as `1-train.tsv`, `1-probe.tsv` and so on. Without a folder they stay in memory, and the
    result's `splits()` gives them as arrays.
    """
    with running(SPLIT, graph, options) as call:
        if folder is not None and call.options["output"] is not None:
            raise InputError("give `split` its folder once, as the second argument or as output=")
        folder, splitting = call.options["output"] if folder is None else folder, _splitting(call)
        path = None if folder is None else new_split_folder(folder, call.ranks)
        graph, splitters, _ = _planned(call, call.read(graph), splitting)
        table, groups = export_splits(path, graph, splitters, call.options["seed"], call.budget(graph))
        call.groups |= groups
        call.emit(table)
        return call.finish(about_graph(graph))


def _outside_models(call: Call, graph: Graph, splits: int, others: list[Variant]) -> list[Variant]:
    """Those of `--scores`, as rank 0 was given them."""
    given = call.options["scores"] or {}
    files = {name: os.fspath(it) if isinstance(it, str | os.PathLike) else "(in memory)" for name, it in given.items()}
    call.parameters["scores"] = files = call.ranks.broadcast(files)
    if not files:
        del call.parameters["scores"]
    elif call.options["top"] == "mean":
        raise InputError("--top mean needs a score for every pair, which --scores need not have. Give --top a number")
    if taken := [variant.index.name for variant in others if variant.index.name in files]:
        raise InputError(f"--scores {taken[0]} has the name of one of the indices. Give it another")
    with call.ranks.phase("read"):
        return [OutsideModel.of(name, given.get(name), splits, graph, call.limit).variant for name in files]


def _named(graphs: tuple[Any, ...]) -> list[tuple[str | None, Any]]:
    if not graphs:
        raise InputError("`evaluate` needs a graph")
    if len(graphs) == 1 and isinstance(graphs[0], dict) and graphs[0]:
        return [(str(name), graph) for name, graph in graphs[0].items()]
    if len(graphs) == 1 and isinstance(graphs[0], list | tuple) and graphs[0] and all(map(_is_graph, graphs[0])):
        graphs = tuple(graphs[0])
    return [(None, graph) for graph in graphs]


def _is_graph(item: Any) -> bool:
    """As opposed to a pair, in a list that is itself one graph."""
    is_object = hasattr(item, "is_directed") or len(getattr(item, "shape", ())) == 2
    return is_object or isinstance(item, str | os.PathLike | Graph)


def _unique(name: str, described: list[dict[str, Any]]) -> str:
    return f"{name} ({len(described) + 1})" if any(other["name"] == name for other in described) else name


def _splitting(call: Call) -> Splitting:
    folds, holdout, repeats = call.options["folds"], call.options["holdout"], call.options["repeats"]
    keep_connected, time, has_probe = call.options["keep_connected"], call.options["time"], call.has("probe")
    cut, negatives = call.options["cut"], call.parameters["negatives"]
    if str(negatives).isdecimal() and not Path(negatives).exists():
        raise InputError("--negatives takes a file, `degree` or `reverse`. For N uniform non-edges, give --auc N")
    if cut is not None and time is None:
        raise InputError("--cut needs --time COLUMN")
    used = {
        "--cut": cut is not None,
        "--probe": has_probe,
        "--folds": folds is not None and time is None,
        "--holdout": holdout is not None,
        "--keep-connected": keep_connected,
        "--time": time is not None,
        "--repeats": repeats > 1,
        "a --negatives file": negatives not in (None, *_DRAWN_NEGATIVES),
    }
    for option, rivals in {
        "--probe": ("--folds", "--holdout", "--keep-connected", "--time", "--repeats"),
        "--folds": ("--holdout", "--keep-connected"),
        "--cut": ("--holdout",),
        "--time": ("--keep-connected", "--repeats", "a --negatives file"),
    }.items():
        for rival in rivals:
            if used[option] and used[rival]:
                raise InputError(f"{option} and {rival} do not go together. Give one of them")
    if cut is not None:
        call.parameters["cut"] = str(cut)
    elif holdout is not None or keep_connected or time is not None:
        holdout = defaults.HOLDOUT if holdout is None else holdout
    elif not has_probe:
        folds = folds or defaults.FOLDS
    call.parameters |= {"folds": folds, "holdout": holdout}
    drawn = negatives if negatives in _DRAWN_NEGATIVES else None
    return Splitting(folds, holdout, repeats, keep_connected, time is not None, negatives=drawn)


def _has_negatives_file(call: Call, splitting: Splitting) -> bool:
    return call.parameters["negatives"] is not None and splitting.negatives is None


def _planned(call: Call, graph: Graph, splitting: Splitting) -> tuple[Graph, list[Splitter], dict[str, PairFile]]:
    """The graph, with the vertices that the probe and the negatives add to it, its splits, and those two lists."""
    seed, probe, negatives = call.options["seed"], call.options.get("probe"), call.options["negatives"]
    has_probe, has_negatives = call.has("probe"), _has_negatives_file(call, splitting)
    if has_probe and graph.origin.filtered:
        warn(call.ranks, "--where chooses among the rows of GRAPH only. Every row of --probe counts as a hidden edge.")
    with call.ranks.phase("read"):
        sources = dict([("probe", probe)] * has_probe + [("negatives", negatives)] * has_negatives)
        graph, given = read_probe_and_negatives(sources, graph, call.limit)
    with call.ranks.phase("split"):
        if call.options["cut"] is not None:
            splitting = replace(splitting, cut=as_time(graph, call.options["cut"]))
        if not has_probe:
            return graph, plan_splits(graph, splitting, seed, given.get("negatives")), given
        only = given_split(
            graph,
            graph_of_pairs(graph, given["probe"], call.budget(graph), "--probe"),
            splitting,
            seed,
            given.get("negatives"),
        )
        return graph, [lambda _: only], given

"""Fitting `stack` once, and what `--attributes` and `--model` give to the other commands."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from hpclp.api.call import Call, about_graph, running
from hpclp.api.functions import implements
from hpclp.api.training import indices_of, note_features, settings_of, training_of
from hpclp.base.errors import InputError
from hpclp.evaluation.splits import Splitter
from hpclp.graph.graph import Graph
from hpclp.indices.stack.fitted import Fitted
from hpclp.indices.stack.scorer import fit_models
from hpclp.indices.training import Settings
from hpclp.inputs.attributes import AttributeTable
from hpclp.options.jobs import FIT, FitKeywords
from hpclp.results.result import Result, load


@implements(FIT)
def fit(graph: Any, **options: Unpack[FitKeywords]) -> Result:
    """Trains `stack` once. The result is the model, for `model=`, and its table has each `feature`'s `importance`.

    It serves the same graph, a later one, or another of the same kind and with the same attributes.
    """
    with running(FIT, graph, options) as call:
        if call.output is not None and Path(call.output).suffix.lower() not in (".h5", ".hdf5"):
            raise InputError(f"a model can only be kept as HDF5, not as {call.output}. End its name in .h5")
        inputs = StackInputs(call)
        graph = inputs.with_vertices(call.read(graph))
        training = training_of(call, graph, inputs.added_to(settings_of(call), graph))
        models = fit_models(training)
        call.groups["importances"] = models[0].importances()
        call.groups |= Fitted.of(models, graph, training.settings.attributes).tables()
        note_features(call)
        call.emit(call.groups["importances"])
        return call.finish(about_graph(graph))


class StackInputs:
    """A call's `--attributes` and `--model`, if it has them. All methods are collective."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._table: AttributeTable | None = None
        self._model: Fitted | None = None
        for option in ("attributes", "model") if "index" in call.options else ():
            if call.has(option) and "stack" not in [index.name for index in indices_of(call, "stack")]:
                raise InputError(f"--{option} is for `stack` alone. Add it to --index, or leave --index out")
        if call.has("model"):
            with call.ranks.phase("read"), call.ranks.agreed():
                self._model = _read_model(call.options["model"]) if call.ranks.is_root else None
            self._model = call.ranks.broadcast(self._model)

    def with_vertices(self, graph: Graph) -> Graph:
        """Reads the attributes, and returns the graph with all the vertices that they name."""
        if not self._call.has("attributes"):
            return graph
        with graph.ranks.phase("read"):
            self._table = AttributeTable(self._call.options["attributes"], graph, self._call.limit)
            return self._table.with_its_vertices(graph)

    def added_to(self, settings: Settings, graph: Graph, splitters: Sequence[Splitter] = ()) -> Settings:
        """A model is refused if it does not suit the graph, or has seen the probe of one of these splits."""
        with graph.ranks.phase("read"):
            attributes = self._table.of_vertices(graph) if self._table else None
        if self._model is not None:
            self._model.refuse_other_kind(graph, attributes)
            for splitter in splitters:
                split = splitter(graph)
                self._model.refuse_seen_probe(split.train, split.probe)
        return replace(settings, attributes=attributes, model=self._model)


def _read_model(source: Any) -> Fitted:
    name = source if isinstance(source, str | os.PathLike) else "the given model"
    result = load(source) if name is source else source
    if not isinstance(result, Result) or result.command != "fit":
        raise InputError(f"--model takes a result of `hpclp fit`, and {name} is none")
    try:
        return Fitted.from_tables(result.groups)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"cannot use {name}, which hpclp {result.version} fitted: it is damaged, or that version had other "
            "features. Fit it again"
        ) from error

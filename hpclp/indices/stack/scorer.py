"""The family of one: a model that is learned or given, applied to given pairs or to a shortlist."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array, Columns
from hpclp.base.list_column import ListColumn
from hpclp.engine.query import Query, Reducer
from hpclp.graph.attributes import Attributes
from hpclp.graph.graph import Graph
from hpclp.indices.index import INDICES, Index, Scorer, Variant
from hpclp.indices.stack.algebra import two_mode_blocks
from hpclp.indices.stack.features import Features, in_own_units
from hpclp.indices.stack.model import Effort, Model, learn
from hpclp.indices.stack.shortlist import Shortlist
from hpclp.indices.stack.similarity import NEAREST, Similarity, topic_count
from hpclp.indices.training import Training
from hpclp.mpi.memory import MEBIBYTE, Budget

_LEADING_FEATURES = 3
_BYTES_PER_HIDDEN_EXAMPLE = 10_000  # with its non-edges; as much again for each further kind of feature
_BYTES_PER_OWN_VERTEX = 900  # the blocks of vectors in the making
_BYTES_PER_VERTEX = 800  # four blocks of vectors and the features of the ends, once on a node
_BYTES_PER_OWN_ARC = 64  # an inner graph, its walks and the temporaries of describing it, for each kind of feature
_BYTES_PER_TERM = 64
_LEAST_WORKING_BYTES = 32 * MEBIBYTE


class _Learned(NamedTuple):
    """All that a `Graph` keeps for its next call."""

    model: Model
    features: Features
    shortlist: Shortlist
    budget: Budget
    """The one that the other two work within. Each call sets it to what it has to spare."""


class StackScorer(Scorer):
    ranks_every_pair = False

    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        super().__init__(training, variants)
        attributes, fitted = training.settings.attributes, training.settings.model
        self._bytes = 0  # what an earlier call has left is in the ledger already
        key = "stack", attributes and attributes.fingerprint, fitted and fitted.fingerprint()
        self._learned = training.recall(key, self._learn, lambda _: self._bytes)

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        budget.require(_held_bytes(graph, None) + _LEAST_WORKING_BYTES, index.name)

    def score_pairs(self, pairs: Array) -> Array:
        with self._within_budget():
            return self._probabilities(pairs)[None]

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        (reducer,) = reducers.values()
        with self._within_budget():
            self._learned.shortlist.search(query, self._probabilities, reducer)

    def explain(self, pairs: Array) -> dict[str, Any]:
        """The features that raised each pair's log-odds most, with their values and what they added."""
        parts, names = [], np.array(self._learned.model.names, object)
        with self._within_budget():
            for features in self._learned.features.in_batches(pairs):
                values = self._learned.model.matrix(features)
                effects = self._learned.model.networks.effects(values)
                order = np.argsort(-effects, axis=0, kind="stable")[:_LEADING_FEATURES]
                taken = (np.take_along_axis(table, order, 0).T.astype(np.float64) for table in (values, effects))
                parts.append((names[order.T], *taken))
        columns = map(ListColumn.of_rows, map(np.concatenate, zip(*parts, strict=True)))
        return dict(zip(("features", "feature_values", "feature_effects"), columns, strict=True))

    def details(self) -> dict[str, Columns]:
        return {"importances": self._learned.model.importances()}

    def _learn(self) -> _Learned:
        graph, settings = self.training.graph, self.training.settings
        self._bytes = _held_bytes(graph, settings.attributes)
        with self.training.budget.reserved(self._bytes, "stack"):
            inside, similarity = _prepared(self.training)
            models = settings.model.models if settings.model else _models(inside, similarity, for_any_size=False)
            # A model that was fitted on a smaller graph brings a second set of networks, which need no exact walks.
            model = models[0 if Effort.for_graph(graph).walk_steps else -1]
            features = Features(inside, model.walk_steps, similarity)
        return _Learned(model, features, Shortlist(inside, similarity), inside.budget)

    @contextlib.contextmanager
    def _within_budget(self) -> Iterator[None]:
        budget = self.training.budget
        with budget.reserved(self._bytes, "stack"):
            self._learned.budget.limit, self._learned.budget.spare = budget.limit, budget.spare
            yield

    def _probabilities(self, pairs: Array) -> Array:
        scores = []
        for features in self._learned.features.in_batches(pairs):
            with self.training.graph.ranks.phase("learn"):
                scores.append(self._learned.model.probabilities(features))
        return np.concatenate(scores)


def fit_models(training: Training) -> list[Model]:
    """The models that between them serve a graph of any size. Collective."""
    graph, budget = training.graph, training.budget
    size = _held_bytes(graph, training.settings.attributes)
    budget.require(size + _LEAST_WORKING_BYTES, "stack")
    with budget.reserved(size, "stack"):
        return _models(*_prepared(training), for_any_size=True)


def _prepared(training: Training) -> tuple[Training, Similarity | None]:
    graph, settings, attributes = in_own_units(training.graph), training.settings, training.settings.attributes
    with graph.ranks.phase("algebra"):
        similarity = Similarity(graph, attributes, settings.seed, training.budget) if attributes else None
    # The copy of the graph has a store of its own, so what the store keeps does not lead back to it.
    return Training(replace(graph), settings, replace(training.budget)), similarity


def _models(training: Training, similarity: Similarity | None, for_any_size: bool) -> list[Model]:
    graph, budget = training.graph, training.budget
    for_copy = _bytes_of_features(graph, training.settings.attributes, 1, 1)
    has_splits_for_all = 2 * Effort.for_graph(graph).splits > graph.ranks.size > 1
    side_by_side = has_splits_for_all and for_copy + _LEAST_WORKING_BYTES <= budget.spare
    with budget.reserved(for_copy * side_by_side, "stack"):
        return learn(training, similarity, side_by_side, for_any_size)


def _held_bytes(graph: Graph, attributes: Attributes | None) -> int:
    effort, ranks = Effort.for_graph(graph), graph.ranks
    kinds = 1 + graph.directed + graph.weighted / 2 + graph.timed
    if attributes is not None:
        kinds += 1 + (len(attributes.numbers) + len(attributes.categories)) / 10
    examples = int(_BYTES_PER_HIDDEN_EXAMPLE * effort.splits * effort.positives * kinds)
    return examples + _bytes_of_features(graph, attributes, ranks.size, ranks.smallest_node)


def _bytes_of_features(graph: Graph, attributes: Attributes | None, ranks: int, node_size: int) -> int:
    """A rank's share of what `Features` holds."""
    arcs = 2 * (graph.records or graph).edges * (1 + graph.directed + graph.weighted + 3 * graph.timed)
    own = _BYTES_PER_OWN_ARC * arcs + (_BYTES_PER_OWN_VERTEX + 400 * two_mode_blocks(graph)) * graph.vertices
    shared = (_BYTES_PER_VERTEX + 128 * two_mode_blocks(graph)) * graph.vertices + 8 * graph.edges
    if attributes is None:
        return own // ranks + shared // node_size
    topics, columns = 4 * topic_count(attributes), len(attributes.numbers) + len(attributes.categories)
    own += (4 * topics + 16 * NEAREST) * graph.vertices
    shared += (4 * topics + 8 * NEAREST + 20 * columns) * graph.vertices + 8 * graph.edges * len(attributes.categories)
    on_rank_0 = 2 * topics * graph.vertices + _BYTES_PER_TERM * len(attributes.terms.indices)
    return own // ranks + shared // node_size + on_rank_0


INDICES["stack"] = Index("stack", StackScorer, None, uses_weights=True)

"""Learns from splits inside the training graph how likely a pair is to be a hidden edge."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array, Columns, ratio
from hpclp.graph.graph import Graph
from hpclp.indices.stack.examples import FOLDS, Rates, draw_examples
from hpclp.indices.stack.features import FIRST_COSTLY, Features
from hpclp.indices.stack.similarity import Similarity
from hpclp.indices.stack.trees import LEAVES, Trees, boost
from hpclp.indices.training import Training
from hpclp.mpi.progress import Progress

_MOST_SPLITS = 20
_EDGES_OVER_ALL_SPLITS = 200_000
_HIDDEN_EXAMPLES = 30_000
# With few vertices, many trees learn to recognise each one, which spoils the top of the ranking.
_LEAST_TREES, _MOST_TREES, _VERTICES_PER_TREE = 100, 300, 2
_LEARNING_RATE = 0.05
# A large graph has many candidates to score, and examples from so many vertices that larger steps do no harm.
_LARGE_VERTICES, _LARGE_EXAMPLES, _LARGE_TREES, _LARGE_LEARNING_RATE = 10_000, 20_000, 80, 0.18
# Exact walks from every vertex read every arc once a step.
_WALK_WORK = 6 * 10**9
_LEAST_STEPS, _MOST_STEPS = 6, 24


class Effort(NamedTuple):
    """How much work goes into a model. The graph's size alone decides, never the ranks or the memory."""

    splits: int
    positives: int
    """The hidden edges that each split gives as examples."""
    walk_steps: int
    """0 if exact walks would take too long."""
    trees: int
    learning_rate: float

    @classmethod
    def for_graph(cls, graph: Graph) -> "Effort":
        splits = min(max(_EDGES_OVER_ALL_SPLITS // max(graph.edges, 1), 1), _MOST_SPLITS)
        positives = min(graph.edges // FOLDS + 1, _HIDDEN_EXAMPLES // splits)
        steps = min(_WALK_WORK // (graph.vertices * (graph.vertices + 2 * graph.edges)), _MOST_STEPS)
        trees = min(max(graph.vertices // _VERTICES_PER_TREE, _LEAST_TREES), _MOST_TREES)
        if splits == 1 and graph.vertices > _LARGE_VERTICES:
            return cls(splits, min(positives, _LARGE_EXAMPLES), 0, _LARGE_TREES, _LARGE_LEARNING_RATE)
        return cls(splits, positives, steps if steps >= _LEAST_STEPS else 0, trees, _LEARNING_RATE)


@dataclass(frozen=True, eq=False)
class Model:
    names: list[str]
    """Of the features, in the order in which the trees number them."""
    gains: Array
    """For each feature, its share of what the trees gained."""
    rates: Rates
    walk_steps: int
    trees: Trees

    def probabilities(self, features: Columns) -> Array:
        odds = np.exp(np.minimum(self.trees.log_odds(self._matrix(features)), 100)) * self.rates.prior_odds(features)
        return odds / (1 + odds)

    def effects(self, features: Columns) -> Array:
        """What each feature adds to the log-odds, with a row per feature and a column per pair."""
        effects, terms = self.trees.effects(self._matrix(features)), self.rates.terms(features)
        total = sum(terms.values())
        for name, term in terms.items():  # the correction for the sample is shared among the features that make it
            effects[self.names.index(name)] += np.log1p(total / self.rates.uniform) * ratio(term, total)
        return effects

    def importances(self) -> Columns:
        order = np.argsort(-self.gains, kind="stable")
        return {"feature": np.array(self.names, object)[order], "importance": self.gains[order]}

    def tables(self) -> dict[str, Columns]:
        """All of it as plain arrays, for a file."""
        rates = [self.rates.by_feature.get(name, 0.0) for name in self.names]
        constants = {"hidden_rate": self.rates.hidden, "uniform_rate": self.rates.uniform, "steps": self.walk_steps}
        return {
            "constants": {name: np.array([value]) for name, value in constants.items()},
            "features": {"name": np.array(self.names, object), "importance": self.gains, "rate": np.array(rates)},
            "trees": {name: values.reshape(-1) for name, values in self.trees._asdict().items()},
        }

    @classmethod
    def from_tables(cls, tables: Mapping[str, Columns]) -> "Model":
        """Raises KeyError, IndexError or ValueError if they are not a model's. The kernels check no index."""
        features, constants = tables["features"], {name: values[0] for name, values in tables["constants"].items()}
        trees = Trees.zeros(len(tables["trees"]["value"]) // LEAVES)
        for name, values in trees._asdict().items():
            values[:] = tables["trees"][name].reshape(values.shape)
        names = features["name"].tolist()
        if (trees.feature >= len(names)).any() or (trees.left_leaves >> (LEAVES - 1)).any():
            raise ValueError("a test leads out of its tree")
        by_feature = {name: rate for name, rate in zip(names, features["rate"].tolist(), strict=True) if rate}
        rates = Rates(float(constants["hidden_rate"]), float(constants["uniform_rate"]), by_feature)
        return cls(names, features["importance"], rates, int(constants["steps"]), trees)

    def _matrix(self, features: Columns) -> Array:
        return np.stack([features[name] for name in self.names])


def learn(
    training: Training, similarity: Similarity | None, side_by_side: bool, for_any_size: bool = False
) -> list[Model]:
    """The model, and `for_any_size` a second one without exact walks if the first has them. Collective.

    Rank 0 fits the trees, on examples whose order does not depend on the ranks.
    """
    ranks, effort = training.graph.ranks, Effort.for_graph(training.graph)
    rates = Rates.for_graph(training.graph, effort.positives, similarity)
    names, features, is_hidden = gather_examples(training, effort, rates, similarity, side_by_side)
    widths = {effort.walk_steps: len(names)}
    if for_any_size and effort.walk_steps:
        widths[0] = names.index(FIRST_COSTLY)
    with ranks.phase("learn"):
        models = []
        for steps, width in widths.items() if ranks.is_root else ():
            # A graph of a few edges may give nothing to tell apart. The rates alone then rank its pairs.
            trees, gains = Trees.zeros(0), np.zeros(width)
            if 0 < is_hidden.sum() < len(is_hidden):
                rows = np.ascontiguousarray(features[:, :width])
                booster = boost(rows, is_hidden, effort.trees, effort.learning_rate, training.settings.seed)
                trees, gains = Trees.of(booster), booster.feature_importance("gain")
            models.append(Model(names[:width], ratio(gains, gains.sum()), rates, steps, trees))
        return ranks.broadcast(models)


def gather_examples(
    training: Training, effort: Effort, rates: Rates, similarity: Similarity | None, side_by_side: bool
) -> tuple[list[str], Array, Array]:
    """The names of the features, and on rank 0 a row of them and a label for each example. Collective.

    `side_by_side`, each rank takes whole inner splits on a copy of the graph. Otherwise all work on each.
    """
    ranks, seed, rows, labels = training.graph.ranks, training.settings.seed, [], []
    graph, at_once = (training.graph.replicated(), ranks.size) if side_by_side else (training.graph, 1)
    names: list[str] = []
    with Progress(ranks, "stack: inner splits", effort.splits) as progress:
        for first in range(0, effort.splits, at_once):
            number, own, is_hidden = first + ranks.rank % at_once, np.empty((0, 0), np.float32), np.empty(0, bool)
            if number < effort.splits:
                with ranks.phase("split"):
                    inner, pairs, is_hidden = draw_examples(graph, rates, seed, number, effort.splits, similarity)
                batches = []
                for columns in Features(training.on(inner), effort.walk_steps, similarity).in_batches(pairs):
                    names = list(columns)
                    batches.append(np.stack(list(columns.values())).T)
                own = np.concatenate(batches, out=np.empty((len(pairs), len(names)), np.float32))
            rows.append(ranks.gather(own.reshape(len(is_hidden), ranks.max(len(names)))))
            labels.append(ranks.gather(is_hidden))
            progress.advance(min(at_once, effort.splits - first))
    return ranks.broadcast(names), np.concatenate(rows), np.concatenate(labels)

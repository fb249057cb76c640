"""Learns from splits inside the training graph how likely a pair is to be a hidden edge."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array, Columns, ratio
from hpclp.graph.graph import Graph
from hpclp.indices.stack.examples import FOLDS, Rates, draw_examples
from hpclp.indices.stack.features import Features, features_for
from hpclp.indices.stack.networks import Networks
from hpclp.indices.stack.similarity import Similarity
from hpclp.indices.training import Training
from hpclp.mpi.progress import Progress

_MOST_SPLITS = 20
_EDGES_OVER_ALL_SPLITS = 200_000
_HIDDEN_EXAMPLES = 20_000
_NETWORKS = 16
# A large graph has many candidates to score, and examples from so many vertices that a few networks will do.
_LARGE_VERTICES, _LARGE_NETWORKS = 10_000, 2
# Exact walks from every vertex read every arc once a step.
_WALK_WORK = 6 * 10**9
_LEAST_STEPS, _MOST_STEPS = 6, 24
_LARGEST_LOG_ODDS = 100
_EXAMPLES_FOR_SHARES = 2048


class Effort(NamedTuple):
    """How much work goes into a model. The graph's size alone decides, never the ranks or the memory."""

    splits: int
    positives: int
    """The hidden edges that each split gives as examples."""
    walk_steps: int
    """0 if exact walks would take too long."""
    networks: int

    @classmethod
    def for_graph(cls, graph: Graph) -> "Effort":
        splits = min(max(_EDGES_OVER_ALL_SPLITS // max(graph.edges, 1), 1), _MOST_SPLITS)
        positives = min(graph.edges // FOLDS + 1, _HIDDEN_EXAMPLES // splits)
        steps = min(_WALK_WORK // (graph.vertices * (graph.vertices + 2 * graph.edges)), _MOST_STEPS)
        if splits == 1 and graph.vertices > _LARGE_VERTICES:
            return cls(splits, positives, 0, _LARGE_NETWORKS)
        return cls(splits, positives, steps if steps >= _LEAST_STEPS else 0, _NETWORKS)


@dataclass(frozen=True, eq=False)
class Model:
    names: list[str]
    """Of the features, in the order in which the networks number them."""
    shares: Array
    """For each feature, its share of the sizes of all effects among the examples."""
    walk_steps: int
    networks: Networks

    def probabilities(self, features: Columns) -> Array:
        odds = np.exp(np.clip(self.networks.log_odds(self.matrix(features)), -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        return np.asarray(odds / (1 + odds))

    def matrix(self, features: Columns) -> Array:
        """With a row per feature and a column per pair."""
        return np.stack([features[name] for name in self.names])

    def importances(self) -> Columns:
        order = np.argsort(-self.shares, kind="stable")
        return {"feature": np.array(self.names, object)[order], "importance": self.shares[order]}

    def tables(self) -> dict[str, Columns]:
        """All of it as plain arrays, for a file."""
        return {
            "constants": {"steps": np.array([self.walk_steps])},
            "features": {"name": np.array(self.names, object), "importance": self.shares},
            **self.networks.tables(),
        }

    @classmethod
    def from_tables(cls, tables: Mapping[str, Columns]) -> "Model":
        """Raises KeyError, IndexError or ValueError if they are not a model's. The kernels check no index."""
        names, shares = tables["features"]["name"].tolist(), tables["features"]["importance"]
        return cls(names, shares, int(tables["constants"]["steps"][0]), Networks.from_tables(tables, len(names)))


def learn(
    training: Training, similarity: Similarity | None, side_by_side: bool, for_any_size: bool = False
) -> list[Model]:
    """The model, and `for_any_size` a second one without exact walks if the first has them. Collective.

    Rank 0 fits it, on examples whose order does not depend on the ranks.
    """
    ranks, effort, seed = training.graph.ranks, Effort.for_graph(training.graph), training.settings.seed
    rates = Rates.for_graph(training.graph, effort.positives, similarity)
    names, features, is_hidden = gather_examples(training, effort, rates, similarity, side_by_side)
    walk_steps = [effort.walk_steps, 0] if for_any_size and effort.walk_steps else [effort.walk_steps]
    with ranks.phase("learn"):
        models = []
        for steps in walk_steps if ranks.is_root else ():
            taken = features_for(names, steps > 0)
            examples = features if taken == names else features.take([names.index(name) for name in taken], axis=1)
            models.append(_fitted(taken, examples, is_hidden, rates, effort._replace(walk_steps=steps), seed))
        return ranks.broadcast(models)


def _fitted(names: list[str], examples: Array, is_hidden: Array, rates: Rates, effort: Effort, seed: int) -> Model:
    if not 0 < is_hidden.sum() < len(is_hidden):
        # A graph of a few edges may give nothing to tell apart. All its pairs then score alike.
        return Model(names, np.zeros(len(names)), effort.walk_steps, Networks.constant(len(names), -np.log(FOLDS)))
    log_priors = np.log(rates.prior_odds(dict(zip(names, examples.T, strict=True))))
    networks = Networks.fit(examples, is_hidden, log_priors, effort.networks, seed)
    sizes = np.abs(networks.effects(examples[:: len(examples) // _EXAMPLES_FOR_SHARES + 1].T)).sum(axis=1)
    return Model(names, ratio(sizes, sizes.sum()), effort.walk_steps, networks)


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

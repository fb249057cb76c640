"""The family of one: a model that is learned when it is first needed, applied to given pairs or to a shortlist."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hpclp.base.arrays import Array
from hpclp.engine.search import Candidates, Reducer, Search
from hpclp.graph.graph import Graph
from hpclp.indices.index import INDICES, Index, Scorer, Variant
from hpclp.indices.stack.features import Features
from hpclp.indices.stack.model import Model, learn
from hpclp.indices.stack.plan import Plan
from hpclp.indices.stack.shortlist import candidates
from hpclp.indices.training import Training
from hpclp.mpi.memory import MEBIBYTE, Budget

_LIBRARY_BYTES = 100 * MEBIBYTE  # LightGBM and what it imports
_BYTES_PER_EXAMPLE = 700
_BYTES_PER_OWN_VERTEX = 1500  # four blocks of vectors, and those in the making
_BYTES_PER_VERTEX = 200  # a block's halo, and the tables of labels
_BYTES_PER_OWN_ARC = 48  # an inner graph, and the temporaries of describing it
_LEAST_WORKING_BYTES = 32 * MEBIBYTE


class StackScorer(Scorer):
    ranks_every_pair = False
    takes_max_degree = False

    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        super().__init__(training, variants)
        self._plan = Plan.for_graph(training.graph)
        # The indices that serve as features plan their rounds within what the model leaves.
        budget = replace(training.budget, spare=training.budget.spare - _held_bytes(training.graph))
        self._inside = replace(training, budget=budget)

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        budget.require(_held_bytes(graph) + _LEAST_WORKING_BYTES, index.name)

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        return graph.non_edges

    def score_pairs(self, pairs: Array) -> Array:
        model, scores = self._model, []
        for features in self._features.in_batches(pairs):
            with self.training.graph.ranks.phase("learn"):
                scores.append(model.probabilities(features))
        return np.concatenate(scores)[None]

    def search(self, search: Search, reducers: Mapping[int, Reducer]) -> None:
        (reducer,) = reducers.values()
        self._model  # noqa: B018 (learned before the candidates take their room)
        for round, pairs in candidates(self._inside, search):
            (scores,) = self.score_pairs(pairs)
            with self.training.graph.ranks.phase("reduce"):
                reducer.add(Candidates(*pairs.T.copy()), scores)
                if round is not None:
                    reducer.end_round(round)

    def details(self) -> dict[str, dict[str, Array]]:
        names, shares = np.array(list(self._model.gains), object), np.array(list(self._model.gains.values()))
        order = np.argsort(-shares, kind="stable")
        return {"importances": {"feature": names[order], "importance": shares[order]}}

    @cached_property
    def _model(self) -> Model:
        return learn(self._inside, self._plan)

    @cached_property
    def _features(self) -> Features:
        return Features(self._inside, self._plan.walk_steps)


def _held_bytes(graph: Graph) -> int:
    own = _BYTES_PER_OWN_VERTEX * graph.rows.height + _BYTES_PER_OWN_ARC * len(graph.rows.indices)
    shared = _BYTES_PER_EXAMPLE * Plan.for_graph(graph).examples + _BYTES_PER_VERTEX * graph.vertices
    return int(_LIBRARY_BYTES + shared + graph.ranks.max(own))


INDICES["stack"] = Index("stack", StackScorer, None)

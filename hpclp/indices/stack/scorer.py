"""The family of one: a model that is learned when it is first needed, applied to given pairs or to a shortlist."""

from collections.abc import Mapping, Sequence

import numpy as np

from hpclp.base.arrays import Array
from hpclp.engine.query import Query, Reducer
from hpclp.graph.graph import Graph
from hpclp.indices.index import INDICES, Index, Scorer, Variant
from hpclp.indices.stack.features import Features
from hpclp.indices.stack.model import learn
from hpclp.indices.stack.plan import Plan
from hpclp.indices.stack.shortlist import search_shortlist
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

    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        super().__init__(training, variants)
        graph = training.drop_directions_and_weights()
        plan = Plan.for_graph(graph)
        # The indices that serve as features plan their rounds within what the model leaves.
        budget = Budget(training.budget.limit, training.budget.spare - _held_bytes(graph))
        self._inside = Training(graph, training.settings, budget)
        self._model = learn(self._inside, plan)
        self._features = Features(self._inside, plan.walk_steps)

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        budget.require(_held_bytes(graph) + _LEAST_WORKING_BYTES, index.name)

    def score_pairs(self, pairs: Array) -> Array:
        model, scores = self._model, []
        for features in self._features.in_batches(pairs):
            with self.training.graph.ranks.phase("learn"):
                scores.append(model.probabilities(features))
        return np.concatenate(scores)[None]

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        (reducer,) = reducers.values()
        training = Training(self.training.graph, self.training.settings, self._inside.budget)
        search_shortlist(training, query, lambda pairs: self.score_pairs(pairs)[0], reducer)

    def details(self) -> dict[str, dict[str, Array]]:
        names, shares = np.array(list(self._model.gains), object), np.array(list(self._model.gains.values()))
        order = np.argsort(-shares, kind="stable")
        return {"importances": {"feature": names[order], "importance": shares[order]}}


def _held_bytes(graph: Graph) -> int:
    own = _BYTES_PER_OWN_VERTEX * graph.rows.height + _BYTES_PER_OWN_ARC * len(graph.rows.indices)
    shared = _BYTES_PER_EXAMPLE * Plan.for_graph(graph).examples + _BYTES_PER_VERTEX * graph.vertices
    return int(_LIBRARY_BYTES + shared + graph.ranks.max(own))


INDICES["stack"] = Index("stack", StackScorer, None)

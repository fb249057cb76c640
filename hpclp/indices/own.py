"""A user's function `f(train, pairs) -> scores` as an index."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.engine.all_pairs import all_candidates, block_rounds
from hpclp.engine.last_place import feed
from hpclp.engine.rounds import own_sources
from hpclp.engine.search import Reducer, Search
from hpclp.graph.graph import Graph
from hpclp.indices.index import Index
from hpclp.indices.user_code import function_in, scores_from
from hpclp.indices.whole_graph import WOULD_DO, WholeGraphScorer, bytes_of_copy
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import note

_MOST_PAIRS_AT_ONCE = 2**18
_BYTES_PER_PAIR = 1024  # nearly all of it is left to the function
_BYTES_PER_CANDIDATE = 96
_PAIRS_WORTH_A_NOTE = 10**8


@dataclass(frozen=True)
class Function:
    """Makes any callable hashable, as the formula of an index has to be."""

    call: Callable[..., Any] = field(compare=False)
    identity: int


def own_index(given: str | Callable[..., Any]) -> Index:
    """The index of a function, or of `file.py:function`."""
    if isinstance(given, str):
        file, _, name = given.strip().rpartition(":")
        function = function_in(Path(file), name)
    else:
        function, named = given, given.func if isinstance(given, functools.partial) else given
        name = getattr(named, "__name__", type(named).__name__).strip("<>")
    return Index(name, OwnScorer, Function(function, id(function)))


class OwnScorer(WholeGraphScorer):
    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        size = bytes_of_copy(graph) + _BYTES_PER_CANDIDATE * graph.vertices
        budget.require(size, f"a copy of the whole graph for your function {index.name}", WOULD_DO)

    def score_pairs(self, pairs: Array) -> Array:
        whole = self.whole
        with self.training.graph.ranks.agreed():
            return np.array([self._scores(variant.index, whole, pairs) for variant in self.variants])

    def search(self, search: Search, reducers: Mapping[int, Reducer]) -> None:
        ranks, whole = self.training.graph.ranks, self.whole
        sources = own_sources(whole, search)
        ahead = len(sources) * (whole.vertices - 1) // (1 if search.per_vertex else 2)
        if ahead >= _PAIRS_WORTH_A_NOTE:
            shorter = "`predict --vertices` and `evaluate --auc N --top 0` need far fewer"
            note(ranks, f"Ahead: all {ahead:,} pairs, since your function may be non-zero anywhere. {shorter}.")
        height = max(self._batch // whole.vertices, 1)
        cuts = np.concatenate([[0], sources[height::height], [whole.vertices]])
        for round in block_rounds(ranks, whole, search, cuts):
            with ranks.agreed(), ranks.phase("reduce"):
                for batch in all_candidates(round, search, self._batch):
                    pairs = np.column_stack([batch.sources, batch.targets])
                    for position, reducer in reducers.items():
                        feed(reducer, search, batch, self._scores(self.variants[position].index, whole, pairs))
            with ranks.phase("reduce"):
                for reducer in reducers.values():
                    reducer.end_round(round)

    @property
    def _batch(self) -> int:
        room = self.training.budget.spare - bytes_of_copy(self.training.graph)
        return max(min(_MOST_PAIRS_AT_ONCE, room // _BYTES_PER_PAIR), 1)

    def _scores(self, index: Index, whole: Graph, pairs: Array) -> Array:
        scores = np.empty(len(pairs))
        with whole.ranks.phase("walk"):
            for start in range(0, len(pairs), self._batch):
                batch = slice(start, start + self._batch)
                scores[batch] = scores_from(index.formula.call, index.name, whole, pairs[batch])
        return scores

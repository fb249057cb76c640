"""The indices that sum over walks of every length: Katz and rooted PageRank."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array, ratio
from hpclp.base.errors import InputError
from hpclp.engine.long_walks import BYTES_PER_VERTEX, LongSums, LongWalk
from hpclp.engine.query import Query, Reducer
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import with_columns
from hpclp.graph.matrix import NEED_NO_COPY, adjacency_of, bytes_of_copy
from hpclp.indices.index import Index, WalkScorer, index_of
from hpclp.mpi.memory import Budget

# The sweeps grow as 1 / (1 − ε·λmax). At this product they are some 200,000.
_SLOWEST_DECAY = 0.9999
# ARPACK needs more vertices than it keeps vectors.
_FEW_VERTICES = 128


class LongFormula(NamedTuple):
    step: Array
    """For each own vertex, the factor of a step that leaves it. None may be negative, and the sums must converge."""
    score: Callable[[LongSums], Array]
    """It must be 0 without a walk, and never negative."""


class LongWalkScorer(WalkScorer):
    """An index is a collective function from the training graph, and any parameter, to a `LongFormula`."""

    takes_max_degree = False

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        size = BYTES_PER_VERTEX * graph.vertices + bytes_of_copy(graph)
        budget.require(size, f"{index.name} on {graph.vertices:,} vertices", NEED_NO_COPY)

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        """The work goes by sources and not by pairs, so a sample of pairs would cost as much as all of them."""
        return float(graph.vertices)

    @classmethod
    def most_candidates(cls, graph: Graph) -> int:
        return graph.non_edges

    def walks(self, positions: Sequence[int], near: Array | Query) -> Iterator[tuple[Sequence[int], LongWalk]]:
        graph = with_columns(self.training.graph, "weight")
        lists = {"first": graph.outgoing, "middle": graph.outgoing, "back": graph.incoming}
        for position in positions:
            step, score = self.variants[position].index.formula(graph, *self.variants[position].arguments)
            vertices = {"step": step, "strength": graph.outgoing.weight_sums()}
            yield [position], LongWalk(graph, lists, vertices, partial(_scores, position, score))

    def score_pairs(self, pairs: Array) -> Array:
        """All the pairs of a source go to its owner, so that no two ranks sum the same walks."""
        (asked,), reply = self.training.graph.partition.send_to_owners(pairs[:, 0], pairs)
        with self._block_reserved():
            return np.stack([reply(scores) for scores in super().score_pairs(asked)])

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        with self._block_reserved():
            super().search(query, reducers)

    def _block_reserved(self) -> AbstractContextManager[None]:
        return self.training.budget.reserved(BYTES_PER_VERTEX * self.training.graph.vertices, "a block of long walks")


def _scores(position: int, score: Callable[[LongSums], Array], sums: LongSums) -> Iterator[tuple[int, Array]]:
    yield position, score(sums)


@index_of(LongWalkScorer, "epsilon", uses_weights=True)
def katz(graph: Graph, epsilon: float) -> LongFormula:
    """All walks, one of length l weighing ε^l."""
    _refuse_divergence(graph, epsilon)
    return LongFormula(np.full(graph.partition.owned, float(epsilon)), lambda sums: sums.walks)


@index_of(LongWalkScorer, "damping", uses_weights=True)
def ppr(graph: Graph, damping: float) -> LongFormula:
    """Rooted PageRank, π(x,y) + π(y,x): how often a random walker who keeps returning to one end is at the other."""

    def score(sums: LongSums) -> Array:
        there = (1 - damping) * sums.walks
        # Without directions the walk is reversible, so s(x)·π(x,y) = s(y)·π(y,x).
        return there if graph.directed else there * (1 + ratio(sums.source_strength, sums.target_strength))

    return LongFormula(ratio(damping, graph.outgoing.weight_sums()), score)


def _refuse_divergence(graph: Graph, epsilon: float) -> None:
    # No eigenvalue passes the largest sum of a row.
    if epsilon * graph.ranks.max(float(graph.outgoing.weight_sums().max(initial=0))) <= _SLOWEST_DECAY:
        return
    largest = graph.ranks.max(_largest_eigenvalue(graph.replicated()))
    if epsilon * largest > _SLOWEST_DECAY:
        fault = "diverges" if epsilon * largest > 1 - 1e-9 else "converges too slowly"
        raise InputError(
            f"katz {fault} at --epsilon {epsilon:g}. It needs a value at least {1 - _SLOWEST_DECAY:.2%} below "
            f"1/λmax = {1 / largest:.6g}. In `evaluate` that is the bound of one split; the one that `predict` names "
            "for the whole graph holds for all"
        )


def _largest_eigenvalue(whole: Graph) -> float:
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import eigs, eigsh

    matrix, solver, which = adjacency_of(whole), eigsh, "LA"
    if whole.directed:  # only the arcs on cycles count, and the others would keep the solver from converging
        component, matrix = connected_components(matrix, connection="strong")[1], matrix.tocoo(copy=True)
        matrix.data *= component[matrix.row] == component[matrix.col]
        solver, which = eigs, "LR"
    if not matrix.data.any():
        return 0.0
    if whole.vertices <= _FEW_VERTICES:
        return float(np.abs(np.linalg.eigvals(matrix.toarray())).max())
    return float(solver(matrix, 1, which=which, v0=np.ones(whole.vertices), tol=1e-12)[0][0].real)

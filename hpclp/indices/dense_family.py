"""How the dense indices are computed: each is a matrix of scores, of which every rank holds some rows."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import TooLargeError
from hpclp.engine.all_pairs import AllPairs
from hpclp.engine.query import Query, Reducer
from hpclp.engine.walk import BATCH
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import with_columns
from hpclp.graph.matrix import NEED_NO_COPY, bytes_of_copy
from hpclp.graph.rows import grouped
from hpclp.indices.index import INDICES, Index, Scorer, Variant
from hpclp.indices.row_blocks import BLOCK, RowBlocks
from hpclp.indices.training import Training
from hpclp.mpi.memory import Budget

_TEMPORARY_BLOCKS = 12
# So few pairs get only their own rows. A usual probe has more, and the search that follows it needs every row anyway.
_FEW_PAIRS_PER_VERTEX = 1 / 32


class _DenseFormula(NamedTuple):
    matrix: Callable[..., Array]
    squares: float
    largest: float
    by_rows: bool
    follows_arcs: bool


def dense(
    squares: float,
    parameter: str | None = None,
    largest: float = math.inf,
    by_rows: bool = True,
    uses_weights: bool = False,
    follows_arcs: bool = False,
) -> Callable[[Any], Any]:
    """Registers a collective function from `RowBlocks`, and the parameter if there is one, to the matrix of scores.

    Besides its result it may hold `squares` n × n matrices of floats at once. It takes up to `largest` vertices. Unless
    it works `by_rows`, it is always asked for every row. Unless it `follows_arcs`, it sees no directions.
    """

    def register(matrix: Any) -> Any:
        formula = _DenseFormula(matrix, squares, largest, by_rows, follows_arcs)
        INDICES[matrix.__name__] = Index(matrix.__name__, DenseScorer, formula, parameter, uses_weights)
        return matrix

    return register


class DenseScorer(Scorer):
    signed = True

    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        super().__init__(training, variants)
        self._wanted = np.zeros(0, bool)
        self._held: dict[int, tuple[RowBlocks, Array]] = {}

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        purpose = f"{index.name} on {graph.vertices:,} vertices"
        size = _working_bytes(index, graph) + RowBlocks.bytes_of_share(graph.vertices, graph.ranks.size)
        if graph.vertices > index.formula.largest:
            raise TooLargeError(f"{purpose} is past its limit of {index.formula.largest:,}. {NEED_NO_COPY}")
        budget.require(size, purpose, NEED_NO_COPY)

    def score_pairs(self, pairs: Array) -> Array:
        """A pair is read in the row of its source, as in a search, so that both agree to the last bit."""
        graph, scores = self.training.graph, np.empty((len(self.variants), len(pairs)))
        ranks, pairs = graph.ranks, graph.space.oriented(pairs)
        are_few = ranks.sum(len(pairs)) <= _FEW_PAIRS_PER_VERTEX * graph.vertices
        self._want_rows(ranks.concatenate(pairs[:, 0].copy()) if are_few else np.arange(graph.vertices))
        by_holder = grouped(pairs[:, 0] // BLOCK % ranks.size, ranks.size)
        asked, counts = ranks.exchange(pairs[by_holder.indices], by_holder.lengths())
        for position in self._held_first(range(len(self.variants))):
            blocks, matrix = self._compute(position)
            scores[position, by_holder.indices] = ranks.exchange(blocks.entries(matrix, asked), counts)[0]
            del blocks, matrix
        return scores

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        all_pairs = AllPairs(self.training.graph, query)
        self._want_rows(all_pairs.sources)
        for position in self._held_first(reducers):
            self._search(all_pairs, position, reducers[position])

    def _search(self, all_pairs: AllPairs, position: int, reducer: Reducer) -> None:
        blocks, matrix = self._compute(position)
        all_pairs.search(blocks.cuts, BATCH, lambda pairs: [(0, blocks.entries(matrix, pairs))], {0: reducer})

    def _want_rows(self, vertices: Array) -> None:
        """If the rows that were first asked for fall short, all are computed."""
        if len(self._wanted) and self._wanted[vertices].all():
            return
        needs_all = len(self._wanted) or not all(variant.index.formula.by_rows for variant in self.variants)
        self._wanted, self._held = np.full(self.training.graph.vertices, bool(needs_all)), {}
        self._wanted[vertices] = True

    def _held_first(self, positions: Iterable[int]) -> list[int]:
        return sorted(positions, key=lambda position: position not in self._held)

    def _compute(self, position: int) -> tuple[RowBlocks, Array]:
        """As many matrices are kept as fit, and the others are computed again when they are needed."""
        import scipy.linalg  # noqa: F401 (only a BLAS that is loaded can be limited)
        from threadpoolctl import threadpool_limits

        if position not in self._held:
            training, ranks, variant = self.training, self.training.graph.ranks, self.variants[position]
            for_results = training.budget.spare - _working_bytes(variant.index, training.graph)
            most = for_results // RowBlocks.bytes_of_share(training.graph.vertices, ranks.size)
            while self._held and len(self._held) >= most:
                self._held.popitem()
            graph = training.graph if variant.index.formula.follows_arcs else training.drop_directions()
            with ranks.phase("lists"):
                whole = with_columns(graph, *["weight"] * variant.index.uses_weights).replicated()
            # A threaded BLAS adds in an order that depends on the number of threads.
            with ranks.phase("algebra"), threadpool_limits(1, "blas"):
                blocks = RowBlocks(ranks, whole, training.settings.seed, self._wanted)
                self._held[position] = blocks, variant.index.formula.matrix(blocks, *variant.arguments)
        return self._held[position]


def _working_bytes(index: Index, graph: Graph) -> int:
    rows = index.formula.squares * graph.vertices + _TEMPORARY_BLOCKS * BLOCK
    return int(8 * rows * graph.vertices) + bytes_of_copy(graph)

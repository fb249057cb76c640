"""How the dense indices are computed: each is a matrix of scores, of which every rank holds some rows."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import TooLargeError
from hpclp.engine.all_pairs import all_candidates, block_rounds
from hpclp.engine.last_place import feed
from hpclp.engine.search import Reducer, Search
from hpclp.graph.graph import Graph
from hpclp.graph.rows import grouped
from hpclp.indices.index import INDICES, Index, Variant
from hpclp.indices.sheet import BLOCK, Sheet
from hpclp.indices.training import Training
from hpclp.indices.walking import BATCH
from hpclp.indices.whole_graph import WOULD_DO, WholeGraphScorer, bytes_of_copy
from hpclp.mpi.memory import Budget

_TEMPORARY_BLOCKS = 12
# So few pairs get only their own rows. A usual probe has more, and the search that follows it needs every row anyway.
_FEW_PAIRS_PER_VERTEX = 1 / 32


class Formula(NamedTuple):
    matrix: Callable[..., Array]
    squares: float
    largest: float
    by_rows: bool


def dense(
    squares: float, parameter: str | None = None, largest: float = math.inf, by_rows: bool = True
) -> Callable[[Any], Any]:
    """Registers a collective function from a `Sheet`, and the parameter if there is one, to the matrix of scores.

    Besides its result it may hold `squares` n × n matrices of floats at once. It takes up to `largest` vertices.
    Unless it works `by_rows`, its sheet always has every row.
    """

    def register(matrix: Any) -> Any:
        formula = Formula(matrix, squares, largest, by_rows)
        INDICES[matrix.__name__] = Index(matrix.__name__, DenseScorer, formula, parameter)
        return matrix

    return register


class DenseScorer(WholeGraphScorer):
    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        super().__init__(training, variants)
        self._sheet: Sheet | None = None
        self._held: dict[int, Array] = {}

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        purpose = f"{index.name} on {graph.vertices:,} vertices"
        size = _working_bytes(index, graph) + Sheet.bytes_of_share(graph.vertices, graph.ranks.size)
        if graph.vertices > index.formula.largest:
            raise TooLargeError(f"{purpose} is past its limit of {index.formula.largest:,}. {WOULD_DO}")
        budget.require(size, purpose, WOULD_DO)

    def score_pairs(self, pairs: Array) -> Array:
        """A pair is read in the row of its smaller end, as in a search, so that both agree to the last bit."""
        ranks, scores = self.training.graph.ranks, np.empty((len(self.variants), len(pairs)))
        pairs = np.sort(pairs, axis=1)
        are_few = ranks.sum(len(pairs)) <= _FEW_PAIRS_PER_VERTEX * self.training.graph.vertices
        sheet = self._sheet_with(ranks.concatenate(pairs[:, 0].copy()) if are_few else None)
        by_holder = grouped(sheet.holders(pairs[:, 0]), ranks.size)
        asked, counts = ranks.exchange(pairs[by_holder.indices], by_holder.lengths())
        for position in self._held_first(range(len(self.variants))):
            answers = self._matrix(position)[sheet.places[asked[:, 0]], asked[:, 1]]
            scores[position, by_holder.indices] = ranks.exchange(answers, counts)[0]
        return scores

    def search(self, search: Search, reducers: Mapping[int, Reducer]) -> None:
        sheet = self._sheet_with(search.sources)
        for position in self._held_first(reducers):
            self._search(sheet, self._matrix(position), search, reducers[position])

    def _search(self, sheet: Sheet, matrix: Array, search: Search, reducer: Reducer) -> None:
        with sheet.ranks.phase("reduce"):
            for round in block_rounds(sheet.ranks, self.whole, search, sheet.cuts):
                for batch in all_candidates(round, search, BATCH):
                    feed(reducer, search, batch, matrix[sheet.places[batch.sources], batch.targets])
                reducer.end_round(round)

    def _sheet_with(self, vertices: Array | None) -> Sheet:
        """One with the rows of these vertices, or of all. If the first sheet falls short, the second has every row."""
        graph = self.training.graph
        wanted = np.ones(graph.vertices, bool) if vertices is None else np.bincount(vertices, None, graph.vertices) > 0
        if self._sheet is None or not self._sheet.wanted[wanted].all():
            if self._sheet or not all(variant.index.formula.by_rows for variant in self.variants):
                wanted[:] = True
            self._sheet, self._held = Sheet(graph.ranks, self.whole, self.training.settings.seed, wanted), {}
        return self._sheet

    def _held_first(self, positions: Iterable[int]) -> list[int]:
        return sorted(positions, key=lambda position: position not in self._held)

    def _matrix(self, position: int) -> Array:
        """Collective. As many matrices are kept as fit, and the others are computed again when they are needed."""
        import scipy.linalg  # noqa: F401 (only a BLAS that is loaded can be limited)
        from threadpoolctl import threadpool_limits

        if position not in self._held:
            graph, variant = self.training.graph, self.variants[position]
            room = self.training.budget.spare - _working_bytes(variant.index, graph)
            while self._held and len(self._held) >= room // Sheet.bytes_of_share(graph.vertices, graph.ranks.size):
                self._held.popitem()
            # A threaded BLAS adds in an order that depends on the number of threads.
            with graph.ranks.phase("algebra"), threadpool_limits(1, "blas"):
                self._held[position] = variant.index.formula.matrix(self._sheet, *variant.arguments)
        return self._held[position]


def _working_bytes(index: Index, graph: Graph) -> int:
    rows = index.formula.squares * graph.vertices + _TEMPORARY_BLOCKS * BLOCK
    return int(8 * rows * graph.vertices) + bytes_of_copy(graph)

"""The scores that a model outside hpclp gave to some pairs of one split, as an index.

The owner of a pair's source keeps its score in a temporary file, so a list may be far longer than the memory.
"""

import contextlib
import tempfile
import weakref
from collections.abc import Iterator, Mapping

import numpy as np

from hpclp.base.arrays import VERTEX, Array, key_pairs, offsets, pair_keys, run_starts
from hpclp.base.errors import InputError
from hpclp.base.jit import kernel
from hpclp.base.ties import score_below, tie_keys
from hpclp.engine.query import Candidates, Query, Reducer
from hpclp.graph.graph import Graph
from hpclp.indices.index import Scorer
from hpclp.mpi.memory import Budget

_ROW = np.dtype([("pair", np.uint64), ("score", np.int64)])
# A row, and the temporaries of sorting it and of feeding it to a reducer.
_BYTES_PER_ROW = 160
_HELD_BYTES = 2**22
_LARGEST_KEY = 2**42 - 2**31 - 1  # of a finite score


class ListedScores:
    """Without directions, a pair is kept in both orders. A score is kept as its tie key."""

    def __init__(self, graph: Graph, budget: Budget, role: str) -> None:
        """`role` names the list in errors."""
        self._graph, self._budget, self._role = graph, budget, role
        self._file = tempfile.SpooledTemporaryFile(_HELD_BYTES, prefix="hpclp-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._run_lengths: list[int] = []
        self._per_source = np.zeros(graph.partition.owned, np.int64)
        self._lowest, self._highest, self._nearest_zero = 0, 0, _LARGEST_KEY
        self._bounds = np.empty((0, 1), np.int64)
        """For each sorted run of the file, the rows at which the ranges of sources start."""

    def append(self, pairs: Array, scores: Array) -> None:
        """Adds every rank's (m, 2) array of vertices. Collective."""
        graph, keys = self._graph, tie_keys(scores)
        self._lowest, self._highest = int(keys.min(initial=self._lowest)), int(keys.max(initial=self._highest))
        self._nearest_zero = int(np.abs(keys).min(initial=self._nearest_zero, where=keys != 0))
        if not graph.directed:
            pairs, keys = np.concatenate([pairs, pairs[:, ::-1]]), np.tile(keys, 2)
        (pairs, keys), _ = graph.partition.send_to_owners(pairs[:, 0], pairs, keys)
        run = np.empty(len(keys), _ROW)
        run["pair"], run["score"] = pair_keys(*pairs.T), keys
        with graph.ranks.agreed(), self._reporting_failure():
            self._file.write(run[np.argsort(run["pair"])].tobytes())
            self._file.flush()
        self._run_lengths.append(len(run))
        np.add.at(self._per_source, pairs[:, 0] - VERTEX(graph.partition.own.start), 1)

    def finish(self) -> None:
        """Cuts the own sources into ranges whose rows fit the memory. Collective."""
        ranks, own = self._graph.ranks, self._graph.partition.own
        self._lowest, self._highest = ranks.min(self._lowest), ranks.max(self._highest)
        self._nearest_zero = ranks.min(self._nearest_zero)
        if self._above_zero(np.array([self._highest]))[0] > _LARGEST_KEY:
            raise InputError(f"the scores of {self._role} span 600 orders of magnitude, with both signs. Rescale them")
        ranges = np.cumsum(self._per_source) // self._budget.items(_BYTES_PER_ROW, 0.25)
        cuts = np.append(np.flatnonzero(run_starts(ranges)), len(ranges)) + own.start
        firsts, starts = pair_keys(cuts, np.zeros_like(cuts)), offsets(np.array(self._run_lengths, np.int64))
        self._bounds = np.empty((len(self._run_lengths), len(cuts)), np.int64)
        for run, bounds in enumerate(self._bounds):
            bounds[:] = starts[run] + np.searchsorted(self._read(starts[run], starts[run + 1])["pair"], firsts)

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """The sorted keys of the own pairs, each once, with scores in the listed order that are all above 0."""
        for starts, stops in zip(self._bounds.T, self._bounds.T[1:], strict=False):
            rows = np.concatenate([np.empty(0, _ROW), *map(self._read, starts, stops)])
            rows = rows[np.argsort(rows["pair"], kind="stable")]
            is_first = run_starts(rows["pair"])
            if len(clashes := rows["pair"][run_starts(rows["score"]) & ~is_first]):
                one, other = self._graph.names.at(key_pairs(clashes[:1])[0]).tolist()
                either = "" if self._graph.directed else ", in either order, since the graph has no directions"
                raise InputError(f"{self._role} has two scores for {one!r}, {other!r}. Give a pair one score{either}")
            scores = np.empty(np.count_nonzero(is_first))
            _fill_scores(self._above_zero(rows["score"][is_first]), scores)
            yield rows["pair"][is_first], scores

    def _above_zero(self, keys: Array) -> Array:
        """Moves the tie keys up in their order, so that a pair that is not listed can score 0."""
        gap = self._nearest_zero - 1
        return keys - np.sign(keys) * gap - min(self._lowest + gap, 0) + 1

    def _read(self, start: int, stop: int) -> Array:
        self._file.seek(int(start) * _ROW.itemsize)
        return np.frombuffer(self._file.read(int(stop - start) * _ROW.itemsize), _ROW)

    @contextlib.contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"cannot keep {self._role} in {tempfile.gettempdir()}: {error.strerror}. "
                f"Set TMPDIR to a folder with {2 * _ROW.itemsize} bytes free for each pair"
            ) from error


class ListedScorer(Scorer):
    """The formula of an index is its `ListedScores`."""

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        return 0.0  # The list has been read anyway.

    def score_pairs(self, pairs: Array) -> Array:
        (asked,), reply = self.training.graph.partition.send_to_owners(pairs[:, 0], pairs)
        wanted, scores = pair_keys(*asked.T), np.zeros((len(self.variants), len(asked)))
        for row, variant in zip(scores, self.variants, strict=True):
            for keys, listed in variant.index.formula.blocks():
                is_listed = _is_among(wanted, keys)
                row[is_listed] = listed[np.searchsorted(keys, wanted[is_listed])]
        return np.array([reply(row) for row in scores])

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        graph = self.training.graph
        is_source = np.zeros(graph.partition.owned, bool)
        is_source[query.sources] = True
        for position, reducer in reducers.items():
            for keys, scores in self.variants[position].index.formula.blocks():
                sources, targets = key_pairs(keys).T
                is_wanted = is_source[sources - VERTEX(graph.partition.own.start)]
                is_wanted &= (targets > sources) | ~query.starts_above(sources)
                if query.targets is not None:
                    is_wanted &= query.targets[targets]
                for edges in filter(None, (graph, query.excluded)):
                    is_wanted &= ~are_own_arcs(edges, keys)
                reducer.add(Candidates(sources[is_wanted], targets[is_wanted]), scores[is_wanted])


def are_own_arcs(graph: Graph, keys: Array) -> Array:
    """For the sorted keys of pairs whose sources this rank owns. It takes no communication."""
    if not len(keys):
        return np.empty(0, bool)
    first, last = key_pairs(keys[[0, -1]])[:, 0].tolist()
    rows = graph.rows.block(first - graph.partition.own.start, last + 1 - graph.partition.own.start)
    return _is_among(keys, pair_keys(rows.per_entry(np.arange(first, last + 1)), rows.indices))


def _is_among(keys: Array, ordered: Array) -> Array:
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return ordered[np.searchsorted(ordered, keys).clip(max=len(ordered) - 1)] == keys


@kernel
def _fill_scores(keys: Array, scores: Array) -> None:
    """A score with each of these positive tie keys."""
    for position in range(len(keys)):
        scores[position] = score_below(keys[position] + 1)

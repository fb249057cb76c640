"""Superstep 4 for `predict --per-vertex`: the K best of each source, sent to rank 0 at the end of each round."""

import itertools
from collections.abc import Callable

import numpy as np

from hpclp.base.arrays import VERTEX, Array, run_starts
from hpclp.graph.rows import Rows
from hpclp.ranks.communicator import Ranks
from hpclp.supersteps.last_place import best_per_source
from hpclp.supersteps.rounds import Round
from hpclp.supersteps.search import Candidates, Reducer

_FIRST_ROOM = 2**23


class PerVertex(Reducer):
    _filled: int

    def __init__(self, ranks: Ranks, count: int, piece: int, deliver: Callable[[Array, Array, Array], None]) -> None:
        """Every rank calls `deliver(sources, targets, scores)`, rank 0 with about `piece` rows at a time, in order."""
        self._ranks, self._count, self._piece, self._deliver = ranks, count, piece, deliver
        self._forget()

    def add(self, candidates: Candidates, scores: Array) -> None:
        if not candidates.are_best:
            candidates, scores = best_per_source(candidates, scores, self._count, keep_ties=False)
        columns = (candidates.sources, candidates.targets, scores)
        start, self._filled = self._filled, self._filled + len(columns[0])
        for at, column in enumerate(columns):
            if self._filled > len(self._columns[at]):
                held, self._columns[at] = self._columns[at][:start], np.empty(2 * self._filled, self._columns[at].dtype)
                self._columns[at][:start] = held
            self._columns[at][start : self._filled] = column

    def held(self) -> list[Array]:
        """This rank's sources, targets and scores since the last round ended."""
        return [column[: self._filled] for column in self._columns]

    def end_round(self, round: Round) -> None:
        ranks, deal = self._ranks, round.deal
        columns = self.held() if round.in_order else _by_source(*self.held())
        self._forget()
        bounds = np.searchsorted(columns[0], deal.cuts.astype(VERTEX))
        counts = ranks.sum(np.diff(bounds))
        piece = np.cumsum(counts) // self._piece
        cuts = np.flatnonzero(np.diff(piece, prepend=-1, append=piece[-1] + 1)).tolist()
        for start, stop in itertools.pairwise(cuts):
            mine, holders = slice(bounds[start], bounds[stop]), deal.holders[start:stop]
            self._deliver(*(ranks.gather_runs(column[mine], holders, counts[start:stop]) for column in columns))

    def _forget(self) -> None:
        # Untouched pages cost nothing, so there is room from the start for all but the largest rounds.
        self._columns: list[Array] = [np.empty(_FIRST_ROOM, dtype) for dtype in (VERTEX, VERTEX, np.float64)]
        self._filled = 0


def _by_source(sources: Array, targets: Array, scores: Array) -> list[Array]:
    starts = np.flatnonzero(run_starts(sources))
    order = np.argsort(sources[starts]).astype(VERTEX)
    rows = Rows(np.append(starts, len(sources)), targets, scores).take(order)
    return [rows.per_entry(sources[starts[order]]), rows.indices, rows.values]

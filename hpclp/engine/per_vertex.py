"""Superstep 4 for `predict --per-vertex`: the K best of each source, sent to rank 0 at the end of each round."""

from collections.abc import Callable

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets, run_starts
from hpclp.engine.last_place import best_per_source
from hpclp.engine.rounds import Round
from hpclp.engine.search import Candidates, Reducer
from hpclp.graph.rows import Rows
from hpclp.mpi.communicator import Ranks

# Untouched pages cost nothing, so there is room from the start for the rows of most rounds.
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
        start, self._filled = self._filled, self._filled + len(scores)
        starts = np.flatnonzero(run_starts(candidates.sources))
        self._runs.append((candidates.sources[starts], starts + start))
        for at, column in enumerate((candidates.targets, scores)):
            if self._filled > len(self._columns[at]):
                held, self._columns[at] = self._columns[at][:start], np.empty(4 * self._filled, self._columns[at].dtype)
                self._columns[at][:start] = held
            self._columns[at][start : self._filled] = column

    def held(self) -> tuple[Array, Rows]:
        """This rank's sources since the last round ended, and a row of targets and scores for each."""
        sources, starts = map(np.concatenate, zip(*self._runs, strict=True))
        return sources, Rows(np.append(starts, self._filled), *(column[: self._filled] for column in self._columns))

    def end_round(self, round: Round) -> None:
        ranks, deal, (sources, rows) = self._ranks, round.deal, self.held()
        self._forget()
        lengths, order = rows.lengths(), None if round.in_order else np.argsort(sources).astype(VERTEX)
        if order is not None:
            sources, lengths = sources[order], lengths[order]
        # The dealt ranges are cut further, so that none has more rows than a piece.
        cuts = np.sort(np.append(deal.cuts, np.arange(deal.cuts[0], deal.cuts[-1], self._piece // self._count + 1)))
        bounds = np.searchsorted(sources, cuts.astype(VERTEX))
        counts = ranks.sum(np.diff(offsets(lengths)[bounds]))
        ranges = np.flatnonzero(counts)
        piece = np.cumsum(counts[ranges]) // self._piece
        for chosen in np.split(ranges, np.flatnonzero(np.diff(piece)) + 1):
            first, last = (bounds[chosen[0]], bounds[chosen[-1] + 1]) if len(chosen) else (0, 0)
            mine = rows.block(first, last) if order is None else rows.take(order[first:last])
            columns = (mine.per_entry(sources[first:last]), mine.indices, mine.values)
            holders = deal.holder_of(cuts[chosen])
            self._deliver(*(ranks.gather_runs(column, holders, counts[chosen]) for column in columns))

    def _forget(self) -> None:
        self._columns: list[Array] = [np.empty(_FIRST_ROOM, dtype) for dtype in (VERTEX, np.float64)]
        self._runs, self._filled = [(np.empty(0, VERTEX), np.empty(0, np.int64))], 0

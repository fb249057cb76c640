"""Superstep 4 for `predict`: the K best pairs of the graph or of each source. Ties go to the smaller names."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from hpclp.base.arrays import VERTEX, Array, key_pairs, offsets, pair_keys, run_starts
from hpclp.base.ties import tie_keys
from hpclp.engine.best_k import best_per_source
from hpclp.engine.query import ABOVE_ZERO, Assignment, Candidates, Goal, Reducer
from hpclp.graph.rows import Lists, Rows
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget

# A kept pair is three words, and twice K of them are sorted at once.
_BYTES_PER_PAIR = 96
# Pages that stay untouched cost nothing, so the first buffers are large enough for most jobs.
_FIRST_CAPACITY = 2**23


class Top(Reducer):
    """Each rank keeps its own K best, and the ranks agree at the end on the K best of those."""

    goal = Goal.ABOVE_THRESHOLD

    def __init__(self, ranks: Ranks, count: int, threshold: int = ABOVE_ZERO, needs_names: bool = True) -> None:
        self._ranks, self.count, self.needs_names = ranks, count, needs_names
        self._threshold = self._sure_threshold = self._estimate = threshold
        self._forget()

    @contextlib.contextmanager
    def within(self, budget: Budget) -> Iterator[None]:
        """Enters its pairs in the ledger."""
        purpose = f"keeping the best {self.count:,} pairs"
        with budget.reserved(self.count * _BYTES_PER_PAIR, purpose, "--per-vertex writes as it goes"):
            yield

    def add(self, candidates: Candidates, scores: Array) -> None:
        keys = tie_keys(scores)
        kept = np.flatnonzero((keys >= self._threshold) & (keys != 0))
        if len(kept):
            pairs = pair_keys(candidates.sources[kept], candidates.targets[kept])
            self._parts.append((keys[kept], pairs, scores[kept]))
            self._held += len(kept)
            if self._held >= (1.5 if self._is_full else 1) * self.count:
                self._trim()

    def threshold(self, next_source: int = 0) -> int:
        # Once K pairs with smaller names reach the threshold, a tie with it is not enough.
        return self._threshold + (self._is_full and (next_source > self._last_source or not self.needs_names))

    def for_sample(self, share: float) -> "Top":
        """A reducer for a search from this share of the sources, from which to estimate the final threshold."""
        # The margin makes it rare that fewer than K pairs reach the sample's last place.
        return Top(self._ranks, int(1.4 * share * self.count) + 16, self._threshold, self.needs_names)

    def estimate_threshold(self, sample: "Top") -> None:
        """Collective."""
        self._threshold = self._estimate = sample._agree_on_threshold()

    def retract_estimate(self) -> bool:
        """Whether the estimate was too high. If so all is forgotten, and the search must be run again. Collective."""
        if self._estimate == self._sure_threshold or self._ranks.sum(self._held) >= self.count:
            return False
        self._threshold = self._estimate = self._sure_threshold
        self._forget()
        return True

    def gather(self) -> tuple[Array, Array]:
        """The best pairs and their scores on rank 0, best first. Collective."""
        ranks, threshold = self._ranks, self._agree_on_threshold()
        ((keys, pairs, scores),) = self._parts
        kept, ties = keys > threshold, np.flatnonzero(keys == threshold)
        better, tied = ranks.sum(np.array([np.count_nonzero(kept), len(ties)])).tolist()
        if better + tied > self.count:  # every rank may hold K pairs that tie for the last place
            ties = ties[np.argsort(pairs[ties])]
            last = np.uint64(ranks.kth_smallest(pairs[ties], self.count - better))
            ties = ties[pairs[ties] <= last]
        kept[ties] = True
        keys, pairs, scores = (ranks.gather(column[kept]) for column in (keys, pairs, scores))
        # Ranks by score and by name fit one word, and sorting words is many times faster than `np.lexsort`.
        by_name = np.argsort(pairs)
        by_score = np.unique(-keys[by_name], return_inverse=True)[1]
        order = by_name[key_pairs(np.sort(pair_keys(by_score, np.arange(len(keys))))[: self.count])[:, 1]]
        return key_pairs(pairs[order]), scores[order]

    def _forget(self) -> None:
        self._parts = [(np.empty(0, np.int64), np.empty(0, np.uint64), np.empty(0))]
        self._held, self._is_full, self._last_source = 0, False, 0

    def _trim(self) -> None:
        keys, pairs, scores = (np.concatenate(column) for column in zip(*self._parts, strict=True))
        if len(keys) >= self.count:
            self._threshold = int(np.partition(keys, -self.count)[-self.count])
            kept = keys > self._threshold
            places = self.count - np.count_nonzero(kept)
            last = np.partition(pairs[keys == self._threshold], places - 1)[places - 1]
            kept |= (keys == self._threshold) & (pairs <= last)
            keys, pairs, scores = keys[kept], pairs[kept], scores[kept]
            self._is_full, self._last_source = True, int(last >> np.uint64(32))
        self._parts, self._held = [(keys, pairs, scores)], len(keys)

    def _agree_on_threshold(self) -> int:
        """The K-th best key over all ranks, if they hold that many."""
        self._trim()
        ranks, keys = self._ranks, self._parts[0][0]
        threshold, surplus = ranks.max(self._threshold), ranks.sum(len(keys)) - self.count
        return threshold if surplus < 0 else max(threshold, ranks.kth_smallest(np.sort(keys), surplus + 1))


class PerVertex(Reducer):
    """Holds the best of a round's sources, and hands them over when the round ends."""

    goal = Goal.BEST_PER_SOURCE
    needs_names = True
    _filled: int

    def __init__(
        self, ranks: Ranks, count: int, deliver: Callable[[Array, Array, Array], None], piece: int, gathers: bool = True
    ) -> None:
        """Every rank calls `deliver(sources, targets, scores)` equally often, with about `piece` rows at a time.

        If it `gathers`, rank 0 gets all the rows, in order. Otherwise each rank gets those that it found.
        """
        self._ranks, self.count, self._deliver, self._piece, self._gathers = ranks, count, deliver, piece, gathers
        self._start_round(_FIRST_CAPACITY)

    def add(self, candidates: Candidates, scores: Array) -> None:
        if not candidates.are_best:
            candidates, scores = best_per_source(candidates, scores, self.count, keeps_ties=False)
        start, self._filled = self._filled, self._filled + len(scores)
        starts = np.flatnonzero(run_starts(candidates.sources))
        self._runs.append((candidates.sources[starts], starts + start))
        for at, column in enumerate((candidates.targets, scores)):
            if self._filled > len(self._columns[at]):
                held, self._columns[at] = self._columns[at][:start], np.empty(4 * self._filled, self._columns[at].dtype)
                self._columns[at][:start] = held
            self._columns[at][start : self._filled] = column

    def end_round(self, assignment: Assignment) -> None:
        ranks, (targets, scores) = self._ranks, (column[: self._filled] for column in self._columns)
        sources, starts = map(np.concatenate, zip(*self._runs, strict=True))
        best = Lists(Rows(np.append(starts, self._filled), targets), {"score": scores})
        self._start_round(2 * self._filled)
        lengths = best.rows.lengths()
        order = np.argsort(sources).astype(VERTEX) if (sources[1:] < sources[:-1]).any() else None
        if order is not None:
            sources, lengths = sources[order], lengths[order]

        # The assigned ranges of sources are cut further, so that none has more rows than a piece.
        steps = np.arange(assignment.cuts[0], assignment.cuts[-1], self._piece // self.count + 1)
        cuts = np.sort(np.append(assignment.cuts, steps))
        bounds = np.searchsorted(sources, cuts.astype(VERTEX))
        counts = ranks.sum(np.diff(offsets(lengths)[bounds]))
        ranges = np.flatnonzero(counts)
        piece = np.cumsum(counts[ranges]) // min(self._piece * (1 if self._gathers else ranks.size), 2**62)
        for chosen in np.split(ranges, np.flatnonzero(np.diff(piece)) + 1):
            first, last = (bounds[chosen[0]], bounds[chosen[-1] + 1]) if len(chosen) else (0, 0)
            mine = best.block(first, last) if order is None else best.take(order[first:last])
            columns = [mine.rows.per_entry(sources[first:last]), mine.rows.indices, mine.columns["score"]]
            if self._gathers:
                holders = assignment.rank_of(cuts[chosen])
                columns = [ranks.gather_runs(column, holders, counts[chosen]) for column in columns]
            self._deliver(*columns)

    def _start_round(self, capacity: int) -> None:
        self._columns: list[Array] = [np.empty(capacity, dtype) for dtype in (VERTEX, np.float64)]
        self._runs, self._filled = [(np.empty(0, VERTEX), np.empty(0, np.int64))], 0

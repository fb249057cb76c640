"""Superstep 4 for `predict --top`: the K best pairs, with ties going to the smaller names."""

import numpy as np

from hpclp.base.arrays import Array, key_pairs, pair_keys
from hpclp.base.bits import tie_keys
from hpclp.engine.search import ABOVE_ZERO, Candidates, Reducer
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget
from hpclp.mpi.selection import kth_smallest

# A kept pair is three words, and twice K of them are sorted at once.
_BYTES_PER_PAIR = 96


class Top(Reducer):
    def __init__(self, ranks: Ranks, count: int, budget: Budget, floor: int = ABOVE_ZERO) -> None:
        budget.require(count * _BYTES_PER_PAIR, f"keeping the best {count:,} pairs", "--per-vertex writes as it goes")
        self._ranks, self._count, self._budget = ranks, count, budget
        self._floor = self._sure_floor = self._guess = floor
        self._forget()

    def add(self, candidates: Candidates, scores: Array) -> None:
        keys = tie_keys(scores)
        kept = np.flatnonzero((keys >= self._floor) & (keys != 0))
        if len(kept):
            self._parts.append(
                (keys[kept], pair_keys(candidates.sources[kept], candidates.targets[kept]), scores[kept])
            )
            self._held += len(kept)
            if self._held >= (1.5 if self._is_full else 1) * self._count:
                self._trim()

    def floor(self, next_source: int = 0) -> int:
        # Once K pairs with smaller names reach the floor, a tie with it is not enough.
        return self._floor + (self._is_full and next_source > self._last_source)

    def rehearsal(self, share: float) -> "Top":
        """A reducer for a search from this share of the sources, from which to guess the floor."""
        # The margin makes it rare that fewer than K pairs reach the rehearsal's last place.
        return Top(self._ranks, int(1.4 * share * self._count) + 16, self._budget, self._floor)

    def guess_floor(self, rehearsal: "Top") -> None:
        """Collective."""
        self._floor = self._guess = rehearsal._shared_floor()

    def retract_guess(self) -> bool:
        """Collective. Whether the guess was too high. If so all is forgotten, and the search must be run again."""
        if self._guess == self._sure_floor or self._ranks.sum(self._held) >= self._count:
            return False
        self._floor = self._guess = self._sure_floor
        self._forget()
        return True

    def best(self) -> tuple[Array, Array]:
        """Collective. The pairs and their scores on rank 0, best first."""
        floor = self._shared_floor()
        (part,) = self._parts
        keys, pairs, scores = (self._ranks.gather(column[part[0] >= floor]) for column in part)
        # Ranks by score and by name fit one word, and sorting words is many times faster than `np.lexsort`.
        by_name = np.argsort(pairs)
        by_score = np.unique(-keys[by_name], return_inverse=True)[1]
        order = by_name[key_pairs(np.sort(pair_keys(by_score, np.arange(len(keys))))[: self._count])[:, 1]]
        return key_pairs(pairs[order]), scores[order]

    def _forget(self) -> None:
        self._parts = [(np.empty(0, np.int64), np.empty(0, np.uint64), np.empty(0))]
        self._held, self._is_full, self._last_source = 0, False, 0

    def _trim(self) -> None:
        keys, pairs, scores = (np.concatenate(column) for column in zip(*self._parts, strict=True))
        if len(keys) >= self._count:
            self._floor = int(np.partition(keys, -self._count)[-self._count])
            kept = keys > self._floor
            places = self._count - np.count_nonzero(kept)
            last = np.partition(pairs[keys == self._floor], places - 1)[places - 1]
            kept |= (keys == self._floor) & (pairs <= last)
            keys, pairs, scores = keys[kept], pairs[kept], scores[kept]
            self._is_full, self._last_source = True, int(last >> np.uint64(32))
        self._parts, self._held = [(keys, pairs, scores)], len(keys)

    def _shared_floor(self) -> int:
        """The K-th best key over all ranks, if they hold that many."""
        self._trim()
        ranks, keys = self._ranks, self._parts[0][0]
        floor, surplus = ranks.max(self._floor), ranks.sum(len(keys)) - self._count
        return floor if surplus < 0 else max(floor, kth_smallest(ranks, np.sort(keys), surplus + 1))

"""What a job asks of a search: which pairs (`Query`), and what to keep of their scores (`Reducer`)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.graph.graph import Graph

# Scores are compared by their tie keys (see `tie_key`). This is the key of the smallest score above 0.
ABOVE_ZERO = 1
# Lower than the tie key of any score.
NO_THRESHOLD = -(2**62)


@dataclass(frozen=True)
class Query:
    """The candidates of a search. Edges and loops never are, and a pair that scores 0 may be left out."""

    sources: Array
    """The rows of the own vertices to start from, in rising order."""
    targets: Array | None
    """A mask over all vertices of those that may be targets, or None if all may."""
    excluded: Graph | None
    """More pairs to leave out, on the graph's partition."""
    once: bool
    """Whether a pair that could be reached from both of its ends is wanted from the smaller one only."""

    @classmethod
    def each_pair(cls, graph: Graph, excluded: Graph | None = None, among: Array | None = None) -> "Query":
        """Every pair of the pair space once. With `among`, only those whose target is one of these vertices."""
        query = cls.from_sources(graph, None, excluded, among)
        return cls(query.sources, query.targets, excluded, graph.space.is_unordered)

    @classmethod
    def from_sources(
        cls,
        graph: Graph,
        vertices: Array | None,
        excluded: Graph | None = None,
        among: Array | None = None,
        from_right: bool = False,
    ) -> "Query":
        """All the pairs of these sorted vertices, or of each vertex. A two-mode graph is searched from one side."""
        space, own = graph.space, graph.partition.own
        starts, ends = (space.targets, space.sources) if from_right else (space.sources, space.targets)
        first, stop = max(starts.start, own.start), min(starts.stop, own.stop)
        if vertices is None:
            sources = np.arange(first - own.start, stop - own.start, dtype=VERTEX)
        else:
            sources = (vertices[(first <= vertices) & (vertices < stop)] - own.start).astype(VERTEX)
        targets = None
        if among is not None or space.left:
            targets = np.zeros(space.vertices, bool)
            targets[slice(None) if among is None else among] = True
            targets[: ends.start] = targets[ends.stop :] = False
        return cls(sources, targets, excluded, once=False)

    def starts_above(self, sources: Array) -> Array:
        """For each of these vertices, whether its pairs with smaller vertices are left to those."""
        return self.targets[sources] if self.once and self.targets is not None else np.full(len(sources), self.once)


class Assignment(NamedTuple):
    """Which rank searches from which sources: those from `cuts[i]` up to `cuts[i + 1]` are rank `ranks[i]`'s."""

    cuts: Array
    ranks: Array

    def rank_of(self, sources: Array) -> Array:
        return self.ranks[np.searchsorted(self.cuts, sources, side="right") - 1]


class Candidates(NamedTuple):
    """A batch of pairs. All the pairs of one source are in one batch, and next to each other."""

    sources: Array
    targets: Array
    counts: Array | None = None
    """For how many pairs with the very same score each stands. None means one. Less than 0 takes pairs back."""
    are_best: bool = False
    """Whether these are already just the best of each source."""


# For a reducer that looks at the scores alone.
UNNAMED = Candidates(np.empty(0), np.empty(0))


class Goal(Enum):
    """What a reducer has to see. A search may skip the rest."""

    EVERY_SCORE = auto()
    ABOVE_THRESHOLD = auto()
    BEST_PER_SOURCE = auto()
    BEST_PER_SOURCE_WITH_TIES = auto()


class Reducer(ABC):
    """Superstep 4 for one index: it keeps what a job needs of the candidates, and forgets them."""

    goal = Goal.EVERY_SCORE
    count = 0
    """How many pairs it keeps: in all, or for each source."""
    needs_names = False
    """Whether it looks at which pair has a score. If not, the vertices may be numbered in any way."""
    named_pairs: Graph | None = None
    """If it keeps ties, a whole graph of the only pairs that matter by name. Others that tie may come as a count."""

    @property
    def per_source(self) -> int:
        """How many pairs it keeps for each source, or 0 if it does not go by source."""
        return self.count if self.goal in (Goal.BEST_PER_SOURCE, Goal.BEST_PER_SOURCE_WITH_TIES) else 0

    @abstractmethod
    def add(self, candidates: Candidates, scores: Array) -> None:
        """Takes a batch, whose arrays the search will overwrite."""

    def threshold(self, next_source: int = 0) -> int:
        """The least tie key that can still matter, for pairs whose source is at least `next_source`."""
        return ABOVE_ZERO

    def end_round(self, assignment: Assignment) -> None:
        """Collective."""

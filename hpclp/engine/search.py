"""What passes between a search for candidates and the reducers that consume them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.graph.graph import Graph

if TYPE_CHECKING:
    from hpclp.engine.rounds import Round

# The tie key of the smallest score above 0.
ABOVE_ZERO = 1
# Lower than the tie key of any score.
NO_FLOOR = -(2**62)


@dataclass(frozen=True)
class Search:
    """Which candidates are wanted. Edges and loops never are, and a pair that scores 0 may be left out."""

    excluded: Graph | None = None
    """More pairs to leave out, on the graph's partition."""
    per_vertex: int = 0
    """If 0, each pair comes once, from its smaller end. Otherwise from both, and only this many per source matter."""
    sources: Array | None = None
    """With `per_vertex`, the only vertices to start from: sorted, and the same on every rank."""
    keep_ties: bool = False
    """With `per_vertex`, all that tie with a source's last place matter too."""
    prunable: bool = True
    """Whether the reducers need only what reaches their floor. If not, they get no true names."""
    anonymous: bool = False
    """Whether the reducers want only the scores, so that the vertices may be numbered in any way."""
    singled_out: Graph | None = None
    """With `keep_ties`, the only pairs whose targets matter. Others that tie may come as one."""
    top: int = 0
    """Without `per_vertex`, how many of the best pairs are wanted, for a family that has to draw up a shortlist."""


class Candidates(NamedTuple):
    """A batch of pairs. Sources rise from batch to batch, and all the pairs of one source are in one batch."""

    sources: Array
    targets: Array
    counts: Array | None = None
    """For how many pairs with the very same scores each stands. None means one. Less than 0 takes pairs back."""
    are_best: bool = False
    """Whether these are already each source's best, in order."""


# For a reducer that looks at the scores alone.
UNNAMED = Candidates(np.empty(0), np.empty(0))


class Reducer(ABC):
    """Superstep 4 for one index: keeps what a job needs of the candidates, and forgets them."""

    only_counts = False
    """Whether it ignores which pair has a score, so that alike candidates may always come as one."""

    @abstractmethod
    def add(self, candidates: Candidates, scores: Array) -> None:
        """Takes a batch, whose arrays the search will overwrite."""

    def floor(self, next_source: int = 0) -> int:
        """The least tie key that can still matter, for pairs whose source is at least `next_source`."""
        return ABOVE_ZERO

    def end_round(self, round: "Round") -> None:
        """Collective."""

"""What an index is, and what its family must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from hpclp.base.arrays import Array
from hpclp.engine.search import Reducer, Search
from hpclp.graph.graph import Graph
from hpclp.indices.training import Training
from hpclp.mpi.memory import Budget


@dataclass(frozen=True)
class Index:
    name: str
    family: type["Scorer"]
    formula: Any
    """In the terms of its family."""
    parameter: str | None = None
    """`alpha`, `delta` or `epsilon`, if it has one."""


@dataclass(frozen=True)
class Variant:
    """An index with a value for its parameter."""

    index: Index
    value: float | None = None

    @property
    def arguments(self) -> tuple[float, ...]:
        """The last arguments of its formula."""
        return () if self.value is None else (self.value,)


class Scorer(ABC):
    """A family of indices at work on one training graph. It scores all its variants at once. Methods are collective."""

    signed: ClassVar[bool] = False
    """Whether scores can be negative."""
    ranks_every_pair: ClassVar[bool] = True
    """False if `search` finds only a shortlist, so that AUC has to come from `score_pairs`."""
    takes_max_degree: ClassVar[bool] = True
    """False if there are no paths to leave out, so that `max_degree` has to be refused."""

    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        self.training, self.variants = training, variants

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        """Raises TooLargeError, before any work, if the budget does not allow the index on this graph."""

    @classmethod
    def prepare(cls, training: Training, variants: Sequence[Variant]) -> None:
        """Derives what these variants share, before they are dealt to several scorers for want of memory."""

    @classmethod
    @abstractmethod
    def search_work(cls, graph: Graph) -> float:
        """The paths or pairs that a search for all candidates visits."""

    @classmethod
    def most_candidates(cls, graph: Graph) -> int:
        """A bound on the pairs that do not score 0."""
        return min(graph.non_edges, int(cls.search_work(graph))) if cls.ranks_every_pair else graph.non_edges

    @abstractmethod
    def score_pairs(self, pairs: Array) -> Array:
        """The scores of this rank's (m, 2) array of vertices, a row per variant."""

    @abstractmethod
    def search(self, search: Search, reducers: Mapping[int, Reducer]) -> None:
        """Feeds the candidates to each reducer, scored by the variant at that position."""

    def details(self) -> dict[str, dict[str, Array]]:
        """Tables that explain the scores, to keep with the result."""
        return {}


INDICES: dict[str, Index] = {}


def registers(family: type[Scorer], parameter: str | None = None) -> Callable[[Any], Any]:
    """A decorator that makes a function the formula of an index of this family, under the function's name."""

    def register(formula: Any) -> Any:
        INDICES[formula.__name__] = Index(formula.__name__, family, formula, parameter)
        return formula

    return register

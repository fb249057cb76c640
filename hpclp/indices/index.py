"""What an index is, and what its family must be able to do."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.engine import supersteps
from hpclp.engine.query import Query, Reducer
from hpclp.engine.walk import Walk
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Lists
from hpclp.indices.training import Settings, Training
from hpclp.mpi.memory import Budget

# The value of a parameter that is still to be chosen.
AUTO = "auto"


@dataclass(frozen=True)
class Index:
    name: str
    family: type["Scorer"]
    formula: Any
    """In the terms of its family."""
    parameter: str | None = None
    """`alpha`, `delta`, `epsilon` or `damping`, if it has one."""
    uses_weights: bool = False


@dataclass(frozen=True)
class Variant:
    """An index with a value for each parameter that matters to it on some graph."""

    index: Index
    parameters: tuple[tuple[str, Any], ...] = ()

    def get(self, name: str, default: Any = None) -> Any:
        return dict(self.parameters).get(name, default)

    def with_values(self, values: Mapping[str, Any]) -> "Variant":
        return replace(self, parameters=tuple((dict(self.parameters) | dict(values)).items()))

    @property
    def arguments(self) -> tuple[float, ...]:
        """The last arguments of its formula."""
        return (self.get(self.index.parameter),) if self.index.parameter else ()

    @property
    def weighting(self) -> tuple[float, float | None]:
        """The power and the half-life of its weights."""
        return self.get("weight_power", 1.0), self.get("half_life")

    @property
    def undecided(self) -> list[str]:
        """The parameters that are still to be chosen."""
        return [name for name, value in self.parameters if value == AUTO]


class Scorer(ABC):
    """A family of indices at work on one training graph. It scores all its variants at once. All is collective."""

    signed: ClassVar[bool] = False
    """Whether scores can be negative."""
    ranks_every_pair: ClassVar[bool] = True
    """False if `search` finds only a shortlist, so that AUC has to come from `score_pairs`."""
    takes_max_degree: ClassVar[bool] = False
    has_motifs: ClassVar[bool] = False
    needs_common_neighbour: ClassVar[bool] = False
    """Whether a pair without one scores 0, as all the pairs of a two-mode graph then do."""

    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        self.training, self.variants = training, variants
        self.prepare(training, variants)

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        """Raises TooLargeError, before any work, if the budget does not allow the index on this graph."""

    @classmethod
    def prepare(cls, training: Training, variants: Sequence[Variant]) -> None:
        """Derives from the training graph what these variants share."""

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        """The paths or pairs that a search for all candidates visits."""
        return float(graph.non_edges)

    @classmethod
    def most_candidates(cls, graph: Graph) -> int:
        """A bound on the pairs that do not score 0."""
        return min(graph.non_edges, int(cls.search_work(graph)))

    @abstractmethod
    def score_pairs(self, pairs: Array) -> Array:
        """The scores of this rank's (m, 2) array of vertices, a row per variant."""

    @abstractmethod
    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        """Feeds the candidates to each reducer, scored by the variant at that position.

        There are several reducers only if they all take every score.
        """

    def explain(self, pairs: Array) -> dict[str, Any]:
        """Columns for `--explain` that only this family can give, with a cell for each of this rank's (m, 2) pairs.

        A column is an array, or a `ListColumn` of a few items for each pair. Its type must not depend on the pairs.
        """
        return {}

    def details(self) -> dict[str, Columns]:
        """Tables that explain the scores, to keep with the result."""
        return {}


class WalkScorer(Scorer):
    """A family that goes through the supersteps. All that it has to give is its walks."""

    takes_max_degree = True

    @abstractmethod
    def walks(self, positions: Sequence[int], near: Array | Query) -> Iterator[tuple[Sequence[int], Walk]]:
        """As few walks as serve the variants at these positions, each with the positions that it serves.

        They need only be right for the query, or for this rank's array of pairs.
        """

    def score_pairs(self, pairs: Array) -> Array:
        scores = np.empty((len(self.variants), len(pairs)))
        for _, walk in self.walks(range(len(self.variants)), pairs):
            supersteps.score_pairs(walk, pairs, scores, self.training.budget)
        return scores

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        for served, walk in self.walks(list(reducers), query):
            supersteps.search(walk, query, {position: reducers[position] for position in served}, self.training.budget)

    def without_hubs(self, lists: Lists, degrees: Array) -> Lists:
        """No path leads on from a vertex whose degree is above `max_degree`."""
        limit = self.training.settings.max_degree
        return lists if limit is None else lists.keep(lists.rows.per_entry(degrees <= limit))


INDICES: dict[str, Index] = {}


def index_of(family: type[Scorer], parameter: str | None = None, uses_weights: bool = False) -> Callable[[Any], Any]:
    """A decorator that makes a function the formula of an index of this family, under the function's name."""

    def register(formula: Any) -> Any:
        INDICES[formula.__name__] = Index(formula.__name__, family, formula, parameter, uses_weights)
        return formula

    return register


def variants_of(indices: Iterable[Index], values: Mapping[str, Sequence[Any]], graph: Graph) -> list[Variant]:
    """Each index once for every combination of the values of the parameters that matter to it on this graph."""
    variants = []
    for index in indices:
        matter = {
            str(index.parameter): index.parameter is not None,
            "weight_power": index.uses_weights and (graph.weighted or "half_life" in values),
            "half_life": index.uses_weights,
            "motif": index.family.has_motifs and graph.directed,
        }
        names = [name for name, matters in matter.items() if matters and name in values]
        for chosen in itertools.product(*(values[name] for name in names)):
            variants.append(Variant(index, tuple(zip(names, chosen, strict=True))))
    return variants


def in_families(
    training: Training, variants: Iterable[Variant]
) -> Iterator[tuple[type[Scorer], Training, list[Variant]]]:
    """The variants that can share a scorer, with their family and the training graph under their weights."""
    groups: dict[tuple[float, float | None], dict[type[Scorer], list[Variant]]] = {}
    for variant in variants:
        groups.setdefault(variant.weighting, {}).setdefault(variant.index.family, []).append(variant)
    for weighting, families in groups.items():
        for family, members in families.items():
            yield family, training.with_weights(*weighting), members


def scorers_for(training: Training, variants: Sequence[Variant]) -> list[Scorer]:
    """An index that the graph is too large for is refused before any work. Collective."""
    check_settings(variants, training.settings)
    for variant in variants:
        variant.index.family.check(variant.index, training.graph, training.budget)
    return [family(weighted, members) for family, weighted, members in in_families(training, variants)]


def check_settings(variants: Sequence[Variant], settings: Settings) -> None:
    """Refuses a setting that one of the indices would have to ignore."""
    others = dict.fromkeys(variant.index.name for variant in variants if not variant.index.family.takes_max_degree)
    if others and settings.max_degree is not None:
        raise InputError(
            f"--max-degree does not apply to {', '.join(others)}. Leave it out, or choose only indices that walk paths "
            "of two or three hops"
        )

"""Finds indices by name. Importing a module of formulas is what registers them."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from hpclp.base.errors import InputError, TooLargeError
from hpclp.graph.graph import Graph
from hpclp.indices import circle, degree_family, dense, ecn, local, stack, three_hop  # noqa: F401
from hpclp.indices.index import INDICES, Index, Scorer, Variant
from hpclp.indices.local_family import LocalScorer
from hpclp.indices.own import OwnScorer, own_index
from hpclp.indices.training import Settings, Training
from hpclp.mpi.memory import Budget

IndexChoice: TypeAlias = str | Callable[..., Any] | Iterable[str | Callable[..., Any]]


def find_indices(choice: IndexChoice, graph: Graph | None = None, budget: Budget | None = None) -> list[Index]:
    """The indices that a name, a function, a comma-separated text or a list of those stands for, each once.

    Given a graph and a budget, `all` leaves out those that the graph is too large for.
    """
    if choice is None:
        raise InputError("`index` is None. Under MPI, every rank must give it, even if it is a function")
    found: list[Index] = []
    for item in [choice] if isinstance(choice, str) or callable(choice) else choice:
        for name in item.split(",") if isinstance(item, str) else [item]:
            found += _expand(name, graph, budget)
    if not found:
        raise InputError("--index names no index")
    return _named_apart(list(dict.fromkeys(found)))


def variants_of(indices: Sequence[Index], values: Mapping[str, Sequence[float]]) -> list[Variant]:
    """Each index once for every value of its parameter."""
    return [
        Variant(index, value) for index in indices for value in (values[index.parameter] if index.parameter else [None])
    ]


def by_family(variants: Sequence[Variant]) -> dict[type[Scorer], list[Variant]]:
    families: dict[type[Scorer], list[Variant]] = {}
    for variant in variants:
        families.setdefault(variant.index.family, []).append(variant)
    return families


def scorers_for(training: Training, variants: Sequence[Variant]) -> list[Scorer]:
    """A scorer per family. An index that the graph is too large for is refused before any work."""
    check_settings(variants, training.settings)
    for variant in variants:
        variant.index.family.check(variant.index, training.graph, training.budget)
    return [family(training, members) for family, members in by_family(variants).items()]


def check_settings(variants: Sequence[Variant], settings: Settings) -> None:
    """Refuses a setting that one of the indices would have to ignore."""
    deaf = dict.fromkeys(variant.index.name for variant in variants if not variant.index.family.takes_max_degree)
    if deaf and settings.max_degree is not None:
        raise InputError(
            f"--max-degree does not apply to {', '.join(deaf)}. Leave it out, or choose only indices that walk paths "
            "of two or three hops"
        )


def refusal(index: Index, graph: Graph, budget: Budget) -> str | None:
    """Why the graph is too large for the index, if it is."""
    try:
        index.family.check(index, graph, budget)
    except TooLargeError as error:
        return str(error)
    return None


def _named_apart(indices: list[Index]) -> list[Index]:
    """Numbers a user's function whose name is already that of another column."""
    taken = {"source", "target"} | {index.name for index in indices if index.family is not OwnScorer}
    for position, index in enumerate(indices):
        if index.family is OwnScorer:
            names = [index.name, *(f"{index.name}_{number}" for number in range(2, len(taken) + 2))]
            indices[position] = replace(index, name=next(name for name in names if name not in taken))
            taken.add(indices[position].name)
    return indices


def _expand(name: Any, graph: Graph | None, budget: Budget | None) -> list[Index]:
    if callable(name) or ":" in str(name):
        return [own_index(name)]
    key = str(name).strip().lower()
    if key == "local":
        return [index for index in INDICES.values() if index.family is LocalScorer]
    if key == "all":
        return [index for index in INDICES.values() if not (graph and budget and refusal(index, graph, budget))]
    if key in INDICES:
        return [INDICES[key]]
    close = difflib.get_close_matches(key, INDICES, 1)
    bases = ", ".join(name for name in INDICES if "-" not in name)
    raise InputError(
        f"there is no index {name!r}{f' (did you mean {close[0]}?)' if close else ''}. Choose from {bases}; a local "
        "one with -w or -cc added; `local`; `all`; or your own as file.py:function"
    )

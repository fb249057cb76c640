"""Finds indices by name. Importing a module of formulas is what registers them."""

import difflib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hpclp.base.errors import InputError, TooLargeError, listing
from hpclp.graph.graph import Graph
from hpclp.indices import car_ncc, degree, dense, ecn, local, long_walks, stack, three_hop  # noqa: F401
from hpclp.indices.index import AUTO, INDICES, Index, Scorer
from hpclp.indices.local import LocalScorer
from hpclp.indices.own import OwnScorer, is_own_index, own_index
from hpclp.mpi.memory import Budget
from hpclp.options.jobs import Indices, each_index


class Unchosen(Scorer):
    """The family of `auto`, which never scores: an index of another family takes its place on each training graph."""

    takes_max_degree = True


def find_indices(choice: Indices, graph: Graph | None = None, budget: Budget | None = None) -> list[Index]:
    """The indices that a name, a function, a model, a comma-separated text or a list of those stands for, each once.

    A dictionary gives each index a name.

    Given a graph and a budget, `all` leaves out those that do not suit the graph's size or kind.
    """
    if choice is None:
        raise InputError("`index` is None. Under MPI, every rank must give it, even if it is a function")
    found: list[Index] = []
    titles = list(choice) if isinstance(choice, Mapping) else []
    for position, item in enumerate([choice] if is_own_index(choice) else each_index(choice)):
        names = item.split(",") if isinstance(item, str) else [item]
        indices = [index for name in names for index in _expand(name, graph, budget)]
        found += [_renamed(indices, titles[position])] if titles else indices
    if not found:
        raise InputError("--index names no index")
    if zeros := [index.name for index in found if graph and _is_always_zero(index, graph)]:
        serve = [name for name, index in INDICES.items() if not index.family.needs_common_neighbour]
        raise InputError(
            f"{listing(zeros, 3)} would score 0 for every pair of a two-mode graph, since vertices on different sides "
            f"have no common neighbour. Choose from {', '.join(serve)}, or give --one-mode for links within a side"
        )
    return _named_apart(list(dict.fromkeys(found)))


def refusal(index: Index, graph: Graph, budget: Budget) -> str | None:
    """Why the graph is too large for the index, if it is."""
    try:
        index.family.check(index, graph, budget)
    except TooLargeError as error:
        return str(error)
    return None


def _is_always_zero(index: Index, graph: Graph) -> bool:
    return bool(graph.space.left) and index.family.needs_common_neighbour


def _renamed(indices: list[Index], name: Any) -> Index:
    if len(indices) != 1:
        raise InputError(f"{name!r} stands for {len(indices)} indices. In a dictionary, give each its own name")
    if not isinstance(name, str) or name in ("", "source", "target"):
        raise InputError(f"an index cannot be called {name!r}. Give it a name that can head a column of scores")
    return replace(indices[0], name=name)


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
    if is_own_index(name) or ":" in str(name):
        return [own_index(name)]
    if hasattr(name, "fit"):
        raise InputError(f"{type(name).__name__} is no index. A model needs the methods fit(train) and score(pairs)")
    key = str(name).strip().lower()
    if key == AUTO:
        return [Index(AUTO, Unchosen, None, uses_weights=True)]  # type: ignore[type-abstract]
    if key == "local":
        return [index for index in INDICES.values() if index.family is LocalScorer]
    if key == "all":
        return [
            index
            for index in INDICES.values()
            if not (graph and budget and (_is_always_zero(index, graph) or refusal(index, graph, budget)))
        ]
    if key in INDICES:
        return [INDICES[key]]
    close = difflib.get_close_matches(key, [*INDICES, AUTO], 1)
    bases = ", ".join(name for name in INDICES if "-" not in name)
    raise InputError(
        f"there is no index {name!r}{f' (did you mean {close[0]}?)' if close else ''}. Choose from {bases}; a local "
        "one with -w or -cc added; `auto`; `local`; `all`; or your own as file.py:function"
    )

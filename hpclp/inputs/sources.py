"""Decides what a source is, and hands it to its reader."""

import io
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph, Origin
from hpclp.inputs.catalogue import BUILT_IN
from hpclp.inputs.listing import VERTEX_ONLY, Listing, ReadOptions, Request
from hpclp.inputs.names.sharing import from_rank_0
from hpclp.inputs.objects.kinds import rows_of
from hpclp.inputs.paths import find_files
from hpclp.mpi.communicator import Ranks


def listing_of(source: Any, ranks: Ranks, request: Request) -> Listing:
    """The rows of a source. What rank 0 was given counts. Collective."""
    _check(request.options)
    if ranks.min(int(isinstance(source, Graph) and source.ranks is ranks)):
        return _of_graph(source)
    name = ranks.broadcast(os.fspath(source) if isinstance(source, str | os.PathLike) else None)
    if name is None:
        return from_rank_0(ranks, lambda: _of_object(source, request))
    with ranks.agreed():
        paths = _find(name, request) if ranks.is_root else []
    if paths := ranks.broadcast(paths):
        from hpclp.inputs.files.read import read_files

        return read_files(name, paths, ranks, request)
    if request.wanted == VERTEX_ONLY and ranks.broadcast(isinstance(source, str)):
        return from_rank_0(ranks, lambda: rows_of(_between_commas(name), request))
    if name == BUILT_IN:
        return replace(from_rank_0(ranks, lambda: rows_of(_karate(), request)), origin=Origin(name))
    raise InputError(
        f"there is no file {name!r}" + request.cure(", nor a data set of that name. See `hpclp datasets`", "")
    )


def refuse_other_options(graph: Graph, given: dict[str, Any]) -> None:
    """A Graph is not read again, so it must have been read with these options."""
    for option, value in given.items():
        if value != graph.origin.read_with.get(option, getattr(ReadOptions, option)):
            raise InputError(f"this Graph was not read with {option}={value!r}. Give that to `hpclp.read`")


def _check(options: ReadOptions) -> None:
    if options.header not in (None, True, False):
        raise InputError(f"header takes True or False, not {options.header!r}")
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding or "utf-8")
    except (LookupError, TypeError) as error:
        raise InputError(f"--encoding takes a name such as cp1252 or utf-16, not {options.encoding!r}") from error


def _find(name: str, request: Request) -> list[Path]:
    if request.wanted == VERTEX_ONLY or name == BUILT_IN:  # not a pattern, a folder or a data set
        return [Path(name).expanduser()] if os.path.isfile(os.path.expanduser(name)) else []  # noqa: PTH111, PTH113
    return find_files(name)


def _between_commas(text: str) -> list[str]:
    """Quoted and padded as in a file."""
    from hpclp.inputs.text.sample import first_rows

    return [cell for row in first_rows(text.encode(), ",", False, text.count(",") + 1) for cell in row.cells]


def _karate() -> Any:
    import networkx as nx

    return np.array(nx.karate_club_graph().edges)


def _of_object(source: Any, request: Request) -> Listing:
    if not isinstance(source, Graph):
        request.refuse_text_options("an object in memory")
        return rows_of(source, request)
    if source.ranks.size > 1:
        raise InputError(
            f"this Graph is spread over the {source.ranks.size} ranks that read it. Each of them must pass its own, "
            "with the `comm` of the reading or none"
        )
    return _of_graph(source)


def _of_graph(graph: Graph) -> Listing:
    return Listing(tuple(graph.names.values[ends] for ends in graph.own_edges().T))

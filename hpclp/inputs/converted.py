"""Reads a converted graph in slices. docs/input.md gives the layout, and results/graph_file.py writes it."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.graph.origin import Origin
from hpclp.inputs.edge_table import EdgeTable, Evidence
from hpclp.inputs.name_columns import NameColumn, names_of
from hpclp.inputs.options import PAIR, Request
from hpclp.inputs.tables import of_columns
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import note

FORMAT_VERSION = 2
DATASETS = {"weight": "weights", "time": "times"}
"""Where each column of the edges is stored."""

BLOCK_ROWS = 2**18


def converted_blocks(path: Path, ranks: Ranks, request: Request) -> Iterator[EdgeTable]:
    """A converted graph or, for a side file, also the table of a result. Collective."""
    with contextlib.ExitStack() as files:
        with _reading(path, ranks):
            # Given a path, HDF5 would refuse a file that the user's own h5py has open with other settings.
            root = files.enter_context(h5py.File(files.enter_context(path.open("rb")), "r"))
            kind = root.attrs.get("kind")
            is_result = kind == "result" and request.graph is not None and set(request.wanted) <= set(root["table"])
            if not is_result and kind != "graph":
                raise InputError(f"{path} is not a graph that `hpclp convert` or `hpclp generate` wrote")
            if not is_result and root.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by hpclp {root.attrs['version']}. Upgrade hpclp to read it")
            whole = _whole_graph(path, root, ranks, request) if request.graph is None else None
            total = len(root["table"][request.wanted[0]] if is_result else root["edges"])
            names = None if is_result or whole is not None else names_of(_rows(root["names"], slice(None)))
        if whole is not None:
            yield whole
            return
        step = max(min(BLOCK_ROWS, -(-total // ranks.size)), 1)
        for start in range(step * ranks.rank, max(total, 1) + step * ranks.rank, step * ranks.size):
            with _reading(path, ranks):
                table = _side_rows(root, slice(start, start + step), names, request)
            yield table


@contextlib.contextmanager
def _reading(path: Path, ranks: Ranks) -> Iterator[None]:
    with ranks.agreed():
        try:
            yield
        except (OSError, KeyError, IndexError, RuntimeError) as error:
            raise InputError(f"cannot read {path}: it is damaged or cut short. Convert the graph again") from error


def _side_rows(root: h5py.File, rows: slice, names: NameColumn | None, request: Request) -> EdgeTable:
    if names is None:
        wanted = (*request.wanted, "score" if request.has_scores else "side")
        titles = [title for title in wanted if title in root["table"]]
        return of_columns(titles, [_rows(root["table"][title], rows) for title in titles], request)
    return of_columns(PAIR, [names[ends] for ends in _checked(root["edges"][rows], len(names)).T], request)


def _whole_graph(path: Path, root: h5py.File, ranks: Ranks, request: Request) -> EdgeTable:
    """Version 1 has only plain graphs, and so none of the attributes that record the kind."""
    left, directed = int(root.attrs.get("left", 0)), bool(root.attrs.get("directed", False))
    read_with = json.loads(root.attrs["read_with"])
    stored = read_with | {"two_mode": bool(left), "directed": directed}
    for option, value in request.options.given().items():
        if json.dumps(value).strip('"') != json.dumps(stored.get(option)).strip('"'):
            raise InputError(f"{path} was not converted with {option}={value!r}. Give that option to `hpclp convert`")
    Budget.for_graph(request.limit, ranks, len(root["names"]), 2 * len(root["edges"]))
    names, share = names_of(_rows(root["names"], slice(None))), ranks.share(len(root["edges"]))
    pairs = root["edges"][share]
    columns = {column: root[dataset][share] for column, dataset in DATASETS.items() if dataset in root}
    if "time" in columns and root.attrs["format_version"] == 1:
        note(ranks, f"{path.name} keeps only the order of its times. Convert it again for --cut or --half-life.")
    if "turned_down" in root:
        edges, pairs = len(pairs), np.concatenate([pairs, root["turned_down"][ranks.share(len(root["turned_down"]))]])
        columns = {name: np.resize(values, len(pairs)) for name, values in columns.items()}
        columns["kept"] = np.arange(len(pairs)) < edges
    origin = Origin(root.attrs["name"], read_with=read_with, has_dates=bool(root.attrs.get("has_dates", False)))
    origin = replace(origin, titles=tuple(json.loads(root.attrs.get("titles", "[]"))))
    evidence = Evidence(origin, arcs="stored" if directed else "none")
    return EdgeTable(tuple(_checked(pairs, len(names)).T), columns, evidence, names=names, left=left)


def _checked(pairs: Array, vertices: int) -> Array:
    if pairs.max(initial=0) >= vertices:
        raise IndexError
    return pairs


def _rows(dataset: h5py.Dataset, rows: slice) -> Array:
    return (dataset.asstr() if h5py.check_string_dtype(dataset.dtype) else dataset)[rows]

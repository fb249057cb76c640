"""Reads a converted graph in slices. docs/input.md gives the layout, and results/graph_file.py writes it."""

import json
from pathlib import Path

import h5py
import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.graph.graph import Origin
from hpclp.inputs.listing import Listing, NameColumn, Request
from hpclp.inputs.names.values import names_of
from hpclp.inputs.objects.tables import of_table
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget

FORMAT_VERSION = 1


def read_converted(path: Path, ranks: Ranks, request: Request) -> Listing:
    """A converted graph or, for a side file, also the table of a result."""
    with ranks.agreed():
        try:
            with h5py.File(path, "r", locking=False) as root:
                kind = root.attrs.get("kind")
                if kind == "result" and request.graph is not None and set(request.wanted) <= set(root["table"]):
                    columns = [_share(root["table"][title], ranks) for title in request.wanted]
                    return of_table(request.wanted, columns, request)
                if kind != "graph":
                    raise InputError(f"{path} is not a graph that `hpclp convert` or `hpclp generate` wrote")
                if root.attrs["format_version"] > FORMAT_VERSION:
                    raise InputError(f"{path} was written by hpclp {root.attrs['version']}. Upgrade hpclp to read it")
                return _graph_rows(path, root, ranks, request)
        except (OSError, KeyError, IndexError, RuntimeError) as error:
            raise InputError(f"cannot read {path}: it is damaged or cut short. Convert the graph again") from error


def _graph_rows(path: Path, root: h5py.File, ranks: Ranks, request: Request) -> Listing:
    options, read_with = request.options, json.loads(root.attrs["read_with"])
    for option in ("columns", "where", "time"):
        value = getattr(options, option)
        if value is not None and json.dumps(value).strip('"') != json.dumps(read_with.get(option)).strip('"'):
            raise InputError(f"{path} was not converted with --{option} {value}. Give that to `hpclp convert`")
    Budget.for_graph(request.limit, ranks, len(root["names"]), 2 * len(root["edges"]))
    names: NameColumn = names_of(_share(root["names"], ranks.alone))
    pairs, kept = _share(root["edges"], ranks), None
    times = _share(root["times"], ranks) if "times" in root else None
    if "turned_down" in root:
        edges, pairs = len(pairs), np.concatenate([pairs, _share(root["turned_down"], ranks)])
        kept, times = np.arange(len(pairs)) < edges, None if times is None else np.resize(times, len(pairs))
    if pairs.max(initial=0) >= len(names):
        raise IndexError
    origin = Origin(root.attrs["name"], read_with=read_with)
    return Listing(tuple(pairs.T), times=times, kept=kept, origin=origin, names=names)


def _share(dataset: h5py.Dataset, ranks: Ranks) -> Array:
    return (dataset.asstr() if h5py.check_string_dtype(dataset.dtype) else dataset)[ranks.share(len(dataset))]

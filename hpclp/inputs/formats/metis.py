"""METIS adjacency lists, which none of our libraries reads."""

import re

import numpy as np

from hpclp.base.errors import InputError
from hpclp.inputs.listing import Listing, Request
from hpclp.inputs.objects.graphs import of_numbered
from hpclp.inputs.room import require_room_for


def read_metis(data: bytes, request: Request) -> Listing:
    """Line v after the counts lists the neighbours of v, with the weights that the third count announces."""
    import polars as pl

    lines = pl.read_lines(re.sub(rb"\r\n?", b"\n", data)).to_series()
    lists = lines.filter(~lines.str.starts_with("%")).str.extract_all(r"\S+")
    counts = list(map(int, lists[0]))
    vertices, edges, code, constraints = counts + [0, 0, 0, 1][len(counts) :]
    lists = lists[1:].list.slice(code // 100 + code // 10 % 10 * constraints)
    step, lengths = 1 + code % 10, lists.list.len().to_numpy()
    numbers = lists.filter(lengths > 0).explode().drop_nulls()
    targets = numbers.gather_every(step).cast(int).to_numpy() - 1
    sources = np.repeat(np.arange(len(lists)), lengths // step)
    is_within = len(targets) == len(sources) and np.all((targets >= 0) & (np.maximum(sources, targets) < vertices))
    if not is_within or len(targets) + np.count_nonzero(sources == targets) < 2 * edges or len(targets) > 2 * edges:
        raise InputError(
            f"as METIS, its first line announces {vertices:,} vertices and {edges:,} edges, which the other lines do "
            "not list. If it is an edge list, end its name in .txt"
        )
    require_room_for(vertices, request.limit)
    once = (sources <= targets) | ~np.isin(sources * vertices + targets, targets * vertices + sources)
    weights = {"weight": numbers.gather_every(2, 1).filter(once)} if step == 2 else {}
    return of_numbered(np.column_stack([sources, targets])[once], np.arange(vertices) + 1, weights, False, request)

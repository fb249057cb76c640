"""One kind of graph from another: without directions or weights, with weights that decay, or as of a time.

All is collective, though only the number of edges is sent: both ends of an edge have what it takes to change it.
"""

from dataclasses import replace

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.errors import InputError
from hpclp.base.jit import kernel, u64
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Lists, Rows

# Age never removes an edge.
_LEAST_DECAY = 2.0**-20
# Products of three weights, and their sums, must neither overflow nor vanish.
_WEIGHT_RANGE = (1e-75, 1e75)
_MERGING = {"weight": np.add, "time": np.minimum}


def merged_records(records: Graph) -> Graph:
    """The simple graph of one whose edges may repeat."""
    all_lists = []
    firsts = np.split(records.first_of_repeats(), [len(records.rows.indices)])
    for lists, is_first in zip(records.all_lists, firsts, strict=False):
        starts = np.flatnonzero(is_first)
        columns = {name: _MERGING[name].reduceat(values, starts) for name, values in lists.columns.items()}
        all_lists.append(Lists(lists.rows.keep(is_first), columns))
    return replace(records.with_lists(*all_lists), records=records if records.timed else None)


def before(graph: Graph, time: float) -> Graph:
    """The graph of the rows that come before this time."""
    records = graph.records or graph
    return merged_records(records.subgraph(records.column("time") < time))


def reweighted(graph: Graph, power: float, half_life: float | None) -> Graph:
    """The graph with each row decayed by its age since the last row, and each edge's weight then raised to a power."""
    changed = graph
    if half_life is not None:
        records = graph.records or graph
        times = records.column("time")
        last = graph.ranks.concatenate(times[[times.argmax()]] if len(times) else times).max()
        decayed = []
        for lists in records.all_lists:
            decay = np.maximum(np.exp2((lists.columns["time"] - last) / half_life), _LEAST_DECAY)
            decayed.append(Lists(lists.rows, lists.columns | {"weight": lists.columns.get("weight", 1.0) * decay}))
        changed = merged_records(records.with_lists(*decayed))
    if not changed.weighted:
        return graph
    if power != 1:
        with np.errstate(over="ignore"):
            powers = [lists.columns | {"weight": lists.columns["weight"] ** power} for lists in changed.all_lists]
        changed = changed.with_lists(*map(Lists, (lists.rows for lists in changed.all_lists), powers))
    weights, (least, greatest) = changed.outgoing.columns["weight"], _WEIGHT_RANGE
    if graph.ranks.max(int(weights.min(initial=1) < least or weights.max(initial=1) > greatest)):
        raise InputError(
            f"to the power {power:g}, some weights lie outside {least:g} to {greatest:g}, where scores would lose "
            "their meaning. Rescale the weights, or give a smaller --weight-power"
        )
    return replace(changed, records=graph.records)


def with_columns(graph: Graph, *names: str) -> Graph:
    """The same edges with no other columns than these. This one takes no communication."""
    if set(graph.outgoing.columns) <= set(names):
        return graph
    kept = [
        Lists(lists.rows, {name: lists.columns[name] for name in names if name in lists.columns})
        for lists in graph.all_lists
    ]
    return replace(graph, outgoing=kept[0], incoming=kept[-1], records=None)


def undirected(graph: Graph) -> Graph:
    """An edge wherever there is an arc. The weights of opposite arcs add."""
    return graph.with_lists(_merged_lists(graph.outgoing, graph.incoming)) if graph.directed else graph


def reversed_arcs(graph: Graph) -> Graph:
    """Every arc the other way round. This one takes no communication."""
    return replace(graph, outgoing=graph.incoming, incoming=graph.outgoing, records=None)


def union(first: Graph, second: Graph) -> Graph:
    """The bare edges of two graphs on one partition."""
    return first.with_lists(*map(_merged_lists, with_columns(first).all_lists, with_columns(second).all_lists))


def _merged_lists(one: Lists, other: Lists) -> Lists:
    size = len(one.rows.indices) + len(other.rows.indices)
    merged = Rows(np.empty_like(one.rows.indptr), np.empty(size, VERTEX))
    weights = np.empty(size if "weight" in one.columns else 0)
    _merge_rows(one.rows, one.column("weight"), other.rows, other.column("weight"), merged, weights)
    return Lists(merged, {"weight": weights} if "weight" in one.columns else {}).block(0, merged.height)


@kernel
def _merge_rows(one: Rows, one_weights: Array, other: Rows, other_weights: Array, merged: Rows, weights: Array) -> None:
    filled, beyond = u64(0), u64(2**32)
    merged.indptr[0] = 0
    for row in range(len(merged.indptr) - 1):
        left, left_stop = u64(one.indptr[row]), u64(one.indptr[row + 1])
        right, right_stop = u64(other.indptr[row]), u64(other.indptr[row + 1])
        while left < left_stop or right < right_stop:
            first = u64(one.indices[left]) if left < left_stop else beyond
            second = u64(other.indices[right]) if right < right_stop else beyond
            merged.indices[filled] = min(first, second)
            if len(weights):
                weights[filled] = one_weights[left] if first <= second else 0.0
                weights[filled] += other_weights[right] if second <= first else 0.0
            filled, left, right = filled + u64(1), left + u64(first <= second), right + u64(second <= first)
        merged.indptr[row + 1] = filled

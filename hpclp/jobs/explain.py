"""Why links were predicted: each one's common neighbours and communities."""

import itertools
import json
from collections.abc import Iterator

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, offsets
from hpclp.base.jit import kernel
from hpclp.engine.rounds import pair_rounds
from hpclp.engine.supersteps import exchange_labels_and_degrees, exchange_neighbour_lists
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Rows, entries_of, has_entry, length_of
from hpclp.indices.index import Scorer
from hpclp.indices.training import Training, counting_walk
from hpclp.jobs.output import rows_per_piece

_COLUMNS = 7


def explain_links(scorer: Scorer, sources: Array, targets: Array) -> Iterator[tuple[slice, Columns]]:
    """More columns for rank 0's links, a span at a time, since one link can have thousands of names. Collective."""
    training = scorer.training
    graph, ranks, labels = training.graph, training.graph.ranks, training.find_communities()
    pairs = np.column_stack([sources, targets]).astype(VERTEX)
    counts = ranks.gather(training.count_common_neighbours(ranks.scatter(pairs)).astype(np.int64))
    piece = np.cumsum(counts + _COLUMNS) // rows_per_piece(training.budget, 1)
    cuts = ranks.broadcast([0, *(np.flatnonzero(np.diff(piece)) + 1).tolist(), len(counts)])
    for span in itertools.starmap(slice, itertools.pairwise(cuts)):
        common = _common(training, ranks.scatter(pairs[span]), ranks.scatter(counts[span]))
        columns = {
            "common": counts[span],
            "common_neighbours": _as_text(graph, Rows(offsets(counts[span]), ranks.gather(common))),
            "source_community": labels[sources[span]].astype(np.int64),
            "target_community": labels[targets[span]].astype(np.int64),
        }
        yield span, columns


def _common(training: Training, pairs: Array, counts: Array) -> Array:
    """The common neighbours of this rank's pairs, end to end."""
    walk, shared = counting_walk(training.drop_directions_and_weights()), []
    for span, round in pair_rounds(walk, walk.lists, pairs, training.budget, 8):
        halo, around = exchange_neighbour_lists(walk, walk.lists, 1, round, exchange_labels_and_degrees(walk, round))
        slots = np.empty(counts[span].sum(), VERTEX)
        _list_common(halo.slots(*round.ghosts).reshape(-1, 2), around.lists["first"].rows, slots)
        shared.append(halo.vertices(slots))
    return np.concatenate(shared)


def _as_text(graph: Graph, lists: Rows) -> Array:
    """Each list of names as a JSON array, which no name can make ambiguous."""
    import polars as pl

    vertices, position = np.unique(lists.indices, return_inverse=True)
    names = graph.names.at(vertices)
    if names.dtype == object:
        names = np.fromiter(map(json.JSONEncoder(ensure_ascii=False, default=str).encode, names), object, len(names))
    quoted = pl.Series(names, dtype=pl.String).gather(position)
    frame = pl.DataFrame({"row": lists.per_entry(np.arange(lists.height)), "name": quoted})
    by_row = frame.set_sorted("row").group_by("row").agg("name")
    text = np.full(lists.height, "[]", object)
    text[by_row["row"].to_numpy()] = ("[" + by_row["name"].list.join(",") + "]").to_numpy()
    return text


@kernel
def _list_common(pairs: Array, rows: Rows, common: Array) -> None:
    filled = 0
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        if length_of(rows, one) > length_of(rows, other):
            one, other = other, one
        for entry in entries_of(rows, one):
            if has_entry(rows, other, rows.indices[entry]):
                common[filled] = rows.indices[entry]
                filled += 1

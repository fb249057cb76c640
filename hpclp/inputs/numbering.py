"""Numbers the names that the ranks have read, in their sorted order. Collective."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from hpclp.base.arrays import MOST_VERTICES, VERTEX, Array, distinct, run_starts
from hpclp.base.errors import InputError
from hpclp.graph.id_set import IdSet
from hpclp.graph.names import IntegerNames, Names, ObjectNames, TextNames
from hpclp.inputs.name_columns import (
    INTEGERS,
    TEXT,
    NameColumn,
    as_list,
    as_text,
    concatenated_text,
    exchanged_text,
    no_names,
    type_of,
)
from hpclp.mpi.communicator import Ranks

if TYPE_CHECKING:
    import polars as pl


def number_names(ranks: Ranks, columns: Sequence[NameColumn]) -> tuple[Names, list[Array]]:
    """The names in every rank's columns, and this rank's columns as vertices. One text name makes all of them text."""
    greatest = ranks.max(max((type_of(column) for column in columns if len(column)), default=INTEGERS))
    if greatest == INTEGERS:
        return _number_integers(ranks, [column if len(column) else no_names() for column in columns])
    if greatest == TEXT:
        return _number_text(ranks, [as_text(column) for column in columns])
    labels = list(dict.fromkeys(chain.from_iterable(map(as_list, columns))))
    everyones = ranks.collect(labels)
    everyones[ranks.rank] = labels  # a copy of a label need not be equal to it
    names = ObjectNames.sorting(list(dict.fromkeys(chain.from_iterable(everyones))))
    _check_count(len(names))
    return names, [names.find(as_list(column)).astype(VERTEX) for column in columns]


def _check_count(vertices: int) -> None:
    if vertices > MOST_VERTICES:
        raise InputError(f"the graph has {vertices:,} vertices, and hpclp can number {MOST_VERTICES:,}")


def _number_integers(ranks: Ranks, columns: list[Array]) -> tuple[Names, list[Array]]:
    filled, limits = [column for column in columns if len(column)], np.iinfo(np.int64)
    lowest = ranks.min(min((int(column.min()) for column in filled), default=limits.max))
    span = ranks.max(max((int(column.max()) for column in filled), default=limits.min)) - lowest + 1
    # A bitmap is the fastest way to the distinct names, as long as their gaps take less memory than the rows do.
    if 0 < span <= min(MOST_VERTICES, 16 * ranks.sum(sum(map(len, columns))) // ranks.size):
        shifted = [(column - lowest if lowest else column).astype(VERTEX) for column in columns]
        present = IdSet(ranks.bit_or(IdSet.of(span, *shifted).words))
        vertices = shifted if len(present) == span else list(map(present.positions, shifted))
        own = np.add(present.members(ranks.node.share(len(present.words))), lowest, dtype=np.int64)
        return IntegerNames(ranks.node.concatenate_shared(own)), vertices
    own = distinct(np.concatenate(columns))
    splitters = np.array(_splitters(ranks, own), np.int64)
    counts = np.diff(np.searchsorted(own, splitters), prepend=0, append=len(own))
    names = IntegerNames(ranks.concatenate_shared(distinct(ranks.exchange(own, counts)[0])))
    _check_count(len(names))
    return names, [names.find(column).astype(VERTEX) for column in columns]


def _splitters(ranks: Ranks, ordered: NameColumn) -> list[Any]:
    """Names that cut all the ranks' names into a range per rank, from a sample of each's."""
    sample = sorted(chain.from_iterable(ranks.collect(as_list(ordered[:: len(ordered) // 64 + 1]))))
    return [sample[len(sample) * rank // ranks.size] if sample else 0 for rank in range(1, ranks.size)]


def _number_text(ranks: Ranks, columns: list["pl.Series"]) -> tuple[Names, list[Array]]:
    """A sample sort. Each rank numbers one range of the names for all, so none builds a table to look up every name."""
    import polars as pl

    own, positions = _factorised(pl.concat(columns))
    if ranks.size > 1:
        cuts = [0, *own.search_sorted(pl.Series(_splitters(ranks, own), dtype=pl.String)), len(own)]
        arrived = exchanged_text(ranks, own, cuts)
        counts = np.array(list(map(len, arrived)))
        own, numbers = _factorised(pl.concat(arrived))
        del arrived
        numbers += VERTEX(ranks.lengths(len(own))[: ranks.rank].sum())
        positions = ranks.exchange(numbers, counts)[0][positions]
        own = concatenated_text(ranks, own)
    _check_count(len(own))
    return TextNames(own), np.split(positions, np.cumsum(list(map(len, columns)))[:-1])


def _factorised(text: "pl.Series") -> tuple["pl.Series", Array]:
    """The sorted distinct names, and each name's position among them. Sorting hashes needs less memory than a table."""
    hashed = text.hash().to_numpy()
    order = np.argsort(hashed)
    is_first, group = run_starts(hashed[order]), np.empty(len(text), VERTEX)
    group[order] = np.cumsum(is_first, dtype=VERTEX) - VERTEX(1)
    names = text.gather(order[is_first]) + ""  # a copy, which lets go of the rows
    del hashed, order
    blocks = (slice(start, start + 2**18) for start in range(0, len(text), 2**18))
    if not all(names.gather(group[block]).equals(text[block]) for block in blocks):  # two names share a hash
        names = text.unique()
        group = TextNames(names).find(text)
    by_name, position = names.arg_sort(), np.empty(len(names), VERTEX)
    position[by_name.to_numpy()] = np.arange(len(names), dtype=VERTEX)
    return names.gather(by_name), position[group]

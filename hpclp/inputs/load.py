"""From any source to a partitioned graph. Collective."""

from dataclasses import replace
from typing import Any

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns
from hpclp.base.errors import InputError, listing
from hpclp.base.words import counted
from hpclp.graph.build import build_graph, on_vertices_of
from hpclp.graph.graph import Graph
from hpclp.graph.names import IntegerNames, Names, TextNames
from hpclp.inputs import kinds
from hpclp.inputs.cells import NO_VALUE
from hpclp.inputs.edge_table import MIXED_TIMES, EdgeTable, concatenated
from hpclp.inputs.name_columns import whole_numbers
from hpclp.inputs.numbering import number_names
from hpclp.inputs.options import COUNT, ReadOptions, Request
from hpclp.inputs.sources import open_source
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import note, warn


def read_graph(source: Any, ranks: Ranks, options: ReadOptions, limit: int) -> Graph:
    """`limit` is the memory that a rank may use."""
    table = concatenated(open_source(source, ranks, Request(options, limit=limit))(), ranks, limit)
    evidence, columns = table.evidence, dict(table.columns)
    names, pairs = _numbered(ranks, table, options)
    del table
    if options.weight == COUNT and "weight" not in columns:
        columns["weight"] = np.ones(len(pairs))

    # The rows that are no edges still bring their vertices.
    kept, label = columns.pop("kept", None), columns.pop("label", None)
    turned_down = None if kept is None else pairs[~kept & (True if label is None else label)]
    left_out = {}
    reasons = {
        "by --where": kept,
        "with the label 0": label,
        "of weight 0": columns["weight"] > 0 if "weight" in columns else None,
    }
    if tests := {reason: passes for reason, passes in reasons.items() if passes is not None}:
        is_edge = np.ones(len(pairs), bool)
        for reason, passes in tests.items():
            left_out[reason] = ranks.sum(int(np.count_nonzero(is_edge & ~passes)))
            is_edge &= passes
        pairs, columns = _only(is_edge, pairs, columns)

    has_dates = evidence.origin.has_dates
    if "time" in columns:
        columns["time"], are_dates = _as_numbers(ranks, columns["time"])
        has_dates |= are_dates
    directed, drops_directions = (False, False) if names.left else kinds.has_directions(ranks, pairs, evidence, options)
    mirrors = 0
    if "weight" in columns and not (directed or names.left) and kinds.are_mirrored(ranks, pairs, columns):
        mirrors = ranks.sum(int(np.count_nonzero(pairs[:, 0] > pairs[:, 1])))
        pairs, columns = _only(pairs[:, 0] <= pairs[:, 1], pairs, columns)
    origin = replace(
        evidence.origin,
        directed=drops_directions,
        weighted=evidence.origin.weighted and "weight" not in columns,
        filtered=left_out.get("by --where", 0),
        read_with=evidence.origin.read_with | options.given(),
        has_dates=has_dates,
    )

    graph = build_graph(ranks, names, pairs, origin, directed=directed, left=names.left, columns=columns)
    graph = replace(graph, origin=replace(graph.origin, repeats=graph.origin.repeats + mirrors))
    if not graph.edges:
        causes = [f"{counted(count, 'row')} {reason}" for reason, count in left_out.items() if count]
        raise InputError(f"{origin.name} has no edges" + f" after leaving out {' and '.join(causes)}" * bool(causes))
    if turned_down is not None:
        graph = replace(graph, turned_down=on_vertices_of(graph, turned_down))
    Budget.for_graph(limit, ranks, graph.vertices, 2 * graph.edges, names.size_beyond_integers)
    _note_kind(graph, options, left_out)
    return graph


def _numbered(ranks: Ranks, table: EdgeTable, options: ReadOptions) -> tuple[Names, Array]:
    """The names, with the sides apart if there are two, and this rank's rows as an (m, 2) array of vertices."""
    if table.names is not None:
        names_type = IntegerNames if isinstance(table.names, np.ndarray) else TextNames
        return names_type(table.names, table.left), np.column_stack(table.ends)
    names, (declared, on_right, *ends) = number_names(ranks, [*table.vertices, *table.ends])
    if table.evidence.is_file and isinstance(names, TextNames):
        names, renumber = _typed(ranks, names, table.evidence.origin.name)
        if renumber is not None:
            declared, on_right, *ends = (renumber[numbers] for numbers in (declared, on_right, *ends))
    pairs = np.column_stack(ends)
    if not kinds.is_two_mode(ranks, names, pairs, table.evidence, options):
        return names, pairs
    is_right = kinds.occurring(ranks, len(names), [on_right, pairs[:, 1]])
    # Where the source has not said which side a vertex is on, it is on the left unless it is a target.
    is_left = kinds.occurring(
        ranks, len(names), [declared if table.evidence.has_sides else declared[~is_right[declared]], pairs[:, 0]]
    )
    if table.evidence.ends == "graph" and not table.evidence.has_sides and (is_left & is_right).any():
        both = listing(names.at(np.flatnonzero(is_left & is_right)).tolist(), 3)
        raise InputError(f"--two-mode: {both} would be on both sides. Give the vertices a `bipartite` attribute")
    names, vertices = kinds.separate_sides(names, is_left, is_right)
    return names, np.column_stack([vertices[side][pairs[:, side]] for side in (0, 1)])


def _typed(ranks: Ranks, names: TextNames, source: str) -> tuple[Names, Array | None]:
    """A file's names are integers if all are whole numbers. Returns them, and then also each old name's new number."""
    _warn_of_twin_accents(ranks, names, source)
    # Sorted text has its numbers side by side, so a quarter of it that is none shows in a sample.
    if whole_numbers(names.values.gather_every(len(names) // 64 + 1)).null_count() > 32:
        return names, None
    numbers = whole_numbers(names.values)
    if not numbers.null_count():
        integers, renumber = np.unique(numbers.to_numpy(), return_inverse=True)
        return IntegerNames(integers), renumber.astype(VERTEX)
    words = names.values.filter(numbers.is_null() & ~names.values.str.contains(r"^-?[0-9]+$"))
    if 0 < len(words) == numbers.null_count() < len(names) / 2 and words.str.to_lowercase().is_in(NO_VALUE).all():
        raise InputError(
            f"{source}: the names are integers except for {listing(words.to_list())}, which stands for a missing "
            "value. Remove or complete those rows"
        )
    if 0 < len(words) < len(names) / 4:
        warn(
            ranks,
            f"{source}: the names are integers except for {listing(words.to_list(), 3)}, so all are read as text. "
            "Remove or correct the rows that name no vertex.",
        )
    return names, None


def _warn_of_twin_accents(ranks: Ranks, names: TextNames, source: str) -> None:
    """Unicode has two spellings of é. Names stay as they are, but nobody could see why such a vertex is there twice."""
    accented = names.values.filter(names.values.str.len_bytes() > names.values.str.len_chars()).str.normalize("NFC")
    if len(twins := accented.filter(accented.is_duplicated()).unique().sort()):
        warn(
            ranks,
            f"{source} encodes the accents of {listing(twins.to_list(), 3)} in two ways, which makes two vertices of "
            "each. If they are one, convert the file to Unicode's form NFC.",
        )


def _only(rows: Array, pairs: Array, columns: Columns) -> tuple[Array, Columns]:
    return pairs[rows], {name: values[rows] for name, values in columns.items()}


def _as_numbers(ranks: Ranks, times: Array) -> tuple[Array, bool]:
    """The times as one type of number on all ranks, and whether they were dates, which become seconds since 1970."""
    found = set(ranks.collect(times.dtype.kind if len(times) else None)) - {None}
    if "M" not in found:
        return times.astype(np.float64 if "f" in found else np.int64, copy=False), False
    if len(found) > 1:
        raise InputError(MIXED_TIMES)
    return times.astype(np.int64) / 1e6, True


def _note_kind(graph: Graph, options: ReadOptions, left_out: dict[str, int]) -> None:
    """One line says which kind was read and what it leaves unused. Programs show it unless the options said it all."""
    origin, sides = graph.origin, graph.space.sides
    kind = "directed" if graph.directed else "undirected"
    if sides:
        kind = f"two-mode ({sides[0]:,} by {sides[1]:,} vertices)"
    repeated = "repeated" if graph.directed or sides else "repeated or reversed"
    changes = {
        "dropped the directions" + " (--directed keeps them)" * (options.directed is None): origin.directed,
        "dropped the weights (--weight keeps them)": origin.weighted,
        f"dropped {counted(origin.loops, 'loop')}": origin.loops,
        f"merged {counted(origin.repeats, f'{repeated} edge')}": origin.repeats,
    } | {f"left out {counted(count, 'row')} {reason}": count for reason, count in left_out.items()}
    made = ", ".join(change for change, is_made in changes.items() if is_made)
    is_inferred = (sides and options.two_mode is None) or (graph.directed and options.directed is None)
    is_news = is_inferred or origin.weighted or (origin.directed and options.directed is None)
    if made or sides or graph.directed or graph.weighted:
        kind += " and weighted" if graph.weighted else " and unweighted"
        message = f"{origin.name}: read as {kind}; {made}." if made else f"{origin.name}: read as {kind}."
        (warn if is_news or left_out.get("with the label 0") else note)(graph.ranks, message)

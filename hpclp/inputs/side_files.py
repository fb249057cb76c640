"""Pairs, vertices and communities that refer to a graph's names. They are read block by block. All is collective."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hpclp.base.arrays import VERTEX, Array, distinct
from hpclp.base.errors import InputError, listing
from hpclp.base.words import counted
from hpclp.graph.build import fingerprinted, renumbered
from hpclp.graph.components import by_falling_size
from hpclp.graph.graph import Graph
from hpclp.graph.names import UNKNOWN, IntegerNames
from hpclp.graph.pairs import PairFile
from hpclp.inputs import kinds
from hpclp.inputs.edge_table import EdgeTable, concatenated
from hpclp.inputs.name_columns import (
    TEXT,
    NameColumn,
    as_list,
    find_names,
    joined_names,
    no_names,
    type_of,
    whole_numbers,
)
from hpclp.inputs.numbering import number_names
from hpclp.inputs.options import MEMBERSHIP, PAIR, SIDES, VERTEX_ONLY, ReadOptions, Request
from hpclp.inputs.sources import Blocks, open_source
from hpclp.mpi.progress import note, warn

_NO_LIMIT = 2**62
_OUR_COMMUNITIES = {"vertex", "community", "centrality", "leader"}
# Unknown names are kept only for a message, so a file that is full of them must not fill the memory.
_MOST_UNKNOWN_NAMES = 100_000


def read_pairs(source: Any, graph: Graph, role: str, skip_unknown: bool = False, limit: int = _NO_LIMIT) -> PairFile:
    """The pairs in their order. `role` names them in errors, and `limit` is the memory that a rank may use."""
    pairs, unknown = PairFile(graph.ranks), UnknownNames(_MOST_UNKNOWN_NAMES)
    for table, found in _looked_up(_open(source, graph, PAIR, limit), graph, role):
        unknown.add(table.ends, found)
        share = np.column_stack(found)
        pairs.append(share[(share != UNKNOWN).all(axis=1)] if unknown.count else share)
    unknown.report(graph, role, skip_unknown)
    return pairs


def read_scores(source: Any, graph: Graph, role: str, limit: int) -> Iterator[tuple[EdgeTable, list[Array]]]:
    """Blocks of rows with a column `score`, and their ends as vertices or UNKNOWN. The source is opened at once."""
    options = ReadOptions(format="edges", two_mode=bool(graph.names.left), directed=graph.directed)
    blocks = open_source(source, graph.ranks, Request(options, PAIR, limit, graph, lists_edges=False, has_scores=True))
    return _looked_up(blocks, graph, role)


def read_vertices(
    source: Any, graph: Graph, skip_unknown: bool = False, side: int = 0, role: str = "--vertices"
) -> Array:
    """The listed vertices, sorted, on every rank. In a two-mode graph they are on the `side`, 0 for the left."""
    is_listed, unknown = np.zeros(graph.vertices, bool), UnknownNames(_MOST_UNKNOWN_NAMES)
    for table in _open(source, graph, VERTEX_ONLY)():
        (names,) = table.ends
        if "side" in table.columns:
            names = names[np.flatnonzero(table.columns["side"] == side)]
        found = find_vertices(graph, names, side)
        unknown.add([names], [found])
        is_listed[found[found != UNKNOWN]] = True
    unknown.report(graph, role, skip_unknown, f"the {SIDES[side]} side" if graph.names.left else "the graph")
    return np.flatnonzero(kinds.occurring(graph.ranks, graph.vertices, [is_listed])).astype(VERTEX)


def read_probe_and_negatives(
    sources: Mapping[str, Any], graph: Graph, limit: int = _NO_LIMIT
) -> tuple[Graph, dict[str, PairFile]]:
    """The graph with all the vertices that the `probe` and the `negatives` name, and those two lists.

    Either source may be left out. A probe with a column `label` of 0 and 1 is both.
    """
    opened = {role: _open(source, graph, PAIR, limit, lists_edges=True) for role, source in sources.items()}
    lists, unknown = _read_lists(opened, graph)
    if not graph.ranks.max(unknown.count):
        return graph, lists
    if not graph.ranks.max(int(unknown.has_known)):
        raise InputError(
            "the given pairs name no vertex of the graph, whose names are such as "
            f"{listing(graph.names.at(np.arange(min(graph.vertices, 3))).tolist())}. Name them alike in both"
        )
    larger = with_vertices(graph, unknown)
    warn(
        graph.ranks,
        f"{' and '.join(f'--{role}' for role in sources)}: {larger.vertices - graph.vertices:,} of the vertices are "
        "not in the training graph. They are added without edges, which can change the figures a lot.",
    )
    return larger, _read_lists(opened, larger)[0]


def read_labels(source: Any, graph: Graph, hides_edges: bool = False) -> Array:
    """The community of every vertex, on every rank, from `vertex community` rows. Other vertices' rows are ignored."""
    ranks = graph.ranks
    table = concatenated(_open(source, graph, MEMBERSHIP)(), ranks, _NO_LIMIT)
    if hides_edges and set(table.evidence.origin.all_titles) - {"side"} == _OUR_COMMUNITIES:
        raise InputError(
            "--communities is a table that `hpclp communities` wrote, which does not say what graph it was computed "
            "on, so it may have seen the probe. Save the training graph's communities as .h5, or leave the option out"
        )
    names, communities = table.ends
    found = find_vertices(graph, names, 0)
    if graph.names.left:
        on_right = find_vertices(graph, names, 1)
        with ranks.agreed():
            if "side" not in table.columns and len(both := np.flatnonzero((found != UNKNOWN) & (on_right != UNKNOWN))):
                raise InputError(
                    f"--communities: both sides have a vertex {as_list(names[both[:1]])[0]!r}. Add a column `side` of "
                    "left and right"
                )
        found = np.where(table.columns.get("side", found == UNKNOWN), on_right, found)
    rows = np.column_stack([found, number_names(ranks, [communities])[1][0]])
    vertex, community = ranks.concatenate(rows[rows[:, 0] != UNKNOWN]).T
    label = np.full(graph.vertices, UNKNOWN)
    label[vertex] = community
    # The community of an isolated vertex has no effect on any score, so it may be left out.
    alone = np.flatnonzero((label == UNKNOWN) & graph.partition.whole(graph.degrees() == 0))
    label[alone] = label.max() + 1 + np.arange(len(alone))
    for culprits, fault in (
        (np.flatnonzero(label == UNKNOWN), "no community"),
        (distinct(vertex[label[vertex] != community]), "more than one community"),
    ):
        if len(culprits):
            raise InputError(f"--communities gives {fault} for {listing(graph.names.at(culprits).tolist())}")
    smallest = np.full(label.max() + 1, graph.vertices)
    np.minimum.at(smallest, label, np.arange(graph.vertices))
    return by_falling_size(smallest[label].astype(VERTEX), ranks.node)


class UnknownNames:
    """The names in this rank's rows that the graph lacks, for each column."""

    def __init__(self, most: int = _NO_LIMIT) -> None:
        self.most, self.count, self.has_known = most, 0, False
        self.pieces: tuple[list[NameColumn], list[NameColumn]] = ([no_names()], [no_names()])

    def add(self, ends: Sequence[NameColumn], found: Sequence[Array]) -> None:
        for pieces, names, vertices in zip(self.pieces, ends, found, strict=False):
            rows = np.flatnonzero(vertices == UNKNOWN)
            self.has_known |= len(rows) < len(vertices)
            if len(rows) and self.count <= self.most:
                names = names[rows]
                pieces.append(
                    names.unique() + ""
                    if type_of(names) == TEXT
                    else names
                    if names.dtype == object
                    else distinct(names)
                )
                self.count += len(pieces[-1])

    def report(self, graph: Graph, role: str, skip_unknown: bool, place: str = "the graph") -> None:
        """Refuses all of them at once, or says that their rows were left out."""
        if most := graph.ranks.max(self.count):
            names = as_list(number_names(graph.ranks, list(map(joined_names, self.pieces)))[0].values)
            count = "at least " * (most > self.most) + counted(len(names), "name")
            message = f"{role} has {count} that {place} does not have: {listing(names)}"
            if not skip_unknown:
                if graph.space.left and role in ("--vertices", "--among"):
                    message += ". With --per-vertex, --side right swaps the sides"
                raise InputError(f"{message}. Give --missing skip to go on without them")
            warn(graph.ranks, f"{message}. They are left out.")


def _open(
    source: Any, graph: Graph, wanted: tuple[str, ...], limit: int = _NO_LIMIT, lists_edges: bool = False
) -> Blocks:
    """A side file is of the graph's kind, and takes none of its other options."""
    options = ReadOptions(two_mode=bool(graph.names.left), directed=graph.directed)
    return open_source(source, graph.ranks, Request(options, wanted, limit, graph, lists_edges))


def find_vertices(graph: Graph, names: NameColumn, side: int) -> Array:
    """The vertex of each name, or UNKNOWN. In a two-mode graph, `left:1` is another way to write the left side's 1."""
    table = graph.names.sides[side]
    found = find_names(table, names)
    if graph.names.left and type_of(names) == TEXT and UNKNOWN in found:
        found = np.where(found == UNKNOWN, find_names(table, names.str.strip_prefix(f"{SIDES[side]}:")), found)
    return np.where(found == UNKNOWN, UNKNOWN, found + graph.names.left) if side and graph.names.left else found


def _looked_up(blocks: Blocks, graph: Graph, role: str) -> Iterator[tuple[EdgeTable, list[Array]]]:
    """Each block with its ends as vertices. Pairs whose sides are in the wrong order are refused."""
    misplaced, fits_reversed = None, True
    for table in blocks():
        found = [find_vertices(graph, names, side) for side, names in enumerate(table.ends)]
        if graph.names.left:
            across = np.array(
                [find_vertices(graph, names, 1 - side) != UNKNOWN for side, names in enumerate(table.ends)]
            )
            fits_reversed &= bool(across.all())
            for row in np.flatnonzero((across & (np.array(found) == UNKNOWN)).any(axis=0))[:1].tolist():
                misplaced = misplaced or [as_list(names[row : row + 1])[0] for names in table.ends]
        yield table, found
    if graph.names.left and (rows := [row for row in graph.ranks.collect(misplaced and listing(misplaced)) if row]):
        # Where the sides have names in common, a new vertex of one may be called like a vertex of the other.
        left, right = graph.names.sides
        if graph.ranks.min(int(fits_reversed)) or (find_names(left, right.values) == UNKNOWN).all():
            raise InputError(
                f"{role}: the pair {rows[0]} does not go from the left side to the right. Put the left vertex first, "
                f"as in {listing(graph.names.at(np.array([0, graph.names.left])).tolist())}"
            )


def _read_lists(opened: Mapping[str, Blocks], graph: Graph) -> tuple[dict[str, PairFile], UnknownNames]:
    """The lists are of no use if there are unknown names."""
    lists, unknown = {role: PairFile(graph.ranks) for role in ("probe", "negatives")}, UnknownNames()
    for role, blocks in opened.items():
        for table, found in _looked_up(blocks, graph, f"--{role}"):
            unknown.add(table.ends, found)
            share, is_edge = np.column_stack(found), table.columns.get("label")
            if is_edge is None:
                lists[role].append(share)
                continue
            if role == "probe":
                lists["probe"].append(share[is_edge])
            if role == "negatives" or "negatives" not in opened:
                lists["negatives"].append(share[~is_edge])
            elif graph.ranks.max(int(not is_edge.all())):
                raise InputError("the rows of --probe with the label 0 are its negatives. Leave out --negatives")
    if "negatives" not in opened and len(lists["negatives"]) and not graph.ranks.max(unknown.count):
        note(graph.ranks, f"--probe: the {counted(len(lists['negatives']), 'row')} with the label 0 are the negatives.")
    return {role: pairs for role, pairs in lists.items() if role in opened or len(pairs)}, unknown


def with_vertices(graph: Graph, unknown: UnknownNames) -> Graph:
    ranks, added = graph.ranks, list(map(joined_names, unknown.pieces))
    for side, names in enumerate(added):
        if type_of(names) == TEXT and graph.names.left:
            added[side] = names.str.strip_prefix(f"{SIDES[side]}:")
    # New names that are whole numbers join integer names as integers.
    if isinstance(graph.names, IntegerNames):
        numbers = [whole_numbers(names) if type_of(names) == TEXT else names for names in added]
        if not ranks.max(sum(names.null_count() for names in numbers if type_of(names) == TEXT)):
            added = [names.to_numpy() if type_of(names) == TEXT else names for names in numbers]
    names, (old, *new) = number_names(ranks, [graph.names.values[: graph.vertices * ranks.is_root], *added])
    old, left = ranks.concatenate(old), graph.names.left
    if left:
        is_on = [
            kinds.occurring(ranks, len(names), columns) for columns in zip((old[:left], old[left:]), new, strict=True)
        ]
        names, vertices = kinds.separate_sides(names, *is_on)
        old = np.concatenate([vertices[0][old[:left]], vertices[1][old[left:]]])
    return fingerprinted(renumbered(graph, old, names, names.left))

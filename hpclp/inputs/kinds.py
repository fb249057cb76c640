"""Settles whether a graph is two-mode or directed, from the options, what its source says, and its rows. Collective."""

from collections.abc import Sequence

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, distinct, edge_keys, key_pairs, pair_keys
from hpclp.base.errors import InputError
from hpclp.base.hashing import hashes, salt_for
from hpclp.graph.names import IntegerNames, Names
from hpclp.inputs.columns import titled_ends, words
from hpclp.inputs.edge_table import Evidence
from hpclp.inputs.options import ReadOptions
from hpclp.mpi.communicator import Ranks

# In fewer rows, or with fewer names at an end, the ends can lack a common name by chance.
_LEAST_ROWS = 50
_LEAST_NAMES = 5
_FIRST_ROWS = 4096
_CHOICE = "Give --two-mode if they are two kinds of vertex, or else --one-mode"


def is_two_mode(ranks: Ranks, names: Names, pairs: Array, evidence: Evidence, options: ReadOptions) -> bool:
    """`pairs` are this rank's rows, with the names of both ends numbered together."""
    name, titles = evidence.origin.name, evidence.origin.titles
    if evidence.has_sides and options.two_mode is not False and options.directed:
        raise InputError(f"{name} is two-mode, and so has no directions. Leave out --directed, or add --one-mode")
    if options.two_mode or evidence.has_sides or evidence.ends == "graph":
        return evidence.has_sides if options.two_mode is None else options.two_mode
    is_open = options.two_mode is None and not options.directed
    shares_names = bool(ranks.max(len(np.intersect1d(*pairs[:_FIRST_ROWS].T))))
    if not shares_names or evidence.rival_overlap:
        is_source, is_target = (occurring(ranks, len(names), [ends]) for ends in pairs.T)
        overlap = np.count_nonzero(is_source & is_target) / max(int(np.count_nonzero(is_source | is_target)), 1)
        shares_names = bool(overlap > 0 and overlap >= evidence.rival_overlap)
    if shares_names:
        if is_open and isinstance(names, IntegerNames) and _name_two_kinds(titles):
            raise InputError(
                f"{name}: the columns {titles[0]!r} and {titles[1]!r} hold some of the same numbers. {_CHOICE}"
            )
        return False
    if evidence.doubt:
        raise InputError(f"{name}: {evidence.doubt}")
    if not is_open or ranks.sum(len(pairs)) < _LEAST_ROWS or min(is_source.sum(), is_target.sum()) < _LEAST_NAMES:
        return False
    # A vertex that is declared and has no row would have no side.
    if evidence.ends != "certain" or not (is_source | is_target).all():
        raise InputError(f"{name}: no name is in both of its first two columns. {_CHOICE}")
    return True


def _name_two_kinds(titles: Sequence[str]) -> bool:
    """Such as `userId` and `movieId`, but not `source_id` and `target_id`, or `node1_id` and `node2_id`."""
    if len(titles) != 2 or titled_ends(titles):
        return False
    one, other = ("".join(word for word in words(title) if len(word) > 1 and not word.isdigit()) for title in titles)
    return {one, other} == {"user", "item"} or (
        one != other and all(len(it) > 2 and it.endswith("id") for it in (one, other))
    )


def occurring(ranks: Ranks, count: int, columns: Sequence[Array]) -> Array:
    """Which of the numbers below `count` are in some rank's columns."""
    found = np.zeros(count, bool)
    for numbers in columns:
        found[numbers] = True
    return np.unpackbits(ranks.bit_or(np.packbits(found)), count=count).view(bool)


def separate_sides(names: Names, is_left: Array, is_right: Array) -> tuple[Names, tuple[Array, Array]]:
    """The names of a two-mode graph, and for each side the vertex that each of the common `names` becomes there."""
    left = int(is_left.sum())
    values = names.values[np.concatenate([np.flatnonzero(is_left), np.flatnonzero(is_right)])]
    vertices = (np.cumsum(is_left) - 1).astype(VERTEX), (np.cumsum(is_right) + left - 1).astype(VERTEX)
    return type(names)(values, left), vertices


def has_directions(ranks: Ranks, pairs: Array, evidence: Evidence, options: ReadOptions) -> tuple[bool, bool]:
    """Whether the graph is directed, and if not, whether that drops directions that its source has."""
    if options.directed or evidence.arcs == "stored":
        return True, False
    if evidence.arcs == "none":
        return False, evidence.origin.directed
    # An arc and its reverse meet on one rank.
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    owners = (pairs[:, 0] ^ pairs[:, 1]) % VERTEX(ranks.size)
    keys = pair_keys(*pairs[np.argsort(owners, kind="stable")].T)
    keys = distinct(ranks.exchange(keys, np.bincount(owners, minlength=ranks.size))[0])
    arcs, edges = ranks.sum(np.array([len(keys), len(distinct(edge_keys(key_pairs(keys))))])).tolist()
    some_have_reverse, some_lack_it = arcs > edges, arcs < 2 * edges
    is_directed = options.directed is None and some_lack_it and (some_have_reverse or evidence.arcs == "declared")
    return is_directed, some_lack_it and not is_directed


def are_mirrored(ranks: Ranks, pairs: Array, columns: Columns) -> bool:
    """Whether each row has a mirror of equal weight and time. The two directions then have equal sums of hashes."""
    sums = np.zeros(2, np.uint64)
    for direction, rows in enumerate((pairs[:, 0] < pairs[:, 1], pairs[:, 0] > pairs[:, 1])):
        hashed = hashes(edge_keys(pairs[rows]), salt_for("mirror"))
        for name, values in columns.items():
            hashed = hashes(hashed ^ values[rows].view(np.uint64), salt_for(name))
        sums[direction] = hashed.sum()
    forward, backward = ranks.sum(sums)
    return bool(forward == backward)

"""Splits for a model outside hpclp: as edge lists in a folder, or as tables in memory."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hpclp.base.arrays import Array, Columns, key_pairs
from hpclp.base.errors import InputError
from hpclp.base.hashing import hashes, salt_for
from hpclp.evaluation.splits import Splitter
from hpclp.graph.graph import Graph
from hpclp.graph.names import Names
from hpclp.jobs.output import rows_per_piece, table_of
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import warn
from hpclp.options.declaration import File
from hpclp.results.files import make_folder, refuse_read_only
from hpclp.results.result import Result
from hpclp.results.sink import Sink, gathered_in_pieces

_SPLIT_FILE = re.compile(r"vertices\.tsv|\d+-(train|probe|negatives|pairs)\..*")


def new_split_folder(folder: File, ranks: Ranks) -> Path:
    """Makes the folder, or checks that the one that is there has no file of a split. Collective."""
    path = Path(folder).expanduser()
    with ranks.agreed():
        if ranks.is_root:
            make_folder(path)
            refuse_read_only(path)
            if found := sorted(file.name for file in path.iterdir() if _SPLIT_FILE.fullmatch(file.name)):
                raise InputError(
                    f"{path} already holds splits, such as {found[0]}, which would mix with the new ones. "
                    "Choose another folder"
                )
    return path


def export_splits(
    folder: Path | None, graph: Graph, splitters: Sequence[Splitter], seed: int, budget: Budget
) -> tuple[Columns, dict[str, Columns]]:
    """Returns a row for each part of each split, and without a folder also the parts by name. Collective."""
    ranks, rows, groups = graph.ranks, [], {}
    for number, splitter in enumerate(splitters, 1):
        with ranks.phase("split"):
            split = splitter(graph)
            if split.remark:
                warn(ranks, split.remark)
            # The edges alone would leave out the isolated vertices, whose pairs are non-edges too.
            parts = {"vertices": split.train.partition.own_vertices()[:, None]} if number == 1 else {}
            parts |= {"train": split.train.own_edges(), "probe": split.probe.own_edges()}
            if split.negatives is not None:
                (negatives,) = split.negatives.blocks(len(split.negatives))
                both = graph.space.keys(np.concatenate([parts["probe"], negatives]))
                parts |= {
                    "negatives": negatives,
                    "pairs": _shuffled(both, salt_for(seed, "pairs", number), ranks),
                }
        for part, items in parts.items():
            name = part if part == "vertices" else f"{number}-{part}"
            file = None if folder is None else folder / f"{name}.tsv"
            with ranks.phase("write"):
                table = _export(file, items, _more_columns(part, split.train), split.train.names, ranks, budget)
            rows.append({"split": number, "part": part, "rows": int(ranks.sum(len(items)))})
            if file is None:
                groups[name] = table
            else:
                rows[-1]["file"] = str(file)
    return table_of(rows), groups


def _shuffled(keys: Array, salt: np.uint64, ranks: Ranks) -> Array:
    """This rank's share of the pairs with these keys, in the order of their hashes, whatever the number of ranks.

    Each pair comes once, as the pair space has it, so that nothing tells a probe edge from a negative. Collective.
    """
    owners = (hashes(keys, salt) // np.uint64(2**63 // ranks.size + 1) // np.uint64(2)).astype(np.int64)
    keys = np.unique(ranks.exchange(keys[np.argsort(owners)], np.bincount(owners, minlength=ranks.size))[0])
    return key_pairs(keys[np.argsort(hashes(keys, salt), kind="stable")])


def _more_columns(part: str, train: Graph) -> Columns:
    """What a model needs besides the names: the training edges' weights, and sides, on which a name may repeat."""
    if part == "train" and train.weighted:
        return {"weight": train.own_edge_columns()["weight"]}
    if part == "vertices" and train.space.left:
        return {"side": train.partition.own_vertices() >= train.space.left}
    return {}


def _export(file: Path | None, items: Array, more: Columns, names: Names, ranks: Ranks, budget: Budget) -> Columns:
    """Every rank's vertices or pairs by name, in rank order. They go to the file, or else come back. Collective."""
    titles = ("vertex",) if items.shape[1] == 1 else ("source", "target")
    with Sink(ranks, file, "split") as sink:
        most = rows_per_piece(budget, 3)
        for piece, *others in zip(
            *(gathered_in_pieces(ranks, own, most) for own in (items, *more.values())), strict=True
        ):
            rows = dict(zip([*titles, *more], [*map(names.column, piece.T), *others], strict=True))
            if "side" in rows:
                rows["side"] = np.where(rows["side"], "right", "left").astype(object)
            sink.append(rows)
        sink.finish(Result("split", {}, {}, {}, ranks.size, {}, 0))
        return sink.table()

"""Splits as edge lists in a folder, for a baseline outside hpclp."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.evaluation.splits import Split
from hpclp.graph.names import Names
from hpclp.jobs.output import rows_per_piece, table_of
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget
from hpclp.results.files import make_folder
from hpclp.results.pieces import gathered_in_pieces
from hpclp.results.writers import open_writer


def write_splits(
    folder: str | os.PathLike[str], splits: Sequence[Callable[[], Split]], ranks: Ranks, budget: Budget
) -> Columns:
    """Returns a row per file. Collective."""
    path, rows = Path(folder).expanduser(), []
    with ranks.agreed():
        if ranks.is_root:
            _make_empty_folder(path)
    for number, make in enumerate(splits, 1):
        with ranks.phase("split"):
            split = make()
        train = split.train
        parts = {"train": train.own_edges(), "probe": split.probe.own_edges(), "negatives": split.negatives}
        files = {f"{number}-{part}.tsv": (part, items) for part, items in parts.items() if items is not None}
        if number == 1:  # the edges alone would leave out the isolated vertices, whose pairs are non-edges too
            files = {"vertices.tsv": ("vertices", train.partition.own_vertices()[:, None]), **files}
        for name, (part, items) in files.items():
            with ranks.phase("write"):
                count = _write_names(path / name, items, train.names, ranks, budget)
            rows.append({"split": number, "part": part, "rows": count, "file": str(path / name)})
    return table_of(rows)


def _write_names(file: Path, rows: Array, names: Names, ranks: Ranks, budget: Budget) -> int:
    """Writes every rank's vertices or pairs in rank order, a piece at a time, and returns their number. Collective."""
    titles = ("vertex",) if rows.shape[1] == 1 else ("source", "target")
    with contextlib.ExitStack() as cleanup:
        with ranks.agreed():
            writer = cleanup.enter_context(open_writer(file, "split")) if ranks.is_root else None
        for piece in gathered_in_pieces(ranks, rows, rows_per_piece(budget, 2)):
            with ranks.agreed():
                if writer:
                    writer.append(dict(zip(titles, map(names.column, piece.T), strict=True)))
        with ranks.agreed():
            if writer:
                writer.publish()
    return int(ranks.sum(len(rows)))


def _make_empty_folder(path: Path) -> None:
    make_folder(path)
    if any(path.glob("*-train.*")):
        raise InputError(f"{path} already holds splits, which would mix with the new ones. Choose another folder")

"""Hands a file, or each of its parts, to the reader of its kind."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpclp.base.errors import InputError
from hpclp.graph.graph import Origin
from hpclp.inputs.files.opening import about, unpacked_name
from hpclp.inputs.files.survey import Survey, leading_survey, survey_of
from hpclp.inputs.listing import Listing, Request
from hpclp.inputs.names.sharing import from_rank_0
from hpclp.inputs.room import Room
from hpclp.inputs.tables.selection import joined
from hpclp.inputs.text.edge_list import read_edge_list
from hpclp.inputs.text.margins import confirm_first_row
from hpclp.mpi.communicator import Ranks


def read_files(name: str, paths: Sequence[Path], ranks: Ranks, request: Request) -> Listing:
    with ranks.agreed():
        found = leading_survey(paths, request) if ranks.is_root else (paths[0], Survey(""))
    path, survey = ranks.broadcast(found)
    rows = _read(path, survey, ranks, request) if len(paths) == 1 else _read_parts(paths, survey, ranks, request)
    if survey.dialect:
        confirm_first_row(path, survey.dialect, rows, ranks, request)
    if survey.kind == "hdf5":
        return rows
    title = unpacked_name(path).stem if len(paths) == 1 and not Path(name).is_dir() else path.resolve().parent.name
    return rows.with_origin(name=title)


def _read(path: Path, survey: Survey, ranks: Ranks, request: Request) -> Listing:
    if survey.dialect:
        return read_edge_list(path, survey.dialect, ranks, request, survey.sliceable)
    request.refuse_text_options(str(path), "encoding")
    if survey.kind == "parquet":
        from hpclp.inputs.formats.parquet import read_parquet

        with about(path):
            return read_parquet(path, ranks, request)
    if survey.kind == "hdf5":
        from hpclp.inputs.formats.converted import read_converted

        return read_converted(path, ranks, request)
    from hpclp.inputs.formats.whole import read_format

    return from_rank_0(ranks, lambda: read_format(path, survey.kind, request))


def _read_parts(paths: Sequence[Path], first: Survey, ranks: Ranks, request: Request) -> Listing:
    """Each rank reads a run of whole files, of about its share of the bytes."""
    sizes = ranks.broadcast(np.array([path.stat().st_size + 1 for path in paths]) if ranks.is_root else np.empty(0))
    owners = (np.cumsum(sizes) - sizes / 2) * ranks.size // sizes.sum()
    pieces, room, done = [], Room(ranks, request.limit), 0.0
    with ranks.agreed():
        for number in np.flatnonzero(owners == ranks.rank).tolist():
            survey = survey_of(paths[number], request, first.dialect)
            if survey.kind != first.kind or survey.kind not in ("text", "parquet"):
                raise InputError(f"{paths[number]}: part files must be all edge lists or all Parquet")
            pieces.append(_read(paths[number], survey, ranks.alone, request))
            done += sizes[number] / sizes.sum()
            room.take(pieces[-1])
            room.check(done)
        rows = joined(pieces, request, Origin())
    origins = ranks.collect([piece.origin for piece in pieces if len(piece)][:1])
    return replace(rows, origin=next((origin for found in origins for origin in found), Origin()))

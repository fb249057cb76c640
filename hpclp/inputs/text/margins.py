"""Holds the first and the last rows of an edge list against all the others. Collective."""

from pathlib import Path

import numpy as np

from hpclp.base.errors import InputError
from hpclp.inputs.listing import Listing, Request
from hpclp.inputs.names.lookup import holds
from hpclp.inputs.text.dialect import Dialect
from hpclp.inputs.text.header import ambiguity
from hpclp.ranks.communicator import Ranks
from hpclp.ranks.progress import note


def confirm_first_row(path: Path, dialect: Dialect, rows: Listing, ranks: Ranks, request: Request) -> None:
    """Holds the verdict on the first row against all the others. Collective."""
    verdict, first = dialect.verdict, dialect.first_row
    names = [first[at] for at in dialect.selection.names if at < len(first)]
    if not verdict.is_sure and names:
        mentions = np.any([holds(column, name) for column in rows.columns for name in names], axis=0)
        repeats = np.all(list(map(holds, rows.columns, names)), axis=0)  # as a header's would be, in joined files
        if bool(ranks.max(int(np.any(mentions & ~repeats)))) == verdict.has_header:
            raise InputError(f"{path}: {ambiguity(first, request)}")
    if verdict.skipped > 1 or (verdict.has_header and not verdict.is_sure):
        title = f", and the {verdict.skipped - 1} above it for a title" * (verdict.skipped > 1)
        note(ranks, f"{path.name}: took the row {' '.join(first)!r} for a header{title}.")
    could_be_counts = len(first) == 2 and all(map(str.isdecimal, first)) and 10 <= int(first[0]) < int(first[1])
    if could_be_counts and request.options.header is None and request.graph is None and not verdict.has_header:
        total, mentions = ranks.sum(np.array([len(rows), sum(holds(ends, first[1]).sum() for ends in rows.columns)]))
        if total - 1 == int(first[1]) and mentions == 1:
            raise InputError(
                f"{path}: it may start with its numbers of vertices and edges; {ambiguity(first, request)}"
            )

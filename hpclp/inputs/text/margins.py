"""Holds the first and the last rows of an edge list against all the others. Collective."""

from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from hpclp.base.errors import InputError
from hpclp.graph.names import TextNames
from hpclp.inputs.listing import Listing, Request
from hpclp.inputs.names.columns import TEXT, as_list, as_text, kind_of, plain_integers
from hpclp.inputs.names.lookup import holds
from hpclp.inputs.text.dialect import Dialect
from hpclp.inputs.text.header import ambiguity
from hpclp.inputs.text.sample import is_number
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.progress import note

_LAST_ROWS = 12  # of which a footer is at most a third


def confirm_first_row(path: Path, dialect: Dialect, rows: Listing, ranks: Ranks, request: Request) -> None:
    """A header's names never come again, and an edge's do."""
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
    if not verdict.has_header and request.options.header is None and request.graph is None:
        _refuse_counts(path, first, rows, ranks, request)


def refuse_footer(path: Path, dialect: Dialect, rows: Listing, ranks: Ranks, request: Request) -> None:
    """Such as `Total,78` under integers. As an edge it would add a vertex and make every name text."""
    could_be_text = request.graph is not None and isinstance(request.graph.names, TextNames)
    if could_be_text or not request.adds_vertices or request.options.columns is not None:
        return
    if ranks.max(max(map(kind_of, rows.columns))) != TEXT:
        return
    own_last = zip(*(map(str, as_list(column[-_LAST_ROWS:])) for column in rows.columns), strict=True)
    last = list(chain.from_iterable(ranks.collect(list(own_last))))[-_LAST_ROWS:]
    footer = list(takewhile(lambda row: not all(map(is_number, row)), reversed(last)))
    words = [name for row in footer for name in row if not is_number(name)]
    if not 0 < 3 * len(footer) <= len(last) or len(set(words)) < len(words):
        return
    if dialect.is_ours and all(one < other for one, other in footer):  # hpclp's own order puts words last
        return
    is_text = np.any([plain_integers(as_text(column)).is_null().to_numpy() for column in rows.columns], axis=0)
    if ranks.sum(int(np.count_nonzero(is_text))) == len(footer):
        raise InputError(
            f"{path}: the row {' '.join(footer[-1])!r} at the end looks like a footer, since all names above it are "
            "integers. Remove it or make it a comment with #. If it is an edge, move it up, or give --columns"
        )


def _refuse_counts(path: Path, first: list[str], rows: Listing, ranks: Ranks, request: Request) -> None:
    """A first row that announces the numbers of vertices and edges."""
    if len(first) == 2 and all(map(str.isdecimal, first)) and 10 <= int(first[0]) < int(first[1]):
        total, mentions = ranks.sum(np.array([len(rows), sum(holds(ends, first[1]).sum() for ends in rows.columns)]))
        if total - 1 == int(first[1]) and mentions == 1:
            raise InputError(
                f"{path}: it may start with its numbers of vertices and edges; {ambiguity(first, request)}"
            )

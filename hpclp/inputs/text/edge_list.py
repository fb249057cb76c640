"""Reads an edge list on all ranks, in blocks. A plain file is read in slices; a packed one is dealt out by rank 0."""

import contextlib
from collections.abc import Generator
from pathlib import Path

import numpy as np

from hpclp.base.errors import InputError
from hpclp.inputs.files.opening import after_last_line, opened
from hpclp.inputs.listing import Listing, Request
from hpclp.inputs.room import Room
from hpclp.inputs.tables.selection import joined
from hpclp.inputs.text.dialect import Dialect
from hpclp.inputs.text.fields import split
from hpclp.inputs.text.margins import refuse_footer
from hpclp.inputs.text.rows import OpenQuoteError, TextRows
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import MEBIBYTE

BLOCK_BYTES = MEBIBYTE
LONGEST_ROW = 16 * MEBIBYTE


def read_edge_list(path: Path, dialect: Dialect, ranks: Ranks, request: Request, sliceable: bool) -> Listing:
    rows = None
    if sliceable and ranks.size > 1:
        # A line end inside quotes is no place to cut, which only a reader that starts at the top can know.
        with contextlib.suppress(OpenQuoteError):
            rows = _read_slices(TextRows(path, dialect, request, Room(ranks, request.limit)), ranks)
    rows = rows or _read_dealt(TextRows(path, dialect, request, Room(ranks, request.limit)), ranks)
    _refuse_doubtful_comments(rows, ranks)
    with ranks.agreed():
        listing = joined(rows.pieces, request, dialect.selection.origin)
    refuse_footer(path, dialect, listing, ranks, request)
    return listing


def _read_slices(rows: TextRows, ranks: Ranks) -> TextRows:
    """Each rank reads the lines that begin in its share of the bytes."""
    with ranks.agreed(), opened(rows.path) as (file, _):
        start, total = rows.dialect.start, file.seek(0, 2) - rows.dialect.start
        share = ranks.share(total)
        file.seek(start + share.start - bool(share.start))
        if share.start:
            _finish_line(rows, file.readline(LONGEST_ROW), file.tell())
        while (left := start + share.stop - (offset := file.tell())) > 0:
            block = file.read(min(left, BLOCK_BYTES) - 1)
            rows.add(block + _finish_line(rows, file.readline(LONGEST_ROW), offset), offset)
            rows.room.check((file.tell() - start - share.start) / total)
    return rows


def _finish_line(rows: TextRows, rest: bytes, offset: int) -> bytes:
    if len(rest) >= LONGEST_ROW or not rest:
        raise OpenQuoteError(f"{rows.line(offset)} does not end")  # the reader from the top finds out why
    return rest


def _read_dealt(rows: TextRows, ranks: Ranks) -> TextRows:
    """A block goes to the rank whose share of the stored file it came from, and is parsed as the next is unpacked."""
    with contextlib.closing(_blocks(rows)) as blocks:
        arrived, offset, reached = b"", 0, 0.0
        while True:
            block, place = b"", None
            with ranks.agreed():
                if arrived:
                    rows.add(arrived, offset)
                    rows.room.check(max(reached - ranks.rank / ranks.size, 1e-9))
                if ranks.is_root:
                    block, place = next(blocks, (b"", None))
            if (place := ranks.broadcast(place)) is None:
                return rows
            owner = min(int(reached * ranks.size), ranks.size - 1)
            offset, reached = place
            counts = np.where(np.arange(ranks.size) == owner, len(block), 0)
            arrived = ranks.exchange(np.frombuffer(block, np.uint8), counts)[0].tobytes()


def _blocks(rows: TextRows) -> Generator[tuple[bytes, tuple[int, float]], None, None]:
    """Whole rows, with their place in the content and the fraction of the stored file that has been read."""
    dialect, options = rows.dialect, rows.request.options
    with opened(rows.path, options.encoding) as file:
        offset, rest = dialect.start, file.content.read(dialect.start)[dialect.start :]
        while more := file.content.read(BLOCK_BYTES):
            text = rest + more
            stop = after_last_line(text)
            if b'"' in text:
                stop = split(text[:stop], dialect.separator, options.comments, ()).stop
            if stop:
                yield text[:stop], (offset, file.progress())
            offset, rest = offset + stop, text[stop:]
            if len(rest) > LONGEST_ROW:
                raise InputError(f"{rows.line(offset)}: the row passes 16 MiB. A quote may never be closed")
        if rest:
            yield rest, (offset, 1.0)


def _refuse_doubtful_comments(rows: TextRows, ranks: Ranks) -> None:
    """If names begin with # or %, a line that does may be an edge."""
    if ranks.max(int(rows.has_marked_name)):
        places = [place for place in (rows.dialect.tight_comment, *ranks.collect(rows.tight_comment)) if place >= 0]
        if places:
            raise rows.doubtful_comment(min(places))

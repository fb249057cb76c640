"""Reads an edge list on all ranks, a block per rank at a time, and reports a broken row by its line.

Each rank reads its own blocks of a plain file. Rank 0 unpacks a packed one and sends the blocks out.
"""

import contextlib
import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from hpclp.base.errors import InputError
from hpclp.base.spreadsheets import GUARDED
from hpclp.graph.names import TextNames
from hpclp.inputs.cells import is_value
from hpclp.inputs.dialect import Dialect, comment_or_edge, comments_like_edges, header_or_edge
from hpclp.inputs.edge_table import EdgeTable
from hpclp.inputs.name_columns import (
    TEXT,
    BadRowError,
    NameColumn,
    as_list,
    as_text,
    holds,
    type_of,
    whole_numbers,
    with_side,
)
from hpclp.inputs.opening import after_last_line, line_at, opened
from hpclp.inputs.options import Request
from hpclp.inputs.tokenizer import BLANKS, BROKEN_NAME, MISQUOTED, WORDY, Fields, split
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import MEBIBYTE
from hpclp.mpi.progress import note

BLOCK_BYTES = MEBIBYTE
LONGEST_ROW = 16 * MEBIBYTE
_MOST_BLOCKS_AT_ONCE = 16  # that rank 0 holds. More ranks than that get smaller blocks.
_MOST_FOOTER_ROWS = 4


class _OpenQuoteError(InputError):
    """A block ends inside quotes: either the file is broken, or the block was cut in the middle of a field."""


@dataclass(frozen=True)
class EdgeList:
    path: Path
    dialect: Dialect
    request: Request

    def blocks(self, ranks: Ranks) -> Iterator[EdgeTable]:
        """At least one block, of which every rank gets a share. Collective."""
        return self._without_footer(self._blocks(ranks), ranks)

    def _blocks(self, ranks: Ranks) -> Iterator[EdgeTable]:
        offset, size = self.dialect.start, 0
        with ranks.agreed():
            if ranks.is_root and ranks.size > 1:
                with opened(self.path, self.request.options.encoding) as (content, raw):
                    size = self.path.stat().st_size if content is raw and b"\n" in content.read(BLOCK_BYTES) else 0
        size = ranks.broadcast(size)
        while offset < size:
            step = min(BLOCK_BYTES, -(-(size - offset) // ranks.size))
            try:
                with ranks.agreed(), opened(self.path) as (file, _):
                    table = self._parse(*self._lines_from(file, offset + ranks.rank * step, step))
            except _OpenQuoteError:
                break  # A line end inside quotes is no place to cut, which only a reader that goes in order can know.
            offset += step * ranks.size
            yield replace(table, progress=min(offset / size, 1))
            if offset >= size:
                return
        yield from self._sent_by_rank_0(ranks, offset)

    def _lines_from(self, file: IO[bytes], offset: int, length: int) -> tuple[bytes, int]:
        """The lines that begin within `length` bytes from `offset`, and where the first does."""
        file.seek(offset - (offset > self.dialect.start))
        skipped = file.readline(LONGEST_ROW) if offset > self.dialect.start else b""
        start, left = file.tell(), offset + length - file.tell()
        block, rest = (file.read(left - 1), file.readline(LONGEST_ROW)) if left > 0 else (b"", b"")
        if max(len(skipped), len(rest)) >= LONGEST_ROW:
            raise _OpenQuoteError
        return block + rest, start

    def _sent_by_rank_0(self, ranks: Ranks, offset: int) -> Iterator[EdgeTable]:
        length = BLOCK_BYTES * min(ranks.size, _MOST_BLOCKS_AT_ONCE) // ranks.size
        if ranks.size > 1:  # A small file is cut finer, so that every rank gets some of it.
            stored = ranks.broadcast(self.path.stat().st_size if ranks.is_root else 0)
            length = min(length, max(stored // ranks.size, BLOCK_BYTES // 64, 1))
        with contextlib.closing(self._unpacked(offset, length)) as unpacked:
            is_last = False
            while not is_last:
                with ranks.agreed():
                    blocks = list(islice(unpacked, ranks.size)) if ranks.is_root else []
                blocks += [(b"", 0, 1.0)] * (ranks.size - len(blocks))
                places = ranks.broadcast([(len(block), start, progress) for block, start, progress in blocks])
                text = np.frombuffer(b"".join(block for block, _, _ in blocks), np.uint8)
                own = ranks.exchange(text, np.array([len(block) for block, _, _ in blocks]))[0]
                with ranks.agreed():
                    table = self._parse(own.tobytes(), places[ranks.rank][1])
                is_last = not places[-1][0]
                yield replace(table, progress=places[-1][2])

    def _unpacked(self, offset: int, length: int) -> Generator[tuple[bytes, int, float], None, None]:
        """Whole rows, with their place in the content and the fraction of the stored file that has been read."""
        dialect, options = self.dialect, self.request.options
        with opened(self.path, options.encoding) as file:
            if offset > dialect.start:
                offset = self._lines_from(file.content, offset, 0)[1]
                rest = b""
            else:
                rest = file.content.read(offset)[offset:]
            while more := file.content.read(length):
                text = rest + more
                stop = after_last_line(text)
                if b'"' in text:
                    stop = split(text[:stop], dialect.separator, options.comments, ()).stop
                if stop:
                    yield text[:stop], offset, file.progress()
                offset, rest = offset + stop, text[stop:]
                if len(rest) > LONGEST_ROW:
                    raise InputError(f"{self._line(offset)}: the row passes 16 MiB. A quote may never be closed")
            if rest:
                yield rest, offset, 1.0

    def _line(self, offset: int) -> str:
        return line_at(self.path, self.request.options.encoding, offset)

    def _parse(self, block: bytes, offset: int) -> EdgeTable:
        """`offset` is the block's place in the file."""
        dialect, selection, positions = self.dialect, self.dialect.selection, self.dialect.selection.positions
        if (zero := block.find(b"\0")) >= 0:
            raise InputError(
                f"{self._line(offset + zero)}: there is a zero byte, so the file is damaged or is not text"
            )
        fields = self._without_headers(split(block, dialect.separator, self.request.options.comments, positions))
        try:
            self._check(fields)
            ends = [self._names(fields, slot) for slot in range(len(selection.ends))]
            table = selection.table(ends, lambda position: fields.strings(positions.index(position)))
        except BadRowError as error:
            start = int(fields.rows[error.row, 0])
            text = block[start : start + 80].splitlines()[0].decode(errors="replace")
            raise InputError(f"{self._line(offset + start)} ({text!r}): {error.fault}") from error
        if fields.stop < len(block):
            raise _OpenQuoteError(f"{self._line(offset + fields.stop)}: a quote is opened and never closed")
        if fields.has_tight_comment:
            for place, _ in comments_like_edges(block, dialect):
                raise InputError(comment_or_edge(self._line(offset + place), self.request))
        if selection.evidence.has_sides and self.request.options.two_mode is False:
            return replace(table, ends=tuple(with_side(names, side) for side, names in enumerate(ends)))
        return table

    def _without_headers(self, fields: Fields) -> Fields:
        """Files that were joined end to end repeat their header."""
        line = self.dialect.header_line
        repeats = (
            [match.start() for match in re.finditer(re.escape(line) + rb"[\r\n]", fields.text.data)] if line else []
        )
        if not repeats:
            return fields
        others = ~np.isin(fields.rows[:, 0], repeats)
        return fields._replace(rows=fields.rows[others], spans=fields.spans[others])

    def _check(self, fields: Fields) -> None:
        dialect, count, options = self.dialect, len(self.request.wanted), self.request.options
        if len(fields.rows) and not dialect.width:
            raise BadRowError(0, "the first edge must come within the first 256 KiB. Shorten what is above it")
        widths, oddities, spans = fields.rows[:, 1], fields.rows[:, 2], fields.spans
        lacks_name = (spans[:, 0, 1] == 0) | (spans[:, count - 1, 1] == 0)
        if not (lacks_name.any() or oddities.any() or (widths != dialect.width).any()):
            return
        is_wordy = oddities & WORDY != 0
        if dialect.separator == BLANKS:
            is_irregular = (widths != dialect.width) & (is_wordy | dialect.is_wordy)
            if options.columns is not None and max(dialect.selection.positions) < 2:
                is_irregular[:] = False
        elif len(dialect.titles) >= dialect.width:
            is_irregular = widths > len(dialect.titles)
        else:
            is_irregular = (widths > dialect.width) & is_wordy & (options.columns is None)
        faults = {
            "text follows a closing quote. Quote the whole name, and double the quotes inside it": oddities & MISQUOTED,
            "a name is missing. Complete the row, or make it a comment with #": lacks_name,
            "a quote is not closed on its line": oddities & (0 if dialect.is_ours else BROKEN_NAME),
            f"the row does not have the {max(dialect.width, len(dialect.titles))} fields of the others. "
            "Put a name that holds the separator in double quotes": is_irregular,
        }
        found = [(int(np.argmax(rows != 0)), fault) for fault, rows in faults.items() if rows.any()]
        if found:
            raise BadRowError(*min(found, key=lambda fault: fault[0]))

    def _names(self, fields: Fields, slot: int) -> NameColumn:
        if (integers := fields.integers(slot)) is not None:
            return integers
        names, dialect = fields.strings(slot), self.dialect
        if dialect.quotes_names and (is_missing := (names == "NA").to_numpy() & ~fields.are_quoted(slot)).any():
            fault = "the other names are quoted, so NA is a missing value. Remove the row, or quote NA if it is a name"
            raise BadRowError(is_missing.argmax(), fault)
        if dialect.is_ours:
            return names.str.replace(GUARDED, "$1") if names.str.starts_with("'").any() else names
        if self.request.options.comments:
            for row in names.str.contains(r"^[0-9]+[ \t]+#").arg_true().head(1):
                raise BadRowError(row, "a comment follows a name. Give it a line or a column of its own")
        return names

    def _without_footer(self, blocks: Iterable[EdgeTable], ranks: Ranks) -> Iterator[EdgeTable]:
        """Refuses words in the first or the last few rows of a file of integers, such as units or `Total,78`."""
        request, dialect = self.request, self.dialect
        could_be_text = request.graph is not None and isinstance(request.graph.names, TextNames)
        if could_be_text or not request.lists_edges or request.options.columns is not None:
            yield from blocks
            return
        rows, wordy = 0, dict[int, tuple[str, ...]]()
        for block in blocks:
            if len(wordy) <= _MOST_FOOTER_ROWS:
                for count, found in ranks.collect((len(block), _rows_with_words(block))):
                    wordy |= {rows + row: names for row, names in found.items()}
                    rows += count
            yield block
        words = [name for name in chain.from_iterable(wordy.values()) if not is_value(name)]
        if not 0 < len(wordy) <= min(_MOST_FOOTER_ROWS, rows / 3, len(words)) or len(set(words)) < len(words) > 2:
            return
        shown = " ".join(wordy[min(wordy)])
        if list(wordy) == [0] and dialect.has_header and len(words) == 2 and request.options.header is None:
            raise InputError(
                f"{self.path}: the row {shown!r} under the header is the only one without numbers. Remove it, or "
                "give --header if it is an edge"
            )
        is_sorted = dialect.is_ours and all(one < other for one, other in wordy.values())  # hpclp puts words last.
        if min(wordy) == rows - len(wordy) and len(set(words)) == len(words) and not is_sorted:
            raise InputError(
                f"{self.path}: the row {shown!r} at the end looks like a footer, since all names above it are "
                "integers. Remove it or make it a comment with #. If it is an edge, move it up, or give --columns"
            )


def _rows_with_words(table: EdgeTable) -> dict[int, tuple[str, ...]]:
    """The first few rows in which a name is no whole number."""
    found: list[int] = []
    # In a file of text names the very first rows settle it.
    for rows in (2 * _MOST_FOOTER_ROWS, len(table)):
        if TEXT in map(type_of, table.ends) and len(found) <= _MOST_FOOTER_ROWS:
            is_text = [whole_numbers(as_text(names[:rows])).is_null().to_numpy() for names in table.ends]
            found = np.flatnonzero(np.any(is_text, axis=0))[: _MOST_FOOTER_ROWS + 1].tolist()
    return {row: tuple(str(as_list(names[row : row + 1])[0]) for names in table.ends) for row in found}


def confirming_first_row(blocks: Iterable[EdgeTable], file: EdgeList, ranks: Ranks) -> Iterator[EdgeTable]:
    """Passes the blocks on, and holds the first row against all the others. Collective."""
    dialect, request, first = file.dialect, file.request, file.dialect.first_row
    names = [first[at] for at in dialect.selection.ends if at < len(first)]
    # Some files start with their numbers of vertices and edges.
    is_open = request.options.header is None and request.graph is None and not dialect.has_header
    are_numbers = dialect.width == 2 <= len(first) <= 3 and all(map(str.isdecimal, first))
    could_count = is_open and are_numbers and (len(first) == 3 or 10 <= int(first[0]) < int(first[1]))
    rows = mentions = 0
    for block in blocks:
        rows += len(block)
        if could_count:
            mentions += sum(int(holds(ends, first[1]).sum()) for ends in block.ends)
        elif not dialect.is_sure and names and not mentions:
            has_name = np.any([holds(ends, name) for ends in block.ends for name in names], axis=0)
            mentions += int(np.any(has_name & ~np.all(list(map(holds, block.ends, names)), axis=0)))
        yield block
    rows, mentions = ranks.sum(np.array([rows, mentions])).tolist()
    if could_count and rows - 1 == int(first[-1]) and (mentions == 1 or len(first) == 3):
        counts = "it may start with its numbers of vertices and edges"
        raise InputError(f"{file.path}: {counts}; {header_or_edge(first, request)}")
    if not dialect.is_sure and names and bool(mentions) == dialect.has_header:
        raise InputError(f"{file.path}: {header_or_edge(first, request)}")
    if dialect.title_rows or (dialect.has_header and not dialect.is_sure):
        title = f", and the {dialect.title_rows} above it for a title" * bool(dialect.title_rows)
        note(ranks, f"{file.path.name}: took the row {' '.join(first)!r} for a header{title}.")

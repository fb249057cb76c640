"""Turns blocks of an edge list into rows of names, and reports a broken row by its line."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hpclp.base.errors import InputError
from hpclp.base.spreadsheets import GUARDED
from hpclp.inputs.files.opening import line_at
from hpclp.inputs.listing import SIDES, BadRowError, Listing, NameColumn, Request
from hpclp.inputs.names.columns import as_text
from hpclp.inputs.room import Room
from hpclp.inputs.text.dialect import Dialect
from hpclp.inputs.text.fields import BLANKS, Fields, split
from hpclp.inputs.text.tokenizer import BROKEN_NAME, MARKED, MISQUOTED, WORDY


class OpenQuoteError(InputError):
    """A block ends inside quotes: either the file is broken, or the block was cut in the middle of a field."""


@dataclass
class TextRows:
    """The rows that this rank has read from one file."""

    path: Path
    dialect: Dialect
    request: Request
    room: Room
    pieces: list[Listing] = field(default_factory=list)
    has_marked_name: bool = False
    tight_comment: int = -1

    def add(self, block: bytes, offset: int) -> None:
        """`offset` is the block's place in the file."""
        dialect, positions = self.dialect, self.dialect.selection.positions
        if (zero := block.find(b"\0")) >= 0:
            raise InputError(f"{self.line(offset + zero)}: there is a zero byte, so the file is damaged or is not text")
        fields = _without_headers(split(block, dialect.separator, self.request.options.comments, positions), dialect)
        try:
            self._check(fields)
            names = [self._names(fields, slot) for slot in range(len(dialect.selection.names))]
            cells_at = lambda position: fields.strings(positions.index(position))  # noqa: E731
            self.pieces.append(dialect.selection.listing(names, cells_at, dialect.separator == ";"))
        except BadRowError as error:
            start = int(fields.rows[error.row, 0])
            text = block[start : start + 80].splitlines()[0].decode(errors="replace")
            raise InputError(f"{self.line(offset + start)} ({text!r}): {error.fault}") from error
        self.room.take(self.pieces[-1])
        if fields.stop < len(block):
            raise OpenQuoteError(f"{self.line(offset + fields.stop)}: a quote is opened and never closed")
        if fields.tight_comment >= 0 and dialect.separator != BLANKS:
            self._refuse_comments_like_rows(block, offset)
        self.has_marked_name |= bool((fields.rows[:, 2] & MARKED).any())
        if self.tight_comment < 0 <= fields.tight_comment:
            self.tight_comment = offset + fields.tight_comment

    def line(self, offset: int) -> str:
        return line_at(self.path, self.request.options.encoding, offset)

    def doubtful_comment(self, offset: int) -> InputError:
        cure = self.request.cure("give --no-comments or put", "put")
        return InputError(
            f"{self.line(offset)} could be a comment or an edge. If it is an edge, {cure} its first name in double "
            "quotes; if not, put a space after the # or %"
        )

    def _refuse_comments_like_rows(self, block: bytes, offset: int) -> None:
        """Such as `#tag,ann` or a spreadsheet's `#N/A,7`."""
        separator = re.escape(self.dialect.separator.encode())
        for match in re.finditer(rb"(?<![^\r\n])[#%]([^\s#%" + separator + rb"]+)" + separator + rb"\S", block):
            if not match[1].isdigit() and match[1].decode(errors="replace") not in self.dialect.titles:
                raise self.doubtful_comment(offset + match.start())

    def _check(self, fields: Fields) -> None:
        dialect, count = self.dialect, len(self.request.wanted)
        if len(fields.rows) and not dialect.sampled_rows:
            raise BadRowError(0, "the first edge must come within the first 256 KiB. Shorten what is above it")
        widths, oddities = fields.rows[:, 1], fields.rows[:, 2]
        spans = fields.spans
        lacks_name = (spans[:, 0, 1] == 0) | (spans[:, count - 1, 1] == 0)
        if not (lacks_name.any() or oddities.any() or (widths != dialect.width).any()):
            return
        is_wordy = oddities & WORDY != 0
        if dialect.separator == BLANKS:
            is_irregular = (widths != dialect.width) & (is_wordy | dialect.is_wordy)
            if self.request.options.columns is not None and max(dialect.selection.positions) < 2:
                is_irregular[:] = False
        elif len(dialect.titles) >= dialect.width:
            is_irregular = widths > len(dialect.titles)
        else:
            is_irregular = (widths > dialect.width) & is_wordy & (self.request.options.columns is None)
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
        names: NameColumn = fields.integers(slot)
        if names is None:
            names = fields.strings(slot)
            if self.dialect.is_ours and names.str.starts_with("'").any():
                names = names.str.replace(GUARDED, "$1")
            elif not self.dialect.is_ours and self.request.options.comments:
                for row in names.str.contains(r"^[0-9]+[ \t]+#").arg_true().head(1):
                    raise BadRowError(row, "a comment follows a name. Give it a line or a column of its own")
        return SIDES[slot] + as_text(names) if self.dialect.two_sided else names


def _without_headers(fields: Fields, dialect: Dialect) -> Fields:
    """Files that were joined end to end repeat their header."""
    if not dialect.header_line:
        return fields
    pattern = re.escape(dialect.header_line) + rb"[\r\n]"
    repeats = [match.start() for match in re.finditer(pattern, fields.text.data)]
    if not repeats:
        return fields
    others = ~np.isin(fields.rows[:, 0], repeats)
    return fields._replace(rows=fields.rows[others], spans=fields.spans[others])

"""Splits a block of text into rows and fields, and gives a column of them as integers or strings.

Polars wants one separator, one comment mark and rows of one length, reads `007` as 7 and cannot say where a bad row is.
One pass here notes where each wanted field lies, so a file of integers needs no table library, nor its import.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.jit import i64, inlined, kernel, u64
from hpclp.inputs.name_columns import BadRowError

if TYPE_CHECKING:
    import polars as pl

BLANKS = " "  # As a separator, this stands for any run of spaces and tabs.

# What can be odd about a row.
MISQUOTED = 1  # text follows a closing quote, up to the last wanted field
WORDY = 2  # a field after the second is not a number
BROKEN_NAME = 4  # a line ends inside the quotes of a wanted field

_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _PERCENT, _PLUS, _MINUS, _ZERO, _NINE, _BRACE = b'\t\n\r "#%+-09{'


class Fields(NamedTuple):
    text: Array
    rows: Array
    """For each row: where it starts, its number of fields up to the last that is filled, and its oddities."""
    spans: Array
    """For each row and wanted field: where it starts and stops, with its quotes."""
    stop: int
    """Where the rows end. That is short of the text's end if a quote stays open or `most` rows were found."""
    has_tight_comment: bool
    """Whether the mark of some comment could be the start of a name, as in `#tag`."""

    def integers(self, slot: int) -> Array | None:
        """The column, if every field is a 64-bit integer that would be written the same way."""
        numbers = np.empty(len(self.rows), np.int64)
        return numbers if _parse_integers(self.text, self.spans, slot, numbers) else None

    def joined(self, slot: int) -> bytes:
        """The column without its quotes, each field followed by a zero byte."""
        joined = np.empty(len(self.text) + len(self.rows), np.uint8)
        return joined[: _join_fields(self.text, self.spans, slot, joined)].tobytes()

    def cells(self, slot: int) -> list[str]:
        """The column as Python strings, for a sample."""
        return self.joined(slot).decode(errors="replace").split("\0")[:-1]

    def are_quoted(self, slot: int) -> Array:
        return self.text[self.spans[:, slot, 0]] == _QUOTE

    def strings(self, slot: int) -> "pl.Series":
        import polars as pl

        data = self.joined(slot)
        try:
            return pl.Series([data.decode()]).str.split("\0").explode().head(len(self.rows))
        except UnicodeDecodeError as error:
            fault = "the text is not UTF-8. Save it as UTF-8 or, for the graph, give its --encoding, such as cp1252"
            raise BadRowError(data.count(0, 0, error.start), fault) from error


def split(block: bytes, separator: str, comments: bool, wanted: Sequence[int], most: int | None = None) -> Fields:
    """The fields at the `wanted` positions. Blank rows and comments are left out, and missing fields are empty."""
    text = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    slots = np.full(max(wanted, default=-1) + 1, -1)
    slots[list(wanted)] = range(len(wanted))
    most = most or int(np.count_nonzero(text == _LF) + (np.count_nonzero(text == _CR) if b"\r" in block else 0))
    rows, spans = np.empty((most, 3), np.int32), np.zeros((most, len(wanted), 2), np.int32)
    found, stop, has_tight_comment = _find_fields(text, ord(separator), comments, slots, rows, spans)
    return Fields(text, rows[:found], spans[:found], min(stop, len(block)), has_tight_comment)


@inlined
def _ends_line(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@inlined
def _is_mark(byte: int) -> bool:
    return (byte == _HASH) | (byte == _PERCENT)


@inlined
def _is_padding(byte: int, separator: int) -> bool:
    return byte == _SPACE or (byte == _TAB and separator != _TAB)


@inlined
def _ends_field(byte: int, separator: int) -> bool:
    return byte == separator or (byte <= _CR and (_ends_line(byte) or (byte == _TAB and separator == _SPACE)))


@inlined
def _after_padding(text: Array, at: int, separator: int) -> int:
    while _is_padding(text[u64(at)], separator):
        at += 1
    return at


@inlined
def _after_quotes(text: Array, at: int) -> tuple[int, bool]:
    """The end of the quoted field that starts here, or -1, and whether a line ends inside it."""
    is_broken = False
    at += 1
    while at < len(text):
        if text[at] == _QUOTE:
            if text[at + 1] != _QUOTE:
                return at + 1, is_broken
            at += 1
        is_broken |= _ends_line(text[at])
        at += 1
    return -1, is_broken


@kernel
def _find_fields(
    text: Array, separator: int, comments: bool, slots: Array, rows: Array, spans: Array
) -> tuple[int, int, bool]:
    """The text ends in a line feed, which stops every scan."""
    found, at, has_tight_comment = 0, 0, False
    while at < len(text) and found < len(rows):
        if text[u64(at)] == 0xEF and text[at + 1] == 0xBB and text[at + 2] == 0xBF:  # a byte-order mark
            at += 3
        begin, position, filled, oddities = at, 0, 0, 0
        while True:
            start = at = _after_padding(text, at, separator)
            first = text[u64(at)]
            if comments and _is_mark(first):
                is_tight = text[at + 1] > _SPACE and not _is_mark(text[at + 1])
                has_tight_comment |= position == 0 and is_tight
                if position == 0 or (separator == _SPACE and (position > 1 or not is_tight)):
                    break
            if first == _BRACE and position > 1 and separator == _SPACE:  # NetworkX's dictionary of attributes
                break
            stop, is_wanted = -1, position < len(slots) and slots[u64(position)] >= 0
            if first == _QUOTE:
                stop, is_broken = _after_quotes(text, at)
                if stop < 0:
                    return found, begin, has_tight_comment
                at = stop if separator == _SPACE else _after_padding(text, stop, separator)
                if not _ends_field(text[at], separator):
                    oddities |= MISQUOTED if position < len(slots) else 0
                    at, stop = start, -1
                elif stop == start + 2:
                    stop = start
                elif is_broken and is_wanted:
                    oddities |= BROKEN_NAME
            if stop < 0:
                while not _ends_field(text[u64(at)], separator):
                    at += 1
                stop = at
                while stop > start and _is_padding(text[u64(stop - 1)], separator):
                    stop -= 1
            if stop > start:
                filled = position + 1
                oddities |= WORDY if position > 1 and not _PLUS <= first <= _NINE else 0
                if is_wanted:
                    slot = u64(slots[u64(position)])
                    spans[u64(found), slot, 0], spans[u64(found), slot, 1] = start, stop
            if _ends_line(text[u64(at)]):
                break
            at, position = at + 1, position + 1
        while not _ends_line(text[u64(at)]):
            at += 1
        at += 1
        if filled:
            rows[u64(found), 0], rows[u64(found), 1], rows[u64(found), 2] = begin, filled, oddities
            found += 1
    return found, at, has_tight_comment


@kernel
def _parse_integers(text: Array, spans: Array, slot: int, numbers: Array) -> bool:
    for row in range(len(spans)):
        start, stop = i64(spans[row, u64(slot), 0]), i64(spans[row, u64(slot), 1])
        if stop > start and text[u64(start)] == _QUOTE:
            start, stop = start + 1, stop - 1
        is_negative = text[u64(start)] == _MINUS
        start += is_negative
        if not 0 < stop - start < 20 or (text[u64(start)] == _ZERO and (is_negative or stop - start > 1)):
            return False
        size = u64(0)
        for at in range(start, stop):
            digit = u64(text[u64(at)]) - u64(_ZERO)
            if digit > u64(9):
                return False
            size = size * u64(10) + digit
        if size > u64(2**63 - 1) + u64(is_negative):
            return False
        numbers[row] = -i64(size) if is_negative else i64(size)
    return True


@kernel
def _join_fields(text: Array, spans: Array, slot: int, joined: Array) -> int:
    filled = 0
    for row in range(len(spans)):
        at, stop = i64(spans[row, slot, 0]), i64(spans[row, slot, 1])
        is_quoted = stop > at and text[at] == _QUOTE
        at, stop = at + is_quoted, stop - is_quoted
        while at < stop:
            joined[u64(filled)] = byte = text[u64(at)]
            filled += 1
            at += 2 if is_quoted and byte == _QUOTE else 1
        joined[filled] = 0
        filled += 1
    return filled

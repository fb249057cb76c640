"""The rows and fields of a block of text, and a column of them as integers or strings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.inputs.listing import BadRowError
from hpclp.inputs.text.tokenizer import find_fields, join_fields, parse_integers

if TYPE_CHECKING:
    import polars as pl

BLANKS = " "  # as a separator: any run of spaces and tabs


class Fields(NamedTuple):
    text: Array
    rows: Array
    """For each row: where it starts, its number of fields up to the last that is filled, and its oddities."""
    spans: Array
    """For each row and wanted field: where it starts and stops, with its quotes."""
    stop: int
    """Where the rows end. That is short of the text's end if a quote stays open or `most` rows were found."""
    tight_comment: int
    """Where the first comment starts whose mark could be the start of a name, as in `#tag`, or -1."""

    def integers(self, slot: int) -> Array | None:
        """The column, if every field is a 64-bit integer that would be written the same way."""
        numbers = np.empty(len(self.rows), np.int64)
        return numbers if parse_integers(self.text, self.spans, slot, numbers) else None

    def joined(self, slot: int) -> bytes:
        """The column without its quotes, each field followed by a zero byte."""
        joined = np.empty(len(self.text) + len(self.rows), np.uint8)
        return joined[: join_fields(self.text, self.spans, slot, joined)].tobytes()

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
    most = most or int(np.count_nonzero(text <= ord("\r")))  # at least the line ends
    rows, spans = np.empty((most, 3), np.int32), np.zeros((most, len(wanted), 2), np.int32)
    found, stop, tight_comment = find_fields(text, ord(separator), comments, slots, rows, spans)
    return Fields(text, rows[:found], spans[:found], min(stop, len(block)), tight_comment)

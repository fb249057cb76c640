"""The first rows of a text as Python strings, from which its dialect is judged."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hpclp.inputs.text.fields import split

_SAMPLED_ROWS = 200
_MOST_COLUMNS = 1024
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?|\d{4}-\d\d-\d\d[-+\d:.TZ ]*")


class Row(NamedTuple):
    start: int
    cells: list[str]
    oddities: int


def is_number(cell: str) -> bool:
    """Or a date: what a header would not hold."""
    return bool(_NUMBER.fullmatch(cell))


def first_rows(head: bytes, separator: str, comments: bool, widest: int = _MOST_COLUMNS) -> list[Row]:
    fields = split(head, separator, comments, range(widest), _SAMPLED_ROWS)
    width = min(fields.rows[:, 1].max(initial=0), widest)
    columns = [fields.joined(slot).decode(errors="replace").split("\0") for slot in range(width)]
    return [
        Row(start, [column[at] for column in columns[:count]], oddities)
        for at, (start, count, oddities) in enumerate(fields.rows.tolist())
    ]


def usual_width(rows: Sequence[Row]) -> int:
    """Of two widths that are equally common, the smaller, so that the other is looked into."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width > 1, -width), default=0)

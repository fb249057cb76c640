"""Tells from the first rows of a text what separates its fields."""

import re
from collections import Counter
from collections.abc import Sequence

from hpclp.base.errors import InputError
from hpclp.inputs.listing import Request
from hpclp.inputs.text.fields import BLANKS
from hpclp.inputs.text.sample import Row, first_rows
from hpclp.inputs.text.tokenizer import MISQUOTED

_DELIMITERS = "\t;,|"
_SPELLED = {"tab": "\t", "\\t": "\t", "space": BLANKS, "comma": ",", "semicolon": ";"}
_WHOLE_LINE = "\0"


def separator_of(head: bytes, request: Request) -> str:
    options = request.options
    if options.separator is not None:
        separator = _SPELLED.get(options.separator, options.separator)
        if not re.fullmatch(r"[\t !#-~]", str(separator)):
            raise InputError(f"--separator takes one character, `tab` or `space`, not {options.separator!r}")
        return separator
    by_blanks = first_rows(head, BLANKS, options.comments)
    fitting = {}
    for delimiter in _DELIMITERS:
        rows = first_rows(head, delimiter, options.comments) if delimiter.encode() in head else []
        divided = [row for row in rows if len(row.cells) > 1 and not row.oddities & MISQUOTED]
        # A title can outnumber the rows of a small table, but it does not come last.
        if divided and (2 * len(divided) >= len(rows) or (len(rows) < 20 and divided[-2:] == rows[-2:])):
            fitting[delimiter] = divided
    if not fitting:
        return BLANKS if len(request.wanted) > 1 else _WHOLE_LINE
    if len(fitting) > 1 and all(re.search(r"^[^,]*[\t;|].*\d,\d", ",".join(row.cells)) for row in fitting.get(",", ())):
        fitting.pop(",", None)  # decimal commas
    merits = {
        delimiter: (_numeric_pairs(rows), len(rows), delimiter == "\t", delimiter != "|", _of_usual_width(rows))
        for delimiter, rows in fitting.items()
    }
    best, *others = sorted(merits, key=merits.__getitem__, reverse=True)
    if _blanks_fit_better(by_blanks, fitting[best]):
        return BLANKS
    if others and merits[others[0]] == merits[best]:
        cure = request.cure("Give --separator", "Put the names in double quotes")
        raise InputError(f"both {best!r} and {others[0]!r} could separate the columns. {cure}")
    return best


def _numeric_pairs(rows: Sequence[Row]) -> int:
    return sum(len(row.cells) > 1 and all(re.fullmatch(r"-?\d+", cell) for cell in row.cells[:2]) for row in rows)


def _of_usual_width(rows: Sequence[Row]) -> int:
    return max(Counter(len(row.cells) for row in rows).values())


def _blanks_fit_better(by_blanks: Sequence[Row], delimited: Sequence[Row]) -> bool:
    """As for `1 2 0,5`, for tabs mixed with spaces, and for `a b {'x': 1, 'y': 2}`."""
    if all(re.match(r"\S+ \S+ \{", row.cells[0]) for row in delimited):
        return True
    numeric = [row for row in by_blanks if _numeric_pairs([row])]
    is_regular = len({len(row.cells) for row in numeric}) == 1 and 2 * len(numeric) > len(by_blanks)
    return is_regular and len(numeric) > _numeric_pairs(delimited)

"""Tells a header, and a title above it, from the first edges."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpclp.base.errors import InputError
from hpclp.graph.names import UNKNOWN
from hpclp.inputs.listing import Request
from hpclp.inputs.names.lookup import find_names
from hpclp.inputs.tables.cells import NO_VALUE
from hpclp.inputs.tables.selection import titles_asked_for
from hpclp.inputs.tables.titles import are_twins, is_usual_title
from hpclp.inputs.text.sample import Row, is_number, usual_width

_MOST_TITLE_ROWS = 10


class Verdict(NamedTuple):
    skipped: int
    """The rows above the first edge."""
    has_header: bool
    """Whether the last of them names the columns."""
    is_sure: bool = True
    """If not, the rest of the file has to confirm it: a header's names never come again, and an edge's do."""


def find_header(rows: Sequence[Row], request: Request) -> Verdict:
    given, width = request.options.header, usual_width(rows)
    if given is False or not rows:
        return Verdict(0, False)
    top = rows[: _MOST_TITLE_ROWS + 1]
    if asked := {title.casefold() for title in titles_asked_for(request.options)}:
        for at, row in enumerate(top):
            if asked <= {cell.casefold() for cell in row.cells}:
                return Verdict(at + 1, True)
    for at in reversed(range(1, len(top))):
        if _is_title(rows[:at], rows[at:], request) and (verdict := _judge(rows[at:], request)).has_header:
            return verdict._replace(skipped=at + 1)
    if given:
        return Verdict(1 + next(at for at, row in enumerate(rows) if len(row.cells) >= min(width, 2)), True)
    return _judge(rows, request)


def ambiguity(cells: Sequence[str], request: Request) -> InputError:
    cure = request.cure("Give --header or --no-header", f"Put the header {','.join(request.wanted)} in its first line")
    return InputError(f"the first row, {' '.join(cells)!r}, could be a header or an edge. {cure}")


def _judge(rows: Sequence[Row], request: Request) -> Verdict:
    """Whether the first of these rows is a header, by the strongest evidence that there is."""
    header, edge, count = Verdict(1, True), Verdict(0, False), len(request.wanted)
    first = rows[0].cells
    rest = [row.cells for row in rows[1:] if row.cells != first]
    names, others = first[:count], {cell for cells in rest for cell in cells[:count]}
    over_numbers = _titles_over_numbers(first, rest)
    is_usual = all(map(is_usual_title, names)) or _has_usual_ends(first)
    if request.graph is not None:
        known = find_names(request.graph.names, np.array(names, object)) != UNKNOWN
        as_in_graph = {title for title in request.graph.origin.titles if title in first and not is_number(title)}
        if set(request.wanted) <= set(first) or (len(as_in_graph) == 2 and not known.all()):
            return header
        if known.all() or (known.any() and not is_usual):
            return edge
    if len(first) > count and not first[0] and all(first[1:]) and all(cells[0] for cells in rest):
        return header  # over row numbers
    if any(at >= count for at in over_numbers) and not any(map(is_number, names)):
        return header._replace(is_sure=is_usual)
    if any(map(is_number, names)):
        if names == ["0", "1"] and rest and not any(map(is_number, others)) and request.graph is None:
            raise ambiguity(first, request)  # pandas numbers the columns that have no titles
        return edge
    if any(map(is_number, first[count:])) and not is_usual:
        return edge
    if _follow_a_pattern(names, others):
        could_be_titles = is_usual or "".join(names).lower() in ("uv", "ij", "xy")
        return edge._replace(is_sure=not could_be_titles or not request.adds_vertices)
    if others.intersection(names):
        if is_usual and not any(character.isdigit() for character in "".join(names)):
            raise ambiguity(first, request)
        return edge
    if is_usual:
        return header._replace(is_sure=bool(over_numbers) or _has_usual_ends(first) or are_twins(names))
    if over_numbers or (are_twins(names) and len(names[0]) == 1 and rest and min(map(len, others)) > 1):
        return header._replace(is_sure=False)
    return edge._replace(is_sure=not rest or not request.adds_vertices)


def _has_usual_ends(cells: Sequence[str]) -> bool:
    plain = {cell.casefold() for cell in cells}
    return {"source", "target"} <= plain or {"from", "to"} <= plain


def _titles_over_numbers(first: Sequence[str], rest: Sequence[Sequence[str]]) -> list[int]:
    """The columns that hold nothing but numbers, except in the first row."""
    found = []
    for at, title in enumerate(first):
        if not is_number(title) and title.lower() not in (*NO_VALUE, "inf", "-inf"):
            below = [cells[at] for cells in rest if at < len(cells) and cells[at].lower() not in NO_VALUE]
            if below and all(map(is_number, below)):
                found.append(at)
    return found


def _follow_a_pattern(names: Sequence[str], others: set[str]) -> bool:
    """Whether other names differ from these only in their digits, or all are single characters."""
    if others and all(len(name) == 1 and not name.isdigit() for name in (*names, *others)):
        return True
    patterns = {re.sub(r"\d+", "0", name) for name in others}
    return all(re.search(r"\d", name) and re.sub(r"\d+", "0", name) in patterns for name in names)


def _is_title(above: Sequence[Row], table: Sequence[Row], request: Request) -> bool:
    """Whether the rows above a possible header cannot be rows of its table."""
    first, rest, count = table[0].cells, [row.cells for row in table[1:]], len(request.wanted)
    names = {cell for row in table for cell in row.cells[:count]}
    if len(first) < count or any(is_number(row.cells[0]) or row.cells[0] in names for row in above):
        return False
    if any(_has_usual_ends(row.cells) and len(row.cells) == len(first) for row in above):
        return False
    if names.intersection(cell for row in above for cell in row.cells[:count] if not is_number(cell)):
        return False
    if any(cell in first[:count] for cells in rest if cells != first for cell in cells[:count]):
        return False
    if request.graph is not None:
        starts = np.array([row.cells[0] for row in above], object)
        if (find_names(request.graph.names, starts) != UNKNOWN).any():
            return False
    is_narrower = all(len(row.cells) != usual_width(table) for row in above)
    is_usual = _has_usual_ends(first) or all(map(is_usual_title, first[:count]))
    if is_narrower:
        return is_usual or bool(_titles_over_numbers(first, rest))
    return _has_usual_ends(first) or (is_usual and bool(_titles_over_numbers(first, rest)))

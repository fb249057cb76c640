"""Refuses tables whose first rows would read as edges without being any."""

import re
from collections.abc import Sequence

from hpclp.base.errors import InputError
from hpclp.inputs.listing import Request
from hpclp.inputs.tables.selection import Selection
from hpclp.inputs.tables.titles import is_weight
from hpclp.inputs.text.fields import BLANKS
from hpclp.inputs.text.sample import Row, is_number


def refuse_other_tables(body: Sequence[Row], separator: str, request: Request) -> None:
    """Tables whose first two columns would read as edges without being any."""
    widths = {len(row.cells) for row in body}
    cure = request.cure("If the first two columns are the edges, give --columns 1,2", "Keep two columns")
    if len(request.wanted) == 1:
        if len(body) == 1 and max(widths) > 1:
            raise InputError("it has several names in one line. Give each a line of its own")
    elif min(widths) > 2 and len(body) >= min(*widths, 100) and _are_bits(body):
        raise InputError(f"it looks like an adjacency matrix. Save it as an edge list or as Matrix Market. {cure}")
    elif len(widths - {1}) > 2 and all(cell.isdecimal() for row in body for cell in row.cells):
        raise InputError(f"it looks like adjacency lists, which are read only from METIS files (.graph). {cure}")
    elif separator == BLANKS and min(widths) > 3 and all(cell.isalpha() for row in body for cell in row.cells):
        raise InputError(f"its names seem to hold spaces. Quote them, or separate them by tabs or commas. {cure}")


def _are_bits(body: Sequence[Row]) -> bool:
    return all(re.fullmatch(r"[01](\.0*)?(e\+00)?", cell) for row in body for cell in row.cells)


def refuse_second_header(body: Sequence[Row], selection: Selection) -> None:
    """Such as a row of units. As an edge it would make every name text."""
    below = [
        row.cells[at]
        for row in body[1:]
        if row.cells != body[0].cells
        for at in selection.names[:2]
        if at < len(row.cells)
    ]
    if len(below) > 4 and all(map(str.isdecimal, below)) and not any(map(is_number, body[0].cells)):
        raise InputError(
            f"the row {' '.join(body[0].cells)!r} under the header is the only one without numbers. Remove it, or "
            "give --header if it is an edge"
        )


def refuse_weights_as_names(body: Sequence[Row], selection: Selection, request: Request) -> None:
    """As in a table of vertices and their scores."""
    for at, title in zip(selection.names, selection.origin.titles, strict=False):
        cells = [row.cells[at] for row in body if at < len(row.cells)]
        if is_weight(title) and all(map(is_number, cells)) and any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells):
            cure = request.cure("If it names vertices, give --columns", "If it names vertices, call it target")
            raise InputError(f"the column {title!r} looks like weights, and an edge needs two names. {cure}")


def refuse_floats_beside_integers(body: Sequence[Row], selection: Selection) -> None:
    columns = [{row.cells[at] for row in body if at < len(row.cells)} for at in selection.names]
    for floats, integers in zip(columns, reversed(columns), strict=True):
        if floats and all(re.fullmatch(r"\d+\.0+", cell) for cell in floats) and all(map(str.isdecimal, integers)):
            raise InputError(
                f"one column has names such as {min(floats)} and the other whole numbers, so that no vertex would be "
                "in both. Write both as integers"
            )

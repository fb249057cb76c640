"""How a text file is laid out, as its first rows show."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hpclp.inputs.listing import PAIR, Request
from hpclp.inputs.tables.selection import Selection, titles_asked_for
from hpclp.inputs.tables.titles import is_usual_title
from hpclp.inputs.text.fields import BLANKS, split
from hpclp.inputs.text.header import Verdict, find_header
from hpclp.inputs.text.lookalikes import (
    refuse_floats_beside_integers,
    refuse_other_tables,
    refuse_second_header,
    refuse_weights_as_names,
)
from hpclp.inputs.text.sample import Row, first_rows, is_number, usual_width
from hpclp.inputs.text.separators import separator_of
from hpclp.inputs.text.tokenizer import WORDY


@dataclass(frozen=True)
class Dialect:
    separator: str
    start: int
    """The byte at which the edges begin."""
    sampled_rows: int
    width: int
    """The usual number of fields."""
    is_wordy: bool
    """Whether the usual row has more than numbers after its second field."""
    titles: list[str]
    selection: Selection
    verdict: Verdict
    first_row: list[str]
    """The row that the verdict is on."""
    header_line: bytes
    """As it would appear again where files were joined. It is empty if there is none."""
    two_sided: bool
    """Whether each column numbers its own vertices, as in KONECT's bipartite files."""
    tight_comment: int
    """See `Fields.tight_comment`. This one is above the edges."""

    @property
    def is_ours(self) -> bool:
        """Whether the header is one that hpclp writes, so that names may carry its guard against formulas."""
        return self.titles[:2] == list(PAIR) or self.titles[:1] == ["vertex"]


def sniff(head: bytes, request: Request, like: Dialect | None = None) -> Dialect:
    """`like` is the dialect of the first part file, if this is a later one."""
    options = request.options
    separator = like.separator if like else separator_of(head, request)
    rows = first_rows(head, separator, options.comments)
    if rows and re.fullmatch(r"sep=.?", rows[0].cells[0]):  # a hint for Excel
        rows = rows[1:]
    verdict = _verdict(rows, request, like)
    body = rows[verdict.skipped :]
    above = head[: rows[0].start] if rows else b""
    width = max(usual_width(body), len(request.wanted))
    header = rows[verdict.skipped - 1] if verdict.has_header else None
    start = header.start + split(head[header.start :], separator, False, (), 1).stop if header else len(above)
    header_line = head[header.start : start].rstrip(b"\r\n") if header else b""
    titles = _titles(header.cells, body, separator) if header else _commented_titles(above, separator, width, request)
    tight_comment = -1 if titles else split(above, separator, options.comments, ()).tight_comment
    titles = titles or (like.titles if like else [])
    if body and not titles and options.columns is None:
        refuse_other_tables(body, separator, request)
    if body:
        selection = Selection.of(titles, max(len(titles), *(len(row.cells) for row in body)), request)
    else:  # an empty part need not have the columns that the options name
        selection = Selection.of([], width, Request(wanted=request.wanted))
    refuse_floats_beside_integers(body, selection)
    if options.columns is None and request.wanted == PAIR:
        refuse_weights_as_names(body, selection, request)
    if header and options.header is None and request.graph is None and titles[:2] != list(PAIR):
        refuse_second_header(body, selection)

    remarks = above.decode(errors="replace").lower()
    is_directed = bool(re.search(r"\b(asym|directed)\b", remarks)) or any("Directed" in row.cells[2:] for row in body)
    has_numbers = not titles and selection.time != 2 and any(is_number(cell) for row in body for cell in row.cells[2:3])
    origin = replace(selection.origin, directed=is_directed, weighted=selection.origin.weighted or has_numbers)
    return Dialect(
        separator=separator,
        start=start,
        sampled_rows=len(body),
        width=width,
        is_wordy=2 * sum(bool(row.oddities & WORDY) for row in body) >= max(len(body), 1),
        titles=titles,
        selection=replace(selection, origin=origin),
        verdict=verdict,
        first_row=(header or rows[0]).cells if rows else [],
        header_line=header_line if options.header is None else b"",
        two_sided=bool(re.match(r"\W*%\s*bip\b", remarks)) or bool(like and like.two_sided),
        tight_comment=tight_comment,
    )


def _verdict(rows: Sequence[Row], request: Request, like: Dialect | None) -> Verdict:
    if like and rows and like.verdict.has_header and rows[0].cells == like.first_row:
        return like.verdict._replace(skipped=1)
    if like and not like.verdict.has_header and not any(map(is_usual_title, rows[0].cells[:1] if rows else ())):
        return Verdict(0, False)
    return find_header(rows, request)


def _titles(cells: list[str], body: Sequence[Row], separator: str) -> list[str]:
    width = usual_width(body)
    is_counted = [row.cells[0] for row in body] == [str(number + 1) for number in range(len(body))]
    if len(cells) > 1 and width == len(cells) + 1 and is_counted and any(row.oddities & WORDY for row in body):
        return ["", *cells]  # R leaves out the title of the row numbers
    # Where blanks separate, more words than columns are a sentence.
    return [] if separator == BLANKS and len(cells) > width > 0 else cells


def _commented_titles(above: bytes, separator: str, width: int, request: Request) -> list[str]:
    """The last comment above the edges is often their header, as in SNAP's and STRING's files."""
    asked = {title.casefold() for title in titles_asked_for(request.options)}
    for line in above.strip().splitlines()[-1:]:
        for row in first_rows(line.removeprefix(codecs.BOM_UTF8).lstrip(b"#% \t"), separator, False):
            is_asked_for = asked.intersection(cell.casefold() for cell in row.cells)
            if len(row.cells) == width and (is_asked_for or sum(map(is_usual_title, row.cells)) > 1):
                return row.cells
    return []

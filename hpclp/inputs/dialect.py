"""How a table in text is laid out, as its first rows show: its separator, its header and its columns."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hpclp.base.errors import InputError
from hpclp.inputs.cells import NO_VALUE, is_value
from hpclp.inputs.columns import SAMPLED_ROWS, Selection, is_usual_title, titled_ends, titles_asked_for
from hpclp.inputs.options import PAIR, Request
from hpclp.inputs.tokenizer import BLANKS, MISQUOTED, WORDY, split

FIRST_ROWS = 200
MOST_COLUMNS = 1024

_MOST_TITLE_ROWS = 10
_DELIMITERS = "\t;,|"
_SPELLED = {"tab": "\t", "\\t": "\t", "space": BLANKS, "comma": ",", "semicolon": ";"}
_WHOLE_LINE = "\0"


class Row(NamedTuple):
    start: int
    cells: list[str]
    oddities: int


@dataclass(frozen=True)
class Dialect:
    separator: str
    start: int
    """The byte at which the edges begin."""
    width: int
    """The usual number of fields, or 0 if the first rows hold no edge."""
    is_wordy: bool
    """Whether the usual row has more than numbers after its second field."""
    has_text_names: bool
    quotes_names: bool
    """Whether names are quoted even where they need not be, as by R. A bare NA is then a missing value."""
    titles: list[str]
    selection: Selection
    first_row: list[str]
    """The header if there is one, or else the first edge."""
    has_header: bool
    is_sure: bool
    """Whether that is settled. If not, the whole file decides: a header's names never come again, and an edge's do."""
    title_rows: int
    header_line: bytes
    """As it would appear again where files were joined. It is empty if there is none."""

    @property
    def is_ours(self) -> bool:
        """Whether the header is one that hpclp writes, so that names may carry its guard against formulas."""
        return self.titles[:2] == list(PAIR) or self.titles[:1] == ["vertex"]


def first_rows(head: bytes, separator: str, comments: bool, widest: int = MOST_COLUMNS) -> list[Row]:
    fields = split(head, separator, comments, range(widest), FIRST_ROWS)
    columns = [fields.cells(slot) for slot in range(min(fields.rows[:, 1].max(initial=0), widest))]
    rows = [
        Row(start, [column[at] for column in columns[:count]], oddities)
        for at, (start, count, oddities) in enumerate(fields.rows.tolist())
    ]
    return rows[1:] if rows and re.fullmatch(r"sep=.?", rows[0].cells[0]) else rows  # That row is a hint for Excel.


def _usual_width(rows: Sequence[Row]) -> int:
    """Of two widths that are equally common, the smaller, so that the other is looked into."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width > 1, -width), default=0)


def separator_of(head: bytes, request: Request) -> str:
    """A tab, semicolon, comma or bar that divides most rows, or else blanks."""
    options = request.options
    if options.separator is not None:
        separator = _SPELLED.get(options.separator, options.separator)
        if not re.fullmatch(r"[\t !#-~]", str(separator)):
            raise InputError(f"--separator takes one character, `tab` or `space`, not {options.separator!r}")
        return separator
    fitting, unquoted = {}, re.sub(rb'"[^"\r\n]*"', b"", head)
    for delimiter in _DELIMITERS:
        rows = first_rows(head, delimiter, options.comments) if delimiter.encode() in unquoted else []
        divided = [row for row in rows if len(row.cells) > 1 and not row.oddities & MISQUOTED]
        # A title can outnumber the rows of a small table, but it does not come last.
        if divided and (2 * len(divided) >= len(rows) or (len(rows) < 20 and divided[-2:] == rows[-2:])):
            fitting[delimiter] = divided
    if not fitting:
        return BLANKS if len(request.wanted) > 1 else _WHOLE_LINE
    if len(fitting) > 1 and all(re.search(r"^[^,]*[\t;|].*\d,\d", ",".join(row.cells)) for row in fitting.get(",", ())):
        fitting.pop(",", None)  # These are decimal commas.
    merits = {
        delimiter: (_integer_pairs(rows), len(rows), delimiter == "\t", delimiter != "|", _regular_rows(rows))
        for delimiter, rows in fitting.items()
    }
    best, *others = sorted(merits, key=merits.__getitem__, reverse=True)
    # Blanks win in `1 2 0,5`, where tabs are mixed with spaces, and before NetworkX's `{'x': 1, 'y': 2}`.
    by_blanks = first_rows(head, BLANKS, options.comments)
    if min(_integer_pairs(by_blanks), _regular_rows(by_blanks)) > max(merits[best][0], len(by_blanks) / 2):
        return BLANKS
    if all(re.match(r"\S+ \S+ \{", row.cells[0]) for row in fitting[best]):
        return BLANKS
    if others and merits[others[0]] == merits[best]:
        cure = request.cure("Give --separator", "Put the names in double quotes")
        raise InputError(f"both {best!r} and {others[0]!r} could separate the columns. {cure}")
    return best


def _integer_pairs(rows: Sequence[Row]) -> int:
    return sum(len(row.cells) > 1 and all(re.fullmatch(r"-?\d+", cell) for cell in row.cells[:2]) for row in rows)


def _regular_rows(rows: Sequence[Row]) -> int:
    return max(Counter(len(row.cells) for row in rows).values(), default=0)


def dialect_of(head: bytes, separator: str, request: Request, starts_each_part: bool = False) -> Dialect:
    """`starts_each_part` says that several part files have the same first row, which speaks for a header."""
    options = request.options
    rows = first_rows(head, separator, options.comments)
    skipped, is_sure = _rows_above_edges(rows, request, starts_each_part)
    header, above = rows[skipped - 1] if skipped else None, head[: rows[0].start] if rows else b""
    body = [row for row in rows[skipped:] if not header or row.cells != header.cells]
    width = max(_usual_width(body), len(request.wanted)) if rows[skipped:] else 0
    if header:
        start = header.start + split(head[header.start :], separator, False, (), 1).stop
        titles = _titles(header.cells, body, separator)
    else:
        start, titles = len(above), _commented_titles(above, separator, width, request)
    if not titles and options.columns is None and options.format is None:
        _refuse_uneven_rows(body, request)

    def sample(position: int, count: int) -> list[str]:
        cells = split(head[start:], separator, options.comments, [position], count).cells(0)
        title = titles[position] if position < len(titles) else None  # It comes again where files were joined.
        return [cell for cell in cells if cell != title] if title in cells else cells

    if body:
        widest = max(len(titles), width, *(len(row.cells) for row in body))
        selection = Selection.of(titles, widest, sample, request, decimal_comma=separator == ";")
    else:  # An empty file need not have the columns that the options name.
        selection = Selection.of([], len(request.wanted), lambda *_: [], Request(wanted=request.wanted))

    # KONECT declares the kind of graph in its first comment. SNAP and Gephi call nearly every graph directed.
    remarks = above.decode(errors="replace").lower()
    konect = match[1] if (match := re.match(r"\W*%\s*(bip|asym)\b", remarks)) else ""
    mentions_arcs = bool(re.search(r"\bdirected\b", remarks)) or any("Directed" in row.cells[2:] for row in body)
    titled = selection.evidence.origin
    evidence = replace(
        selection.evidence,
        origin=replace(titled, directed=titled.directed or mentions_arcs or konect == "asym"),
        has_sides=konect == "bip",
        arcs="declared" if konect == "asym" else "none",
        is_file=True,
    )
    top = head[header.start if header else start :]
    dialect = Dialect(
        separator=separator,
        start=start,
        width=width,
        is_wordy=2 * sum(bool(row.oddities & WORDY) for row in body) >= max(len(body), 1),
        has_text_names=any(not is_value(row.cells[at]) for row in body for at in selection.ends if row.cells[at:]),
        quotes_names=bool(re.match(rb'(\xef\xbb\xbf)?"\w*".("|NA\b)', top)),
        titles=titles,
        selection=replace(selection, evidence=evidence),
        first_row=(header or rows[0]).cells if rows else [],
        has_header=bool(header),
        is_sure=is_sure,
        title_rows=max(skipped - 1, 0),
        header_line=head[header.start : start].rstrip(b"\r\n") if header and options.header is None else b"",
    )
    # Above the edges, where most comments are, one is in doubt only if it names a vertex.
    for place, name in comments_like_edges(above, dialect) if options.comments and not titles else ():
        if any(name in sample(position, SAMPLED_ROWS) for position in selection.ends):
            raise InputError(comment_or_edge(f"line {len(above[:place].splitlines()) + 1}", request))
    return dialect


def comments_like_edges(text: bytes, dialect: Dialect) -> Iterator[tuple[int, str]]:
    """The place and the last name of each line such as `#tag ann`, or a spreadsheet's `#N/A,7`."""
    for match in re.finditer(rb"(?<![^\r\n])[#%][^\s#%][^\r\n]*", text):
        for _, cells, _ in first_rows(match[0], dialect.separator, False, dialect.width + 1):
            word, name = cells[0][1:], cells[: len(dialect.selection.ends)][-1]
            # An edge between integers that was commented out is no name, and nor is a repeated header.
            is_row = len(cells) == dialect.width and not word.isdecimal() and word not in dialect.titles
            if is_row and (dialect.has_text_names or is_value(name)):
                yield match.start(), name


def comment_or_edge(line: str, request: Request) -> str:
    cure = request.cure("give --no-comments or put", "put")
    return (
        f"{line} could be a comment or an edge. If it is an edge, {cure} its first name in double quotes; if not, put "
        "a space after the # or %"
    )


def dialect_of_part(head: bytes, whole: Dialect, request: Request) -> Dialect:
    """A part file is laid out like the first ones, but it may lack their header or have one of its own."""
    rows = first_rows(head, whole.separator, request.options.comments)
    for at, row in enumerate(rows[: whole.title_rows + 1] if whole.has_header else ()):
        if row.cells == whole.first_row:
            return replace(whole, start=rows[at + 1].start if rows[at + 1 :] else len(head))
    if len(rows) > 1 and (request.options.header or _rows_above_edges(rows, request) == (1, True)):
        return dialect_of(head, whole.separator, request)
    return replace(whole, start=rows[0].start if rows else len(head))


def header_or_edge(cells: Sequence[str], request: Request) -> str:
    cure = request.cure("Give --header or --no-header", f"Put the header {','.join(request.wanted)} in its first line")
    return f"the first row, {' '.join(cells)!r}, could be a header or an edge. {cure}"


def _rows_above_edges(rows: Sequence[Row], request: Request, starts_each_part: bool = False) -> tuple[int, bool]:
    """How many rows the header and the title above it take, and whether that is sure."""
    given, asked = request.options.header, titles_asked_for(request.options)
    if given is False or not rows:
        return 0, True
    top = rows[: _MOST_TITLE_ROWS + 1]
    for at, row in enumerate(top):
        if asked and asked <= {cell.casefold() for cell in row.cells}:
            return at + 1, True
    for at in reversed(range(1, len(top))):
        if _is_title(rows[:at], rows[at:], request) and (verdict := _is_header(rows[at:], request))[0]:
            return at + 1, verdict[1]
    if given:
        return 1 + next(at for at, row in enumerate(rows) if len(row.cells) >= min(_usual_width(rows), 2)), True
    is_header, is_sure = _is_header(rows, request, starts_each_part)
    return int(is_header), is_sure


def _is_header(rows: Sequence[Row], request: Request, starts_each_part: bool = False) -> tuple[bool, bool]:
    """Whether the first row is a header, and whether that is sure."""
    first, count = rows[0].cells, len(request.wanted)
    rest = [row.cells for row in rows[1:] if row.cells != first]
    names, below = first[:count], {cell for cells in rest for cell in cells[:count]}
    over_numbers = _words_over_numbers(first, rest)
    if len(first) > count and not first[0] and all(first[1:]) and all(cells[0] for cells in rest):
        return True, True  # The empty title is that of the row numbers.
    if names == ["0", "1"] and rest and not any(map(is_value, below)) and request.graph is None:
        raise InputError(header_or_edge(first, request))  # pandas numbers the columns that have no titles.
    if any(map(is_value, names)):
        return False, True

    # Names that are spelled like those below them, as `node1` above `node7` or `a` above `c`, are no titles.
    shapes = {_shape(name) for name in below}
    look_like_names = all(_shape(name) in shapes and _shape(name) != name for name in names)
    are_paired = bool(titled_ends(first)) and not look_like_names and (bool(rest) or any(map(is_usual_title, first)))
    are_usual = all(map(is_usual_title, names)) and not look_like_names
    if request.graph is not None:
        known = [request.graph.names.has(name) for name in names]
        in_graph = request.graph.origin.titles
        if set(request.wanted) <= set(first) or (in_graph and set(in_graph) <= set(first) and not all(known)):
            return True, True
        if all(known) or (any(known) and not are_usual):
            return False, True
    if below.intersection(names):
        if any(at >= count for at in over_numbers) or (are_usual and not re.search(r"\d", "".join(names))):
            raise InputError(header_or_edge(first, request))
        return False, True
    if any(map(is_value, first[count:])) and not are_usual and not over_numbers:
        return False, True
    if are_usual or are_paired or over_numbers or starts_each_part:
        return True, (are_usual and bool(over_numbers)) or (are_paired and any(map(is_usual_title, first)))
    could_be_titles = "".join(names).lower() in ("uv", "ij", "xy") or all(map(is_usual_title, names))
    return False, not rest or not request.lists_edges or (look_like_names and not could_be_titles)


def _shape(name: str) -> str:
    return "\0" if len(name) == 1 else re.sub(r"\d+", "\0", name)


def _words_over_numbers(first: Sequence[str], rest: Sequence[Sequence[str]]) -> list[int]:
    """The columns that hold nothing but numbers, except in the first row."""
    found = []
    for at, title in enumerate(first):
        if not is_value(title) and title.lower() not in (*NO_VALUE, "inf", "-inf"):
            below = [cells[at] for cells in rest if at < len(cells) and cells[at].lower() not in NO_VALUE]
            if below and all(map(is_value, below)):
                found.append(at)
    return found


def _is_title(above: Sequence[Row], table: Sequence[Row], request: Request) -> bool:
    """Whether the rows above a possible header cannot be rows of its table."""
    first, rest, count = (
        table[0].cells,
        [row.cells for row in table[1:] if row.cells != table[0].cells],
        len(request.wanted),
    )
    names = {cell for cells in rest for cell in cells[:count]}
    words = {cell for row in above for cell in row.cells[:count] if not is_value(cell)}
    if len(first) < count or names & {*words, *first[:count]} or words & set(first[:count]):
        return False
    if any(is_value(row.cells[0]) or (request.graph and request.graph.names.has(row.cells[0])) for row in above):
        return False
    is_usual, over_numbers = all(map(is_usual_title, first[:count])), bool(_words_over_numbers(first, rest))
    is_paired = bool(titled_ends(first)) and any(map(is_usual_title, first))
    as_wide = [row.cells for row in above if len(row.cells) == _usual_width(table)]
    if not as_wide:
        return is_usual or is_paired or over_numbers
    is_plain = {"source", "target"} <= (plain := set(map(str.lower, first))) or {"from", "to"} <= plain
    return not any(map(titled_ends, as_wide)) and (is_plain or (is_usual and over_numbers))


def _titles(cells: list[str], body: Sequence[Row], separator: str) -> list[str]:
    width = _usual_width(body)
    is_counted = [row.cells[0] for row in body] == [str(number + 1) for number in range(len(body))]
    if len(cells) > 1 and width == len(cells) + 1 and is_counted and any(row.oddities & WORDY for row in body):
        return ["", *cells]  # R leaves out the title of the row numbers.
    # Where blanks separate, more words than columns are a sentence.
    return [] if separator == BLANKS and len(cells) > width > 0 else cells


def _commented_titles(above: bytes, separator: str, width: int, request: Request) -> list[str]:
    """The last comment above the edges is often their header, as in SNAP's and STRING's files."""
    asked = titles_asked_for(request.options)
    for line in above.strip().splitlines()[-1:]:
        for row in first_rows(line.removeprefix(codecs.BOM_UTF8).lstrip(b"#% \t"), separator, False):
            is_asked_for = asked.intersection(cell.casefold() for cell in row.cells)
            is_wide_enough = len(row.cells) == width or (len(row.cells) > width and separator == "\t")
            if is_wide_enough and (is_asked_for or sum(map(is_usual_title, row.cells)) > 1):
                return row.cells
    return []


def _refuse_uneven_rows(body: Sequence[Row], request: Request) -> None:
    """Rows of several lengths are no table if their further fields are names too."""
    count = len(request.wanted)
    if count == 1 and len(body) == 1 and len(body[0].cells) > 1:
        raise InputError("it has several names in one line. Give each a line of its own")
    names = {cell for row in body for cell in row.cells[:count]}
    further = [cell for row in body for cell in row.cells[count:]]
    widths = {len(row.cells) for row in body} - {1}
    if count == 2 and len(widths) > 1 and (2 * sum(map(names.__contains__, further)) > len(further) or len(widths) > 3):
        longest = max(body, key=lambda row: len(row.cells)).cells
        cure = request.cure(
            "Give --format adjlist for adjacency lists, or --columns 1,2 to read only the first two fields",
            "Keep two columns",
        )
        raise InputError(
            f"its rows differ in length, and {' '.join(longest[:8])!r} would join {longest[0]!r} to {longest[1]!r}. "
            f"Put a name that holds the separator in double quotes. {cure}"
        )

"""Graph formats with a line per vertex or per edge: Pajek, METIS, DIMACS, SIF and adjacency lists.

igraph ends a Pajek file early, with only a warning, at rows that real files have, and NetworkX reads these formats in a
Python loop. Here Polars splits the lines.
"""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.dialect import separator_of
from hpclp.inputs.edge_table import EdgeTable, require_memory_for_vertices
from hpclp.inputs.markup import first_distinct, of_arcs_and_edges, unescape
from hpclp.inputs.name_columns import no_names
from hpclp.inputs.options import PAIR, Request
from hpclp.inputs.tables import of_columns, of_graph
from hpclp.inputs.tokenizer import BLANKS

_PAJEK_PARTS = ("network", "partition", "vector", "cluster", "permutation", "hierarchy")
_PAJEK_EDGE = r"^(?:\d+:\s*)?(\d+)\s+(\d+)(?:\s+(-?[\d.][-+\d.eE]*))?(?:\s|$)"


def read_pajek(data: bytes, request: Request) -> EdgeTable:
    """A network, or a project that holds one."""
    lines = _lines(data).str.strip_chars()
    lines = lines.filter((lines != "") & ~lines.str.starts_with("%"))
    starts = lines.str.starts_with("*").arg_true().to_list()
    sections, in_network = [], True
    for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True):
        keyword, *rest = re.findall(r"\w+", lines[start].lower())
        if keyword in _PAJEK_PARTS:
            in_network = keyword == "network"
        elif in_network:
            sections.append((keyword, rest, lines[start + 1 : stop]))
    if (networks := sum(keyword == "vertices" for keyword, _, _ in sections)) != 1 or sections[0][0] != "vertices":
        raise InputError(f"it holds {networks} networks. Save the one that you mean as a .net file")
    (_, counts, rows), *sections = sections
    vertices, left = int(counts[0]), int(counts[1]) if counts[1:] and counts[1].isdecimal() else 0
    require_memory_for_vertices(vertices, request.limit)

    edges = [_pajek_edges(keyword, body, vertices, left) for keyword, _, body in sections]
    table = pl.concat(edges or [_pajek_edges("edges", lines.clear(), vertices, left)])
    pairs = _checked_numbers(table.select(PAIR).to_numpy(), vertices)
    is_right = np.arange(vertices) >= left if 0 < left < vertices else None
    weights = {"weight": table["weight"].fill_null("1")}
    graph = of_arcs_and_edges(
        pairs, table["is_arc"].to_numpy(), _pajek_names(rows, vertices), weights, request, is_right
    )
    return graph.with_origin(weighted=bool((weights["weight"].cast(float, strict=False) != 1).any()))


def _pajek_names(rows: pl.Series, vertices: int) -> pl.Series | Array:
    fields = _matched(rows, r'^(\d+)(?:\s+(?:"([^"]*)"|(\S+)))?', "*Vertices")
    labels = np.full(vertices, None)
    given = fields["2"].fill_null(fields["3"]).to_list()
    labels[_checked_numbers(fields["1"].cast(int).to_numpy(), vertices)] = [
        label and unescape(label) for label in given
    ]
    return first_distinct(labels.tolist(), list(map(str, range(1, vertices + 1))))


def _pajek_edges(keyword: str, rows: pl.Series, vertices: int, left: int) -> pl.DataFrame:
    if keyword in ("arcs", "edges"):
        fields = _matched(rows, _PAJEK_EDGE, f"*{keyword}")
        sources, targets, weights = fields["1"].cast(int), fields["2"].cast(int), fields["3"]
    elif keyword in ("arcslist", "edgeslist"):
        heads, tails = _heads_and_tails(rows.str.extract_all(r"\S+"), 1)
        sources, targets = heads.cast(int), tails.cast(int).abs()
        weights = pl.repeat(None, len(sources), dtype=pl.String, eager=True)
    elif keyword == "matrix":
        cells, width = rows.str.extract_all(r"\S+").explode(), vertices - left
        if len(cells) != (left or vertices) * width:
            raise InputError(f"its *Matrix has {len(cells):,} entries, and needs {left or vertices:,} by {width:,}")
        filled = (cells.cast(float) != 0).arg_true().cast(int)
        sources, targets, weights = filled // width + 1, filled % width + left + 1, cells[filled]
    else:
        raise InputError(f"its section *{keyword} is not one of a plain Pajek network")
    table = pl.DataFrame({"source": sources, "target": targets, "weight": weights})
    return table.with_columns(is_arc=pl.repeat(not keyword.startswith("edges"), len(table), eager=True))


def read_metis(data: bytes, request: Request) -> EdgeTable:
    """Line v after the counts lists the neighbours of v, with the weights that the third count announces."""
    lines = _lines(data)
    lists = lines.filter(~lines.str.starts_with("%")).str.extract_all(r"\S+")
    counts = list(map(int, lists[0]))
    vertices, edges, code, constraints = counts + [0, 0, 0, 1][len(counts) :]
    lists = lists[1:].list.slice(code // 100 + code // 10 % 10 * constraints)
    step, lengths = 1 + code % 10, lists.list.len().to_numpy()
    numbers = lists.filter(lengths > 0).explode().drop_nulls()
    targets = numbers.gather_every(step).cast(int).to_numpy() - 1
    sources = np.repeat(np.arange(len(lists)), lengths // step)
    is_within = len(targets) == len(sources) and np.all((targets >= 0) & (np.maximum(sources, targets) < vertices))
    if not is_within or len(targets) + np.count_nonzero(sources == targets) < 2 * edges or len(targets) > 2 * edges:
        raise InputError(
            f"as METIS, its first line announces {vertices:,} vertices and {edges:,} edges, which the other lines do "
            "not list. If it is an edge list, give --format edges, or end its name in .txt"
        )
    require_memory_for_vertices(vertices, request.limit)
    once = (sources <= targets) | ~np.isin(sources * vertices + targets, targets * vertices + sources)
    once |= bool(request.options.directed)
    weights = {"weight": numbers.gather_every(2, 1).filter(once)} if step == 2 else {}
    return of_graph(np.column_stack([sources, targets])[once], np.arange(vertices) + 1, weights, request)


def read_dimacs(data: bytes, request: Request) -> EdgeTable:
    """`p NAME VERTICES EDGES`, and then `e` for each edge or `a` for each arc."""
    lines = _lines(data).str.strip_chars()
    counts, rows = lines.filter(lines.str.starts_with("p")), lines.filter(lines.str.contains(r"^[^cpn]"))
    vertices, edges = map(int, counts.item().split()[2:4])
    require_memory_for_vertices(vertices, request.limit)
    fields = _matched(rows, r"^([ea])\s+(\d+)\s+(\d+)(?:\s+(\S+))?", "DIMACS")
    if len(fields) not in (edges, 2 * edges, edges / 2):  # Some collections count or list both directions.
        raise InputError(f"it announces {edges:,} edges and lists {len(fields):,}")
    pairs = _checked_numbers(fields.select(pl.col("2", "3").cast(int)).to_numpy(), vertices)
    weights = {} if fields["4"].null_count() == len(fields) else {"weight": fields["4"]}
    return of_arcs_and_edges(pairs, (fields["1"] == "a").to_numpy(), np.arange(vertices) + 1, weights, request)


def read_adjacency_lists(data: bytes, request: Request) -> EdgeTable:
    """A row is a vertex and any number of its neighbours."""
    lists = _fields(data, request)
    return _of_lists(lists, [], _heads_and_tails(lists, 1), request).with_evidence(ends="graph")


def read_sif(data: bytes, request: Request) -> EdgeTable:
    """A row is a source, a relation and one or more targets, or a vertex alone."""
    lists = _fields(data, request)
    for row in lists.filter(lists.list.len() == 2).head(1):
        raise InputError(f"the row {' '.join(row)!r} has no target after its relation. For edges, give --format edges")
    relations = _heads_and_tails(lists.list.slice(1), 1)[0]
    return _of_lists(lists, ["relation"], (*_heads_and_tails(lists, 2), relations), request)


def _of_lists(lists: pl.Series, titles: list[str], columns: tuple[pl.Series, ...], request: Request) -> EdgeTable:
    request.refuse_options("lists of neighbours", "columns", "header")
    alone = lists.filter(lists.list.len() == 1).list.first()
    return replace(of_columns([*PAIR, *titles], columns, request), vertices=(alone, no_names()))


def _lines(data: bytes) -> pl.Series:
    return pl.Series([re.sub(rb"\r\n?", b"\n", data).decode().removesuffix("\n")]).str.split("\n").explode()


def _fields(data: bytes, request: Request) -> pl.Series:
    """The filled fields of each row that has any."""
    lines = _lines(data).str.strip_chars()
    lines = lines.filter(~lines.str.contains("^[#%]")) if request.options.comments else lines
    # Rows with one name have no separator, so they cannot count against one.
    divided = lines.filter(lines.str.contains(r"[\s,;|]")).head(1000).str.join("\n").item()
    separator = separator_of(divided.encode(), request)
    marks = r"\s" if separator == BLANKS else f"\\x{ord(separator):02x}"
    field = pl.element().str.strip_chars().str.replace(r'^"(.*)"$', "$1").str.replace_all('""', '"', literal=True)
    lists = lines.str.extract_all(f' *"(?:[^"]|"")*"|[^{marks}]+').list.eval(field).list.filter(pl.element() != "")
    return lists.filter(lists.list.len() > 0)


def _heads_and_tails(lists: pl.Series, skipped: int) -> tuple[pl.Series, pl.Series]:
    """Each item of each list after the first `skipped`, and beside it the first item of its list."""
    lists = lists.filter(lists.list.len() > skipped)
    rows = np.repeat(np.arange(len(lists)), lists.list.len().to_numpy() - skipped)
    return lists.list.first().gather(rows), lists.list.slice(skipped).explode().drop_nulls()


def _matched(rows: pl.Series, pattern: str, section: str) -> pl.DataFrame:
    """The groups of a pattern that every row must match, in columns called 1, 2 and so on."""
    fields = rows.str.extract_groups(pattern).struct.unnest()
    for row in rows.filter(fields["1"].is_null()).head(1):
        raise InputError(f"the row {row!r} is not one of {section}")
    return fields


def _checked_numbers(numbers: Array, vertices: int) -> Array:
    """Vertices that count from 1, as positions from 0."""
    for number in numbers[(numbers < 1) | (numbers > vertices)][:1]:
        raise InputError(f"it declares the vertices 1 to {vertices:,}, and then names vertex {number}")
    return numbers - 1

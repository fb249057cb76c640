"""Finds out what a source is, and hands it to its reader."""

import codecs
import glob
import importlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph
from hpclp.inputs.catalogue import BUILT_IN
from hpclp.inputs.dialect import (
    FIRST_ROWS,
    MOST_COLUMNS,
    Dialect,
    dialect_of,
    dialect_of_part,
    first_rows,
    separator_of,
)
from hpclp.inputs.edge_lists import EdgeList, confirming_first_row
from hpclp.inputs.edge_table import EdgeTable, concatenated, from_rank_0, require_same_columns
from hpclp.inputs.matrices import MatrixLayout, matrix_layout, read_text_matrix
from hpclp.inputs.name_columns import no_names
from hpclp.inputs.objects import of_object
from hpclp.inputs.opening import HEAD_BYTES, about, head_of, is_npz, opened, whole_content
from hpclp.inputs.options import VERTEX_ONLY, ReadOptions, Request
from hpclp.inputs.paths import find_files, unpacked_name
from hpclp.mpi.communicator import Ranks

# Each call goes through the source from its start, and gives at least one block. It is collective.
Blocks = Callable[[], Iterator[EdgeTable]]

# The formats that rank 0 reads whole: their titles, and their readers, which are imported only when they are needed.
_READERS = {
    "mtx": ("Matrix Market", "matrices", "read_matrix_market"),
    "npz": ("NumPy's .npz", "matrices", "read_npz"),
    "mat": ("MATLAB", "matrices", "read_matlab"),
    "gml": ("GML", "markup", "read_gml"),
    "graphml": ("GraphML", "markup", "read_graphml"),
    "gexf": ("GEXF", "markup", "read_gexf"),
    "pajek": ("Pajek", "line_formats", "read_pajek"),
    "metis": ("METIS", "line_formats", "read_metis"),
    "dimacs": ("DIMACS", "line_formats", "read_dimacs"),
    "sif": ("SIF", "line_formats", "read_sif"),
    "adjlist": ("adjacency lists", "line_formats", "read_adjacency_lists"),
}
_BINARY = {b"PAR1": "parquet", b"\x89HDF": "hdf5", b"MATLAB ": "mat"}
_COMMENTS = rb"(?:\s*+[#%][^\r\n]*+)*+\s*+"
_BY_CONTENT = {
    rb"%+\s*MatrixMarket": "mtx",
    _COMMENTS + rb"\*(vertices|network|partition)\b": "pajek",
    _COMMENTS + rb"((creator|version)\s[^\r\n]*+\s*+)*+graph\s*\[": "gml",
    rb"\s*<(?s:.*?)(?<=[<:])graphml[\s>]": "graphml",
    rb"\s*<(?s:.*?)(?<=[<:])gexf[\s>]": "gexf",
    rb"\s*+(c\b[^\r\n]*+\s*+)*+p[ \t]+[a-z]+[ \t]+\d+[ \t]+\d+\s+[cean]\s": "dimacs",
}
_BY_SUFFIX = {".graph": "metis", **{f".{name}": name for name in ("metis", "mtx", "gml", "sif", "adjlist")}}
_FOREIGN = {
    rb"\s*<(\?xml|!doctype|html)": "XML or HTML",
    rb'\s*(\[\s*[\[{]|\{\s*")': "JSON",
    rb"\s*(strict\s+)?(di)?graph\b[^\r\n]*\{\s": "Graphviz",
    rb"\s*(dl\s+n\s*=|nodedef>)": "UCINET or GDF",
    rb"%PDF": "PDF",
    rb"version https://git-lfs": "a Git LFS pointer",
}


@dataclass(frozen=True)
class _FileFormat:
    """What rank 0 finds out about a file, or about the first of several parts, for all ranks."""

    name: str
    dialect: Dialect | None = None
    layout: MatrixLayout | None = None


def open_source(source: Any, ranks: Ranks, request: Request) -> Blocks:
    """What rank 0 was given counts. Collective."""
    request.options.check()
    if ranks.min(int(isinstance(source, Graph) and source.ranks is ranks)):
        return _one_block(_of_graph(source))
    name = ranks.broadcast(os.fsdecode(source) if isinstance(source, str | os.PathLike) else None)
    if name is None:
        return _one_block(from_rank_0(ranks, lambda: _of_object(source, request)))
    with ranks.agreed():
        paths = _find(name, request) if ranks.is_root else []
        found = _format_of_parts(paths, request) if paths else None
    paths, found = ranks.broadcast((paths, found))
    if found:
        blocks, path = _open_files(name, paths, found, ranks, request), Path(name).expanduser()
        is_one_file = len(paths) == 1 and not path.is_dir() and not glob.has_magic(name)
        place = ranks.broadcast(str((paths[0] if is_one_file else path).absolute()))
        return lambda: (table.with_origin(source=place) for table in blocks())
    if request.wanted == VERTEX_ONLY and ranks.broadcast(isinstance(source, str)):
        # The names between the commas are quoted and padded as in a file.
        rows = first_rows(name.encode(errors="replace"), ",", False, name.count(",") + 1)
        return _one_block(from_rank_0(ranks, lambda: of_object([cell for row in rows for cell in row.cells], request)))
    if name == BUILT_IN:
        return _one_block(from_rank_0(ranks, lambda: of_object(_karate(), request)).with_origin(name=name))
    raise InputError(
        f"there is no file {name!r}" + request.cure(", nor a data set of that name. See `hpclp datasets`", "")
    )


def refuse_other_options(graph: Graph, given: dict[str, Any]) -> None:
    """A Graph is not read again, so it must have been read with these options."""
    read_with = graph.origin.read_with | {"two_mode": bool(graph.space.left), "directed": graph.directed}
    for option, value in given.items():
        if value != read_with.get(option, getattr(ReadOptions, option)):
            raise InputError(f"this Graph was not read with {option}={value!r}. Give that to `hpclp.read`")


def _one_block(table: EdgeTable) -> Blocks:
    return lambda: iter([table])


def _find(name: str, request: Request) -> list[Path]:
    if request.wanted == VERTEX_ONLY and not os.path.isfile(os.path.expanduser(name)):  # noqa: PTH111, PTH113
        return []  # It lists names, and is no pattern, folder or data set.
    return find_files(name)


def _karate() -> Any:
    import networkx as nx

    return np.array(nx.karate_club_graph().edges)


def _of_object(source: Any, request: Request) -> EdgeTable:
    if not isinstance(source, Graph):
        return of_object(source, request)
    if source.ranks.size > 1:
        raise InputError(
            f"this Graph is spread over the {source.ranks.size} ranks that read it. Each of them must pass its own, "
            "with the `comm` of the reading or none"
        )
    return _of_graph(source)


def _of_graph(graph: Graph) -> EdgeTable:
    return EdgeTable(tuple(graph.names.values[ends] for ends in graph.own_edges().T))


def _format_name(path: Path, request: Request) -> str:
    """From the first bytes, or else from `--format`, the first lines or the suffix. Any other text is a table."""
    options = request.options
    if is_npz(path):
        return "npz"
    with opened(path) as file:
        start, is_plain = file.content.read(8), file.content is file.raw
    for mark, name in _BINARY.items():
        if start.startswith(mark) and (name != "mat" or ".mat" in path.name.lower()):
            if not is_plain and name != "mat":
                raise InputError(f"{path} is read in slices, so it must be unpacked first")
            return name
    if options.format in ("mat", "npz"):
        return options.format
    text = head_of(path, options.encoding).removeprefix(codecs.BOM_UTF8)
    if re.search(rb"[\0-\x08]", text):
        cure = request.cure("give --encoding utf-16", "save it as UTF-8")
        raise InputError(f"{path} is neither text nor a graph format that hpclp knows. If it is UTF-16 text, {cure}")
    if options.format:
        return options.format if options.format in _READERS else "table"
    declared = next((name for mark, name in _BY_CONTENT.items() if re.match(mark, text, re.IGNORECASE)), None)
    if declared := declared or _BY_SUFFIX.get(unpacked_name(path).suffix.lower()):
        return declared
    for mark, name in _FOREIGN.items():
        if re.match(mark, text, re.IGNORECASE):
            raise InputError(f"{path} is {name}, which hpclp does not read. Export an edge list or GraphML")
    return "table"


def _format_of_parts(paths: Sequence[Path], request: Request) -> _FileFormat:
    """Text in several parts is judged as if the first few were joined end to end."""
    name, options = _format_name(paths[0], request), request.options
    if name != "table":
        if len(paths) > 1 and name != "parquet":
            raise InputError(f"{paths[0]}: part files must be all edge lists or all Parquet")
        unused = ("header",) if name in ("sif", "adjlist") else ("header", "separator", "comments")
        request.refuse_options(f"{paths[0]}, which is no edge list in text", *unused)
        return _FileFormat(name)
    heads: list[bytes] = []
    for path in paths:
        if len(heads) > 1 and sum(map(len, heads)) > HEAD_BYTES // 16:
            break
        heads += filter(bytes.strip, [head_of(path, options.encoding)])
    head = b"\n".join(heads)
    with about(paths[0]):
        separator = separator_of(head, request)
        rows = [row.cells for row in first_rows(head, separator, options.comments)]
        is_whole = (
            len(rows) < FIRST_ROWS - 1 and len(head) < HEAD_BYTES // 2 and max(map(len, rows), default=0) < MOST_COLUMNS
        )
        if len(paths) == 1 and (layout := matrix_layout(rows, request, is_whole)):
            return _FileFormat("matrix", layout=layout)
        starts_each_part = len(heads) > 1 and len({part.splitlines()[0] for part in heads}) == 1
        return _FileFormat(name, dialect_of(head, separator, request, starts_each_part))


def _open_files(name: str, paths: Sequence[Path], found: _FileFormat, ranks: Ranks, request: Request) -> Blocks:
    path, is_one_file = paths[0], len(paths) == 1 and not Path(name).is_dir()
    title = unpacked_name(path).stem if is_one_file else path.resolve().parent.name
    title = os.fsencode(title).decode(errors="replace")  # Results hold this name, and they are UTF-8.
    if found.name == "hdf5":
        from hpclp.inputs.converted import converted_blocks

        return lambda: converted_blocks(path, ranks, request)
    if found.name not in ("table", "parquet"):
        return _one_block(from_rank_0(ranks, lambda: _read_whole(path, found, request)).with_origin(name=title))

    def blocks() -> Iterator[EdgeTable]:
        if len(paths) == 1:
            tables = _blocks_of_file(path, found, ranks, request)
        elif request.graph is None:
            tables = iter([_own_parts(paths, found, ranks, request)])
        else:  # The rows of a side file keep their order.
            tables = (table for part in paths for table in _blocks_of_part(part, found, ranks, request))
        if found.dialect:
            tables = confirming_first_row(tables, EdgeList(path, found.dialect, request), ranks)
        return (table.with_origin(name=title) for table in tables)

    return blocks


def _blocks_of_file(path: Path, found: _FileFormat, ranks: Ranks, request: Request) -> Iterator[EdgeTable]:
    if found.dialect:
        return EdgeList(path, found.dialect, request).blocks(ranks)
    from hpclp.inputs.parquet import parquet_blocks

    return parquet_blocks(path, ranks, request)


def _blocks_of_part(path: Path, first: _FileFormat, ranks: Ranks, request: Request) -> Iterator[EdgeTable]:
    with ranks.agreed():
        if _format_name(path, request) != first.name:
            raise InputError(f"{path}: part files must be all edge lists or all Parquet")
        if first.dialect:
            head = head_of(path, request.options.encoding)
            with about(path):
                first = replace(first, dialect=dialect_of_part(head, first.dialect, request))
    return _blocks_of_file(path, first, ranks, request)


def _own_parts(paths: Sequence[Path], first: _FileFormat, ranks: Ranks, request: Request) -> EdgeTable:
    """Each rank reads a run of whole files, of about its share of the bytes, so that all unpack at once."""
    sizes = ranks.broadcast(np.array([path.stat().st_size + 1 for path in paths]) if ranks.is_root else np.empty(0))
    own = np.flatnonzero((np.cumsum(sizes) - sizes / 2) * ranks.size // sizes.sum() == ranks.rank)

    def blocks() -> Iterator[EdgeTable]:
        for at, number in enumerate(own.tolist()):
            for table in _blocks_of_part(paths[number], first, ranks.alone, request):
                yield replace(
                    table, progress=(sizes[own[:at]].sum() + sizes[number] * table.progress) / sizes[own].sum()
                )

    with ranks.agreed():
        table = concatenated(blocks(), ranks.alone, request.limit) if len(own) else EdgeTable((no_names(),) * 2)
    # A rank that has no rows still needs the columns and the evidence of the others.
    outline = EdgeTable((no_names(),) * 2, {name: values[:0] for name, values in table.columns.items()}, table.evidence)
    outlines = [other for other, rows in ranks.collect((outline, len(table))) if rows]
    if not outlines:
        raise InputError(f"the parts {paths[0]} to {paths[-1].name} hold no edges")
    require_same_columns(outlines)
    return replace(table, evidence=outlines[0].evidence, progress=1) if len(table) else outlines[0]


def _read_whole(path: Path, found: _FileFormat, request: Request) -> EdgeTable:
    title, module, function = _READERS.get(found.name, ("a matrix", "", ""))
    data = whole_content(path, request)
    if not data.strip():
        raise InputError(f"{path} is empty")
    try:
        with about(path):
            if found.layout:
                table = read_text_matrix(data, found.layout, request)
            else:
                table = getattr(importlib.import_module(f"hpclp.inputs.{module}"), function)(data, request)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8. Give the file's --encoding, such as cp1252") from error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library has its own, and not only for what it has checked.
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise InputError(f"cannot read {path} as {title}: {cause}") from error
    return table.with_evidence(is_file=True)

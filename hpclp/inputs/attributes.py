"""Reads `--attributes`: a table with a row per vertex, or `vertex term` rows. Rank 0 reads it whole."""

import hashlib
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, distinct, key_pairs, offsets, pair_keys
from hpclp.base.errors import InputError, listing
from hpclp.graph.attributes import Attributes
from hpclp.graph.graph import Graph
from hpclp.graph.names import UNKNOWN
from hpclp.graph.rows import Rows
from hpclp.inputs.cells import NO_VALUE, is_number
from hpclp.inputs.dialect import separator_of
from hpclp.inputs.name_columns import NameColumn, as_list, as_text, names_of, no_names, refuse_rows
from hpclp.inputs.opening import about, head_of, whole_content
from hpclp.inputs.options import MEMBERSHIP, SIDES, Request
from hpclp.inputs.side_files import UnknownNames, find_vertices, with_vertices
from hpclp.inputs.tokenizer import split
from hpclp.mpi.progress import note

if TYPE_CHECKING:
    import polars as pl

# A wider table, such as one with a column for each word, is compared only as a whole.
MOST_SINGLE_COLUMNS = 32
# A number is also a term for each of these divisions of its column into ranges of equal count.
_RANGES = (4, 16, 64)


class AttributeTable:
    """The rows as text, on rank 0. All methods are collective."""

    def __init__(self, source: Any, graph: Graph, limit: int) -> None:
        self._names: NameColumn = no_names()
        self._sides = np.empty(0, bool)
        self._columns: dict[str, pl.Series] = {}
        with graph.ranks.agreed(), about(Path("--attributes")):
            if graph.ranks.is_root:
                is_file = isinstance(source, str | os.PathLike)
                columns = _of_file(Path(source).expanduser(), graph, limit) if is_file else _of_object(source)
                self._take(columns, graph)

    def with_its_vertices(self, graph: Graph) -> Graph:
        """The graph with the vertices that only the table names."""
        unknown, found = UnknownNames(), self._find(graph)
        rows = [np.flatnonzero(self._sides == side) for side in (False, True)]
        unknown.add([self._names[each] for each in rows], [found[each] for each in rows])
        if not graph.ranks.max(unknown.count):
            return graph
        larger = with_vertices(graph, unknown)
        added = larger.vertices - graph.vertices
        note(graph.ranks, f"--attributes names vertices that have no edge, {added:,} in all. They are added.")
        return larger

    def of_vertices(self, graph: Graph) -> Attributes:
        """The graph may lack none of the table's vertices. Those that the table lacks have only missing values."""
        ranks = graph.ranks
        found = _encoded(self._find(graph), self._columns, graph.vertices) if ranks.is_root else None
        outline = ranks.broadcast(found and found.only(np.empty(0, VERTEX)))
        assert outline is not None
        own = found or outline

        def shared(columns: Columns) -> Columns:
            return {name: ranks.concatenate_shared(values) for name, values in columns.items()}

        bounds = own.terms.indptr if ranks.is_root else own.terms.indptr[:0]
        terms = Rows(ranks.concatenate_shared(bounds), ranks.concatenate_shared(own.terms.indices))
        return Attributes(own.kinds, shared(own.numbers), shared(own.categories), terms, own.fingerprint)

    def _take(self, columns: dict[str, Any], graph: Graph) -> None:
        self._names = names_of(columns.pop("vertex" if "vertex" in columns else next(iter(columns))))
        self._columns = {title: _cells(values) for title, values in columns.items()}
        self._sides = np.zeros(len(self._names), bool)
        if graph.space.left:
            self._sides = self._sides_of_rows(graph)
        if not self._columns or not len(self._names):
            raise InputError("it needs rows with a vertex's name and at least one more column")
        if (self._find(graph) == UNKNOWN).all():
            examples = listing(graph.names.at(np.arange(min(graph.vertices, 3))).tolist())
            raise InputError(f"it names no vertex of the graph, such as {examples}. Put the names in its first column")
        repeats = np.flatnonzero((as_text(self._names) + as_text(self._sides * 1)).is_duplicated().to_numpy())
        if len(repeats) and len(self._columns) > 1:
            raise InputError(
                f"{as_list(self._names[repeats[:1]])[0]!r} has several rows. Give each vertex one row, or give two "
                "columns, of a vertex and a term"
            )

    def _sides_of_rows(self, graph: Graph) -> Array:
        """True for the right side."""
        if "side" in self._columns:
            sides = self._columns.pop("side").str.to_lowercase().fill_null("")
            refuse_rows(~sides.is_in(SIDES).to_numpy(), "the column `side` takes left or right")
            return (sides == SIDES[1]).to_numpy()
        left, right = (find_vertices(graph, self._names, side) != UNKNOWN for side in (0, 1))
        if (is_unclear := (left == right) & left.any() & right.any()).any():
            name = as_list(self._names[np.flatnonzero(is_unclear)[:1]])[0]
            raise InputError(f"{name!r} could be on either side. Add a column `side` of left and right")
        return right if left.any() else np.ones(len(right), bool)

    def _find(self, graph: Graph) -> Array:
        found = find_vertices(graph, self._names, 0)
        return np.where(self._sides, find_vertices(graph, self._names, 1), found) if graph.space.left else found


def _of_file(path: Path, graph: Graph, limit: int) -> dict[str, Any]:
    import polars as pl

    request = Request(wanted=MEMBERSHIP, limit=limit, graph=graph)
    content = whole_content(path, request)
    if content.startswith(b"PAR1"):
        try:
            return _of_object(pl.read_parquet(content))
        except pl.exceptions.PolarsError as error:
            raise InputError(f"cannot read {path} as Parquet: {error}") from error
    separator = separator_of(head_of(path, None), request)
    widths = split(content, separator, True, ()).rows[:, 1]
    if not len(widths):
        raise InputError(f"{path} has no rows")
    fields = split(content, separator, True, range(widths.max()))
    columns = [fields.strings(slot) for slot in range(widths.max())]
    titles = [f"column {number + 1}" for number in range(len(columns))]
    if has_header := _has_header(columns, graph):
        titles, columns = [column[0] for column in columns], [column[1:] for column in columns]
        refuse_rows(widths > widths[0], "it has more fields than the header. Put text with a separator in quotes")
    elif separator == " " and len(columns) > 2:
        refuse_rows(widths != widths[0], "the rows differ in length. Give each term a row, as `vertex term`")
    if len(set(titles)) < len(titles):
        raise InputError(f"two columns have the title {max(titles, key=titles.count)!r}. Rename one")
    names = columns[titles.index("vertex") if "vertex" in titles else 0]
    refuse_rows(np.append([False] * has_header, (names == "").to_numpy()) > 0, "the vertex's name is missing")
    if separator == ";":
        columns[1:] = [column.str.replace(r"^([-+]?\d+),(\d+)$", "${1}.${2}") for column in columns[1:]]
    return dict(zip(titles, columns, strict=True))


def _has_header(columns: list["pl.Series"], graph: Graph) -> bool:
    """The first row is data if it starts with a vertex or a number, or if each of its values is a number or recurs."""
    name, *_ = first = [column[0] for column in columns]
    is_data = [is_number(cell) or cell in column[1:] for cell, column in zip(first, columns, strict=True)]
    if name in ("", "vertex"):
        return True
    return not (graph.names.has(name) or is_data[0] or all(is_data[1:]))


def _of_object(source: Any) -> dict[str, Any]:
    """A data frame, or a dictionary of columns. A pandas frame may have the names as its index."""
    if hasattr(source, "reset_index") and "vertex" not in getattr(source, "columns", ()):
        is_counter = source.index.name is None and source.index.dtype.kind == "i"
        source = source if is_counter else source.reset_index()
    titles = list(source if isinstance(source, Mapping) else getattr(source, "columns", ()))
    columns = {str(title): source[title] for title in titles}
    are_columns = all(hasattr(each, "__len__") and not isinstance(each, str | Mapping) for each in columns.values())
    if not are_columns or len(set(map(len, columns.values()))) != 1:
        raise InputError("it takes a file, a data frame, or a dictionary of columns of one length, the names first")
    return columns


def _cells(values: Any) -> "pl.Series":
    """As text, with null for a missing value."""
    import polars as pl

    if not isinstance(values, pl.Series) or values.dtype.is_nested():
        values = pl.Series(list(map(str, values)), dtype=pl.String)
    text = values.cast(str)
    return text.set(text.str.to_lowercase().is_in([*NO_VALUE, "<na>", "nat"]).fill_null(False), None)


def _encoded(vertices: Array, columns: dict[str, "pl.Series"], count: int) -> Attributes:
    kinds, numbers, categories, keys, known = {}, {}, {}, [np.empty(0, np.uint64)], 0
    are_terms = len(distinct(vertices)) < len(vertices)
    for title, cells in sorted(columns.items()):
        is_filled, values = cells.is_not_null().to_numpy(), cells.cast(float, strict=False)
        filled, labels = vertices[is_filled], cells.drop_nulls().unique().sort()
        if values.null_count() == cells.null_count() and not are_terms:
            kinds[title], numbers[title] = "numbers", np.full(count, np.nan)
            finite = np.clip(values.drop_nulls().to_numpy(), -1e37, 1e37)
            numbers[title][filled], smaller = finite, np.searchsorted(np.sort(finite), finite)
            terms = [smaller * ranges // max(len(finite), 1) for ranges in _RANGES]
            if np.isin(finite, (0, 1)).all():  # only the presence of a property makes two vertices alike
                filled, terms = filled[finite == 1], [np.zeros(int(finite.sum()), np.int64)]
        else:
            terms = [labels.search_sorted(cells.drop_nulls()).to_numpy().astype(np.int64)]
            kinds["terms" if are_terms else title] = "terms" if are_terms else "categories"
            if not are_terms:
                # 24 bits fit a single-precision feature exactly.
                codes = np.fromiter(map(zlib.crc32, map(str.encode, labels)), VERTEX) % (2**24 - 1) + 1
                categories[title] = np.zeros(count, VERTEX)
                categories[title][filled] = codes[terms[0]]
        for each in terms:
            keys.append(pair_keys(filled, each + known))
            known += int(each.max(initial=-1)) + 1
    owners, terms_of = key_pairs(distinct(np.concatenate(keys))).T
    is_shared = np.bincount(terms_of) > 1  # a term of one vertex, such as its label, relates it to no other
    kept = is_shared[terms_of]
    rows = Rows(
        offsets(np.bincount(owners[kept], minlength=count)), (np.cumsum(is_shared) - 1).astype(VERTEX)[terms_of[kept]]
    )
    digest = hashlib.sha256(repr(kinds).encode())
    for array in (*rows, *numbers.values(), *categories.values()):
        digest.update(array.tobytes())
    if len(columns) > MOST_SINGLE_COLUMNS:
        numbers, categories = {}, {}
    return Attributes(kinds, numbers, categories, rows, digest.hexdigest())

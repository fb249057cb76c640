"""Adjacency matrices: sparse ones, the files of Matrix Market, NumPy and MATLAB, and tables that turn out to be one."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError, listing
from hpclp.inputs.cells import BITS, NO_VALUE, CellFormat, is_number
from hpclp.inputs.columns import is_attribute, titled_ends
from hpclp.inputs.dialect import FIRST_ROWS, MOST_COLUMNS, separator_of
from hpclp.inputs.edge_table import EdgeTable, require_memory_for_vertices
from hpclp.inputs.name_columns import NameColumn, as_list, as_text, joined_names, names_of, of_one_type
from hpclp.inputs.options import PAIR, Request
from hpclp.inputs.tables import first_cells, numbered_sides, of_columns, of_graph
from hpclp.inputs.tokenizer import split

WIDEST_EDGE = 4  # as in `source target weight time`, or NetworkX's (source, target, key, attributes)
_MATRIX_OR_EDGES = "it could be a matrix or a table of edges. Give --format matrix, or the ends with --columns"


class MatrixLayout(NamedTuple):
    title_rows: int
    has_column_labels: bool
    has_row_labels: bool
    must_be_square: bool
    """Whether its shape is the only evidence, which the first rows of a large table cannot confirm."""


def matrix_layout(rows: Sequence[Sequence[str]], request: Request, is_whole: bool) -> MatrixLayout | None:
    """How the first rows of a table are laid out if they are those of a matrix. `is_whole` says they are all rows."""
    options, width = request.options, max(map(len, rows), default=0)
    is_given = options.format == "matrix"
    if not is_given and (options.format or options.columns is not None or request.wanted != PAIR or width < 3):
        return None
    table = list(
        dropwhile(lambda cells: len(cells) < min(width - 1, 3) or (any(cells[:1]) and not any(cells[1:])), rows)
    )
    if len(table) < 2:
        return MatrixLayout(0, False, False, False) if is_given else None
    first, rest = table[0], table[1:]
    starts = [cells[0] for cells in rest]
    # R leaves out the corner above the labels of the rows.
    has_corner = len(first) == width - 1 or not _is_entry(first[0]) or not first[0]
    labels_match = has_corner and len(set(starts)) == len(starts) and set(starts) <= set(first[1 - width :])
    labels_match = labels_match and (len(starts) == width - 1 or not is_whole)
    are_counted = any(list(first[1:]) == [str(start + n) for n in range(len(first) - 1)] for start in (0, 1, 2))
    are_numbered = all(map(is_number, first[1:]))
    has_row_labels = labels_match or not first[0] or not all(map(_is_entry, starts)) or (has_corner and are_numbered)
    has_column_labels = labels_match or not first[0] or not all(map(_is_entry, first[has_row_labels:]))
    has_column_labels |= not _is_entry(first[0]) and all(map(_is_entry, starts))
    has_column_labels = has_column_labels or (are_counted and (has_row_labels or not is_whole or len(table) != width))
    # Other numbers are labels if they are distinct and the diagonal of zeros starts below them.
    has_column_labels |= len(set(first)) == width > WIDEST_EDGE and len(rest) > WIDEST_EDGE and _has_zero_diagonal(rest)
    block = [[cell.lower() for cell in cells[has_row_labels:]] for cells in table[has_column_labels:]]
    layout = MatrixLayout(len(rows) - len(table), has_column_labels, has_row_labels, False)
    if is_given:
        return layout
    entries = {cell for cells in block for cell in cells}
    if not all(map(_is_entry, entries)):
        return None
    columns = width - has_row_labels
    are_bits = all(cell in BITS or (is_number(cell) and float(cell.replace(",", ".")) in (0, 1)) for cell in entries)
    # pandas labels the rows and the columns of any table from 0.
    if labels_match and (columns > WIDEST_EDGE or first[1] != "0"):
        return layout
    if are_bits and has_column_labels and not any(map(_is_entry, starts)):
        return layout
    if has_column_labels and (titled_ends(first) or any(map(is_attribute, first[1:]))):
        return None

    is_even = all(len(cells) == columns for cells in block)
    if are_bits and is_even and min(columns, len(block) + has_row_labels) > 2:
        return layout
    if has_row_labels and has_column_labels and len(set(starts)) == len(starts):
        # The rows of a table of edges have numbers for labels, if any. Its columns have words, and few zeros.
        has_words = not any(map(is_number, starts))
        has_empty_corner = not first[0] or len(first) < width
        zeros = 1 - sum(not _is_zero(cell) for cells in block for cell in cells) / (columns * len(block))
        if columns > WIDEST_EDGE and (are_numbered or (has_words and (has_empty_corner or zeros > 0.5))):
            return layout
        if has_words and has_empty_corner and zeros >= 0.2:
            return layout
        if has_words and has_empty_corner:
            raise InputError(_MATRIX_OR_EDGES)
    if is_even and (len(block) == columns or (not is_whole and len(block) < columns)):
        if columns > WIDEST_EDGE:
            return layout._replace(must_be_square=True)
        if len(block) == columns > 2 and _has_zero_diagonal(block):
            if has_column_labels or has_row_labels:
                return layout
            raise InputError(_MATRIX_OR_EDGES)
    return None


def _has_zero_diagonal(rows: Sequence[Sequence[str]]) -> bool:
    return all(cells[at:] and _is_zero(cells[at]) for at, cells in enumerate(rows))


def _is_zero(cell: str) -> bool:
    return bool(re.fullmatch(r"[0.,]*(e\+00)?", cell))


def _is_entry(cell: str) -> bool:
    return is_number(cell) or cell.lower() in NO_VALUE or cell.lower() in BITS


def layout_of_columns(titles: Sequence[str], columns: Sequence[Any], request: Request) -> MatrixLayout | None:
    """Like `matrix_layout`, for a table in memory."""
    if len(columns) < 3 and request.options.format is None:
        return None
    rows = list(zip(*(first_cells(column, FIRST_ROWS) for column in columns[:MOST_COLUMNS]), strict=True))
    is_whole = len(rows) < FIRST_ROWS and len(columns) <= MOST_COLUMNS
    return matrix_layout([titles[:MOST_COLUMNS], *rows] if titles else rows, request, is_whole)


def of_table(titles: Sequence[Any], columns: Sequence[Any], request: Request) -> EdgeTable:
    """Columns in memory, which hold either edges or a matrix."""
    text = list(map(str, titles))
    layout = layout_of_columns(text, columns, request)
    if layout is None or (not titles and layout.has_row_labels):
        return of_columns(text, columns, request)
    labels = names_of(columns[0]) if layout.has_row_labels else None
    titles, columns = titles[layout.has_row_labels :], columns[layout.has_row_labels :]
    try:
        entries = np.column_stack([np.asarray(column, float) for column in columns])
    except (TypeError, ValueError) as error:
        raise InputError(f"a matrix holds only numbers ({error})") from error
    tops = names_of(titles) if len(titles) else None
    if labels is not None and all(isinstance(title, str) for title in titles):  # Polars has only text for titles.
        labels = as_text(labels)
    return _of_dense(entries, labels, tops, layout, 0, request)


def of_array(array: Array, request: Request) -> EdgeTable:
    """A row per edge, a matrix, or a row of sources above a row of targets, as in PyTorch Geometric's `edge_index`."""
    if array.ndim != 2:
        raise InputError(f"an array of edges has the shape (m, 2), not {array.shape}")
    if len(array) == 2 < array.shape[1] and request.options.columns is None and request.options.format is None:
        if array.shape[1] <= WIDEST_EDGE or array.dtype.kind not in "iu":
            raise InputError(
                f"data of shape {array.shape} is not clearly a row per edge. Transpose it to (m, 2), or name the ends "
                "with columns="
            )
        array = array.T
    return of_table([], list(array.T), request)


def read_text_matrix(data: bytes, layout: MatrixLayout, request: Request) -> EdgeTable:
    """The rows and columns that have no labels count from 1."""
    separator, comments = separator_of(data[: 2**18], request), request.options.comments
    widths = split(data, separator, comments, ()).rows[:, 1]
    width = int(widths.max(initial=1))
    fields = split(data, separator, comments, range(width))
    skipped = layout.title_rows + data.startswith(b"sep=")
    spans, widths = fields.spans[skipped:].reshape(-1, 1, 2), widths[skipped:]
    cells = fields._replace(rows=np.empty((len(spans), 0)), spans=spans).strings(0)
    tops = None
    if layout.has_column_labels:
        tops, cells = cells[: int(widths[0])].tail(width - layout.has_row_labels), cells[width:]
    labels = cells.gather_every(width) if layout.has_row_labels else None
    if labels is not None:
        cells = cells.filter(np.arange(len(cells)) % width > 0)
    numbers = CellFormat(decimal_comma=separator != ",").numbers(cells).cast(float)
    if numbers.null_count():
        lower = cells.str.to_lowercase()
        numbers = numbers.fill_null(lower.replace_strict(BITS, default=None).cast(float))
        for cell in cells.filter(numbers.is_null() & ~lower.is_in(NO_VALUE)).head(1):
            raise InputError(f"it is read as a matrix, but {cell!r} is no number. If it lists edges, give --columns")
    if labels is None and len(set(widths[layout.has_column_labels :].tolist())) > 1 and separator == " ":
        raise InputError("it is read as a matrix, but its rows differ in length")
    entries = numbers.to_numpy().reshape(-1, width - layout.has_row_labels)
    if fields.has_tight_comment and len(entries) != entries.shape[1]:
        raise InputError("a line that starts with # or % could be a row. Give --no-comments, or put a space after it")
    return _of_dense(entries, labels, tops, layout, 1, request)


def _of_dense(
    entries: Array, rows: NameColumn, columns: NameColumn, layout: MatrixLayout, first: int, request: Request
) -> EdgeTable:
    """An empty cell is no edge. The labels of the `rows` or the `columns` may be None."""
    from scipy.sparse import coo_array

    height, width = entries.shape
    if layout.must_be_square and height != width:
        raise InputError(_MATRIX_OR_EDGES)
    if columns is not None and len(columns) != width:
        raise InputError(f"it is read as a matrix, but has {len(columns)} labels above {width} columns")
    if rows is None and columns is None:
        return of_matrix(coo_array(np.nan_to_num(entries)), first, request)
    if height == width and not request.options.two_mode:
        rows, columns = (columns if rows is None else rows), (rows if columns is None else columns)
    rows, columns = (
        np.arange(count) + first if labels is None else labels for labels, count in ((rows, height), (columns, width))
    )
    for labels in map(as_list, (rows, columns)):
        if len(set(labels) - {""}) < len(labels):
            raise InputError(
                "it is read as a matrix, but its labels are not distinct. If it lists edges, give --columns"
            )
    _refuse_doubtful_labels(np.nan_to_num(entries), as_list(rows), as_list(columns), request)
    return of_matrix(coo_array(np.nan_to_num(entries)), first, request, (rows, columns))


def _refuse_doubtful_labels(entries: Array, rows: list[Any], columns: list[Any], request: Request) -> None:
    for labels, lines in ((rows, entries), (columns, entries.T)):
        if len(lines) > 2 and lines[-1].max() > 1 and np.allclose(lines[-1], lines[:-1].sum(axis=0)):
            raise InputError(f"it is read as a matrix, but {labels[-1]!r} holds the totals of the others. Remove it")
    # A misspelt label must not turn one set of vertices into two. Numbers are common to two sides by chance.
    spelled = [{str(label).casefold() for label in labels} for labels in (rows, columns)]
    common = {label for label in spelled[0] & spelled[1] if len(rows) == len(columns) or not is_number(label)}
    is_doubtful = common and (len(rows) == len(columns) or 2 * len(common) > min(map(len, spelled)))
    if is_doubtful and set(rows) != set(columns) and request.options.two_mode is None:
        odd = sorted(map(str, set(rows) ^ set(columns)))
        raise InputError(
            f"its rows and columns have some labels in common, but not {listing(odd, 4)}. Correct those, or give "
            "--two-mode or --one-mode"
        )


def of_matrix(matrix: Any, first: int, request: Request, labels: Sequence[NameColumn] | None = None) -> EdgeTable:
    """A sparse matrix. Its rows and columns have `labels`, or else count from `first`."""
    if matrix.ndim != 2:
        raise InputError(f"a sparse matrix must have two dimensions, not {matrix.ndim}")
    (height, width), options = matrix.shape, request.options
    require_memory_for_vertices(max(height, width), request.limit)
    entries = matrix.tocsr(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    rows, columns = map(as_list, labels) if labels else ([], [])
    has_sides = height != width or bool(options.two_mode) or bool(labels and set(rows).isdisjoint(columns))
    is_aligned = not has_sides and rows == columns
    is_symmetric = is_aligned and not (entries != entries.T).nnz
    entries = entries.tocoo()
    edges, weights = np.column_stack(entries.coords), entries.data
    if is_aligned:
        names = labels[0] if labels else np.arange(height) + first
    else:
        names = joined_names(of_one_type(labels)) if labels else numbered_sides(height, width, first, request)
        edges = edges + np.array([0, height])
    if is_symmetric and not options.directed:
        upper = entries.row <= entries.col
        edges, weights = edges.compress(upper, axis=0), weights[upper]
    is_right = np.arange(height + width) >= height if has_sides else None
    table = of_graph(edges, names, {"weight": weights}, request, is_right)
    table = table.with_evidence(arcs="none" if has_sides or is_symmetric else "marked")
    return table.with_origin(weighted=bool((weights != 1).any()))


def read_matrix_market(data: bytes, request: Request) -> EdgeTable:
    from scipy.io import mmread
    from scipy.sparse import coo_array

    data = re.sub(rb"\r\n?", b"\n", data)
    # Network Repository's files have one % too few.
    matrix = mmread(io.BytesIO(re.sub(rb"^%+\s*MatrixMarket", b"%%MatrixMarket", data.rstrip() + b"\n", flags=re.I)))
    return of_matrix(coo_array(matrix), 1, request)


def read_npz(data: bytes, request: Request) -> EdgeTable:
    from scipy.sparse import load_npz

    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        if "format" not in arrays:
            if len(arrays) != 1:
                raise InputError(f"it holds {listing(list(arrays))}. Save one array of edges, or use save_npz")
            return of_array(arrays[next(iter(arrays))], replace(request, options=replace(request.options, format=None)))
    return of_matrix(_checked(load_npz(io.BytesIO(data))), 0, request)


def read_matlab(data: bytes, request: Request) -> EdgeTable:
    from scipy.io import loadmat
    from scipy.sparse import coo_array, issparse

    if data.startswith(b"MATLAB 7.3"):
        raise InputError("it is in MATLAB's format 7.3. Save it with -v7")
    found = dict(_matrices(loadmat(io.BytesIO(data), simplify_cells=True)))
    square = [name for name, matrix in found.items() if matrix.shape[0] == matrix.shape[1]]
    # A dense array that is not square may as well be a list of edges or of features.
    candidates = (
        list(found) if request.options.two_mode else square or [name for name in found if issparse(found[name])]
    )
    usual = [name for name in candidates if name.lower() in ("a", "adj", "net", "network")]
    for names in (candidates, [name for name in candidates if issparse(found[name])], usual):
        if len(names) == 1:
            return of_matrix(coo_array(_checked(found[names[0]])), 1, request)
    raise InputError(f"{len(candidates)} of its matrices ({listing(list(found))}) could be the graph. Save that alone")


def _matrices(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _matrices(value)
        elif getattr(value, "ndim", 0) == 2 and value.dtype.kind in "biuf":
            yield name, value


def _checked(matrix: Any) -> Any:
    """SciPy's compiled code trusts the indices, which a damaged file can put anywhere."""
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    return matrix

"""Matrix Market, NumPy and MATLAB files, through SciPy."""

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpclp.base.errors import InputError, listing
from hpclp.inputs.listing import Listing, Request
from hpclp.inputs.objects.graphs import of_matrix
from hpclp.inputs.objects.kinds import rows_of


def read_matrix_market(data: bytes, request: Request) -> Listing:
    from scipy.io import mmread
    from scipy.sparse import coo_array

    data = re.sub(rb"\r\n?", b"\n", data)
    # Network Repository's files have one % too few.
    matrix = mmread(io.BytesIO(re.sub(rb"^%+\s*MatrixMarket", b"%%MatrixMarket", data.rstrip() + b"\n", flags=re.I)))
    return of_matrix(coo_array(matrix), 1, request)


def read_npz(data: bytes, request: Request) -> Listing:
    from scipy.sparse import load_npz

    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        if "format" not in arrays:
            if len(arrays) != 1:
                raise InputError(f"it holds {listing(list(arrays))}. Save one array of edges, or use save_npz")
            return rows_of(arrays[next(iter(arrays))], request)
    matrix = load_npz(io.BytesIO(data))
    return of_matrix(_checked(matrix), 0, request)


def read_matlab(data: bytes, request: Request) -> Listing:
    from scipy.io import loadmat
    from scipy.sparse import coo_array, issparse

    if data.startswith(b"MATLAB 7.3"):
        raise InputError("it is in MATLAB's format 7.3. Save it with -v7")
    found = dict(_square_matrices(loadmat(io.BytesIO(data), simplify_cells=True)))
    usual = [name for name in found if name.lower() in ("a", "adj", "net", "network")]
    for names in (list(found), [name for name in found if issparse(found[name])], usual):
        if len(names) == 1:
            return of_matrix(coo_array(_checked(found[names[0]])), 1, request)
    raise InputError(f"it holds {len(found)} square matrices ({listing(list(found))}). Save the graph's alone")


def _square_matrices(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _square_matrices(value)
        elif getattr(value, "ndim", 0) == 2 and value.shape[0] == value.shape[1] and value.dtype.kind in "biuf":
            yield name, value


def _checked(matrix: Any) -> Any:
    """SciPy's compiled code trusts the indices, which a damaged file can put anywhere."""
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    return matrix

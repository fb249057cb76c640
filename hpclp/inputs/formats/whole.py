"""Reads a file of a graph format whole, on one rank."""

import codecs
import re
import warnings
from collections.abc import Callable
from pathlib import Path

from hpclp.base.errors import InputError, TooLargeError
from hpclp.inputs.files.opening import about, opened
from hpclp.inputs.formats.markup import read_gexf, read_gml, read_graphml
from hpclp.inputs.formats.matrices import read_matlab, read_matrix_market, read_npz
from hpclp.inputs.formats.metis import read_metis
from hpclp.inputs.formats.pajek import read_pajek
from hpclp.inputs.listing import Listing, Request
from hpclp.inputs.room import spare_for_reading
from hpclp.mpi.memory import MEBIBYTE, RUNTIME_BYTES, size_text

# What the libraries need per byte of a file, roughly.
_GROWTH = 12

_FORMATS: dict[str, tuple[str, Callable[[bytes, Request], Listing]]] = {
    "mtx": ("Matrix Market", read_matrix_market),
    "pajek": ("Pajek", read_pajek),
    "gml": ("GML", read_gml),
    "graphml": ("GraphML", read_graphml),
    "gexf": ("GEXF", read_gexf),
    "metis": ("METIS", read_metis),
    "npz": ("NumPy's .npz", read_npz),
    "mat": ("MATLAB", read_matlab),
}


def read_format(path: Path, kind: str, request: Request) -> Listing:
    title, read = _FORMATS[kind]
    data = _content(path, request)
    if not data.strip():
        raise InputError(f"{path} is empty")
    try:
        with about(path), warnings.catch_warnings(action="ignore"):  # they concern attributes that are not used
            return read(data, request)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own, and not only for what it has checked
        cause = re.sub(r"^Error at \S+ |(?<=Pajek file), line \d+| -- .*", "", str(error))  # igraph's own places
        raise InputError(f"cannot read {path} as {title}: {cause}") from error


def _content(path: Path, request: Request) -> bytes:
    most, blocks = spare_for_reading(request.limit) // _GROWTH, []
    with opened(path, request.options.encoding) as file:
        while block := file.content.read(MEBIBYTE):
            blocks.append(block)
            if len(blocks) * MEBIBYTE > most + MEBIBYTE:
                needed = RUNTIME_BYTES + int(_GROWTH * (len(blocks) + 1) * MEBIBYTE / file.progress())
                raise TooLargeError(
                    f"{path} is in a format that one rank reads whole, which needs about --memory "
                    f"{size_text(needed)}. Do that once with `hpclp convert`, or give an edge list"
                )
    return b"".join(blocks).removeprefix(codecs.BOM_UTF8)

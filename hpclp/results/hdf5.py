"""Results as HDF5, in the layout of docs/files.md. Nothing is pickled."""

import contextlib
import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.base.list_column import ListColumn, packed
from hpclp.graph.names import TextColumn
from hpclp.results.files import FileWriter
from hpclp.results.record import Record
from hpclp.results.tables import as_strings, encodable

if TYPE_CHECKING:
    import polars as pl


# Version 2 added columns of lists. A file without one is still written as version 1, which earlier releases read.
FORMAT_VERSION = 2

_LARGEST_CHUNK = 2**17  # rows
# Names of up to this many bytes are padded to one length, which HDF5 writes many times faster.
_LONGEST_PADDED = 48
_RECORDS = ("parameters", "graph", "seconds", "facts")


class Hdf5Writer(FileWriter):
    def make_draft(self) -> None:
        self._file = _create_hdf5(self.draft)

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(OSError, RuntimeError):  # closing fails again on a full disk
            self._file.close()
        super().__exit__(*error)

    def write_rows(self, rows: Columns) -> None:
        table = self._file["table"] if "table" in self._file else self._file.create_group("table", track_order=True)
        for name, values in rows.items():
            _extend_column(table, name, packed(values))

    def write_rest(self, result: Record) -> None:
        attributes = self._file.attrs
        has_lists = any(isinstance(column, h5py.Group) for column in self._file.get("table", {}).values())
        attributes["format_version"] = FORMAT_VERSION if has_lists else 1
        attributes.update(kind="result", version=result.version, command=result.command)
        attributes.update(ranks=result.ranks, peak_memory=result.peak_memory)
        attributes.update({name: json.dumps(getattr(result, name)) for name in _RECORDS})
        # The records again as plain attributes, for readers that would rather not parse JSON.
        for name, value in {
            **result.parameters,
            **result.facts,
            "fingerprint": result.graph.get("fingerprint"),
        }.items():
            if value is not None and name not in attributes:
                attributes[name] = _attribute(value)
        for name, table in result.groups.items():
            _write_group(self._file, name, table)
        self._file.close()


def _extend_column(table: h5py.Group, name: str, values: Any) -> None:
    if isinstance(values, ListColumn):
        for part, inner in (("lengths", values.lengths), ("items", values.items)):
            _extend_column(table.require_group(name), part, inner)
    else:
        extend_dataset(table, name, _storable(values), _LARGEST_CHUNK)


def extend_dataset(group: h5py.Group, name: str, values: Array, largest_chunk: int, **filters: Any) -> None:
    """Appends along the first axis, to a dataset that is made if need be."""
    if name not in group:
        shape, chunk = values.shape[1:], int(np.clip(len(values), 64, largest_chunk))
        group.create_dataset(name, data=values[:0], maxshape=(None, *shape), chunks=(chunk, *shape), **filters)
    dataset, start = group[name], len(group[name])
    dataset.resize(start + len(values), axis=0)
    if len(values):
        dataset[start:] = values


def _create_hdf5(draft: Path) -> h5py.File:
    access, creation = h5py.h5p.create(h5py.h5p.FILE_ACCESS), h5py.h5p.create(h5py.h5p.FILE_CREATE)
    # No one else knows the draft's name, and many cluster file systems have no locks.
    access.set_file_locking(False, True)
    # Buffered data would meet a full disk only as its dataset closes, and a failure there crashes HDF5.
    access.set_cache(0, 0, 0, 0.0)
    access.set_sieve_buf_size(0)
    in_order = h5py.h5p.CRT_ORDER_TRACKED | h5py.h5p.CRT_ORDER_INDEXED
    creation.set_link_creation_order(in_order)
    creation.set_attr_creation_order(in_order)
    creation.set_obj_track_times(False)  # so that the same content gives the same bytes
    return h5py.File(h5py.h5f.create(os.fsencode(draft), fcpl=creation, fapl=access))


def read_result(path: Path) -> dict[str, Any]:
    """The fields of the Result that a file holds."""
    try:
        # Through a file object, HDF5 takes no lock, and does not mind that h5py has the file open in another way.
        with path.open("rb") as file, h5py.File(file, "r") as root:
            attributes = root.attrs
            if attributes.get("kind") != "result":
                raise InputError(f"{path} is not a result of hpclp")
            if attributes["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by hpclp {attributes['version']}. Upgrade hpclp to read it")
            groups = {name: _read_group(group) for name, group in root.items()}
            return {
                "table": groups.pop("table"),
                "groups": groups,
                **{name: attributes[name] for name in ("command", "version")},
                **{name: int(attributes[name]) for name in ("ranks", "peak_memory")},
                **{name: json.loads(attributes[name]) for name in _RECORDS},
            }
    except (OSError, KeyError, RuntimeError) as error:
        number = getattr(error, "errno", None)
        cause = os.strerror(number) if number else "it is not an HDF5 file, or it is damaged"
        raise InputError(f"cannot read {path}: {cause}") from error


def _attribute(value: Any) -> Any:
    if isinstance(value, str) and "\0" not in value:
        return encodable(value)
    is_number = isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)
    return value if is_number else json.dumps(value)


def _write_group(root: h5py.Group, name: str, table: Columns) -> None:
    group = root.create_group(name, track_order=True)
    for column, values in table.items():
        group[column] = _storable(values)


def _storable(values: Array | TextColumn) -> Array:
    if isinstance(values, TextColumn):
        if values.names.longest <= _LONGEST_PADDED:
            return values.converted(_padded_to(values.names.longest))
        values = np.asarray(values)
    return np.array(_without_nul(as_strings(values)), h5py.string_dtype()) if values.dtype == object else values


@functools.cache
def _padded_to(length: int) -> Callable[["pl.Series"], Array]:
    return lambda text: np.array(list(map(str.encode, _without_nul(text.to_list()))), h5py.string_dtype(length=length))


def _without_nul(strings: list[str]) -> list[str]:
    if "\0" in "".join(strings):
        name = next(text for text in strings if "\0" in text)
        raise InputError(f"HDF5 cannot hold the NUL in the name {name!r}. Rename it, or write a .parquet file")
    return strings


def _read_group(group: h5py.Group) -> Columns:
    return {name: _read_column(data) for name, data in group.items()}


def _read_column(data: h5py.Group | h5py.Dataset) -> Array:
    if isinstance(data, h5py.Group):
        return np.asarray(ListColumn(**_read_group(data)))
    return (data.asstr() if h5py.check_string_dtype(data.dtype) else data)[()]

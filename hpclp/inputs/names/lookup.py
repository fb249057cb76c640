"""Finds names among a graph's, whichever way each side has typed them."""

import re

import numpy as np

from hpclp.base.arrays import Array
from hpclp.graph.names import UNKNOWN, Names, ObjectNames, TextNames
from hpclp.inputs.listing import NameColumn
from hpclp.inputs.names.columns import INTEGERS, OBJECTS, TEXT, as_list, as_text, kind_of, plain_integers

_FEW_NAMES = 16


def find_names(names: Names, column: NameColumn) -> Array:
    """The vertex of each name, or UNKNOWN. The number 7 and the text "7" are one name, and "007" is another."""
    if isinstance(names, ObjectNames):
        found = names.find(as_list(column))
        if kind_of(column) != OBJECTS and UNKNOWN in found:  # a file has each label as it prints
            printed = {str(label): vertex for vertex, label in enumerate(names.values)}
            found = np.where(found == UNKNOWN, [printed.get(name, UNKNOWN) for name in as_text(column)], found)
        return found
    if isinstance(names, TextNames):
        return names.find(as_text(column))
    if kind_of(column) == INTEGERS:
        return names.find(column)
    if len(column) <= _FEW_NAMES:  # not worth the import of Polars
        parsed = [_plain_integer(str(name)) for name in as_list(column)]
        found = names.find(np.array([number or 0 for number in parsed], np.int64))
        return np.where([number is None for number in parsed], UNKNOWN, found)
    numbers = plain_integers(as_text(column))
    return np.where(numbers.is_null().to_numpy(), UNKNOWN, names.find(numbers.fill_null(0).to_numpy()))


def holds(column: NameColumn, name: str) -> Array:
    """Where a file's column has this name."""
    if kind_of(column) == TEXT:
        return (column == name).to_numpy()
    return np.zeros(len(column), bool) if (number := _plain_integer(name)) is None else column == number


def _plain_integer(text: str) -> int | None:
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text) and -(2**63) <= int(text) < 2**63 else None

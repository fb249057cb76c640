"""The conditions of `where`: their syntax, and which cells meet them."""

import operator
import re
from typing import TYPE_CHECKING, NamedTuple

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.inputs.tables.cells import NO_VALUE, as_dates, as_numbers, refuse_cells

if TYPE_CHECKING:
    import polars as pl


_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_CONDITION = re.compile(
    rf"""\s*([^<>=!]+?)\s*({"|".join(_OPERATORS)})\s*("[^"]*"|'[^']*'|[^<>=!&|"']+?)\s*(?:\s(and|or)\s|\Z)""", re.I
)


class Condition(NamedTuple):
    column: str
    comparison: str
    value: str

    def holds(self, cells: "pl.Series", decimal_comma: bool) -> Array:
        """A cell without a value meets no condition on a number or a date."""
        import polars as pl

        compare, value = _OPERATORS[self.comparison], pl.Series([self.value.strip("\"'")])
        is_equality = compare in (operator.eq, operator.ne)
        if not as_numbers(pl.Series([self.value]), False).null_count():
            found, value, kind = as_numbers(cells, decimal_comma), as_numbers(value, False), "a number"
        elif not as_dates(value).null_count():
            found, value, kind = as_dates(cells), as_dates(value), "an ISO date"
        elif is_equality:
            return compare(cells.cast(str).fill_null(""), value).to_numpy()
        else:
            raise InputError(f"--where: {self.comparison} needs a number or an ISO date, not {self.value!r}")
        if found.null_count():
            is_filled = ~cells.cast(str).fill_null("").str.to_lowercase().is_in(NO_VALUE)
            refuse_cells(cells, found.is_null() & is_filled, f"--where needs {kind} in column {self.column}")
        return compare(found, value).fill_null(False).to_numpy()


def conditions_of(where: str | None) -> list[list[Condition]]:
    """Alternatives, each a list of conditions that must all hold."""
    if where is None:
        return []
    alternatives: list[list[Condition]] = [[]]
    at = 0
    while isinstance(where, str) and (match := _CONDITION.match(where, at)):
        alternatives[-1].append(Condition(match[1].strip("\"'`"), match[2], match[3]))
        if not match[4]:
            return alternatives
        if match[4].lower() == "or":
            alternatives.append([])
        at = match.end()
    raise InputError(f'--where takes comparisons joined by `and` or `or`, such as "score>=0.7", not {where!r}')

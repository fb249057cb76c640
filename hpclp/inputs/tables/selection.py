"""Which columns of a table are read, and what becomes of them. Text, Parquet and objects all come through here."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hpclp.base.errors import InputError
from hpclp.graph.graph import Origin
from hpclp.inputs.listing import Listing, NameColumn, ReadOptions, Request, no_names
from hpclp.inputs.names.columns import joined_names
from hpclp.inputs.tables.conditions import Condition, conditions_of
from hpclp.inputs.tables.times import joined_times, times_of
from hpclp.inputs.tables.titles import is_weight, name_columns, position_of

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Selection:
    """Positions of columns, from 0."""

    names: tuple[int, ...]
    time: int | None
    where: list[list[tuple[int, Condition]]]
    origin: Origin

    @classmethod
    def of(cls, titles: Sequence[str], width: int, request: Request) -> "Selection":
        """For a table of `width` columns, whose `titles` are empty if it has none."""
        options = request.options
        find = functools.partial(position_of, titles=titles, width=width)
        names = tuple(find(end, option="--columns") for end in chosen_ends(options)) or name_columns(titles, request)
        if len(set(names)) < len(names):
            raise InputError("--columns names one column twice")
        return cls(
            names,
            None if options.time is None else find(options.time, option="--time"),
            [[(find(one.column, option="--where"), one) for one in group] for group in conditions_of(options.where)],
            Origin(
                weighted=any(is_weight(title) for at, title in enumerate(titles) if at not in names),
                titles=tuple(titles[at] for at in names if at < len(titles)),
                all_titles=tuple(titles),
            ),
        )

    @property
    def positions(self) -> list[int]:
        """Of every column that is needed, the names first."""
        tested = [at for group in self.where for at, _ in group]
        return list(dict.fromkeys([*self.names, *([] if self.time is None else [self.time]), *tested]))

    def listing(
        self, names: Sequence[NameColumn], cells_at: Callable[[int], "pl.Series"], decimal_comma: bool = False
    ) -> Listing:
        cells_at = functools.cache(cells_at)
        times = None if self.time is None else times_of(cells_at(self.time), decimal_comma)
        met = [np.all([one.holds(cells_at(at), decimal_comma) for at, one in group], axis=0) for group in self.where]
        return Listing(tuple(names), times=times, kept=np.any(met, axis=0) if met else None, origin=self.origin)


def require_width(width: int, request: Request) -> None:
    """For tables other than text, where a short row is reported by its line."""
    if width < len(request.wanted):
        raise InputError(f"each row needs a {' and a '.join(request.wanted)}, and there is only {width} column")


def chosen_ends(options: ReadOptions) -> list[str | int]:
    given = options.columns
    if given is None:
        return []
    ends = [end.strip() for end in given.split(",")] if isinstance(given, str) else given
    if not isinstance(ends, Sequence) or len(ends) != 2:
        raise InputError(f"--columns takes two titles or numbers, such as from,to or 2,3, not {given!r}")
    return list(ends)


def titles_asked_for(options: ReadOptions) -> list[str]:
    """The columns that the options call by a title and not by a number."""
    tested = [one.column for group in conditions_of(options.where) for one in group]
    columns = [*chosen_ends(options), options.time, *tested]
    return [column for column in columns if isinstance(column, str) and not column.isdecimal()]


def joined(pieces: Sequence[Listing], request: Request, origin: Origin) -> Listing:
    """The pieces one under the other. There may be none."""
    options, width = request.options, len(request.wanted)
    kept = [np.empty(0, bool), *(piece.kept for piece in pieces if piece.kept is not None)]
    return Listing(
        tuple(joined_names([piece.columns[side] for piece in pieces]) for side in range(width)),
        no_names(),
        None if options.time is None else joined_times([piece.times for piece in pieces if piece.times is not None]),
        None if options.where is None else np.concatenate(kept),
        origin,
    )

"""What a reader is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

PAIR = ("source", "target")


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `api.options.ReadKeywords` that concern the reader, and `time`."""

    time: str | int | None = None
    """The column that says when an edge appeared."""
    columns: str | Sequence[str | int] | None = None
    header: bool | None = None
    where: str | None = None
    separator: str | None = None
    comments: bool = True
    encoding: str | None = None

    def given(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value != getattr(ReadOptions, name)}

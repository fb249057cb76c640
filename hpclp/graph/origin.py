"""What is known of a graph besides its edges."""

from dataclasses import dataclass, field
from datetime import UTC, datetime


@dataclass(frozen=True)
class Origin:
    """Where a graph came from, and what the reader did to make it simple."""

    name: str = "graph"
    loops: int = 0
    repeats: int = 0
    """Rows that named an edge again, in either direction."""
    directed: bool = False
    weighted: bool = False
    filtered: int = 0
    """Rows that `where` turned down."""
    titles: tuple[str, ...] = ()
    """Of the columns that held the two ends."""
    all_titles: tuple[str, ...] = ()
    read_with: dict[str, object] = field(default_factory=dict)
    """The reading options that were given."""
    source: str | None = None
    """The absolute path or pattern that it was read from."""
    has_dates: bool = False
    """Whether the times were dates, which the graph has as seconds since 1970."""

    def time_as_read(self, time: float) -> float | str:
        return datetime.fromtimestamp(time, UTC).replace(tzinfo=None).isoformat(" ") if self.has_dates else time

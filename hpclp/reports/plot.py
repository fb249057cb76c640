"""What the plots share. They are Figure objects made under a style of their own, and pyplot never sees them."""

import contextlib
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cycler import cycler
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from hpclp.results.tables import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart, with grey for their yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
# For more indices than that, dark tones follow, and then the same colours with dashes.
_INDEX_COLOURS = (*COLOURS[:7], "#882255", "#999933", "#332288", "#8c510a", "#e7298a", "#117733", "#9467bd", "#17becf")
_DASHES = ("-", "--", "-.", ":")
GREY = "#777777"
WIDTH = 7.2  # inches: two columns of a journal

_PIXELS_PER_INCH = 96  # of CSS
_LONGEST_NAME = 40
_STYLE = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.titlesize": 9,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.w_pad": 0.09,
    "figure.titlesize": 10,
    "figure.labelsize": 9,
    "font.size": 9,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.markersize": 4,
    "text.parse_math": False,  # a name such as $x$ stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "hpclp",
}
# Without a date, the same result gives the same file.
_METADATA: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
FORMATS = tuple(_METADATA)


class StyledFigure(Figure):
    """Keeps its style when a user saves it, and shows in a notebook that has not loaded pyplot."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with styled():
            super().savefig(*arguments, **keywords)

    def saved_as(self, kind: str) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format=kind, metadata=_METADATA[kind])
        return file.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.saved_as("png"), {"width": round(self.get_figwidth() * _PIXELS_PER_INCH)}


@dataclass(frozen=True)
class Plot:
    name: str
    """For its file. It holds no text of the user's."""
    caption: str
    figure: StyledFigure


@contextlib.contextmanager
def styled() -> Iterator[None]:
    with style.context(_STYLE, after_reset=True):
        yield


def panels(
    count: int, height: float, title: str = "", columns: int = 4, **sharing: bool
) -> tuple[StyledFigure, list[Axes]]:
    """A grid of `count` axes, in rows of `height` inches."""
    rows, columns = math.ceil(count / columns), min(count, columns)
    figure = StyledFigure((WIDTH, rows * height + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for spare in axes[count:]:
        spare.remove()
    if title:
        figure.suptitle(title)
    return figure, axes[:count]


def line_style(turn: int) -> dict[str, Any]:
    """Matplotlib's keywords for the line of the index with this number."""
    lap, colour = divmod(turn, len(_INDEX_COLOURS))
    return {"color": _INDEX_COLOURS[colour], "linestyle": _DASHES[lap % len(_DASHES)]}


def legend(figure: Figure, handles: Sequence[Any], place: Any = "outside right center", columns: int = 1) -> None:
    # Given outright, since Matplotlib would drop a name that starts with an underscore.
    figure.legend(handles, [handle.get_label() for handle in handles], loc=place, ncols=columns)


def logarithmic(axes: Axes, side: str) -> None:
    """With plain numbers for labels, since the style has no mathematical text."""
    axes.set(**{f"{side}scale": "log"})
    axis = getattr(axes, f"{side}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def short(name: object) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…"

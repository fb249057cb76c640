"""The probabilities of a learned index against the edges that were really hidden."""

from collections.abc import Iterator

import numpy as np

from hpclp.reports.plot import GREY, Plot, logarithmic, panels, short
from hpclp.results.result import Result

_CAPTION = (
    "Calibration of stack. Its candidates are grouped by score, over all the splits. On the dotted diagonal, a score "
    "is the chance that the pair is a hidden edge. The bars are 95% intervals, and groups without a hidden edge are "
    "left out. The scores assume that a tenth of the edges is hidden, so another share moves the points up or down."
)


def plots(result: Result) -> Iterator[Plot]:
    from scipy.special import betaincinv

    table = result.groups.get("calibration", {})
    if not table or not table["hidden"].any():
        return
    is_drawn = (table["hidden"] > 0) & (table["expected"] > 0)
    graphs = list(dict.fromkeys(table["graph"][is_drawn]))
    figure, all_axes = panels(len(graphs), 2.6, columns=3)
    for axes, graph in zip(all_axes, graphs, strict=True):
        own = is_drawn & (table["graph"] == graph)
        pairs, expected, hidden = (table[name][own] for name in ("pairs", "expected", "hidden"))
        low, high = (betaincinv(hidden + 0.5, pairs - hidden + 0.5, level) for level in (0.025, 0.975))  # Jeffreys
        bars = np.maximum([hidden / pairs - low, high - hidden / pairs], 0)
        axes.errorbar(expected / pairs, hidden / pairs, bars, fmt="o-")
        ends = [min(low.min(), (expected / pairs).min()), 1]
        axes.plot(ends, ends, ":", color=GREY)
        axes.set(xlabel="mean score", ylabel="share that was hidden", title=short(graph))
        logarithmic(axes, "x")
        logarithmic(axes, "y")
    yield Plot("calibration", _CAPTION, figure)

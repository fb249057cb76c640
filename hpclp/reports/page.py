"""The report: a section per result, in one page that loads nothing and runs nothing."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape

from matplotlib.figure import Figure
from tabulate import tabulate

from hpclp.base.words import counted
from hpclp.reports import accuracy, drawing, reproduction, scores, timing
from hpclp.reports.plot import Plot, styled
from hpclp.results.display import headline, preview
from hpclp.results.result import Result

_MOST_ROWS = 1000
_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>hpclp report</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: white; max-width: 58rem; margin: 2rem auto; }
body { padding: 0 1rem; overflow-wrap: break-word; }
h2 { border-top: 1px solid #ccc; margin-top: 2.5rem; padding-top: 1.2rem; }
figure { margin: 1.5rem 0; break-inside: avoid; }
img { width: 100%; }
figcaption, details p { color: #555; font-size: 90%; }
summary { cursor: pointer; font-weight: 600; margin-top: .5rem; }
details div { overflow: auto; }
table { border-collapse: collapse; font-size: 88%; font-variant-numeric: tabular-nums; white-space: nowrap; }
th, td { padding: .1rem .55rem; text-align: left; }
th { position: sticky; top: 0; background: white; box-shadow: 0 1px #999; }
tbody tr:nth-child(even) { background: #f4f4f4; }
</style></head><body><h1>hpclp report</h1>
"""


@dataclass(frozen=True)
class Section:
    title: str
    result: Result
    plots: list[Plot]

    @classmethod
    def of(cls, title: str, result: Result) -> "Section":
        with styled():
            drawers = (accuracy, reproduction, drawing, scores, timing)
            return cls(title, result, [plot for module in drawers for plot in module.plots(result)])

    def html(self) -> str:
        result = self.result
        settings = {name: value for name, value in result.parameters.items() if value is not None}
        settings |= {"hpclp": result.version, "peak memory": f"{result.peak_memory / 2**20:,.0f} MiB"}
        parameters = tabulate(
            [(name, str(value)) for name, value in settings.items()], (), "html", disable_numparse=True
        )
        table = preview(result, html=True, most=_MOST_ROWS, titled=False)
        return "\n".join(
            [
                f"<h2>{escape(self.title)}</h2><p>{escape(headline(result))}</p>",
                *map(_figure, self.plots),
                f"<details open><summary>Table</summary>{table}</details>",
                f"<details><summary>Parameters</summary><div>{parameters}</div></details>",
            ]
        )


@dataclass(frozen=True, repr=False)
class Report:
    """A notebook shows it in place."""

    sections: Sequence[Section]

    def __repr__(self) -> str:
        return f"<hpclp report of {counted(len(self.sections), 'result')}, with {counted(len(self.plots), 'figure')}>"

    def _repr_html_(self) -> str:
        return self._body

    @property
    def html(self) -> str:
        links = (f'<li><a href="#{number}">{escape(one.title)}</a></li>' for number, one in enumerate(self.sections, 1))
        contents = f"<ol>{''.join(links)}</ol>" if len(self.sections) > 1 else ""
        return f"{_HEAD}{contents}{self._body}</body></html>\n"

    @property
    def plots(self) -> dict[str, Plot]:
        """By name, which among several results starts with the result's number."""
        return {
            f"{number}-" * (len(self.sections) > 1) + plot.name: plot
            for number, section in enumerate(self.sections, 1)
            for plot in section.plots
        }

    @property
    def figures(self) -> dict[str, Figure]:
        """The Matplotlib figures, to adjust and save."""
        return {name: plot.figure for name, plot in self.plots.items()}

    @cached_property
    def _body(self) -> str:
        return "\n".join(
            f'<section id="{number}">{one.html()}</section>' for number, one in enumerate(self.sections, 1)
        )


def _figure(plot: Plot) -> str:
    # As images, the SVGs cannot clash in their ids.
    image, caption = base64.b64encode(plot.figure.saved_as("svg")).decode(), escape(plot.caption)
    source = f"data:image/svg+xml;base64,{image}"
    return f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'

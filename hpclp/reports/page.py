"""The report: a section per result, in one page that loads nothing and runs nothing."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape

import numpy as np
from matplotlib.figure import Figure

from hpclp.base.arrays import Columns
from hpclp.base.words import counted
from hpclp.evaluation import comparison
from hpclp.evaluation.summary import stacked
from hpclp.reports import accuracy, calibration, drawing, ranking, reproduction, scores, timing
from hpclp.reports.plot import Plot, styled
from hpclp.results.display import headline, preview, table_preview
from hpclp.results.result import Result
from hpclp.results.tables import laid_out, printable

_MOST_ROWS = 1000
# Evaluations in separate results are compared only if they agree in all of these.
_PROTOCOL = (
    *("folds", "holdout", "repeats", "keep_connected", "time", "cut", "top", "per_vertex"),
    *("side", "negatives", "max_degree", "metric", "against"),
)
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
    plots: list[Plot]
    introduction: str
    tables: list[str]
    """As HTML."""
    prefix: str
    """Of the names of its figures."""

    def html(self) -> str:
        heading = f"<h2>{escape(self.title)}</h2><p>{escape(self.introduction)}</p>"
        return "\n".join([heading, *map(_figure, self.plots), *self.tables])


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
        return {section.prefix + plot.name: plot for section in self.sections for plot in section.plots}

    @property
    def figures(self) -> dict[str, Figure]:
        """The Matplotlib figures, to adjust and save."""
        return {name: plot.figure for name, plot in self.plots.items()}

    @cached_property
    def _body(self) -> str:
        return "\n".join(
            f'<section id="{number}">{one.html()}</section>' for number, one in enumerate(self.sections, 1)
        )


def report_of(titled: Sequence[tuple[str, Result]]) -> Report:
    """A section for each result, after one that compares evaluations of different graphs if there are such."""
    results = [result for _, result in titled]
    styles, sections = accuracy.index_styles(results), []
    with styled():
        if (merged := _merged_evaluations(results)) is not None:
            introduction = f"The {len(set(merged['graph']))} graphs of the evaluations below, compared."
            plots = list(ranking.plots(merged, styles))
            sections.append(Section("All graphs", plots, introduction, _mean_ranks(merged), ""))
        for number, (title, result) in enumerate(titled, 1):
            plots = [*ranking.plots(result, styles), *accuracy.plots(result, styles)]
            modules = (calibration, reproduction, drawing, scores, timing)
            plots += [plot for module in modules for plot in module.plots(result)]
            sections.append(Section(title, plots, headline(result), _tables(result), f"{number}-" * (len(titled) > 1)))
    return Report(sections)


def _merged_evaluations(results: Sequence[Result]) -> Result | None:
    """One result with the rows of all the evaluations, as a job array leaves them: one protocol, and no graph twice."""
    studies = [result for result in results if result.command == "evaluate"]
    graphs = [graph for study in studies for graph in set(study["graph"])]
    protocols = {repr([study.parameters.get(name) for name in _PROTOCOL]) for study in studies}
    if len(studies) < 2 or len(protocols) > 1 or len(set(graphs)) < len(graphs):
        return None
    table = stacked([study.table for study in studies])
    parameters = [name for study in studies for name in comparison.parameter_columns(study.table)]
    return replace(studies[0], table={name: table[name] for name in ("graph", "index", *parameters, *table)}, groups={})


def _tables(result: Result) -> list[str]:
    tables = [_details("Table", preview(result, html=True, most=_MOST_ROWS, titled=False), is_open=True)]
    if result.command == "evaluate":
        tables += _mean_ranks(result) + _comparisons(result)
    settings = {name: value for name, value in result.parameters.items() if value is not None}
    settings |= {"hpclp": result.version, "peak memory": f"{result.peak_memory / 2**20:,.0f} MiB"}
    rows = [[name, printable(value)] for name, value in settings.items()]
    return [*tables, _details("Parameters", laid_out([], rows, ["left", "left"], html=True))]


def _mean_ranks(result: Result) -> list[str]:
    if not (found := ranking.ranking_of(result)):
        return []
    text = found.describe(comparison.metric_title(accuracy.chosen_metric(result), result.parameters))
    text += " p_value is Wilcoxon's signed-rank test against the reference, and p_holm is Holm's correction of it."
    return [_details("Mean ranks", _html_table(found.table, text), is_open=True)]


def _comparisons(result: Result) -> list[str]:
    """A table for each graph. They are worked out from the splits, since older files hold them without names."""
    metric = accuracy.chosen_metric(result)
    tests = comparison.paired_tests(result.table, result.groups, metric)
    text = (
        f"The mean difference in {comparison.metric_title(metric, result.parameters)} between each two rows. p_value "
        "is the corrected paired t-test over the splits, and p_holm is Holm's correction for all these pairs."
    )
    tables = []
    for graph in dict.fromkeys(tests.get("graph", ())):
        rows = (tests["graph"] == graph) & (tests["metric"] == metric)
        own = {name: tests[name][rows] for name in ("index", "other_index", "difference", "p_value", "p_holm")}
        tables.append(_details(f"Comparisons on {printable(graph)}", _html_table(own, text)))
    return tables


def _html_table(table: Columns, text: str) -> str:
    """With the three significant digits that a p-value deserves."""
    rounded = {
        name: np.char.mod("%.3g", values).astype(float) for name, values in table.items() if values.dtype == float
    }
    return table_preview(table | rounded, html=True, title=text, most=_MOST_ROWS)


def _details(title: str, content: str, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}><summary>{escape(title)}</summary>{content}</details>"


def _figure(plot: Plot) -> str:
    # As images, the SVGs cannot clash in their ids.
    image, caption = base64.b64encode(plot.figure.saved_as("svg")).decode(), escape(plot.caption)
    source = f"data:image/svg+xml;base64,{image}"
    return f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'

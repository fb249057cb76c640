"""Turning results into a page and into figures."""

import contextlib
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from hpclp.api.functions import implements
from hpclp.base.errors import InputError
from hpclp.base.words import counted
from hpclp.mpi.launcher import launched_rank
from hpclp.options.declaration import File
from hpclp.options.studies import REPORT, ReportKeywords
from hpclp.reports.page import Report, report_of
from hpclp.reports.plot import FORMATS
from hpclp.results.files import WholeFile, make_folder
from hpclp.results.result import Result, load

log = logging.getLogger("hpclp")


@implements(REPORT)
def report(*results: Result | File | list[Result | File], **options: Unpack[ReportKeywords]) -> Report:
    """Plots and tables of results or their .h5 files, which a notebook shows in place.

    `output` is an .html file that needs nothing else. `figures` is a folder for each plot as a file in each `format`:
    `png` (the default), `svg` or `pdf`. Under MPI, it does nothing except on rank 0.
    """
    checked = REPORT.checked(options)
    output, figures = checked["output"], checked["figures"]
    sources = [one for item in results for one in (item if isinstance(item, list) else [item])]
    if not sources:
        raise InputError("`report` needs a result. Save one with -o FILE.h5")
    formats, page = _formats(checked["format"], figures), None if output is None else Path(output).expanduser()
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, so end the name {page} in .html. For pictures, give --figures DIR")
    if sources[0].rank if isinstance(sources[0], Result) else launched_rank():
        return Report([])

    loaded = list(map(_titled, sources))
    with WholeFile(page) if page else contextlib.nullcontext() as file:
        made = report_of(loaded)
        if figures is not None:
            _save_figures(made, Path(figures).expanduser(), formats)
        if file:
            file.write(made.html.encode(errors="backslashreplace"))
    if page:
        log.info("Wrote %s%s.", output, f", and {counted(len(made.plots), 'figure')} in {figures}" if figures else "")
    return made


def _formats(choice: str | Iterable[str] | None, figures: File | None) -> list[str]:
    if choice is None:
        return ["png"]
    if figures is None:
        raise InputError("--format is that of the figures. Give --figures DIR too")
    formats = [name.strip().lower() for name in (choice.split(",") if isinstance(choice, str) else choice)]
    if not formats or not set(formats) <= set(FORMATS):
        raise InputError(f"--format takes any of {', '.join(FORMATS)}, not {choice!r}")
    return formats


def _titled(source: Result | File) -> tuple[str, Result]:
    if isinstance(source, Result):
        if not source.written_to:
            return source.command, source
        source = source.written_to
    if Path(source).suffix.lower() in (".csv", ".tsv", ".parquet", ".tex"):
        raise InputError(f"{source} holds only a table. `report` needs the whole result: save it with -o FILE.h5")
    result = load(source)
    return f"{result.command}: {Path(source).name}", result


def _save_figures(made: Report, folder: Path, formats: list[str]) -> None:
    make_folder(folder)
    for name, plot in made.plots.items():
        for kind in formats:
            with WholeFile(folder / f"{name}.{kind}") as file:
                file.write(plot.figure.saved_as(kind))

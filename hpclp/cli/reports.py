"""The command that draws results."""

import logging

import click

import hpclp
from hpclp.base.words import counted
from hpclp.cli.options import option


@click.command(epilog="Example: hpclp report study.h5 links.h5 --figures figures --format pdf")
@click.argument("results", metavar="RESULT.h5...", nargs=-1, required=True)
@click.option("--output", "-o", metavar="FILE", default="report.html", show_default=True, help="The page.")
@option("--figures", "DIR", "Also save each plot as a file in this folder.")
@option("--format", "png,svg,pdf", "The formats of those files. [default: png]")
def report(results: tuple[str, ...], output: str, figures: str | None, format: str | None) -> None:
    """One self-contained HTML page with the plots and tables of any results."""
    made = hpclp.report(*results, output=output, figures=figures, format=format)
    also = f", and {counted(len(made.plots), 'figure')} in {figures}" if figures else ""
    logging.getLogger("hpclp").info("Wrote %s%s.", output, also)


COMMANDS = [report]

"""Reproduces both papers into a folder: the result, a page with its plots, the figures, and the tables as Markdown.

    mpirun -n 4 python run/reproduce.py reproduction --dense-limit 600

Each finished split is kept in the folder, so the same command continues an interrupted run.
"""

import logging
from pathlib import Path

import click

import hpclp
from hpclp.mpi.launcher import share_the_cores
from hpclp.papers.tables import paper_tables


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1)
@click.option("--networks")
@click.option("--index")
@click.option("--repeats", type=int)
@click.option("--dense-limit", type=int)
@click.option("--memory")
@click.option("--ranks", type=int)
def main(folder: Path, parts: tuple[str, ...], **options: object) -> None:
    share_the_cores()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hpclp").setLevel(logging.INFO)
    try:
        result = hpclp.reproduce(*parts, keep=folder / "evaluations", **options)
    except hpclp.InputError as error:
        raise click.UsageError(str(error)) from error
    if result.rank == 0:
        result.save(folder / "reproduction.h5")
        tables = (f"## {table.text('pipe')}\n" for table in paper_tables(result.rows()))
        (folder / "tables.md").write_text("\n".join(tables), encoding="utf-8")
        hpclp.report(result, output=folder / "reproduction.html", figures=folder / "figures", format="png,pdf")


if __name__ == "__main__":
    main()

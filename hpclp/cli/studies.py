"""The command that times the other commands."""

from typing import Any

import click

from hpclp.base import defaults
from hpclp.base.errors import InputError
from hpclp.cli import options
from hpclp.cli.options import flag, option
from hpclp.cli.run import run


@click.command(epilog="Example: hpclp scaling --rank-counts 1,2 -- evaluate karate --holdout 0.1")
@click.argument("words", metavar="[-- COMMAND... | FILE...]", nargs=-1)
@option("--rank-counts", "1,2,4", "Run COMMAND on each of these numbers of ranks, on this machine.")
@option("--repeats", "N", f"Timed runs per number of ranks, after one that warms up. [default: {defaults.TIMED_RUNS}]")
@option("--record", "DIR", "Under mpirun or srun: time COMMAND on those ranks, and keep the runs for --collect.")
@flag("--collect", "Make the study from result files, or from folders of them.")
@flag("--weak", "The graph grows in step with the ranks. {ranks} in COMMAND stands for their number, and implies it.")
@options.together(options.output, options.printing)
def scaling(words: tuple[str, ...], record: str | None, collect: bool | None, **keywords: Any) -> None:
    """A strong or weak scaling study: time, speedup, efficiency, imbalance and bytes, per phase."""
    if record is None:
        run("scaling", () if collect else words, collect=words if collect else None, **keywords)
    elif collect or keywords["rank_counts"] or keywords["output"]:
        raise InputError("--record only makes runs. Leave --collect, --rank-counts and -o to a later command")
    else:
        from hpclp.cli.recording import record_runs

        record_runs(words, record, keywords["repeats"])


COMMANDS = [scaling]

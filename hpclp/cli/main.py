"""The `hpclp` program."""

import logging
import os
import sys
import time

import click

from hpclp import __version__
from hpclp.base.errors import InputError, report
from hpclp.cli import graph_files, jobs, papers, reports, studies
from hpclp.mpi.launcher import launched_rank, share_the_cores
from hpclp.mpi.library import is_connected
from hpclp.mpi.progress import NoteHandler

# Launchers kill all ranks once one has failed. Without MPI to hold the others back, rank 0 might not get to say why.
_SECONDS_FOR_RANK_0 = 2


@click.group(
    commands=[command for module in (jobs, graph_files, papers, studies, reports) for command in module.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="Example: mpirun -n 4 hpclp evaluate karate",
)
@click.version_option(__version__, prog_name="hpclp")
def program() -> None:
    """Predict the missing links of a network, on one rank or over MPI.

    GRAPH is a file, a folder or quoted pattern of part files, or a data set's name, such as karate.
    """


def main() -> None:
    share_the_cores()
    speaks = launched_rank() == 0
    if speaks:
        log = logging.getLogger("hpclp")
        log.addHandler(NoteHandler())
        log.setLevel(logging.INFO)
    else:
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115, PTH123 (so that --help appears once)
    try:
        sys.exit(program.main(prog_name="hpclp", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        print(error.format_message())
        sys.exit(2)
    except click.ClickException as error:
        failure: BaseException = InputError(f"{error.format_message()} See --help.")
    except click.Abort:
        failure = KeyboardInterrupt()
    except Exception as error:
        failure = error
    if not speaks and not is_connected():
        time.sleep(_SECONDS_FOR_RANK_0)
    # An error that not every rank met has already aborted the job.
    sys.exit(report(failure, silently=not speaks))

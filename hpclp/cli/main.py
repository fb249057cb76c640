"""The `hpclp` program."""

import gc
import io
import logging
import os
import sys
import time
from typing import Any

import click

import hpclp
from hpclp.base.errors import InputError, report
from hpclp.mpi.launcher import launched_rank, launched_size, share_the_cores
from hpclp.mpi.library import is_connected
from hpclp.mpi.progress import NoteHandler
from hpclp.options.declaration import Command
from hpclp.options.parser import COMMANDS, click_command

# Launchers kill all ranks once one has failed. Without MPI to hold the others back, rank 0 might not get to say why.
_SECONDS_FOR_RANK_0 = 2
# The tables of these commands go to standard output as they are found, unless they go to a file or into JSON.
_STREAMED = ("predict", "score", "communities")

log = logging.getLogger("hpclp")


def _run(command: Command, arguments: list[str], options: dict[str, Any]) -> None:
    """Calls the command's function, and prints its result once."""
    gc.disable()
    from hpclp.results.display import Printer, aligned, headline

    function = getattr(hpclp, command.name)
    gc.freeze()  # the imports leave no garbage, and searching them for it, now and at exit, is a sixth of a short run
    gc.enable()
    if command.name == "report":
        function(*arguments, **{"output": "report.html"} | options)
        return
    if command.name == "evaluate" and options.get("index", "local") == "local" and launched_size() > 1:
        from hpclp.api.compiling import compile_for_local_indices

        compile_for_local_indices(launched_rank())
    file = options.get("output")
    if command.name == "split" and not file:
        raise InputError("`split` needs a folder for its files. Give -o DIR")
    if command.name in _STREAMED and not file and not options.get("json"):
        options["output"] = Printer()
    result = function(arguments, **options) if command.name == "scaling" else function(*arguments, **options)
    if result.rank:
        return
    if not options.get("json") and command.name not in _STREAMED:
        print(aligned(result.table, command.name))
    sys.stdout.flush()
    if not options.get("quiet"):
        log.info("%s%s", headline(result), f"; wrote {file}" if file else "")


@click.group(
    commands=[click_command(command, _run) for command in COMMANDS.values()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="Example: mpirun -n 4 hpclp evaluate karate",
)
@click.version_option(hpclp.__version__, prog_name="hpclp")
def program() -> None:
    """Predict the missing links of a network, on one rank or over MPI.

    GRAPH is a file, a folder or quoted pattern of part files, or a data set's name, such as karate.
    """


def main() -> None:
    share_the_cores()
    is_first = launched_rank() == 0
    if is_first:
        log.addHandler(NoteHandler())
        log.setLevel(logging.INFO)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a letter of a name.
    else:
        sys.stdout = open(os.devnull, "w", errors="ignore")  # noqa: SIM115, PTH123 (so that --help appears once)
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
    if not is_first and not is_connected():
        time.sleep(_SECONDS_FOR_RANK_0)
    # An error that not every rank met has already aborted the job.
    sys.exit(report(failure, silently=not is_first))

"""The modelled critical path of a command whose ranks compute one at a time.

    mpirun -n 16 python run/take_turns.py [--repeats 3] evaluate GRAPH --holdout 0.1

Where ranks outnumber cores, they interrupt each other and share caches, which inflates the CPU times that the model
reads. Here a rank holds a lock from the end of one collective to the start of the next, so each superstep runs without
interruption. It still starts with caches that the other ranks have filled, so the figure remains an upper bound.
"""

import argparse
import fcntl
import json
import statistics
import tempfile

from mpi4py import MPI

import hpclp
from hpclp.mpi.collectives import Collectives
from hpclp.options import jobs
from hpclp.options.parser import parse


def take_turns(lock) -> None:
    begin, end = Collectives._begin, Collectives._end

    def begin_and_let_go(ranks: Collectives) -> None:
        begin(ranks)
        fcntl.flock(lock, fcntl.LOCK_UN)

    def wait_and_end(ranks: Collectives, messages: int, size: int) -> None:
        fcntl.flock(lock, fcntl.LOCK_EX)
        end(ranks, messages, size)

    Collectives._begin, Collectives._end = begin_and_let_go, wait_and_end


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("words", nargs=argparse.REMAINDER)
    options, world = parser.parse_args(), MPI.COMM_WORLD
    name, *words = options.words
    arguments, keywords = parse(next(command for command in jobs.COMMANDS if command.name == name), words)
    job = getattr(hpclp, name)
    job(*arguments, **keywords)  # loads the kernels, and makes the communicators

    with tempfile.NamedTemporaryFile() as own, open(world.bcast(own.name)) as lock:  # noqa: PTH123
        take_turns(lock)
        runs = []
        for _ in range(options.repeats):
            steps = job(*arguments, **keywords).groups["supersteps"]
            fcntl.flock(lock, fcntl.LOCK_UN)
            phases = {name: steps["critical_path"][steps["phase"] == name].sum() for name in steps["phase"]}
            runs.append(phases | {"total": steps["critical_path"].sum()})
        world.Barrier()
    if world.rank == 0:
        print(json.dumps({name: round(statistics.median(run[name] for run in runs), 4) for name in runs[0]}))


if __name__ == "__main__":
    main()

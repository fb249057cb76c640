"""An error on any rank ends the job on all of them, with one message."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

from hpclp.base.errors import report
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.library import MPI

# How long a failed rank waits to learn whether the others have failed too.
PATIENCE_SECONDS = 5.0
_PATIENCE_WHEN_INTERRUPTED = 1.0

# What a rank does with the error that makes it abort the job.
report_before_abort: Callable[[BaseException], object] = report

_failure_communicators: WeakKeyDictionary[Ranks, MPI.Intracomm] = WeakKeyDictionary()


@contextlib.contextmanager
def failing_together(ranks: Ranks) -> Iterator[None]:
    """An error that every rank meets is raised as usual. One that leaves other ranks waiting aborts the job."""
    if ranks.size == 1:
        yield
        return
    if ranks not in _failure_communicators:
        _failure_communicators[ranks] = ranks.comm.Dup()
    try:
        yield
    except BaseException as error:
        patience = _PATIENCE_WHEN_INTERRUPTED if isinstance(error, KeyboardInterrupt) else PATIENCE_SECONDS
        if not _all_arrive(_failure_communicators[ranks], patience):
            _abort(ranks, error)
        raise


def _all_arrive(comm: MPI.Intracomm, patience: float) -> bool:
    barrier = comm.Ibarrier()
    # Higher ranks wait a little longer, so that of several failed ranks only the first reports its error.
    deadline = time.monotonic() + patience + min(0.25 * comm.rank, 10)
    while not barrier.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return True


def _abort(ranks: Ranks, error: BaseException) -> None:
    report_before_abort(error)
    time.sleep(0.1)  # lets the launcher forward the message before it kills the ranks
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPI would add a message of its own
    ranks.comm.Abort(report(error, silently=True))

"""The ranks of a communicator."""

import functools
from typing import Any

from hpclp.mpi.communicator import Ranks
from hpclp.mpi.launcher import launched_size
from hpclp.mpi.library import MPI, worlds_of_one


def ranks_of(comm: Any = None) -> Ranks:
    """The ranks of an mpi4py communicator, or of the world. Collective the first time."""
    if comm is None:
        comm = MPI.COMM_WORLD
        if comm.size == 1 < launched_size():
            raise worlds_of_one()
    ranks = comm.Get_attr(_attribute())
    if ranks is None:
        ranks = Ranks(comm.Dup())  # a duplicate, so that our messages never meet the caller's
        comm.Set_attr(_attribute(), ranks)
    return ranks


@functools.cache
def _attribute() -> int:
    return MPI.Comm.Create_keyval(delete_fn=_free)


def _free(_comm: Any, _attribute: int, ranks: Ranks) -> None:
    """The duplicate goes with the caller's communicator, since a library has only a few thousand to give."""
    ranks.comm.Free()

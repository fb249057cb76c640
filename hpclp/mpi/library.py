"""The MPI library. It is loaded and started when one of its names is first used, never by an import."""

import os
import sys
import warnings
from typing import TYPE_CHECKING, Any

from hpclp.base.errors import InputError
from hpclp.mpi.launcher import launched_size, share_the_cores

MATCH_THE_LAUNCHER = (
    "Use the mpirun of the MPI library that mpi4py loads, or under SLURM `srun --mpi=pmi2` (MPICH) or "
    "`srun --mpi=pmix` (Open MPI)"
)


def worlds_of_one() -> InputError:
    cause = f"the launcher started {launched_size()} processes, but MPI sees each as a world of its own"
    return InputError(f"{cause}. {MATCH_THE_LAUNCHER}")


def is_connected() -> bool:
    """Whether MPI has started and found other ranks. Asking starts nothing."""
    library = sys.modules.get("mpi4py.MPI")
    return library is not None and library.Is_initialized() and library.COMM_WORLD.size > 1


class _OnFirstUse:
    def __getattr__(self, name: str) -> Any:
        share_the_cores()
        library = _start()
        vars(self).update(vars(library))
        return getattr(library, name)


def _start() -> Any:
    import mpi4py

    # Open MPI and its launcher each crash without the other, so the library is looked at before it starts.
    by_open_mpi = "OMPI_COMM_WORLD_SIZE" in os.environ
    is_unconnected = launched_size() > 1 and not (by_open_mpi or os.environ.keys() & {"PMI_RANK", "PMIX_RANK"})
    is_held_back = (by_open_mpi or is_unconnected) and "mpi4py.MPI" not in sys.modules
    if is_held_back:
        mpi4py.rc(initialize=False, finalize=True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "suspicious MPI execution")  # we say so once, and with the cure
            from mpi4py import MPI
    except (RuntimeError, ImportError) as error:
        raise InputError(
            "no MPI library was found. Run `pip install mpich`, or load your site's MPI module; "
            "MPI4PY_LIBMPI names the library if it is off the search path"
        ) from error
    if not MPI.Is_initialized():
        vendor = MPI.get_vendor()[0]
        if by_open_mpi and vendor != "Open MPI":
            raise InputError(f"the launcher is Open MPI's, but mpi4py loads {vendor}. {MATCH_THE_LAUNCHER}")
        if is_unconnected and vendor == "Open MPI":
            raise worlds_of_one()
        MPI.Init_thread()
    return MPI


if TYPE_CHECKING:
    from mpi4py import MPI as MPI
else:
    MPI = _OnFirstUse()

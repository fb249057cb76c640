"""The MPI library. It is loaded and started when one of its names is first used, never by an import."""

import os
import sys
import warnings
from typing import TYPE_CHECKING, Any

from hpclp.base.errors import InputError
from hpclp.mpi.launcher import has_lost_its_socket, inherited_variables, launched_size, share_the_cores

MATCH_THE_LAUNCHER = (
    "Use the mpirun of the MPI library that mpi4py loads. Under SLURM, use `srun --mpi=pmi2` for MPICH, "
    "`srun --mpi=pmix` for Open MPI, and for Intel MPI `srun --mpi=pmi2` with "
    "I_MPI_PMI_LIBRARY set to SLURM's libpmi2.so"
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

    for name in inherited_variables():
        del os.environ[name]
    if launched_size() == 1 and not os.environ.keys() & {"PMI_RANK", "PMIX_RANK"}:
        os.environ.pop("SLURM_STEP_ID", None)  # Open MPI would take this process for a rank, and abort.
    if has_lost_its_socket() and "OMPI_COMM_WORLD_SIZE" not in os.environ:
        raise InputError(
            f"the launcher started {launched_size()} processes, but the program between it and hpclp closed their "
            "connection to it (PMI_FD). Let the launcher start hpclp or Python directly, or start that program once "
            "and use ranks=N"
        )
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

"""The launcher: how to call it, and what it tells a rank through the environment before MPI starts."""

import contextlib
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from hpclp.base.errors import InputError

_LAUNCHED_SIZE = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
_LAUNCHED_RANK = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
_BLAS_THREADS = {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}

# These would tell new ranks that they belong to the world of the process that starts them.
_OF_THIS_WORLD = (
    *("PMI_", "PMIX_", "MPI_LOCAL", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "ORTE_"),
    *("OMPI_COMM_", "OMPI_APP_", "OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_MCA_pmix"),
)
_ON_THIS_MACHINE = {
    "HYDRA_LAUNCHER": "fork",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def launched_size() -> int:
    # What is typed into the shell of `srun --pty` runs once, however many tasks that step has.
    names = _LAUNCHED_SIZE if "SLURM_PTY_PORT" in os.environ else (*_LAUNCHED_SIZE, "SLURM_STEP_NUM_TASKS")
    return next((int(os.environ[name]) for name in names if name in os.environ), 1)


def launched_rank() -> int:
    names = _LAUNCHED_RANK if launched_size() > 1 else ()
    return next((int(os.environ[name]) for name in names if name in os.environ), 0)


def usable_cores() -> set[int]:
    """The numbers of the cores that this process may run on."""
    return os.sched_getaffinity(0) if sys.platform == "linux" else set(range(os.cpu_count() or 1))


def share_the_cores() -> None:
    """Keeps ranks from fighting over cores: a thread pool that the user has not sized gets one thread."""
    if launched_size() == 1:
        return
    if "POLARS_MAX_THREADS" not in os.environ:
        os.environ["POLARS_MAX_THREADS"] = "1"
        if "polars" in sys.modules:
            sys.modules["polars"].Config.reload_env_vars()
    if "OMP_NUM_THREADS" not in os.environ:
        os.environ["OMP_NUM_THREADS"] = "1"  # which a BLAS follows too, unless its own variable is set
        if "numpy" in sys.modules:  # and so may have started its pools already
            from threadpoolctl import threadpool_limits

            threadpool_limits({"openmp": 1, "blas": None if os.environ.keys() & _BLAS_THREADS else 1})
    # Waiting MPICH ranks spin. Yielding costs time on every call, so it pays only where ranks outnumber cores.
    if int(os.environ.get("MPI_LOCALNRANKS", "1")) > _cores_of_launcher():
        os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")
        if sys.platform == "linux":  # a rank that wakes to poll then leaves the core to the one that is working
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def launch_command(count: int, *arguments: str) -> tuple[list[str], dict[str, str]]:
    """The command and the environment that run Python with these arguments on `count` ranks of this machine."""
    if launched_size() > 1:
        raise InputError(
            f"this process is already one of {launched_size()} ranks, so it cannot start {count} more. "
            "Use either mpirun or srun, or --ranks and --rank-counts"
        )
    # A wheel's mpiexec lies beside Python, and mpi4py prefers that wheel's library unless it is told otherwise.
    beside_python = [] if "MPI4PY_LIBMPI" in os.environ else [sysconfig.get_path("scripts")]
    name = os.environ.get("HPCLP_MPIEXEC", "mpiexec")
    mpiexec = shutil.which(name, path=os.pathsep.join([*beside_python, *os.get_exec_path()]))
    if mpiexec is None:
        raise InputError(
            f"there is no {name} to start the ranks with. Run `pip install mpich`, or load your site's MPI module; "
            "HPCLP_MPIEXEC names the launcher if it is off the search path"
        )
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_OF_THIS_WORLD)}
    imports = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    # Unbound, since two launches at once would bind their ranks to the same cores.
    launcher = [mpiexec, "-n", str(count), "-host", f"localhost:{count}", "-bind-to", "none"]
    command = [*launcher, sys.executable, "-P", *arguments]
    return command, _ON_THIS_MACHINE | inherited | {"PYTHONPATH": imports}


def _cores_of_launcher() -> int:
    """A rank may be bound to one core, but the process that started it has all of the job's."""
    return len(os.sched_getaffinity(os.getppid()) if sys.platform == "linux" else usable_cores())

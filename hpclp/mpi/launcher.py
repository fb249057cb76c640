"""The launcher: how to call it, and what it tells a rank through the environment before MPI starts."""

import contextlib
import functools
import os
import shutil
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path

from hpclp.base.errors import InputError

_LAUNCHED_SIZE = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_LAUNCHED_RANK = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
_BLAS_THREADS = {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}

# These would tell new ranks that they belong to the world of the process that starts them, or tell
# their launcher to keep to the nodes and the slots of a SLURM job.
_OF_THIS_WORLD = (
    *("PMI_", "PMIX_", "MPI_LOCAL", "SLURM_STEP", "SLURM_PROCID", "SLURM_JOBID", "SLURM_NODELIST", "ORTE_"),
    *("OMPI_COMM_", "OMPI_APP_", "OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_MCA_pmix"),
)
# By a part of what `mpiexec --version` prints: the flags that keep the ranks on this machine, also inside a batch job,
# and leave them unbound, since two launches at once would bind their ranks to the same cores. Any other launcher, such
# as Cray's PALS, gets only `-n`, which the MPI standard defines.
_LOCAL_FLAGS = {
    "Intel(R) MPI": "-launcher fork -hosts localhost -genv I_MPI_PIN 0",
    "HYDRA": "-launcher fork -hosts localhost -bind-to none",
    "open-mpi.org": "--host localhost:{count} --bind-to none --oversubscribe --allow-run-as-root",
}


def launched_size() -> int:
    return _announced(_LAUNCHED_SIZE, 1)


def launched_rank() -> int:
    return _announced(_LAUNCHED_RANK, 0) if launched_size() > 1 else 0


def _announced(names: tuple[str, ...], default: int) -> int:
    inherited = inherited_variables()
    return next((int(os.environ[name]) for name in names if name in os.environ and name not in inherited), default)


def inherited_variables() -> set[str]:
    """The launcher's variables that were meant for an ancestor of this process, and must not make it a rank.

    What is typed into the shell of `srun --pty` runs once, however many tasks that step has. A notebook's kernel under
    `srun -n 1` has the number of the launcher's socket, but not the socket.
    """
    variables, task = os.environ, Path("/proc", os.environ.get("SLURM_TASK_PID", "none"))
    in_terminal = "SLURM_PTY_PORT" in variables and _has_terminal(task)
    at_prompt = in_terminal and _is_prompt(task)
    inherited = {"SLURM_STEP_NUM_TASKS"} if in_terminal else set()

    is_lost = has_lost_its_socket()
    is_from_srun = "PMI_FD" in variables and "MPI_LOCALNRANKS" not in variables  # An mpiexec sets them all anew.
    is_of_outer_step = _is_other_step(variables.get("PMI_JOBID"))
    if (is_lost and variables.get("PMI_SIZE") == "1") or (
        is_from_srun and (at_prompt or (is_lost and (in_terminal or is_of_outer_step)))
    ):
        inherited |= {name for name in variables if name.startswith("PMI_")}

    namespace = variables.get("PMIX_NAMESPACE", "")
    if namespace.startswith("slurm.pmix.") and (at_prompt or _is_other_step(namespace.removeprefix("slurm.pmix."))):
        inherited |= {name for name in variables if name.startswith("PMIX_")}
    return inherited & variables.keys()


def _is_other_step(name: str | None) -> bool:
    """Whether `JOB.STEP` names the step from which ours was started, and not ours."""
    return name is not None and "SLURM_STEP_ID" in os.environ and name.rpartition(".")[2] != os.environ["SLURM_STEP_ID"]


def has_lost_its_socket() -> bool:
    """Whether a program between the launcher and this process has closed the socket that PMI_FD names."""
    library = sys.modules.get("mpi4py.MPI")
    if "PMI_FD" not in os.environ or (library and library.Is_initialized()):
        return False
    try:
        # The number may be in use again, but Python and its libraries open nothing that a child would inherit.
        descriptor = int(os.environ["PMI_FD"])
        return not (stat.S_ISSOCK(os.fstat(descriptor).st_mode) and os.get_inheritable(descriptor))
    except (OSError, ValueError):
        return True


def _is_prompt(task: Path) -> bool:
    """Whether the task is such as `bash -i`, whose copies in the other tasks got no input and have exited.

    A task that was given a script or a command runs on all of them, and those are ranks.
    """
    return task.exists() and all(word.startswith(b"-") for word in (task / "cmdline").read_bytes().split(b"\0")[1:-1])


def _has_terminal(task: Path) -> bool:
    """A step that is started from the shell of `srun --pty` inherits SLURM_PTY_PORT too, but has no terminal."""
    try:
        return (task / "fd" / "0").readlink().is_relative_to("/dev/pts")
    except OSError:  # The task cannot be seen, as from inside a container.
        return True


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
    flags = _local_flags(mpiexec).format(count=count).split()
    return [mpiexec, *flags, "-n", str(count), sys.executable, "-P", *arguments], inherited | {"PYTHONPATH": imports}


@functools.cache
def _local_flags(mpiexec: str) -> str:
    try:
        answer = subprocess.run([mpiexec, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot run {mpiexec}: {error}. HPCLP_MPIEXEC names another launcher") from error
    return next((flags for sign, flags in _LOCAL_FLAGS.items() if sign.encode() in answer.stdout + answer.stderr), "")


def _cores_of_launcher() -> int:
    """A rank may be bound to one core, but the process that started it has all of the job's."""
    return len(os.sched_getaffinity(os.getppid()) if sys.platform == "linux" else usable_cores())

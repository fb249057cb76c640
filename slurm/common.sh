# What the batch scripts share. HPCLP_SLURM is this folder, since SLURM runs a copy of a script from elsewhere.

source "$HPCLP_SLURM/site.sh"

MOST_RESTARTS=20

# Like sbatch, on the site's partition and account. Prints the job's number.
submit() {
    local job
    job=$(sbatch --parsable --export=ALL ${PARTITION:+--partition="$PARTITION"} ${ACCOUNT:+--account="$ACCOUNT"} "$@") ||
        return
    echo "${job%%;*}"
}

# The lines of a list that are neither blank nor comments.
networks_in() {
    tr -d '\r' <"$1" | grep -Ev '^[[:space:]]*(#|$)'
}

has_output() {
    local word
    for word; do [[ $word != -o* && $word != --output* ]] || return 0; done
    return 1
}

# Module systems and virtual environments do not all survive strict shell options.
enter_environment() {
    set +eu
    load_modules || exit
    set -eu
}

# Fills the kernel cache, so that no rank stops to compile while the others wait. It returns at once if that was done.
compile_kernels() {
    on_all_tasks compile --quiet >/dev/null
}

# Runs hpclp on all the job's tasks, and ends them all if one dies.
on_all_tasks() {
    local plugin=${SLURM_MPI_TYPE:-$(mpi_plugin)}
    srun --kill-on-bad-exit ${plugin:+--mpi="$plugin"} hpclp "$@"
}

# How srun must talk to the library that mpi4py loads. A vendor's own MPI gets the cluster's default.
mpi_plugin() {
    python3 - <<'PYTHON'
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
if "CRAY" not in MPI.Get_library_version():
    print("pmix" if MPI.get_vendor()[0] == "Open MPI" else "pmi2")
PYTHON
}

# Runs `hpclp evaluate`. Warned of the time limit by SIGUSR1, the job queues again and later goes on from there.
evaluate_with_requeue() {
    trap requeue USR1
    # The shell only acts on a signal while it waits for a background command.
    on_all_tasks evaluate --resume "$@" &
    local step=$! status
    while :; do
        warned=false status=0
        wait "$step" || status=$?
        $warned || return "$status"
    done
}

requeue() {
    warned=true
    if ((${SLURM_RESTART_COUNT:-0} >= MOST_RESTARTS)); then
        echo "Not queueing again after $MOST_RESTARTS restarts. Is --time long enough for one split?" >&2
    else
        # One task of an array has the number of the whole array, which would queue all its tasks again.
        local job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
        echo "The time limit is near. Queueing job $job again." >&2
        scontrol requeue "$job" || true
    fi
}

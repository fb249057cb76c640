#!/bin/bash
# One run of any hpclp command on several nodes. An `evaluate` with -o outlives the time limit by queueing again.
#
#   slurm/submit run --nodes=4 --time=2:00:00 -- evaluate edges.csv -o study.h5

#SBATCH --job-name=hpclp
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=16
#SBATCH --time=1:00:00
#SBATCH --output=%x-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@60

set -eu
trap '' USR1
source "${HPCLP_SLURM:?Submit this script with slurm/submit}/common.sh"
enter_environment
compile_kernels

if [[ $1 == evaluate ]] && has_output "$@"; then
    evaluate_with_requeue "${@:2}"
else
    on_all_tasks "$@"
fi

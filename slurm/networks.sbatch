#!/bin/bash
# An array with a task per line of LIST, which evaluates that network into FOLDER/LINE-NAME.h5.
#
#   slurm/submit networks --ntasks=8 -- LIST FOLDER --index local --repeats 10

#SBATCH --job-name=hpclp-networks
#SBATCH --ntasks=4
#SBATCH --time=1:00:00
#SBATCH --output=%x-%A-%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@60

set -eu
trap '' USR1
source "${HPCLP_SLURM:?Submit this script with slurm/submit}/common.sh"
enter_environment
compile_kernels

network=$(networks_in "$1" | sed -n "${SLURM_ARRAY_TASK_ID}p")
name=$(basename -- "$network")
mkdir -p -- "$2"
evaluate_with_requeue -o "$2/$SLURM_ARRAY_TASK_ID-${name%%.*}.h5" "${@:3}" -- "$network"

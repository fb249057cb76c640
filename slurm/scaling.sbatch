#!/bin/bash
# The timed runs of a scaling study at one number of ranks. slurm/submit queues one for each, and then collect.sbatch.
#
#   slurm/submit scaling --exclusive -- 1,4,16,32:2,64:4 FOLDER evaluate edges.csv --holdout 0.1

#SBATCH --job-name=hpclp-scaling
#SBATCH --time=1:00:00
#SBATCH --output=%x-%j.log

set -eu
source "${HPCLP_SLURM:?Submit this script with slurm/submit}/common.sh"
enter_environment
compile_kernels

on_all_tasks scaling --record "$1/runs" -- "${@:2}"

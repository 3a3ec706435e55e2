#!/usr/bin/env bash
# Computes pseudo-labels and trains stage 2's grid, as one MPI job or as a job array that shares the task queue.
#
# usage: sbatch [--array=1-N] slurm/stage2.sh [ARGUMENT...], with the arguments of sed_dist
#SBATCH --job-name=sed-stage2
#SBATCH --output=sed-stage2-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

# Slurm runs a spooled copy of this file, so the original path comes from scontrol.
script_path=${SED_SLURM:-$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=//p')}
: "${script_path:?scontrol reports no Command for this job. Export SED_SLURM as the directory of the job scripts}"
exec "${script_path%%/stage2.sh*}/job.sh" sed_dist stage2 "$@"

#!/usr/bin/env bash
# Trains the mean teacher.
#
# usage: sbatch slurm/stage1.sh [ARGUMENT...], with the arguments of sed_dist
#SBATCH --job-name=sed-stage1
#SBATCH --output=sed-stage1-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

# Slurm runs a spooled copy of this file, so the original path comes from scontrol.
script_path=${SED_SLURM:-$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=//p')}
: "${script_path:?scontrol reports no Command for this job. Export SED_SLURM as the directory of the job scripts}"
exec "${script_path%%/stage1.sh*}/job.sh" sed_dist stage1 "$@"

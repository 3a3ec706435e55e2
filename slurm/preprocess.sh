#!/usr/bin/env bash
# Extracts the features into shards.
#
# usage: sbatch slurm/preprocess.sh [ARGUMENT...], with the arguments of sed_preprocess
#SBATCH --job-name=sed-preprocess
#SBATCH --output=sed-preprocess-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

# Slurm runs a spooled copy of this file, so the original path comes from scontrol.
script_path=${SED_SLURM:-$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=//p')}
: "${script_path:?scontrol reports no Command for this job. Export SED_SLURM as the directory of the job scripts}"
exec "${script_path%%/preprocess.sh*}/job.sh" sed_preprocess "$@"

#!/usr/bin/env bash
# Gathers the ensemble, and writes the report.
#
# usage: sbatch slurm/ensemble.sh [ARGUMENT...], with the arguments of sed_dist
#SBATCH --job-name=sed-ensemble
#SBATCH --output=sed-ensemble-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

# Slurm runs a copy of this file, and has to be asked where the original lies.
original=${SED_SLURM:-$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=//p')}
: "${original:?Slurm does not say where the scripts are. Export SED_SLURM as their folder}"
exec "${original%%/ensemble.sh*}/job.sh" sed_dist report "$@"

#!/usr/bin/env bash
# Submits a whole run as four jobs, each dependent on the previous one. Prints their ids.
#
# usage: slurm/submit.sh [--array WORKERS] [ARGUMENT...], with the arguments of sed_dist
set -euo pipefail

script_directory=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=slurm/site.sh
source "${SED_SITE:-$script_directory/site.sh}"

export SED_SLURM=$script_directory
stage2_options=("${SED_STAGE2_OPTIONS[@]}")
arguments=()
while (($# > 0)); do
  case $1 in
    -h | --help) sed -n '2,4s/^# \?//p' "${BASH_SOURCE[0]}" && exit ;;
    --array=*) set -- --array "${1#*=}" "${@:2}" ;;
    --array)
      [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || { echo "error: --array takes a number of workers, such as 8, got '${2:-}'" >&2 && exit 2; }
      stage2_options=("--array=1-$2" "${SED_ARRAY_OPTIONS[@]}")
      shift 2
      ;;
    *) arguments+=("$1") && shift ;;
  esac
done

# If a submission fails, cancel the jobs already submitted: they would conflict with a resubmission.
job_ids=()
trap '((${#job_ids[@]} == 0 || ${#job_ids[@]} == 4)) || { scancel "${job_ids[@]}" && echo "Cancelled ${job_ids[*]}." >&2; }' EXIT

submit_step() {
  local step=$1 job_id
  shift
  job_id=$("$script_directory/sbatch.sh" --parsable --kill-on-invalid-dep=yes "$@" "$script_directory/$step.sh" "${arguments[@]}")
  job_ids+=("${job_id%%;*}")
  echo "$step ${job_ids[-1]}"
}

submit_step preprocess "${SED_PREPROCESS_OPTIONS[@]}"
submit_step stage1 "--dependency=afterok:${job_ids[0]}" "${SED_STAGE1_OPTIONS[@]}"
submit_step stage2 "--dependency=afterok:${job_ids[1]}" "${stage2_options[@]}"
# afterany: the other workers can finish the grid if one fails, and the last job runs any remaining tasks.
submit_step ensemble "--dependency=afterok:${job_ids[1]},afterany:${job_ids[2]}" "${SED_ENSEMBLE_OPTIONS[@]}"

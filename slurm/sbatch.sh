#!/usr/bin/env bash
# Runs sbatch with the settings of site.sh. A GPU request among the options replaces that of site.sh, in any form.
#
# usage: slurm/sbatch.sh [SBATCH_OPTION...] slurm/STEP.sh [ARGUMENT...]
set -euo pipefail

script_directory=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=slurm/site.sh
source "${SED_SITE:-$script_directory/site.sh}"
# shellcheck source=slurm/gpus.sh
source "$script_directory/gpus.sh"

options=" "
script=
for argument; do
  [[ $argument != -* && $argument == *.sh ]] && script=$argument && break
  options+="$argument "
done
if [[ ! $script ]]; then
  echo "usage: slurm/sbatch.sh [SBATCH_OPTION...] slurm/STEP.sh [ARGUMENT...]" >&2
  exit 2
fi

# sbatch overrides a variable only with the option of the same name, and combines or rejects the other forms.
gpu_option_pattern=' (-G|--gpus|--(gres|tres-per-task)[= ]([^ ]*[,/:])?gpu[:=, ])'
if [[ $options =~ $gpu_option_pattern ]]; then
  unset_exported_gpu_request
elif [[ ${script##*/} == preprocess.sh ]]; then
  unset_exported_gpu_request
  unset SBATCH_{CPUS,MEM,NTASKS}_PER_GPU SBATCH_GPU_{BIND,FREQ}
fi
[[ ! $options =~ \ (-c|--cpus-per-task) ]] || unset SBATCH_CPUS_PER_GPU

# sbatch rejects --gpus-per-task without a task count or a GPU count.
if [[ ${SBATCH_GPUS_PER_TASK:-} || $options == *" --gpus-per-task"* ]] &&
  [[ ! ${SBATCH_GPUS:-} && ! $options =~ \ (-n|--ntasks|-G|--gpus[=\ ]) ]]; then
  set -- --ntasks-per-node=1 "$@"
fi
exec sbatch "$@"

#!/usr/bin/env bash
# Shared by the four job scripts: runs a command on the job's ranks, and requeues the job if it is interrupted.
#
# usage: job.sh PROGRAM [ARGUMENT...]
# shellcheck disable=SC2329 # some functions are called by name
set -uo pipefail

script_directory=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=slurm/site.sh
source "${SED_SITE:-$script_directory/site.sh}"
# shellcheck source=slurm/gpus.sh
source "$script_directory/gpus.sh"
# shellcheck source=slurm/build_selection.sh
source "$script_directory/build_selection.sh"
job_id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
failure_marker=.sed_dist-$job_id.failed

exit_with_input_error() {
  echo "error: $*" >&2
  exit 2
}

# Sets rank_count and the launchers' options for one rank per GPU.
assign_ranks_to_gpus() {
  local node gpu_count index node_slots=() rank_nodes=() has_equal_gpu_counts=yes
  while read -r node gpu_count; do
    node_slots+=("$node:$gpu_count")
    for ((index = 0; index < gpu_count; ++index)); do rank_nodes+=("$node"); done
    ((gpu_count == SLURM_GPUS_ON_NODE)) || has_equal_gpu_counts=
  done < <(list_gpus_per_node "$job_id")
  ((${#node_slots[@]} == SLURM_JOB_NUM_NODES)) ||
    exit_with_input_error "'scontrol --details show job $job_id' lists GPUs on ${#node_slots[@]} of the job's" \
      "$SLURM_JOB_NUM_NODES nodes, and every node needs one. Use --gpus-per-node"
  rank_count=${#rank_nodes[@]}
  mpirun_options=(--host "$(IFS=, && echo "${node_slots[*]}")" --map-by slot:oversubscribe)
  srun_options=(--distribution=arbitrary "--nodelist=$(IFS=, && echo "${rank_nodes[*]}")" --overcommit)
  if [[ $launcher_name == srun || ! ${SED_LAUNCHER:-} ]]; then
    export_step_gpu_request "$rank_count"
    # By default mpirun starts no daemon on its own node, and its step could then not have all GPUs of the job.
    ((SLURM_JOB_NUM_NODES == 1)) || export PRTE_MCA_ras_base_launch_orted_on_hn=1
  elif [[ ! $has_equal_gpu_counts || ${SLURM_GPUS_PER_TASK:-} ]]; then
    exit_with_input_error "SED_LAUNCHER is '$launcher_name', which needs the same --gpus-per-node or --gres on every node," \
      "and no --gpus-per-task. This job's GPUs are ${node_slots[*]}. Change the request, or use srun or the default mpirun"
  fi
}

if has_exported_gpu_request && [[ ! ${SLURM_GPUS_ON_NODE:-} && $1 != sed_preprocess ]]; then
  exit_with_input_error "${SED_SITE:-$script_directory/site.sh} asks for GPUs, but this job has none. Use sbatch.sh or submit.sh," \
    "or source that file before sbatch"
fi
unset SLURM_STEP_NUM_TASKS # inherited if the job was submitted from inside a step
rank_count=${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}
launcher_name=$(basename "${SED_LAUNCHER:-mpirun}")
mpirun_options=(--map-by slot)
srun_options=()
device=cpu
command=("$@")
if [[ ${SLURM_GPUS_ON_NODE:-} ]]; then
  assign_ranks_to_gpus
  if [[ $1 != sed_preprocess && ! $* =~ run\.device=[\"\']?cpu ]]; then
    device=cuda
    # With run.device=auto, a build or driver that cannot use the GPUs would train on the CPUs and leave the GPUs idle.
    [[ $* == *run.device=* ]] || command+=(--set run.device=cuda)
  fi
elif [[ ${SLURM_CPUS_PER_TASK:-} ]]; then
  export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
  [[ ! ${SED_LAUNCHER:-} ]] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
fi
[[ ! ${SED_METRICS_HOST:-} ]] || command+=(--set "run.metrics_host=\"$SED_METRICS_HOST\"")
if ((rank_count > 1)) && [[ ${SED_LAUNCHER:-} ]]; then
  [[ $launcher_name != srun ]] || SED_LAUNCHER+=("${srun_options[@]}")
  command=("${SED_LAUNCHER[@]}" -n "$rank_count" "${command[@]}")
elif ((rank_count > 1)); then
  command=(mpirun -n "$rank_count" --bind-to none "${mpirun_options[@]}" "${command[@]}")
fi
if [[ -x $script_directory/../scripts/env ]]; then
  select_build "$(realpath "$script_directory/..")" "$device" || exit 2
  command=("$script_directory/../scripts/env" "${command[@]}")
else
  PATH=$script_directory/../../../bin:$PATH
fi

# Slurm sends SIGUSR1 only to this shell, and bash runs a trap immediately only during `wait`. A rank that is evaluating
# or hung may not exit in time, so the launcher is killed after a grace period, to requeue before the time limit.
is_time_limit_signalled=
handle_time_limit_signal() {
  is_time_limit_signalled=yes
  kill -USR1 "$launcher_pid"
  (sleep "${SED_GRACE_SECONDS:-90}" && kill -KILL "$launcher_pid") &
}
"${command[@]}" &
launcher_pid=$!
trap handle_time_limit_signal USR1
while kill -0 "$launcher_pid" 2>/dev/null; do wait "$launcher_pid"; done
wait "$launcher_pid"
status=$?

requeue_job() {
  if ((${SLURM_RESTART_COUNT:-0} >= ${SED_MAX_REQUEUES:-20})); then
    echo "error: job $job_id $1, and has no requeues left (SED_MAX_REQUEUES=${SED_MAX_REQUEUES:-20})." \
      "Submit the same command to resume" >&2
  else
    echo "Job $job_id $1, and is requeued." >&2
    scontrol requeue "$job_id" && exit "$status"
  fi
}

# A failure is retried once, in case the node caused it. Invalid input (status 2) is not retried.
if ((status == 0 || status == 2)); then
  :
elif [[ $is_time_limit_signalled ]] || ((status == 75)); then
  rm -f "$failure_marker"
  requeue_job "was stopped"
elif [[ ! -e $failure_marker ]] && touch "$failure_marker"; then
  requeue_job "failed with status $status"
fi
rm -f "$failure_marker"
exit "$status"

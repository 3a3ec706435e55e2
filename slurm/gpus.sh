# shellcheck shell=bash
# Functions for the GPU request and the GPU allocation of a job. sbatch.sh and job.sh source this file.

# The variables that sbatch reads as a GPU count, apart from SBATCH_GRES, which may also name other resources.
gpu_count_variables=(SBATCH_GPUS SBATCH_GPUS_PER_NODE SBATCH_GPUS_PER_TASK)

has_exported_gpu_request() {
  local name
  for name in "${gpu_count_variables[@]}"; do [[ ! ${!name:-} ]] || return 0; done
  [[ ,${SBATCH_GRES:-}, =~ ,gpu[:,] ]]
}

unset_exported_gpu_request() {
  unset "${gpu_count_variables[@]}"
  SBATCH_GRES=$(tr , '\n' <<<"${SBATCH_GRES:-}" | sed -E '/^gpu(:|$)/d' | paste -s -d ,)
  [[ $SBATCH_GRES ]] || unset SBATCH_GRES
}

# Prints "NODE GPU_COUNT" for each node of job $1 that has GPUs. SLURM_GPUS_ON_NODE describes only the batch node, so
# for several nodes this parses lines such as "Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:2(IDX:0-1)".
list_gpus_per_node() {
  if ((SLURM_JOB_NUM_NODES == 1)); then
    echo "$SLURM_JOB_NODELIST $SLURM_GPUS_ON_NODE"
    return
  fi
  local node_list resources gpu_count
  scontrol --details show job "$1" | sed -n 's/^ *Nodes=\([^ ]*\) .* GRES=/\1 /p' | while read -r node_list resources; do
    gpu_count=0
    while [[ $resources =~ (^|,)gpu(:[^:,\(]+)?:([0-9]+)(\(.*|,.*|$) ]]; do
      gpu_count=$((gpu_count + BASH_REMATCH[3]))
      resources=${BASH_REMATCH[4]}
    done
    ((gpu_count == 0)) || scontrol show hostnames "$node_list" | sed "s/\$/ $gpu_count/"
  done
}

# Makes a job step that spans all nodes request all $1 GPUs of the job, unbound. By default a step repeats the job's
# request: under --gpus-per-task=1, mpirun's daemon on a node would get one GPU, which all ranks there would share.
export_step_gpu_request() {
  unset SLURM_GPUS_PER_{NODE,SOCKET,TASK} SLURM_NTASKS_PER_{GPU,NODE} SLURM_GRES SLURM_GPU_BIND SLURM_TRES_{BIND,PER_TASK}
  export SLURM_GPUS=$1
}

#!/usr/bin/env bash
# The job scripts under a real Slurm with fake GPUs. The programs are stubs that record what each rank receives.
set -euo pipefail
[[ ${SED_HAS_SLURM:-} ]] || SED_HAS_SLURM=yes exec "$(dirname "${BASH_SOURCE[0]}")/with_slurm.sh" "$0" "$@"
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=tests/cluster/slurm_jobs.sh
source "$root/tests/cluster/slurm_jobs.sh"
cd "$test_directory"
unset SED_ENV SED_BUILD_IN SED_SITE

# Creates the scripts in $1, with an empty environment for the build $2, and that build's programs in $3.
create_stub_build() {
  mkdir -p "$1"/{scripts,environments,".env/$2"} "$3"
  cp -r "$root/slurm" "$1"
  cp "$root"/scripts/{env,mpi_defaults.sh} "$1/scripts"
  touch "$1/environments/$2.yml" "$1/.env/$2/made-from.yml"
  cat >"$3/sed_dist" <<END
#!/bin/sh
echo "\$SLURMD_NODENAME:\$CUDA_VISIBLE_DEVICES $2 \$*" >>"$test_directory/\$SLURM_JOB_ID.ranks"
# Open MPI 5.0's mpirun can hang if a rank exits while its daemon is still starting ranks. MPI_Init prevents that.
[ -z "\$OMPI_COMM_WORLD_SIZE" ] || sleep 1
END
  chmod +x "$3/sed_dist"
  cp "$3/sed_dist" "$3/sed_preprocess"
}
create_stub_build both cpu both/build/bin
create_stub_build both cuda both/build-cuda/bin
create_stub_build cpu_only cpu cpu_only/build/bin
create_stub_build cuda_only cuda cuda_only/build-cuda/bin
touch {both,cpu_only,cuda_only}/CMakeLists.txt
create_stub_build cpu_prefix/share/sed_dist cpu cpu_prefix/bin
create_stub_build cuda_prefix/share/sed_dist cuda cuda_prefix/bin

# All jobs are submitted before any is checked, so that the scheduler's latency overlaps.
declare -A expected_ranks expected_errors
submit_job() { "$1/slurm/sbatch.sh" --parsable "${@:2}" "$1/slurm/stage1.sh"; }

# $2 is a pattern for "NODE:GPU_INDICES" of all ranks of job $1, sorted. $3 is the build and the arguments of each.
expect_ranks() { expected_ranks[$1]="$2 / ${3:-cuda stage1 --set run.device=cuda}"; }
expect_error() { expected_errors[$1]=$2; }
use_site() { SED_SITE=$(mktemp -p "$test_directory") && export SED_SITE && echo "$1" >"$SED_SITE"; }

all_gpus='one:0,1,2 one:0,1,2 one:0,1,2 two:0,1 two:0,1'
two_per_node='one:?,? one:?,? two:0,1 two:0,1'
for launcher in '' srun; do
  use_site "export SBATCH_GPUS_PER_NODE=1; SED_LAUNCHER=($launcher)"
  expect_ranks "$(submit_job both --ntasks=5 --gpus-per-task=1)" "$all_gpus"
  expect_ranks "$(submit_job both --gpus=5)" "$all_gpus"
done
expect_ranks "$(submit_job both --nodes=2 --gres gpu:2)" "$two_per_node"
use_site 'SED_LAUNCHER=(mpiexec)'
expect_error "$(submit_job both --gpus=5)" "GPUs are one:3 two:2"

use_site 'export SBATCH_GRES=gpu:1'
expect_ranks "$(submit_job both --gpus-per-node=2)" '???:?,? ???:?,?'
expect_error "$(sbatch --parsable both/slurm/stage1.sh)" "asks for GPUs, but this job has none"
expect_ranks "$(submit_job cuda_prefix/share/sed_dist)" '???:?'
expect_error "$(submit_job cpu_only)" "SED_ENV=cuda $test_directory/cpu_only/scripts/build"
expect_error "$(submit_job cpu_prefix/share/sed_dist)" "SED_ENV=cuda scripts/install"
expect_ranks "$(cpu_only/slurm/sbatch.sh --parsable cpu_only/slurm/stage1.sh --set run.device=cpu)" \
  '???:?' 'cpu stage1 --set run.device=cpu'

for request in SBATCH_GPUS=1 SBATCH_GPUS_PER_NODE=1 SBATCH_GPUS_PER_TASK=1 SBATCH_GRES=gpu:1; do
  use_site "export $request SBATCH_CPUS_PER_GPU=1"
  expect_ranks "$(both/slurm/sbatch.sh --parsable both/slurm/preprocess.sh --out run)" '???:' 'cpu --out run'
done

use_site 'export SBATCH_GPUS_PER_TASK=1 SBATCH_CPUS_PER_GPU=1
SED_STAGE1_OPTIONS=(--nodes=2) SED_STAGE2_OPTIONS=(--nodes=2 --gres=gpu:2 --cpus-per-task=2)'
cuda_only/slurm/submit.sh --out run >chain.ids
mapfile -t chain < <(cut -d ' ' -f 2 chain.ids)
expect_ranks "${chain[0]}" '???:' 'cuda --out run'
expect_ranks "${chain[1]}" 'one:? two:?' 'cuda stage1 --out run --set run.device=cuda'
expect_ranks "${chain[2]}" "$two_per_node" 'cuda stage2 --out run --set run.device=cuda'
expect_ranks "${chain[3]}" '???:?' 'cuda report --out run --set run.device=cuda'

for id in "${!expected_ranks[@]}"; do
  expect_final_state "$id" COMPLETED
  actual="$(cut -d ' ' -f 1 "$id.ranks" | sort | paste -s -d ' ') / $(cut -d ' ' -f 2- "$id.ranks" | sort -u)"
  # shellcheck disable=SC2053 # the expected value is a pattern
  [[ $actual == ${expected_ranks[$id]} ]] || fail "job $id ran '$actual', expected '${expected_ranks[$id]}'"
done
for id in "${!expected_errors[@]}"; do
  expect_final_state "$id" FAILED
  [[ $(scontrol show job "$id") == *ExitCode=2:0* ]] || fail "job $id did not exit with status 2"
  grep -q -F "${expected_errors[$id]}" "sed-stage1-$id.log" || fail "job $id did not print '${expected_errors[$id]}'"
  [[ ! -e $id.ranks ]] || fail "job $id started the program"
done

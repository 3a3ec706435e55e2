#!/usr/bin/env bash
# The job scripts under a real Slurm.
#
# usage: slurm_test.sh chains|requeues
# shellcheck disable=SC2329 # some functions are invoked indirectly
set -euo pipefail
[[ ${SED_HAS_SLURM:-} ]] || SED_HAS_SLURM=yes exec "$(dirname "${BASH_SOURCE[0]}")/with_slurm.sh" "$0" "$@"
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=tests/cluster/slurm_jobs.sh
source "$root/tests/cluster/slurm_jobs.sh"
cd "$test_directory"
ln -s "$root/slurm" slurm

test_job_chain() {
  expect_final_state "$(sbatch --parsable slurm/stage1.sh "${short_run_options[@]}" --out 'with space')" COMPLETED
  [[ -f 'with space/stage1/student.safetensors' ]] || fail "stage1.sh did not forward its arguments"

  export SED_SITE=$test_directory/site.sh
  echo 'export SBATCH_PARTITION=other; SED_STAGE1_OPTIONS=(--nodes=2); SED_STAGE2_OPTIONS=(--nodes=2 --ntasks=3)' >site.sh
  slurm/submit.sh "${short_run_options[@]}" --out mpi >mpi.ids
  slurm/submit.sh "${short_run_options[@]}" --out array --array 3 >array.ids
  while read -r _ id; do
    expect_final_state "$id" COMPLETED
    has_field_value "$id" Partition other || fail "job $id is not in the site's partition"
  done < <(cat mpi.ids array.ids)
  grep -q 'mpi: 3 rank(s)' sed-stage2-*.log || fail "stage 2 was not one job of three ranks"
  (($(cat sed-stage2-*.log | grep -c 'array: 1 rank(s)') == 3)) || fail "stage 2 was not three workers"
  (($(cat sed-stage2-*.log | grep -c '(rank ') == 2 * 8)) || fail "an epoch of stage 2 was run twice"
  expect_identical_runs mpi array
  [[ -f array/report.html ]] || fail "array/report.html is missing"

  slurm/submit.sh --set no.such=1 >bad.ids
  expect_final_state "$(awk '/preprocess/ { print $2 }' bad.ids)" FAILED
  expect_final_state "$(awk '/ensemble/ { print $2 }' bad.ids)" CANCELLED
}

test_requeue() {
  local long_run_options=("${short_run_options[@]}" --set stage1.epochs=12 stage2.epochs=8 stage2.steps_per_epoch=30) id
  has_logged_epochs() { (($(wc -l <"$1/stage1/log.jsonl") >= $2)); }
  mpirun -n 2 sed_dist "${long_run_options[@]}" --out baseline >baseline.log 2>&1

  id=$(sbatch --parsable --nodes=2 slurm/stage1.sh "${long_run_options[@]}" --out run)
  wait_until has_logged_epochs run 2
  scancel --batch --signal=USR1 "$id"
  expect_final_state "$id" COMPLETED 1
  grep -q 'resuming after step' "sed-stage1-$id.log" || fail "the job did not resume from its checkpoint"

  slurm/submit.sh "${long_run_options[@]}" --out run --array 2 >run.ids
  id=$(awk '/stage2/ { print $2 }' run.ids)
  has_stage2_started() { grep -q 'Stage 2' "sed-stage2-$(get_job_field "${id}_2" JobID).log"; }
  wait_until has_stage2_started
  scancel --batch --signal=USR1 "${id}_2"
  expect_final_state "$(awk '/ensemble/ { print $2 }' run.ids)" COMPLETED
  expect_final_state "${id}_1" COMPLETED
  expect_final_state "${id}_2" COMPLETED 1
  expect_identical_runs baseline run

  id=$(SED_MAX_REQUEUES=0 SED_GRACE_SECONDS=0 sbatch --parsable slurm/stage1.sh "${long_run_options[@]}" --out capped)
  wait_until has_logged_epochs capped 1
  scancel --batch --signal=USR1 "$id"
  expect_final_state "$id" FAILED
  grep -q 'no requeues left' "sed-stage1-$id.log" || fail "the log does not report the requeue limit"

  # A failed job is retried once. The failure here comes from a file size limit, which the job inherits.
  expect_final_state "$(ulimit -f 20 && sbatch --parsable slurm/stage1.sh "${long_run_options[@]}" --out size_limited)" FAILED 1
}

case $1 in
  chains) test_job_chain ;;
  requeues) test_requeue ;;
  *) fail "unknown test '$1', expected chains or requeues" ;;
esac

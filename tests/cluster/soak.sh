#!/usr/bin/env bash
# Sends SIGKILL to a random rank at random times, and resumes after each kill. The final weights must be bitwise
# identical to an uninterrupted run's. The kills cycle through preprocessing, each stage and its checkpoint writes.
#
# usage: scripts/env tests/cluster/soak.sh [KILLS [SEED]]
set -euo pipefail
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$test_directory"
shopt -s nullglob
max_kill_count=${1:-50}
RANDOM=${2:-1}
command=(mpirun -n 2 sed_dist "${short_run_options[@]}" --set run.checkpoint_seconds=0.1)
"${command[@]}" --out baseline >baseline.log 2>&1

# For each phase: a glob that matches once the phase has started, and the maximum delay in milliseconds before the kill.
phases=(preprocessing stage1 write1 stage2 write2)
declare -A phase_markers=([preprocessing]='.claims/preprocess' [stage1]='stage1/checkpoint.safetensors'
  [write1]='stage1/.*.sed-partial' [stage2]='stage2' [write2]='stage2/*/.*.sed-partial')
declare -A max_delays_ms=([preprocessing]=250 [stage1]=500 [write1]=1 [stage2]=400 [write2]=1)
declare -A kills_per_phase=()

get_interrupted_phase() {
  local shards=(run/features/*.h5) expected_shards=(baseline/features/*.h5)
  local partial_files=(run/stage1/.*.sed-partial run/stage2/*/.*.sed-partial)
  if ((${#shards[@]} < ${#expected_shards[@]})); then
    echo "preprocessing"
  elif [[ -e run/ensembles.json ]]; then
    echo "the report"
  elif [[ -e run/pseudo_labels.safetensors ]]; then
    echo "stage 2${partial_files:+, during a write}"
  else
    echo "stage 1${partial_files:+, during a write}"
  fi
}

kill_random_rank() {
  local mpirun_pid matches=() rank_pids killed_phase
  : >run.log
  "${command[@]}" --out run >run.log 2>&1 &
  mpirun_pid=$!
  wait_until grep -q 'rank(s)' run.log
  mapfile -t rank_pids < <(pgrep -P "$mpirun_pid")
  # shellcheck disable=SC2206 # the markers are globs
  until [[ -e ${matches:-} || ! -e /proc/${rank_pids[0]} ]]; do matches=(run/${phase_markers[$1]}); done
  ((max_delays_ms[$1] == 1)) || sleep "$((RANDOM % max_delays_ms[$1]))e-3"
  kill -KILL "${rank_pids[RANDOM % 2]}" 2>/dev/null || true
  wait "$mpirun_pid" && return
  grep -q -i 'signal 9' run.log || fail "the run failed, but run.log does not report signal 9"
  killed_phase=$(get_interrupted_phase)
  kills_per_phase[$killed_phase]=$((${kills_per_phase[$killed_phase]:-0} + 1))
  ((++kill_count))
  rm -f run/stage1/.*.sed-partial run/stage2/*/.*.sed-partial # stale files would match the write markers
}

kill_count=0
run_count=0
while ((kill_count < max_kill_count)); do
  rm -rf run
  for phase in "${phases[@]}"; do
    for ((repetition = 0; repetition < (max_kill_count < 10 ? 1 : 2) && kill_count < max_kill_count; ++repetition)); do
      kill_random_rank "$phase"
    done
  done
  "${command[@]}" --out run >run.log 2>&1 || fail "the final resume failed"
  expect_identical_runs baseline run
  ((++run_count))
done
echo "After $kill_count kills, all $run_count runs are bitwise identical to an uninterrupted run. Kills per phase:"
for killed_phase in "${!kills_per_phase[@]}"; do echo "  $killed_phase: ${kills_per_phase[$killed_phase]}"; done | sort

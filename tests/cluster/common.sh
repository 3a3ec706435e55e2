# shellcheck shell=bash
# Shared fixtures and assertions of the cluster tests. Run each test through scripts/env, which sets PATH.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
test_directory=$(mktemp -d -t sed-test-XXXXXX)
background_pids=()
trap 'kill "${background_pids[@]}" 2>/dev/null || true; wait; rm -rf "$test_directory"' EXIT
export OMP_NUM_THREADS=1 XDG_STATE_HOME=$test_directory/state
PATH=$PATH:/usr/sbin

# Options for a complete run on the built-in corpus that takes a few seconds.
# shellcheck disable=SC2034
short_run_options=(--config "$root/tests/cluster/short_run.toml")

fail() {
  echo "FAILED: $*" >&2
  find "$test_directory" -maxdepth 1 -name '*.log' -exec tail -v -n 15 {} + >&2
  exit 1
}

skip() {
  echo "Skipped: $*"
  exit 77
}

require_programs() {
  for program; do command -v "$program" >/dev/null || skip "needs $program"; done
}

require_root() { ((EUID == 0)) || skip "needs root"; }

# Starts a background command that is killed when the test exits. Its process id is in $!.
start_background() {
  "$@" >>"$test_directory/$(basename "$1").log" 2>&1 &
  background_pids+=($!)
}

wait_until() {
  local deadline=$((SECONDS + 180))
  until "$@" 2>/dev/null; do
    ((SECONDS < deadline)) || fail "timed out after 180 s waiting for: $*"
    sleep 0.05
  done
}

# Asserts that run directories $1 and $2 have bitwise-identical weights and results.
expect_identical_runs() {
  for file in stage1/student.safetensors stage1/teacher.safetensors model.safetensors results.json; do
    cmp "$1/$file" "$2/$file" || fail "$2/$file differs from $1/$file"
  done
}

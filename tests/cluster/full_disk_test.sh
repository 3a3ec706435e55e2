#!/usr/bin/env bash
# In each stage, a full tmpfs fails the run with an ENOSPC error. The resumed run is bitwise identical to a baseline.
set -euo pipefail
if [[ ! ${SED_HAS_OWN_MOUNTS:-} ]]; then
  unshare --map-root-user --mount true || { echo "Skipped: needs a mount namespace" && exit 77; }
  SED_HAS_OWN_MOUNTS=yes OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 exec unshare --map-root-user --mount "$0"
fi
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$test_directory"
command=(mpirun -n 2 sed_dist "${short_run_options[@]}")
"${command[@]}" --out baseline >baseline.log 2>&1

mkdir disk
mount -t tmpfs -o size=120m tmpfs disk
for progress_file in stage1/log.jsonl stage2/beta0.7_fold0/log.jsonl; do
  "${command[@]}" --out disk/run >run.log 2>&1 &
  wait_until test -e "disk/run/$progress_file"
  cat /dev/zero >disk/filler 2>/dev/null || true
  status=0
  wait $! || status=$?
  ((status == 1)) || fail "exit status $status, expected 1"
  grep -q 'cannot write .*No space left on device' run.log || fail "run.log does not report ENOSPC"
  rm -f disk/filler
done
"${command[@]}" --out disk/run >run.log 2>&1
expect_identical_runs baseline disk/run
umount disk

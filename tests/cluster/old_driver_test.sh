#!/usr/bin/env bash
# The CUDA build rejects a mock driver for CUDA 12.2, and suggests a remedy. Run this test with SED_ENV=cuda.
set -euo pipefail
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$test_directory"

echo 'int cuDriverGetVersion(int* version) { *version = 12020; return 0; }' | "$CC" -shared -xc - -o libcuda.so.1
status=0
LD_LIBRARY_PATH=$test_directory sed_dist doctor >auto.log 2>&1 || status=$?
((status == 2)) || fail "exit status $status, expected 2"
grep -q "supports CUDA 12.2.*Update the driver" auto.log || fail "the message does not name the driver"
LD_LIBRARY_PATH=$test_directory sed_dist doctor --device cpu >cpu.log 2>&1 || fail "doctor --device cpu failed with the old driver"

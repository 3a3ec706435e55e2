#!/usr/bin/env bash
# A real Prometheus, with the shipped configuration, discovers and scrapes a real run.
set -euo pipefail
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_programs prometheus promtool
cd "$test_directory"
run_check() { SED_ENV=monitoring "$root/scripts/env" python -B "$root/tests/cluster/monitoring.py" "$@"; }

promtool test rules "$root/tests/cluster/alerts_test.yml"
run_check files

# The run takes seconds, so the scrape, evaluation and refresh intervals are shortened.
sed -E 's/(_interval:) [0-9]+s/\1 300ms/' "$root/monitoring/prometheus.yml" >prometheus.yml
cp "$root/monitoring/alerts.yml" .
ln -s state/sed_dist/targets targets
start_background prometheus --config.file prometheus.yml --web.listen-address 127.0.0.1:0
wait_until grep -q 'Listening on' prometheus.log
address=$(grep 'Listening on' prometheus.log | grep -o '127.0.0.1:[0-9]*' | tail -n 1)

run_directory="$(pwd -P)/a\"b <script>"
start_time=$(date +%s)
mpirun -n 2 sed_dist "${short_run_options[@]}" --out "$run_directory" --set stage1.epochs=30 stage2.steps_per_epoch=40 stage2.folds=3 \
  >run.log 2>&1 || fail "the run failed"
run_check panels "$address" "$run_directory" "$start_time" || fail "a dashboard query check failed"
[[ ! $(ls targets/) ]] || fail "a finished run left a file in targets/"

# Training continues if the metrics port is in use or the targets directory is not writable.
sed_dist stage1 "${short_run_options[@]}" --out busy --set "run.metrics_port=${address#*:}" >busy.log 2>&1 || fail "training failed with run.metrics_port in use"
grep -q 'warning: .*cannot serve.* metrics' busy.log || fail "no warning about run.metrics_port"
sed_dist stage1 "${short_run_options[@]}" --out unwritable --set run.metrics_targets=/proc/none >unwritable.log 2>&1 || fail "training failed with an unwritable run.metrics_targets"
grep -q 'warning: .*/proc/none' unwritable.log || fail "no warning names /proc/none"

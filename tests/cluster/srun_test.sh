#!/usr/bin/env bash
# Under a real Slurm, several tasks that MPI does not connect are rejected, and every other launch is accepted.
set -euo pipefail
[[ ${SED_HAS_SLURM:-} ]] || SED_HAS_SLURM=yes exec "$(dirname "${BASH_SOURCE[0]}")/with_slurm.sh" "$0" "$@"
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_programs script
cd "$test_directory"

# Runs the shell command $3 on a terminal, and expects the exit status $1 and the output $2.
expect_launch() {
  local status=0
  script --quiet --return --command "$3" /dev/null </dev/null >launch.log 2>&1 || status=$?
  ((status == $1)) || fail "'$3' exited with status $status, expected $1"
  grep -q -F -e "$2" launch.log || fail "'$3' did not print '$2'"
}
expect_rejected() { expect_launch 2 'srun --mpi=pmix' "$1"; }
expect_accepted() { expect_launch 0 "$version" "$1"; }
version=$(sed_dist --version)

cp "$root/tests/cluster/short_run.toml" .
printf '#!/bin/sh\nsed_dist --version\nexit $?\n' >wrapper.sh
chmod +x wrapper.sh
expect_rejected "srun --nodes=2 sed_dist --config short_run.toml --out run"
expect_rejected "srun --ntasks=2 --mpi=pmi2 sed_preprocess --config short_run.toml --out run"
expect_rejected "srun --ntasks=2 --pty sed_dist --config short_run.toml --out run"
[[ ! -e run ]] || fail "a rejected launch created the run directory"
expect_rejected "srun --ntasks=2 ./wrapper.sh"
! grep -q -F "$version" launch.log || fail "one task behind a wrapper script was accepted"

expect_accepted "srun --ntasks=1 sed_dist --version"
expect_accepted "srun --ntasks=2 --pty sh -c '[ ! -t 0 ] || ./wrapper.sh'"
expect_accepted "salloc --ntasks=2 ./wrapper.sh"
expect_accepted "salloc --nodes=2 mpirun -n 1 sed_dist --version"
# The job inherits the variables of the step that submits it.
expect_accepted "srun --ntasks=2 sh -c '[ \$SLURM_PROCID = 1 ] || sbatch --wait --output=job.out wrapper.sh' && cat job.out"

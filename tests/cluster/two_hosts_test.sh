#!/usr/bin/env bash
# A run across two hosts, over TCP, is bitwise identical to a single-host run. The hosts are network namespaces.
set -euo pipefail
if [[ ! ${SED_HAS_OWN_NETWORK:-} ]]; then
  { command -v ip && unshare --net --uts true; } >/dev/null || { echo "Skipped: needs root and ip" && exit 77; }
  SED_HAS_OWN_NETWORK=yes exec unshare --net --uts "$0"
fi
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$test_directory"

start_background unshare --net --uts sh -c 'hostname remote && ip link set lo up && exec sleep 600'
remote_pid=$!
wait_until grep -q sleep "/proc/$remote_pid/comm"
hostname primary
ip link set lo up
ip link add name veth0 type veth peer name veth0 netns "$remote_pid"
ip address add 10.77.0.1/24 dev veth0
ip link set veth0 up
nsenter --target "$remote_pid" --net sh -c 'ip address add 10.77.0.2/24 dev veth0 && ip link set veth0 up'

# mpirun's launch agent, which replaces ssh.
cat >agent <<END
#!/bin/sh
shift
exec nsenter --target $remote_pid --net --uts sh -c "\$*"
END
chmod +x agent
two_host_mpirun=(mpirun --prtemca plm_ssh_agent "$test_directory/agent" --host "10.77.0.1:1,10.77.0.2:1"
  --mca pml ob1 --mca btl "tcp,self")

"${two_host_mpirun[@]}" sed_dist doctor >doctor.log 2>&1 || fail "doctor failed"
grep -q -E '^ *1 +remote ' doctor.log || fail "rank 1 is not on the remote host"
"${two_host_mpirun[@]}" sed_dist "${short_run_options[@]}" --out two_hosts >two_hosts.log 2>&1 || fail "the run failed"
received_bytes=$(awk '/veth0/ { print $2 }' /proc/net/dev)
((received_bytes > 1000000)) || fail "veth0 received $received_bytes bytes, expected over 1000000"
mpirun -n 2 sed_dist "${short_run_options[@]}" --out one_host >one_host.log 2>&1
expect_identical_runs one_host two_hosts

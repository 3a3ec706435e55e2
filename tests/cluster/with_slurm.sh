#!/usr/bin/env bash
# Runs a command with a private Slurm cluster on loopback, with two nodes of four CPUs. The nodes have three and two fake
# GPUs. Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
#
# usage: with_slurm.sh COMMAND [ARGUMENT...]
# shellcheck disable=SC2329 # some functions are invoked indirectly
set -euo pipefail
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_root
require_programs slurmctld slurmd sbatch munged

chmod 755 "$test_directory"
mkdir "$test_directory"/{state,one,two}
port=$((20000 + RANDOM % 3000 * 4))
export SLURM_CONF=$test_directory/slurm.conf
export OMPI_MCA_btl_tcp_if_include=lo # both nodes are this host, and Open MPI would not pair an address with itself
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$port
SlurmUser=root
AuthInfo=socket=$test_directory/munge.socket,cred_expire=5
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
GresTypes=gpu
StateSaveLocation=$test_directory/state
SlurmdSpoolDir=$test_directory/%n
SlurmctldPidFile=$test_directory/controller.pid
SlurmdPidFile=$test_directory/%n.pid
NodeName=one NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=$((port + 1)) CPUs=4 Gres=gpu:3
NodeName=two NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=$((port + 2)) CPUs=4 Gres=gpu:2
PartitionName=main Nodes=one,two Default=YES
PartitionName=other Nodes=one,two
END
for index in {0..4}; do ln -s /dev/null "$test_directory/gpu$index"; done # Slurm ignores a file that is not a device
cat >"$test_directory/gres.conf" <<END
NodeName=one Name=gpu File=$test_directory/gpu[0-2]
NodeName=two Name=gpu File=$test_directory/gpu[3-4]
END

(umask 77 && head -c 128 /dev/urandom >"$test_directory/munge.key")
start_background munged --foreground --force --socket "$test_directory/munge.socket" --key-file "$test_directory/munge.key" \
  --pid-file "$test_directory/munge.pid" --seed-file "$test_directory/munge.seed"
wait_until test -S "$test_directory/munge.socket"
start_background slurmctld -D
start_background slurmd -D -N one
start_background slurmd -D -N two
are_nodes_idle() { [[ $(sinfo --noheader --partition main --states idle --format %D) == 2 ]]; }
wait_until are_nodes_idle

status=0
"$@" || status=$?
((status == 0)) || tail -n 20 "$test_directory"/slurm*.log >&2
scancel --me
is_queue_empty() { [[ ! $(squeue --noheader) ]]; }
wait_until is_queue_empty
exit $status

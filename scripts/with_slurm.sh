#!/usr/bin/env bash
# Run a command beside a single-node Slurm of its own, to try the slurm profile without a cluster:
#
#   apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2
#   scripts/with_slurm.sh COMMAND...        (as root)
#
# It all runs in a network namespace that has only loopback, so nothing can reach the daemons and jobs have no network.
# It uses no cgroups, keeps its state in a temporary folder, and stops its daemons when the command ends.
set -euo pipefail
if [ "${1:-}" != --inside ]; then
    exec unshare --net --uts --mount "$0" --inside "$@"
fi
shift
ip link set lo up
# Slurm's address look-ups find nothing unless the machine has an address besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost

state=$(mktemp -d /tmp/slurm.XXXXXX)
chmod 755 "$state"
daemons=()
stop() {
    local status=$?
    # A job step that outlives the controller keeps slurmd from ending.
    timeout 60 sh -c 'scancel --user root; while squeue --noheader | grep -q .; do sleep 0.5; done' 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    [ $status = 0 ] || tail -n 5 "$state"/*.log >&2
    umount --lazy /etc/slurm
    rm -rf "$state"
}
trap stop EXIT

# Seen only in this namespace. SLURM_CONF would not do, as the plugin takes it out of each job's environment.
mount --bind "$state" /etc/slurm
cat >/etc/slurm/slurm.conf <<END
ClusterName=spoofsmith
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MinJobAge=3600
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=${SLURM_NODE_CPUS:-$(nproc)} RealMemory=$(awk '/MemTotal/ {print int($2 / 1100)}' /proc/meminfo)
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
END

(umask 077 && head -c 1024 /dev/urandom >"$state/munge.key")
munged --foreground --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munged.pid" --seed-file "$state/munged.seed" 2>"$state/munged.log" &
daemons+=($!)
timeout 20 sh -c 'until [ -S "$1" ]; do sleep 0.1; done' sh "$state/munge.socket"
slurmctld -D 2>"$state/slurmctld.log" &
daemons+=($!)
slurmd -D -N localhost 2>"$state/slurmd.log" &
daemons+=($!)
timeout 40 sh -c 'until sinfo --noheader --format %t 2>/dev/null | grep -qx idle; do sleep 0.5; done'

"$@"

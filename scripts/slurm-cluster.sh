#!/bin/bash
# Usage: slurm-cluster.sh DIR PORT [SETTING=VALUE...]
#
# Runs a private two-node SLURM cluster on loopback, as root or as an ordinary user,
# on PORT and the two ports after it. The settings are added to slurm.conf. It prints
# "ready" when SLURM_CONF=DIR/slurm.conf can be used, and cancels all jobs and stops
# when its standard input ends, so that it never outlives a test.
#
# Keep DIR short: it holds Unix sockets, whose paths are limited to 107 bytes.
set -euo pipefail
dir=$(realpath "${1:?usage: slurm-cluster.sh DIR PORT}") port=${2:?}
export SLURM_CONF=$dir/slurm.conf PATH=$PATH:/usr/sbin:/sbin
mkdir "$dir"/{state,log,spool-n1,spool-n2,tmp-n1,tmp-n2}

# SLURM listens either on the address of the host's name or on all of them.
read -r address _ < <(getent ahostsv4 "$(hostname)") || address=''
if [[ $address == 127.* ]]; then
	listen=CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
else
	address=127.0.0.1 listen=''
fi

cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)($address)
SlurmctldPort=$port
$listen
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
# A requeued job is held for as long as its credential lasts.
AuthInfo=socket=$dir/munge.sock,cred_expire=5
StateSaveLocation=$dir/state
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd-%n.pid
SlurmdSpoolDir=$dir/spool-%n
SlurmdLogFile=$dir/log/stepd-%n.log
# The nodes' PMIx servers would collide in /tmp.
TmpFS=$dir/tmp-%n
# No cgroups, binding, accounting or mail.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
MessageTimeout=30
# So long that a job which waits for it fails its test.
KillWait=600
ReturnToService=2
# The processors are made up.
SlurmdParameters=config_overrides
NodeName=n1 NodeAddr=$address Port=$((port + 1)) CPUs=12 RealMemory=16000
NodeName=n2 NodeAddr=$address Port=$((port + 2)) CPUs=12 RealMemory=16000
PartitionName=test Nodes=ALL Default=YES MaxTime=INFINITE State=UP
$(printf '%s\n' "${@:3}")
END
# For tests that call srun themselves; docs/cluster.md has the reason.
echo PMIxCollFence=ring >"$dir/mpi.conf"

# within SECONDS COMMAND...: repeats a command until it succeeds.
within() {
	local deadline=$((SECONDS + $1))
	until "${@:2}"; do
		((SECONDS < deadline)) || return 1
		sleep 0.1
	done
}
queue_is_empty() { [[ -z $(timeout 10 squeue --noheader) ]]; }
nodes_are_idle() { [[ $(timeout 10 sinfo --noheader --Node --format=%t 2>/dev/null) == $'idle\nidle' ]]; }

daemons=()
stop() {
	set +e
	# Jobs go first, because their processes would outlive slurmd.
	if timeout 10 scancel --partition=test && ! within 20 queue_is_empty; then
		for node in n1 n2; do
			SLURMD_NODENAME=$node scontrol listpids | awk 'NR > 1 && $1 > 1 { print $1 }' | xargs -r kill -KILL
		done
		within 20 queue_is_empty
	fi
	kill "${daemons[@]}"
	wait
}
trap stop EXIT
trap exit INT TERM HUP PIPE

# start NAME COMMAND...: in a session of its own, so that Ctrl-C leaves the order to stop.
start() {
	setsid "${@:2}" >"$dir/log/$1.log" 2>&1 &
	daemons+=($!)
}
fail() {
	tail "$dir"/log/* >&2
	exit 1
}

mungekey --create --keyfile "$dir/munge.key"
start munged munged --foreground --force --key-file "$dir/munge.key" --socket "$dir/munge.sock" \
	--pid-file "$dir/munged.pid" --seed-file "$dir/munge.seed"
within 30 test -S "$dir/munge.sock" || fail
start slurmctld slurmctld -D -c
start n1 slurmd -D -c -N n1
start n2 slurmd -D -c -N n2
within 60 nodes_are_idle || fail

echo ready
while read -r _; do :; done

#!/bin/sh
# Runs a command with a one-node Slurm cluster on loopback: tests/slurm.sh COMMAND...
# It needs root, and Debian's slurm-wlm and munge. All its files are in a temporary directory.
set -eu
cluster_directory=$(mktemp -d)
chmod 755 "$cluster_directory"
export SLURM_CONF="$cluster_directory/slurm.conf"
trap 'kill $(cat "$cluster_directory"/*.pid); sleep 1; rm -rf "$cluster_directory"' EXIT

cat > "$SLURM_CONF" <<END
ClusterName=pgbench
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$cluster_directory/munge.socket
StateSaveLocation=$cluster_directory/state
SlurmdSpoolDir=$cluster_directory/spool
SlurmctldPidFile=$cluster_directory/slurmctld.pid
SlurmdPidFile=$cluster_directory/slurmd.pid
SlurmctldLogFile=$cluster_directory/slurmctld.log
SlurmdLogFile=$cluster_directory/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=43200
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=only Nodes=ALL Default=YES
END

# Snakemake clears SLURM_CONF inside a job, so each Slurm command gets a wrapper that sets it again.
mkdir "$cluster_directory/bin"
for command in sacct sbatch scancel scontrol sinfo squeue srun; do
    printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v $command)" \
        > "$cluster_directory/bin/$command"
    chmod +x "$cluster_directory/bin/$command"
done
export PATH="$cluster_directory/bin:$PATH"

mungekey --create --keyfile "$cluster_directory/munge.key"
munged --force --key-file "$cluster_directory/munge.key" --socket "$cluster_directory/munge.socket" \
    --pid-file "$cluster_directory/munged.pid" --log-file "$cluster_directory/munged.log" --seed-file "$cluster_directory/munged.seed"
mkdir "$cluster_directory/state" "$cluster_directory/spool"
slurmctld
slurmd
for _ in $(seq 30); do
    [ "$(sinfo --noheader --format %t)" = idle ] && break
    sleep 1
done
"$@"

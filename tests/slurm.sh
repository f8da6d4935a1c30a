#!/usr/bin/env bash
# Run the digits workflow through a one-node Slurm on loopback, and requeue its training once, as preemption does.
# Then let `corregen cluster` hand its shards to the same Slurm.
# As root, after: apt-get install slurmctld slurmd slurm-client munge && pip install '.[slurm]'
set -euo pipefail
scratch=$(mktemp -d)
chmod 755 "$scratch"
port=${SLURM_TEST_PORT:-16817}
export SLURM_CONF=$scratch/slurm.conf
trap 'status=$?; scancel --me 2>/dev/null || true; kill $(jobs -p) 2>/dev/null; wait
  if [ $status -eq 0 ]; then rm -rf "$scratch"; else echo "failed; the logs are in $scratch"; fi' EXIT

cat >"$SLURM_CONF" <<CONF
ClusterName=loopback
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
MinJobAge=43200
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=all Nodes=node Default=YES State=UP
CONF
mkdir "$scratch"/{bin,state,spool,work}
# Snakemake drops SLURM_CONF in places, and no command may look for another cluster.
for name in sacct sacctmgr sbatch scancel scontrol sinfo squeue srun; do
  printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v $name)" >"$scratch/bin/$name"
  chmod +x "$scratch/bin/$name"
done
PATH=$scratch/bin:$PATH
mungekey --create --keyfile "$scratch/munge.key"
munged --foreground --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" \
  --pid-file "$scratch/munge.pid" --seed-file "$scratch/munge.seed" 2>"$scratch/munged.log" &
sleep 1
slurmctld -D 2>"$scratch/slurmctld.log" &
slurmd -D -N node 2>"$scratch/slurmd.log" &

wait_for() { timeout 900 bash -c "until $1; do kill -0 ${workflow:-$$} && sleep 1 || exit; done" 2>/dev/null; }
wait_for 'sinfo --noheader --format %T | grep -qx idle'

cd "$scratch/work"
cat >settings.yaml <<YAML
device: cpu
threads: 1
epochs: 60
methods: [kmeans]
final_method: corregen
datasets: {digits: {views: [phog-40, lbp-59], shards: 2}}
YAML
# This cluster has no accounting database, so the status comes from squeue.
plain=(--slurm-status-command squeue --slurm-no-account --slurm-init-seconds-before-status-checks 5)
corregen run --slurm results/digits/ --configfile settings.yaml "${plain[@]}" &
workflow=$!

wait_for 'grep -qs "epochs," cache/digits/train/*/train.log'
training=$(squeue --noheader --states running --format '%i %k' | awk '/train.*corregen/ { print $1 }')
scontrol requeue "$training"
wait_for 'ls cache/digits/train/*/checkpoint.safetensors >/dev/null'
wait_for "squeue --noheader --jobs $training --format %T | grep -qx PENDING"
scontrol update JobId="$training" StartTime=now

wait "$workflow"
squeue --states all --format '%.4i %.10T %.8m %.9l %k'
grep 'resumed at epoch' cache/digits/train/*/train.log
test "$(wc -l <results/digits/clusters.csv)" -eq 1798
test -s results/digits/report.html

mkdir config
echo '{device: cpu, threads: 1}' >config/config.yaml
n_jobs() { squeue --noheader --states all | wc -l; }
before=$(n_jobs)
digits=(cluster "$(echo cache/digits/source/*/files)" --views phog-40,lbp-59 --clusters 10 --method kmeans)
corregen "${digits[@]}" --slurm --slurm-args "${plain[*]}" --out submitted
test "$(n_jobs)" -eq $((before + 4)) # two views of two shards
echo passed

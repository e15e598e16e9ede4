#!/usr/bin/env bash
# Submits a sweep as a Slurm job array, and a job that merges the shards once all have succeeded.
#
#   recipes/slurm.sh SHARDS OUTPUT SCENARIO --vary KEY=VALUES...
#
# Run it in a directory that the nodes share. SIMULATE is the path of the executable, and CPUS the core count
# per shard. sbatch takes further options from its own variables, such as SBATCH_PARTITION.
set -euo pipefail

if (($# < 4)); then
  echo "usage: $0 SHARDS OUTPUT SCENARIO --vary KEY=VALUES..." >&2
  exit 2
fi
shards=$1 output=$2
shift 2
export SIMULATE=${SIMULATE:-simulate}
shard_directory=$output.shards
mkdir -p "$shard_directory"

# exec lets the sweep receive the SIGTERM of a preemption, on which it saves its finished points.
array=$(sbatch --parsable --job-name=sweep --array="1-$shards" --cpus-per-task="${CPUS:-1}" --requeue \
  --output="$shard_directory/%a.log" /dev/stdin "$shard_directory" "$shards" "$@" <<'JOB'
#!/usr/bin/env bash
shard_directory=$1 shards=$2
shift 2
export GOMAXPROCS=$SLURM_CPUS_PER_TASK
exec "$SIMULATE" sweep "$@" --resume --shard "$SLURM_ARRAY_TASK_ID/$shards" -o "$shard_directory/$SLURM_ARRAY_TASK_ID.json"
JOB
)

sbatch --job-name=merge --dependency="afterok:${array%%;*}" --kill-on-invalid-dep=yes \
  --output="$shard_directory/merge.log" /dev/stdin "$shard_directory" "$output" <<'JOB'
#!/usr/bin/env bash
exec "$SIMULATE" merge "$1"/*.json -o "$2"
JOB

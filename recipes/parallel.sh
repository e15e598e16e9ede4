#!/usr/bin/env bash
# Runs a sweep in shards with GNU parallel, and merges them.
#
#   recipes/parallel.sh SHARDS OUTPUT SCENARIO --vary KEY=VALUES...
#
# SIMULATE is the path of the executable. GNU parallel takes further options from PARALLEL: for other
# machines that share this directory, PARALLEL='--sshloginfile hosts --workdir .'.
# The shards stay in OUTPUT.shards until they are merged, so a rerun resumes them.
set -euo pipefail

if (($# < 4)); then
  echo "usage: $0 SHARDS OUTPUT SCENARIO --vary KEY=VALUES..." >&2
  exit 2
fi
shards=$1 output=$2
shift 2
simulate=${SIMULATE:-simulate}
shard_directory=$output.shards
mkdir -p "$shard_directory"

# Each job is a complete command line, so that parallel does not substitute {} in an argument.
# A shard uses every core, so each machine runs one at a time.
files=()
for ((i = 1; i <= shards; i++)); do
  files+=("$shard_directory/$i.json")
done
for ((i = 1; i <= shards; i++)); do
  printf '%q ' "$simulate" sweep "$@" --resume --shard "$i/$shards" -o "$shard_directory/$i.json"
  echo '> /dev/null'
done | PARALLEL_SHELL=bash parallel --jobs "${JOBS:-1}" --halt soon,fail=1

"$simulate" merge "${files[@]}" -o "$output"
rm "${files[@]}"
rmdir "$shard_directory" || true

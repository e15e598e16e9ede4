#!/usr/bin/env bash
# Runs the GNU parallel recipe, and checks that its output is identical to that of the unsharded sweep.
#
#   recipes/check.sh PATH-TO-SIMULATE
set -euo pipefail

SIMULATE=$(realpath "$1")
export SIMULATE
recipe=$(realpath "$(dirname "$0")/parallel.sh")
temp_directory=$(mktemp -d)
trap 'rm -r "$temp_directory"' EXIT
cd "$temp_directory"

sweep=(shop --runs 5 --vary clients.count=2..5:1 --vary 'service.time=10ms,{dist: exponential, mean: 10ms}')
"$SIMULATE" sweep "${sweep[@]}" -o unsharded.json > /dev/null
JOBS=2 "$recipe" 3 'in shards.json' "${sweep[@]}" > /dev/null
cmp unsharded.json 'in shards.json'
echo "3 shards run by GNU parallel equal the unsharded sweep"

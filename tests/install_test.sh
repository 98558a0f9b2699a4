#!/usr/bin/env bash
# Installs to a scratch prefix, and runs the program from a folder that holds nothing of the project.
set -euo pipefail
cmake=$1
build=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$cmake" --install "$build" --prefix "$scratch/prefix" >/dev/null
test -f "$scratch/prefix/share/stepcast/configs/llama3-70b.yaml"
# The presets are inside the program, so it must not need even these.
rm -r "$scratch/prefix/share"
mkdir "$scratch/elsewhere"
cd "$scratch/elsewhere"
PATH="$scratch/prefix/bin:$PATH"

stepcast run llama3-70b --format json >result.json
grep '"parameters": 70553706496' result.json

cat >job.yaml <<'CONFIG'
model: llama3-8b
cluster: {base: dgx-a100, devices: 16}
training: {seq_len: 4096, global_batch: 32}
CONFIG
stepcast run job.yaml --out results >summary.txt
grep 'Iteration time' summary.txt
test "$(wc -l <results/devices.csv)" -eq 17

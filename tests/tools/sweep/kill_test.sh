#!/usr/bin/env bash
# Kills a sweep twice while it runs, resumes it on other numbers of threads, and compares.
set -euo pipefail
stepcast=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cat >job.yaml <<'CONFIG'
model: llama3-70b
cluster: {base: dgx-h100, devices: 512}
training: {seq_len: 8192, global_batch: 512}
sweep:
  parallel.tp: [2, 4, 6, 8]
  parallel.pp: [2, 4, 8, 16]
  parallel.zero: [0, 1, 3]
  training.recompute: [none, full]
  training.micro_batch: [1, 2]
CONFIG
rows=192
"$stepcast" sweep job.yaml --jobs 1 --out whole >whole.txt

saved() { if [[ -f broken/sweep.journal ]]; then wc -l <broken/sweep.journal; else echo 0; fi; }

kill_after() {
  "$stepcast" sweep job.yaml --jobs "$2" --out broken >/dev/null 2>&1 &
  while (($(saved) <= $1)) && kill -0 $!; do sleep 0.005; done
  kill -KILL $!
  wait $! || true
  echo "killed with $(($(saved) - 1)) of $rows rows saved"
  (($(saved) <= rows))
  test ! -e broken/results.csv
}

kill_after $((rows / 8)) 2
kill_after $((rows / 2)) 1
"$stepcast" sweep job.yaml --jobs 3 --out broken >broken.txt 2>errors.txt
grep resuming errors.txt
test "$(wc -l <whole/results.csv)" -eq $((rows + 1))
test "$(saved)" -eq $((rows + 1)) # No row was done twice.
cmp whole/results.csv broken/results.csv
cmp whole/config.yaml broken/config.yaml
cmp whole.txt broken.txt

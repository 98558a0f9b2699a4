#!/usr/bin/env bash
# Every command that writes files meets a full disk, a locked folder, a signal and a closed pipe.
# Earlier results must stay as they were, with nothing new beside them.
set -euo pipefail
stepcast=$1
inputs=$(cd "$(dirname "${BASH_SOURCE[0]}")/../fixtures/inputs-v1" && pwd)
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$inputs"/{job.yaml,study.yaml,runs.csv,collectives.csv} "$inputs"/../profiles/* .
grep -v '^parallel' "$inputs/../plan-v1/config.yaml" >small.yaml

fail() {
  echo "FAILED: $*" >&2
  exit 1
}
# A journal is work in progress.
state() { find out -type f ! -name '*.journal' -exec cksum {} + | sort; }

clear_out() { rm -r out; }

# Root may write anywhere, unless it gives that up.
as_user=()
((EUID != 0)) || as_user=(setpriv --bounding-set=-dac_override)
mkdir -m a-w locked
if "${as_user[@]}" test ! -w locked 2>/dev/null; then can_lock=true; else can_lock=false; fi

check() {
  echo "$*"
  "$stepcast" "$@" >/dev/null
  local before said status=0
  before=$(state)
  [[ -n $before ]] || fail "it wrote nothing"

  # A limit on file size fails a write as a full disk does. It spares pipes.
  said=$( (trap '' XFSZ && ulimit -f 0 && "$stepcast" "$@") 2>&1) || status=$?
  [[ $status == 1 && $said == *"cannot write"* ]] || fail "a full disk gave $status: $said"
  [[ $(state) == "$before" ]] || fail "a full disk changed the files"

  # Unless it is ignored, that limit sends a signal, which is held as Ctrl-C is. So it meets even the
  # quickest command in the middle of a file.
  said=$( (ulimit -c 0 -f 0 && "$stepcast" "$@") 2>&1) || status=$?
  ((status == 128 + $(kill -l XFSZ))) || fail "a signal gave $status: $said"
  [[ $(state) == "$before" ]] || fail "a signal changed the files"

  if $can_lock; then
    chmod -R a-w out
    said=$("${as_user[@]}" "$stepcast" "$@" 2>&1) || status=$?
    [[ $status == 2 && $said == *"Permission denied"* ]] || fail "a locked folder gave $status: $said"
    chmod -R u+w out
    [[ $(state) == "$before" ]] || fail "a locked folder changed the files"
  fi

  clear_out
  "$stepcast" "$@" 1>&4 2>&4 || true
  [[ $(state) == "$before" ]] || fail "a closed pipe lost files"
  clear_out
}

# Descriptor 4 is a pipe that nobody reads.
mkfifo pipe
exec 3<>pipe
exec 4>pipe 3<&-

"$stepcast" generate small.yaml --output_dir traces --output_name w.%d.et >/dev/null
"$stepcast" sweep study.yaml --out swept >/dev/null
check run job.yaml --out out --trace out/timeline.json
check sweep study.yaml --out out --overwrite
check search small.yaml --set parallel.tp=2 --set parallel.sp=1 --out out
check compare small.yaml --set parallel.tp=2 --set parallel.sp=1 --set training.tokens=1B \
  --set 'compare=[dgx-h100]' --out out
check shard small.yaml --set cluster.devices=2 --out out
check shard small.yaml --set cluster.devices=2 --output out/plan.json
check shard small.yaml --set cluster.devices=2 --dot out/device.%d.dot
check validate runs.csv --out out
check calibrate collectives.csv --cluster dgx-h100 --out out
check generate small.yaml --output_dir out --output_name w.%d.et
check replay traces/w --cluster dgx-h100 --out out --trace out/timeline.json
check graph small.yaml --output out/layer.dot
check topology job.yaml --output out/fabric.dot
for graph in net_nodes.csv graph.txt graph.json; do
  check partition $graph --stages 2 --replicas 1 --out out --trace out/timeline.json
done
check plot swept/results.csv --output out/bars.svg
check sweep study.yaml --plot out/bars.svg
check partition graph.txt --stages 2 --replicas 1 --plot out/pipeline.svg
check partition graph.txt --stages 2 --replicas 1 --memory-plot out/memory.svg
# It reads from the folder that it writes to.
clear_out() { rm -f out/report.html; }
cp -r swept out
check report out
rm -r out

# These files would fill the memory if room were made for each line or record before it is read.
refused_in_little_memory() {
  echo "in 1 GiB: $*"
  local said status=0
  said=$( (ulimit -v 1048576 && "$stepcast" "$@") 2>&1) || status=$?
  ((status == 2)) || fail "the status is $status: $said"
}

head -c 40000000 /dev/zero | tr '\0' '\n' >blank.txt
refused_in_little_memory partition blank.txt
sed -i '1i # size busbw (B)' blank.txt
refused_in_little_memory validate blank.txt --cluster dgx-h100
head -c 16000000 /dev/zero | tr '\0' '\1' >records.0.et
refused_in_little_memory replay records --cluster dgx-h100

# Signals the command once it has a temporary file. It must die of that, and leave no trace.
interrupt() {
  local signal=$1 before status=0
  shift
  echo "SIG$signal: $*"
  before=$(state)
  env --default-signal=INT "$stepcast" "$@" >/dev/null &
  until compgen -G 'out/*.partial' >/dev/null; do kill -0 $!; done
  kill "-$signal" $!
  wait $! || status=$?
  ((status == 128 + $(kill -l "$signal"))) || fail "the status is $status"
  [[ $(state) == "$before" ]] || fail "the files changed"
}

large=(llama3-70b --set cluster.devices=1048576 --set training.global_batch=131072)
"$stepcast" run job.yaml --out out >/dev/null
interrupt INT run "${large[@]}" --out out
"$stepcast" generate small.yaml --output_dir out --output_name w.%d.et >/dev/null
interrupt TERM generate llama3-70b --output_dir out --output_name w.%d.et
rm -r out
cut=(partition graph.txt --stages 2 --replicas 1 --method linear --mapping consecutive --out out)
"$stepcast" "${cut[@]}" >/dev/null
interrupt INT "${cut[@]}" --micro-batches 20000 --trace out/timeline.json

echo "a job that needs more memory than there is"
status=0
said=$( (ulimit -v 524288 && "$stepcast" run llama3-405b --no-fold --set parallel.sp=1 \
  --set cluster.devices=1048576 --set training.global_batch=131072) 2>&1) || status=$?
[[ $status == 1 && $said == *"ran out of memory"* ]] || fail "the status is $status: $said"

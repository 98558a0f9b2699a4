#!/usr/bin/env bash
# Usage: fuzz.sh FUZZER FOLDER SECONDS [PARSER...]
# Fuzzes each parser, or those named. FOLDER keeps its corpus, its log and any input at fault.
set -euo pipefail
fuzzer=$1 folder=$2 seconds=$3
shift 3
fixtures=$(cd "$(dirname "${BASH_SOURCE[0]}")/../fixtures" && pwd)
listing=$("$fuzzer")
names=("$@")
(($# > 0)) || mapfile -t names < <(cut -d ' ' -f 1 <<<"$listing")

status=0
for name in "${names[@]}"; do
  read -r -a entry < <(grep "^$name " <<<"$listing") || {
    echo "no parser is called $name. Use $(cut -d ' ' -f 1 <<<"$listing" | paste -sd ' ')" >&2
    exit 2
  }
  mkdir -p "$folder/$name/corpus"
  cd "$folder/$name"
  for sample in "${entry[@]:1}"; do cp "$fixtures/$sample" corpus/; done
  verdict="no fault"
  # libFuzzer can hang while it reports a timeout.
  STEPCAST_PARSER=$name UBSAN_OPTIONS=print_stacktrace=1 timeout --foreground -s KILL $((seconds + 60)) \
    "$fuzzer" corpus -max_total_time="$seconds" -timeout=20 -malloc_limit_mb=1024 \
    -print_final_stats=1 >log.txt 2>&1 </dev/null || {
    verdict="a fault: see $PWD/log.txt"
    status=1
  }
  echo "$name: $(sed -n 's/^stat::number_of_executed_units: *//p' log.txt) inputs, $verdict"
done
exit $status

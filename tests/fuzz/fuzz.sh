#!/usr/bin/env bash
# Usage: fuzz.sh FUZZER FOLDER SECONDS [PARSER...]
# Fuzzes each parser, or those named. FOLDER keeps its corpus, its log and any input at fault.
set -euo pipefail
fuzzer=$1 folder=$2 seconds=$3
shift 3
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
listing=$("$fuzzer")
names=("$@")
(($# > 0)) || mapfile -t names < <(cut -d ' ' -f 1 <<<"$listing")

export UBSAN_OPTIONS=print_stacktrace=1
TIMEFORMAT='%0U %0S'
status=0
for name in "${names[@]}"; do
  read -r -a entry < <(grep "^$name " <<<"$listing") || {
    echo "no parser is called $name. Use $(cut -d ' ' -f 1 <<<"$listing" | paste -sd ' ')" >&2
    exit 2
  }
  mkdir -p "$folder/$name/corpus"
  cd "$folder/$name"
  for sample in "${entry[@]:1}"; do cp "$here/../fixtures/$sample" corpus/; done
  verdict="no fault"
  # libFuzzer can hang while it reports a timeout. Its search for leaks after an input takes longer
  # than hundreds of inputs, and ASan's at the end finds the same.
  {
    time STEPCAST_PARSER=$name timeout --foreground -s KILL $((seconds + 60)) \
      "$fuzzer" corpus -dict="$here/words.dict" -max_total_time="$seconds" -timeout=5 \
      -rss_limit_mb=1024 -detect_leaks=0 -print_final_stats=1 >log.txt 2>&1 </dev/null
  } 2>time.txt || {
    verdict="a fault: see $PWD/log.txt"
    status=1
  }
  inputs=$(sed -n 's/^stat::number_of_executed_units: *//p' log.txt)
  read -r user system < <(tail -n 1 time.txt)
  echo "$name: $inputs inputs in $((user + system)) s of CPU time, $verdict"
done
exit $status

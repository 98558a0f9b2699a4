#!/usr/bin/env bash
# Runs a sweep on two local MPI ranks, and compares it with one process.
set -euo pipefail
stepcast=$1
launcher=${2:-}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

if [[ -z $launcher ]]; then
  # Without MPI, each rank would do all the work and write the same files.
  if OMPI_COMM_WORLD_SIZE=2 "$stepcast" sweep llama3-70b-mixes 2>errors.txt; then exit 1; fi
  grep 'built without MPI' errors.txt
  exit 77
fi

# For Open MPI: in a container, with few cores, and through shared memory alone.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
sweep=(sweep llama3-70b-mixes --set 'sweep.parallel.tp=[2, 4, 6, 8]' --format csv)

"$stepcast" "${sweep[@]}" --out alone >alone.csv
"$launcher" -n 2 "$stepcast" "${sweep[@]}" --out shared >shared.csv
test "$(wc -l <alone.csv)" -eq 25
cmp alone/results.csv shared/results.csv
cmp alone.csv shared.csv
test "$(wc -l <shared/sweep.journal)" -eq 25

# Ranks resume what one process began.
mkdir resumed
head -n 10 alone/sweep.journal >resumed/sweep.journal
"$launcher" -n 2 "$stepcast" "${sweep[@]}" --out resumed >/dev/null
cmp alone/results.csv resumed/results.csv

# The second rank does take part: it notices a config of its own.
if "$launcher" -n 1 "$stepcast" "${sweep[@]}" : -n 1 "$stepcast" "${sweep[@]}" --set name=other \
  >/dev/null 2>errors.txt; then exit 1; fi
grep 'ranks read different configs' errors.txt

status=0
"$launcher" -n 2 "$stepcast" sweep missing.yaml 2>errors.txt || status=$?
test $status -eq 2
test "$(grep -c 'cannot read missing.yaml' errors.txt)" -eq 1

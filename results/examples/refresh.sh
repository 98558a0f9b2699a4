#!/usr/bin/env bash
# refresh.sh STEPCAST [--check]
#
# Runs the `console` blocks of the docs, writes their output back, and copies the files that they
# make into this folder. Regenerates the tables of config keys. With --check, it changes nothing,
# and fails if text or CSV is out of date.
set -euo pipefail
PATH="$(cd "$(dirname "$1")" && pwd):$PATH"
mode=${2:-}
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

with_fresh_output() {
  local line command='' in_block=false
  while IFS= read -r line; do
    if [[ $line == '```'* ]]; then
      if [[ $line == '```console' ]]; then in_block=true; else in_block=false; fi
    elif $in_block; then
      [[ $line == '$ '* || -n $command ]] || continue
      command+="${line#\$ }"$'\n'
    fi
    printf '%s\n' "$line"
    if [[ -n $command && $line != *\\ ]]; then
      bash -o pipefail -c "$command" </dev/null
      command=''
    fi
  done
}

with_fresh_keys() {
  local line in_tables=false
  while IFS= read -r line; do
    if [[ $line == '<!-- end of keys -->' ]]; then in_tables=false; fi
    $in_tables || printf '%s\n' "$line"
    if [[ $line =~ ^'<!-- keys: '([a-z_.]+) ]]; then
      stepcast schema "${BASH_REMATCH[1]}" --markdown </dev/null
      in_tables=true
    fi
  done
}

keep() {
  if [[ $mode != --check ]]; then
    cp "$1" "$2"
  elif [[ $1 != *.svg ]] && ! diff "$2" "$1"; then # Pictures differ between gnuplot's versions.
    echo "$2 is out of date. Run ./dev examples." >&2
    exit 1
  fi
}

for page in "$here"/../../docs/*/*.md; do
  grep -q '^```console' "$page" || continue
  with_fresh_output <"$page" >page.md
  keep page.md "$page"
done
for page in "$here"/../../docs/reference/config*.md; do
  with_fresh_keys <"$page" >page.md
  keep page.md "$page"
done
keep mixes/results.csv "$here/mixes.csv"
stepcast validate "$here/../../data/frontier.csv" --out frontier >/dev/null 2>&1
stepcast plot frontier/validation.csv --output accuracy.svg >/dev/null
for picture in mixes clusters pipeline accuracy; do keep "$picture.svg" "$here/$picture.svg"; done
